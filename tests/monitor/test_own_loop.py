"""What a hand-written agent loop can tell the monitor."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from traffic import body, fed, feed, reading, stream, usage

import ctxwidget


def reply(tokens, stop="end_turn"):
    return body(usage(tokens - 1, out=1), stop=stop)


def test_a_turn_ends_with_a_response_that_calls_no_tool():
    monitor = fed(reply(100, "tool_use"), reply(200))
    assert monitor.turn.total == 300

    feed(monitor, reply(400, "tool_use"))
    assert (monitor.turn.total, monitor.billed.total) == (400, 700)


def test_marks_take_over_the_turns():
    monitor = fed(reply(50))
    monitor.mark_turn()
    assert monitor.turn.total is None

    feed(monitor, reply(100), reply(200))
    assert monitor.turn.total == 300
    assert list(monitor.to_frame().turn) == [1, 2, 2]


def test_a_summarising_request_is_billed_and_is_not_context():
    monitor = fed(reply(9000, "tool_use"))
    with monitor.compacting(trigger="budget"):
        feed(monitor, stream(9100, 400))
        assert (reading(monitor), monitor.compactions[-1].status) == (
            (9000, "measured"),
            "in_progress",
        )
    (compaction,) = monitor.compactions

    assert (compaction.status, compaction.trigger, compaction.pre_tokens) == (
        "completed",
        "budget",
        9000,
    )
    assert (reading(monitor), monitor.billed.total) == ((None, "unknown"), 18_500)
    assert reading(feed(monitor, reply(700))) == (700, "measured")


def test_a_compaction_that_raises_has_failed():
    monitor = fed(reply(9000))
    with pytest.raises(KeyError), monitor.compacting():
        raise KeyError

    assert (reading(monitor), monitor.compactions[-1].status) == ((9000, "measured"), "failed")


def test_the_size_after_a_compaction_is_not_occupancy():
    monitor = fed(reply(9000))
    monitor.mark_compaction(trigger="window", pre_tokens=9000, post_tokens=800)

    assert (reading(monitor), monitor.compactions[-1].post_tokens) == ((None, "unknown"), 800)


def test_a_cleared_conversation_keeps_its_bill():
    monitor = fed(reply(9000, "tool_use"))
    monitor.mark_cleared()
    assert (reading(monitor), monitor.context.last_known) == ((None, "unknown"), 9000)

    feed(monitor, reply(100))
    assert (monitor.turn.total, monitor.billed.total, monitor.compactions) == (100, 9100, ())


def test_subagents_nest_and_end():
    monitor = fed(reply(100, "tool_use"))
    with monitor.subagent("search"):
        feed(monitor, reply(5000))
        with pytest.raises(OSError, match="disk"), monitor.subagent("search"):
            raise OSError("disk")
        monitor.mark_compaction()

    tree = [(each.name, each.parent, each.outcome) for each in monitor.conversations.values()]
    assert tree == [
        ("main", None, None),
        ("search", "main", "completed"),
        ("search 2", "search", "failed"),
    ]
    assert (reading(monitor), monitor.compactions) == ((100, "measured"), ())
    assert (monitor.turn.total, monitor.turn_billed.total) == (100, 5100)


def test_a_side_conversation_does_not_move_the_gauge_until_it_is_chosen():
    monitor = ctxwidget.ContextMonitor()
    with monitor.conversation("title"):
        feed(monitor, reply(40))
    feed(monitor, reply(3000))
    with monitor.conversation("title"):
        feed(monitor, reply(60))
    assert (monitor.main, monitor.context.tokens, monitor.billed.total) == ("main", 3000, 3100)

    monitor.main = "title"
    assert monitor.context.tokens == 60
    with pytest.raises(ValueError, match="no conversation is named 'tilte'"):
        monitor.main = "tilte"


def test_a_name_with_half_a_surrogate_pair_fits_in_a_table():
    assert fed(body(usage(1, out=1), id="a\ud83d")).to_frame().id[0] == r"a\ud83d"


def test_threads_that_interleave_their_streams():
    monitor, together = ctxwidget.ContextMonitor(), threading.Barrier(8)

    def work(worker):
        for _ in range(20):
            for event in stream(1000 * worker, worker):
                together.wait(30)
                monitor.feed(event)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(1, 9)))

    frame = monitor.to_frame()
    assert (monitor.billed.total, len(frame), set(frame.status)) == (720_720, 160, {"completed"})
    assert (frame.input == 1000 * frame.output).all()


def test_tasks_that_interleave_their_streams():
    monitor = ctxwidget.ContextMonitor()

    async def work(worker):
        for event in stream(1000 * worker, worker):
            monitor.feed(event)
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*map(work, range(1, 201)))

    asyncio.run(main())

    assert (monitor.billed.total, set(monitor.to_frame().status)) == (20_120_100, {"completed"})


def test_one_stream_handed_from_thread_to_thread():
    monitor = ctxwidget.ContextMonitor()
    first, *rest = stream(700, 30)
    monitor.feed(first)
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(monitor.feed, rest))

    assert (reading(monitor), monitor.billed.requests) == ((730, "measured"), 1)
