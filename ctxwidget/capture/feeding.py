"""Finding the input that a loose event belongs to.

A stream's later events name no request, so each thread and task has its own source for an API
format. A harness has one source, as its output is one ordered input whoever reads it.
"""

import sys
import threading
from collections.abc import Callable

import msgspec

from ..core.faults import warn
from ..core.meter import Meter
from ..core.records import Outcome
from ..formats import registry
from ..formats.decoder import Decoder
from ..formats.source import Source
from . import cells
from .echoes import Sieve
from .scopes import NO_SCOPE, Scope, current_scope

_IDLE_SOURCES_KEPT = 64


class Feeder:
    """Routes one meter's events.

    Attributes:
        skips: The latest decoder's test for an event that says nothing.
    """

    def __init__(self, meter: Meter) -> None:
        self.skips: Callable[[object], bool] = _skips_nothing
        self._meter = meter
        self._harnesses: dict[tuple[type[Decoder], Scope], Source] = {}
        self._streams: dict[tuple[type[Decoder], Scope, int], Source] = {}
        self._prune_at = _IDLE_SOURCES_KEPT
        self._latest: Source | None = None
        self._fed_by_cell: Source | None = None
        self._has_warned = False

    def feed(self, event: object) -> None:
        meter = self._meter
        with meter.faults:
            if isinstance(event, str | bytes):
                event = msgspec.json.decode(event)
            decoder_type = self.recognise(event, self._latest)
            if decoder_type is not None:
                with meter.lock:
                    source = self._latest = self._source_for(decoder_type, event)
                if threading.current_thread() is threading.main_thread():
                    self._fed_by_cell = source
                    cells.follow(self)
                self.skips = source.decoder.skips
                source.feed(meter, event)

    def recognise(self, event: object, latest: Source | None) -> type[Decoder] | None:
        if latest is not None and latest.decoder.recognises(event):
            return type(latest.decoder)
        decoder_type = registry.recognise(event)
        if decoder_type is None and latest is not None:
            # Such as a bare error, which can end a stream of several formats.
            return type(latest.decoder)
        if decoder_type is None and not self._has_warned:
            self._has_warned = True
            warn(f"ctxwidget does not know the format of this {type(event).__name__}; skipped it")
        return decoder_type

    def open(self, decoder_type: type[Decoder], scope: Scope, since: int = 0) -> Source:
        """A source for a new input, or the one that a harness has had all along.

        It leaves out the echoes of requests that were watched, from the seq `since` on.
        """
        with self._meter.lock:
            if source := self._harnesses.get((decoder_type, scope)):
                return source
            source = Source.open(decoder_type, scope.conversation, is_summary=scope.is_summary)
            source = source._replace(sieve=Sieve(self._meter, decoder_type, since))
            if source.is_harness:
                self._harnesses[decoder_type, scope] = source
            return source

    def adopt(self, source: Source) -> None:
        """Go on from where a file's reader stopped."""
        source.channel.is_live, source.decoder.is_replay = True, False
        self._latest = source
        if source.is_harness:
            self._harnesses[type(source.decoder), NO_SCOPE] = source

    def break_off(self, outcome: Outcome) -> None:
        """End the request that an interrupted cell was feeding."""
        with self._meter.faults:
            if source := self._fed_by_cell:
                self._meter.apply(source.channel, source.ending(outcome))

    def _source_for(self, decoder_type: type[Decoder], event: object) -> Source:
        scope = current_scope(self._meter)
        if decoder_type.venue == "harness":
            return self.open(decoder_type, scope)
        key = (decoder_type, scope, _reader())
        source, latest = self._streams.get(key), self._latest
        if decoder_type.continues(event) and latest and type(latest.decoder) is decoder_type:
            # One stream may be handed from thread to thread, or from cell to cell.
            is_idle = source is None or not source.is_in_flight(self._meter)
            if source is None or (is_idle and latest.is_in_flight(self._meter)):
                return latest
        if source is None:
            self._prune()
            source = self._streams[key] = self.open(decoder_type, scope)
        return source

    def _prune(self) -> None:
        if len(self._streams) >= self._prune_at:
            streams = self._streams.items()
            self._streams = {key: each for key, each in streams if each.is_in_flight(self._meter)}
            self._prune_at = 2 * len(self._streams) + _IDLE_SOURCES_KEPT


def feeder_of(meter: Meter) -> Feeder:
    return meter.attachment(Feeder)


def _skips_nothing(event: object) -> bool:
    return False


def _reader() -> int:
    """Which task or thread is running."""
    asyncio = sys.modules.get("asyncio")
    task = asyncio.current_task() if asyncio and asyncio._get_running_loop() else None
    return threading.get_ident() if task is None else id(task)
