"""The transcript that Claude Code keeps of a session, its subagents' rows included."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ...core import events as ev
from ...core.contents import ItemKind
from ...prompts.sizing import estimate_by_length
from ..decoder import Decoder
from ..fields import field, may_hold_usage
from ..unknown_rows import unknown_row
from .messages import SYNTHETIC_MODEL, Message, MessageSizer, ReusedIds, as_json
from .model_usage import shares
from .transcript_batching import EventBatcher
from .transcript_rows import Boundary, Row, Rows, SubagentFile, parse_row

_OTHER_TYPES = ("summary", "file-history-snapshot", "cost-state")
_NO_PROMPTS = ("<command-name>", "<local-command-")
# Other sources are side calls, such as a title's, whose answers the transcript does not hold.
_CONVERSATION_SOURCES = ("sdk", "repl_main_thread", "agent")
_NO_MESSAGE = Message()


class ClaudeTranscriptDecoder(Decoder):
    format = "claude-transcript"
    venue = "harness"

    def __init__(self) -> None:
        # A subagent's file, opened by itself, is its own main conversation.
        self._root: str | None = None
        self._knows_root = False
        self._sizer = MessageSizer()
        self._ids = ReusedIds()
        self._sidechains: dict[str | None, str] = {}
        self._announced: set[int] = set()
        self._sized: set[str | None] = set()
        self._models: dict[str | None, str] = {}
        # It is told when the copied rows end.
        self._fork: ev.SessionForked | None = None
        self._batcher = EventBatcher()

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict) or not isinstance(event.get("type"), str):
            return isinstance(event, Rows | SubagentFile)
        return "sessionId" in event or "isSidechain" in event or event["type"] in _OTHER_TYPES

    def decode(self, event: object) -> Iterable[ev.Event]:
        if isinstance(event, SubagentFile):
            self._subagent(event)
        elif isinstance(event, Rows):
            if event.is_opened_file and not self._knows_root:
                self._find_root(event.rows)
            self._read(event.rows, is_batching=True)
            # Freed now, their memory is used again while it is still in the processor's cache.
            event.rows.clear()
            if event.is_last:
                self._batcher.release()
        else:
            return self.decode_json(as_json(event))
        return self._batcher.take()

    def decode_json(self, data: bytes) -> Iterable[ev.Event]:
        self._read([parse_row(data)], is_batching=False)
        self._batcher.release()
        return self._batcher.take()

    def _find_root(self, rows: Iterable[Row]) -> None:
        if first := next((row for row in rows if row.is_sidechain is not None), None):
            self._knows_root = True
            self._root = first.agent_id if first.is_sidechain else None

    def _read(self, rows: list[Row], *, is_batching: bool) -> None:
        batcher, root = self._batcher, self._root
        batcher.is_batching = is_batching
        reader_of, writer = _READERS.get, batcher.agent or root
        for row in rows:
            if read := reader_of(row.type):
                agent = row.agent_id or (self._sidechain(row) if row.is_sidechain else root)
                if agent != writer:
                    batcher.release()
                    writer, batcher.agent = agent, None if agent == root else agent
                read(self, row)
        for row in reversed(rows):
            if row.session_id:
                self.session = row.session_id
                break

    def _sidechain(self, row: Row) -> str:
        """Version 1.0 gives subagents no id, so each is known by the first row of its chain."""
        agent = self._sidechains.get(row.parent_uuid) or row.uuid or "sidechain"
        if row.uuid is not None:
            self._sidechains[row.uuid] = agent
        return agent

    def _announcement(self, row: Row) -> None:
        if not (row.query_source or "sdk").startswith(_CONVERSATION_SOURCES):
            return
        at = row.timestamp.timestamp() if row.timestamp else None
        if type(row.id) is str:
            # A retry repeats the id at a later time; a row that is read again repeats both.
            if (digest := hash((row.id, at))) in self._announced:
                return
            self._announced.add(digest)
        self._batcher.announce(row.session_id, at)

    def _assistant(self, row: Row) -> None:
        message, batcher = row.message or _NO_MESSAGE, self._batcher
        if message.model == SYNTHETIC_MODEL:
            if row.is_api_error_message:
                failure = ev.RequestUpdated(
                    id=message.id or row.uuid or "error", outcome="failed", has_final_usage=True
                )
                batcher.add(failure, row.timestamp)
            return
        if row.request_session_id and row.request_session_id != row.session_id:
            self._fork = ev.SessionForked(
                session=row.session_id, origin=row.request_session_id, last_copy=message.id
            )
        elif self._fork is not None:
            self._tell_fork()
        if row.requested_model and row.requested_model != self._models.get(batcher.agent):
            self._state_model(row.requested_model, row)
        self._ids.tell_apart(message, has_ended=message.stop_reason is not None)
        if not batcher.add_to_request(row, message):
            request = message.as_request("cancelled" if row.is_aborted_mid_stream else "completed")
            request.id, request.session = message.id or row.uuid, row.session_id
            batcher.add(request, row.timestamp)
        if self._is_new(row):
            self._sizer.add(message, "assistant", batcher.agent, batcher.items, self.labeller)

    def _user(self, row: Row) -> None:
        message, batcher = row.message or _NO_MESSAGE, self._batcher
        if batcher.agent is None and (opening := _opening(message)) is not None:
            if opening.startswith("<command-name>/clear<"):
                batcher.add(ev.ConversationCleared(id=row.uuid), row.timestamp)
            is_aside = row.is_meta or row.is_compact_summary or row.interrupted_by_cancel
            if not is_aside and not opening.startswith(_NO_PROMPTS):
                batcher.add(ev.TurnStarted(id=row.uuid), row.timestamp)
        if self._is_new(row):
            kind: ItemKind = "summary" if row.is_compact_summary else "user"
            for handing_back in self._sizer.add(message, kind, batcher.agent, batcher.items):
                batcher.add(handing_back, row.timestamp)

    def _attachment(self, row: Row) -> None:
        if row.attachment and row.attachment.identity:
            self._state_model(field(row.attachment.identity, "modelId"), row)
        if row.rendered and self._is_new(row):
            self._batcher.items.append(("system", estimate_by_length(row.rendered), None, 0, ""))

    def _system(self, row: Row) -> None:
        if row.subtype == "compact_boundary":
            sizes = msgspec.structs.asdict(row.compact_metadata or Boundary())
            self._batcher.add(
                ev.CompactionSeen(status="completed", id=row.uuid, **sizes), row.timestamp
            )
        elif (
            field(row.command_run, "command") == "compact"
            and field(row.command_outcome, "kind") == "failed"
        ):
            self._batcher.add(
                ev.CompactionSeen(status="failed", trigger="manual", id=row.uuid), row.timestamp
            )
        elif row.usage and may_hold_usage({"usage": msgspec.json.decode(row.usage)}):
            self._unread(row)

    def _unread(self, row: Row) -> None:
        if self._is_new(row):
            self._batcher.add(unknown_row(row.subtype, row.session_id or self.session), None)

    def _tell_fork(self) -> None:
        if self._fork is not None:
            self._batcher.add(self._fork, None)
        self._fork = None

    def _totals(self, row: Row) -> None:
        self._tell_fork()
        moment = f"{row.start_time}+{row.total_duration}" if row.start_time else None
        table = shares(row.model_usage or {})
        self._batcher.add(
            ev.TotalsReported(session=row.session_id, table=table, id=moment), row.timestamp
        )

    def _subagent(self, file: SubagentFile) -> None:
        call, meta = str(file.meta.tool_use_id), file.meta
        self._sizer.subagents[call] = file.agent
        seen = ev.SubagentSeen(
            agent=file.agent,
            name=meta.agent_type,
            parent=self._sizer.callers.get(call),
            outcome="completed" if meta.finished else None,
        )
        self._batcher.add(seen, file.time)

    def _state_model(self, model: object, row: Row) -> None:
        if self._models.get(self._batcher.agent) != model and isinstance(model, str):
            self._models[self._batcher.agent] = model
            self._batcher.add(ev.ModelStated(model=model), row.timestamp)

    def _is_new(self, row: Row) -> bool:
        if row.uuid in self._sized:
            return row.uuid is None
        self._sized.add(row.uuid)
        return True


_READERS: dict[str | None, Callable[[ClaudeTranscriptDecoder, Any], None]] = {
    "assistant": ClaudeTranscriptDecoder._assistant,
    "user": ClaudeTranscriptDecoder._user,
    "attachment": ClaudeTranscriptDecoder._attachment,
    "api-request": ClaudeTranscriptDecoder._announcement,
    "system": ClaudeTranscriptDecoder._system,
    "cost-state": ClaudeTranscriptDecoder._totals,
    "unread": ClaudeTranscriptDecoder._unread,
}


def _opening(message: Message) -> str | None:
    """How the user's text begins, or `None` for tool results."""
    content = message.content
    if not isinstance(content, list):
        return content or ""
    for block in content:
        if block.tool_use_id is not None or block.type == "tool_result":
            return None
    return str(memoryview(content[0].text)[1:32], errors="ignore") if content else ""
