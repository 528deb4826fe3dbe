"""claude-agent-sdk, whose CLI process makes the calls and reports them line by line.

One task reads a process's lines for as long as it lives, so that task's context says nothing of
who is asking. A turn belongs to the watchers that were open when its prompt was sent.
"""

from collections.abc import AsyncIterator
from typing import Any
from weakref import WeakKeyDictionary

from ...core import conversations
from ...core.channel import DEFAULT_CONVERSATION
from ...core.meter import Meter
from ...formats.claude.stream import ClaudeStreamDecoder
from ...formats.source import Source
from ..echoes import echoes_of
from ..scopes import Scope, current_scope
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
            ledger = self._meter.ledger
            is_first = not ledger.histories
            key = DEFAULT_CONVERSATION if is_first else f"claude/{session}"
            conversations.declare(ledger, key, key if is_first else _CONVERSATION_NAME)
        return key

    def remember(self, session: str, conversation: str) -> None:
        self._by_session[session] = self._latest = conversation


class _Feed:
    """One process's lines on their way into one meter."""

    def __init__(self, meter: Meter, options: Any) -> None:
        self.scope = Scope()
        self._meter, self._options = meter, options
        self._sessions = meter.attachment(_Sessions)
        self._source = Source.open(ClaudeStreamDecoder)
        self._has_conversation = False

    def receive(self, line: dict[str, Any]) -> None:
        if self._source.decoder.skips(line):
            return
        with self._meter.lock:
            if _begins_turn(line) or not self._has_conversation:
                self._find_conversation(line)
            if line.get("type") == "result":
                self._sessions.answering.discard(id(self))
            echoes_of(self._meter).expect_line(line)
        if self._has_conversation:
            self._source.feed(self._meter, line)

    def end(self, error: BaseException | None) -> None:
        self._sessions.answering.discard(id(self))
        ending = self._source.ending("failed" if isinstance(error, Exception) else "cancelled")
        self._meter.apply(self._source.channel, ending)

    def _find_conversation(self, line: dict[str, Any]) -> None:
        session, sessions, channel = line.get("session_id"), self._sessions, self._source.channel
        if not isinstance(session, str):
            return
        if self.scope.conversation is not None:
            channel.conversation = self.scope.conversation
        else:
            if not self._has_conversation:
                channel.conversation = sessions.conversation_for(session, self._options)
            history = self._meter.ledger.histories[channel.conversation]
            if not sessions.answering and history.declaration.parent is None:
                conversations.choose_main(self._meter.ledger, channel.conversation)
        self._has_conversation = True
        sessions.remember(session, channel.conversation)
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
            with meter.faults:
                self._feed_of(meter).scope = current_scope(meter)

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
            with meter.faults:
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
            with meter.faults:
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


_processes: WeakKeyDictionary[Any, _Process] = WeakKeyDictionary()


def _process_of(query: Any) -> _Process:
    if query not in _processes:
        _processes[query] = _Process(query)
    return _processes[query]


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
        with _faults():
            if client._query is not None:
                _process_of(client._query).prompt()
        return await send_prompt(client, *args, **kwargs)

    return watched_query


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
    Hook(_QUERY, "Query", "receive_frame", _wrap_receive_frame, is_optional=True),
    Hook("claude_agent_sdk.client", "ClaudeSDKClient", "query", _wrap_query),
)
