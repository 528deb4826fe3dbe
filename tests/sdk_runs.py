"""One conversation of two requests, held through each SDK in each of its modes.

`RUNS` maps a row of the table in docs/sdks.md to its function and its modes. A function takes the
server's URL and whether to stream; an async one is the row's async modes.
"""

import json
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock

from ctxwidget.offline import Reply, ToolCall

MODES = ("plain", "streamed", "async", "async streamed")
CLAUDE, GPT, GEMINI = "claude-sonnet-4-6", "gpt-4.1", "gemini-2.5-flash"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-6"
QUESTION = {"role": "user", "content": "What is in a.py?"}
ANSWER = {"role": "assistant", "content": "Let me look."}
SEQUEL = {"role": "user", "content": "Go on."}
HISTORIES = ([QUESTION], [QUESTION, ANSWER, SEQUEL])
AWS_KEYS = {"aws_access_key": "dummy", "aws_secret_key": "dummy", "aws_region": "us-east-1"}

RUNS = {}


def two_steps(request):
    """The server's script. A first request is 100 + 20 tokens, and a later one 150 + 10."""
    if len(request.messages) > 1:
        later = {"input": 30, "cache_read": 120, "cache_write": 0, "output": 10}
        return Reply("It prints a word.", usage=later)
    tool_calls = [ToolCall("read_file", {"path": "a.py"})] if request.tools else []
    first = {"input": 100, "cache_read": 0, "cache_write": 0, "output": 20}
    return Reply(ANSWER["content"], tool_calls, usage=first)


def row(package, api, *, is_async=False, streams=(False, True)):
    def register(run):
        for stream in streams:
            RUNS[package, api, MODES[2 * is_async + stream]] = (run, stream)
        return run

    return register


def calls(package, api, connect, *, modes=(False, True), streams=(False, True)):
    """Register an SDK whose async client mirrors its sync one.

    `connect(url, is_async)` gives a function of a history and `stream`, and the client to close.
    """

    def run(url, stream):
        send, _ = connect(url, False)
        for history in HISTORIES:
            response = send(history, stream)
            if stream:
                assert list(response)

    async def run_async(url, stream):
        send, close = connect(url, True)
        for history in HISTORIES:
            response = await send(history, stream)
            if stream:
                assert [event async for event in response]
        await close()

    for is_async in modes:
        row(package, api, is_async=is_async, streams=streams)(run_async if is_async else run)


def read_file(path: str) -> str:
    """Read a file."""
    return "print('hello')"


def anthropic_client(kind, model=CLAUDE, **options):
    def connect(url, is_async):
        import anthropic

        extra = {"http_client": anthropic.DefaultAioHttpClient()} if kind == "aiohttp" else {}
        name = "Async" * is_async + ("Anthropic" if kind == "aiohttp" else kind)
        client = getattr(anthropic, name)(base_url=url, **options, **extra)

        def send(history, stream):
            return client.messages.create(
                model=model, max_tokens=99, messages=history, stream=stream
            )

        return send, client.close

    return connect


calls("anthropic", "Messages", anthropic_client("Anthropic", api_key="dummy"))
calls("anthropic", "Messages, aiohttp", anthropic_client("aiohttp", api_key="dummy"), modes=(True,))
calls(
    "anthropic",
    "Messages on Bedrock",
    anthropic_client("AnthropicBedrock", BEDROCK_CLAUDE, **AWS_KEYS),
)


def openai_client(url, is_async):
    import openai

    kind = openai.AsyncOpenAI if is_async else openai.OpenAI
    return kind(base_url=f"{url}/v1", api_key="dummy")


def with_usage(stream):
    return {"stream": True, "stream_options": {"include_usage": True}} if stream else {}


def openai_chat(url, is_async):
    client = openai_client(url, is_async)

    def send(history, stream):
        return client.chat.completions.create(model=GPT, messages=history, **with_usage(stream))

    return send, client.close


def openai_responses(url, is_async):
    client = openai_client(url, is_async)

    def send(history, stream):
        return client.responses.create(model=GPT, input=history, stream=stream)

    return send, client.close


calls("openai", "Chat Completions", openai_chat)
calls("openai", "Responses", openai_responses)


@row("openai", "Responses, WebSocket", streams=(True,))
def openai_websocket(url, stream):
    with openai_client(url, False).responses.connect() as connection:
        for history in HISTORIES:
            connection.response.create(model=GPT, input=history)
            next(event for event in connection if event.type == "response.completed")


@row("openai", "Responses, WebSocket", is_async=True, streams=(True,))
async def openai_websocket_async(url, stream):
    async with openai_client(url, True).responses.connect() as connection:
        for history in HISTORIES:
            await connection.response.create(model=GPT, input=history)
            while (await connection.recv()).type != "response.completed":
                pass


def gemini_client(*, over_aiohttp):
    def connect(url, is_async):
        import httpx2
        from google import genai

        options = {"base_url": url}
        if not over_aiohttp:
            options["httpx_async_client"] = httpx2.AsyncClient()
        client = genai.Client(api_key="dummy", vertexai=False, http_options=options)
        assert client._api_client._use_aiohttp() == over_aiohttp

        def send(history, stream):
            models = (client.aio if is_async else client).models
            generate = models.generate_content_stream if stream else models.generate_content
            contents = [
                {
                    "role": message["role"].replace("assistant", "model"),
                    "parts": [{"text": message["content"]}],
                }
                for message in history
            ]
            return generate(model=GEMINI, contents=contents)

        return send, client.aio.aclose

    return connect


calls("google-genai", "Gemini", gemini_client(over_aiohttp=False))
calls("google-genai", "Gemini, aiohttp", gemini_client(over_aiohttp=True), modes=(True,))


def bedrock_client(url):
    import boto3

    return boto3.client(
        "bedrock-runtime",
        endpoint_url=url,
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
    )


def converse(client, history, stream):
    messages = [{"role": each["role"], "content": [{"text": each["content"]}]} for each in history]
    request = {"modelId": BEDROCK_CLAUDE, "messages": messages}
    return client.converse_stream(**request)["stream"] if stream else client.converse(**request)


@row("boto3", "Converse")
def boto3_converse(url, stream):
    client = bedrock_client(url)
    for history in HISTORIES:
        assert list(converse(client, history, stream))


@row("boto3", "InvokeModel, Claude")
def boto3_invoke(url, stream):
    client = bedrock_client(url)
    for history in HISTORIES:
        body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 99, "messages": history}
        request = {"modelId": BEDROCK_CLAUDE, "body": json.dumps(body)}
        if stream:
            assert list(client.invoke_model_with_response_stream(**request)["body"])
        else:
            assert json.load(client.invoke_model(**request)["body"])["content"]


def ollama_chat(url, is_async):
    import ollama

    client = (ollama.AsyncClient if is_async else ollama.Client)(host=url)
    return (lambda history, stream: client.chat("llama3.2", history, stream=stream)), client.close


calls("ollama", "Chat", ollama_chat)


def litellm_client(model, suffix):
    def connect(url, is_async):
        # Without these, importing litellm downloads two tables.
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
        import litellm

        def send(history, stream):
            complete = litellm.acompletion if is_async else litellm.completion
            return complete(
                model, history, api_base=url + suffix, api_key="dummy", **with_usage(stream)
            )

        return send, litellm.close_litellm_async_clients

    return connect


calls("litellm", "Messages", litellm_client(f"anthropic/{CLAUDE}", ""))
calls("litellm", "Chat Completions", litellm_client(f"openai/{GPT}", "/v1"))


def dspy_runs(api, model, suffix):
    @contextmanager
    def program(url, stream):
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        import dspy

        sink = SimpleNamespace(send=AsyncMock()) if stream else None
        with dspy.context(send_stream=sink):
            yield dspy.LM(model, api_base=url + suffix, api_key="dummy", cache=False)
        assert sink is None or sink.send.called

    def request_of(history):
        from dspy.lm15 import Message, Request

        messages = tuple(getattr(Message, each["role"])(each["content"]) for each in history)
        return Request(model=model, messages=messages)

    @row("dspy", api, streams=[False])
    def run(url, stream):
        with program(url, stream) as lm:
            for history in HISTORIES:
                assert lm(request_of(history))

    @row("dspy", api, is_async=True)
    async def run_async(url, stream):
        with program(url, stream) as lm:
            for history in HISTORIES:
                assert await lm.acall(request_of(history))


dspy_runs("Messages", f"anthropic/{CLAUDE}", "/v1")
dspy_runs("Chat Completions", f"openai/{GPT}", "/v1")


def graph_of(model):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    prompt_of = lambda state: state["messages"]  # noqa: E731
    agent = prompt_of | model.bind_tools([read_file]) | (lambda reply: {"messages": [reply]})
    graph = StateGraph(MessagesState)
    graph.add_node("agent", agent)
    graph.add_node("tools", ToolNode([read_file]))
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", tools_condition)
    graph.add_edge("tools", "agent")
    return graph.compile()


def langgraph_runs(api, model_for):
    start = {"messages": [QUESTION]}

    @row("langgraph", api)
    def run(url, stream):
        graph = graph_of(model_for(url))
        assert list(graph.stream(start, stream_mode="messages")) if stream else graph.invoke(start)

    @row("langgraph", api, is_async=True)
    async def run_async(url, stream):
        graph = graph_of(model_for(url))
        if stream:
            assert [each async for each in graph.astream(start, stream_mode="messages")]
        else:
            await graph.ainvoke(start)


def chat_anthropic(url):
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model=CLAUDE, base_url=url, api_key="dummy")


def chat_openai(url):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=GPT, base_url=f"{url}/v1", api_key="dummy", stream_usage=True)


langgraph_runs("Messages", chat_anthropic)
langgraph_runs("Chat Completions", chat_openai)


def pydantic_ai_runs(api):
    def agent_for(url):
        from pydantic_ai import Agent
        from pydantic_ai.models import anthropic, openai
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.openai import OpenAIProvider

        if api == "Messages":
            provider = AnthropicProvider(base_url=url, api_key="dummy")
            model = anthropic.AnthropicModel(CLAUDE, provider=provider)
        else:
            provider = OpenAIProvider(base_url=f"{url}/v1", api_key="dummy")
            model = openai.OpenAIResponsesModel(GPT, provider=provider)
        return Agent(model, tools=[read_file])

    async def drain(context, events):
        async for _ in events:
            pass

    @row("pydantic-ai", api)
    def run(url, stream):
        agent_for(url).run_sync("Go.", event_stream_handler=drain if stream else None)

    @row("pydantic-ai", api, is_async=True)
    async def run_async(url, stream):
        await agent_for(url).run("Go.", event_stream_handler=drain if stream else None)


pydantic_ai_runs("Messages")
pydantic_ai_runs("Responses")


def openai_agent(url, model_class):
    import agents

    # Tracing would upload each run.
    agents.set_tracing_disabled(True)
    model = getattr(agents, model_class)(GPT, openai_client(url, True))
    return agents.Agent("reader", model=model, tools=[agents.function_tool(read_file)])


@row("openai-agents", "Responses", streams=(False,))
def openai_agents(url, stream):
    import agents

    agents.Runner.run_sync(openai_agent(url, "OpenAIResponsesModel"), "Go.")


def openai_agents_runs(api, model_class):
    @row("openai-agents", api, is_async=True)
    async def run(url, stream):
        import agents

        agent = openai_agent(url, model_class)
        if stream:
            events = agents.Runner.run_streamed(agent, "Go.").stream_events()
            assert [event async for event in events]
        else:
            await agents.Runner.run(agent, "Go.")
        await agent.model.close()


openai_agents_runs("Responses", "OpenAIResponsesModel")
openai_agents_runs("Responses, WebSocket", "OpenAIResponsesWSModel")


def smolagents_options(url):
    import smolagents

    model = smolagents.OpenAIServerModel(GPT, api_base=f"{url}/v1", api_key="dummy")
    return {"model": model, "verbosity_level": -1}


def smolagents_reader():
    import smolagents

    @smolagents.tool
    def read_file(path: str) -> str:
        """Read a file.

        Args:
            path: Its path.
        """
        return "word " * 4000

    return read_file


@row("smolagents", "Chat Completions")
def smolagents_agent(url, stream):
    from smolagents import ToolCallingAgent

    agent = ToolCallingAgent(
        [smolagents_reader()], stream_outputs=stream, **smolagents_options(url)
    )
    # The script never calls `final_answer`, so the run is left after its second step.
    steps = (each for each in agent.run("Go.", stream=True) if hasattr(each, "step_number"))
    assert [step.step_number for step in (next(steps), next(steps))] == [1, 2]


def adk_agent(url, name, **options):
    from google.adk.agents import Agent
    from google.adk.models import Gemini

    model = Gemini(
        model=GEMINI, base_url=url, client_kwargs={"api_key": "dummy", "vertexai": False}
    )
    return Agent(name=name, model=model, instruction=f"You are the {name}.", **options)


def adk_runner(agent, stream):
    """A runner, and the arguments of one run."""
    from google.adk.agents.run_config import RunConfig, StreamingMode
    from google.adk.runners import InMemoryRunner
    from google.genai.types import UserContent

    runner = InMemoryRunner(agent)
    runner.auto_create_session = True
    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    message = UserContent(QUESTION["content"])
    return runner, {"user_id": "u", "session_id": "s", "new_message": message, "run_config": config}


@row("google-adk", "Gemini")
def adk(url, stream):
    runner, arguments = adk_runner(adk_agent(url, "reader", tools=[read_file]), stream)
    assert list(runner.run(**arguments))


@row("google-adk", "Gemini", is_async=True)
async def adk_async(url, stream):
    runner, arguments = adk_runner(adk_agent(url, "reader", tools=[read_file]), stream)
    assert [event async for event in runner.run_async(**arguments)]


@row("claude-agent-sdk", "Claude Code CLI", is_async=True)
async def claude_agent(url, stream):
    from claude_agent_sdk import query
    from claude_cli import isolated

    with (
        tempfile.TemporaryDirectory() as scratch,
        isolated(Path(scratch), url, include_partial_messages=stream) as options,
    ):
        assert [message async for message in query(prompt="Go.", options=options)]


def chat_body(history, stream):
    return {"model": GPT, "messages": history, **with_usage(stream)}


@row("requests", "Chat Completions")
def by_hand_with_requests(url, stream):
    import requests

    for history in HISTORIES:
        body = chat_body(history, stream)
        with requests.post(f"{url}/v1/chat/completions", json=body, stream=stream) as response:
            assert list(response.iter_lines()) if stream else response.json()


@row("urllib3", "Chat Completions")
def by_hand_with_urllib3(url, stream):
    import urllib3

    for history in HISTORIES:
        options = {"json": chat_body(history, stream), "preload_content": not stream}
        response = urllib3.request("POST", f"{url}/v1/chat/completions", **options)
        assert list(response) if stream else response.json()


@row("urllib.request", "Chat Completions")
def by_hand_with_urllib(url, stream):
    from urllib.request import urlopen

    for history in HISTORIES:
        body = json.dumps(chat_body(history, stream)).encode()
        with urlopen(f"{url}/v1/chat/completions", body) as response:
            assert list(response) if stream else json.load(response)


@row("http.client", "Chat Completions")
def by_hand_with_http_client(url, stream):
    from http.client import HTTPConnection

    connection = HTTPConnection(url.removeprefix("http://"))
    for history in HISTORIES:
        connection.request("POST", "/v1/chat/completions", json.dumps(chat_body(history, stream)))
        response = connection.getresponse()
        assert list(response) if stream else json.load(response)
    connection.close()


@row("aiohttp", "Chat Completions", is_async=True)
async def by_hand_with_aiohttp(url, stream):
    import aiohttp

    async with aiohttp.ClientSession(url) as session:
        for history in HISTORIES:
            body = chat_body(history, stream)
            async with session.post("/v1/chat/completions", json=body) as reply:
                assert [line async for line in reply.content] if stream else await reply.json()
