"""What holds for any traffic."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import (
    HAIKU,
    SONNET,
    assistant,
    bucket,
    fed,
    feed,
    figures,
    init,
    line,
    partial,
    result,
    status,
    stream,
    usage,
)

counts = st.integers(1, 300_000)
requests = st.tuples(counts, counts, st.integers(1, 5000))
turns = st.lists(st.lists(requests, min_size=1, max_size=3), min_size=1, max_size=3)


def api_events(plan):
    events = []
    for turn in plan:
        for step, (fresh, read, out) in enumerate(turn, 1):
            events += stream(
                fresh, out, read=read, stop="tool_use" if step < len(turn) else "end_turn"
            )
    return events


def harness_events(plan):
    events, so_far = [], []
    for turn in plan:
        so_far += turn
        fresh, read, out = map(sum, zip(*so_far, strict=True))
        table = {SONNET: bucket(fresh, out, cacheReadInputTokens=read)}
        fresh, read, out = map(sum, zip(*turn, strict=True))
        events += [init(), status("requesting"), *partial(api_events([turn]))]
        events.append(result(usage(fresh, read, 0, out), table))
    return events


either_format = st.sampled_from([api_events, harness_events])


@given(turns, either_format)
@pytest.mark.slow
def test_context_is_the_last_request_and_the_bill_is_all(plan, events_of):
    monitor = fed(events_of(plan))

    assert monitor.context.tokens == sum(plan[-1][-1])
    assert monitor.turn.total == sum(map(sum, plan[-1]))
    assert monitor.billed.total == sum(sum(request) for turn in plan for request in turn)
    assert monitor.billed.total == monitor.to_frame().billed.sum()


@given(turns, either_format, st.randoms(use_true_random=False))
@pytest.mark.slow
def test_repeated_events_change_nothing(plan, events_of, random):
    events = events_of(plan)
    stuttered = [event for event in events for _ in range(random.randint(1, 3))]

    assert figures(fed(stuttered)) == figures(fed(events, events)) == figures(fed(events))


@given(turns, st.lists(st.tuples(st.integers(0, 60), counts), max_size=6))
@pytest.mark.slow
def test_subagent_traffic_never_moves_the_parent(plan, intrusions):
    alone, busy = fed(), fed()
    for position, event in enumerate(harness_events(plan)):
        feed(alone, event)
        feed(busy, event)
        for at, size in intrusions:
            if at == position:
                feed(busy, assistant(usage(size, out=1), parent=f"t{size % 3}", model=HAIKU))
        parent_only = {"billed": None}
        assert figures(busy) | parent_only == figures(alone) | parent_only


@given(turns, either_format, st.integers(0, 60))
@pytest.mark.slow
def test_every_prefix_is_a_valid_state(plan, events_of, compacted_at):
    events = events_of(plan)
    if events_of is harness_events:
        events.insert(compacted_at, line("system", subtype="compact_boundary"))
    monitor, billed = fed(), 0
    largest = max(sum(request) for turn in plan for request in turn)
    for event in events:
        context = feed(monitor, event).context
        if context.state != "updating":
            assert (context.tokens is None) == (context.state == "unknown")
        assert context.tokens is None or 0 < context.prompt <= context.tokens <= largest
        assert billed <= (monitor.billed.total or 0)
        billed = monitor.billed.total or 0
        assert (monitor.turn.total or 0) <= billed
    assert monitor.faults == 0


@given(turns, either_format, st.integers(0, 60))
@pytest.mark.slow
def test_a_copy_reads_the_same_except_that_nothing_is_in_flight(plan, events_of, count):
    monitor = fed(events_of(plan)[:count])
    expected = figures(monitor)
    if expected["state"] == "updating":
        expected["state"] = "unknown" if expected["tokens"] is None else "stale"

    assert figures(pickle.loads(pickle.dumps(monitor))) == expected


@given(turns, either_format)
@pytest.mark.slow
def test_reading_figures_on_the_way_does_not_change_them(plan, events_of):
    events, watched = events_of(plan), fed()
    for event in events:
        figures(feed(watched, event))
        assert len(watched.conversations) == 1

    assert (watched.billed, watched.turn) == (fed(events).billed, fed(events).turn)
    assert watched.conversations["main"].peak == max(sum(each) for turn in plan for each in turn)
