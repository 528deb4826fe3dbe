import asyncio

import pytest
from claude_agent_sdk import ClaudeSDKClient, query
from claude_cli import isolated, read_notes
from traffic import (
    HAIKU,
    OPUS,
    SONNET,
    STOP,
    assistant,
    bucket,
    delta,
    fed,
    feed,
    init,
    line,
    partial,
    reading,
    result,
    start,
    status,
    stream,
    usage,
)

import ctxwidget


def turn(fresh, out, total_fresh, total_out, session="s1", **fields):
    """One request, then a result whose running totals are as given."""
    table = {SONNET: bucket(total_fresh, total_out)}
    return [
        init(session=session),
        *partial(stream(fresh, out), session=session),
        result(usage(fresh, out=out), table, session=session, **fields),
    ]


def boundary(**sizes):
    return line("system", subtype="compact_boundary", compact_metadata=sizes)


def test_completion_does_not_jump_to_the_turn_total():
    requests = partial(stream(1000, 50, stop="tool_use") + stream(1200, 30))
    monitor = fed(init(), requests, result(usage(2200, out=80, iterations=[])))

    assert (reading(monitor), monitor.turn.total) == ((1230, "measured"), 2280)


def test_an_assistant_line_adds_nothing_to_a_streamed_request():
    events = stream(1000, 50, id="m")
    monitor = fed(partial(events[:2]), assistant(usage(1000, out=1), id="m"))
    assert reading(monitor) == (1001, "updating")

    feed(monitor, partial(events[2:]), assistant(usage(1000, out=1), id="m"))
    assert (reading(monitor), monitor.billed.total) == ((1050, "measured"), 1050)


def test_the_results_last_pass_gives_the_true_output():
    counts = usage(2200, out=80, iterations=[usage(1200, out=30, type="message")])
    monitor = fed(assistant(usage(1000, out=1)), assistant(usage(1200, out=1)), result(counts))

    assert (monitor.context.tokens, monitor.context.source) == (1230, "iterations")


def test_a_result_alone_is_an_upper_bound():
    monitor = fed(init(), result(usage(900_000, out=4000)))

    assert reading(monitor) == (904_000, "upper_bound")


def test_a_stored_bill_is_never_context():
    monitor = fed(init(), result(usage(0, 0, 0, 0), {SONNET: bucket(800_000, 900)}, num_turns=0))

    assert (reading(monitor), monitor.billed.total) == ((None, "unknown"), 800_900)


def test_an_announced_request_keeps_the_last_figure():
    assert reading(fed(turn(500, 5, 500, 5), init(), status("requesting"))) == (505, "updating")


def test_an_interrupt_is_stale_although_the_stream_looks_whole():
    events = partial([start(usage(600, out=1)), delta(usage(out=1), stop=None), STOP])

    assert reading(fed(events)) == (601, "stale")


def test_the_result_of_an_aborted_turn_is_no_reading():
    counts = usage(500, out=5, iterations=[usage(500, out=5, type="message")])
    requests = partial(stream(500, 5, stop="tool_use") + stream(700, 9))
    monitor = fed(requests, result(counts, is_error=True, terminal_reason="aborted_streaming"))

    assert reading(monitor) == (709, "stale")


def test_a_turn_limit_leaves_the_last_request_measured():
    ending = result(usage(500, out=5), is_error=True, subtype="error_max_turns")

    assert reading(fed(partial(stream(500, 5, stop="tool_use")), ending)) == (505, "measured")


@pytest.mark.parametrize(("fields", "state"), [({}, "measured"), ({"error": "unknown"}, "stale")])
def test_a_synthetic_line_matters_only_if_it_reports_an_error(fields, state):
    made_up = assistant(usage(0, 0, 0, 0), model="<synthetic>") | fields

    assert reading(fed(turn(500, 5, 500, 5), made_up)) == (505, state)


def test_zeros_under_a_real_model_are_a_request_without_usage():
    assert reading(fed(turn(500, 5, 500, 5), assistant(usage(0, 0, 0, 0)))) == (505, "stale")


def test_the_life_of_a_compaction():
    monitor = fed(turn(170_000, 5, 170_000, 5), status("requesting"), status("compacting"))
    assert (monitor.compactions[-1].status, monitor.context.tokens) == ("in_progress", 170_005)

    feed(monitor, boundary(trigger="auto", pre_tokens=171_000, post_tokens=850))
    (compaction,) = monitor.compactions
    assert (compaction.trigger, compaction.pre_tokens, compaction.post_tokens) == (
        "auto",
        171_000,
        850,
    )
    assert (reading(monitor), monitor.context.last_known) == ((None, "unknown"), 170_005)

    assert reading(feed(monitor, partial(stream(19_000, 40)))) == (19_040, "measured")


def test_a_failed_compaction_leaves_the_reading():
    monitor = fed(turn(500, 5, 500, 5), status("compacting"), status(None, compact_result="failed"))

    assert (reading(monitor), monitor.compactions[-1].status) == ((505, "measured"), "failed")


def test_a_subagent_has_its_own_context_and_window():
    child = assistant(usage(150_000, out=20), parent="t1", model=HAIKU) | {
        "subagent_type": "Explore"
    }
    monitor = fed(init(f"{OPUS}[1m]"), partial(stream(9000, 10, model=OPUS)), child)
    explorer = monitor.conversations["Explore"]

    assert (monitor.context.tokens, monitor.context.capacity) == (9010, 1_000_000)
    assert (explorer.parent, explorer.context.tokens, explorer.context.capacity) == (
        "main",
        150_020,
        200_000,
    )
    assert (monitor.turn.total, monitor.billed.total) == (9010, 159_030)


def test_a_subagent_that_starts_another_is_its_parent():
    call = {"type": "tool_use", "id": "t2", "name": "Agent", "input": {}}
    outer = assistant(usage(100, out=1), parent="t1", content=[call])
    monitor = fed(init(), outer, assistant(usage(200, out=1), parent="t2"))

    assert monitor.conversations["subagent 2"].parent == "subagent"


def test_a_subagents_last_request_is_told_to_its_parent():
    answer = {"type": "tool_result", "tool_use_id": "t1", "content": "Found it."}
    report = {"usage": usage(4000, out=60), "resolvedModel": HAIKU}
    back = line("user", message={"content": [answer]}, tool_use_result=report)
    child = fed(init(), assistant(usage(3000, out=1), parent="t1"), back).conversations["subagent"]

    assert (child.context.tokens, child.billed.total) == (4060, 7061)
    assert 0 < child.handed_back < 10


@pytest.mark.parametrize(
    ("model", "table", "capacity", "is_guess"),
    [
        ("m[1m]", {"m": bucket(9, 9), "m[1m]": bucket(1, 1, 900_000)}, 900_000, False),
        (
            "m",
            {"m-2026": bucket(1, 1, 300_000, canonicalModel="m"), "x": bucket(9, 9)},
            300_000,
            False,
        ),
        ("m[1m]", {"x": bucket(9, 9, canonicalModel="x")}, 1_000_000, False),
        ("m", {"x": bucket(9, 9)}, None, False),
        (None, {"small": bucket(1, 1), "large": bucket(9, 9, 500_000)}, 500_000, True),
    ],
    ids=["exact key", "canonical", "suffix", "another model's", "largest bucket"],
)
def test_which_window(model, table, capacity, is_guess):
    context = fed(init(model), result(usage(10, out=1), table)).context

    assert (context.capacity, context.capacity_is_guess) == (capacity, is_guess)


@pytest.mark.parametrize(
    ("second", "billed"),
    [
        (turn(200, 20, 350, 35), 385),
        (turn(200, 20, 350, 35, session="fork"), 385),
        (turn(200, 20, 200, 20, session="new"), 385),
        (turn(100, 10, 100, 10), 275),
        (turn(200, 20, 900, 90, model_usage_since_last_result={SONNET: bucket(200, 20)}), 385),
        ([line("conversation_reset"), *turn(200, 20, 900, 90, session="new")], 1155),
    ],
    ids=["carry on", "fork", "restart", "fall back", "stated increase", "cleared"],
)
def test_running_totals_are_added_up_once(second, billed):
    # The first report has 55 tokens that no line shows.
    assert fed(turn(100, 10, 150, 15), second).billed.total == billed


def test_after_a_model_change_an_earlier_table_counts_by_exact_key_only():
    table = {"m": bucket(9, 1, canonicalModel="m")}
    command = result(usage(0, out=0), table, num_turns=0)
    monitor = fed(init("m"), result(usage(9, out=1), table), init("m[1m]"), command)

    assert monitor.context.capacity == 1_000_000


def test_a_reported_cost_wins():
    monitor = fed(
        partial(stream(100, 10)), result(usage(100, out=10), {SONNET: bucket(100, 10, costUSD=7.5)})
    )

    assert monitor.billed.cost == 7.5


def test_the_threshold_is_shown_only_when_stated_and_is_not_the_capacity():
    answer = {
        "categories": [],
        "totalTokens": 5,
        "maxTokens": 400_000,
        "autoCompactThreshold": 367_000,
    }
    monitor = fed(init(f"{SONNET}[1m]"))
    assert monitor.context.threshold is None

    feed(monitor, {"type": "control_response", "response": {"response": answer}})
    assert (monitor.context.threshold, monitor.context.capacity) == (367_000, 1_000_000)


@pytest.mark.slow
def test_the_sdks_objects_from_the_real_cli(serve, tmp_path):
    monitor = ctxwidget.ContextMonitor()

    async def ask(options):
        async for _ in monitor.track(query(prompt="Read the notes.", options=options)):
            pass

    with isolated(tmp_path, serve(read_notes).url) as options:
        asyncio.run(ask(options))

    assert (reading(monitor), monitor.context.capacity_source) == ((12_445, "measured"), "reported")
    assert (monitor.turn.total, monitor.billed.total, monitor.faults) == (24_510, 24_510, 0)


@pytest.mark.slow
def test_the_sdks_client_across_a_compaction(serve, tmp_path):
    monitor, seen = ctxwidget.ContextMonitor(), []

    async def talk(options):
        async with ClaudeSDKClient(options) as client:
            for prompt in ("Read the notes.", "/compact", "Read them again."):
                await client.query(prompt)
                async for message in client.receive_response():
                    monitor.feed(message)
                seen.append((monitor.context.tokens, monitor.billed.total))
            monitor.feed(await client.get_context_usage())

    with isolated(tmp_path, serve(read_notes).url) as options:
        asyncio.run(talk(options))

    assert seen[:2] == [(12_445, 24_510), (None, 38_010)]
    assert (seen[2][0], monitor.context.threshold, monitor.faults) == (12_445, 167_000, 0)
