import queue
import threading

from traffic import TEXT, body, fed, start, usage

from ctxwidget.view.pacing import Pacer


def test_a_burst_draws_at_once_then_seldom_and_the_last_arrives_unasked(monkeypatch):
    monkeypatch.setattr("ctxwidget.view.pacing.monotonic", lambda: 1000.0)
    drawn, state = queue.SimpleQueue(), [0]
    pacer = Pacer(lambda: drawn.put((state[0], threading.current_thread())))
    for state[0] in range(1, 1001):
        pacer.request()
    frames = [drawn.get(timeout=30)]
    while frames[-1][0] != 1000:
        frames.append(drawn.get(timeout=30))

    assert frames[0] == (1, threading.current_thread())
    assert len(frames) < 20


def test_a_feeding_thread_never_waits_for_a_frame_that_is_being_drawn():
    is_drawing, may_end, drawn = threading.Event(), threading.Event(), queue.SimpleQueue()

    def draw():
        is_drawing.set()
        drawn.put(may_end.wait(30))

    pacer = Pacer(draw)
    threading.Thread(target=pacer.request).start()
    assert is_drawing.wait(30)
    pacer.request()
    may_end.set()
    assert [drawn.get(timeout=30), drawn.get(timeout=30)] == [True, True]


def test_text_never_reaches_the_widget():
    monitor = fed(start(usage(100, out=1)))
    widget, changes = monitor.widget(), []
    widget._pacer.request = lambda: changes.append(None)
    monitor.feed(TEXT)
    assert changes == []
    monitor.feed(body(usage(200, out=1)))
    assert changes == [None]
