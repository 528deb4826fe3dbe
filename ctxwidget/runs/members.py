"""One run of a collection, and its figures."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Literal, NamedTuple, Self

import msgspec

from ..core.bills import Bill
from ..core.context import State
from ..core.meter import Meter
from ..core.notices import Subject
from ..core.records import UPPER_BOUNDS, Record, Request, Simulation
from ..core.settings import Parameter, score_of
from ..core.usage import add_counts
from ..monitor import ContextMonitor
from ..recording.recorder import meter_of


class Member:
    """A meter, and the part of it that no other run is billed for.

    Attributes:
        label: The name that it was added under, which stands in front of the meter's own.
        corrections: By seq, what replaces each record that another run is billed for.
    """

    def __init__(
        self, source: Meter | ContextMonitor, *, label: str | None = None, path: Path | None = None
    ) -> None:
        self._monitor = source if isinstance(source, ContextMonitor) else None
        self.meter = source if isinstance(source, Meter) else source._meter
        self.label, self.path = label, path
        self.corrections: dict[int, Record] = {}
        self._own: Meter | None = None

    @property
    def monitor(self) -> ContextMonitor:
        self._monitor = self._monitor or ContextMonitor._of(self.meter)
        return self._monitor

    @property
    def simulation(self) -> Simulation | None:
        return self.meter.ledger.simulation

    @property
    def own(self) -> Meter:
        """A meter of what this run alone is billed for."""
        if not self.corrections:
            return self.meter
        if self._own is None:
            self._own = meter_of(self.own_records(), self.meter.settings)
        return self._own

    def notices(self) -> Counter[Subject]:
        """Those that no other run answers for."""
        own = self.own
        with own.lock:
            return own.ledger.notices.copy()

    def records(self) -> list[Record]:
        with self.meter.lock:
            return self.meter.ledger.records.copy()

    def own_records(self) -> list[Record]:
        return [self.corrections.get(record.seq, record) for record in self.records()]

    def note_change(self) -> None:
        self._own = None


class RunSummary(msgspec.Struct, frozen=True, kw_only=True):
    """Context, but for the peak, is the main conversation's. The bill is all agents', less what
    was `inherited` and less the overhead.
    """

    model: str | None
    state: State | Literal["simulated"]
    requests: int
    turns: int
    peak_context: int | None
    final_context: int | None
    capacity: int | None
    is_upper_bound: bool
    input: int | None
    cache_read: int | None
    cache_write: int | None
    output: int | None
    billed: int | None
    inherited: int
    cost: float | None
    cache_share: float | None
    compactions: int
    subagents: int
    started_at: float | None
    updated_at: float | None
    guessed_subagents: int
    is_complete: bool
    is_simulated: bool
    overhead_billed: int | None
    overhead_cost: float | None

    @classmethod
    def of(cls, run: Member) -> Self:
        meter = run.meter
        with meter.lock:
            ledger, context, bill = meter.ledger, meter.context(), run.own.agent_billed()
            shown, overhead = meter.agent_billed().total, run.own.overhead()
            has_overhead = bool(overhead.requests or overhead.total)
            peak = peak_request(meter)
            requests = list(run.own.ledger.requests())
            declared = [each.declaration for each in ledger.histories.values()]
            agents = [each for each in declared if not each.is_overhead]
            return cls(
                model=context.model,
                state="simulated"
                if run.simulation and context.state == "measured"
                else context.state,
                requests=bill.requests,
                turns=ledger.main.turn if ledger.main else 0,
                peak_context=context_of(peak) if peak else None,
                final_context=context.tokens,
                capacity=context.capacity,
                is_upper_bound=context.is_upper_bound or bool(peak and peak.source in UPPER_BOUNDS),
                input=bill.input,
                cache_read=bill.cache_read,
                cache_write=bill.cache_write,
                output=bill.output,
                billed=0 if bill.total is None and shown else bill.total,
                inherited=(shown or 0) - (bill.total or 0),
                cost=None if bill.unpriced else bill.cost,
                cache_share=bill.cache_share,
                compactions=sum(each.status == "completed" for each in meter.compactions()),
                subagents=sum(bool(each.parent) for each in agents),
                started_at=min(filter(None, (each.started_at for each in requests)), default=None),
                updated_at=max(filter(None, (each.updated_at for each in requests)), default=None),
                guessed_subagents=sum(each.is_guess for each in agents),
                is_complete=bill.is_complete,
                is_simulated=run.simulation is not None,
                overhead_billed=overhead.total if has_overhead else 0,
                overhead_cost=(None if overhead.unpriced else overhead.cost)
                if has_overhead
                else 0.0,
            )


class NamedRun(NamedTuple):
    """A run as of one moment, under a name that no other has."""

    name: str
    params: Mapping[str, Parameter]
    summary: RunSummary
    run: Member

    @property
    def score(self) -> float | None:
        """A replay keeps its original's parameters, but nobody has scored it."""
        return None if self.summary.is_simulated else score_of(self.params)


def in_total(runs: Sequence[Member]) -> Sequence[Member]:
    """The runs that a total is of. Replays are never added to what was measured."""
    return [run for run in runs if run.simulation is None] or runs


def add_bills(bills: Sequence[Bill]) -> Bill:
    by_model: dict[str, list[Bill]] = {}
    for bill in bills:
        for model, part in bill.by_model.items():
            by_model.setdefault(model, []).append(part)
    counts = zip(*(msgspec.structs.astuple(bill)[:6] for bill in bills), strict=True)
    return Bill(
        *(reduce(add_counts, column) for column in counts),
        requests=sum(bill.requests for bill in bills),
        cost=_dollars(bill.cost for bill in bills),
        saved=_dollars(bill.saved for bill in bills),
        unpriced=tuple(sorted({model for bill in bills for model in bill.unpriced})),
        by_model={model: add_bills(parts) for model, parts in sorted(by_model.items())},
        is_complete=all(bill.is_complete for bill in bills),
    )


def _dollars(amounts: Iterable[float | None]) -> float | None:
    known = [each for each in amounts if each is not None]
    return round(math.fsum(known), 12) if known else None


def main_requests(meter: Meter) -> list[Request]:
    """The main conversation's requests that bear on its context."""
    with meter.lock:
        main = meter.ledger.main
        requests = map(meter.ledger.request, main.requests if main else ())
        return [each for each in requests if each.kind in ("request", "reading")]


def peak_request(meter: Meter) -> Request | None:
    """The request with the largest context, of those that count towards the peak."""
    with meter.lock:
        ledger = meter.ledger
        measured = [
            request
            for history in ledger.histories.values()
            if ledger.counts_towards_peak(history)
            for request in map(ledger.request, history.requests)
            if request.reading and request.kind in ("request", "reading")
        ]
    return max(measured, key=context_of, default=None)


def context_of(request: Request) -> int:
    """The context of a request that has a reading."""
    return (request.reading.total or 0) if request.reading else 0
