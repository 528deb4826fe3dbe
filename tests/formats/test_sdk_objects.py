"""The real packages against the offline server, through `feed` and `track`."""

import asyncio
import inspect

import pytest
from formats.inputs import reading
from sdk_runs import (
    GPT,
    HISTORIES,
    QUESTION,
    bedrock_client,
    chat_openai,
    converse,
    gemini_client,
    graph_of,
    litellm_client,
    ollama_chat,
    openai_agent,
    openai_chat,
    openai_client,
    openai_responses,
    two_steps,
)

import ctxwidget

pytestmark = pytest.mark.slow


def langchain(**options):
    def connect(url, is_async):
        model = chat_openai(url).model_copy(update=options)
        methods = (model.ainvoke, model.astream) if is_async else (model.invoke, model.stream)
        return (lambda history, stream: methods[stream](history)), lambda: asyncio.sleep(0)

    return connect


CLIENTS = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "google-genai": gemini_client(over_aiohttp=False),
    "ollama": ollama_chat,
    "litellm": litellm_client(f"openai/{GPT}", "/v1"),
    "langchain-chat": langchain(),
    "langchain-responses": langchain(use_responses_api=True),
}
ways = pytest.mark.parametrize("way", ["feed", "track"])
modes = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def measure(monitor, way, result, stream):
    if way == "track":
        passed = monitor.track(result)
        assert list(passed) if stream else passed is result
    else:
        for event in result if stream else [result]:
            monitor.feed(event)


async def measure_async(monitor, way, result, stream):
    result = await result if inspect.isawaitable(result) else result
    if not stream:
        measure(monitor, way, result, stream)
    elif way == "track":
        assert [event async for event in monitor.track(result)]
    else:
        async for event in result:
            monitor.feed(event)


@pytest.fixture
def url(serve):
    return serve(two_steps).url


@pytest.fixture
def monitor():
    """Every test makes two requests, of 100 + 20 and 150 + 10 tokens."""
    return ctxwidget.ContextMonitor()


def check(monitor, *, turn=160):
    assert (reading(monitor), monitor.context.prompt) == ((160, "measured"), 150)
    assert (monitor.turn.total, monitor.billed.total, monitor.billed.requests) == (turn, 280, 2)
    assert monitor.faults == 0


@ways
@modes
@pytest.mark.parametrize("name", CLIENTS)
def test_sync(name, stream, way, url, monitor):
    send, _ = CLIENTS[name](url, False)
    for history in HISTORIES:
        measure(monitor, way, send(history, stream), stream)
    check(monitor)
    # Ollama's client drops the cache count.
    assert monitor.billed.cache_read == (None if name == "ollama" else 120)


@ways
@modes
@pytest.mark.parametrize("name", CLIENTS)
def test_async(name, stream, way, url, monitor):
    async def run():
        send, close = CLIENTS[name](url, True)
        for history in HISTORIES:
            await measure_async(monitor, way, send(history, stream), stream)
        await close()

    asyncio.run(run())
    check(monitor)


@ways
@modes
def test_boto3(stream, way, url, monitor):
    client = bedrock_client(url)
    for history in HISTORIES:
        measure(monitor, way, converse(client, history, stream), stream)
    check(monitor)


@ways
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openais_stream_helpers(api, way, url, monitor):
    client = openai_client(url, False)
    for history in HISTORIES:
        if api == "chat":
            options = {"messages": history, "stream_options": {"include_usage": True}}
            helper = client.chat.completions.stream(model=GPT, **options)
        else:
            helper = client.responses.stream(model=GPT, input=history)
        with helper as events:
            measure(monitor, way, events, True)
            monitor.feed(
                events.get_final_completion() if api == "chat" else events.get_final_response()
            )
    check(monitor)


def test_openais_compact_endpoint(url, monitor):
    client = openai_client(url, False)
    monitor.feed(client.responses.create(model=GPT, input=[QUESTION]))
    monitor.feed(client.responses.compact(model=GPT, input=HISTORIES[1]))
    assert (reading(monitor), monitor.billed.requests) == ((None, "unknown"), 2)
    assert [compaction.status for compaction in monitor.compactions] == ["completed"]


@ways
@pytest.mark.parametrize(
    "mode", ["messages", "updates", "values", ["messages", "updates"]], ids=str
)
def test_langgraph(mode, way, url, monitor):
    graph = graph_of(chat_openai(url))
    measure(monitor, way, graph.stream({"messages": [QUESTION]}, stream_mode=mode), True)
    check(monitor, turn=280)


def test_langchains_events(url, monitor):
    events = graph_of(chat_openai(url)).astream_events({"messages": [QUESTION]}, version="v2")
    asyncio.run(measure_async(monitor, "track", events, True))
    check(monitor, turn=280)


@pytest.mark.parametrize("model_class", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
def test_the_agents_sdks_events(model_class, url, monitor):
    import agents

    async def run():
        agent = openai_agent(url, model_class)
        agent.model_settings.include_usage = True
        events = agents.Runner.run_streamed(agent, "Go.").stream_events()
        await measure_async(monitor, "track", events, True)

    asyncio.run(run())
    check(monitor, turn=280)
