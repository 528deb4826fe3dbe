"""Claude Code's `--output-format stream-json`, as dicts or as claude-agent-sdk's objects."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from ...core import events as ev
from ...core.records import Outcome
from ..anthropic.decoder import AnthropicDecoder
from ..anthropic.usage import AnthropicUsage
from ..decoder import Decoder
from ..fields import Count, convert, field, seconds
from ..unknown_rows import notices_of_unknown
from .context_usage import is_context_usage, read_context_usage
from .messages import SYNTHETIC_MODEL, Message, MessageSizer, ReusedIds, as_json
from .result import read_result

_SDK_TYPES = {
    "AssistantMessage": "assistant",
    "UserMessage": "user",
    "ResultMessage": "result",
    "StreamEvent": "stream_event",
    "ConversationResetMessage": "conversation_reset",
    "RateLimitEvent": "rate_limit_event",
}
_OWN_TYPES = ("stream_event", "control_response", "conversation_reset", "rate_limit_event")
_SHARED_TYPES = ("system", "assistant", "user", "result")
# The counts in these are estimates, a tool's own data, or said again elsewhere.
_UNBILLED_TYPES = (*_OWN_TYPES, "control_request", "tool_progress")
_UNBILLED_SUBTYPES = (
    "status", "task_started", "task_progress", "task_updated", "task_notification",
    "background_tasks_changed", "thinking_tokens", "api_retry", "informational", "hook_started",
    "hook_progress", "hook_response", "microcompact_boundary",
)  # fmt: skip
_TASK_OUTCOMES: dict[str | None, Outcome] = {"completed": "completed", "failed": "failed"}


class _Line(msgspec.Struct, gc=False):
    uuid: str | None = None
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    subagent_type: str | None = None
    timestamp: Any = None
    written_at: Any = None


class _Boundary(msgspec.Struct, gc=False):
    trigger: str | None = None
    pre_tokens: Count | None = None
    post_tokens: Count | None = None


class _System(msgspec.Struct, gc=False):
    subtype: str | None = None
    model: str | None = None
    status: str | None = None
    compact_result: str | None = None
    compact_metadata: _Boundary | None = None
    tool_use_id: str | None = None
    task_type: str | None = None


class ClaudeStreamDecoder(Decoder):
    format = "claude-stream"
    venue = "harness"

    def __init__(self) -> None:
        self._api = AnthropicDecoder()
        self._sizer = MessageSizer()
        self._ids = ReusedIds()
        self._model: str | None = None
        self._streamed: set[str | None] = set()
        self._announcements: set[str] = set()
        self._is_interrupted = self._expects_summary = False
        self._awaits_result = False
        # The lines that showed work, since one that is repeated shows no more.
        self._work: set[str] = set()
        self._subagent_prompts: dict[str, int | None] = {}

    @classmethod
    def recognises(cls, event: object) -> bool:
        kind = _type_of(event)
        if kind in ("assistant", "user") and isinstance(event, dict) and "message" not in event:
            # Other programs' logs have rows of these types too.
            return "session_id" in event
        if kind in _SHARED_TYPES:
            return field(event, "sessionId") is None and field(event, "isSidechain") is None
        has_envelope = isinstance(event, dict) and {"type", "session_id", "uuid"} <= event.keys()
        return kind in _OWN_TYPES or has_envelope or is_context_usage(event)

    def skips(self, event: Any) -> bool:
        try:
            inner = event["event"] if type(event) is dict else event.event
            return inner["delta"]["type"] != "compaction_delta"  # type: ignore[no-any-return]
        except (AttributeError, KeyError, TypeError):
            return False

    def decode(self, event: object) -> Iterator[ev.Event]:
        kind = _type_of(event)
        if kind is None and not is_context_usage(event):
            yield from notices_of_unknown(event, kind, self.session)
            return
        if kind == "system" and not isinstance(event, dict):
            event = field(event, "data")
        line = convert(event, _Line)
        self.session = line.session_id or self.session
        agent, at = line.parent_tool_use_id, seconds(line.timestamp or line.written_at)
        if agent is not None:
            yield from self._meet(agent, line.subagent_type)
        for decoded in self._decode(kind, event, line):
            decoded.agent, decoded.at = decoded.agent or agent, at
            if isinstance(decoded, ev.RequestUpdated):
                decoded.session = self.session
            if _is_work(decoded) and not self._awaits_result:
                self._awaits_result = line.uuid not in self._work
            if _is_work(decoded) and line.uuid:
                self._work.add(line.uuid)
            yield decoded

    def finish(self) -> Iterator[ev.Event]:
        """Only a result has final output counts, and bills the requests that have no line."""
        if self.is_replay and self._awaits_result:
            self._awaits_result = False
            yield ev.Noticed(kind="no_result", about=self.format, session=self.session)

    def _decode(self, kind: object, event: object, line: _Line) -> Iterable[ev.Event]:
        match kind:
            case "system":
                return self._system(event, line)
            case "stream_event" if line.parent_tool_use_id is None:
                return self._api_event(event)
            case "assistant":
                return self._assistant(event, line)
            case "user":
                return self._user(event, line)
            case "result":
                self._awaits_result = False
                return read_result(event, self.session, self._model)
            case "conversation_reset":
                return [ev.ConversationCleared(id=line.uuid)]
            case "control_response":
                answer = field(field(event, "response"), "response")
                return read_context_usage(answer) if is_context_usage(answer) else ()
        if is_context_usage(event):
            return read_context_usage(event)
        return () if kind in _UNBILLED_TYPES else notices_of_unknown(event, kind, self.session)

    def _system(self, event: object, line: _Line) -> Iterator[ev.Event]:
        system = convert(event, _System)
        match system.subtype:
            case "init":
                yield ev.SessionOpened(id=line.uuid)
                if system.model and self._is_news(line):
                    self._model = system.model
                    yield ev.ModelStated(model=system.model)
            case "status" if system.status == "requesting" and self._is_news(line):
                yield ev.RequestStarted()
            case "status" if system.status == "compacting":
                yield ev.CompactionSeen(status="in_progress", id=line.uuid)
            case "status" if system.compact_result == "failed":
                yield ev.CompactionSeen(status="failed", id=line.uuid)
            case "compact_boundary":
                sizes = msgspec.structs.asdict(system.compact_metadata or _Boundary())
                self._expects_summary = True
                yield ev.CompactionSeen(status="completed", id=line.uuid, **sizes)
            case "task_started" if system.tool_use_id and system.task_type == "local_agent":
                yield from self._meet(system.tool_use_id, line.subagent_type)
            case "task_notification" if system.tool_use_id in self._subagent_prompts:
                outcome = _TASK_OUTCOMES.get(system.status, "cancelled")
                yield ev.SubagentSeen(agent=system.tool_use_id, outcome=outcome)
            case subtype if subtype not in _UNBILLED_SUBTYPES:
                yield from notices_of_unknown(event, f"system/{subtype}", self.session)

    def _is_news(self, line: _Line) -> bool:
        if line.uuid in self._announcements:
            return False
        if line.uuid is not None:
            self._announcements.add(line.uuid)
        return True

    def _meet(self, agent: str, name: str | None) -> Iterator[ev.Event]:
        if agent not in self._subagent_prompts:
            self._subagent_prompts[agent] = None
            self._sizer.subagents[agent] = agent
            yield ev.SubagentSeen(agent=agent, name=name, parent=self._sizer.callers.get(agent))

    def _api_event(self, line: object) -> Iterator[ev.Event]:
        event = field(line, "event")
        kind, delta = field(event, "type"), field(event, "delta")
        if kind == "message_start":
            self._is_interrupted = False
        elif kind == "message_delta" and isinstance(delta, dict) and "stop_reason" in delta:
            # On an interrupt the CLI makes up the end of the stream.
            self._is_interrupted = delta["stop_reason"] is None
        elif kind == "message_stop" and field(line, "abandoned_blocks"):
            self._is_interrupted = True
        for decoded in self._api.decode(event) if kind else ():
            if isinstance(decoded, ev.RequestUpdated):
                self._streamed.add(decoded.id)
                if decoded.outcome and self._is_interrupted:
                    decoded.outcome = "cancelled"
                if decoded.usage and not decoded.usage.total:
                    decoded.usage = None
            yield decoded

    def _assistant(self, event: object, line: _Line) -> Iterator[ev.Event]:
        message, agent = _message_of(event), line.parent_tool_use_id
        if message.model == SYNTHETIC_MODEL:
            if field(event, "is_api_error_message") or field(event, "error"):
                yield ev.RequestUpdated(
                    id=message.id or line.uuid or "error", outcome="failed", has_final_usage=True
                )
            return
        if message.id not in self._streamed:
            # These lines state no stop reason, and all of one answer's have its prompt count.
            self._ids.tell_apart(message, has_ended=True)
            request = message.as_request("cancelled" if field(event, "aborted") else "completed")
            if agent is not None and request.usage is not None:
                self._subagent_prompts[agent] = request.usage.prompt
            yield request if message.id else ev.RequestStarted(**msgspec.structs.asdict(request))
        elif field(event, "aborted"):
            self._is_interrupted |= message.id == self._api.message_id
            yield ev.RequestUpdated(id=message.id, outcome="cancelled")
        if agent is None and self._model is None:
            self._model = message.model
        yield from self._sizer.events(message, "assistant", agent, line.uuid, self.labeller)

    def _user(self, event: object, line: _Line) -> Iterator[ev.Event]:
        message, agent = _message_of(event), line.parent_tool_use_id
        for block in message.blocks():
            if block.tool_use_id in self._sizer.subagents:
                yield from self._last_request(block.tool_use_id, field(event, "tool_use_result"))
        is_summary, self._expects_summary = self._expects_summary and agent is None, False
        yield from self._sizer.events(
            message, "summary" if is_summary else "user", agent, line.uuid
        )

    def _last_request(self, agent: str | None, report: object) -> Iterator[ev.Event]:
        """A foreground subagent's final request has no line; only its parent is told of it."""
        if agent is None or field(report, "usage") is None:
            return
        usage = convert(field(report, "usage"), AnthropicUsage)
        if not usage.is_made_up():
            had_line = usage.counts().prompt == self._subagent_prompts.get(agent)
            yield ev.RequestStarted(
                agent=agent,
                model=convert(field(report, "resolvedModel"), str | None),  # type: ignore[arg-type]
                usage=usage.counts(),
                outcome="completed",
                is_unbilled=had_line,
                awaits_totals=not had_line,
            )


def _is_work(event: ev.Event) -> bool:
    if isinstance(event, ev.RequestUpdated):
        return event.outcome == "completed"
    return isinstance(event, ev.CompactionSeen)


def _type_of(event: object) -> object:
    if isinstance(event, dict):
        return event.get("type")
    if isinstance(field(event, "data"), dict) and field(event, "subtype") is not None:
        return "system"
    return _SDK_TYPES.get(type(event).__name__)


_messages = msgspec.json.Decoder(Message, strict=False)


def _message_of(event: object) -> Message:
    if isinstance(event, dict):
        return _messages.decode(as_json(event.get("message") or {}))
    parts = {name: field(event, name) for name in ("model", "usage", "content")}
    return _messages.decode(as_json({"id": field(event, "message_id"), **parts}))
