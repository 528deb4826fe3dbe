"""Ollama's own API. Its responses have no id, and only the last line has counts."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..core.events import Event
from .counts import Inclusive
from .provider import ProviderDecoder
from .wire import Count, convert, field, own_fields, text

# An empty request only moves the model into or out of memory.
_HOUSEKEEPING = ("load", "unload")
_ARRAY_START = ord("[")


class _Counts(msgspec.Struct):
    prompt_eval_count: Count | None = None
    prompt_eval_cached_count: Count | None = None
    eval_count: Count | None = None


class OllamaDecoder(ProviderDecoder):
    format = "ollama"
    paths = ("/api/chat", "/api/generate")
    venue = "local"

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
            yield self._news(outcome="failed")
        elif self.recognises(event) and fields.get("done_reason") not in _HOUSEKEEPING:
            counts = convert(fields, _Counts)
            prompt, is_done = counts.prompt_eval_count, fields["done"]
            usage = Inclusive(prompt, counts.prompt_eval_cached_count, output=counts.eval_count)
            yield self._news(
                model=text(fields.get("model")),
                usage=usage.usage(),
                calls_tool=bool(field(fields.get("message"), "tool_calls")),
                outcome="completed" if is_done else None,
                hint="no_prompt_count" if prompt is None and counts.eval_count else None,
                at=self._time(fields.get("created_at")),
            )
