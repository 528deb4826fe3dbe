"""Requests to OpenAI's Responses API, over HTTP or a WebSocket."""

from typing import Any

import msgspec

from .dialect import ABSENT, Dialect, Envelope, Json, count, dig, model_in, present, role_of
from .items import ASSISTANT, TOOL_RESULT, USER
from .openai_content import read_content, read_result, read_tool
from .replies import ReplyWriter
from .writer import Writer

_LAST_EVENTS = ("response.completed", "response.incomplete")


class _Body(msgspec.Struct, gc=False):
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


class OpenAIResponsesDialect(Dialect):
    reply_marker = b'"output"'

    def open(self, body: bytes, path: str) -> Envelope | None:
        request = msgspec.json.decode(body, type=_Body)
        model = request.model or model_in(path)
        stored_prompt = dig(request.prompt, "id")
        conversation = dig(request.conversation, "id") or request.conversation
        if not (model or stored_prompt or request.previous_response_id or request.input):
            return None
        given = request.input or ()
        return Envelope(
            [
                (read_tool, request.tools or ()),
                (Writer.instructions, present(request.instructions)),
                (_read_item, [msgspec.json.encode(given)] if isinstance(given, str) else given),
            ],
            model,
            previous=request.previous_response_id,
            server_conversation=conversation if isinstance(conversation, str) else None,
            threshold=_threshold(request.context_management or ()),
            output_limit=count(request.max_output_tokens),
            forces_tool=dig(request.tool_choice, "name") is not None,
            has_hidden_part=stored_prompt is not None,
            is_summary=path.endswith("/compact"),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        writer.has_whole_texts = True
        response = event["response"] if event.get("type") in _LAST_EVENTS else event
        for item in response.get("output") or ():
            _read_item(writer, item)


def _threshold(entries: Any) -> int | None:
    return next(filter(None, (count(dig(each, "compact_threshold")) for each in entries)), None)


def _read_item(writer: Writer, item: Any) -> None:
    if isinstance(item, str):
        writer.text(USER, item)
        return
    match kind := item.get("type") or ("message" if "role" in item else "item_reference"):
        case "message":
            read_content(writer, role_of(item), item.get("content"))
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
            read_result(writer, None, item.get("call_id"), item.get("output"))
        case _:
            writer.other(ASSISTANT, item)


def _read_call(writer: Writer, item: Json, name: str) -> None:
    call_id = item.get("call_id") or item.get("id")
    fields = ("arguments", "input", "action", "actions", "operation", "code", "queries")
    writer.call(name, call_id, next(filter(None, map(item.get, fields)), ""))
    # A tool that the server ran has its result in the same item.
    if result := item.get("output") or item.get("outputs") or item.get("results"):
        writer.other(TOOL_RESULT, result, call_id=call_id)
