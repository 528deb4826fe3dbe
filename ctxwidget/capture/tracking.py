"""Passing a stream through, unchanged, while a meter reads it."""

import threading
import weakref
from collections.abc import AsyncIterator, Generator, Iterator, Sequence
from typing import Any

from ..core.meter import Meter
from ..core.records import Outcome
from ..providers import registry
from ..recording.labels import current_label
from ..recording.recorder import Sent, outcome_of, recorder_of
from . import cells
from .feeding import feeder_of
from .taps.watchers import current_watchers, meters_of

_PROTOCOLS = frozenset(("__iter__", "__aiter__", "__enter__", "__aenter__", "__await__"))


def track(meter: Meter, stream: Any, sent: Sent | None = None) -> Any:
    """`stream`, or a stand-in for it that reports to `meter`."""
    if not isinstance(stream, Tracked) and _is_whole_response(meter, stream):
        feeder_of(meter).feed(stream, sent)
        return stream
    if _PROTOCOLS.isdisjoint(dir(type(stream))):
        raise TypeError(f"track() takes a stream or a response, not {type(stream).__name__}")
    may_repeat_ended = isinstance(stream, Sequence) or meter in meters_of(current_watchers())
    return _attach(_Reading(meter, sent, may_repeat_ended=may_repeat_ended), stream)


def _is_whole_response(meter: Meter, stream: object) -> bool:
    with recorder_of(meter).guard:
        return registry.recognise(stream) is not None
    return False


def _attach(reading: "_Reading", stream: Any) -> Any:
    # An SDK's stream helper has many ways to be read, and all of them draw on its raw stream.
    # The raw stream of botocore is of bytes, which it `read`s.
    raw_stream = getattr(stream, "__dict__", {}).get("_raw_stream")
    if raw_stream is not None and not hasattr(raw_stream, "read"):
        stream._raw_stream = Tracked(reading, raw_stream)
        return stream
    return Tracked(reading, stream)


class _Reading:
    """One stream's way into the meter.

    Args:
        may_repeat_ended: The stream may hold the events of a watched request that is over.
    """

    def __init__(self, meter: Meter, sent: Sent | None, *, may_repeat_ended: bool) -> None:
        recorder = recorder_of(meter)
        self.meter, self.sent = meter, sent
        self.input = recorder.open("fed", current_label(meter))
        with recorder.guard, meter.lock:
            self._first_live_seq = recorder.sightings.oldest_in_flight()
            self.input.since = 0 if may_repeat_ended else self._first_live_seq
            if threading.current_thread() is threading.main_thread():
                cells.follow(self)

    def break_off(self, outcome: Outcome | None) -> None:
        """End what is in flight with `outcome`, or with `None` as the stream's proper end."""
        self.input.end(outcome)

    def fail(self, error: BaseException) -> None:
        """The stream itself raised."""
        self.input.since = self._first_live_seq
        self.input.end(
            outcome_of(error), None if isinstance(error, GeneratorExit) else error, self.sent
        )

    def leave(self, error: BaseException | None) -> None:
        self.input.end(outcome_of(error))


class Tracked:
    """Stands in for a stream, sync or async, or for a context manager that gives one."""

    def __init__(self, reading: _Reading, stream: Any) -> None:
        self._ctxwidget_reading, self._ctxwidget_stream = reading, stream
        self._ctxwidget_iterator: Any = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_ctxwidget"):
            raise AttributeError(name)
        attribute = getattr(self._ctxwidget_stream, name)
        if name not in ("close", "aclose"):
            return attribute

        def close() -> Any:
            self._ctxwidget_reading.leave(None)
            return attribute()

        return close

    def __repr__(self) -> str:
        return repr(self._ctxwidget_stream)

    def __iter__(self) -> Iterator[Any]:
        return self._ctxwidget_iterator or _pump(
            self._ctxwidget_reading, iter(self._ctxwidget_stream)
        )

    def __next__(self) -> Any:
        self._ctxwidget_iterator = iter(self)
        return next(self._ctxwidget_iterator)

    def __aiter__(self) -> AsyncIterator[Any]:
        return self._ctxwidget_iterator or _AsyncPump(
            self._ctxwidget_reading, aiter(self._ctxwidget_stream)
        )

    def __anext__(self) -> Any:
        self._ctxwidget_iterator = aiter(self)
        return anext(self._ctxwidget_iterator)

    def __enter__(self) -> Any:
        try:
            return self._entered(self._ctxwidget_stream.__enter__())
        except BaseException as error:
            self._ctxwidget_reading.fail(error)
            raise

    def __exit__(self, *exception: Any) -> Any:
        self._ctxwidget_reading.leave(exception[1])
        return self._ctxwidget_stream.__exit__(*exception)

    async def __aenter__(self) -> Any:
        try:
            return self._entered(await self._ctxwidget_stream.__aenter__())
        except BaseException as error:
            self._ctxwidget_reading.fail(error)
            raise

    async def __aexit__(self, *exception: Any) -> Any:
        self._ctxwidget_reading.leave(exception[1])
        return await self._ctxwidget_stream.__aexit__(*exception)

    def __await__(self) -> Generator[Any, None, Any]:
        try:
            result = yield from self._ctxwidget_stream.__await__()
        except BaseException as error:
            self._ctxwidget_reading.fail(error)
            raise
        return track(self._ctxwidget_reading.meter, result, self._ctxwidget_reading.sent)

    def _entered(self, stream: Any) -> Any:
        return (
            self if stream is self._ctxwidget_stream else _attach(self._ctxwidget_reading, stream)
        )


def _pump(reading: _Reading, events: Iterator[Any]) -> Iterator[Any]:
    target = reading.input
    try:
        for event in events:
            if not target.skips(event):
                target.feed(event, reading.sent)
            yield event
    except BaseException as error:
        reading.fail(error)
        raise
    reading.break_off(None)


class _AsyncPump:
    """Not an async generator, which would be finalised only some time after its loop is left."""

    def __init__(self, reading: _Reading, events: AsyncIterator[Any]) -> None:
        self._reading, self._events = reading, events
        # Unlike `__del__`, it runs no code after a proper end, so no Ctrl-C is lost there.
        self._on_drop = weakref.finalize(self, reading.leave, None)
        self._on_drop.atexit = False

    def __aiter__(self) -> "_AsyncPump":
        return self

    async def __anext__(self) -> Any:
        reading = self._reading
        try:
            event = await anext(self._events)
        except StopAsyncIteration:
            reading.break_off(None)
            self._on_drop.detach()
            raise
        except BaseException as error:
            reading.fail(error)
            raise
        if not reading.input.skips(event):
            reading.input.feed(event, reading.sent)
        return event
