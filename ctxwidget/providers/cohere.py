"""Cohere's chat, in both versions of its API. Only the request names the model."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..core.events import Event, RequestUpdated
from ..prompts.parser import ParsedRequest, RequestParser
from ..prompts.writer import PromptWriter, ReplyWriter, Role
from .bodies import ABSENT, Json, count, dig, model_in, present
from .charges import itemised
from .counts import Inclusive
from .decoder import ApiDecoder
from .fields import Count, convert, field, own_fields, text
from .openai.parsers import read_message, read_tool
from .schemas import schema_section

_OPENINGS = ("message-start", "stream-start")
_DELTAS = frozenset(
    ("content-delta", "tool-plan-delta", "tool-call-delta", "text-generation", "tool-calls-chunk")
)
_CALLS = ("tool-call-start", "tool-calls-generation")
_SEQUELS = _DELTAS | {
    *_CALLS, "content-start", "content-end", "tool-call-end", "citation-start", "citation-end",
    "message-end", "search-queries-generation", "search-results", "citation-generation",
    "stream-end",
}  # fmt: skip
_FAILURES = ("ERROR", "ERROR_TOXIC", "ERROR_LIMIT", "TIMEOUT")
_V1_ROLES: dict[str, Role] = {"CHATBOT": "assistant", "SYSTEM": "system"}


class _Body(msgspec.Struct, gc=False):
    model: str | None = None
    tools: list[msgspec.Raw] | None = None
    documents: list[msgspec.Raw] | None = None
    messages: list[msgspec.Raw] | None = None
    max_tokens: Any = None
    response_format: Any = None
    # Version 1
    stream: Any = None
    preamble: msgspec.Raw = ABSENT
    chat_history: list[msgspec.Raw] | None = None
    message: msgspec.Raw = ABSENT
    tool_results: list[msgspec.Raw] | None = None
    conversation_id: str | None = None


class CohereParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        model = request.model or model_in(path)
        if request.messages is not None and not path.endswith("/v1/chat"):
            is_ours = bool(model)
        else:
            # Many an app has a "/v1/chat" too. Cohere's SDK always says whether to stream.
            is_ours = request.message != ABSENT and bool(model or request.stream is not None)
        if not is_ours:
            return None
        return ParsedRequest(
            [
                (read_tool, request.tools or ()),
                schema_section(
                    dig(request.response_format, "json_schema"),
                    dig(request.response_format, "schema"),
                ),
                (PromptWriter.instructions, present(request.preamble)),
                (_read_document, request.documents or ()),
                (read_message, request.messages or ()),
                (_read_turn, request.chat_history or ()),
                (_read_question, present(request.message)),
                (_read_result, request.tool_results or ()),
            ],
            model,
            server_conversation=request.conversation_id,
            output_limit=count(request.max_tokens),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        whole = event.get("response") or event
        if call := dig(event, "delta", "message", "tool_calls"):
            read_message(writer, {"role": "assistant", "tool_calls": [call]})
        elif isinstance(event.get("message"), dict):
            read_message(writer, {**event["message"], "role": "assistant"})
        elif "finish_reason" in whole:
            _read_turn(writer, {**whole, "role": "CHATBOT", "message": whole.get("text")})


def _read_document(writer: PromptWriter, document: Any) -> None:
    writer.other("system", document)


def _read_question(writer: PromptWriter, question: str) -> None:
    writer.text("user", question)


def _read_turn(writer: PromptWriter, turn: Json) -> None:
    writer.text(_V1_ROLES.get(turn["role"].upper(), "user"), turn.get("message"))
    for call in turn.get("tool_calls") or ():
        writer.call(call.get("name"), None, call.get("parameters"))
    for result in turn.get("tool_results") or ():
        _read_result(writer, result)


def _read_result(writer: PromptWriter, result: Json) -> None:
    writer.result(dig(result, "call", "name"), None, result.get("outputs") or [])


class _Tokens(msgspec.Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Usage(msgspec.Struct):
    """`tokens` is what the model processed. `billed_units` leaves out what Cohere added."""

    tokens: _Tokens | None = None
    billed_units: _Tokens | None = None
    cached_tokens: Count | None = None


class CohereDecoder(ApiDecoder):
    format = "cohere"
    paths = ("/v2/chat", "/v1/chat")
    parser = CohereParser()

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        if kind := _kind_of(event):
            return kind in _OPENINGS or kind in _SEQUELS
        reason = text(fields.get("finish_reason"))
        is_second_version = bool(reason and reason.isupper()) and "message" in fields
        return is_second_version or ("generation_id" in fields and "text" in fields)

    @classmethod
    def continues(cls, event: object) -> bool:
        return _kind_of(event) in _SEQUELS

    def skips(self, event: object) -> bool:
        return _kind_of(event) in _DELTAS

    def skips_bytes(self, data: bytes) -> bool:
        is_text = b'"content-delta"' in data or b'"text-generation"' in data
        return is_text and not (b'-start"' in data or b'-end"' in data or b'"tool-call' in data)

    def _read(self, event: object) -> Iterator[Event]:
        kind = _kind_of(event)
        if kind in _OPENINGS:
            self._is_open = False
            yield self._news(id=_id_of(event))
        elif kind in _CALLS:
            yield self._news(calls_tool=True)
        elif kind == "message-end":
            yield self._end(field(event, "delta"))
        elif kind == "stream-end":
            yield self._end(field(event, "response"), field(event, "finish_reason"))
        elif kind is None and self.recognises(event):
            self._is_open = False
            yield self._end(event)

    def _end(self, response: object, reason: object = None) -> RequestUpdated:
        reason = reason or field(response, "finish_reason")
        stated = convert(field(response, "usage") or field(response, "meta") or {}, _Usage)
        used = stated.tokens or stated.billed_units or _Tokens()
        paid = stated.billed_units or used
        usage = Inclusive(used.input_tokens, stated.cached_tokens, output=used.output_tokens)
        return self._news(
            id=None if self._is_open else _id_of(response),
            usage=usage.usage(),
            itemised=itemised(
                free_input_tokens=_unpaid(used.input_tokens, paid.input_tokens),
                free_output_tokens=_unpaid(used.output_tokens, paid.output_tokens),
            ),
            # With a connector, one pass writes the queries and another answers.
            is_sum=bool(field(response, "search_results")),
            calls_tool=reason == "TOOL_CALL" or bool(field(response, "tool_calls")),
            outcome="failed" if reason in _FAILURES else "completed",
            has_final_usage=None not in (used.input_tokens, used.output_tokens),
        )


def _kind_of(event: object) -> str | None:
    fields = own_fields(event)
    return text(fields.get("type") or fields.get("event_type"))


def _id_of(response: object) -> str | None:
    return text(field(response, "id") or field(response, "generation_id"))


def _unpaid(used: int | None, paid: int | None) -> int:
    return 0 if used is None or paid is None else max(used - paid, 0)
