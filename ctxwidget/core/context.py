"""How full a conversation's window is."""

from datetime import UTC, datetime
from typing import Literal

import msgspec

from .capacity import Capacity, CapacitySource
from .history import History
from .notices import has_small_count
from .records import UPPER_BOUNDS, Request, Source
from .usage import NO_USAGE, Usage

State = Literal["unknown", "updating", "measured", "stale", "upper_bound"]


class Context(msgspec.Struct, frozen=True, kw_only=True):
    """The occupancy of one conversation's window. What is not known is `None`, never 0.

    Attributes:
        state: "unknown", "updating", "measured", "stale" or "upper_bound".
        usage: The reading's four counts.
        source: "iterations" (the last listed pass), "usage" (the request's own counts), or one of
            the sums "request_total" and "turn_total", which are upper bounds.
        at: When the reading was made.
        last_known: The latest figure for `tokens`, even from before a compaction.
        model: The conversation's model.
        capacity: The size of its window.
        capacity_source: "user", "reported", "suffix" or "catalogue".
        capacity_is_guess: The real window may differ, as a harness's or a local server's can.
        threshold: The size at which the harness compacts, where it or the user states that.
        is_doubted: The count is far too small for what was sent, as when the server cut the prompt.
    """

    state: State = "unknown"
    usage: Usage = NO_USAGE
    source: Source | None = None
    at: datetime | None = None
    last_known: int | None = None
    model: str | None = None
    capacity: int | None = None
    capacity_source: CapacitySource | None = None
    capacity_is_guess: bool = False
    threshold: int | None = None
    is_doubted: bool = False

    @property
    def tokens(self) -> int | None:
        """Prompt and output of the latest request's last pass."""
        return self.usage.total

    @property
    def prompt(self) -> int | None:
        return self.usage.prompt

    @property
    def fraction(self) -> float | None:
        """`tokens / capacity`, never clamped."""
        tokens = self.tokens
        return None if tokens is None or not self.capacity else tokens / self.capacity

    @property
    def is_upper_bound(self) -> bool:
        """Whether `tokens` is a sum that over-reads, in whatever state."""
        return self.source in UPPER_BOUNDS

    def __repr__(self) -> str:
        doubt = ", is_doubted=True" if self.is_doubted else ""
        return (
            f"Context(tokens={self.tokens}, capacity={self.capacity}, "
            f"state={self.state!r}, source={self.source!r}{doubt})"
        )


def read_context(
    history: History,
    model: str | None,
    capacity: Capacity,
    threshold: int | None,
    upto: int | None = None,
) -> Context:
    """The conversation's context now, or as of the request whose seq is `upto`."""
    boundary, reset_seq = history.latest_reset(upto)
    known = history.latest_reading(upto)
    figure = known if known and known.seq >= boundary else None
    return Context(
        state=_state(history.latest(upto), figure, reset_seq),
        usage=figure.reading if figure and figure.reading else NO_USAGE,
        source=figure.source if figure else None,
        at=as_datetime(figure.updated_at) if figure else None,
        last_known=known.reading.total if known and known.reading else None,
        model=model,
        capacity=capacity.tokens,
        capacity_source=capacity.source,
        capacity_is_guess=capacity.is_guess,
        threshold=threshold,
        is_doubted=figure is not None and has_small_count(figure),
    )


def as_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _state(latest: Request | None, figure: Request | None, reset_seq: int) -> State:
    if latest is None or (figure is None and latest.seq < reset_seq):
        return "unknown"
    if latest.status == "in_flight":
        return "updating"
    if figure is None:
        return "unknown"
    if figure is not latest or latest.status != "completed":
        return "stale"
    return "upper_bound" if figure.source in UPPER_BOUNDS else "measured"
