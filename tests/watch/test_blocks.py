"""Whose call it is: nesting, threads and tasks, and what leaving restores."""

import asyncio
import contextvars
import inspect
import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from unittest import mock

import anthropic
import httpx2
import pytest
from sdk_runs import CLAUDE, QUESTION

from ctxwidget import ContextMonitor

REQUEST = {"model": CLAUDE, "max_tokens": 99, "messages": [QUESTION]}
UNHOOKED = "may have gone unseen"
PATCHERS = ("ctxwidget.capture.watching", "ctxwidget.capture.taps.patching", "wrapt")


@pytest.fixture
def ask(server):
    """Make a call of 120 tokens."""
    with anthropic.Anthropic(base_url=server.url, api_key="dummy") as client:
        yield lambda: client.messages.create(**REQUEST)


def in_thread(job):
    thread = threading.Thread(target=job)
    thread.start()
    thread.join()


def test_only_calls_inside_the_block_count(monitor, ask):
    ask()
    with monitor.watch():
        ask()
    ask()
    assert monitor.billed.total == 120


def test_nested_blocks_of_one_monitor_count_a_call_once(monitor, ask):
    with monitor.watch():
        with monitor.watch():
            ask()
        ask()
    assert monitor.billed.total == 240


def test_an_outer_monitor_sees_the_calls_of_an_inner_one(monitor, ask):
    inner = ContextMonitor()
    with monitor.watch():
        ask()
        with inner.watch():
            ask()
    assert (monitor.billed.total, inner.billed.total) == (240, 120)


def test_blocks_may_be_left_in_any_order_and_context(monitor, ask):
    other = ContextMonitor()
    first, second = monitor.watch(), other.watch()
    first.__enter__()
    second.__enter__()
    contextvars.copy_context().run(first.__exit__, None, None, None)
    ask()
    second.__exit__(None, None, None)
    assert (monitor.billed.requests, other.billed.requests) == (0, 1)


def test_monitors_in_concurrent_tasks_see_their_own_calls(server):
    async def run(client, calls, both_inside):
        monitor = ContextMonitor()
        with monitor.watch():
            await both_inside.wait()
            await asyncio.gather(*(client.messages.create(**REQUEST) for _ in range(calls)))
            await both_inside.wait()
        return monitor.billed.total

    async def main():
        barrier = asyncio.Barrier(2)
        async with anthropic.AsyncAnthropic(base_url=server.url, api_key="dummy") as client:
            return await asyncio.gather(run(client, 1, barrier), run(client, 3, barrier))

    assert asyncio.run(main()) == [120, 360]


def test_threads_started_in_the_block_are_watched_to_any_depth(monitor, ask):
    class Worker(threading.Thread):
        def run(self):
            in_thread(ask)

    with monitor.watch():
        worker = Worker()
        worker.start()
        worker.join()
    assert monitor.billed.total == 120
    assert "run" not in vars(worker)


def test_a_thread_from_before_the_block_is_not_watched(monitor, ask):
    go = threading.Event()
    bystander = threading.Thread(target=lambda: go.wait() and ask())
    bystander.start()
    with monitor.watch():
        go.set()
        bystander.join()
    assert monitor.billed.requests == 0


def test_a_thread_that_outlives_the_block_is_no_longer_watched(monitor, ask):
    go = threading.Event()
    with ContextMonitor().watch():
        with monitor.watch():
            late = threading.Thread(target=lambda: go.wait() and ask())
            late.start()
        go.set()
        late.join()
    assert monitor.billed.requests == 0


def test_a_pool_made_earlier_runs_the_blocks_jobs_inside_it(monitor, ask):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ask).result()
        with monitor.watch():
            pool.submit(ask).result()
        pool.submit(ask).result()
    assert monitor.billed.total == 120


def test_a_worker_begun_in_the_block_runs_other_callers_jobs_outside_it(monitor, ask):
    outside = contextvars.copy_context()
    with ThreadPoolExecutor(1) as pool, monitor.watch():
        pool.submit(ask).result()
        outside.run(pool.submit, ask).result()
    assert monitor.billed.total == 120


POOL_CALLS = {
    "apply": lambda pool, job: pool.apply(func=job, args=[0]),
    "map": lambda pool, job: pool.map(job, [0]),
    "starmap": lambda pool, job: pool.starmap(job, [[0]]),
    "imap": lambda pool, job: list(pool.imap(job, [0], chunksize=2)),
    "imap_unordered": lambda pool, job: list(pool.imap_unordered(job, [0])),
    "lazy arguments": lambda pool, job: list(pool.imap(str, map(job, [0]))),
    "callback": lambda pool, job: pool.map_async(str, [0], callback=job).get(),
}


@pytest.mark.parametrize("call", POOL_CALLS.values(), ids=POOL_CALLS)
def test_a_multiprocessing_thread_pool_runs_each_job_in_its_callers_blocks(call, monitor, ask):
    maker = ContextMonitor()
    outside = contextvars.copy_context()

    def use(pool):
        with monitor.watch():
            call(pool, lambda _: ask())

    with maker.watch(), ThreadPool(1) as pool:
        outside.run(use, pool)
    assert (monitor.billed.total, maker.billed.requests) == (120, 0)


def test_a_timer_is_watched(monitor, ask):
    timer = threading.Timer(0, ask)
    with monitor.watch():
        timer.start()
        timer.join()
    assert monitor.billed.total == 120


def test_a_label_follows_a_job_into_a_thread(monitor, ask):
    with monitor.watch(), ThreadPoolExecutor(1) as pool:
        with monitor.conversation("judge"):
            pool.submit(ask).result()
        with monitor.conversation("critic"):
            in_thread(ask)
    assert list(monitor.conversations) == ["judge", "critic"]
    assert list(monitor.to_frame()["conversation"]) == ["judge", "critic"]


def test_the_users_own_context_variables_stay_out_of_threads(monitor):
    theirs = contextvars.ContextVar("theirs", default="unset")
    theirs.set("set")
    with monitor.watch(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(theirs.get).result() == "unset"


def test_leaving_restores_everything_even_after_an_error(monitor):
    import http.client
    import urllib.request

    import aiohttp
    import botocore.endpoint
    import claude_agent_sdk._internal.query
    import httpx
    import requests
    import urllib3
    import websockets.asyncio.client
    import websockets.sync.client

    classes = [
        *(httpx.Client, httpx.AsyncClient, httpx2.Client, httpx2.AsyncClient),
        *(aiohttp.ClientSession, botocore.endpoint.Endpoint, requests.adapters.BaseAdapter),
        *(websockets.sync.client.ClientConnection, websockets.asyncio.client.ClientConnection),
        *(claude_agent_sdk.ClaudeSDKClient, claude_agent_sdk._internal.query.Query),
        *(threading.Thread, ThreadPoolExecutor, ThreadPool, urllib3.HTTPConnectionPool),
        *(http.client.HTTPConnection, urllib.request.AbstractHTTPHandler),
    ]

    def state():
        return [{name: id(value) for name, value in vars(each).items()} for each in classes]

    def fail_inside():
        with monitor.watch():
            assert all(now != then for now, then in zip(state(), before, strict=True))
            raise KeyError

    before = state()
    with pytest.raises(KeyError):
        fail_inside()
    assert state() == before
    assert UNHOOKED not in repr(monitor)


def test_another_librarys_wrapper_survives_our_leaving(monitor, ask):
    original, seen = httpx2.Client._send_single_request, []
    with monitor.watch():
        ours = httpx2.Client._send_single_request
        httpx2.Client._send_single_request = lambda *args: seen.append(1) or ours(*args)
    try:
        ask()
        with monitor.watch():
            ask()
    finally:
        httpx2.Client._send_single_request = original
    assert (len(seen), monitor.billed.total) == (2, 120)


def test_a_wrapper_that_is_seen_to_call_ours_is_no_cause_for_a_notice(monitor, ask, monkeypatch):
    monkeypatch.setattr(httpx2.Client, "_send_single_request", httpx2.Client._send_single_request)
    with monitor.watch():
        ours = httpx2.Client._send_single_request
        httpx2.Client._send_single_request = lambda *args: ours(*args)
        ask()
    assert (monitor.billed.total, UNHOOKED in repr(monitor)) == (120, False)


def test_a_displaced_hook_is_put_back_and_those_who_missed_a_call_are_told(monitor, ask):
    original, later = httpx2.Client._send_single_request, ContextMonitor()
    with monitor.watch():
        httpx2.Client._send_single_request = original
        ask()
        with later.watch():
            ask()
    assert (monitor.billed.total, later.billed.total) == (120, 120)
    assert f"httpx2 {httpx2.__version__} {UNHOOKED}" in repr(monitor)
    assert UNHOOKED not in repr(later)
    assert httpx2.Client._send_single_request is original


def test_a_hook_that_is_displaced_until_the_end_of_the_block_is_reported(monitor):
    original = httpx2.Client._send_single_request
    with monitor.watch():
        httpx2.Client._send_single_request = original
    assert f"httpx2 {httpx2.__version__} {UNHOOKED}" in repr(monitor)


def test_hooks_that_a_mock_puts_back_too_late_do_not_pile_up(monitor, ask):
    original = httpx2.Client._send_single_request
    for _ in range(3):
        patcher = mock.patch.object(httpx2.Client, "_send_single_request")
        with ContextMonitor().watch():
            patcher.start()
        patcher.stop()
    with monitor.watch():
        ask()
    assert (monitor.billed.total, httpx2.Client._send_single_request) == (120, original)


def test_a_version_without_the_hook_is_named_with_a_remedy(monitor, monkeypatch):
    monkeypatch.delattr(httpx2.Client, "_send_single_request")
    with monitor.watch():
        pass
    assert f"httpx2 {httpx2.__version__}" in repr(monitor)
    assert "track" in repr(monitor)


@pytest.mark.slow
def test_an_sdk_may_be_imported_inside_the_block_and_none_is_imported_for_it(server):
    script = f"""
import sys, ctxwidget
monitor = ctxwidget.ContextMonitor()
print("wrapt" in sys.modules)
with monitor.watch():
    print(sorted({{"httpx", "httpx2", "aiohttp", "botocore", "requests"}} & set(sys.modules)))
    import httpx
    httpx.post("{server.url}/v1/messages", json={REQUEST!r})
print(monitor.billed.total, type(httpx._client.__loader__).__name__)
print(hasattr(httpx.Client._send_single_request, "__wrapped__"))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["False", "[]", "120 SourceFileLoader", "False"]


def test_many_threads_enter_and_leave_blocks_of_their_own(ask):
    def run(calls):
        monitor = ContextMonitor()
        for _ in range(calls):
            with monitor.watch():
                ask()
        return monitor.billed.total, monitor.faults

    send = httpx2.Client._send_single_request
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(1, 9))) == [(120 * calls, 0) for calls in range(1, 9)]
    assert httpx2.Client._send_single_request is send


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_child_forked_while_another_thread_enters_a_block_can_watch(server):
    """The other thread is held up at the moment when it sets a hook on a class."""
    script = f"""
import os, signal, threading, httpx, ctxwidget
is_patching, has_forked = threading.Event(), threading.Event()

class Slow(type):
    def __setattr__(cls, name, value):
        if not is_patching.is_set():
            is_patching.set()
            has_forked.wait()
        super().__setattr__(name, value)

httpx._client.AsyncClient = Slow("AsyncClient", (httpx.AsyncClient,), {{}})

def enter():
    with ctxwidget.ContextMonitor().watch():
        pass

threading.Thread(target=enter).start()
is_patching.wait()
if os.fork() == 0:
    signal.alarm(30)
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        httpx.post("{server.url}/v1/messages", json={REQUEST!r})
    print(monitor.billed.total, {UNHOOKED!r} in repr(monitor), flush=True)
    os._exit(0)
has_forked.set()
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "120 False\n"


@pytest.mark.slow
def test_ctrl_c_while_a_block_is_entered_or_left_arrives_and_spoils_no_later_block(ask):
    original = httpx2.Client._send_single_request

    def is_interrupted_at(step):
        steps = itertools.count()

        def interrupt(frame, *_):
            # A tracer is also called as a dropped generator is closed, where no signal is handled.
            is_ours = frame.f_globals["__name__"].startswith(PATCHERS)
            is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
            if is_ours and not is_generator and next(steps) == step:
                raise KeyboardInterrupt

        block, tracer = ContextMonitor().watch(), sys.gettrace()
        sys.settrace(interrupt)
        try:
            with block:
                pass
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(tracer)
        assert next(steps) <= step
        return False

    for step in itertools.takewhile(is_interrupted_at, itertools.count()):
        monitor = ContextMonitor()
        with monitor.watch():
            ask()
        assert (step, monitor.billed.total, UNHOOKED in repr(monitor)) == (step, 120, False)
        assert httpx2.Client._send_single_request is original
    assert step > 20
