"""The six classic wrong meters, worked out from the same records as the true one.

They only read the ledger, so no wrong figure can reach the monitor.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from ..core.meter import Meter
from ..core.records import Request
from ..view.words import percent
from .stops import Phrase, Stop, StopFinder, phrase, role_of, times, title_of
from .wire import spelling_of


class WrongReading(msgspec.Struct, omit_defaults=True):
    """What one wrong meter shows at one stop. `js/src/teaching/frames.ts` has the same shapes.

    Attributes:
        verdict: "wrong"; "agrees" where this stop does not show the fault; "idle" where there is
            nothing to compare.
        cause: Why it is wrong, or why it is not.
        severity: How many times too high or too low it is, to find its worst stop.
    """

    verdict: Literal["wrong", "agrees", "idle"]
    cause: Phrase
    tokens: int | None = None
    capacity: int | None = None
    fraction: float | None = None
    error: Phrase | None = None
    severity: float = 0


class Lineup(msgspec.Struct):
    """The true gauge at one stop, and the wrong meters in the order of `MISTAKES`."""

    title: Phrase
    state: str
    tokens: int | None
    is_bound: bool
    capacity: int | None
    fraction: float | None
    readings: list[WrongReading]


class Lineups(msgspec.Struct, tag="wrong", tag_field="view"):
    """`worst` is the stop at which each meter is furthest out, if it ever is. `earlier` requests
    are too old to be shown."""

    mistakes: tuple[str, ...]
    stops: list[Lineup]
    worst: list[int | None]
    earlier: int
    advice: list[str] = []


@dataclass
class _Seen:
    """What a careless meter has picked up so far.

    Attributes:
        subagents: Each subagent's latest context, since the main conversation was last cleared.
        windows: By model, its window, with the latest last.
        latest: The main conversation's latest request.
    """

    subagents: dict[str, int] = field(default_factory=dict)
    windows: dict[str, int] = field(default_factory=dict)
    latest: Request | None = None

    def take(self, meter: Meter, stop: Stop) -> None:
        request, role = stop.request, role_of(meter, stop)
        if request is None:
            self.latest = None
            if stop.cut == "cleared":
                self.subagents.clear()
            return
        if role == "main":
            self.latest = request
        elif role == "subagent" and request.reading:
            self.subagents[request.conversation] = request.reading.total or 0
        if request.model and (window := meter.capacity_at(request).tokens):
            self.windows.pop(request.model, None)
            self.windows[request.model] = window


def _turn(stop: Stop, tokens: int, _: _Seen) -> WrongReading:
    total, requests = stop.turn
    if total is None or total < tokens:
        return WrongReading("idle", phrase("wrong.turn.unbilled"))
    if total > tokens:
        cause = "wrong.turn.cause" if requests > 1 else "wrong.turn.passes"
        return _wrong(stop, phrase(cause, n=requests), total)
    return _agrees(stop, "wrong.turn.bound" if stop.context.is_upper_bound else "wrong.turn.agrees")


def _subagents(stop: Stop, tokens: int, seen: _Seen) -> WrongReading:
    theirs = sum(seen.subagents.values())
    if not theirs:
        return _agrees(stop, "wrong.subagents.agrees")
    cause = phrase("wrong.subagents.cause", n=len(seen.subagents), tokens=theirs)
    return _wrong(stop, cause, tokens + theirs)


def _delta(stop: Stop, _tokens: int, _: _Seen) -> WrongReading:
    usage = stop.context.usage
    if stop.measured is None or not stop.measured.is_merged:
        return _agrees(stop, "wrong.delta.agrees")
    return _wrong(stop, phrase("wrong.delta.cause", tokens=usage.prompt or 0), usage.output or 0)


def _cache(stop: Stop, tokens: int, _: _Seen) -> WrongReading:
    usage = stop.context.usage
    cached = (usage.cache_read or 0) + (usage.cache_write or 0)
    if not cached:
        return _agrees(stop, "wrong.cache.agrees")
    is_inclusive = stop.measured is not None and spelling_of(stop.measured).is_inclusive
    cause = "wrong.cache.subtracts" if is_inclusive else "wrong.cache.cause"
    return _wrong(stop, phrase(cause, tokens=cached), tokens - cached)


def _zero(stop: Stop, _tokens: int, seen: _Seen) -> WrongReading:
    if seen.latest is not None and seen.latest.reading is None:
        return _wrong(stop, phrase("wrong.zero.silent"), 0)
    return _agrees(stop, "wrong.zero.agrees")


def _window(stop: Stop, tokens: int, seen: _Seen) -> WrongReading:
    capacity = stop.context.capacity
    if capacity is None:
        return WrongReading("idle", phrase("wrong.window.unknown"))
    for model, window in reversed(seen.windows.items()):
        if window != capacity:
            cause = phrase("wrong.window.cause", model=model, theirs=window, ours=capacity)
            return _wrong(stop, cause, tokens, window)
    return _agrees(stop, "wrong.window.agrees")


_METERS: dict[str, Callable[[Stop, int, _Seen], WrongReading]] = {
    "turn": _turn,
    "subagents": _subagents,
    "delta": _delta,
    "cache": _cache,
    "zero": _zero,
    "window": _window,
}
MISTAKES = tuple(_METERS)


def lineups_of(meter: Meter) -> Lineups:
    seen, lineups = _Seen(), []
    with meter.lock:
        stops = meter.attachment(StopFinder).stops()
        for stop in stops:
            seen.take(meter, stop)
            context = stop.context
            figures = (context.tokens, context.is_upper_bound, context.capacity, context.fraction)
            readings = _readings(stop, seen)
            is_simulated = context.state == "measured" and meter.ledger.simulation is not None
            state = "simulated" if is_simulated else context.state
            lineups.append(Lineup(title_of(meter, stop), state, *figures, readings))
        earlier = len(meter.ledger.request_seqs) - sum(stop.cut is None for stop in stops)
    worst = [_worst(lineups, index) for index in range(len(MISTAKES))]
    return Lineups(MISTAKES, lineups, worst, earlier)


def _readings(stop: Stop, seen: _Seen) -> list[WrongReading]:
    tokens, capacity = stop.context.tokens, stop.context.capacity
    if tokens is not None:
        return [read(stop, tokens, seen) for read in _METERS.values()]
    cause = phrase(f"wrong.zero.{stop.cut or 'silent'}")
    zero = WrongReading("wrong", cause, 0, capacity, capacity and 0, phrase("error.unknown"), 1)
    idle = WrongReading("idle", phrase("wrong.idle"))
    return [zero if name == "zero" else idle for name in MISTAKES]


def _agrees(stop: Stop, cause: str) -> WrongReading:
    context = stop.context
    return WrongReading("agrees", phrase(cause), context.tokens, context.capacity, context.fraction)


def _wrong(stop: Stop, cause: Phrase, tokens: int, window: int | None = None) -> WrongReading:
    true, capacity = stop.context.tokens or 0, window or stop.context.capacity
    ratio = tokens / (true or 1) * ((stop.context.capacity or 1) / (capacity or 1))
    if ratio >= 1.5:
        error = phrase("error.times", ratio=times(ratio))
    else:
        error = phrase("error.high" if ratio > 1 else "error.low", share=percent(abs(ratio - 1)))
    fraction = tokens / capacity if capacity else None
    severity = ratio if ratio > 1 else 1 / ratio if ratio else true
    return WrongReading("wrong", cause, tokens, capacity, fraction, error, round(severity, 3))


def _worst(lineups: list[Lineup], index: int) -> int | None:
    """Of stops that are equally far out, the first with the fullest window shows it best."""
    wrong = [at for at, each in enumerate(lineups) if each.readings[index].verdict == "wrong"]
    return max(
        wrong,
        key=lambda at: (lineups[at].readings[index].severity, lineups[at].tokens or 0),
        default=None,
    )
