"""The offline model with no socket, through the real SDKs."""

import socket
import threading

import anthropic
import httpx
import httpx2
import openai
import pytest

from ctxwidget import ContextMonitor
from ctxwidget.offline import Reply
from ctxwidget.offline.memory import memory_transport
from ctxwidget.teaching.course import practice

URL = "http://practice.invalid"
ASK = {"model": "claude-sonnet-4-5", "max_tokens": 99}
ASK["messages"] = [{"role": "user", "content": "Twelve bytes"}]


@pytest.fixture(autouse=True)
def as_in_a_browser(monkeypatch):
    def refuse(*_):
        raise AssertionError("a browser has no sockets and no threads")

    monkeypatch.setattr(socket.socket, "__init__", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(threading.Thread, "start", refuse)


def client_of(reply):
    direct = anthropic.DefaultHttpxClient(transport=memory_transport(httpx2, [reply]))
    return anthropic.Anthropic(base_url=URL, api_key="dummy", http_client=direct, max_retries=0)


def test_a_watched_stream_arrives_an_event_at_a_time():
    monitor, client = ContextMonitor(), client_of(Reply("Sixteen bytes ok"))
    with monitor.watch():
        stream = client.messages.create(**ASK, stream=True)
        seen = {event.type: (monitor.context.tokens, monitor.context.state) for event in stream}
    assert seen["message_start"] == (4, "updating")
    assert seen["message_stop"] == (7, "measured")


@pytest.mark.parametrize(
    ("reply", "stream", "error"),
    [
        (Reply("Hello", breaks="error"), False, anthropic.InternalServerError),
        (Reply("Hello", breaks="error"), True, anthropic.APIStatusError),
        (Reply("Hello", breaks="drop"), False, anthropic.APIConnectionError),
        (Reply("Hello", breaks="drop"), True, (httpx2.RemoteProtocolError, anthropic.APIError)),
    ],
)
def test_a_failure_is_raised_as_it_is_over_a_socket(reply, stream, error):
    with pytest.raises(error):
        list(client_of(reply).messages.create(**ASK, stream=stream))


def test_a_bad_request_and_an_unknown_path_are_refused():
    with pytest.raises(anthropic.BadRequestError):
        client_of(Reply("Hello")).messages.create(**ASK | {"messages": 3})
    with httpx.Client(transport=memory_transport(httpx)) as client:
        refusal = client.get(f"{URL}/v1/messages")
    assert refusal.status_code == 404
    assert "does not simulate GET /v1/messages" in refusal.json()["error"]["message"]


def test_another_protocols_stream_ends_with_its_trailer():
    direct = openai.DefaultHttpxClient(transport=memory_transport(httpx2, [Reply("Hello")]))
    client = openai.OpenAI(base_url=f"{URL}/v1", api_key="dummy", http_client=direct)
    with client.chat.completions.with_streaming_response.create(**ASK, stream=True) as response:
        assert response.read().endswith(b"data: [DONE]\n\n")


def test_the_lessons_client_is_watched():
    monitor = ContextMonitor()
    with monitor.watch():
        practice.run_agent(ContextMonitor(), "Read 3 pages.")
    assert (monitor.context.tokens, monitor.billed.total) == (5_100, 14_400)
