"""Ollama's own API. Its responses have no id, and only the last line has counts."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..core.events import Event, RequestWithdrawn
from ..core.recent import Recent
from ..prompts import digests
from ..prompts.parser import ParsedRequest, RequestParser
from ..prompts.writer import PromptWriter, ReplyWriter
from .bodies import (
    ABSENT,
    Json,
    count,
    dig,
    present,
)
from .counts import Inclusive
from .decoder import ApiDecoder
from .fields import Count, convert, field, own_fields, text
from .model_lists import ModelList
from .openai.parsers import read_message, read_tool

# An empty request only moves the model into or out of memory.
_HOUSEKEEPING = ("load", "unload")
_ARRAY_START = ord("[")


class _Body(msgspec.Struct, gc=False):
    model: str | None = None
    messages: list[msgspec.Raw] | None = None
    tools: list[msgspec.Raw] | None = None
    system: msgspec.Raw = ABSENT
    prompt: msgspec.Raw = ABSENT
    images: list[msgspec.Raw] | None = None
    context: list[int] | None = None
    options: Any = None


class OllamaParser(RequestParser):
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        request = msgspec.json.decode(body, type=_Body)
        prompt = [each for each in present(request.prompt) if len(each) > len(b'""')]
        # With nothing to answer, a request only loads or unloads the model.
        if not request.model or not (request.messages or prompt or request.images):
            return None
        return ParsedRequest(
            [
                (read_tool, request.tools or ()),
                (lambda writer, text: writer.text("system", text), present(request.system)),
                (PromptWriter.media, request.images or ()),
                (lambda writer, text: writer.text("user", text), prompt),
                (_read_message, request.messages or ()),
            ],
            request.model,
            previous=_link(request.context),
            window=count(dig(request.options, "num_ctx")),
            output_limit=count(dig(request.options, "num_predict")),
        )

    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        writer.text("assistant", event.get("response"))
        _read_message(writer, {**(event.get("message") or {}), "role": "assistant"})


def _link(context: object) -> str | None:
    """/api/generate hands back the history as tokens, for the next request to send again."""
    return context_link(digests.hash_of(msgspec.json.encode(context))) if context else None


def context_link(unkeyed: int) -> str:
    return f"context-{digests.keyed_hash(unkeyed):x}"


def _read_message(writer: PromptWriter, message: Json) -> None:
    for image in message.get("images") or ():
        writer.media(image)
    read_message(writer, message)


class _Counts(msgspec.Struct):
    prompt_eval_count: Count | None = None
    prompt_eval_cached_count: Count | None = None
    eval_count: Count | None = None


class OllamaDecoder(ApiDecoder):
    format = "ollama"
    paths = ("/api/chat", "/api/generate")
    parser = OllamaParser()
    venue = "local"
    model_lists = (ModelList("/api/ps", ("context_length",)),)

    def __init__(self) -> None:
        super().__init__()
        self._ends = Recent[tuple[object, ...], None]()

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        return isinstance(fields.get("done"), bool) and (
            "message" in fields or "response" in fields or "eval_count" in fields
        )

    def skips(self, event: Any) -> bool:
        if not self._is_open:
            return False
        try:
            if type(event) is dict:
                return event["done"] is False and (
                    "response" in event or not event["message"].get("tool_calls")
                )
            fields = event.__dict__
            return fields["done"] is False and (
                "response" in fields or not fields["message"].tool_calls
            )
        except (AttributeError, KeyError):
            return False

    def skips_bytes(self, data: bytes) -> bool:
        if data[-7:] == b"false}\n" and _ARRAY_START not in data:
            # The last line is not done, so none is, and tool calls would be in an array.
            return self._is_open
        return (
            self._is_open
            and data.find(b"true") < 0
            and data.find(b'"tool_calls"') < 0
            and data.find(b'"error"') < 0
        )

    def _read(self, event: object) -> Iterator[Event]:
        fields = own_fields(event)
        if fields.get("error"):
            yield self._failure()
        elif self.recognises(event) and fields.get("done_reason") not in _HOUSEKEEPING:
            counts = convert(fields, _Counts)
            prompt, is_done = counts.prompt_eval_count, fields["done"]
            if is_done and self._has_ended_before(fields, counts):
                yield from [RequestWithdrawn()] if self._is_open else ()
                self._is_open = False
                return
            usage = Inclusive(prompt, counts.prompt_eval_cached_count, output=counts.eval_count)
            yield self._news(
                model=text(fields.get("model")),
                usage=usage.usage(),
                calls_tool=bool(field(fields.get("message"), "tool_calls")),
                outcome="completed" if is_done else None,
                # An output of 0 is left out.
                has_final_usage=is_done and prompt is not None,
                link=_link(fields.get("context")),
                stamp=text(fields.get("created_at")) if is_done else None,
                hint="no_prompt_count" if prompt is None and counts.eval_count else None,
                at=self._time(fields.get("created_at")),
            )

    def _has_ended_before(self, fields: dict[str, Any], counts: _Counts) -> bool:
        """The time of a response and its length, both to the nanosecond, do for an id."""
        at, duration = text(fields.get("created_at")), count(fields.get("total_duration"))
        if not (at and duration and "." in at):
            return False
        end = (at, duration, counts.prompt_eval_count, counts.eval_count)
        is_known, self._ends[end] = end in self._ends, None
        return is_known
