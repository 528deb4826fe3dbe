"""claude-agent-sdk, whose CLI process makes the calls and reports them line by line.

One task reads a process's lines for as long as it lives, so that task's context says nothing of
who is asking. A turn belongs to the watchers that were open when its prompt was sent.
"""

from collections.abc import AsyncIterator
from typing import Any

from ...core import events as ev
from ...core.channel import DEFAULT_CONVERSATION
from ...core.meter import Meter
from ...core.weak import WeakTable
from ...providers.claude_code.stream import ClaudeStreamDecoder
from ...recording.labels import current_label
from ...recording.recorder import NO_LABEL, outcome_of, recorder_of
from . import gate
from .patching import Hook, Method
from .watchers import EVERYWHERE, SharedFaults, Watcher, current_watchers, meters_of

_CONVERSATION_NAME = "claude"


class _Sessions:
    """The conversations that one meter has given to CLI processes.

    Attributes:
        answering: The ids of the feeds whose processes are in the middle of a turn.
    """

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._by_session: dict[str, str] = {}
        self._latest: str | None = None
        self.answering: set[int] = set()

    def conversation_for(self, session: str, options: Any) -> str:
        """That of the session which the process resumes or forks, else a new one."""
        key = self._by_session.get(session) or self._by_session.get(getattr(options, "resume", ""))
        if key is None and getattr(options, "continue_conversation", False):
            key = self._latest
        if key is None:
            is_first = not self._meter.ledger.histories
            key = DEFAULT_CONVERSATION if is_first else f"claude/{session}"
            name = key if is_first else _CONVERSATION_NAME
            recorder_of(self._meter).state(ev.ConversationBegun(key=key, name=name))
        return key

    def remember(self, session: str, conversation: str) -> None:
        self._by_session[session] = self._latest = conversation


class _Feed:
    """One process's lines on their way into one meter."""

    def __init__(self, meter: Meter, options: Any) -> None:
        self.label = NO_LABEL
        self._meter, self._options = meter, options
        self._sessions = meter.attachment(_Sessions)
        self._input = recorder_of(meter).open("watched")
        self._conversation: str | None = None

    def receive(self, line: dict[str, Any]) -> None:
        if self._input.skips(line):
            return
        if _begins_turn(line) or self._conversation is None:
            recorder_of(self._meter).change(self._find_conversation, line)
        if line.get("type") == "result":
            self._sessions.answering.discard(id(self))
        if self._conversation is not None:
            self._input.feed(line)

    def end(self, error: BaseException | None) -> None:
        self._sessions.answering.discard(id(self))
        self._input.end(outcome_of(error))

    def _find_conversation(self, line: dict[str, Any]) -> None:
        session, sessions = line.get("session_id"), self._sessions
        if not isinstance(session, str):
            return
        key = self.label.conversation
        if key is None:
            key = self._conversation or sessions.conversation_for(session, self._options)
            is_subagent = self._meter.ledger.histories[key].declaration.parent is not None
            if not sessions.answering and not is_subagent:
                recorder_of(self._meter).state(ev.MainChosen(key=key))
        self._conversation = key
        self._input.expect(ClaudeStreamDecoder, key)
        sessions.remember(session, key)
        if _begins_turn(line):
            sessions.answering.add(id(self))


class _Process:
    """One CLI process.

    Attributes:
        is_tapped: Its reading task began while the hooks were in place.
    """

    def __init__(self, query: Any) -> None:
        self.is_tapped = False
        self._options = getattr(query.transport, "_options", None)
        self._feeds: dict[Meter, _Feed] = {}
        self._askers: list[Watcher] = []
        self._is_answering = False

    def ask(self) -> None:
        """A prompt may be sent from here."""
        self._askers = current_watchers()
        for meter in meters_of(self._askers):
            with recorder_of(meter).guard:
                self._feed_of(meter).label = current_label(meter)

    def prompt(self) -> None:
        self.ask()
        self._is_answering = True
        for watcher in self._askers:
            watcher.announce_call()

    def receive(self, line: dict[str, Any], others: list[Watcher]) -> None:
        askers = [each for each in self._askers if each.is_open or self._is_answering]
        watchers = [*others, *askers]
        meters = meters_of(watchers)
        for meter in meters:
            with recorder_of(meter).guard:
                self._feed_of(meter).receive(line)
        with SharedFaults(meters):
            if line.get("type") == "result":
                self._is_answering = False
            elif _begins_turn(line) or line.get("type") == "assistant":
                self._is_answering = self._is_answering or (_begins_turn(line) and bool(askers))
                for watcher in watchers:
                    watcher.announce_call()

    def end(self, error: BaseException | None = None) -> None:
        for meter, feed in self._feeds.items():
            with recorder_of(meter).guard:
                feed.end(error)

    async def relay(self, lines: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for line in lines:
                self.receive(line, EVERYWHERE)
                yield line
        except Exception as error:
            self.end(error)
            raise

    def _feed_of(self, meter: Meter) -> _Feed:
        if meter not in self._feeds:
            self._feeds[meter] = _Feed(meter, self._options)
        return self._feeds[meter]


_processes: WeakTable[Any, _Process] = WeakTable()


def _process_of(query: Any) -> _Process:
    return _processes.get(query) or _processes.put(query, _Process(query))


def _begins_turn(line: dict[str, Any]) -> bool:
    return line.get("subtype") == "init"


def _faults() -> SharedFaults:
    return SharedFaults(meters_of(current_watchers()))


def _tap_reader(query: Any) -> _Process:
    process, transport = _process_of(query), query.transport
    process.ask()
    attributes = vars(transport)
    read_messages, own = transport.read_messages, attributes.get("read_messages")

    def tapped_read_messages() -> AsyncIterator[Any]:
        # It is called once, at once, so the transport is as it was from here on.
        del attributes["read_messages"]
        if own is not None:
            attributes["read_messages"] = own
        process.is_tapped = True
        return process.relay(read_messages())

    attributes["read_messages"] = tapped_read_messages
    return process


def _wrap_read_messages(read_messages: Method) -> Method:
    async def watched_read_messages(query: Any) -> Any:
        process = None
        with _faults():
            if not _process_of(query).is_tapped:
                process = _tap_reader(query)
        try:
            return await read_messages(query)
        finally:
            if process is not None:
                process.end()

    return watched_read_messages


def _wrap_query(send_prompt: Method) -> Method:
    async def watched_query(client: Any, *args: Any, **kwargs: Any) -> Any:
        gate.admit(0)
        with _faults():
            if client._query is not None:
                _process_of(client._query).prompt()
        return await send_prompt(client, *args, **kwargs)

    return watched_query


def _wrap_initialize(initialize: Method) -> Method:
    """A new process is greeted before it is given a prompt, and is closed if that fails."""

    async def watched_initialize(query: Any, *args: Any, **kwargs: Any) -> Any:
        gate.admit(0)
        return await initialize(query, *args, **kwargs)

    return watched_initialize


def _wrap_receive_frame(receive_frame: Method) -> Method:
    """For a client that was connected before the watch: its lines, as the user takes them."""

    async def watched_receive_frame(query: Any, *args: Any, **kwargs: Any) -> Any:
        line = await receive_frame(query, *args, **kwargs)
        with _faults():
            process = _process_of(query)
            if line is not None and not process.is_tapped:
                process.receive(line, current_watchers())
        return line

    return watched_receive_frame


_QUERY = "claude_agent_sdk._internal.query"
HOOKS = (
    Hook(_QUERY, "Query", "_read_messages", _wrap_read_messages),
    Hook(_QUERY, "Query", "initialize", _wrap_initialize),
    Hook(_QUERY, "Query", "receive_frame", _wrap_receive_frame, is_optional=True),
    Hook("claude_agent_sdk.client", "ClaudeSDKClient", "query", _wrap_query),
)
