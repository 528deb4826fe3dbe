"""Requests to OpenAI's Chat Completions API and to the servers that imitate it."""

from typing import Any

import msgspec

from .dialect import Dialect, Envelope, Json, count, dig, model_in, role_of
from .openai_content import read_content, read_result, read_tool
from .writer import Writer


class _Body(msgspec.Struct, gc=False):
    messages: list[msgspec.Raw] | None = None
    tools: list[msgspec.Raw] | None = None
    functions: list[msgspec.Raw] | None = None
    model: str | None = None
    max_tokens: Any = None
    max_completion_tokens: Any = None
    tool_choice: Any = None


class OpenAIChatDialect(Dialect):
    def open(self, body: bytes, path: str) -> Envelope | None:
        request = msgspec.json.decode(body, type=_Body)
        if request.messages is None:
            return None
        return Envelope(
            [
                (read_tool, request.tools or request.functions or ()),
                (read_message, request.messages),
            ],
            request.model or model_in(path),
            output_limit=count(request.max_completion_tokens or request.max_tokens),
            forces_tool=dig(request.tool_choice, "function") is not None,
        )

    def read_reply(self, writer: Writer, event: Json) -> None:
        for choice in (event.get("choices") or ())[:1]:
            message = choice.get("message") or choice.get("delta") or {}
            read_message(writer, {**message, "role": "assistant"})


def read_message(writer: Writer, message: Json) -> None:
    if message.get("role") in ("tool", "function"):
        name = message.get("name") or message.get("tool_name")
        read_result(writer, name, message.get("tool_call_id"), message.get("content"))
        return
    for field in ("reasoning_content", "reasoning", "thinking"):
        if isinstance(thought := message.get(field), str):
            writer.reasoning(thought)
            break
    read_content(writer, role_of(message), message.get("content") or message.get("refusal"))
    if legacy := message.get("function_call"):
        writer.call(legacy.get("name"), None, legacy.get("arguments"))
    for call in message.get("tool_calls") or ():
        called = call.get("function") or call.get("custom") or {}
        # The later chunks of a streamed call have no name.
        if called.get("name"):
            writer.call(
                called["name"], call.get("id"), called.get("arguments", called.get("input"))
            )
