"""Calls that no meter can count are noticed, and other traffic is not."""

import multiprocessing
import socket
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Thread

import httpx
import pytest
import requests
from traffic import HAIKU, body, usage

from ctxwidget import ContextMonitor

TURNS = [{"role": "user", "content": "Name a river."}]
CHAT = {"model": HAIKU, "messages": TURNS}


def post(path, request, status=200):
    answer = httpx.MockTransport(lambda _: httpx.Response(status, json=body(usage(40, out=2))))
    httpx.Client(transport=answer, trust_env=False).post(f"http://127.0.0.1{path}", json=request)


def ask(_=None):
    post("/v1/messages", CHAT)


def noticed(monitor):
    return [(notice.kind, notice.count) for notice in monitor.notices]


@pytest.mark.parametrize(
    ("path", "request_body"),
    [
        ("/talk", CHAT),
        ("/v9/draw", {"model": "brush-2", "prompt": "A river."}),
        ("/models/owl-7b/infer", {"messages": TURNS}),
        ("/score", {"messages": TURNS, "max_tokens": 9}),
        ("/serving-endpoints/owl/invocations", {"prompt": "A river."}),
        ("/accounts/7/ai/run/@cf/owl/7b", {"prompt": "A river."}),
    ],
)
def test_a_call_in_an_unknown_format_is_a_gap(path, request_body):
    with (monitor := ContextMonitor()).watch():
        post(path, request_body)
        post(path, request_body)
    assert noticed(monitor) == [("unread_call", 2)]
    assert path in monitor.notices[0].message
    assert not monitor.billed.is_complete


@pytest.mark.parametrize(
    ("path", "request_body", "status"),
    [
        ("/talk", CHAT, 401),
        ("/v1/messages/count_tokens", CHAT, 200),
        ("/v1/moderations", {"model": "omni", "input": "A river."}, 200),
        ("/cars", {"model": "Mini", "doors": 3}, 200),
        ("/archive", {"messages": TURNS}, 200),
        ("/serving-endpoints/churn/invocations", {"inputs": [[1, 2]]}, 200),
        ("/serving-endpoints/spam/invocations", {"messages": ["Buy now."]}, 200),
        ("/traces", [{"inputs": CHAT}], 200),
    ],
)
def test_other_traffic_is_no_gap(path, request_body, status):
    with (monitor := ContextMonitor()).watch():
        post(path, request_body, status)
    assert (noticed(monitor), monitor.billed.requests) == ([], 0)


def test_a_key_in_the_path_is_not_kept():
    with (monitor := ContextMonitor()).watch():
        post("/t/0123456789abcdef0123456789abcdef/talk", CHAT)
    assert "(/t/…/talk)" in monitor.notices[0].message


def test_a_call_from_a_thread_that_was_already_running_is_a_gap():
    jobs = SimpleQueue()
    worker = Thread(target=lambda: jobs.get()())
    worker.start()
    with (monitor := ContextMonitor()).watch():
        jobs.put(ask)
        worker.join()
    assert (noticed(monitor), monitor.billed.total) == ([("unwatched_call", 1)], None)


def test_a_call_in_another_monitors_block_is_that_monitors():
    def work():
        with (own := ContextMonitor()).watch():
            ask()
        return own.billed.total

    jobs, results = SimpleQueue(), []
    worker = Thread(target=lambda: results.append(jobs.get()()))
    worker.start()
    with (monitor := ContextMonitor()).watch():
        jobs.put(work)
        worker.join()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ask).result()
    assert (results, noticed(monitor), monitor.billed.total) == ([42], [], 42)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_calls_of_forked_workers_are_a_gap_of_the_block_in_which_they_ran():
    monitor, later = ContextMonitor(), ContextMonitor()
    with monitor.watch(), monitor.watch(), multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(ask, range(5))
        assert noticed(monitor) == [("unwatched_call", 5)]
    with later.watch():
        ask()
    assert (noticed(monitor), noticed(later)) == ([("unwatched_call", 5)], [])


@pytest.mark.parametrize("send", [httpx.post, requests.post])
def test_a_request_that_reached_no_server_is_no_gap(send):
    with socket.socket() as unheard, (monitor := ContextMonitor()).watch():
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises((httpx.ConnectError, requests.ConnectionError)):
            send(f"http://127.0.0.1:{unheard.getsockname()[1]}/v1/messages", json=CHAT)
    assert (noticed(monitor), list(monitor.to_frame()["status"])) == ([], ["failed"])


def test_a_redirected_call_is_one_request():
    def answer(request):
        if request.url.host == "old.example":
            return httpx.Response(308, headers={"location": "http://new.example/v1/messages/"})
        return httpx.Response(200, json=body(usage(40, out=2)))

    client = httpx.Client(transport=httpx.MockTransport(answer), follow_redirects=True)
    with (monitor := ContextMonitor()).watch():
        client.post("http://old.example/v1/messages", json=CHAT)
    assert (monitor.billed.requests, monitor.context.tokens, noticed(monitor)) == (1, 42, [])
    assert len(monitor.conversations) == 1
