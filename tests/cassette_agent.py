"""An agent of two requests on a real SDK, whose parts have known sizes in bytes.

| part | bytes | sent |
|---|---|---|
| system prompt | `system` | twice |
| question | 20 | twice |
| result of `search` | `result` | once |
"""

import json
from contextlib import ExitStack

import vcr

from ctxwidget import ContextMonitor
from ctxwidget.offline import Reply, ToolCall

SCRIPT = [Reply("", [ToolCall("search")]), Reply("Found.")]
QUESTION = {"role": "user", "content": "Where is the lexer ?"}


def prose(size):
    return ("some words " * size)[:size]


def on_anthropic(url, streams, system, description, result):
    import anthropic

    tools = [{"name": "search", "description": description, "input_schema": {"type": "object"}}]
    with anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0) as client:

        def ask(*messages):
            request = {"model": "claude-haiku-4-5", "max_tokens": 99, "system": system}
            request |= {"tools": tools, "messages": list(messages)}
            if not streams:
                return client.messages.create(**request)
            with client.messages.stream(**request) as stream:
                return stream.get_final_message()

        call = ask(QUESTION).content[-1]
        used = {"type": "tool_use", "id": call.id, "name": "search", "input": {}}
        answer = {"type": "tool_result", "tool_use_id": call.id, "content": result}
        ask(
            QUESTION,
            {"role": "assistant", "content": [used]},
            {"role": "user", "content": [answer]},
        )


def on_openai(url, streams, system, description, result):
    import openai

    tools = [{"type": "function", "function": {"name": "search", "description": description}}]
    with openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client:

        def ask(*messages):
            request = {"model": "gpt-4o", "tools": tools}
            request["messages"] = [{"role": "system", "content": system}, *messages]
            if not streams:
                return client.chat.completions.create(**request).choices[0].message.tool_calls
            usage = {"include_usage": True}
            chunks = client.chat.completions.create(**request, stream=True, stream_options=usage)
            deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
            return [call for delta in deltas for call in delta.tool_calls or ()]

        call_id = ask(QUESTION)[0].id
        function = {"name": "search", "arguments": json.dumps({})}
        used = {"id": call_id, "type": "function", "function": function}
        answer = {"role": "tool", "tool_call_id": call_id, "content": result}
        ask(QUESTION, {"role": "assistant", "tool_calls": [used]}, answer)


def play(url, sdk="anthropic", streams=False, *, system=1000, description=1000, result=2000):
    agent = {"anthropic": on_anthropic, "openai": on_openai}[sdk]
    agent(url, streams, prose(system), prose(description), prose(result))


def watched(cassette, *arguments, is_watch_outside=False, **sizes):
    """Play it through a cassette, which is recorded if it is not there."""
    monitor = ContextMonitor()
    blocks = [vcr.use_cassette(str(cassette)), monitor.watch()]
    with ExitStack() as stack:
        for block in reversed(blocks) if is_watch_outside else blocks:
            stack.enter_context(block)
        play(*arguments, **sizes)
    return monitor
