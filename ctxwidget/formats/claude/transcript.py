"""The transcript that Claude Code keeps of a session, its subagents' rows included."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Raw

from ...core import events as ev
from ...core.contents import Item
from ..decoder import Decoder
from ..sizing import estimate_by_length
from ..wire import Count, field, seconds
from .messages import SYNTHETIC_MODEL, Contents, Message, as_json
from .model_usage import Table, shares

# Not Claude Code's: a reader passes a subagent's meta.json on as a row of this type.
SUBAGENT_META = "subagent-meta"
_OTHER_TYPES = ("summary", "file-history-snapshot", "cost-state", SUBAGENT_META)
_NO_PROMPTS = ("<command-name>", "<local-command-")
# Other sources are side calls, such as a title's, whose answers the transcript does not hold.
_CONVERSATION_SOURCES = ("sdk", "repl_main_thread", "agent")


class _Boundary(msgspec.Struct, rename="camel", gc=False):
    trigger: str | None = None
    pre_tokens: Count | None = None
    post_tokens: Count | None = None


class _Attachment(msgspec.Struct, gc=False):
    identity: Any = None


class Row(msgspec.Struct, rename="camel", gc=False):
    type: str | None = None
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str = ""
    timestamp: Any = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    # Rows of other types use this name too, with shapes of their own.
    message: Raw = Raw(b"{}")
    requested_model: str | None = None
    is_aborted_mid_stream: bool | None = None
    is_api_error_message: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    interrupted_by_cancel: Any = None
    query_source: str | None = None
    compact_metadata: _Boundary | None = None
    command_run: Any = None
    command_outcome: Any = None
    attachment: _Attachment | None = None
    rendered: Raw = Raw(b"")
    id: Any = None
    start_time: Any = None
    total_duration: Any = None
    model_usage: Table | None = None
    agent_type: str | None = None
    tool_use_id: Any = None
    finished: Any = None


_rows = msgspec.json.Decoder(Row, strict=False)
parse_row = _rows.decode
_messages = msgspec.json.Decoder(Message, strict=False)


class ClaudeTranscriptDecoder(Decoder):
    format = "claude-transcript"
    venue = "harness"

    def __init__(self) -> None:
        self.root: str | None = None
        self._contents = Contents()
        self._sidechains: dict[str | None, str] = {}
        self._announced: set[int] = set()
        self._models: dict[str | None, str] = {}

    @classmethod
    def recognises(cls, event: object) -> bool:
        if not isinstance(event, dict) or not isinstance(event.get("type"), str):
            return False
        return "sessionId" in event or "isSidechain" in event or event["type"] in _OTHER_TYPES

    def decode(self, event: object) -> Iterable[ev.Event]:
        return self.decode_json(as_json(event))

    def decode_json(self, data: bytes) -> Iterator[ev.Event]:
        return self.decode_rows([parse_row(data)])

    def decode_rows(self, rows: Iterable[Row]) -> Iterator[ev.Event]:
        for row in rows:
            agent = row.agent_id or (self._sidechain(row) if row.is_sidechain else None)
            agent = None if agent == self.root else agent
            at = None
            for event in self._decode(row, agent):
                at = at or seconds(row.timestamp)
                event.agent, event.at = event.agent or agent, at
                yield event

    def _decode(self, row: Row, agent: str | None) -> Iterable[ev.Event]:
        match row.type:
            case "assistant":
                return self._assistant(row, agent)
            case "user":
                return self._user(row, agent)
            case "attachment":
                return self._attachment(row, agent)
            case "api-request" if (row.query_source or "sdk").startswith(_CONVERSATION_SOURCES):
                return self._announce(row)
            case "system":
                return _system(row)
            case "cost-state":
                table = shares(row.model_usage or {})
                moment = row.start_time and f"{row.start_time}+{row.total_duration}"
                return [ev.TotalsReported(session=row.session_id, table=table, id=moment or None)]
            case str(kind) if kind == SUBAGENT_META and agent is not None:
                return [self._subagent(row, agent)]
        return ()

    def _announce(self, row: Row) -> Iterable[ev.Event]:
        # A retry repeats the id at a later time; a row that is read again repeats both.
        digest = hash(f"{row.id} {row.timestamp}")
        if row.id is not None and digest in self._announced:
            return ()
        self._announced.add(digest)
        return [ev.RequestStarted(session=row.session_id)]

    def _sidechain(self, row: Row) -> str:
        """Version 1.0 gives subagents no id, so each is known by the first row of its chain."""
        agent = self._sidechains.get(row.parent_uuid) or row.uuid or "sidechain"
        if row.uuid is not None:
            self._sidechains[row.uuid] = agent
        return agent

    def _subagent(self, row: Row, agent: str) -> ev.Event:
        call = str(row.tool_use_id)
        self._contents.subagents[call] = agent
        parent = self._contents.callers.get(call)
        outcome = "completed" if row.finished else None
        return ev.SubagentSeen(name=row.agent_type, parent=parent, outcome=outcome)  # type: ignore[arg-type]

    def _state_model(self, model: object, agent: str | None) -> Iterable[ev.Event]:
        if not isinstance(model, str) or self._models.get(agent) == model:
            return ()
        self._models[agent] = model
        return [ev.ModelStated(model=model)]

    def _assistant(self, row: Row, agent: str | None) -> Iterator[ev.Event]:
        message = _messages.decode(row.message)
        message.id = message.id or row.uuid
        if message.model == SYNTHETIC_MODEL:
            if row.is_api_error_message:
                yield ev.RequestUpdated(id=message.id or "error", outcome="failed")
            return
        yield from self._state_model(row.requested_model, agent)
        request = message.as_request("cancelled" if row.is_aborted_mid_stream else "completed")
        request.session = row.session_id
        yield request
        yield from self._contents.events(message, "assistant", agent, row.uuid)

    def _user(self, row: Row, agent: str | None) -> Iterator[ev.Event]:
        message = _messages.decode(row.message)
        opening = _opening(message)
        if opening is not None and agent is None:
            if opening.startswith("<command-name>/clear<"):
                yield ev.ConversationCleared(id=row.uuid)
            is_aside = row.is_meta or row.is_compact_summary or row.interrupted_by_cancel
            if not is_aside and not opening.startswith(_NO_PROMPTS):
                yield ev.TurnStarted(id=row.uuid)
        yield from self._contents.events(
            message, "summary" if row.is_compact_summary else "user", agent, row.uuid
        )

    def _attachment(self, row: Row, agent: str | None) -> Iterator[ev.Event]:
        if row.attachment and row.attachment.identity:
            yield from self._state_model(field(row.attachment.identity, "modelId"), agent)
        if row.rendered:
            item = Item("system", estimate_by_length(row.rendered))
            yield ev.ItemsAppended(items=[item], id=row.uuid)


def _system(row: Row) -> Iterator[ev.Event]:
    if row.subtype == "compact_boundary":
        sizes = msgspec.structs.asdict(row.compact_metadata or _Boundary())
        yield ev.CompactionSeen(status="completed", id=row.uuid, **sizes)
    elif (
        field(row.command_run, "command") == "compact"
        and field(row.command_outcome, "kind") == "failed"
    ):
        yield ev.CompactionSeen(status="failed", trigger="manual", id=row.uuid)


def _opening(message: Message) -> str | None:
    """How the user's text begins, or `None` for tool results."""
    if isinstance(message.content, str):
        return message.content
    blocks = message.blocks()
    if any(block.tool_use_id is not None or block.type == "tool_result" for block in blocks):
        return None
    return str(memoryview(blocks[0].text)[1:32], errors="ignore") if blocks else ""
