"""Following one response as its caller reads it. Nothing here raises an `Exception` of its own."""

import _thread
import weakref
from abc import ABC, abstractmethod
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
    Mapping,
)
from typing import Any

from ...core.limits import Allowance
from ...core.meter import Meter
from ...providers.bedrock import headers as bedrock_headers
from ...recording.labels import current_label
from ...recording.recorder import Input, Sent, outcome_of, recorder_of
from . import gate
from .splitters import END_OF_STREAM, Skips, Splitter, is_json, splitter_for
from .watchers import Caller, SharedFaults, Watcher, meters_of

Receive = Callable[[bytes], None]
# OpenRouter's list of a thousand models is about a tenth of this.
_LONGEST_LISTING = 16 * 2**20
_REDIRECTS = (301, 302, 303, 307, 308)
_CONNECT_ERRORS = frozenset(
    ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol",  # httpx
     "NewConnectionError", "ConnectTimeoutError", "ClientConnectorError", "ConnectionTimeoutError",
     "ConnectionRefusedError", "gaierror", "SSLCertVerificationError")
)  # fmt: skip
_CAUSES_LOOKED_AT = 3


class Listener(ABC):
    """What a tap tells of a response: its status, its bytes, and how reading them ended.

    Attributes:
        whole_chunk_ends: A chunk that ends in one of these, and that `skips`, need not be
            received. Nearly every chunk of a long stream is one, so for speed the relays test
            this in line, and only for the ends of two bytes.
        is_awaited: A task is waiting on the network for it, at this moment.
    """

    def __init__(self, meters: list[Meter]) -> None:
        self._meters = meters
        self.faults = SharedFaults(meters)
        self._status = 200
        self._is_over = self.is_awaited = False
        self.whole_chunk_ends: tuple[bytes, ...] = ()
        self.skips: Skips = lambda events: False

    def respond(self, status: int) -> None:
        self._status = status

    def fail_to_send(self, error: BaseException) -> None:
        """No response came."""
        self.abort(error)

    @abstractmethod
    def receive(self, chunk: bytes) -> None:
        """The caller has read `chunk`."""

    @abstractmethod
    def finish(self) -> None:
        """The caller has read the whole body."""

    @abstractmethod
    def settle(self, error: BaseException | None = None) -> None:
        """Reading has stopped, with `error` or by choice, and may yet go on."""

    def abort(self, error: BaseException | None = None) -> None:
        """Nothing more will be read."""
        self.settle(error)
        self._is_over = True

    def give_up(self, fault: Exception) -> None:
        """A fault of ours makes the rest of the response unreadable."""
        if not self._is_over:
            self.faults.record(fault)
            self.finish()

    def relay(self, chunks: Iterable[bytes], receive: Receive | None = None) -> Iterator[bytes]:
        """The same chunks, each as soon as it comes."""
        receive = receive or self.receive
        try:
            for chunk in chunks:
                try:
                    if not (chunk[-2:] in self.whole_chunk_ends and self.skips(chunk)):
                        receive(chunk)
                except Exception as fault:
                    self.give_up(fault)
                yield chunk
        except BaseException as error:
            self.settle(error)
            raise
        self.finish()

    def relay_async(self, chunks: AsyncIterable[bytes], receive: Receive) -> AsyncIterator[bytes]:
        return _AsyncRelay(aiter(chunks), self, receive)


class _AsyncRelay(AsyncGenerator[bytes, None]):
    """No real generator, since asyncio's clean-up of one would race with that of the inner one."""

    def __init__(self, chunks: Any, listener: Listener, receive: Receive) -> None:
        self._chunks = chunks
        self._listener = listener
        self._receive = receive

    async def __anext__(self) -> bytes:
        listener = self._listener
        try:
            listener.is_awaited = True
            chunk: bytes = await self._chunks.__anext__()
        except StopAsyncIteration:
            listener.finish()
            raise
        except BaseException as error:
            listener.settle(error)
            raise
        finally:
            listener.is_awaited = False
        try:
            if not (chunk[-2:] in listener.whole_chunk_ends and listener.skips(chunk)):
                self._receive(chunk)
        except Exception as fault:
            listener.give_up(fault)
        return chunk

    async def asend(self, value: None) -> bytes:
        return await anext(self)

    async def athrow(self, *error: Any) -> Any:
        return await self._chunks.athrow(*error)

    async def aclose(self) -> None:
        if isinstance(self._chunks, AsyncGenerator):
            await self._chunks.aclose()


class ModelListing(Listener):
    """A server's list of models or settings, which the user's code asked for."""

    def __init__(self, meters: list[Meter], path: str) -> None:
        super().__init__(meters)
        self._path, self._body = path, bytearray()

    def receive(self, chunk: bytes) -> None:
        if self._is_over:
            return
        self._body += chunk
        # Any server can have such a path, and it may be serving a download.
        if len(self._body) > _LONGEST_LISTING or self._body[:64].lstrip()[:1] not in b"{":
            self._is_over = True
            self._body.clear()

    def finish(self) -> None:
        if self._is_over or self._status != 200:
            return
        self._is_over = True
        for meter in self._meters:
            recorder_of(meter).read_model_list(self._path, bytes(self._body))

    def settle(self, error: BaseException | None = None) -> None:
        """Part of a list states nothing."""


class Exchange(Listener):
    """A model call, delivered to an input of each watching meter.

    Attributes:
        needs_hooks: Its answer is seen only while a block is open, as on a WebSocket.
    """

    needs_hooks = False

    def __init__(self, watchers: list[Watcher]) -> None:
        super().__init__(meters_of(watchers))
        self._watchers, self._caller = watchers, Caller()
        self._calls: list[Input] = []
        self._counted_by: list[Allowance] = []
        self._splitter: Splitter | None = None
        self._refusal: bytearray | None = None
        self._has_events = False
        # The twin shares this one's state, and so can end it when the caller has let go of it.
        # Unlike `__del__`, that runs no code after a proper end, so no Ctrl-C is lost there.
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__
        self._on_drop = weakref.finalize(self, twin.abort)
        self._on_drop.atexit = False
        for watcher in watchers:
            watcher.responses[self._caller] = twin

    @classmethod
    def begin(
        cls, watchers: list[Watcher], sent: Sent, *, can_be_held: bool = True
    ) -> "Exchange | None":
        """Record that the request is sent. `None` if it is in no known format after all.

        Raises:
            LimitReached: It must not be sent.
        """
        counted_by = gate.admit(1, sent) if can_be_held else []
        exchange = cls(watchers)
        exchange._counted_by = counted_by
        for meter in exchange._meters:
            # It is listed first, so that it is ended wherever Ctrl-C lands.
            exchange._calls.append(call := recorder_of(meter).open("watched", current_label(meter)))
            if not call.begin(sent):
                exchange._calls.pop()
        if not exchange._calls:
            gate.give_back(counted_by)
            exchange._let_go()
            return None
        exchange.skips = exchange._calls[0].skips_bytes
        for watcher in watchers:
            watcher.announce_call()
        return exchange

    def respond(self, status: int) -> None:
        super().respond(status)
        if status in _REDIRECTS:
            for call in self._calls:
                call.withdraw()
            gate.give_back(self._counted_by)
            self._is_over = True
            self._let_go()
        elif status >= 300:
            self._refusal = bytearray()

    def read_headers(self, headers: Mapping[str, str]) -> None:
        with self.faults:
            for call in self._calls:
                if news := bedrock_headers.news_in(headers):
                    call.state(news)

    def fail_to_send(self, error: BaseException) -> None:
        if _is_failure_to_connect(error):
            self._refusal = bytearray()
        self.abort(error)

    def receive(self, chunk: bytes) -> None:
        try:
            splitter = self._splitter
            if splitter is None:
                self._receive_first(chunk)
            else:
                for event in splitter.feed(chunk):
                    self.deliver(event)
                self.whole_chunk_ends = splitter.whole_chunk_ends
        except Exception as fault:
            self.give_up(fault)

    def deliver(self, event: bytes) -> None:
        """One event's JSON."""
        self._has_events = True
        for call in self._calls:
            if event == END_OF_STREAM:
                call.end()
            else:
                call.feed_json(event)

    def finish(self) -> None:
        if self._is_over:
            return
        self._is_over = True
        splitter, self._splitter = self._splitter, None
        with self.faults:
            for event in splitter.flush() if splitter else ():
                self.deliver(event)
        for call in self._calls:
            if self._refusal is None:
                call.end()
            else:
                call.refuse(bytes(self._refusal))
        self._let_go()

    def abort(self, error: BaseException | None = None) -> None:
        if self._splitter is not None and is_json(self._splitter.pending):
            # The caller knew the body's length, and closed it without reading past its end.
            self.finish()
        super().abort(error)
        self._splitter = None
        self._let_go()

    def settle(self, error: BaseException | None = None) -> None:
        if not self._on_drop.alive and self._is_over:
            return
        if any(is_held(meter) for meter in self._meters):
            # The garbage collector is closing the response in the middle of a change to a ledger.
            _thread.start_new_thread(self._end, (error,))
        else:
            self._end(error)

    def settle_if_left(self, *, is_interrupted: bool) -> None:
        """At the end of a block or cell: settle the response if its caller has stopped reading."""
        if (self._has_events or is_interrupted or self.needs_hooks) and self._caller.has_moved_on():
            self.settle()

    def _end(self, error: BaseException | None) -> None:
        if self._refusal is not None:
            self.finish()
        for call in self._calls:
            call.end(outcome_of(error))

    def _let_go(self) -> None:
        self._on_drop.detach()
        for watcher in self._watchers:
            watcher.responses.pop(self._caller, None)

    def _receive_first(self, chunk: bytes) -> None:
        if self._is_over:
            return
        if self._refusal is not None:
            self._refusal += chunk
        # Gateways send white space while they wait for the model.
        elif start := chunk.lstrip().removeprefix(b"\xef\xbb\xbf"):
            self._splitter = splitter_for(start, self.skips)
            self.receive(start)


def _is_failure_to_connect(error: BaseException) -> bool:
    """Then no server saw the request. Each library has its own name for that."""
    cause: BaseException | None = error
    for _ in range(_CAUSES_LOOKED_AT):
        if _CONNECT_ERRORS & {kind.__name__ for kind in type(cause).__mro__}:
            return True
        cause = cause and (cause.__cause__ or cause.__context__)
    return False


def is_held(meter: Meter) -> bool:
    """Whether this thread holds the meter's lock."""
    return meter.lock._is_owned()  # type: ignore[attr-defined, no-any-return]
