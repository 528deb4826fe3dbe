"""A Codex rollout: rows of `timestamp`, `type` and `payload`.

No row marks the start of a request. The model's first item does, and a row of counts ends it.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import Any

import msgspec

from ...core import events as ev
from ...core.records import Outcome, Share, place_name
from ...prompts.labelling import Labeller
from ...prompts.writer import ReplyWriter
from ..fields import convert, field, listed, seconds, text, window
from ..openai.parsers import OpenAIResponsesParser
from ..unknown_rows import notices_of_unknown
from .marks import inheritance_mark, turn_mark
from .terms import ThreadTerms
from .totals import RequestCounts, RunningTotal, ThreadTotal

ROW_TYPES = frozenset(
    ("session_meta", "turn_context", "event_msg", "response_item", "token_usage_record",
     "compacted", "world_state")
)  # fmt: skip
# Other calls, such as a web search, run on the server within one request.
_CLIENT_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
# Codex keeps these for undoing a turn, and never sends them.
_UNSENT = ("ghost_snapshot",)
# Any counts in these are a tool's own data, a limit, or said again elsewhere.
_UNBILLED_EVENTS = (
    "user_message", "item_started", "item_completed", "exec_command_end", "mcp_tool_call_end",
    "dynamic_tool_call_request", "dynamic_tool_call_response", "thread_goal_updated",
    "session_configured", "context_compacted", "raw_response_item", "agent_message",
    "agent_reasoning", "agent_reasoning_raw_content", "patch_apply_end", "web_search_end",
)  # fmt: skip
# A command's result begins with lines that differ at each run, and would hide that it is a repeat.
_RUN_MARKS = re.compile(r"^(Chunk ID|Wall time): \S+", re.MULTILINE)
_HEADER_LENGTH = 200
_PARSER = OpenAIResponsesParser()

Payload = dict[str, Any]


class Rollout:
    def __init__(self, labeller: Labeller | None = None) -> None:
        self._thread, self._labeller = "codex", labeller
        self._ancestors: list[str] = []
        self._terms = ThreadTerms()
        self._total = ThreadTotal()
        self._repeats = _RepeatedRows()
        self._history = ReplyWriter(labeller)
        self._model: str | None = None
        self._has_window = False
        # A turn states its window before it names its model.
        self._next_window: int | None = None
        self._turn: str | None = None
        self._is_in_task = False
        self._is_request_due = False
        # Old versions write a response's items after its counts, when no request is due.
        self._writes_items_late = False
        self._is_in_flight = False
        self._has_had_repeat = False
        self._calls_tool = False
        self._latest_recorded: RequestCounts | None = None
        self._latest_id: str | None = None
        self._may_be_summary = False

    def read(self, row: Payload) -> Iterator[ev.Event]:
        payload = row["payload"]
        if not isinstance(payload, dict) or self._repeats.holds(row):
            return
        at = seconds(row.get("timestamp"))
        try:
            for event in self._read_payload(row.get("type"), payload):
                event.at = at
                yield event
        except ValueError:
            self._is_in_flight = False
            yield ev.RequestStarted(outcome="incomplete", at=at)
            raise

    def _read_payload(self, kind: object, payload: Payload) -> Iterable[ev.Event]:
        match kind, payload.get("type"):
            case "session_meta", _:
                return self._open_session(payload)
            case "turn_context", _:
                self._terms.read(payload)
                return self._state_model(text(payload.get("model")))
            case "event_msg", "thread_settings_applied":
                self._terms.read(payload.get("thread_settings"), is_whole=True)
            case "response_item", _:
                return self._read_item(payload)
            case "token_usage_record", _:
                return self._read_record(payload)
            case "compacted", _:
                return self._compact(payload)
            case "event_msg", "token_count":
                return self._read_count(payload.get("info"))
            case "event_msg", "task_started" | "turn_started":
                self._is_in_task, self._writes_items_late = True, False
                return self._start_turn(payload)
            case "event_msg", "user_message" if not self._is_in_task:
                return self._start_turn(payload)
            case "event_msg", "task_complete" | "turn_complete":
                return self._end_turn(payload, "failed" if payload.get("error") else "completed")
            case "event_msg", "turn_aborted":
                return self._end_turn(payload, "cancelled")
            case "event_msg", name if name not in _UNBILLED_EVENTS:
                return notices_of_unknown(payload, name, self._thread)
            case _ if text(kind) not in ROW_TYPES:
                return notices_of_unknown(payload, kind, self._thread)
        return ()

    def _open_session(self, meta: Payload) -> Iterator[ev.Event]:
        thread, origin = text(meta.get("id")), _origin(meta)
        # A fork's copy of its origin's rows may begin with the origin's own first row.
        if not (thread in self._ancestors and self._total.is_unused):
            if thread and thread != self._thread:
                self._thread, self._latest_recorded = thread, None
                self._ancestors, self._terms = [], ThreadTerms()
                self._total = ThreadTotal() if origin else self._total
                self._total.begin_session()
            self._terms.read(meta)
        if thread and origin and origin != thread:
            self._ancestors.append(origin)
            yield ev.SessionForked(session=thread, origin=origin)
        self._is_in_task = self._is_in_flight = False
        yield ev.SessionOpened()

    def _start_turn(self, payload: Payload) -> Iterator[ev.Event]:
        self._is_request_due = True
        self._is_in_flight = self._calls_tool = self._may_be_summary = False
        self._next_window = window(payload.get("model_context_window"))
        self._turn = text(payload.get("turn_id"))
        yield ev.TurnStarted(id=turn_mark(self._turn, "start"))
        if self._next_window and self._model is None:
            yield ev.CapacityStated(model=None, tokens=self._next_window)

    def _end_turn(self, payload: Payload, outcome: Outcome) -> Iterator[ev.Event]:
        if self._is_in_flight and outcome == "completed":
            yield ev.RequestUpdated(outcome="completed")
        self._is_in_task = self._is_in_flight = self._is_request_due = False
        self._may_be_summary = False
        yield ev.TurnEnded(outcome=outcome, id=turn_mark(text(payload.get("turn_id")), "end"))

    def _state_model(self, model: str | None) -> Iterator[ev.Event]:
        if model and model != self._model:
            self._model, self._has_window = model, False
            yield ev.ModelStated(model=model)
        tokens, self._next_window = self._next_window, None
        yield from self._state_window(tokens)

    def _state_window(self, tokens: int | None) -> Iterator[ev.Event]:
        if tokens and self._next_window is None:
            self._has_window = True
            yield ev.CapacityStated(model=self._model, tokens=tokens)

    def _read_item(self, item: Payload) -> Iterator[ev.Event]:
        kind = text(item.get("type")) or ""
        if kind.endswith("_output"):
            self._is_request_due = True
        elif item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"):
            if self._is_in_flight and self._has_had_repeat:
                # The response before this one had no usage.
                yield ev.RequestUpdated(outcome="completed", calls_tool=self._calls_tool)
                self._is_in_flight = False
            self._writes_items_late |= not (self._is_request_due or self._is_in_flight)
            if not (self._is_in_flight or self._writes_items_late):
                self._is_in_flight, self._has_had_repeat, self._calls_tool = True, False, False
                yield ev.RequestStarted(model=self._model, session=self._thread)
            self._calls_tool |= self._is_in_flight and kind in _CLIENT_CALLS
        yield from self._append([item])

    def _append(self, items: Iterable[object]) -> Iterator[ev.Event]:
        """A rollout's items are those of the Responses API."""
        start = len(self._history.items)
        for item in items:
            if isinstance(item, dict) and item.get("type") not in _UNSENT:
                # An item of an odd shape is left out of the breakdown; no count depends on it.
                with suppress(AttributeError, LookupError, TypeError, ValueError):
                    _PARSER.read_reply(self._history, {"output": [_without_run_marks(item)]})
        if appended := list(self._history.items.rows(start)):
            yield ev.ItemsAppended(items=appended)

    def _read_record(self, record: Payload) -> Iterator[ev.Event]:
        counts = convert(record.get("usage") or {}, RequestCounts)
        total = convert(record.get("thread_token_usage") or {}, RunningTotal)
        is_first = self._total.is_unused
        unseen = self._total.advance(total, counts) if total.size else self._total.add(counts)
        self._latest_recorded = counts
        if unseen is not None:
            model, place = text(record.get("model")) or self._model, self._id_at(total)
            response_id = text(record.get("response_id"))
            terms = copy(self._terms)
            terms.read(record)
            yield from self._bill_unseen(unseen, response_id or place, is_first=is_first)
            request = ev.RequestStarted(id=response_id or place, model=model)
            request.link = place if response_id else None
            yield from self._end_request(request, counts, terms)

    def _read_count(self, info: object) -> Iterator[ev.Event]:
        counts = convert(field(info, "last_token_usage") or {}, RequestCounts)
        total = convert(field(info, "total_token_usage") or {}, RunningTotal)
        is_recorded, is_first = counts == self._latest_recorded, self._total.is_unused
        unseen = None if is_recorded else self._total.advance(total, counts)
        # A repeat may date from before a change of model.
        if unseen is not None or not self._has_window:
            yield from self._state_window(window(field(info, "model_context_window")))
        if unseen is None:
            self._has_had_repeat = True
        else:
            request = ev.RequestStarted(id=self._id_at(total), model=self._model)
            yield from self._bill_unseen(unseen, request.id, is_first=is_first)
            yield from self._end_request(request, counts, self._terms)

    def _id_at(self, total: RunningTotal) -> str | None:
        return place_name(self._thread, total.size) if total.size else None

    def _bill_unseen(
        self, unseen: RunningTotal, mark: str | None, *, is_first: bool
    ) -> Iterator[ev.Event]:
        """The running total is the authority on requests that the file does not show."""
        if unseen.size:
            # A total is priced on the usual terms, so on others it must have no price.
            model = self._model if self._terms == ThreadTerms() else None
            is_inherited = is_first and bool(self._ancestors)
            yield ev.TotalsReported(
                session=self._thread,
                table=[Share(model, unseen.usage())],
                role="inherited" if is_inherited else "part",
                id=inheritance_mark(self._thread) if is_inherited else mark,
            )

    def _end_request(
        self, request: ev.RequestStarted, counts: RequestCounts, terms: ThreadTerms
    ) -> Iterator[ev.Event]:
        if not counts.size:
            return
        request.usage, request.outcome, request.session = counts.usage(), "completed", self._thread
        request.calls_tool, request.seller, request.tier = (
            self._calls_tool,
            terms.seller,
            terms.tier,
        )
        yield request
        self._latest_id, self._may_be_summary = request.id, not self._calls_tool
        self._is_request_due, self._is_in_flight, self._calls_tool = self._calls_tool, False, False

    def _compact(self, payload: Payload) -> Iterator[ev.Event]:
        summary = text(payload.get("message"))
        if named := text(payload.get("compaction_response_id")):
            follows_summary = named == self._latest_id or (
                self._may_be_summary and self._is_unnamed()
            )
        else:
            # A server's compaction leaves no text, and its request may have no row.
            follows_summary = self._may_be_summary and summary is not None
        if follows_summary:
            yield ev.RequestUpdated(id=self._latest_id, is_summary=True)
        mark = turn_mark(self._turn, self._total.size) if self._is_in_task else None
        yield ev.CompactionSeen(status="completed", id=mark or text(payload.get("window_id")))
        self._is_in_flight = self._may_be_summary = False
        self._is_request_due, self._history = True, ReplyWriter(self._labeller)
        fallback = [{"role": "user", "content": summary}]
        yield from self._append(listed(payload.get("replacement_history")) or fallback)

    def _is_unnamed(self) -> bool:
        """Whether the latest request is known only from a `token_count`, which has no id."""
        return self._latest_id is None or self._latest_id.startswith(place_name(self._thread, ""))


def _without_run_marks(item: Payload) -> Payload:
    output = item.get("output")
    if not isinstance(output, str) or (end := output.find("\nOutput:", 0, _HEADER_LENGTH)) < 0:
        return item
    return item | {"output": _RUN_MARKS.sub(r"\1: 0", output[:end]) + output[end:]}


def _origin(meta: Payload) -> str | None:
    """The thread whose history this one began with. A subagent can be given its parent's."""
    spawn = field(field(meta.get("source"), "subagent"), "thread_spawn")
    parent = meta.get("parent_thread_id") or field(spawn, "parent_thread_id")
    return text(meta.get("forked_from_id") or parent)


class _RepeatedRows:
    """A row is a repeat if it equals the one before it, or retraces a session from its start.

    Equal rows elsewhere are not repeats, since old versions give a row nothing but its time.
    """

    def __init__(self) -> None:
        self._rows = array("q")
        self._session_starts: dict[int, int] = {}
        self._retraced = -1

    def holds(self, row: dict[str, object]) -> bool:
        """Whether `row` is a repeat. If not, it is remembered."""
        digest, rows, at = _digest(row), self._rows, self._retraced
        if rows and rows[at] == digest:
            return True
        is_retracing = 0 <= at < len(rows) - 1 and rows[at + 1] == digest
        self._retraced = at + 1 if is_retracing else self._session_starts.get(digest, -1)
        if self._retraced >= 0:
            return True
        if row.get("type") == "session_meta":
            self._session_starts[digest] = len(rows)
        rows.append(digest)
        return False


def _digest(row: dict[str, object]) -> int:
    try:
        return hash(msgspec.json.encode(row))
    except UnicodeError:  # Half of a surrogate pair.
        return hash(repr(row))
