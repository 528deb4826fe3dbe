"""Each framework runs the default script: it calls the one tool, then answers.

Frameworks word their schemas differently, so prompts are compared with the server's record.
"""

import asyncio
import json

import pytest

pytestmark = pytest.mark.slow

CLOSING = "This is a simulated answer. The task is done."
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


def read_file(path: str) -> str:
    """Read a file."""
    return "r" * 400


def check(server, prompts):
    # "I will call read_file." is 6 tokens, the call 7, the result 100 and the closing text 12.
    assert [each.output for each in server.served] == [13, 12]
    assert prompts == [each.prompt for each in server.served]
    assert prompts[1] - prompts[0] == 113


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("model", "suffix"), [("anthropic/claude-sonnet-4-6", ""), ("openai/gpt-4.1", "/v1")]
)
def test_litellm(serve, monkeypatch, model, suffix, is_streamed):
    # Without these, importing litellm downloads two tables.
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    import litellm

    server = serve()
    messages = [{"role": "user", "content": "Go."}]

    def send():
        request = {
            "model": model,
            "api_base": server.url + suffix,
            "api_key": "dummy",
            "messages": messages,
            "tools": [
                {"type": "function", "function": {"name": "read_file", "parameters": SCHEMA}}
            ],
        }
        if not is_streamed:
            return litellm.completion(**request)
        chunks = litellm.completion(**request, stream=True, stream_options={"include_usage": True})
        return litellm.stream_chunk_builder(list(chunks))

    first = send()
    [call] = first.choices[0].message.tool_calls
    result = read_file(**json.loads(call.function.arguments))
    messages.append(first.choices[0].message.model_dump())
    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    second = send()
    assert second.choices[0].message.content == CLOSING
    check(server, [first.usage.prompt_tokens, second.usage.prompt_tokens])


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
def test_langgraph(serve, api):
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    server = serve()
    if api == "anthropic":
        model = ChatAnthropic(model="claude-sonnet-4-6", base_url=server.url, api_key="dummy")
    else:
        model = ChatOpenAI(
            model="gpt-5",
            base_url=f"{server.url}/v1",
            api_key="dummy",
            use_responses_api=api == "openai-responses",
        )
    agent = model.bind_tools([read_file])
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [agent.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([read_file]))
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", tools_condition)
    graph.add_edge("tools", "agent")

    messages = graph.compile().invoke({"messages": [("user", "Go.")]})["messages"]
    assert (messages[-1].text, server.served[0].protocol) == (CLOSING, api)
    check(server, [each.usage_metadata["input_tokens"] for each in messages[1::2]])


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
def test_pydantic_ai(serve, api):
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    server = serve()
    if api == "anthropic":
        provider = AnthropicProvider(base_url=server.url, api_key="dummy")
        model = AnthropicModel("claude-sonnet-4-6", provider=provider)
    else:
        provider = OpenAIProvider(base_url=f"{server.url}/v1", api_key="dummy")
        kind = OpenAIChatModel if api == "openai-chat" else OpenAIResponsesModel
        model = kind("gpt-5", provider=provider)

    result = asyncio.run(Agent(model, tools=[read_file]).run("Go."))
    assert (result.output, server.served[0].protocol) == (CLOSING, api)
    check(server, [each.usage.input_tokens for each in result.all_messages()[1::2]])


@pytest.mark.parametrize("is_streamed", [False, True])
def test_openai_agents(serve, is_streamed):
    import agents
    import openai

    server = serve()
    # Tracing would upload each run.
    agents.set_tracing_disabled(True)

    async def main():
        async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key="dummy") as client:
            model = agents.OpenAIResponsesModel("gpt-5", client)
            agent = agents.Agent("reader", model=model, tools=[agents.function_tool(read_file)])
            if not is_streamed:
                return await agents.Runner.run(agent, "Go.")
            run = agents.Runner.run_streamed(agent, "Go.")
            async for _ in run.stream_events():
                pass
            return run

    result = asyncio.run(main())
    assert result.final_output == CLOSING
    check(server, [each.usage.input_tokens for each in result.raw_responses])
