"""The part of a ledger that a cell's meter shows."""

from bisect import bisect_left
from typing import NamedTuple

from ..core.bills import Bill, RunningBill
from ..core.context import Context
from ..core.history import History
from ..core.meter import Meter
from ..core.records import Incident, Request, Totals
from .bill_history import BillHistory
from .figures import level_of

_SHORT_TOKENS = 10_000


class Standing(NamedTuple):
    """The main conversation and the bills, now or as of the record `upto`."""

    main: History | None
    upto: int | None
    context: Context
    turn: Bill
    billed: Bill


class CellScope:
    """The records from `since` to the end of a cell, with the revisions that come later.

    Hold the meter's lock to use it.
    """

    def __init__(self, meter: Meter, since: int, name: str | None = None) -> None:
        self._meter, self._since, self.name = meter, since, name
        self.bill = meter.bill_since(since)
        self._main: History | None = None
        self._turn_start = 0

    @property
    def until(self) -> int:
        return self._meter.ledger.next_seq if self.bill.until is None else self.bill.until

    @property
    def request_seqs(self) -> list[int]:
        seqs = self._meter.ledger.request_seqs
        return seqs[bisect_left(seqs, self._since) : bisect_left(seqs, self.until)]

    @property
    def has_traffic(self) -> bool:
        records = self._meter.ledger.records[self._since : self.until]
        return bool(self.request_seqs) or any(type(each) in (Incident, Totals) for each in records)

    def close(self) -> None:
        """Later records are another cell's."""
        self.bill.until, self._main = self.until, self._meter.ledger.main
        self._turn_start = self._main.turn_start if self._main else 0

    def unfinished(self) -> list[Request]:
        """The requests that may yet be revised. A stream that was left may still be read on."""
        requests = map(self._meter.ledger.request, self.request_seqs)
        return [each for each in requests if each.status not in ("completed", "failed")]

    def standing(self) -> Standing:
        meter, main, upto = self._meter, self._main, self.until - 1
        if main is None or self.until == meter.ledger.next_seq:
            return present_standing(meter)
        main = meter.ledger.histories[main.key]
        turn = RunningBill(meter.ledger, meter.prices, self._turn_start, main.key, is_turn=True)
        turn.until = self.until
        billed = meter.attachment(BillHistory).through(upto)
        return Standing(main, upto, meter.context(main, upto), turn.read(), billed)

    def is_brief(self, standing: Standing) -> bool:
        """Whether a line says it all: the only call is a side call, or short and no warning."""
        seqs, main = self.request_seqs, standing.main
        if len(seqs) > 1:
            return False
        for request in map(self._meter.ledger.request, seqs):
            if main is None or request.conversation != main.key or request.kind == "aside":
                return True
        is_calm = level_of(standing.context.fraction, self._meter.settings.thresholds) == "calm"
        return (is_calm or not seqs) and (self.bill.read().total or 0) < _SHORT_TOKENS


def present_standing(meter: Meter) -> Standing:
    return Standing(meter.ledger.main, None, meter.context(), meter.turn(), meter.billed())
