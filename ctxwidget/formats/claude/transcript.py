"""The transcript that Claude Code keeps of a session, its subagents' rows included.

A request is spread over several rows: its announcement, one for each block of the answer, and what
is appended before the next. Rows that are decoded together are folded into one event for the
request, which leaves the same records at a third of the cost.
"""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ...core import events as ev
from ...core.contents import ItemFields, ItemKind
from ..decoder import Decoder
from ..sizing import estimate_by_length
from ..wire import field
from .messages import SYNTHETIC_MODEL, Contents, Message, as_json
from .model_usage import shares
from .transcript_rows import SUBAGENT_META, Boundary, RareRow, Row, parse_row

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
        self._events: list[ev.Event] = []
        self._agent: str | None = None
        self._items: list[ItemFields] = []
        # The event that later rows may still be folded into, while no other comes between.
        self._request: ev.RequestUpdated | None = None
        self._answer = _NO_MESSAGE

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict) or not isinstance(event.get("type"), str):
            return False
        return "sessionId" in event or "isSidechain" in event or event["type"] in _OTHER_TYPES

    def decode(self, event: object) -> Iterable[ev.Event]:
        return self.decode_json(as_json(event))

    def decode_json(self, data: bytes) -> Iterable[ev.Event]:
        return self.decode_rows([parse_row(data)])

    def decode_rows(self, rows: Iterable[Row]) -> list[ev.Event]:
        self._events = []
        reader_of, writer = _READERS.get, self._agent or self.root
        for row in rows:
            if read := reader_of(row.type):
                agent = row.agent_id or (self._sidechain(row) if row.is_sidechain else self.root)
                if agent != writer:
                    self._flush()
                    writer, self._agent = agent, None if agent == self.root else agent
                read(self, row)
        self._flush()
        return self._events

    def _flush(self) -> None:
        self._request = None
        if self._items:
            self._events.append(ev.ItemsAppended(items=self._items, agent=self._agent))
            self._items = []

    def _emit(self, event: ev.Event, row: Row) -> None:
        self._flush()
        event.agent = event.agent or self._agent
        event.at = row.timestamp.timestamp() if row.timestamp else None
        self._events.append(event)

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
        self._request = ev.RequestStarted(
            agent=self._agent, at=at, session=row.session_id, items=self._items
        )
        self._events.append(self._request)
        self._items = []

    def _assistant(self, row: Row) -> None:
        message = row.message or _NO_MESSAGE
        message_id = message.id or row.uuid
        if message.model == SYNTHETIC_MODEL:
            if row.is_api_error_message:
                self._emit(ev.RequestUpdated(id=message_id or "error", outcome="failed"), row)
            return
        if row.requested_model and row.requested_model != self._models.get(self._agent):
            self._state_model(row.requested_model, row)
        earlier = self._request
        if not (earlier and earlier.id == message_id and self._fold(row, message, earlier)):
            self._begin_answer(row, message, message_id)
        self._answer = message
        if self._is_new(row):
            self._contents.add(message, "assistant", self._agent, self._items)

    def _begin_answer(self, row: Row, message: Message, message_id: str | None) -> None:
        request = self._request
        at = row.timestamp.timestamp() if row.timestamp else None
        if type(request) is ev.RequestStarted and message_id and not self._items:
            self._events.pop()
            started_at, items = request.at, request.items
        else:
            started_at, items, self._items = at, self._items, []
        request = self._request = ev.RequestUpdated(
            agent=self._agent,
            at=at,
            id=message_id,
            model=message.model,
            outcome="cancelled" if row.is_aborted_mid_stream else "completed",
            session=row.session_id,
            started_at=started_at,
            items=items,
        )
        message.describe(request)
        self._events.append(request)

    def _fold(self, row: Row, message: Message, request: ev.RequestUpdated) -> bool:
        """Take in a further block of the answer, unless its row says more than that."""
        usage, earlier = message.usage, self._answer.usage
        if usage is None or earlier is None or message.model != request.model:
            return False
        if row.is_aborted_mid_stream or request.outcome != "completed" or request.id is None:
            return False
        is_news = usage != earlier
        if is_news:
            if not usage.only_outgrows(earlier):
                return False
            request.usage = usage.counts()
        if (message.note_calls(request) or is_news) and row.timestamp:
            request.at = row.timestamp.timestamp()
        return True

    def _user(self, row: Row) -> None:
        message = row.message or _NO_MESSAGE
        if self._agent is None and (opening := _opening(message)) is not None:
            if opening.startswith("<command-name>/clear<"):
                self._emit(ev.ConversationCleared(id=row.uuid), row)
            is_aside = row.is_meta or row.is_compact_summary or row.interrupted_by_cancel
            if not is_aside and not opening.startswith(_NO_PROMPTS):
                self._emit(ev.TurnStarted(id=row.uuid), row)
        if self._is_new(row):
            kind: ItemKind = "summary" if row.is_compact_summary else "user"
            for handing_back in self._contents.add(message, kind, self._agent, self._items):
                self._emit(handing_back, row)

    def _attachment(self, row: Row) -> None:
        if row.attachment and row.attachment.identity:
            self._state_model(field(row.attachment.identity, "modelId"), row)
        if row.rendered and self._is_new(row):
            self._items.append(("system", estimate_by_length(row.rendered), None, 0))

    def _system(self, row: RareRow) -> None:
        if row.subtype == "compact_boundary":
            sizes = msgspec.structs.asdict(row.compact_metadata or Boundary())
            self._emit(ev.CompactionSeen(status="completed", id=row.uuid, **sizes), row)
        elif (
            field(row.command_run, "command") == "compact"
            and field(row.command_outcome, "kind") == "failed"
        ):
            self._emit(ev.CompactionSeen(status="failed", trigger="manual", id=row.uuid), row)

    def _totals(self, row: RareRow) -> None:
        moment = f"{row.start_time}+{row.total_duration}" if row.start_time else None
        table = shares(row.model_usage or {})
        self._emit(ev.TotalsReported(session=row.session_id, table=table, id=moment), row)

    def _subagent(self, row: RareRow) -> None:
        if self._agent is not None:
            call = str(row.tool_use_id)
            self._contents.subagents[call] = self._agent
            seen = ev.SubagentSeen(name=row.agent_type, parent=self._contents.callers.get(call))
            seen.outcome = "completed" if row.finished else None
            self._emit(seen, row)

    def _state_model(self, model: object, row: Row) -> None:
        if self._models.get(self._agent) != model and isinstance(model, str):
            self._models[self._agent] = model
            self._emit(ev.ModelStated(model=model), row)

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
