import json

import pytest
from traffic import (
    HAIKU,
    OPUS,
    SONNET,
    STOP,
    TEXT,
    body,
    delta,
    fed,
    feed,
    reading,
    start,
    stream,
    usage,
)

import ctxwidget

ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
BLOCK_STOP = {"type": "content_block_stop", "index": 0}


def block_start(kind, **fields):
    return {"type": "content_block_start", "index": 0, "content_block": {"type": kind, **fields}}


def test_a_body_counts_the_cache_as_context():
    monitor = fed(body(usage(10, 4000, 300, 25, output_tokens_details={"thinking_tokens": 20})))

    assert (monitor.context.tokens, monitor.context.prompt) == (4335, 4310)
    assert (monitor.billed.output, monitor.billed.reasoning) == (25, 20)
    assert (monitor.context.state, monitor.context.source) == ("measured", "usage")


def test_each_step_of_a_stream():
    monitor = ctxwidget.ContextMonitor()
    seen = [reading(feed(monitor, event)) for event in stream(10, 90, read=900)]

    assert seen == [(911, "updating"), (911, "updating"), (1000, "updating"), (1000, "measured")]


@pytest.mark.parametrize(
    ("first", "last", "tokens"),
    [
        (usage(10, 500, 0, 1), usage(out=40), 550),
        (usage(10, 500, 0, 1), {"input_tokens": None, "output_tokens": 40}, 550),
        (usage(10, 500, 0, 1), usage(0, 0, 0, 40), 550),
        (usage(0, 0, 0, 0), usage(10, 500, 0, 40), 550),
        (usage(10, 500, 0, 1), usage(300, 0, 0, 40), 340),
    ],
    ids=["output only", "null", "zeros in the delta", "zeros in the start", "lower counts win"],
)
def test_a_delta_is_merged_field_by_field(first, last, tokens):
    monitor = fed(start(first), delta(last), STOP)

    assert reading(monitor) == (tokens, "measured")
    assert monitor.billed.total == tokens


def test_a_placeholder_start_is_no_reading():
    assert reading(fed(start(usage(0, 0, 0, 0)))) == (None, "updating")


def test_usage_without_a_prompt_is_billed_and_is_no_reading():
    monitor = fed(body(usage(100, out=5)), body(usage(out=70)))

    assert reading(monitor) == (105, "stale")
    assert monitor.billed.total == 175


def test_a_count_that_is_absent_is_none():
    billed = fed(body(usage(100, out=0))).billed

    assert (billed.input, billed.cache_read, billed.output) == (100, None, 0)


def test_the_last_answering_pass_is_context_and_all_passes_are_billed():
    passes = [
        usage(1000, out=50, type="message"),
        usage(7000, out=600, type="advisor_message", model=OPUS),
        usage(1700, out=30, type="message"),
    ]
    monitor = fed(body(usage(2700, out=80, iterations=passes)))

    assert (monitor.context.tokens, monitor.context.source) == (1730, "iterations")
    assert {model: bill.total for model, bill in monitor.billed.by_model.items()} == {
        SONNET: 2780,
        OPUS: 7600,
    }


def test_a_fallback_pass_is_context():
    passes = [
        usage(900, out=4, type="message"),
        usage(950, out=60, type="fallback_message", model=HAIKU),
    ]

    assert fed(body(usage(950, out=60, iterations=passes))).context.tokens == 1010


@pytest.mark.parametrize(
    "events",
    [
        [body(usage(250_000, out=900, server_tool_use={"web_search_requests": 3}))],
        [body(usage(250_000, out=900), content=[{"type": "server_tool_use"}])],
        [
            start(usage(9, out=1)),
            block_start("server_tool_use"),
            delta(usage(250_000, out=900)),
            STOP,
        ],
    ],
)
def test_server_tools_without_passes_give_an_unclamped_upper_bound(events):
    monitor = fed(events, capacity=200_000)

    assert reading(monitor) == (250_900, "upper_bound")
    assert monitor.context.fraction == 1.2545


def test_server_tool_counters_at_zero_are_no_upper_bound():
    counts = usage(50, out=5, server_tool_use={"web_search_requests": 0})

    assert fed(body(counts)).context.state == "measured"


def test_a_compaction_inside_a_stream():
    filled = {"type": "content_block_delta", "delta": {"type": "compaction_delta", "content": "S"}}
    passes = [usage(160_000, out=2000, type="compaction"), usage(3000, out=70, type="message")]
    monitor = fed(start(usage(160_000, out=1)), block_start("compaction", content=None))
    assert monitor.compactions[-1].status == "in_progress"

    feed(monitor, filled, BLOCK_STOP)
    assert (monitor.compactions[-1].status, monitor.context.tokens) == ("completed", None)

    feed(monitor, delta(usage(3000, out=70, iterations=passes)), STOP)
    assert reading(monitor) == (3070, "measured")
    assert monitor.billed.total == 165_070


def test_a_compaction_block_that_stays_empty_failed():
    monitor = fed(
        start(usage(800, out=1)), block_start("compaction", content=None), BLOCK_STOP,
        delta(usage(out=9)), STOP,
    )  # fmt: skip

    assert [each.status for each in monitor.compactions] == ["failed"]
    assert reading(monitor) == (809, "measured")


def test_a_response_that_stops_at_its_compaction_leaves_context_unknown():
    counts = usage(0, out=0, iterations=[usage(150_000, out=900, type="compaction")])
    paused = body(counts, stop="compaction", content=[{"type": "compaction", "content": "S"}])
    monitor = fed(body(usage(149_000, out=10)), paused, paused)

    assert reading(monitor) == (None, "unknown")
    assert monitor.context.last_known == 149_010
    assert (monitor.billed.total, len(monitor.compactions)) == (299_910, 1)


def test_a_programmatic_tool_call_is_no_reading_and_the_turn_goes_on():
    call = [start(usage(0, 0, 0, 0), stop="tool_use", content=[{"type": "tool_use"}]), STOP]
    monitor = fed(stream(400, 20, stop="tool_use"), call)
    assert monitor.context.tokens == 420

    feed(monitor, stream(500, 30))
    assert (monitor.context.tokens, monitor.turn.total) == (530, 950)


@pytest.mark.parametrize("ending", [ERROR, STOP])
def test_a_stream_that_ends_without_final_usage_is_stale(ending):
    assert reading(fed(start(usage(700, out=1)), TEXT, ending)) == (701, "stale")


def test_a_stream_with_no_usage_says_so():
    monitor = fed(start(None), delta(None), STOP)

    assert reading(monitor) == (None, "unknown")
    assert "usage" in repr(monitor)


def test_an_error_after_a_finished_request_is_a_request_of_its_own():
    monitor = fed(stream(700, 10), ERROR)

    assert reading(monitor) == (710, "stale")
    assert list(monitor.to_frame().status) == ["completed", "failed"]


@pytest.mark.parametrize("count", [-5, 1.5, 10**12, "many", True, [3]])
def test_a_bad_count_is_a_fault_and_never_a_reading(count):
    monitor = fed(stream(700, 10), start(usage(count, out=1)), delta(usage(out=9)), STOP)

    assert reading(monitor) == (710, "stale")
    assert monitor.to_frame().output[0] == 10
    assert monitor.faults == 1


def test_unknown_events_change_nothing():
    monitor = fed(stream(700, 10), {"type": "weather"}, {"type": "ping"}, 7, None)

    assert (reading(monitor), monitor.faults) == ((710, "measured"), 0)


def test_an_event_may_be_json():
    events = stream(700, 10)

    assert fed([json.dumps(each) for each in events]).context.tokens == 710


def test_a_file_of_server_sent_events(tmp_path):
    path = tmp_path / "response.sse"
    path.write_text(
        "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in stream(70, 5))
    )

    assert reading(ctxwidget.load(path)) == (75, "measured")
