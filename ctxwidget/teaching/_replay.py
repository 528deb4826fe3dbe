"""A monitor's history as stops to step through: each request, and each cut of the history."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..core.bills import Bill
from ..core.context import Context
from ..core.history import History
from ..core.meter import Meter
from ..core.records import Compaction, Request
from ..core.usage import NO_USAGE
from ..view.bill_history import BillHistory
from ..view.timeline import Timeline

REQUESTS_SHOWN = 150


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


class Replay:
    """One for each meter: `meter.attachment(Replay)`. Hold the meter's lock to use it."""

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
        turn = series.turn_so_far(position) if position >= 0 else (None, 0)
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
