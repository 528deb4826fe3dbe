import pytest

from ctxwidget import ContextMonitor
from ctxwidget.teaching import Agent, Columns, simulate


def columns(monitor, *fields):
    rows = [[column[field] for field in fields] for column in Columns(monitor).frame["columns"]]
    return [tuple(row) if len(fields) > 1 else row[0] for row in rows]


def test_a_column_is_what_was_reread_what_was_new_and_the_reply():
    assert columns(simulate(Agent(steps=2)), "parts", "base", "context", "moved", "billed") == [
        ([0, 2_000, 100, 0], 0, 2_100, 2_100, 2_100),
        ([2_100, 900, 100, 0], 2_100, 3_100, 1_000, 5_200),
        ([3_100, 900, 100, 0], 5_200, 4_100, 1_000, 9_300),
    ]


def test_caching_shades_a_column_and_leaves_its_parts():
    assert columns(simulate(Agent(steps=1, caching=True)), "parts", "cached") == [
        ([0, 2_000, 100, 0], 0),
        ([2_100, 900, 100, 0], 2_000),
    ]


def test_a_compaction_is_a_stop_at_which_context_is_unknown():
    monitor = simulate(Agent(steps=2, compacts_at=4_000))
    assert columns(monitor, "role", "parts", "context", "held", "billed")[1:] == [
        ("main", [2_100, 900, 100, 0], 3_100, 1, 5_200),
        ("summary", [3_100, 900, 1_000, 0], 3_100, 1, 10_200),
        ("compaction", [0, 0, 0, 0], None, None, 10_200),
        ("main", [0, 3_000, 100, 0], 3_100, 4, 13_300),
    ]


def test_a_subagent_adds_to_the_bill_while_context_stands_still():
    assert columns(simulate(Agent(steps=1, subagents=1)), "role", "held", "moved", "added") == [
        ("main", 0, 2_100, 2_100),
        ("subagent", 0, 0, 2_100),
        ("subagent", 0, 0, 3_500),
        ("main", 3, 600, 2_700),
    ]


def test_other_passes_are_billed_above_the_reading(fed):
    passes = [
        {"type": "compaction", "input_tokens": 9_000, "output_tokens": 500},
        {"type": "message", "input_tokens": 700, "output_tokens": 20},
    ]
    monitor = fed({"input_tokens": 700, "output_tokens": 20, "iterations": passes})
    [(parts, context, [event])] = columns(monitor, "parts", "context", "wire")
    assert (parts, context) == ([0, 700, 20, 9_500], 720)
    assert event["name"] == "usage.iterations[-1]"


def test_a_request_with_no_usage_has_no_height_and_says_why(fed):
    monitor = fed({"input_tokens": 50, "output_tokens": 5}, None)
    assert columns(monitor, "height", "context", "story", "wire")[1] == (
        0,
        55,
        ["story.silent", {}],
        [],
    )


def test_what_a_harness_bills_and_does_not_show_is_named(recorded):
    # 444,035 in its totals, less requests of 90,105, 170,205 and 11,625.
    assert repr(Columns(recorded("auto-compaction"))).endswith(
        "The bill includes 172,100 tokens that the harness reports and no request shows."
    )


def test_a_long_run_shows_its_end_and_accounts_for_the_rest():
    monitor = simulate(Agent(steps=159, start=100, result=0, reply=10))
    shown = columns(monitor, "number", "base", "billed", "hidden", "moved")
    # The first ten requests are 110, 120, ... 200, and all 160 end at 1,700.
    left_out = ["columns.earlier", {"n": 10, "tokens": 1_550}]
    assert len(shown) == 150
    assert (shown[0], shown[-1]) == (
        (11, 1_550, 1_760, left_out, None),
        (160, 143_100, 144_800, left_out, 10),
    )


@pytest.mark.parametrize(("capacity", "top"), [(10_000, 10_000), (200_000, 5_100), (4_000, 5_100)])
def test_the_axis_reaches_a_window_that_is_near(capacity, top):
    monitor = simulate(Agent())
    monitor.thresholds, monitor.capacity = (), capacity
    assert Columns(monitor).frame["top"] == top


def test_it_follows_a_stream_event_by_event():
    monitor = ContextMonitor()
    view = Columns(monitor)
    usage = {"input_tokens": 800, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"id": "msg_1", "usage": usage}},
        {"type": "message_delta", "usage": {"output_tokens": 60}},
        {"type": "message_stop"},
    ]
    seen = []
    for event in events:
        monitor.feed(event)
        [column] = view.frame["columns"]
        seen.append([tuple(each.values()) for each in column["wire"]])
    start = ("message_start", {"input_tokens": 800}, "prompt")
    assert seen == [
        [("usage", usage, "provisional")],
        [start, ("message_delta", {"output_tokens": 60}, "provisional")],
        [start, ("message_delta", {"output_tokens": 60}, "output")],
    ]


@pytest.mark.parametrize(
    ("response", "carrier", "counts"),
    [
        (
            {
                "object": "chat.completion",
                "choices": [{"finish_reason": "stop", "message": {}}],
                "usage": {
                    "prompt_tokens": 900,
                    "completion_tokens": 40,
                    "prompt_tokens_details": {"cached_tokens": 600},
                },
            },
            "usage",
            {
                "prompt_tokens": 900,
                "prompt_tokens_details.cached_tokens": 600,
                "completion_tokens": 40,
            },
        ),
        (
            {
                "candidates": [{"finishReason": "STOP"}],
                "usageMetadata": {
                    "promptTokenCount": 900,
                    "cachedContentTokenCount": 600,
                    "candidatesTokenCount": 40,
                    "thoughtsTokenCount": 25,
                },
            },
            "usageMetadata",
            {
                "promptTokenCount": 900,
                "cachedContentTokenCount": 600,
                "candidatesTokenCount": 40,
                "thoughtsTokenCount": 25,
            },
        ),
        (
            {
                "output": {"message": {"role": "assistant", "content": []}},
                "stopReason": "end_turn",
                "usage": {"inputTokens": 300, "cacheReadInputTokens": 600, "outputTokens": 40},
            },
            "usage",
            {"inputTokens": 300, "cacheReadInputTokens": 600, "outputTokens": 40},
        ),
    ],
)
def test_the_wire_event_has_the_providers_own_fields(response, carrier, counts):
    monitor = ContextMonitor()
    monitor.feed(response)
    assert columns(monitor, "wire") == [[{"name": carrier, "counts": counts, "effect": "whole"}]]


def test_the_text_is_a_picture_too():
    assert repr(Columns(simulate(Agent(steps=1, result=2_000)))).splitlines() == [
        "###############                Request 1: 2,100 = 0 re-read + 2,000 new + 100 reply",
        "...............############### Request 2: 4,200 = 2,100 re-read + 2,000 new + 100 reply",
        "Context: 4,200 (the height of one column)",
        "Billed: 6,300 (the area of them all, 1.5× the context)",  # noqa: RUF001
    ]
