"""How often the page is sent a frame, and that it always gets the last."""

import asyncio
import json
import queue
import threading

import pytest
from page import pushed
from traffic import TEXT, body, fed, start, usage

import ctxwidget


def tokens_in(frame):
    return json.loads(frame)["now"]["row"]["tokens"]


def burst(monitor, last=300):
    for tokens in range(1, last + 1):
        monitor.feed(body(usage(tokens, out=0)))


@pytest.fixture
def clock(monkeypatch):
    """Time stands still until a test moves it, however slow the machine is."""
    now = [1000.0]
    monkeypatch.setattr("ctxwidget.view.pacing.monotonic", lambda: now[0])
    return now


@pytest.fixture
def no_threads(monkeypatch):
    """As in Pyodide."""

    def refuse(_thread):
        raise RuntimeError("can't start new thread")

    # Undoing OpenTelemetry's instrumentation leaves `Timer` with a `start` of its own.
    for kind in (threading.Timer, threading.Thread):
        monkeypatch.setattr(kind, "start", refuse)


async def until(is_so):
    async with asyncio.timeout(30):
        while not is_so():
            await asyncio.sleep(0.01)


def test_a_burst_draws_at_once_then_seldom_and_the_last_arrives_unasked(clock):
    monitor, drawn = fed(), queue.SimpleQueue()
    monitor.widget().observe(
        lambda change: drawn.put((tokens_in(change.new), threading.get_ident())), "_frame"
    )
    burst(monitor)
    builder = [drawn.get(timeout=30)]
    while builder[-1][0] != 300:
        builder.append(drawn.get(timeout=30))

    assert builder[0] == (1, threading.get_ident())
    assert len(builder) < 20


def test_a_feeding_thread_never_waits_for_a_frame_that_is_being_sent():
    is_sending, may_end, sent = threading.Event(), threading.Event(), queue.SimpleQueue()

    def send(change):
        is_sending.set()
        sent.put((tokens_in(change.new), may_end.wait(30)))

    monitor = fed()
    monitor.widget().observe(send, "_frame")
    threading.Thread(target=monitor.feed, args=(body(usage(1, out=0)),)).start()
    assert is_sending.wait(30)
    monitor.feed(body(usage(2, out=0)))
    may_end.set()
    assert [sent.get(timeout=30), sent.get(timeout=30)] == [(1, True), (2, True)]


def test_text_does_not_use_up_the_turn_of_the_next_count(clock):
    monitor = fed(start(usage(100, out=1)))
    widget = monitor.widget()
    for _ in range(50):
        monitor.feed(TEXT)
    monitor.feed(body(usage(200, out=1)))
    assert tokens_in(pushed(widget)) == 201


@pytest.mark.usefixtures("no_threads")
class TestWithoutThreads:
    def test_the_event_loop_sends_the_last_frame(self, clock):
        async def cell():
            monitor = fed()
            widget = monitor.widget()
            burst(monitor)
            assert tokens_in(pushed(widget)) < 300
            await until(lambda: tokens_in(pushed(widget)) == 300)
            assert monitor.faults == 0

        asyncio.run(cell())

    def test_a_cell_that_blocks_the_loop_still_moves_the_gauge(self, clock):
        async def cell():
            monitor = fed()
            widget = monitor.widget()
            burst(monitor, 10)
            clock[0] += 1
            monitor.feed(body(usage(77, out=0)))
            assert tokens_in(pushed(widget)) == 77

        asyncio.run(cell())

    def test_with_no_loop_either_every_change_is_drawn(self, clock):
        monitor = fed()
        widget, comparison = monitor.widget(), ctxwidget.compare(monitor)
        burst(monitor, 10)
        assert (tokens_in(pushed(widget)), monitor.faults) == (10, 0)
        assert json.loads(pushed(comparison))["whole"]["billed"] == 55

    def test_a_comparison_follows_its_runs(self):
        async def cell():
            monitor = fed()
            comparison = ctxwidget.compare(monitor)
            burst(monitor, 10)
            await until(lambda: json.loads(pushed(comparison))["whole"]["billed"] == 55)

        asyncio.run(cell())
