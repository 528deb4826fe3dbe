"""A call that `watch` sees and that is tracked or fed as well."""

import asyncio

import anthropic
import pytest
import sdk_runs
from sdk_runs import CLAUDE, HISTORIES, QUESTION, bedrock_client, converse

from ctxwidget.offline import OfflineServer, Reply

pytestmark = pytest.mark.slow

REQUEST = {"model": CLAUDE, "max_tokens": 99, "messages": [QUESTION]}


def from_connect(connect):
    return lambda url: connect(url, False)[0]


def boto3_sender(url):
    client = bedrock_client(url)
    return lambda history, stream: converse(client, history, stream)


def langchain_sender(url):
    model = sdk_runs.chat_openai(url)
    return lambda history, stream: (model.stream if stream else model.invoke)(history)


SENDERS = {
    "anthropic": from_connect(sdk_runs.anthropic_client("Anthropic", api_key="dummy")),
    "openai-chat": from_connect(sdk_runs.openai_chat),
    "openai-responses": from_connect(sdk_runs.openai_responses),
    "gemini": from_connect(sdk_runs.gemini_client(over_aiohttp=False)),
    "bedrock": boto3_sender,
    "ollama": from_connect(sdk_runs.ollama_chat),
    "litellm": from_connect(sdk_runs.litellm_client(f"anthropic/{CLAUDE}", "")),
    "langchain": langchain_sender,
}


def track_stream(monitor, send, history):
    list(monitor.track(send(history, True)))


def feed_stream(monitor, send, history):
    for event in send(history, True):
        monitor.feed(event)


def feed_whole(monitor, send, history):
    monitor.feed(send(history, False))


@pytest.fixture(params=SENDERS)
def send(request, server):
    return SENDERS[request.param](server.url)


@pytest.mark.parametrize("also", [track_stream, feed_stream, feed_whole])
def test_it_counts_once(also, send, monitor):
    with monitor.watch():
        for history in HISTORIES:
            also(monitor, send, history)
    assert (monitor.billed.total, monitor.billed.requests) == (280, 2)
    assert (monitor.context.tokens, monitor.context.state) == (160, "measured")
    assert len(monitor.conversations) == 1


def test_a_like_call_that_is_tracked_after_the_block_counts_too(send, monitor):
    with monitor.watch():
        list(send(HISTORIES[0], True))
    track_stream(monitor, send, HISTORIES[0])
    assert (monitor.billed.total, monitor.billed.requests) == (240, 2)


def test_an_unwatched_call_that_is_fed_inside_the_block_counts_too(send, monitor):
    unwatched = list(send(HISTORIES[1], True))
    with monitor.watch():
        list(send(HISTORIES[0], True))
        for event in unwatched:
            monitor.feed(event)
    assert (monitor.billed.total, monitor.billed.requests) == (280, 2)


def test_a_framework_that_loses_the_prompt_count_is_measured_on_the_wire(server, monitor):
    with monitor.watch():
        list(monitor.track(sdk_runs.chat_anthropic(server.url).stream([QUESTION])))
    assert (monitor.billed.total, monitor.billed.requests) == (120, 1)


def test_a_stream_without_ids_that_is_opened_in_the_block_and_tracked_after_it(server, monitor):
    with monitor.watch():
        stream = boto3_sender(server.url)([QUESTION], True)
    list(monitor.track(stream))
    assert (monitor.billed.total, monitor.billed.requests) == (120, 1)


def test_concurrent_calls_without_ids_and_with_equal_counts(server, monitor):
    async def read(send):
        return [each async for each in monitor.track(await send([QUESTION], True))]

    async def main():
        send, close = sdk_runs.ollama_chat(server.url, True)
        await asyncio.gather(*(read(send) for _ in range(5)))
        await close()

    with monitor.watch():
        asyncio.run(main())
    assert (monitor.billed.total, monitor.billed.requests) == (600, 5)


def test_a_refusal_is_one_failed_request(monitor):
    with OfflineServer([Reply("No.", status=400)]) as server, monitor.watch():
        messages = anthropic.Anthropic(base_url=server.url, api_key="dummy").messages
        with pytest.raises(anthropic.BadRequestError), monitor.track(messages.stream(**REQUEST)):
            pass
    assert list(monitor.to_frame()["status"]) == ["failed"]
