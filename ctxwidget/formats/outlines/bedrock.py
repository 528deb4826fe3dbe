"""Requests to Bedrock's Converse API: its JSON, or the parameters that boto3 is given."""

from typing import Any

import msgspec

from .dialect import Dialect, Envelope, Json, count, dig, model_in, role_of, without_arn
from .items import ASSISTANT, SYSTEM
from .writer import Writer

_MEDIA = frozenset(("image", "document", "video", "audio"))


class _Tools(msgspec.Struct, gc=False, rename="camel"):
    tools: list[msgspec.Raw] | None = None
    tool_choice: Any = None


class _Body(msgspec.Struct, gc=False, rename="camel"):
    messages: list[msgspec.Raw] | None = None
    system: list[msgspec.Raw] | None = None
    tool_config: _Tools | None = None
    model_id: str | None = None
    inference_config: Any = None
    prompt_variables: Any = None


class BedrockDialect(Dialect):
    def open(self, body: bytes, path: str) -> Envelope | None:
        request = msgspec.json.decode(body, type=_Body)
        model = without_arn(request.model_id) if request.model_id else model_in(path)
        if model is None and request.messages is None:
            return None
        tools = request.tool_config or _Tools()
        return Envelope(
            [
                (_read_tool, tools.tools or ()),
                (_read_system, request.system or ()),
                (_read_message, request.messages or ()),
            ],
            model,
            output_limit=count(dig(request.inference_config, "maxTokens")),
            forces_tool=dig(tools.tool_choice, "tool") is not None,
            has_hidden_part=request.prompt_variables is not None,
        )

    def read_reply(self, writer: Writer, event: Json) -> None:
        started = dig(event, "contentBlockStart", "start")
        for block in [started] if started else dig(event, "output", "message", "content") or ():
            _read_block(writer, ASSISTANT, block)


def _read_tool(writer: Writer, tool: Json) -> None:
    if definition := tool.get("toolSpec") or tool.get("systemTool"):
        writer.tool(definition.get("name"), definition)


def _read_system(writer: Writer, block: Json) -> None:
    _read_block(writer, SYSTEM, block)


def _read_message(writer: Writer, message: Json) -> None:
    for block in message["content"]:
        _read_block(writer, role_of(message), block)


def _read_block(writer: Writer, role: int, block: Json) -> None:
    match block:
        case {"text": text}:
            writer.text(role, text)
        case {"toolUse": call}:
            writer.call(call.get("name"), call.get("toolUseId"), call.get("input"))
        case {"toolResult": result}:
            content = result.get("content") or ()
            media = [part for part in content if not _MEDIA.isdisjoint(part)]
            parts = [p.get("text", p.get("json", p)) for p in content if _MEDIA.isdisjoint(p)]
            writer.result(None, result.get("toolUseId"), parts, media)
        case {"reasoningContent": thought}:
            writer.reasoning(dig(thought, "reasoningText", "text"), thought.get("redactedContent"))
        case {"cachePoint": _}:
            pass
        case _ if not _MEDIA.isdisjoint(block):
            writer.media(block, text=dig(block, "document", "source", "text"))
        case _:
            writer.other(role, block)
