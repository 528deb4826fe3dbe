"""Ctrl-C at the start of each of the package's calls, and a fork in the middle of a change."""

import contextvars
import inspect
import json
import os
import sys
import threading
from itertools import count
from pathlib import Path

import httpx
import pytest
from traffic import HAIKU, body, stream, usage

import ctxwidget
from ctxwidget import ContextMonitor

PACKAGE = str(Path(ctxwidget.__file__).parent)


class Agent:
    """Each step is a request of 100 + 5 tokens."""

    def __init__(self, monitor):
        self.monitor, self.messages = monitor, []

    def request(self):
        self.messages.append({"role": "user", "content": f"Step {len(self.messages)}."})
        return {"model": HAIKU, "messages": self.messages}

    def post(self, **response):
        transport = httpx.MockTransport(lambda _: httpx.Response(200, **response))
        with httpx.Client(transport=transport, trust_env=False) as client, self.monitor.watch():
            client.post("http://127.0.0.1/v1/messages", json=self.request())

    def watch_a_response(self):
        self.post(json=body(usage(100, out=5), model=HAIKU))

    def watch_a_stream(self):
        lines = [f"data: {json.dumps(event)}\n\n".encode() for event in stream(100, 5)]
        self.post(content=iter(lines))

    def feed(self):
        self.monitor.feed(body(usage(100, out=5), model=HAIKU), request=self.request())

    def track(self):
        list(self.monitor.track(stream(100, 5), request=self.request()))

    def look(self):
        self.feed()
        repr(self.monitor)
        self.monitor.conversations["conversation"].billed  # noqa: B018


def interrupted(step, number):
    """Whether the step had that many calls, and whether the interrupt came out of it."""
    calls, places = count(), []

    def interrupt(frame, *_):
        if frame.f_code.co_filename.startswith(PACKAGE) and next(calls) == number:
            places.append(frame.f_code.co_qualname)
            raise KeyboardInterrupt

    sys.settrace(interrupt)
    try:
        step()
    except KeyboardInterrupt:
        return places[0], True
    finally:
        sys.settrace(None)
    return next(iter(places), None), False


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("way", ["watch_a_response", "watch_a_stream", "feed", "track", "look"])
def test_ctrl_c_arrives_and_the_monitor_goes_on(way, tmp_path):
    lost = set()

    def trial(number):
        path = tmp_path / f"{number}.jsonl"
        monitor = ContextMonitor(journal=path)
        agent = Agent(monitor)
        step = getattr(agent, way)
        step()
        place, has_arrived = interrupted(step, number)
        if place and not has_arrived:
            lost.add(place)
        before = monitor.billed.total
        step()
        assert (place, monitor.billed.total - before) == (place, 105)
        assert (place, monitor.context.tokens, monitor.faults) == (place, 105, 0)
        assert (place, ctxwidget.load(path).billed) == (place, monitor.billed)
        assert (
            sum(each.billed.total or 0 for each in monitor.conversations.values()) == before + 105
        )
        return place

    numbers = count()
    while contextvars.Context().run(trial, next(numbers)):
        pass
    assert next(numbers) > 100
    assert lost == set()


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_goes_on_from_a_change_that_another_thread_was_making():
    monitor, is_inside, may_leave = ContextMonitor(), threading.Event(), threading.Event()
    monitor.feed(body(usage(100, out=5)))

    class Slow(dict):
        def get(self, *arguments):
            if any(each.function == "change" for each in inspect.stack(0)):
                is_inside.set()
                may_leave.wait()
            return super().get(*arguments)

    thread = threading.Thread(target=monitor.feed, args=[Slow(body(usage(7, out=0)))])
    thread.start()
    assert is_inside.wait(30)
    if (child := os.fork()) == 0:
        threading.Timer(30, os._exit, [2]).start()
        monitor.feed(body(usage(200, out=5)))
        os._exit(0 if monitor.billed.total == 310 else 1)
    may_leave.set()
    thread.join()
    assert (os.waitpid(child, 0)[1], monitor.billed.total) == (0, 112)
