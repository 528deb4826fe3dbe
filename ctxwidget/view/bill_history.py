"""The overall bill as it stood at any record."""

from collections.abc import Container

from ..core.bills import Bill, Tally, incident_entries, request_entries, totals_entries
from ..core.ledger import Change
from ..core.meter import Meter
from ..core.records import Incident, Request, Totals

_STRIDE = 32


class _BillSoFar:
    """The bill of the records before `seq`.

    Attributes:
        awaiting: By session, the first request that a harness's later totals will stand in for.
    """

    __slots__ = ("awaiting", "seq", "tally")

    def __init__(self, origin: "_BillSoFar | None" = None) -> None:
        self.seq: int = origin.seq if origin else 0
        self.tally: Tally = Tally(origin.tally.entries() if origin else ())
        self.awaiting: dict[str, int] = dict(origin.awaiting) if origin else {}


class BillHistory:
    """Replays the ledger from the nearest checkpoint. Hold the meter's lock to use it.

    The bill leaves out the conversations whose keys are in `without`.
    """

    def __init__(self, meter: Meter, without: Container[str | None] = ()) -> None:
        self._without = without
        self._meter, self._records, self._prices = meter, meter.ledger.records, meter.prices
        self._cursor = meter.ledger.cursor()
        self._start_over()

    def _start_over(self) -> None:
        self._checkpoints = [_BillSoFar()]
        self._position = _BillSoFar()

    def through(self, seq: int) -> Bill:
        """Everything that was processed up to and including the record `seq`."""
        if self._prices is not self._meter.prices:
            self._start_over()
            self._prices = self._meter.prices
        self._cursor.catch_up(self._forget_what_changed, self._start_over)
        nearest = self._checkpoints[min(seq // _STRIDE, len(self._checkpoints) - 1)]
        if not nearest.seq <= self._position.seq <= seq + 1:
            self._position = _BillSoFar(nearest)
        # It is put back only when whole, since Ctrl-C may land in the middle of a step.
        position, self._position = self._position, _BillSoFar()
        while position.seq <= seq:
            self._step(position)
            if position.seq == len(self._checkpoints) * _STRIDE:
                self._checkpoints.append(_BillSoFar(position))
        self._position = position
        return position.tally.bill()

    def _forget_what_changed(self, changes: list[Change]) -> None:
        if revised := [old.seq for old, _ in changes if old is not None]:
            del self._checkpoints[min(revised) // _STRIDE + 1 :]
            if self._position.seq > min(revised):
                self._position = _BillSoFar(self._checkpoints[-1])

    def _step(self, position: _BillSoFar) -> None:
        record, tally = self._records[position.seq], position.tally
        if isinstance(record, Request):
            if record.conversation not in self._without:
                tally.change(request_entries(record, self._prices), 1)
            if record.is_reported and record.session is not None:
                position.awaiting.setdefault(record.session, record.seq)
        elif isinstance(record, Incident):
            tally.change(incident_entries(record), 1)
        elif isinstance(record, Totals) and record.conversation not in self._without:
            tally.change(totals_entries(record, self._prices), 1)
            first = position.awaiting.pop(record.session, record.seq)
            for each in self._records[first : record.seq]:
                if (
                    isinstance(each, Request)
                    and each.is_reported
                    and each.session == record.session
                ):
                    # Totals stand in for its tokens. It still counts as a request.
                    entries = request_entries(each, self._prices)
                    tally.change(((name, sums._replace(requests=0)) for name, sums in entries), -1)
        position.seq += 1
