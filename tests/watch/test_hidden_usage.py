"""Calls whose usage or cost is not all where it usually is."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import httpx
import pytest
import requests
from urllib3 import Retry

from ctxwidget.core.catalogue import window_of

TURNS = [{"role": "user", "content": "Name a river."}]
CHAT = {"model": "gpt-4o", "messages": TURNS}
PATH = "/v1/chat/completions"


def answer(prompt=30, output=4, *, id="c1", model="gpt-4o", notes=None, **usage):
    message = {"role": "assistant", "content": "Nile.", "annotations": notes}
    return {
        "id": id,
        "object": "chat.completion",
        "model": model,
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": output, **usage},
    }


def post(monitor, response, path=PATH, request=CHAT):
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=response))
    with monitor.watch(), httpx.Client(transport=transport, trust_env=False) as client:
        client.post(f"http://127.0.0.1{path}", json=request)


def bill(monitor):
    return monitor.billed.total, [(each.kind, each.count) for each in monitor.notices]


@pytest.mark.parametrize(
    ("statuses", "notices"), [([None, None, 200], [("no_usage", 2)]), ([503, 200], [])]
)
def test_each_attempt_of_an_adapters_retries_is_a_request(monitor, statuses, notices):
    waiting = iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            if status := next(waiting):
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer() if status == 200 else {}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server, requests.Session() as session:
        Thread(target=lambda: [server.handle_request() for _ in statuses], daemon=True).start()
        retries = Retry(3, allowed_methods=None, status_forcelist=[503])
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
        session.trust_env = False
        with monitor.watch():
            session.post(f"http://127.0.0.1:{server.server_port}{PATH}", json=CHAT)
    assert bill(monitor) == (34, notices)
    assert (len(monitor.conversations), monitor.context.state) == (1, "measured")


class TestZeros:
    def test_for_a_prompt_that_was_seen_they_are_a_gap(self, monitor):
        post(monitor, answer(0, 0))
        assert (bill(monitor), monitor.context.tokens) == ((None, [("no_usage", 1)]), None)

    def test_with_no_request_they_stand(self, monitor):
        monitor.feed(answer(0, 0))
        assert (bill(monitor), monitor.context.tokens) == ((0, []), 0)

    def test_from_a_gateways_cache_they_stand(self, monitor):
        post(monitor, answer())
        post(monitor, answer(0, 0))
        post(monitor, answer(0, 0, id="gen-2", cost=0))
        assert bill(monitor) == (34, [])

    def test_for_a_blocked_prompt_they_stand(self, monitor):
        blocked = {
            "output": {"message": {"role": "assistant", "content": [{"text": "No."}]}},
            "stopReason": "guardrail_intervened",
            "usage": {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0},
        }
        request = {"messages": [{"role": "user", "content": [{"text": "Name a river."}]}]}
        post(monitor, blocked, "/model/owl/converse", request)
        assert bill(monitor) == (0, [])


@pytest.mark.parametrize(
    ("model", "notes", "is_priced"),
    [
        ("gpt-4o-mini-search-preview-2025-03-11", None, False),
        ("gpt-5-search-api", None, False),
        ("gpt-4o", [{"type": "url_citation"}], False),
        ("gpt-4o", [], True),
    ],
)
def test_a_search_that_is_not_counted_leaves_the_cost_open(monitor, model, notes, is_priced):
    monitor.feed(answer(model=model, notes=notes))
    assert monitor.billed.cost > 0
    assert monitor.billed.unpriced == (() if is_priced else (model,))


@pytest.mark.parametrize(
    ("path", "response", "model"),
    [
        ("/serving-endpoints/owl/invocations", answer(model=None), "owl"),
        (
            "/accounts/7/ai/run/@cf/owl/7b",
            {"success": True, "result": {"response": "Nile.", "usage": answer()["usage"]}},
            "@cf/owl/7b",
        ),
    ],
)
def test_a_chat_whose_model_is_only_in_the_url_is_read(monitor, path, response, model):
    post(monitor, response, path, {"messages": TURNS})
    assert (bill(monitor), monitor.context.model) == ((34, []), model)


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gpt-3.5-turbo-instruct-0914", (4096, False)),
        ("claude-opus-4-1-tiny", (200_000, True)),
        ("claude-opus-4-1-20250805", (200_000, False)),
        ("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", (200_000, False)),
    ],
)
def test_a_variant_is_not_sure_to_have_its_siblings_window(model, window):
    assert window_of(model, None) == window


@pytest.mark.parametrize("place", [0, 2])
def test_a_fed_batch_job_is_a_gap_until_its_rows_are_read(monitor, place):
    job = {
        "id": "batch_7",
        "object": "batch",
        "status": "completed",
        "output_file_id": "file-7",
        "request_counts": {"total": 2, "completed": 2, "failed": 0},
        "usage": {"input_tokens": 60, "output_tokens": 8, "total_tokens": 68},
    }
    events = [
        {"custom_id": name, "response": {"status_code": 200, "body": answer(id=name)}}
        for name in "ab"
    ]
    events.insert(place, job)
    for event in events[:2]:
        monitor.feed(event)
    assert monitor.billed.is_complete == (place == 2)
    monitor.feed(events[2])
    monitor.feed(job)
    assert (bill(monitor), monitor.billed.requests) == ((68, []), 2)
