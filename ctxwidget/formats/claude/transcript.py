"""The transcript that Claude Code keeps of a session, its subagents' rows included."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ...core import events as ev
from ...core.contents import ItemKind
from ..decoder import Decoder
from ..sizing import estimate_by_length
from ..wire import field
from .messages import SYNTHETIC_MODEL, Contents, Message, as_json
from .model_usage import shares
from .transcript_queue import EventQueue
from .transcript_rows import SUBAGENT_META, Boundary, Row, parse_row

_OTHER_TYPES = ("summary", "file-history-snapshot", "cost-state", SUBAGENT_META)
_NO_PROMPTS = ("<command-name>", "<local-command-")
# Other sources are side calls, such as a title's, whose answers the transcript does not hold.
_CONVERSATION_SOURCES = ("sdk", "repl_main_thread", "agent")
_NO_MESSAGE = Message()


class ClaudeTranscriptDecoder(Decoder):
    """Set `root` to the id of a subagent to read its rows as the main conversation's."""

    format = "claude-transcript"
    venue = "harness"

    def __init__(self) -> None:
        self.root: str | None = None
        self._contents = Contents()
        self._sidechains: dict[str | None, str] = {}
        self._announced: set[int] = set()
        self._sized: set[str | None] = set()
        self._models: dict[str | None, str] = {}
        self._queue = EventQueue()

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict) or not isinstance(event.get("type"), str):
            return False
        return "sessionId" in event or "isSidechain" in event or event["type"] in _OTHER_TYPES

    def decode(self, event: object) -> Iterable[ev.Event]:
        return self.decode_json(as_json(event))

    def decode_json(self, data: bytes) -> Iterable[ev.Event]:
        self._read([parse_row(data)], makes_steps=False)
        return self.flush()

    def decode_rows(self, rows: Iterable[Row]) -> list[ev.Event]:
        """Like `decode`, and quicker. The latest request is held back for its further rows."""
        self._read(rows, makes_steps=True)
        return self._queue.take()

    def flush(self) -> list[ev.Event]:
        """What `decode_rows` held back."""
        self._queue.release()
        return self._queue.take()

    def _read(self, rows: Iterable[Row], *, makes_steps: bool) -> None:
        queue, root = self._queue, self.root
        queue.makes_steps = makes_steps
        reader_of, writer = _READERS.get, queue.agent or root
        for row in rows:
            if read := reader_of(row.type):
                agent = row.agent_id or (self._sidechain(row) if row.is_sidechain else root)
                if agent != writer:
                    queue.release()
                    writer, queue.agent = agent, None if agent == root else agent
                read(self, row)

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
        self._queue.announce(row.session_id, at)

    def _assistant(self, row: Row) -> None:
        message, queue = row.message or _NO_MESSAGE, self._queue
        if message.model == SYNTHETIC_MODEL:
            if row.is_api_error_message:
                failure = ev.RequestUpdated(id=message.id or row.uuid or "error", outcome="failed")
                queue.add(failure, row)
            return
        if row.requested_model and row.requested_model != self._models.get(queue.agent):
            self._state_model(row.requested_model, row)
        if not queue.add_to_step(row, message):
            request = message.as_request("cancelled" if row.is_aborted_mid_stream else "completed")
            request.id, request.session = message.id or row.uuid, row.session_id
            queue.add(request, row)
        if self._is_new(row):
            self._contents.add(message, "assistant", queue.agent, queue.items)

    def _user(self, row: Row) -> None:
        message, queue = row.message or _NO_MESSAGE, self._queue
        if queue.agent is None and (opening := _opening(message)) is not None:
            if opening.startswith("<command-name>/clear<"):
                queue.add(ev.ConversationCleared(id=row.uuid), row)
            is_aside = row.is_meta or row.is_compact_summary or row.interrupted_by_cancel
            if not is_aside and not opening.startswith(_NO_PROMPTS):
                queue.add(ev.TurnStarted(id=row.uuid), row)
        if self._is_new(row):
            kind: ItemKind = "summary" if row.is_compact_summary else "user"
            for handing_back in self._contents.add(message, kind, queue.agent, queue.items):
                queue.add(handing_back, row)

    def _attachment(self, row: Row) -> None:
        if row.attachment and row.attachment.identity:
            self._state_model(field(row.attachment.identity, "modelId"), row)
        if row.rendered and self._is_new(row):
            self._queue.items.append(("system", estimate_by_length(row.rendered), None, 0))

    def _system(self, row: Row) -> None:
        if row.subtype == "compact_boundary":
            sizes = msgspec.structs.asdict(row.compact_metadata or Boundary())
            self._queue.add(ev.CompactionSeen(status="completed", id=row.uuid, **sizes), row)
        elif (
            field(row.command_run, "command") == "compact"
            and field(row.command_outcome, "kind") == "failed"
        ):
            self._queue.add(ev.CompactionSeen(status="failed", trigger="manual", id=row.uuid), row)

    def _totals(self, row: Row) -> None:
        moment = f"{row.start_time}+{row.total_duration}" if row.start_time else None
        table = shares(row.model_usage or {})
        self._queue.add(ev.TotalsReported(session=row.session_id, table=table, id=moment), row)

    def _subagent(self, row: Row) -> None:
        if self._queue.agent is not None:
            call = str(row.tool_use_id)
            self._contents.subagents[call] = self._queue.agent
            seen = ev.SubagentSeen(name=row.agent_type, parent=self._contents.callers.get(call))
            seen.outcome = "completed" if row.finished else None
            self._queue.add(seen, row)

    def _state_model(self, model: object, row: Row) -> None:
        if self._models.get(self._queue.agent) != model and isinstance(model, str):
            self._models[self._queue.agent] = model
            self._queue.add(ev.ModelStated(model=model), row)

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
    SUBAGENT_META: ClaudeTranscriptDecoder._subagent,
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
