"""Real SDKs and frameworks under `watch`, against the offline server."""

import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import openai
import pytest
import sdk_runs
from sdk_runs import CLAUDE, GPT

from ctxwidget import ContextMonitor
from ctxwidget.offline import Reply, ToolCall

pytestmark = pytest.mark.slow

SYSTEM = "You are a careful engineer who fixes bugs."
READ = {"name": "read", "input_schema": {"type": "object"}}


@pytest.fixture
def monitor():
    monitor = ContextMonitor()
    yield monitor
    assert monitor.faults == 0


def user(content):
    return {"role": "user", "content": content}


def tree(monitor):
    return {name: each.parent for name, each in monitor.conversations.items()}


def in_order(replies):
    """A script that gives these replies one after another, to whichever agent asks."""
    waiting = iter(replies)
    return lambda request: next(waiting)


def with_results(message, text):
    calls = [block for block in message.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call in calls]
    return [{"role": "assistant", "content": message.content}, user(results)]


@pytest.mark.parametrize("same_task", [False, True])
def test_200_concurrent_conversations_with_some_cancelled(serve, monitor, same_task):
    """Rollout n is billed 1,000 x (n + 1) a request, from its second on; its first is 10."""

    def script(request):
        rollout = int(request.messages[-1].text) if request.step else None
        prompt = 10 if rollout is None else 1000 * (rollout + 1)
        usage = {"input": prompt, "cache_read": 0, "cache_write": 0, "output": 1}
        return Reply("Reading.", [ToolCall("read")] * (request.step < 2), usage=usage)

    # On a busy machine, one round of 200 tasks outlasts the SDK's 5 seconds to connect.
    url = serve(script).url
    client = anthropic.AsyncAnthropic(base_url=url, api_key="dummy", max_retries=0, timeout=120)
    settings = {"model": CLAUDE, "max_tokens": 99, "system": SYSTEM, "tools": [READ]}

    async def step(history, n, *, is_cancelled):
        if n % 2 and not is_cancelled:
            return await client.messages.create(messages=history, **settings)
        async with client.messages.stream(messages=history, **settings) as stream:
            if is_cancelled:
                await anext(stream)
                raise asyncio.CancelledError
            return await stream.get_final_message()

    async def rollout(n):
        history = [user("Fix it." if same_task else f"Fix bug {n}.")]
        for at in range(3):
            # A task for each step, as frameworks have, leaves only the content to go by.
            reply = asyncio.create_task(step(history, n, is_cancelled=n % 20 == at))
            history = history + with_results(await reply, str(n))

    async def run():
        async with client:
            return await asyncio.gather(*map(rollout, range(200)), return_exceptions=True)

    with monitor.watch():
        endings = asyncio.run(run())

    assert not [(each, each.__cause__) for each in endings if isinstance(each, Exception)]
    requests = {n: min(n % 20 + 1, 3) for n in range(200)}
    expected = Counter(
        (count, 10 + 1000 * (n + 1) * (count - 1), "stale" if n % 20 < 3 else "measured")
        for n, count in requests.items()
    )
    found = monitor.conversations.values()
    assert Counter((c.billed.requests, c.billed.prompt, c.context.state) for c in found) == expected
    assert monitor.billed.prompt == sum(
        prompt * times for (_, prompt, _), times in expected.items()
    )
    assert not any(each.compactions or each.parent for each in found)


def test_rollouts_of_one_prompt_in_a_thread_pool(serve, monitor):
    client = sdk_runs.openai_client(serve([Reply("Hello.")]).url, False)

    def rollout(n):
        history = [user("Hi.")]
        for _ in range(3):
            list(
                client.chat.completions.create(
                    model=GPT, messages=history, **sdk_runs.with_usage(True)
                )
            )
            history += [{"role": "assistant", "content": "Hello."}, user("More.")]

    with monitor.watch(), ThreadPoolExecutor(4) as pool:
        list(pool.map(rollout, range(12)))
    assert [each.billed.requests for each in monitor.conversations.values()] == [3] * 12


def test_the_sdks_own_retry(serve, monitor, monkeypatch):
    replies = iter([Reply(status=529), Reply(status=500), Reply("Hello.")])
    server = serve(lambda request: next(replies))
    monkeypatch.setattr(anthropic.Anthropic, "_calculate_retry_timeout", lambda *_, **__: 0)
    with monitor.watch():
        client = anthropic.Anthropic(base_url=server.url, api_key="dummy")
        client.messages.create(model=CLAUDE, max_tokens=99, messages=[user("Hi.")])
    assert list(monitor.conversations) == ["conversation"]
    assert (monitor.context.state, monitor.billed.total) == ("measured", server.served[0].total)


@pytest.mark.parametrize(
    "row", [("anthropic", "Messages"), ("openai", "Chat Completions"), ("google-genai", "Gemini")]
)
def test_a_refusal_teaches_the_window_and_the_prompt(serve, monitor, row):
    run, stream = sdk_runs.RUNS[(*row, "plain")]
    with monitor.watch(), suppress(Exception):
        run(serve(window=3).url, stream)
    assert (monitor.context.tokens, monitor.context.capacity) == (4, 3)
    assert not monitor.billed.total


@pytest.mark.parametrize("stream", [False, True])
def test_a_chain_of_responses_has_its_whole_history(serve, monitor, stream):
    client = sdk_runs.openai_client(serve().url, False)
    tool = {"type": "function", "name": "read", "parameters": {"type": "object"}}

    def respond(given, previous=openai.omit):
        request = {"input": given, "previous_response_id": previous, "stream": stream}
        result = client.responses.create(model=GPT, tools=[tool], **request)
        return list(result)[-1].response if stream else result

    with monitor.watch():
        first = respond("Fix it.")
        call_id = first.output[-1].call_id
        second = respond(
            [{"type": "function_call_output", "call_id": call_id, "output": "word " * 4000}],
            first.id,
        )
        respond("Thanks.", second.id)
    largest = monitor.largest().iloc[0]
    assert (len(monitor.conversations), largest["tool"]) == (1, "read")


def test_boto3_with_an_image_and_tool_results(serve, monitor):
    client = sdk_runs.bedrock_client(serve().url)
    image = {"image": {"format": "png", "source": {"bytes": b"\x89PNG" * 100_000}}}
    tools = {"tools": [{"toolSpec": {"name": "read", "inputSchema": {"json": {"type": "object"}}}}]}
    request = {"modelId": sdk_runs.BEDROCK_CLAUDE, "toolConfig": tools}
    history = [user([image, {"text": "What is it?"}])]
    with monitor.watch():
        reply = client.converse(messages=history, **request)["output"]["message"]
        call_id = reply["content"][-1]["toolUse"]["toolUseId"]
        result = {"toolResult": {"toolUseId": call_id, "content": [{"text": "word " * 4000}]}}
        client.converse(messages=[*history, reply, user([result])], **request)
    assert (len(monitor.conversations), monitor.largest().iloc[0]["tool"]) == (1, "read")
    assert monitor.context.model == sdk_runs.BEDROCK_CLAUDE


def delegating(request):
    """The lead agent hands two questions to a researcher, who reads a long file for each."""
    if request.step:
        return Reply(f"That settles: {request.prompt}")
    if "research" not in request.tools:
        return Reply(tool_calls=[ToolCall("read_file", {"path": "a.py"})])
    (argument,) = request.tools["research"]["properties"]
    questions = ("Why is the sky blue?", "Why is the sea salty?")
    return Reply(tool_calls=[ToolCall("research", {argument: each}) for each in questions])


def with_langgraph(url, stream):
    from langgraph.prebuilt import create_react_agent

    researcher = create_react_agent(sdk_runs.chat_anthropic(url), [sdk_runs.read_file])

    def research(question: str) -> str:
        """Look into a question."""
        return researcher.invoke({"messages": [user(question)]})["messages"][-1].text

    lead = create_react_agent(sdk_runs.chat_openai(url), [research], prompt=SYSTEM)
    mode = "messages" if stream else "values"
    list(lead.stream({"messages": [user("Explain.")]}, stream_mode=mode))


def with_openai_agents(url, stream):
    import agents

    async def run():
        researcher = sdk_runs.openai_agent(url, "OpenAIResponsesModel")
        tool = researcher.as_tool("research", "Look into a question.")
        lead = agents.Agent("lead", instructions=SYSTEM, model=researcher.model, tools=[tool])
        if stream:
            [each async for each in agents.Runner.run_streamed(lead, "Explain.").stream_events()]
        else:
            await agents.Runner.run(lead, "Explain.")

    asyncio.run(run())


def with_pydantic_ai(url, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    model = AnthropicModel(CLAUDE, provider=AnthropicProvider(base_url=url, api_key="dummy"))

    async def research(question: str) -> str:
        return (await Agent(model, tools=[sdk_runs.read_file]).run(question)).output

    async def drain(context, events):
        [each async for each in events]

    lead = Agent(model, instructions=SYSTEM, tools=[research])
    asyncio.run(lead.run("Explain.", event_stream_handler=drain if stream else None))


@pytest.mark.filterwarnings("ignore:create_react_agent")
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("run", [with_langgraph, with_openai_agents, with_pydantic_ai])
def test_a_frameworks_subagents_are_found(serve, monitor, run, stream):
    server = serve(delegating)
    with monitor.watch():
        run(server.url, stream)
    assert tree(monitor) == {
        "conversation": None,
        "research": "conversation",
        "research 2": "conversation",
    }
    assert [each.billed.requests for each in monitor.conversations.values()] == [2, 2, 2]
    assert (monitor.main, monitor.context.tokens) == ("conversation", server.served[-1].total)


def test_langchains_trimmer_is_one_conversation_with_a_drop(serve, monitor):
    from langchain_core.messages import HumanMessage, trim_messages

    model, history = sdk_runs.chat_openai(serve().url), []
    with monitor.watch():
        for n in range(6):
            history.append(HumanMessage(json.dumps({"question": n})))
            history.append(model.invoke(trim_messages(history, max_tokens=3, token_counter=len)))
    assert len(monitor.conversations) == 1
    assert [(each.inferred, each.trigger) for each in monitor.compactions] == [(True, "trimmed")]


@pytest.mark.parametrize("stream", [False, True])
def test_a_code_agent_of_smolagents_and_the_agent_that_it_manages(serve, monitor, stream):
    from smolagents import CodeAgent

    code = ["print(finder(task='Find it.'))", "print(read_file('a'))", *["final_answer(1)"] * 2]
    server = serve(in_order(Reply(f"Thought: next.\n<code>\n{line}\n</code>") for line in code))
    options = {**sdk_runs.smolagents_options(server.url), "stream_outputs": stream}
    finder = CodeAgent([sdk_runs.smolagents_reader()], name="finder", description="…", **options)
    with monitor.watch():
        CodeAgent([], managed_agents=[finder], **options).run("Explain.")
    first, _, _, last = server.served
    assert tree(monitor) == {"conversation": None, "python_interpreter": "conversation"}
    assert (monitor.context.tokens, monitor.turn.total) == (last.total, first.total + last.total)


def test_the_results_of_a_tool_calling_agent_of_smolagents(serve, monitor):
    from smolagents import ToolCallingAgent

    calls = [ToolCall("read_file", {"path": "a"}), ToolCall("final_answer", {"answer": "1"})]
    options = sdk_runs.smolagents_options(serve([Reply(tool_calls=[each]) for each in calls]).url)
    with monitor.watch():
        ToolCallingAgent([sdk_runs.smolagents_reader()], **options).run("Explain.")
    largest = monitor.largest().iloc[0]
    assert (largest["kind"], largest["tool"]) == ("tool_result", "read_file")


@pytest.mark.parametrize("stream", [False, True])
def test_a_transfer_between_agents_of_adk(serve, monitor, stream):
    read = ToolCall("read_file", {"path": "a.py"})
    calls = [read, ToolCall("transfer_to_agent", {"agent_name": "expert"}), read]
    server = serve(in_order([*(Reply(tool_calls=[each]) for each in calls), Reply("A word.")]))
    expert = sdk_runs.adk_agent(server.url, "expert", tools=[sdk_runs.read_file])
    desk = sdk_runs.adk_agent(server.url, "desk", tools=[sdk_runs.read_file], sub_agents=[expert])
    runner, arguments = sdk_runs.adk_runner(desk, stream)
    with monitor.watch():
        list(runner.run(**arguments))
    assert (set(tree(monitor).values()), monitor.billed.requests) == ({None}, 4)
    assert monitor.context.tokens == server.served[-1].total


def test_the_react_agent_of_dspy(serve, monitor, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    import dspy

    calls = [ToolCall("read_file", {"path": path}) for path in "abc"]
    calls.append(ToolCall("submit", {"answer": "A word."}))
    server = serve(
        in_order(Reply("<next_thought>\nOn.\n</next_thought>", [each]) for each in calls)
    )
    lm = dspy.LM(f"openai/{GPT}", api_base=f"{server.url}/v1", api_key="dummy", cache=False)
    with monitor.watch(), dspy.context(lm=lm):
        found = dspy.ReAct("question -> answer", [sdk_runs.read_file])(question="What is in a?")
    assert (found.answer, len(monitor.conversations), monitor.compactions) == ("A word.", 1, ())
    assert monitor.turn.total == sum(each.total for each in server.served)
