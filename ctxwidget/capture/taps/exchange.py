"""Following one response as its caller reads it. Nothing here raises an `Exception` of its own."""

import _thread
import sys
from abc import ABC, abstractmethod
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
)
from typing import Any

from ...core.meter import Meter
from ...recording.labels import current_label
from ...recording.recorder import Input, Sent, outcome_of, recorder_of
from .splitters import END_OF_STREAM, Skips, Splitter, is_json, splitter_for
from .watchers import Caller, SharedFaults, Watcher, meters_of

Receive = Callable[[bytes], None]
# OpenRouter's list of a thousand models is about a tenth of this.
_LONGEST_LISTING = 16 * 2**20


class Listener(ABC):
    """What a tap tells of a response: its status, its bytes, and how reading them ended.

    Attributes:
        whole_chunk_ends: A chunk that ends in one of these, and that `skips`, need not be
            received. Nearly every chunk of a long stream is one, so for speed the relays test
            this in line, and only for the ends of two bytes.
    """

    def __init__(self, meters: list[Meter]) -> None:
        self._meters = meters
        self.faults = SharedFaults(meters)
        self._status = 200
        self._is_over = False
        self.whole_chunk_ends: tuple[bytes, ...] = ()
        self.skips: Skips = lambda events: False

    def respond(self, status: int) -> None:
        self._status = status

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
            chunk: bytes = await self._chunks.__anext__()
        except StopAsyncIteration:
            listener.finish()
            raise
        except BaseException as error:
            listener.settle(error)
            raise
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
    """A model call, delivered to an input of each watching meter."""

    def __init__(self, calls: dict[Meter, Input]) -> None:
        super().__init__(list(calls))
        self._calls = list(calls.values())
        self._caller = Caller()
        self._splitter: Splitter | None = None
        self._refusal: bytearray | None = None
        self._has_events = False
        self.skips = self._calls[0].skips_bytes

    @classmethod
    def begin(cls, watchers: list[Watcher], sent: Sent) -> "Exchange | None":
        """Record that the request is sent. `None` if it is no model call after all."""
        calls = {
            meter: call
            for meter in meters_of(watchers)
            if (call := recorder_of(meter).begin_call(sent, current_label(meter)))
        }
        if not calls:
            return None
        exchange = cls(calls)
        for watcher in watchers:
            watcher.note_call(exchange)
        return exchange

    def respond(self, status: int) -> None:
        super().respond(status)
        if status >= 300:
            self._refusal = bytearray()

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

    def abort(self, error: BaseException | None = None) -> None:
        if self._splitter is not None and is_json(self._splitter.pending):
            # The caller knew the body's length, and closed it without reading past its end.
            self.finish()
        super().abort(error)
        self._splitter = None

    def settle(self, error: BaseException | None = None) -> None:
        if self._is_over:
            return
        if any(_is_held(meter) for meter in self._meters):
            # The garbage collector is closing the response in the middle of a change to a ledger.
            _thread.start_new_thread(self._end, (error,))
        else:
            self._end(error)

    def settle_if_left(self, *, is_interrupted: bool) -> None:
        """At the end of a block or cell: settle the response if its caller has stopped reading."""
        if (self._has_events or is_interrupted) and self._caller.has_moved_on():
            self.settle()

    def _end(self, error: BaseException | None) -> None:
        if self._refusal is not None:
            self.finish()
            return
        for call in self._calls:
            call.end(outcome_of(error))

    def _receive_first(self, chunk: bytes) -> None:
        if self._is_over:
            return
        if self._refusal is not None:
            self._refusal += chunk
        # Gateways send white space while they wait for the model.
        elif start := chunk.lstrip().removeprefix(b"\xef\xbb\xbf"):
            self._splitter = splitter_for(start, self.skips)
            self.receive(start)

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self.abort()


def _is_held(meter: Meter) -> bool:
    """Whether this thread holds the meter's lock."""
    return meter.lock._is_owned()  # type: ignore[attr-defined, no-any-return]
