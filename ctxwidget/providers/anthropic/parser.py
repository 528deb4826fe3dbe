"""Requests to Anthropic's Messages API, also as Vertex and Bedrock take them."""

from typing import Any

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter, Role
from ..bodies import (
    ABSENT,
    Json,
    count,
    dig,
    lifetime,
    model_in,
    present,
    read_cache_mark,
    role_of,
    without_cache_mark,
)
from ..fields import text
from ..schemas import schema_section

_DEFAULT_THRESHOLD = 150_000
_MEDIA = ("image", "document", "container_upload")


class _Body(msgspec.Struct, gc=False):
    messages: list[msgspec.Raw] | None = None
    system: msgspec.Raw = ABSENT
    tools: list[msgspec.Raw] | None = None
    model: str | None = None
    anthropic_version: Any = None
    max_tokens: Any = None
    tool_choice: Any = None
    context_management: Any = None
    cache_control: Any = None
    thread: Any = None
    output_config: Any = None
    output_format: Any = None


class AnthropicParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        # Other makers' models share the paths of Vertex and Bedrock.
        is_direct = not path or path.endswith("/messages")
        is_ours = request.anthropic_version or (is_direct and request.model)
        if request.messages is None or not is_ours:
            return None
        # Vertex counts tokens at the path of a model with this name.
        if model_in(path) == "count-tokens":
            return None
        return ParsedRequest(
            [
                (_read_tool, request.tools or ()),
                schema_section(
                    dig(request.output_config, "format", "schema"),
                    dig(request.output_format, "schema"),
                ),
                (_read_system, present(request.system)),
                (_read_message, request.messages),
            ],
            request.model or model_in(path),
            previous=text(dig(request.thread, "previous_message_id")),
            inherits_tools=True,
            threshold=_threshold(dig(request.context_management, "edits") or ()),
            output_limit=count(request.max_tokens),
            forces_tool=dig(request.tool_choice, "type") == "tool",
            skips_to_summary=True,
            may_be_shortened=_edits_dialogue(dig(request.context_management, "edits") or ()),
            cache_seconds=lifetime(request.cache_control),
            marks_end=bool(request.cache_control),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        block = event.get("content_block")
        _read_content(writer, "assistant", [block] if block else event.get("content"))


def _threshold(edits: Any) -> int | None:
    for edit in edits:
        if str(dig(edit, "type")).startswith("compact"):
            return count(dig(edit, "trigger", "value")) or _DEFAULT_THRESHOLD
    return None


def _edits_dialogue(edits: Any) -> bool:
    return False in [str(dig(edit, "type")).startswith("clear_thinking") for edit in edits]


def _read_tool(writer: PromptWriter, tool: Json) -> None:
    # A deferred tool is not in the prompt until the model searches for it.
    if not tool.get("defer_loading"):
        writer.tool(tool.get("name") or tool.get("type"), without_cache_mark(tool))
    read_cache_mark(writer, tool)


def _read_system(writer: PromptWriter, system: Any) -> None:
    _read_content(writer, "system", system)


def _read_message(writer: PromptWriter, message: Json) -> None:
    _read_content(writer, role_of(message), message["content"])


def _read_content(writer: PromptWriter, role: Role, content: Any) -> None:
    if isinstance(content, str):
        writer.text(role, content)
        return
    for block in content or ():
        match kind := block.get("type", ""):
            case "text":
                writer.text(role, block["text"])
            case "tool_use" | "server_tool_use" | "mcp_tool_use":
                writer.call(block["name"], block.get("id"), block.get("input"))
            case "tool_result" | "mcp_tool_result":
                _read_result(writer, block)
            case "thinking" | "redacted_thinking":
                writer.reasoning(block.get("thinking"), block.get("signature") or block.get("data"))
            case "compaction":
                sealed = block.get("encrypted_content") or block.get("signature")
                writer.server_summary(block.get("content"), sealed)
            case _ if kind in _MEDIA:
                writer.media(without_cache_mark(block), text=_text_of(block.get("source")))
            case _ if kind.endswith("_tool_result"):
                writer.other("tool_result", block.get("content"), call_id=block.get("tool_use_id"))
            case _:
                writer.other(role, without_cache_mark(block))
        read_cache_mark(writer, block)


def _read_result(writer: PromptWriter, result: Json) -> None:
    content = result.get("content") or ()
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    parts, media = [], []
    for block in map(without_cache_mark, blocks):
        if block["type"] not in _MEDIA:
            parts.append(block.get("text", block))
        elif (document := _text_of(block.get("source"))) is not None:
            parts.append(document)
        else:
            media.append(block)
    writer.result(None, result.get("tool_use_id"), parts, media)
    for block in blocks:
        read_cache_mark(writer, block)


def _text_of(source: Any) -> str | None:
    """The text of a document that is sent as text."""
    if dig(source, "type") not in ("text", "content"):
        return None
    content = source.get("data") or source.get("content") or ""
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
