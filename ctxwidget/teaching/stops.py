"""A monitor's history as stops to step through, each a request or a cut, and the words for them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..core.bills import Bill
from ..core.context import Context
from ..core.history import History
from ..core.meter import Meter
from ..core.records import Compaction, Request
from ..core.usage import NO_USAGE
from ..view.bill_history import BillHistory
from ..view.timeline import Timeline
from ..view.words import Words

REQUESTS_SHOWN = 150
_UNNAMED = re.compile(r"subagent( \d+)?")


class Stop(NamedTuple):
    """What the monitor showed just after a request, or after a cut.

    Attributes:
        request: `None` at a cut.
        cut: "compaction" or "cleared", at a cut.
        measured: The request that `context` is the reading of.
        turn: The tokens and the requests of the main conversation's turn so far.
    """

    request: Request | None
    cut: str | None
    context: Context
    measured: Request | None
    turn: tuple[int | None, int]
    billed: Bill


class StopFinder:
    """One for each meter: `meter.attachment(StopFinder)`. Hold the meter's lock to use it."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._timeline: Timeline | None = None

    def stops(self) -> list[Stop]:
        """The stops of the latest requests. The last has the monitor's present figures."""
        meter, ledger = self._meter, self._meter.ledger
        main, seqs = ledger.main, ledger.request_seqs[-REQUESTS_SHOWN:]
        if main is None or not seqs:
            return []
        if self._timeline is None or self._timeline.series.history is not main:
            self._timeline = Timeline(meter, main)
        self._timeline.catch_up()
        # A cut sorts ahead of the request at its boundary, which is the first to follow it.
        places = sorted([*_cuts(meter, main, seqs[0]), *((seq, "request") for seq in seqs)])
        ends = [seq for seq, _ in places[1:]] + [ledger.next_seq]
        stops = [
            self._stop(self._timeline, seq, kind, meter.attachment(BillHistory).through(end - 1))
            for (seq, kind), end in zip(places, ends, strict=True)
        ]
        turn = meter.turn()
        stops[-1] = stops[-1]._replace(
            context=meter.context(), turn=(turn.total, turn.requests), billed=meter.billed()
        )
        return stops

    def _stop(self, timeline: Timeline, seq: int, kind: str, billed: Bill) -> Stop:
        meter, series = self._meter, timeline.series
        upto = seq if kind == "request" else seq - 1
        context = meter.context(series.history, upto)
        position = bisect_right(series.seqs, upto) - 1
        turn = series.turn_so_far(position)[:2] if position >= 0 else (None, 0)
        if kind != "request":
            unknown = replace(context, state="unknown", usage=NO_USAGE, source=None)
            return Stop(None, kind, unknown, None, turn, billed)
        measured = None if context.tokens is None else series.history.latest_reading(upto)
        return Stop(meter.ledger.request(seq), None, context, measured, turn, billed)


def _cuts(meter: Meter, history: History, after: int) -> Iterator[tuple[int, str]]:
    for boundary, seq in history.resets[-REQUESTS_SHOWN:]:
        if boundary > after:
            is_compaction = isinstance(meter.ledger.records[seq], Compaction)
            yield boundary, "compaction" if is_compaction else "cleared"


class Phrase(msgspec.Struct, frozen=True, array_like=True):
    """A sentence as a frame carries it: a label's key and values, for either side to word."""

    key: str
    values: dict[str, str | int] = {}

    def worded(self, words: Words) -> str:
        return words(self.key, **self.values)


def phrase(key: str, /, **values: str | int) -> Phrase:
    return Phrase(key, values)


def role_of(meter: Meter, stop: Stop) -> str:
    """Whose request it is ("main", "summary", "subagent" or "other"), or the kind of cut."""
    if stop.request is None:
        return str(stop.cut)
    history = meter.ledger.histories[stop.request.conversation]
    if history is meter.ledger.main:
        return "summary" if stop.request.kind == "summary" else "main"
    return "other" if history.declaration.parent is None else "subagent"


def title_of(meter: Meter, stop: Stop) -> Phrase:
    key = f"stop.{role_of(meter, stop)}"
    if stop.request is None:
        return phrase(key)
    declaration = meter.ledger.histories[stop.request.conversation].declaration
    if key == "stop.subagent" and declaration.is_guess:
        key = "stop.guessed"
    number = meter.ledger.number_of(stop.request.seq)
    # A subagent that nobody named has an English word for a name.
    if key in ("stop.subagent", "stop.guessed") and (
        unnamed := _UNNAMED.fullmatch(declaration.name)
    ):
        return phrase(f"{key}.unnamed", number=number, which=unnamed[1] or "")
    return phrase(key, number=number, name=declaration.name)


def times(ratio: float) -> str:
    """A ratio with the digits that matter: 1.04, 2.8, 31."""
    return f"{ratio:,.{2 if 0.9 < ratio < 1.1 else 1 if ratio < 9.95 else 0}f}"
