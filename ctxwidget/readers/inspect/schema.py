"""The parts of a log that are read. All else is skipped unparsed."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from ...providers.fields import Count, Dollars, Total

_Schema = TypeVar("_Schema")
# Python writes these, and they are no JSON: NaN, infinities and halves of surrogate pairs.
_CONSTANT = re.compile(rb"NaN|Infinity|-Infinity")
_ESCAPE = re.compile(rb"(\\ud[89ab]..\\ud[c-f]..|\\\\)|\\ud[89a-f]..", re.IGNORECASE)


class _Part(msgspec.Struct, gc=False):
    pass


class Counts(_Part):
    input_tokens: Total | None = None
    input_tokens_cache_read: Total | None = None
    input_tokens_cache_write: Total | None = None
    output_tokens: Total | None = None
    reasoning_tokens: Total | None = None
    total_tokens: Total | None = None
    total_cost: Dollars | None = None


class ToolCall(_Part):
    id: str | None = None
    function: str | None = None
    arguments: Any = None


class Message(_Part):
    role: str = "user"
    content: str | list[dict[str, Any]] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | list[str] | None = None
    function: str | None = None
    error: Any = None
    metadata: dict[str, Any] | None = None


class Opening(_Part):
    role: Any = None
    content: Raw = Raw()


class Choice(_Part):
    message: Message | None = None
    stop_reason: str | None = None


class Output(_Part):
    model: str | None = None
    choices: list[Choice] | None = None
    usage: Counts | None = None
    input_context_tokens: Count | None = None
    error: str | None = None


class Config(_Part):
    batch: Any = None


class Event(_Part):
    """Any type of event. A field whose shape differs between types is left raw or untyped."""

    event: str = ""
    uuid: str | None = None
    span_id: str | None = None
    timestamp: Any = None
    completed: Any = None
    pending: bool | None = None
    # Of a span, a step, a tool or a subtask.
    id: Any = None
    parent_id: str | None = None
    type: Any = None
    name: Any = None
    action: Any = None
    function: Any = None
    events: "list[Event] | None" = None
    # Of a model's call.
    model: Any = None
    role: Any = None
    origin: Any = None
    utility: Any = None
    cache: Any = None
    error: Any = None
    input: Raw = Raw()
    input_refs: list[tuple[Count, Count]] | None = None
    tools: Raw = Raw()
    config: Raw = Raw()
    output: Raw = Raw()
    call: Raw = Raw()
    # Of a compaction.
    tokens_before: Count | None = None
    tokens_after: Count | None = None
    metadata: dict[str, Any] | None = None


class Score(_Part):
    value: Any = None


class Limit(_Part):
    type: str | None = None


class Pool(_Part):
    messages: list[Raw] = []


class Transcript(_Part):
    """Where the earliest logs keep events and attachments."""

    events: list[Event] = []
    content: dict[str, str] = {}


class Sample(_Part):
    id: str | int
    epoch: int = 1
    uuid: str | None = None
    completed_at: Any = None
    metadata: dict[str, Any] | None = None
    scores: dict[str, Score] | None = None
    error: _Part | None = None
    error_retries: list[_Part] | None = None
    limit: Limit | None = None
    model_usage: dict[str, Counts] | None = None
    events: list[Event] | None = None
    events_data: Pool | None = None
    attachments: dict[str, str] | None = None
    transcript: Transcript | None = None


class Scorer(_Part):
    name: str | None = None


class Shard(_Part):
    shard: str
    log: str


class Shards(_Part):
    ledger: list[Shard] = []


class Eval(_Part):
    task: str
    model: str | None = None
    task_args: dict[str, Any] | None = None
    model_generate_config: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    scorers: list[Scorer] | None = None
    shards: Shards | None = None


class Step(_Part):
    solver: str = ""
    params: dict[str, Any] | None = None
    params_passed: dict[str, Any] | None = None


class Plan(_Part):
    steps: list[Step] = []
    config: dict[str, Any] | None = None


class Header(_Part):
    eval: Eval
    plan: Plan | None = None
    status: str = "started"


def parse(data: bytes, schema: type[_Schema], where: str) -> _Schema:
    """Raises a `ValueError` that begins with `where`."""
    try:
        for mend in (_without_constants, _without_half_pairs):
            try:
                return msgspec.json.decode(data, type=schema, strict=False)
            except msgspec.ValidationError:
                raise
            except msgspec.DecodeError:
                data = mend(data)
        return msgspec.json.decode(data, type=schema, strict=False)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def _without_constants(data: bytes) -> bytes:
    """A word is outside every string if an even number of unescaped quotes come before it."""
    unescaped = data.replace(b"\\\\", b"..").replace(b'\\"', b"..")
    pieces, quotes, start = list[bytes](), 0, 0
    for found in _CONSTANT.finditer(data):
        quotes += unescaped.count(b'"', start, found.start())
        pieces += data[start : found.start()], found[0] if quotes % 2 else b"null"
        start = found.end()
    return b"".join([*pieces, data[start:]])


def _without_half_pairs(data: bytes) -> bytes:
    return _ESCAPE.sub(lambda found: found[1] or rb"\ufffd", data)
