"""The shapes in which spans come: OTLP/JSON, the SDK's objects, rows, and MLflow's traces."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..bodies import dig
from ..fields import convert, field, listed, own_fields, seconds, text
from . import mlflow
from .spans import REMAINDER, Span, is_wanted, span_of

_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR")
_SPAN_ID, _COLUMN = "context.span_id", "attributes."
# What a table has for an attribute that a span lacks.
_BLANKS = ("NaN", "")
_LAST_SECOND = 10**10


def holds_spans(event: object) -> bool:
    fields = own_fields(event)
    return (
        _is_sdk_span(event)
        or _is_table(event)
        or _is_export(fields)
        or _is_row(fields)
        or _is_trace(fields)
        or any(_is_row(own_fields(each)) for each in listed(fields.get("data"))[:1])
        or any(_is_trace(own_fields(each)) for each in listed(fields.get("traces"))[:1])
    )


def spans_in(event: Any) -> Iterator[Span]:
    fields = own_fields(event)
    if _is_sdk_span(event):
        yield from_sdk(event)
    elif _is_table(event):
        for row in event.to_dict("records"):
            yield from spans_in(row)
    elif _is_export(fields):
        yield from _from_export(fields)
    elif _is_trace(fields):
        yield from _from_trace(fields if isinstance(event, dict) else event.to_dict())
    elif isinstance(ids := fields.get(_SPAN_ID), dict):
        # A table by columns, which is how pandas writes one unless it is told otherwise.
        for at in ids:
            yield _from_row({name: dig(column, at) for name, column in fields.items()})
    elif _is_row(fields):
        yield _from_row(fields)
    else:
        # A page of an API's answer.
        for each in listed(fields.get("data") or fields.get("traces")):
            yield from spans_in(each)


def from_sdk(span: Any) -> Span:
    return span_of(
        (
            f"{span.context.trace_id:032x}",
            f"{span.context.span_id:016x}",
            span.parent and f"{span.parent.span_id:016x}",
        ),
        span.name,
        (_from_nanoseconds(span.start_time), _from_nanoseconds(span.end_time)),
        {name: value for name, value in span.attributes.items() if is_wanted(name)},
        span.status.description,
        has_failed=not span.status.is_ok,
        is_cut=bool(getattr(span, "dropped_attributes", 0)),
    )


def _is_sdk_span(event: object) -> bool:
    return hasattr(type(event), "instrumentation_scope") and hasattr(type(event), "start_time")


def _is_table(event: Any) -> bool:
    if type(event).__name__ != "DataFrame" or not hasattr(event, "iloc"):
        return False
    return _SPAN_ID in event.columns or {"spans", "trace_metadata"} <= set(event.columns)


# OTLP/JSON


def _is_export(fields: Mapping[str, Any]) -> bool:
    return isinstance(fields.get("resourceSpans", fields.get("batches")), list)


def _from_export(export: Mapping[str, Any]) -> Iterator[Span]:
    """`batches` and `instrumentationLibrarySpans` are the names that Tempo uses."""
    for resource in listed(export.get("resourceSpans") or export.get("batches")):
        scopes = field(resource, "scopeSpans") or field(resource, "instrumentationLibrarySpans")
        for scope in listed(scopes):
            yield from map(_from_json, listed(field(scope, "spans")))


def _from_json(span: object) -> Span:
    attributes = {
        name: _value(field(attribute, "value"))
        for attribute in listed(field(span, "attributes"))
        if (name := text(field(attribute, "key"))) and is_wanted(name)
    }
    start, end = (field(span, f"{each}TimeUnixNano") for each in ("start", "end"))
    return span_of(
        (field(span, "traceId"), field(span, "spanId"), field(span, "parentSpanId")),
        field(span, "name"),
        (_from_nanoseconds(start), _from_nanoseconds(end)),
        attributes,
        field(field(span, "status"), "message"),
        has_failed=field(field(span, "status"), "code") in _ERROR_CODES,
        is_cut=field(span, "droppedAttributesCount") not in (None, 0, "0"),
    )


def _value(typed: object) -> object:
    """What is inside `{"intValue": "12"}` and its like."""
    match typed:
        case {"arrayValue": {"values": list(values)}}:
            return [_value(each) for each in values]
        case {"kvlistValue": {"values": list(pairs)}}:
            return {str(field(each, "key")): _value(field(each, "value")) for each in pairs}
    return next(iter(typed.values()), None) if isinstance(typed, dict) else typed


def _from_nanoseconds(nanoseconds: object) -> float | None:
    try:
        return seconds(convert(nanoseconds, float) / 1e9)
    except ValueError:
        return None


# Rows: Phoenix's lists and tables, MLflow's spans, and what the SDK's console exporter prints


def _is_row(fields: Mapping[str, Any]) -> bool:
    return (
        _SPAN_ID in fields
        or ("start_time" in fields and dig(fields.get("context"), "span_id") is not None)
        or ("start_time_unix_nano" in fields and "span_id" in fields)
    )


def _from_row(row: Mapping[str, Any], session: str | None = None) -> Span:
    def first(*names: str) -> Any:
        values = (row[name] if name in row else dig(row, *name.split(".")) for name in names)
        return next((each for each in values if not _is_blank(each)), None)

    attributes: dict[str, Any] = {}
    _flatten("", row.get("attributes"), attributes)
    for name, value in row.items():
        if str(name).startswith(_COLUMN):
            _flatten(name.removeprefix(_COLUMN), value, attributes)
    if kind := text(first("span_kind")):
        attributes.setdefault("openinference.span.kind", kind)
    if session is not None:
        attributes.setdefault("gen_ai.conversation.id", session)
    start, end = (
        _time(first(f"{each}_time", f"{each}_time_unix_nano")) for each in ("start", "end")
    )
    return span_of(
        (
            first("context.trace_id", "trace_id"),
            first(_SPAN_ID, "span_id"),
            first("parent_id", "parent_span_id"),
        ),
        row.get("name"),
        (start, end),
        attributes,
        first("status_message", "status.message", "status.description"),
        has_failed=first("status_code", "status.code", "status.status_code") in _ERROR_CODES,
    )


def _flatten(name: str, value: Any, attributes: dict[str, Any]) -> None:
    """Phoenix nests what was sent under dotted names."""
    prefix = name and f"{name}."
    if isinstance(value, dict) and not _is_whole(name):
        for key, each in value.items():
            _flatten(f"{prefix}{key}", each, attributes)
    elif isinstance(value, list) and name.startswith("llm."):
        for at, each in enumerate(value):
            _flatten(f"{prefix}{at}", each, attributes)
    elif not _is_blank(value) and is_wanted(name):
        attributes[name] = value


def _is_whole(name: str) -> bool:
    return name in mlflow.ATTRIBUTES or name.endswith((".value", ".json_schema", ".arguments"))


def _is_blank(value: object) -> bool:
    if isinstance(value, float | str):
        return value != value or value in _BLANKS
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _time(stamp: object) -> float | None:
    """A number is in seconds, or in thousandths, millionths or billionths of one."""
    if isinstance(stamp, str) and stamp.isdecimal():
        return _from_nanoseconds(stamp)
    if isinstance(stamp, int | float) and 0 < stamp < 10**20:
        while stamp >= _LAST_SECOND:
            stamp /= 1000
    return seconds(stamp)


# MLflow's traces, by themselves or as rows of `search_traces`


def _is_trace(fields: Mapping[str, Any]) -> bool:
    if "info" in fields:
        return isinstance(field(fields.get("data"), "spans"), list)
    return "spans" in fields and "trace_metadata" in fields


def _from_trace(trace: Mapping[str, Any]) -> Iterator[Span]:
    info = own_fields(trace.get("info", trace))
    metadata = info.get("trace_metadata") or info.get("request_metadata")
    session = text(dig(metadata, "mlflow.trace.session"))
    rows = listed(dig(trace, "data", "spans") or trace.get("spans"))
    spans = [_from_row(own_fields(row), session) for row in rows]
    yield from spans
    if beyond := _beyond(spans, mlflow.counts_in(dig(metadata, "mlflow.trace.tokenUsage"))):
        ids = (info.get("trace_id") or info.get("request_id"), "total", None)
        at = max((span.end for span in spans if span.end), default=_time(info.get("request_time")))
        beyond |= {"gen_ai.operation.name": REMAINDER, "gen_ai.conversation.id": session}
        yield span_of(ids, None, (at, at), beyond, None, has_failed=False)


def _beyond(spans: list[Span], total: dict[str, Any]) -> dict[str, Any]:
    """What a trace's total has that none of its innermost spans with counts has."""
    parents, outer = {span.id: span.parent for span in spans}, set()
    counted = [span for span in spans if span.has_counts]
    for span in counted:
        above = span.parent
        while above is not None and above not in outer:
            outer.add(above)
            above = parents.get(above)
    shown = [span.counts() for span in counted if span.id not in outer]
    stated = Span("", "total", None, None, None, False, total, {}).counts()
    prompt = (stated.prompt or 0) - sum(each.prompt or 0 for each in shown)
    output = (stated.output or 0) - sum(each.output or 0 for each in shown)
    read = (stated.cache_read or 0) - sum(each.cache_read or 0 for each in shown)
    if min(prompt, output) < 0 or not prompt + output:
        return {}
    counts = {"input": prompt, "output": output, "cache_read_input": min(max(read, 0), prompt)}
    return {f"gen_ai.usage.{name}_tokens": count for name, count in counts.items()}
