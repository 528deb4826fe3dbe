"""The answers for real SDKs' calls, whose tokens the offline server counts at four bytes each."""

import anthropic
import openai
import pytest
from prompts import parts, rows

import ctxwidget
from ctxwidget.offline import Reply, ToolCall

SCHEMA = {"type": "object", "properties": {}}
SYSTEM, FILE, HITS = "Be careful here. " * 400, "x = load(1)\n" * 2000, "one hit\n" * 500
SCRIPT = [Reply("", [ToolCall(name)]) for name in ("read_file", "search", "read_file")]
RESULTS = {"read_file": FILE, "search": HITS}


def run_claude(client, system_for):
    tools = [{"name": name, "input_schema": SCHEMA} for name in RESULTS]
    messages = [{"role": "user", "content": "Find the bug."}]
    for step in range(4):
        reply = client.messages.create(
            model="claude-sonnet-4-5",
            max_tokens=99,
            system=system_for(step),
            tools=tools,
            messages=messages,
            cache_control={"type": "ephemeral"},
        )
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": RESULTS[call.name]}
            for call in reply.content
            if call.type == "tool_use"
        ]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})


def assert_true_sizes(monitor):
    found = parts(monitor)
    true = {"read_file": 12_000, "system": 1700, "search": 1000}
    assert {name: found[name] for name in true} == pytest.approx(true, abs=60)
    assert sum(found.values()) == monitor.context.prompt


@pytest.mark.parametrize("is_stamped", [False, True])
def test_an_anthropic_agent(serve, is_stamped):
    server, monitor = serve(SCRIPT), ctxwidget.ContextMonitor()
    with anthropic.Anthropic(base_url=server.url, api_key="none") as client, monitor.watch():
        run_claude(client, lambda step: f"10:0{step * is_stamped} {SYSTEM}")
    assert_true_sizes(monitor)
    assert rows(monitor.largest(count=2), "tool") == [("read_file",), ("read_file",)]
    repaid = [(number, "system_changed", server.served[number - 2].prompt) for number in (2, 3, 4)]
    found = rows(monitor.cache_misses(), "request", "cause", "tokens")
    assert found == (repaid if is_stamped else [])


def test_a_chain_of_responses_that_the_server_holds(serve):
    server, monitor = serve(SCRIPT), ctxwidget.ContextMonitor()
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in RESULTS]
    news = {"input": "Find the bug."}
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client, monitor.watch():
        for _ in range(4):
            reply = client.responses.create(model="gpt-5", instructions=SYSTEM, tools=tools, **news)
            outputs = [
                {
                    "type": "function_call_output",
                    "call_id": each.call_id,
                    "output": RESULTS[each.name],
                }
                for each in reply.output
                if each.type == "function_call"
            ]
            news = {"previous_response_id": reply.id, "input": outputs}
    assert_true_sizes(monitor)
    assert monitor.cache_misses().empty
