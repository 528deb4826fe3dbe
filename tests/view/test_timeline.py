"""The timeline of a long run, and of a run that is still being revised."""

import json
from pathlib import Path

import msgspec
import page
import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import STOP, body, delta, fed, feed, start, usage

import ctxwidget
from ctxwidget.view.bill_history import BillHistory
from ctxwidget.view.frame import FrameBuilder
from ctxwidget.view.words import Words

RECORDED = sorted((Path(__file__).parents[2] / "fixtures/recorded/claude-stream").glob("*.jsonl"))
SPIKE, COUNT = 777, 3_000


def size_of(number):
    return 190_000 if number == SPIKE else 1_000 + 100 * ((number - 1) % 500)


@pytest.fixture(scope="module")
def long_run():
    """Grows by 100 a request, is compacted after each 500, and has one spike."""
    monitor = fed(thresholds=())
    for number in range(1, COUNT + 1):
        monitor.feed(body(usage(size_of(number), out=0), stop="tool_use"))
        if number % 500 == 0 and number < COUNT:
            monitor.mark_compaction(trigger="auto")
    return monitor


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def ask(widget, **question):
    return page.ask(widget, {"conversation": "main", **question})


def test_the_latest_200_are_rows_and_buckets_cover_the_rest(long_run, rows_of):
    timeline = long_run.widget().frame["timeline"]
    starts, stops = zip(*(bucket[:2] for bucket in timeline["buckets"]), strict=True)

    assert [row["number"] for row in rows_of(timeline)] == list(range(2_801, 3_001))
    assert (*starts, 2_800) == (0, *stops)


def test_each_bucket_keeps_its_peak_and_its_compactions(long_run, rows_of):
    timeline = long_run.widget().frame["timeline"]
    peaks = rows_of(timeline, of="buckets")
    for (_, _, first, last, _, resets, falls, *_), peak in zip(
        timeline["buckets"], peaks, strict=True
    ):
        numbers = range(first, last + 1)
        assert peak["size"] == max(map(size_of, numbers))
        assert resets == len({501, 1_001, 1_501, 2_001, 2_501} & {*numbers})
        assert falls == (SPIKE + 1 in numbers)
        assert peak["billed_tokens"] == sum(map(size_of, range(1, peak["number"] + 1)))


@pytest.mark.slow
def test_a_frame_does_not_grow_with_the_run(long_run):
    longer = fed(thresholds=())
    for number in range(1, 5 * COUNT):
        longer.feed(body(usage(size_of(number), out=0), stop="tool_use"))
    assert len(page.pushed(longer.widget())) <= len(page.pushed(long_run.widget()))


def test_zooming_in_gives_single_requests(long_run, rows_of):
    answer = ask(long_run.widget(), type="stretch", start=775, stop=778)
    assert [row["size"] for row in rows_of(answer)] == [28_500, 190_000, 28_700]


def test_sorting_reaches_past_the_frame(long_run, rows_of):
    answer = ask(long_run.widget(), type="ranking", stop=COUNT, key="growth", descending=False)
    falls = {row["number"]: row["growth"] for row in rows_of(answer) if row["growth"] < 0}
    assert falls == {778: -161_300} | dict.fromkeys([501, 1_001, 1_501, 2_001, 2_501], -49_900)


def test_a_bad_question_is_a_fault_and_still_gets_an_answer():
    monitor = fed(body(usage(5, out=5)))
    answer = page.ask(monitor.widget(), {"type": "stretch", "start": -1})
    assert (answer, monitor.faults) == (None, 1)


def check_against_a_fresh_start(followed, monitor, rows_of):
    frames = (
        builder.frame(Words("en"), recent=2, buckets=3)
        for builder in (followed, FrameBuilder(monitor._meter))
    )
    ours, fresh = (plain(frame.timeline) for frame in frames)
    for kind in ("rows", "buckets"):
        assert rows_of(ours, of=kind) == rows_of(fresh, of=kind)
    assert [each[:-1] for each in ours["buckets"]] == [each[:-1] for each in fresh["buckets"]]


@pytest.mark.parametrize("file", RECORDED, ids=lambda file: file.stem)
def test_following_a_harness_gives_what_a_fresh_start_would(file, rows_of):
    monitor = ctxwidget.ContextMonitor()
    meter, builder = monitor._meter, FrameBuilder(monitor._meter)
    for line in file.read_bytes().splitlines():
        monitor.feed(json.loads(line))
        check_against_a_fresh_start(builder, monitor, rows_of)
    whole, billed = meter.attachment(BillHistory).through(meter.ledger.next_seq - 1), monitor.billed
    assert (whole.total, whole.cost, whole.requests) == (billed.total, billed.cost, billed.requests)


_SIZES = st.integers(1, 9).map(lambda thousands: thousands * 1_000)
_STEPS = st.tuples(st.sampled_from(["whole", "open", "end", "revise", "compact", "aside"]), _SIZES)


@given(steps=st.lists(_STEPS, max_size=60))
def test_following_any_traffic_gives_what_a_fresh_start_would(steps, rows_of):
    monitor = ctxwidget.ContextMonitor()
    builder = FrameBuilder(monitor._meter)
    for index, (step, size) in enumerate(steps):
        if step == "compact":
            monitor.mark_compaction()
        elif step == "aside":
            with monitor.subagent():
                monitor.feed(body(usage(size, out=1)))
        else:
            events = {
                "whole": [body(usage(size, out=9), id=f"m{index}")],
                "open": [start(usage(size, out=1), id=f"m{index}")],
                "end": [delta(usage(out=size)), STOP],
                "revise": [body(usage(size, out=size), id=f"m{index // 2}")],
            }
            feed(monitor, events[step])
        check_against_a_fresh_start(builder, monitor, rows_of)
