"""The OpenAI Responses API, over HTTP or WebSocket."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ...core.caching import CacheUse
from ...core.events import CompactionSeen, Event, Pass, RequestUpdated
from ...core.recent import Recent
from ...core.records import Outcome
from ...core.usage import Usage
from ..charges import unusual
from ..counts import Inclusive, gateway_cost
from ..decoder import ApiDecoder
from ..fields import LINE_END, Count, convert, field, listed, own_fields, text
from .charges import REGIONAL_URL, drawing_in, response_items, seller_of
from .parsers import OpenAIResponsesParser, cache_seconds, has_fixed_cache

_OBJECTS = ("response", "response.compaction")
_OPENINGS = ("response.created", "response.queued", "response.in_progress")
# An incomplete response stopped at a limit, and its usage is real.
_OUTCOMES: dict[str | None, Outcome] = {
    "completed": "completed",
    "incomplete": "completed",
    "failed": "failed",
    "cancelled": "cancelled",
}
_DELTAS = frozenset(
    f"response.{subject}.delta"
    for subject in (
        "output_text", "reasoning_text", "reasoning_summary_text", "refusal",
        "function_call_arguments", "custom_tool_call_input", "mcp_call_arguments",
        "code_interpreter_call_code", "shell_call_command", "shell_call_output_content", "audio",
        "audio.transcript",
    )
)  # fmt: skip
_CLIENT_CALLS = frozenset(
    ("function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call",
     "apply_patch_call", "tool_search_call", "mcp_approval_request", "client_call")
)  # fmt: skip
# Each of the other changes that it can name is of a setting, such as the cache key.
_MISS_CAUSES: dict[str | None, str] = {
    "model_changed": "model_changed",
    "tools_changed": "tools_changed",
    "input_changed": "history_edited",
    "context_compacted": "compaction",
}
# The Agents SDK makes up Responses events for other APIs, all with this id.
_PLACEHOLDER_ID = "__fake_id__"
_TEXT_LINE = b"event: response.output_text.delta\n"
_DATA_START = len(_TEXT_LINE)
_OTHER_THAN_DELTA = re.compile(rb'"type"\s*:\s*"(?![\w.]+\.delta")')


class _InputDetails(msgspec.Struct):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None


class _OutputDetails(msgspec.Struct):
    reasoning_tokens: Count | None = None


class _Usage(msgspec.Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    total_tokens: Count | None = None
    input_tokens_details: _InputDetails | None = None
    output_tokens_details: _OutputDetails | None = None


class OpenAIResponsesDecoder(ApiDecoder):
    format = "openai-responses"
    paths = ("/responses", "/responses/compact")
    parser = OpenAIResponsesParser()
    sequel_path = r"/responses/([^/]+)(?:/cancel)?$"
    regional_url = REGIONAL_URL
    overflow_wordings = (r"input exceeds the context window",)

    def __init__(self) -> None:
        super().__init__()
        # Copilot changes the id in every event, so a request is known by the first of them.
        self._first_ids: Recent[str | None, str | None] = Recent()
        self._streaming_id: str | None = None
        self._is_streaming = False
        self._streamed_items: list[str] = []
        self._is_compacting = False

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(_unwrapped(event))
        kind = fields.get("type")
        if kind == "error":
            return "sequence_number" in fields or "param" in fields
        if isinstance(kind, str):
            return kind.startswith("response.")
        return fields.get("object") in _OBJECTS

    @classmethod
    def continues(cls, event: object) -> bool:
        kind = text(own_fields(_unwrapped(event)).get("type"))
        return kind is not None and kind not in _OPENINGS

    def skips(self, event: Any) -> bool:
        try:
            return (event if type(event) is dict else event.__dict__)["type"] in _DELTAS
        except (AttributeError, KeyError, TypeError):
            return False

    def skips_bytes(self, data: bytes) -> bool:
        if data[:_DATA_START] == _TEXT_LINE and data.find(LINE_END, _DATA_START) == len(data) - 2:
            return True
        return data.find(b'.delta"') >= 0 and not _OTHER_THAN_DELTA.search(data)

    def finish(self) -> Iterator[Event]:
        self._is_streaming = False
        yield from self._abandon_compaction()

    def _read(self, event: object) -> Iterator[Event]:
        event = _unwrapped(event)
        kind = text(field(event, "type"))
        response = field(event, "response")
        if kind is None and field(event, "object") in _OBJECTS:
            yield from self._read_whole(event)
        elif kind == "error" or (kind is None and field(event, "error")):
            yield from self._abandon_compaction()
            yield self._failure(self._streaming_id)
        elif kind is None or not kind.startswith("response."):
            return
        elif kind in _OPENINGS:
            yield from self._open(response, is_first=kind == "response.created")
        elif kind.startswith("response.output_item."):
            yield from self._read_item(field(event, "item"), is_done=kind.endswith(".done"))
        elif response is not None:
            status = field(response, "status") if kind == "response.done" else kind.split(".")[1]
            if outcome := _OUTCOMES.get(text(status)):
                yield from self._end_stream(response, outcome)

    def _open(self, response: object, *, is_first: bool) -> Iterator[Event]:
        if self._is_streaming and not is_first:
            return
        yield from self._abandon_compaction()
        self._streaming_id = response_id = _id_of(response)
        self._first_ids[response_id] = response_id
        self._is_streaming, self._is_open = True, False
        self._streamed_items = []
        yield self._announce(response, response_id)

    def _read_item(self, item: object, *, is_done: bool) -> Iterator[Event]:
        kind = _kind_of(item)
        if kind and is_done:
            self._streamed_items.append(kind)
        elif kind == "compaction" and not self._is_compacting:
            self._is_compacting = True
            yield CompactionSeen(status="in_progress", id=_mark(self._streaming_id, "compacting"))

    def _end_stream(self, response: object, outcome: Outcome) -> Iterator[Event]:
        wire_id = _id_of(response)
        if wire_id not in self._first_ids and self._is_streaming:
            self._first_ids[wire_id] = self._streaming_id
        response_id = self._first_ids.get(wire_id, wire_id)
        items = _item_kinds(response)
        if self._is_streaming and response_id == self._streaming_id:
            # Some servers leave out of the last event the items that they have streamed.
            items = items or self._streamed_items
            self._is_streaming, self._is_open = False, True
        else:
            self._is_open = False
        yield from self._end(response, response_id, outcome, items)

    def _read_whole(self, response: object) -> Iterator[Event]:
        wire_id = _id_of(response)
        response_id = wire_id and self._first_ids.get(wire_id, wire_id)
        status = text(field(response, "status")) or "completed"
        self._is_open = False
        if field(response, "object") == "response.compaction":
            yield from self._end(response, response_id, "completed", ["compaction"])
        elif outcome := _OUTCOMES.get(status):
            yield from self._end(response, response_id, outcome, _item_kinds(response))
        else:
            yield self._announce(response, response_id)
            yield self._news(id=response_id, outcome="incomplete", hint="background")

    def _announce(self, response: object, response_id: str | None) -> RequestUpdated:
        at = self._time(field(response, "created_at"))
        return self._news(id=response_id, model=text(field(response, "model")), at=at)

    def _end(
        self, response: object, response_id: str | None, outcome: Outcome, items: Sequence[str]
    ) -> Iterator[Event]:
        if not self._is_open:
            yield self._announce(response, response_id)
        stated = field(response, "usage")
        usage = response_usage(stated)
        at = self._time(field(response, "completed_at") or field(response, "created_at"))
        has_compacted = "compaction" in items
        goes_on = has_compacted and items[-1] != "compaction"
        compaction = CompactionSeen(
            status="completed", is_inline=goes_on, id=_mark(response_id, "compacted"), at=at
        )
        if goes_on:
            yield compaction
        answered = {kind.removesuffix("_output") for kind in items if kind.endswith("_output")}
        client_calls = _CLIENT_CALLS.intersection(items) - answered
        ran_tools = any(kind.endswith("_call") and kind not in client_calls for kind in items)
        drawing = drawing_in(response)
        yield self._news(
            id=response_id,
            model=text(field(response, "model")),
            usage=usage,
            passes=[drawing, Pass("answer", usage, is_sum=True)] if drawing and usage else (),
            # Nothing says which passes the usage then covers; it is at least the last one.
            is_sum=ran_tools or goes_on,
            is_summary=set(items) == {"compaction"},
            calls_tool=bool(client_calls),
            outcome=outcome,
            hint="",
            has_final_usage=usage is not None and outcome != "completed",
            cost=gateway_cost(stated) if stated else None,
            seller=seller_of(response),
            # Earlier events give the tier that was asked for, which may not be the one served.
            tier=unusual(field(response, "service_tier")),
            itemised=response_items(response, items),
            cache_use=_cache_use(response),
            at=at,
        )
        if not has_compacted:
            yield from self._abandon_compaction()
        elif not goes_on:
            yield compaction
        self._is_compacting = False

    def _abandon_compaction(self) -> Iterator[Event]:
        if self._is_compacting:
            self._is_compacting = False
            yield CompactionSeen(status="failed", id=_mark(self._streaming_id, "compacted"))


def _unwrapped(event: object) -> object:
    """The Agents SDK wraps each event of the API in one of its own."""
    fields = own_fields(event)
    return fields.get("data") if fields.get("type") == "raw_response_event" else event


def _id_of(response: object) -> str | None:
    response_id = text(field(response, "id"))
    return None if response_id == _PLACEHOLDER_ID else response_id


def _mark(response_id: str | None, stage: str) -> str | None:
    return response_id and f"{response_id}:{stage}"


def _item_kinds(response: object) -> list[str]:
    return list(filter(None, map(_kind_of, listed(field(response, "output")))))


def _kind_of(item: object) -> str | None:
    """An item's type. A call that says who runs it, as a video's does, is known by that instead."""
    kind, runner = text(field(item, "type")), field(item, "execution")
    is_call = kind is not None and kind.endswith("_call")
    return f"{runner}_call" if is_call and runner in ("client", "server") else kind


def _cache_use(response: object) -> CacheUse:
    reason = text(field(field(response, "prompt_cache_diagnostics"), "reason"))
    cause = _MISS_CAUSES.get(
        reason, "settings_changed" if reason and reason.endswith("_changed") else None
    )
    return CacheUse(cache_seconds(response), has_fixed_cache(response), cause)


def response_usage(stated: object) -> Usage | None:
    usage = convert(stated or {}, _Usage)
    cache = usage.input_tokens_details or _InputDetails()
    reasoning = (usage.output_tokens_details or _OutputDetails()).reasoning_tokens
    return Inclusive(
        usage.input_tokens,
        cache.cached_tokens,
        cache.cache_write_tokens,
        usage.output_tokens,
        reasoning,
        usage.total_tokens,
    ).usage()
