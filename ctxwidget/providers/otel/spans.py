"""One shape for a span, from OTLP/JSON or from the SDK. Only the attributes in use are kept."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ...core import catalogue
from ..anthropic import spans as anthropic_spans
from ..charges import unusual
from ..counts import Inclusive
from ..fields import Count, convert, field, first_count, listed, seconds, text
from . import openinference

_USAGE = "gen_ai.usage."
_COUNT_SPELLINGS = (
    ("input_tokens", "prompt_tokens"),
    ("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"),
    ("cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write.input_tokens",
     "details.cache_write_tokens"),
    ("output_tokens", "completion_tokens"),
    ("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens"),
    ("total_tokens",),
)  # fmt: skip
_TIERS = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
_KEPT = frozenset(
    ("gen_ai.operation.name", "gen_ai.conversation.id", "gen_ai.agent.name", "gen_ai.tool.name",
     "gen_ai.request.model", "gen_ai.response.model", "gen_ai.response.id",
     "gen_ai.response.finish_reasons", "gen_ai.usage.cost", "error.type",
     "server.address", "gen_ai.provider.name", "gen_ai.system", *_TIERS,
     "gen_ai.request.choice.count", *anthropic_spans.ATTRIBUTES, *openinference.ATTRIBUTES,
     *(_USAGE + name for names in _COUNT_SPELLINGS for name in names))
)  # fmt: skip
_TEXTS = frozenset(
    ("gen_ai.tool.definitions", "gen_ai.system_instructions", "gen_ai.input.messages",
     "gen_ai.output.messages")
)  # fmt: skip
_CALLS = (
    "generate_content", "text_completion",
    # LiteLLM names an operation after its own function, with an "a" before it if that is async.
    "completion", "responses", "anthropic_messages", "generate_content_stream",
)  # fmt: skip
_REQUESTS = frozenset(("chat", *_CALLS, *(f"a{name}" for name in _CALLS)))
_TOOL_REASONS = ("tool_call", "tool_use", "function_call")
# A reply holds a tool's response only if the server ran that tool. It may be JSON or a list.
_SERVER_TOOL = re.compile(r"""["']type["']: ?["'](?:server_tool_call|tool_call_response)""")
# Counts under any convention's name, such as the AI SDK's or MLflow's.
_ANY_COUNT = re.compile(r"usage\.\w*tokens|token_?(?:count|usage)", re.IGNORECASE)
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR")


class Span(NamedTuple):
    """Times are seconds since the epoch. A span with no `id` is no parent and has no repeat.

    `texts` has its messages and its error, if it has any. Empty it before keeping the span.
    """

    trace: str
    id: str | None
    parent: str | None
    start: float | None
    end: float | None
    has_failed: bool
    attributes: dict[str, Any]
    texts: dict[str, Any]

    def get(self, name: str) -> str | None:
        return text(self.attributes.get(f"gen_ai.{name}"))

    @property
    def is_request(self) -> bool:
        return self.get("operation.name") in _REQUESTS

    @property
    def is_tool(self) -> bool:
        return self.get("operation.name") == "execute_tool"

    @property
    def is_agent(self) -> bool:
        return self.get("operation.name") == "invoke_agent"

    @property
    def is_embedding(self) -> bool:
        return self.get("operation.name") in ("embeddings", "embedding", "aembedding")

    @property
    def has_counts(self) -> bool:
        return _USAGE in " ".join(self.attributes)

    @property
    def may_hold_usage(self) -> bool:
        return self.has_counts or bool(_ANY_COUNT.search(" ".join(self.attributes)))

    @property
    def calls_tool(self) -> bool:
        # Some instrumentations write the list of reasons as one string.
        reasons = str(self.attributes.get("gen_ai.response.finish_reasons")).lower()
        return any(reason in reasons for reason in _TOOL_REASONS)

    @property
    def seller(self) -> str | None:
        host = text(self.attributes.get("server.address"))
        named = self.get("provider.name") or self.get("system")
        at_host = host and catalogue.seller_at(f"https://{host}/")
        return at_host or (catalogue.seller_named(named) if named else None)

    @property
    def tier(self) -> str | None:
        return next(filter(None, (unusual(self.attributes.get(name)) for name in _TIERS)), None)

    @property
    def is_sum(self) -> bool:
        """Whether its counts add up several choices, or the passes around a server's own tools."""
        reasons = listed(self.attributes.get("gen_ai.response.finish_reasons"))
        asked = str(self.attributes.get("gen_ai.request.choice.count", 1))
        reply = str(self.texts.get("gen_ai.output.messages"))
        return len(reasons) > 1 or asked not in ("0", "1") or bool(_SERVER_TOOL.search(reply))

    def counts(self) -> Inclusive:
        return Inclusive(*(first_count(*map(self._count, names)) for names in _COUNT_SPELLINGS))

    def _count(self, name: str) -> int | None:
        stated = self.attributes.get(_USAGE + name)
        try:
            return None if stated is None else convert(stated, Count)
        except ValueError as error:
            raise ValueError(f"{error} - at `{_USAGE}{name}` of span {self.id}") from None


class RunningSpan(NamedTuple):
    """A span of the SDK's that has not ended. With `announces`, a request shows as in flight."""

    span: Any
    announces: bool


def is_export(fields: Mapping[str, Any]) -> bool:
    return isinstance(fields.get("resourceSpans", fields.get("batches")), list)


def is_sdk_span(event: object) -> bool:
    return hasattr(type(event), "instrumentation_scope") and hasattr(type(event), "start_time")


def from_export(export: Mapping[str, Any]) -> Iterator[Span]:
    """`batches` and `instrumentationLibrarySpans` are the names that Tempo uses."""
    for resource in listed(export.get("resourceSpans") or export.get("batches")):
        scopes = field(resource, "scopeSpans") or field(resource, "instrumentationLibrarySpans")
        for scope in listed(scopes):
            yield from map(_from_json, listed(field(scope, "spans")))


def from_sdk(span: Any) -> Span:
    attributes = {name: value for name, value in span.attributes.items() if _is_kept(name)}
    texts = {name: value for name, value in span.attributes.items() if name in _TEXTS}
    return Span(
        f"{span.context.trace_id:032x}",
        f"{span.context.span_id:016x}",
        span.parent and f"{span.parent.span_id:016x}",
        _time(span.start_time),
        _time(span.end_time),
        not span.status.is_ok or "error.type" in attributes,
        openinference.standardised(attributes),
        texts | {"error": span.status.description},
    )


@lru_cache(maxsize=1024)
def _is_kept(name: str) -> bool:
    return name in _KEPT or bool(_ANY_COUNT.search(name))


def _from_json(span: object) -> Span:
    attributes = {
        name: _value(field(attribute, "value"))
        for attribute in listed(field(span, "attributes"))
        if (name := text(field(attribute, "key"))) and (_is_kept(name) or name in _TEXTS)
    }
    texts = {name: attributes.pop(name) for name in _TEXTS.intersection(attributes)}
    return Span(
        text(field(span, "traceId")) or "",
        text(field(span, "spanId")),
        text(field(span, "parentSpanId")),
        _time(field(span, "startTimeUnixNano")),
        _time(field(span, "endTimeUnixNano")),
        field(field(span, "status"), "code") in _ERROR_CODES or "error.type" in attributes,
        openinference.standardised(attributes),
        texts | {"error": field(field(span, "status"), "message")},
    )


def _value(typed: object) -> object:
    """What is inside `{"intValue": "12"}` and its like."""
    match typed:
        case {"arrayValue": {"values": list(values)}}:
            return [_value(each) for each in values]
        case {"kvlistValue": {"values": list(pairs)}}:
            return {str(field(each, "key")): _value(field(each, "value")) for each in pairs}
    return next(iter(typed.values()), None) if isinstance(typed, dict) else typed


def _time(nanoseconds: object) -> float | None:
    try:
        return seconds(convert(nanoseconds, float) / 1e9)
    except ValueError:
        return None
