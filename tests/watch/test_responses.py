"""Each way of reading a response, or of failing to, and that none is changed."""

import asyncio
import gc
import gzip
import json
import pickle
import socket

import aiohttp
import anthropic
import httpx
import httpx2
import pytest
import requests
from botocore.exceptions import ClientError, EventStreamError
from sdk_runs import CLAUDE, GPT, QUESTION, bedrock_client, converse, openai_client

from ctxwidget import ContextMonitor
from ctxwidget.offline import OfflineServer, Reply
from ctxwidget.providers.anthropic.decoder import AnthropicDecoder

REQUEST = {"model": CLAUDE, "max_tokens": 99, "messages": [QUESTION]}
URL = "http://127.0.0.1/v1/messages"
LONG = Reply("word " * 200, usage={"input": 100, "output": 200})
MESSAGE = {
    "type": "message",
    "id": "msg_1",
    "model": CLAUDE,
    "content": [],
    "usage": {"input_tokens": 100, "output_tokens": 20},
}
EVENTS = [
    {"type": "message_start", "message": MESSAGE | {"usage": {"input_tokens": 100}}},
    {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hello"}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}},
    {"type": "message_stop"},
]


def as_chunk(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


CHUNKS = [as_chunk(each) for each in EVENTS]

both_libraries = pytest.mark.parametrize("library", [httpx, httpx2], ids=["httpx", "httpx2"])


def client_of(server, kind=anthropic.Anthropic, **options):
    return kind(base_url=server.url, api_key="dummy", **{"max_retries": 0} | options)


def mocked(library, **response):
    transport = library.MockTransport(lambda request: library.Response(200, **response))
    return library.Client(transport=transport)


def reading(monitor):
    return monitor.context.tokens, monitor.context.state


def statuses(monitor):
    return list(monitor.to_frame()["status"])


@pytest.fixture
def slow_server():
    with OfflineServer([LONG], delay=0.01) as server:
        yield server


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def through_helper(messages):
    with messages.stream(**REQUEST) as stream:
        return stream.get_final_message()


def through_streaming_response(messages):
    with messages.with_streaming_response.create(**REQUEST, stream=True) as response:
        return list(response.iter_lines())


@pytest.mark.parametrize(
    "call",
    [
        through_helper,
        through_streaming_response,
        lambda messages: messages.with_raw_response.create(**REQUEST).parse(),
        lambda messages: list(messages.with_raw_response.create(**REQUEST, stream=True).parse()),
    ],
)
def test_the_sdks_other_ways_to_call(call, server, monitor):
    with monitor.watch():
        call(client_of(server).messages)
    assert (*reading(monitor), monitor.billed.requests) == (120, "measured", 1)


@both_libraries
def test_chunks_arrive_unchanged_and_none_is_read_ahead(library, monitor):
    sent = []

    def source():
        for chunk in CHUNKS:
            sent.append(chunk)
            yield chunk

    with monitor.watch(), mocked(library, content=source()).stream("POST", URL, json=REQUEST) as r:
        assert (sent, reading(monitor)) == ([], (None, "updating"))
        seen = [(chunk, len(sent), reading(monitor)) for chunk in r.iter_raw()]
    assert seen == [
        (CHUNKS[0], 1, (100, "updating")),
        (CHUNKS[1], 2, (100, "updating")),
        (CHUNKS[2], 3, (120, "updating")),
        (CHUNKS[3], 4, (120, "measured")),
    ]


@both_libraries
def test_a_request_is_sent_unchanged_even_if_its_body_is_a_generator(library, monitor):
    received = []

    def answer(request):
        received.append((request.headers.raw, request.content))
        return library.Response(200, json=MESSAGE | {"id": f"msg_{len(received)}"})

    def send():
        client = library.Client(transport=library.MockTransport(answer))
        client.post(URL, json=REQUEST)
        client.post(URL, content=iter([json.dumps(REQUEST).encode()]))

    send()
    with monitor.watch():
        send()
    assert received[2:] == received[:2]
    assert monitor.billed.total == 240


@both_libraries
@pytest.mark.parametrize("body", [json.dumps(MESSAGE, indent=1).encode(), b"".join(CHUNKS)])
def test_a_response_that_a_mock_has_already_loaded(library, body, monitor):
    with monitor.watch():
        assert mocked(library, content=body).post(URL, json=REQUEST).content == body
    assert reading(monitor) == (120, "measured")


@both_libraries
def test_a_compressed_response(library, monitor):
    packed = gzip.compress(b"".join(CHUNKS))
    pieces = (packed[at : at + 7] for at in range(0, len(packed), 7))
    client = mocked(library, content=pieces, headers={"content-encoding": "gzip"})
    with monitor.watch():
        assert client.post(URL, json=REQUEST).content == b"".join(CHUNKS)
    assert reading(monitor) == (120, "measured")


@pytest.mark.parametrize("library", [httpx, httpx2, requests])
def test_a_watched_response_is_timed_and_pickled_as_usual(library, server, monitor):
    with monitor.watch():
        response = library.post(f"{server.url}/v1/messages", json=REQUEST)
    assert response.elapsed.total_seconds() > 0
    assert pickle.loads(pickle.dumps(response)).json()["usage"]["output_tokens"] == 20


def test_a_redirect_is_one_request(monitor):
    def answer(request):
        if request.url.path == "/v1/messages":
            return httpx.Response(307, headers={"location": "/moved/v1/messages"})
        return httpx.Response(200, json=MESSAGE)

    with monitor.watch():
        client = httpx.Client(transport=httpx.MockTransport(answer), follow_redirects=True)
        client.post(URL, json=REQUEST)
    assert (*reading(monitor), monitor.billed.total) == (120, "measured", 120)
    assert len(monitor.conversations) == 1


def test_other_traffic_is_no_request(server, monitor):
    with monitor.watch():
        client_of(server).messages.count_tokens(model=CLAUDE, messages=[QUESTION])
        mocked(httpx, json=MESSAGE).get(URL)
        mocked(httpx, json=MESSAGE).post("http://127.0.0.1/upload", json=REQUEST)
        mocked(httpx, json={}).post("http://127.0.0.1/survey/responses", json={"rating": 5})
    assert monitor.conversations == {}


def test_a_stream_opened_in_the_block_may_be_read_after_it(server, monitor):
    with monitor.watch():
        stream = client_of(server).messages.create(**REQUEST, stream=True)
    assert reading(monitor) == (None, "updating")
    list(stream)
    assert reading(monitor) == (120, "measured")


def test_a_stream_that_is_closed_early_is_stale(slow_server, monitor):
    with monitor.watch():
        with client_of(slow_server).messages.create(**REQUEST, stream=True) as stream:
            next(stream)
        assert (monitor.context.prompt, monitor.context.state) == (100, "stale")
    assert statuses(monitor) == ["cancelled"]


def test_a_stream_left_half_read_is_stale_until_it_is_read_on(monitor):
    with monitor.watch():
        client = mocked(httpx2, content=iter(CHUNKS))
        request = client.build_request("POST", URL, json=REQUEST)
        chunks = client.send(request, stream=True).iter_bytes()
        next(chunks)
    assert reading(monitor) == (100, "stale")
    list(chunks)
    assert (*reading(monitor), monitor.billed.total) == (120, "measured", 120)


def test_a_stream_that_is_dropped_unread_is_cancelled(slow_server, monitor):
    with monitor.watch():
        client_of(slow_server).messages.create(**REQUEST, stream=True)
        gc.collect()
        assert statuses(monitor) == ["cancelled"]


def test_a_stream_that_another_task_is_reading_is_not_settled_by_leaving(slow_server, monitor):
    async def read(client, has_begun):
        async for _ in await client.messages.create(**REQUEST, stream=True):
            has_begun.set()

    async def main():
        has_begun = asyncio.Event()
        async with client_of(slow_server, anthropic.AsyncAnthropic) as client:
            with monitor.watch():
                reader = asyncio.create_task(read(client, has_begun))
                await has_begun.wait()
            assert monitor.context.state == "updating"
            reader.cancel()
            with pytest.raises(asyncio.CancelledError):
                await reader
            assert (monitor.context.prompt, monitor.context.state) == (100, "stale")

    asyncio.run(main())
    assert statuses(monitor) == ["cancelled"]


def test_a_task_that_is_cancelled_before_any_response(monitor):
    async def main():
        has_arrived = asyncio.Event()

        async def never_answer(request):
            has_arrived.set()
            await asyncio.Event().wait()

        client = httpx.AsyncClient(transport=httpx.MockTransport(never_answer))
        call = asyncio.create_task(client.post(URL, json=REQUEST))
        await has_arrived.wait()
        call.cancel()
        await asyncio.wait([call])

    with monitor.watch():
        asyncio.run(main())
    assert (statuses(monitor), reading(monitor)) == (["cancelled"], (None, "unknown"))


@pytest.mark.parametrize("breaks", ["error", "drop"])
def test_a_stream_that_breaks_fails_for_the_caller_as_it_would_unwatched(breaks, monitor):
    def error_of(server):
        with pytest.raises((anthropic.APIError, httpx2.HTTPError)) as caught:
            list(client_of(server).messages.create(**REQUEST, stream=True))
        return caught.type

    with OfflineServer([Reply("Hello", usage={"input": 100}, breaks=breaks)]) as server:
        unwatched = error_of(server)
        with monitor.watch():
            assert error_of(server) is unwatched
    assert (statuses(monitor), monitor.context.state) == (["failed"], "stale")


def test_a_connection_error_is_a_failed_request(closed_port, monitor):
    async def with_aiohttp():
        async with aiohttp.ClientSession() as session:
            await session.post(f"{closed_port}/v1/messages", json=REQUEST)

    with monitor.watch():
        with pytest.raises(httpx.ConnectError):
            httpx.post(f"{closed_port}/v1/messages", json=REQUEST)
        with pytest.raises(requests.ConnectionError):
            requests.post(f"{closed_port}/v1/messages", json=REQUEST)
        with pytest.raises(aiohttp.ClientConnectionError):
            asyncio.run(with_aiohttp())
    assert (statuses(monitor), monitor.billed.total or 0) == (["failed"] * 3, 0)


def test_a_retry_is_billed_once_and_is_the_same_conversation(monitor):
    replies = iter([Reply("Busy.", status=529), Reply("Hi", usage={"input": 100, "output": 20})])
    with OfflineServer(lambda request: next(replies)) as server, monitor.watch():
        client_of(server, max_retries=1).messages.create(**REQUEST)
    assert statuses(monitor) == ["failed", "completed"]
    assert (monitor.billed.total, len(monitor.conversations)) == (120, 1)


def test_a_refusal_teaches_the_window(monitor):
    with OfflineServer(window=3) as server, monitor.watch():
        with pytest.raises(anthropic.BadRequestError):
            client_of(server).messages.create(**REQUEST)
        assert monitor.context.capacity == 3


def test_a_stream_without_usage_names_the_option(server, monitor):
    with monitor.watch():
        completions = openai_client(server.url, False).chat.completions
        list(completions.create(model=GPT, messages=[QUESTION], stream=True))
    assert reading(monitor) == (None, "unknown")
    assert "include_usage" in repr(monitor)


def test_bedrock_errors(monitor):
    replies = iter([Reply("No.", status=400), Reply("Hello", breaks="error")])
    with OfflineServer(lambda request: next(replies)) as server, monitor.watch():
        client = bedrock_client(server.url)
        with pytest.raises(ClientError):
            converse(client, [QUESTION], stream=False)
        with pytest.raises(EventStreamError):
            list(converse(client, [QUESTION], stream=True))
    assert statuses(monitor) == ["failed", "failed"]


def test_a_bedrock_stream_that_is_closed_early(slow_server, monitor):
    with monitor.watch():
        stream = converse(bedrock_client(slow_server.url), [QUESTION], stream=True)
        next(iter(stream))
        stream.close()
        assert statuses(monitor) == ["cancelled"]


@pytest.mark.parametrize("way", ["iter_any", "iter_chunks", "iter_chunked", "closed"])
def test_ways_to_read_with_aiohttp(way, server, monitor):
    async def main():
        body = REQUEST | {"stream": True}
        async with (
            aiohttp.ClientSession() as session,
            session.post(f"{server.url}/v1/messages", json=body) as response,
        ):
            assert isinstance(response.content, aiohttp.StreamReader)
            if way != "closed":
                chunks = getattr(response.content, way)(*[5] * (way == "iter_chunked"))
                assert [chunk async for chunk in chunks]

    with monitor.watch():
        asyncio.run(main())
        assert statuses(monitor) == ["cancelled" if way == "closed" else "completed"]


@pytest.mark.slow
def test_websocket_requests_that_fail_or_are_left(monitor):
    replies = iter([Reply("No.", status=400), LONG])
    with OfflineServer(lambda request: next(replies)) as server, monitor.watch():
        with openai_client(server.url, False).responses.connect() as connection:
            connection.response.create(model=GPT, input="One.")
            assert connection.recv().type == "error"
            connection.response.create(model=GPT, input="Two.")
            connection.recv()
        assert statuses(monitor) == ["failed", "cancelled"]


@pytest.mark.parametrize("broken", ["decode", "skips_bytes", "__init__"])
def test_a_fault_of_ours_is_counted_and_the_call_goes_on(broken, server, monkeypatch, caplog):
    monitor = ContextMonitor()
    monkeypatch.setattr(AnthropicDecoder, broken, lambda *args: 1 / 0)
    with monitor.watch():
        assert through_helper(client_of(server).messages).usage.output_tokens == 20
    assert monitor.faults > 0
    assert "ZeroDivisionError" in caplog.text
    assert monitor.context.state != "updating"


@pytest.mark.parametrize(
    ("path", "listing"),
    [
        ("/v1/models", {"data": [{"id": "other"}, {"id": "local", "max_model_len": 4096}]}),
        ("/v1/models", {"data": [{"id": "local", "meta": {"n_ctx": 4096, "n_ctx_train": 8192}}]}),
        ("/v1/models/local", {"id": "local", "max_input_tokens": 4096}),
        ("/v1beta/models/local", {"name": "models/local", "inputTokenLimit": 4096}),
        ("/props", {"model_alias": "local", "default_generation_settings": {"n_ctx": 4096}}),
        ("/api/ps", {"models": [{"name": "local", "model": "local", "context_length": 4096}]}),
    ],
)
def test_a_window_in_a_response_that_the_user_asked_for(path, listing, monitor):
    with monitor.watch():
        mocked(httpx, json=listing).get(f"http://127.0.0.1{path}")
        mocked(httpx, text="<html>").get(f"http://127.0.0.1{path}")
        assert monitor.conversations == {}
        answer = MESSAGE | {"model": "local"}
        mocked(httpx, json=answer).post(URL, json=REQUEST | {"model": "local"})
    assert monitor.context.capacity == 4096


@pytest.mark.parametrize("batch", [1, 2])
def test_a_summarys_delta_is_read_though_other_deltas_are_skipped(batch, monitor):
    compaction = [
        {"type": "content_block_start", "content_block": {"type": "compaction", "content": None}},
        {"type": "content_block_delta", "delta": {"type": "compaction_delta", "content": "Gist."}},
        {"type": "content_block_stop"},
    ]
    events = [CHUNKS[0], *map(as_chunk, compaction), *CHUNKS[1:]]
    chunks = (b"".join(events[at : at + batch]) for at in range(0, len(events), batch))
    with monitor.watch():
        mocked(httpx2, content=chunks).post(URL, json=REQUEST)
    assert [each.status for each in monitor.compactions] == ["completed"]
    assert reading(monitor) == (120, "measured")


@pytest.mark.parametrize(
    ("ending", "status", "tokens"),
    [
        (
            '"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":3}',
            "completed",
            12,
        ),
        (
            '"finish_reason":null}],"usage":{"prompt_tokens":9,"completion_tokens":3}',
            "incomplete",
            12,
        ),
        ('"finish_reason":null}],"error":{"message":"Lost."}', "failed", None),
    ],
)
def test_a_chat_chunk_that_begins_like_a_text_delta_is_read(ending, status, tokens, monitor):
    head = 'data: {"id":"c","object":"chat.completion.chunk","choices":[{"delta":{"content":"a"},'
    endings = [*['"finish_reason":null}]'] * 3, ending]
    chunks = (f"{head}{each}}}\n\n".encode() for each in endings)
    with monitor.watch():
        mocked(httpx2, content=chunks).post("http://127.0.0.1/chat/completions", json=REQUEST)
    assert (statuses(monitor), monitor.context.tokens) == ([status], tokens)
