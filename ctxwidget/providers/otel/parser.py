"""The messages that an instrumentation puts on a span when it is set to capture content."""

from typing import Any

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter, Role
from ..bodies import Json, dig, role_of
from .spans import Span

_MEDIA = ("blob", "file", "uri")


class _Body(msgspec.Struct, gc=False):
    model: str | None
    tools: list[msgspec.Raw]
    system: list[msgspec.Raw]
    messages: list[msgspec.Raw]


def request_of(span: Span) -> bytes | None:
    """A body for `SpanParser`, if the span holds its prompt."""
    if not span.texts.get("gen_ai.input.messages"):
        return None
    names = ("gen_ai.tool.definitions", "gen_ai.system_instructions", "gen_ai.input.messages")
    model = msgspec.json.encode(span.get("request.model"))
    lists = (_json(span.texts.get(name)) for name in names)
    return b'{"model":%b,"tools":%b,"system":%b,"messages":%b}' % (model, *lists)


def reply_of(span: Span) -> dict[str, Any]:
    return {"messages": span.texts.get("gen_ai.output.messages")}


class SpanParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        return ParsedRequest(
            [
                (_read_tool, request.tools),
                (_read_instruction, request.system),
                (_read_message, request.messages),
            ],
            request.model,
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        for message in msgspec.json.decode(_json(event["messages"]))[:1]:
            _read_message(writer, message)


def _json(attribute: object) -> bytes:
    """An attribute is a list, or more often that list's JSON."""
    if isinstance(attribute, str):
        return attribute.encode(errors="replace")
    return msgspec.json.encode(attribute or [])


def _read_tool(writer: PromptWriter, tool: Json) -> None:
    writer.tool(tool.get("name") or dig(tool, "function", "name"), tool)


def _read_instruction(writer: PromptWriter, part: Json) -> None:
    _read_part(writer, "system", part)


def _read_message(writer: PromptWriter, message: Json) -> None:
    for part in message["parts"]:
        _read_part(writer, role_of(message), part)


def _read_part(writer: PromptWriter, role: Role, part: Json) -> None:
    match part.get("type"):
        case "text":
            writer.text(role, part.get("content"))
        case "reasoning" | "thinking":
            writer.reasoning(part.get("content"))
        case "tool_call":
            writer.call(part.get("name"), part.get("id"), part.get("arguments"))
        case "tool_call_response":
            writer.result(None, part.get("id"), [part.get("response", part.get("result"))])
        case kind if kind in _MEDIA:
            writer.media(part)
        case _:
            writer.other(role, part)
