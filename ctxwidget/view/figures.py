"""The figures in a frame. `js/src/monitor/frame.ts` has the same shapes."""

import math
from typing import Literal, Self

import msgspec

from ..core.bills import Bill
from ..core.context import Context
from ..core.notices import is_gap
from ..core.records import Request
from ..core.usage import Usage
from .series import Drop

SEGMENTS = ("cache_read", "cache_write", "input", "output")

Level = Literal["calm", "notice", "warning", "critical"]
Segments = tuple[int | None, int | None, int | None, int | None]
# Kind, tool, share of the context.
Culprit = tuple[str, str | None, float]
# Cause, tokens, US dollars.
Miss = tuple[str, int, float | None]


class Setup(msgspec.Struct, frozen=True):
    """What many requests have in common, so that a frame holds it once."""

    state: str
    source: str | None
    is_bound: bool
    level: Level
    model: str | None
    capacity: int | None
    capacity_source: str | None
    is_guess: bool
    threshold: int | None
    format: str | None
    status: str | None
    is_partly_priced: bool
    # Whether there is no gap in the whole bill so far, in the turn's, and in the request's own.
    is_complete: bool
    is_turn_complete: bool
    is_request_complete: bool
    is_simulated: bool
    # The tools whose results take the most room, by name. A row's `by_tool` has their tokens.
    tools: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        context: Context,
        level: Level,
        request: Request | None,
        bill: Bill,
        *,
        is_turn_complete: bool,
        is_simulated: bool,
    ) -> Self:
        status = (
            None if request is None else "summary" if request.kind == "summary" else request.status
        )
        return cls(
            shown_state(context, is_simulated),
            context.source,
            context.is_upper_bound,
            level,
            context.model,
            context.capacity,
            context.capacity_source,
            context.capacity_is_guess,
            context.threshold,
            request.format if request else None,
            status,
            bool(bill.unpriced),
            bill.is_complete,
            is_turn_complete,
            request is None or not is_gap(request),
            is_simulated,
        )


class TimelineRow(msgspec.Struct, array_like=True, kw_only=True):
    """One request, and the whole widget as it was then. `setup` is a key into the `setups`."""

    position: int | None = None
    number: int | None = None
    turn: int | None = None
    at: float | None = None
    size: int | None = None
    growth: int | None = None
    processed: int | None = None
    cost: float | None = None
    stack: tuple[int, ...] | None = None
    by_tool: tuple[int, ...] = ()
    miss: Miss | None = None
    drop: Drop | None = None

    setup: int
    tokens: int | None
    last_known: int | None
    fraction: float | None
    segments: Segments
    culprit: Culprit | None = None
    turn_tokens: int | None
    turn_requests: int
    billed_tokens: int | None
    billed_requests: int
    billed_cost: float | None
    cached: float | None


class NamedRow(TimelineRow, array_like=False):
    """A row that is sent with its names, for those who read a frame."""


class TimelineBucket(msgspec.Struct, array_like=True):
    """The requests numbered `first` to `last`, shown by their peak and their latest drop."""

    start: int
    stop: int
    first: int
    last: int
    started_at: float | None
    resets: int
    falls: int
    misses: int
    drop: Drop | None
    peak: TimelineRow


class Charge(msgspec.Struct):
    """A `Bill`, with the sums that the page does not work out."""

    total: int | None
    segments: Segments
    requests: int
    cost: float | None
    saved: float | None
    cached: float | None
    unpriced: tuple[str, ...]
    by_model: dict[str, "Charge"]
    is_complete: bool

    @classmethod
    def of(cls, bill: Bill) -> "Charge":
        by_model = {model: cls.of(each) for model, each in bill.by_model.items()}
        figures = (bill.requests, bill.cost, bill.saved, bill.cache_share, bill.unpriced)
        return cls(bill.total, segments_of(bill), *figures, by_model, bill.is_complete)


def shown_state(context: Context, is_simulated: bool) -> str:
    if context.state != "measured":
        return context.state
    return "simulated" if is_simulated else "doubted" if context.is_doubted else "measured"


def segments_of(usage: Usage) -> Segments:
    return usage.cache_read, usage.cache_write, usage.input, usage.output


def level_of(fraction: float | None, thresholds: tuple[float, ...]) -> Level:
    """The highest of the monitor's warnings is critical, the one below it a warning."""
    ahead = sum(fraction is None or fraction < each for each in thresholds)
    if ahead == len(thresholds):
        return "calm"
    return "critical" if ahead == 0 else "warning" if ahead == 1 else "notice"


def trimmed(value: float | None, digits: int = 6) -> float | None:
    """Without the digits that nobody reads, which would be most of a frame.

    They are cut and not rounded, since a figure that is rounded twice can come out too high.
    """
    if value is None or not math.isfinite(value):
        return value
    scale: int = 10**digits
    return math.trunc(round(value * scale, 4)) / scale or value
