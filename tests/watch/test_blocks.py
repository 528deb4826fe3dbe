"""Whose call it is: nesting, threads and tasks, and what leaving restores."""

import asyncio
import contextvars
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest
from sdk_runs import CLAUDE, QUESTION

from ctxwidget import ContextMonitor

REQUEST = {"model": CLAUDE, "max_tokens": 99, "messages": [QUESTION]}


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
    import aiohttp
    import botocore.endpoint
    import claude_agent_sdk._internal.query
    import httpx
    import requests
    import websockets.asyncio.client
    import websockets.sync.client

    classes = [
        *(httpx.Client, httpx.AsyncClient, httpx2.Client, httpx2.AsyncClient),
        *(aiohttp.ClientSession, botocore.endpoint.Endpoint, requests.adapters.HTTPAdapter),
        *(websockets.sync.client.ClientConnection, websockets.asyncio.client.ClientConnection),
        *(claude_agent_sdk.ClaudeSDKClient, claude_agent_sdk._internal.query.Query),
        *(threading.Thread, ThreadPoolExecutor),
    ]

    def state():
        return [*(dict(vars(each)) for each in classes), list(sys.meta_path)]

    def fail_inside():
        with monitor.watch():
            assert all(now != then for now, then in zip(state(), before, strict=True))
            raise KeyError

    before = state()
    with pytest.raises(KeyError):
        fail_inside()
    assert state() == before
    assert monitor._meter.notices == {}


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


def test_a_version_without_the_hook_is_named_with_a_remedy(monitor, monkeypatch):
    monkeypatch.delattr(httpx2.Client, "_send_single_request")
    with monitor.watch():
        pass
    assert f"httpx2 {httpx2.__version__}" in repr(monitor)
    assert "track" in repr(monitor)


def test_an_sdk_may_be_imported_inside_the_block_and_none_is_imported_for_it(server):
    script = f"""
import sys, ctxwidget
monitor = ctxwidget.ContextMonitor()
with monitor.watch():
    print(sorted({{"httpx", "httpx2", "aiohttp", "botocore", "requests"}} & set(sys.modules)))
    import httpx
    httpx.post("{server.url}/v1/messages", json={REQUEST!r})
print(monitor.billed.total, type(httpx._client.__loader__).__name__)
print(hasattr(httpx.Client._send_single_request, "__wrapped__"))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["[]", "120 SourceFileLoader", "False"]


def test_many_threads_enter_and_leave_blocks_of_their_own(ask):
    def run(calls):
        monitor = ContextMonitor()
        for _ in range(calls):
            with monitor.watch():
                ask()
        return monitor.billed.total, monitor.faults

    start = threading.Thread.start
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(1, 9))) == [(120 * calls, 0) for calls in range(1, 9)]
    assert threading.Thread.start is start
