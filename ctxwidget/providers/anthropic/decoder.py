"""Anthropic's Messages API: bodies, stream events and the SDK's objects."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from ...core.caching import CacheUse
from ...core.events import CompactionSeen, Event, RequestStarted, RequestUpdated
from ...core.records import CompactionStatus
from ..decoder import Decoder
from ..fields import LINE_END, convert, field
from ..model_lists import ModelList
from .parser import AnthropicParser
from .usage import SERVER_TOOL_BLOCKS, TURN_GOES_ON, AnthropicUsage, compaction_mark, seller_of

_SEQUELS = (
    "content_block_start", "content_block_delta", "content_block_stop", "message_delta",
    "message_stop", "ping", "error",
)  # fmt: skip
# What the SDK's `messages.stream()` helper adds between the API's own events.
_HELPER_ECHOES = ("text", "input_json", "thinking", "citation", "signature")
# A refusal in these categories, or in none, is not charged if it comes before any output.
_FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")
# A container is paid for by time.
_CONTAINER_BLOCKS = ("bash_code_execution_tool_result", "text_editor_code_execution_tool_result")
_MISS_CAUSES = {
    "model_changed": "model_changed",
    "system_changed": "system_changed",
    "tools_changed": "tools_changed",
    "messages_changed": "history_edited",
}
_DELTA_LINE = b"event: content_block_delta\n"
_DATA_START = len(_DELTA_LINE)
_TELLING = re.compile(rb'"(?:message|content_block_st|compaction_delta|error)')


class _Block(msgspec.Struct, gc=False):
    type: str | None = None
    content: Any = None
    signature: Any = None
    encrypted_content: Any = None
    trigger: Any = None
    declined_by: Any = msgspec.field(default=None, name="from")
    from_: Any = None  # as the SDK spells it

    def holds_summary(self) -> bool:
        return self.content is not None or bool(self.signature or self.encrypted_content)


class _Edits(msgspec.Struct, gc=False):
    applied_edits: list[Any] | None = None


class _Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    stop_details: Any = None
    usage: AnthropicUsage | None = None
    context_management: _Edits | None = None
    diagnostics: Any = None


class _Stop(msgspec.Struct, gc=False):
    stop_reason: str | None = None
    stop_details: Any = None


class _Delta(msgspec.Struct, gc=False):
    delta: _Stop | None = None
    usage: AnthropicUsage | None = None
    context_management: _Edits | None = None


class AnthropicDecoder(Decoder):
    format = "anthropic"
    paths = (
        "/v1/messages", ":rawPredict", ":streamRawPredict", "/invoke",
        "/invoke-with-response-stream",
    )  # fmt: skip
    parser = AnthropicParser()
    overflow_wordings = (
        r"prompt is too long: {prompt} tokens",
        r"tokens > {window} maximum",
        r"exceed context limit: {prompt} \+ \d+ > {window}",  # counting max_tokens
    )
    # Vertex AI charges more for Claude in a chosen region.
    regional_url = r"/locations/(?!global/)([\w-]+)/publishers/anthropic/"
    model_lists = (ModelList(r"/v1/models(/[^/]+)?", ("max_input_tokens",)),)

    def __init__(self) -> None:
        self.message_id: str | None = None
        self._is_open = False
        self._has_final_usage = self._has_stop_reason = False
        self._has_summary: bool | None = None
        self._compactions = 0
        self._waived: list[str | None] = []

    @classmethod
    def recognises(cls, event: object) -> bool:
        kind = field(event, "type")
        if kind == "error":
            is_typed = isinstance(field(field(event, "error"), "type"), str)
            return is_typed and field(event, "sequence_number") is None
        if kind is None:
            return field(event, "stop_reason") is not None and field(event, "role") == "assistant"
        return kind in ("message", "message_start") or kind in _SEQUELS

    @classmethod
    def continues(cls, event: object) -> bool:
        return field(event, "type") in _SEQUELS

    def skips(self, event: Any) -> bool:
        try:
            if type(event) is dict:
                if event["type"] == "content_block_delta":
                    return event["delta"]["type"] != "compaction_delta"  # type: ignore[no-any-return]
                return False
            if event.type == "content_block_delta":
                return event.delta.type != "compaction_delta"  # type: ignore[no-any-return]
            return event.type in _HELPER_ECHOES and hasattr(event, "snapshot")
        except (AttributeError, KeyError, TypeError):
            return False

    def skips_bytes(self, data: bytes) -> bool:
        if data[:_DATA_START] == _DELTA_LINE and data.find(LINE_END, _DATA_START) == len(data) - 2:
            # One delta alone, as nearly every chunk is. Only the first of a summary tells anything.
            return self._has_summary is not False
        return _TELLING.search(data) is None

    def decode(self, event: object) -> Iterable[Event]:
        match field(event, "type"):
            case "message" | None if self.recognises(event):
                return self._whole(convert(event, _Message))
            case "message_start":
                return self._start(convert(field(event, "message"), _Message))
            case "content_block_start":
                return self._start_block(convert(field(event, "content_block"), _Block))
            case "content_block_delta" if self._has_summary is False:
                self._has_summary = convert(field(event, "delta"), _Block).holds_summary()
            case "content_block_stop":
                return self._end_compaction("completed" if self._has_summary else "failed")
            case "message_delta":
                return self._delta(convert(event, _Delta))
            case "message_stop":
                return self._stop()
            case "error" if self.recognises(event):
                return self._error()
        return ()

    def _whole(self, message: _Message) -> Iterator[Event]:
        started = self._begin(message)
        started.outcome = "incomplete" if _is_programmatic_call(message) else "completed"
        self._is_open = False
        yield started
        for block in message.content or ():
            if block.type == "compaction":
                yield self._compaction("completed" if block.holds_summary() else "failed")

    def _start(self, message: _Message) -> Iterator[Event]:
        yield self._begin(message)

    def _begin(self, message: _Message) -> RequestStarted:
        if message.id is None or message.id != self.message_id or not self._is_open:
            self._has_final_usage = self._has_stop_reason = False
            self._has_summary, self._compactions, self._waived = None, 0, []
        self.message_id, self._is_open = message.id, True
        kinds = {block.type for block in message.content or ()}
        started = RequestStarted(
            id=message.id,
            model=message.model,
            seller=seller_of(message.id),
            is_sum=not kinds.isdisjoint(SERVER_TOOL_BLOCKS),
            calls_tool="tool_use" in kinds,
            has_final_usage=_is_programmatic_call(message),
            cache_use=_diagnosis(message.diagnostics),
        )
        usage = None if _is_programmatic_call(message) else message.usage
        for block in message.content or ():
            self._note_fallback(block)
        _describe(started, usage, message, message.context_management, self._waived)
        if not kinds.isdisjoint(_CONTAINER_BLOCKS):
            started.itemised = {**(started.itemised or {}), "side_charges": 1}
        return started

    def _note_fallback(self, block: _Block) -> None:
        if block.type == "fallback" and _is_free_refusal(block.trigger):
            self._waived.append(field(block.declined_by or block.from_, "model"))

    def _start_block(self, block: _Block) -> Iterator[Event]:
        self._note_fallback(block)
        if block.type == "tool_use":
            yield RequestUpdated(id=self.message_id, calls_tool=True)
        elif block.type in SERVER_TOOL_BLOCKS:
            yield RequestUpdated(id=self.message_id, is_sum=True)
        elif block.type in _CONTAINER_BLOCKS:
            yield RequestUpdated(id=self.message_id, itemised={"side_charges": 1})
        elif block.type == "compaction" and self._has_summary is None:
            self._has_summary = block.holds_summary()
            yield self._compaction("in_progress")

    def _end_compaction(self, status: CompactionStatus) -> Iterator[Event]:
        if self._has_summary is not None:
            self._has_summary = None
            yield self._compaction(status)

    def _compaction(self, status: CompactionStatus) -> CompactionSeen:
        step = "begun" if status == "in_progress" else "ended"
        mark_id = compaction_mark(self.message_id, self._compactions, step)
        self._compactions += step == "ended"
        return CompactionSeen(status=status, is_inline=True, id=mark_id)

    def _delta(self, event: _Delta) -> Iterator[Event]:
        if event.usage is not None and event.usage.output_tokens is not None:
            self._has_final_usage = True
        update = RequestUpdated(id=self.message_id, has_final_usage=self._has_final_usage)
        stop = event.delta or _Stop()
        self._has_stop_reason |= stop.stop_reason is not None
        _describe(update, event.usage, stop, event.context_management, self._waived)
        yield update

    def _stop(self) -> Iterator[Event]:
        self._is_open = False
        yield from self._end_compaction("failed")
        if self._has_final_usage:
            yield RequestUpdated(id=self.message_id, outcome="completed")
        else:
            hint = "no_usage" if self._has_stop_reason else None
            yield RequestUpdated(id=self.message_id, outcome="incomplete", hint=hint)

    def _error(self) -> Iterator[Event]:
        yield from self._end_compaction("failed")
        if self._is_open:
            yield RequestUpdated(id=self.message_id, outcome="failed")
        else:
            self.message_id = None
            yield RequestStarted(outcome="failed", has_final_usage=True)
        self._is_open = self._has_final_usage = False


def _describe(
    update: RequestUpdated,
    usage: AnthropicUsage | None,
    stop: _Message | _Stop,
    edits: _Edits | None,
    waived: list[str | None],
) -> None:
    if usage is not None:
        update.usage, update.passes = usage.counts(), usage.passes(waived)
        update.is_sum |= usage.ran_server_tools()
        usage.add_charges(update)
        if usage.output_tokens == 0 and _is_free_refusal(stop.stop_details):
            _waive_last_pass(update)
    update.calls_tool |= stop.stop_reason in TURN_GOES_ON
    update.is_summary = stop.stop_reason == "compaction"
    if edits and edits.applied_edits:
        update.hint = "context_edited"


def _diagnosis(diagnostics: object) -> CacheUse | None:
    cause = _MISS_CAUSES.get(str(field(field(diagnostics, "cache_miss_reason"), "type")))
    return CacheUse(miss_cause=cause) if cause else None


def _is_free_refusal(details: object) -> bool:
    return field(details, "type") == "refusal" and field(details, "category") in _FREE_REFUSALS


def _waive_last_pass(update: RequestUpdated) -> None:
    if len(update.passes) > 1:
        *earlier, last = update.passes
        update.passes = [*earlier, msgspec.structs.replace(last, is_free=True)]
    else:
        update.cost = 0.0


def _is_programmatic_call(message: _Message) -> bool:
    """Code that the model wrote earlier calls a tool. Nothing is sampled, so the counts are 0."""
    return message.stop_reason == "tool_use" and bool(message.usage and message.usage.is_made_up())
