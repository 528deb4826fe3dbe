"""The messages that an instrumentation puts on a span when it is set to capture content."""

from typing import Any

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter, Role
from ..bodies import Json, dig, role_of
from . import api_calls, openinference
from .spans import Span

_MEDIA = ("blob", "file", "uri")


class _Body(msgspec.Struct, gc=False):
    model: str | None
    tools: list[msgspec.Raw]
    system: list[msgspec.Raw]
    messages: list[msgspec.Raw]


class _Call(msgspec.Struct, gc=False):
    """A body in the format of the API that it was sent to."""

    api: str
    body: msgspec.Raw


def request_of(span: Span) -> bytes | None:
    """A body for `SpanParser`, if the span holds its prompt."""
    texts, model = span.texts, msgspec.json.encode(span.get("request.model"))
    if texts.get("gen_ai.input.messages"):
        names = ("gen_ai.tool.definitions", "gen_ai.system_instructions", "gen_ai.input.messages")
        lists = [_json(texts.get(name)) for name in names]
    elif call := api_calls.request_in(texts):
        return b'{"api":"%b","body":%b}' % (call[0].encode(), call[1])
    elif messages := openinference.messages_in(texts, openinference.INPUT):
        tools = b"[%b]" % b",".join(map(_json, openinference.tools_in(texts)))
        lists = [tools, b"[]", _json(messages)]
    else:
        return None
    return b'{"model":%b,"tools":%b,"system":%b,"messages":%b}' % (model, *lists)


def reply_of(span: Span) -> dict[str, Any]:
    messages = span.texts.get("gen_ai.output.messages")
    if not messages and (call := api_calls.response_in(span.texts)):
        return {"api": call[0], "body": call[1]}
    return {"messages": messages or openinference.messages_in(span.texts, openinference.OUTPUT)}


class SpanParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        if body.startswith(b'{"api":'):
            call = msgspec.json.decode(body, type=_Call)
            return api_calls.PARSERS[call.api].parse(bytes(call.body), "")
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
        if "api" in event:
            api_calls.PARSERS[event["api"]].read_reply(writer, msgspec.json.decode(event["body"]))
            return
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
