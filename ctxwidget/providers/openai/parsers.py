"""Requests to OpenAI's two APIs, which write tools and the parts of a message almost alike."""

from typing import Any

import msgspec

from ...prompts.parser import ParsedRequest, RequestParser
from ...prompts.writer import PromptWriter, ReplyWriter, Role
from ..bodies import (
    ABSENT,
    Json,
    as_list,
    count,
    dig,
    lifetime,
    model_in,
    present,
    read_cache_mark,
    role_of,
    without_cache_mark,
)
from ..fields import field
from ..schemas import schema_section

_MEDIA = (
    "image_url", "input_audio", "file", "video_url", "audio_url", "input_image", "input_file",
    "computer_screenshot",
)  # fmt: skip
_LAST_EVENTS = ("response.completed", "response.incomplete")


class _ChatBody(msgspec.Struct, gc=False):
    messages: list[msgspec.Raw] | None = None
    tools: list[msgspec.Raw] | None = None
    functions: list[msgspec.Raw] | None = None
    model: str | None = None
    max_tokens: Any = None
    max_completion_tokens: Any = None
    tool_choice: Any = None
    response_format: Any = None
    prompt_cache_options: Any = None
    prompt_cache_retention: Any = None
    # What gateways and vLLM take.
    context_management: Any = None
    transforms: Any = None
    truncate_prompt_tokens: Any = None


class OpenAIChatParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_ChatBody)
        # Vertex counts tokens at the path of a model with this name.
        if request.messages is None or model_in(path) == "count-tokens":
            return None
        return ParsedRequest(
            [
                (read_tool, request.tools or request.functions or ()),
                schema_section(dig(request.response_format, "json_schema", "schema")),
                (read_message, request.messages),
            ],
            request.model or model_in(path),
            output_limit=count(request.max_completion_tokens or request.max_tokens),
            forces_tool=dig(request.tool_choice, "function") is not None,
            may_be_shortened=bool(
                request.context_management or request.transforms or request.truncate_prompt_tokens
            ),
            cache_seconds=cache_seconds(request),
            has_fixed_cache=has_fixed_cache(request),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        for choice in (event.get("choices") or ())[:1]:
            message = choice.get("message") or choice.get("delta") or {}
            read_message(writer, {**message, "role": "assistant"})


def read_message(writer: PromptWriter, message: Json) -> None:
    if message.get("role") in ("tool", "function"):
        name = message.get("name") or message.get("tool_name")
        _read_result(writer, name, message.get("tool_call_id"), message.get("content"))
        return
    for key in ("reasoning_content", "reasoning", "thinking"):
        if isinstance(thought := message.get(key), str):
            writer.reasoning(thought)
            break
    _read_content(writer, role_of(message), message.get("content") or message.get("refusal"))
    if legacy := message.get("function_call"):
        writer.call(legacy.get("name"), None, legacy.get("arguments"))
    for call in message.get("tool_calls") or ():
        called = call.get("function") or call.get("custom") or {}
        # The later chunks of a streamed call have no name.
        if called.get("name"):
            writer.call(
                called["name"], call.get("id"), called.get("arguments", called.get("input"))
            )


class _ResponsesBody(msgspec.Struct, gc=False):
    input: list[msgspec.Raw] | str | None = None
    instructions: msgspec.Raw = ABSENT
    tools: list[msgspec.Raw] | None = None
    model: str | None = None
    previous_response_id: str | None = None
    conversation: Any = None
    prompt: Any = None
    max_output_tokens: Any = None
    tool_choice: Any = None
    context_management: Any = None
    prompt_cache_options: Any = None
    prompt_cache_retention: Any = None
    truncation: Any = None
    text: Any = None


class OpenAIResponsesParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_ResponsesBody)
        model = request.model or model_in(path)
        stored_prompt = dig(request.prompt, "id")
        conversation = dig(request.conversation, "id") or request.conversation
        has_prompt = request.input is not None or conversation or request.instructions != ABSENT
        # A survey has "/responses" too, and its form may have a "model" or an "input".
        is_usual_path = not path or "/v1/responses" in path
        is_ours = (model or request.input) if is_usual_path else (model and has_prompt)
        if not (is_ours or stored_prompt or request.previous_response_id):
            return None
        given = request.input or ()
        return ParsedRequest(
            [
                (read_tool, request.tools or ()),
                schema_section(dig(request.text, "format", "schema")),
                (PromptWriter.instructions, present(request.instructions)),
                (read_item, [given] if isinstance(given, str) else given),
            ],
            model,
            previous=request.previous_response_id,
            server_conversation=conversation if isinstance(conversation, str) else None,
            threshold=_threshold(request.context_management or ()),
            output_limit=count(request.max_output_tokens),
            forces_tool=dig(request.tool_choice, "name") is not None,
            has_hidden_part=stored_prompt is not None,
            is_summary=path.endswith("/compact"),
            may_be_shortened=bool(request.context_management) or request.truncation == "auto",
            cache_seconds=cache_seconds(request),
            has_fixed_cache=has_fixed_cache(request),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        writer.is_whole = True
        response = event["response"] if event.get("type") in _LAST_EVENTS else event
        for item in response.get("output") or ():
            read_item(writer, item)


def cache_seconds(call: object) -> int:
    """How long a request, or the response that repeats its settings, has the cache kept."""
    stated = field(field(call, "prompt_cache_options"), "ttl")
    return lifetime({"ttl": stated or field(call, "prompt_cache_retention")})


def has_fixed_cache(call: object) -> bool:
    return bool(field(field(call, "prompt_cache_options"), "mode") == "explicit")


def _threshold(entries: Any) -> int | None:
    return next(filter(None, (count(dig(each, "compact_threshold")) for each in entries)), None)


def read_item(writer: PromptWriter, item: Any) -> None:
    if isinstance(item, str):
        writer.text("user", item)
        return
    match kind := item.get("type") or ("message" if "role" in item else "item_reference"):
        case "message":
            _read_content(writer, role_of(item), item.get("content"))
        case "reasoning":
            # The summary is written for people; the model is given the reasoning itself.
            text = "".join(part["text"] for part in item.get("content") or ())
            writer.reasoning(text, item.get("id") or item.get("encrypted_content"))
        case "compaction":
            writer.server_summary(None, item.get("encrypted_content"))
        case "image_generation_call":
            writer.media(item.get("id"))
        case _ if kind.endswith("_call"):
            _read_call(writer, item, item.get("name") or kind.removesuffix("_call"))
        case _ if kind.endswith("_call_output"):
            _read_result(writer, None, item.get("call_id"), item.get("output"))
        case _:
            writer.other("assistant", item)


def _read_call(writer: PromptWriter, item: Json, name: str) -> None:
    call_id = item.get("call_id") or item.get("id")
    fields = ("arguments", "input", "action", "actions", "operation", "code", "queries")
    writer.call(name, call_id, next(filter(None, map(item.get, fields)), ""))
    # A tool that the server ran has its result in the same item.
    if result := item.get("output") or item.get("outputs") or item.get("results"):
        writer.other("tool_result", result, call_id=call_id)


def read_tool(writer: PromptWriter, tool: Json) -> None:
    if not tool.get("defer_loading"):
        name = dig(tool, tool.get("type", "function"), "name") or tool.get("name")
        writer.tool(name or tool.get("server_label") or tool.get("type"), without_cache_mark(tool))
    read_cache_mark(writer, tool)


def _read_content(writer: PromptWriter, role: Role, content: Any) -> None:
    for block in as_list(content):
        part = _text_or_whole(block)
        if isinstance(part, str):
            writer.text(role, part)
        elif part.get("type") in _MEDIA:
            writer.media(part)
        else:
            writer.other(role, part)
        if isinstance(block, dict):
            read_cache_mark(writer, block)


def _read_result(writer: PromptWriter, name: str | None, call_id: str | None, content: Any) -> None:
    parts: list[Any] = []
    media: list[Any] = []
    is_list = isinstance(content, list)
    for part in map(_text_or_whole, content) if is_list else as_list(content):
        (media if dig(part, "type") in _MEDIA else parts).append(part)
    writer.result(name, call_id, parts, media)
    for block in content if is_list else ():
        if isinstance(block, dict):
            read_cache_mark(writer, block)


def _text_or_whole(block: Any) -> Any:
    if isinstance(block, str):
        return block
    part = without_cache_mark(block)
    return part.get("text", part.get("refusal", part))
