"""The transcript that Claude Code keeps of a session, its subagents' rows included.

A request is spread over several rows: its announcement, one for each block of the answer, and what
is appended before the next. Rows that are decoded together are folded into one event for the
request and one for the items, which leaves the same records at a third of the cost.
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
        # The events that later rows may still be folded into, while nothing else comes between.
        self._request: ev.RequestUpdated | None = None
        self._items: list[ItemFields] | None = None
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
        self._events, self._request, self._items = [], None, None
        root, reader_of = self.root, _READERS.get
        for row in rows:
            agent = row.agent_id or (self._sidechain(row) if row.is_sidechain else None)
            if read := reader_of(row.type):
                if agent == root:
                    agent = None
                if agent != self._agent:
                    self._agent, self._request, self._items = agent, None, None
                read(self, row)
        return self._events

    def _emit(self, event: ev.Event, row: Row) -> None:
        event.agent = event.agent or self._agent
        event.at = row.timestamp.timestamp() if row.timestamp else None
        self._events.append(event)
        self._request = self._items = None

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
        self._request = ev.RequestStarted(agent=self._agent, at=at, session=row.session_id)
        self._events.append(self._request)
        self._items = None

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
            request = message.as_request("cancelled" if row.is_aborted_mid_stream else "completed")
            request.id, request.session, request.agent = message_id, row.session_id, self._agent
            request.started_at = request.at = row.timestamp.timestamp() if row.timestamp else None
            if type(earlier) is ev.RequestStarted and self._items is None and message_id:
                request.started_at = self._events.pop().at
            self._events.append(request)
            self._request, self._items = request, None
        self._answer = message
        self._size_up(row, message, "assistant")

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
        self._size_up(row, message, "summary" if row.is_compact_summary else "user")

    def _attachment(self, row: Row) -> None:
        if row.attachment and row.attachment.identity:
            self._state_model(field(row.attachment.identity, "modelId"), row)
        if row.rendered:
            self._size_up(row, _NO_MESSAGE, "system")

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

    def _size_up(self, row: Row, message: Message, kind: ItemKind) -> None:
        """Note what a row adds to the history, unless the row is being read again."""
        if row.uuid in self._sized and row.uuid is not None:
            return
        self._sized.add(row.uuid)
        if (items := self._items) is None:
            items = self._items = []
            self._events.append(ev.ItemsAppended(items=items, agent=self._agent))
        if kind == "system":
            items.append((kind, estimate_by_length(row.rendered), None, 0))
        else:
            for handing_back in self._contents.add(message, kind, self._agent, items):
                self._emit(handing_back, row)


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
