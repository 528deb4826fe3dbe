"""Holding one run against limits. What is not known is never within a limit."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..core.bills import Bill
from ..core.capacity import Capacity
from ..core.records import UPPER_BOUNDS, Compaction, Request
from ..runs.members import Member, context_of
from ..view.bill_history import BillHistory
from ..view.words import money
from .doubts import doubts
from .explaining import name_of, what_filled, why_it_missed
from .limits import Limits, Rules
from .sizes import Sizes


class Finding(NamedTuple):
    """Why a run is not within the limit named `limit`, or with `None`, within any."""

    limit: str | None
    lines: list[str]


class Inspection:
    """Hold the meter's lock while using it. What a fork inherited is left to its origin.

    Limits are the agent's, so overhead counts towards none of them.
    """

    def __init__(self, run: Member, rules: Rules) -> None:
        self._run, self._rules = run, rules
        self._meter, self._own = run.meter, run.own
        histories = [
            each
            for each in run.meter.ledger.histories.values()
            if run.meter.ledger.counts_towards_peak(each)
            or (rules.subagents and not each.declaration.is_overhead)
        ]
        keys = {each.key for each in histories}
        self._overhead = run.meter.ledger.overhead
        self._requests = [
            each for each in run.own.ledger.requests() if each.conversation not in self._overhead
        ]
        self._in_scope = [
            each
            for each in self._requests
            if each.conversation in keys and each.kind in ("request", "reading")
        ]
        self._readings = [each for each in self._in_scope if each.reading]
        every = (each for history in histories for each in history.compactions.values())
        self.compactions: list[Compaction] = sorted(
            (each for each in every if each.status == "completed"), key=lambda each: each.seq
        )
        self._explained: set[int] = set()
        self._main_model = run.meter.context().model
        self.is_simulated = run.simulation is not None
        self.bill = run.own.agent_billed()
        self._at_least = "" if self.bill.is_complete else "at least "
        self.peak = max(map(context_of, self._readings), default=None)

    def sizes(self) -> Sizes | None:
        return Sizes.of(self._meter.ledger, self._requests, self._in_scope)

    def peak_fraction(self) -> float | None:
        """`None` if any window is unknown or a guess."""
        fractions = []
        for request in self._readings:
            window = self._window_of(request)
            if window.is_guess or not window.tokens:
                return None
            fractions.append(context_of(request) / window.tokens)
        return max(fractions, default=None)

    def bound_of(self, figure: str) -> str:
        """The words that go before a figure which is not exact."""
        if figure in ("peak_context", "fraction"):
            peak = max(self._readings, key=context_of, default=None)
            return "at most " if peak and peak.source in UPPER_BOUNDS else ""
        if figure == "cost" and self.bill.unpriced:
            return "at least "
        return self._at_least if figure in ("billed", "cost", "requests") else ""

    def findings(self, limits: Limits) -> list[Finding]:
        found = [
            Finding(None, lines)
            for lines in doubts(self._run, self._in_scope, limits, self._rules.allow)
        ]
        if not self._meter.ledger.request_seqs:
            return found
        broken = [
            Finding(name, lines)
            for name, limit in limits.given().items()
            if (lines := list(getattr(self, f"_{name}")(limit)))
        ]
        return broken + found

    def _max_context(self, limit: int) -> Iterator[str]:
        if first := next((each for each in self._readings if context_of(each) > limit), None):
            yield f"Context passed {limit:,} tokens at {self._reading(first)}."
            yield from self._filling(first)
            peak = max(self._readings, key=context_of)
            if peak is not first:
                yield f"It peaked at {self._reading(peak)}."

    def _max_fraction(self, limit: float) -> Iterator[str]:
        windows = [(request, self._window_of(request)) for request in self._readings]
        for request, window in windows:
            if window.tokens and context_of(request) / window.tokens > limit:
                share = f"{_share(limit)} of the window of {window.tokens:,}"
                yield f"Context passed {share} at {self._reading(request)}."
                yield from self._filling(request)
                break
        for request, window in windows:
            if window.is_guess or not window.tokens:
                doubt = f"only a guess, of {window.tokens:,}" if window.tokens else "not known"
                yield f"The window of {name_of(self._meter, request)} is {doubt}."
                yield "State it with capacity=, or on the command line with --capacity."
                break

    def _window_of(self, request: Request) -> Capacity:
        found, stated = self._meter.capacity_at(request), self._rules.capacity
        if stated is None:
            return found
        is_main = self._meter.ledger.histories[request.conversation] is self._meter.ledger.main
        if is_main or (request.window_model or request.model) == self._main_model:
            return Capacity(stated, "user")
        if found.tokens and not found.is_guess:
            return found
        # Another model may have a smaller window than the one that the user had in mind.
        return Capacity(min(stated, found.tokens or stated), "user")

    def _max_billed(self, limit: int) -> Iterator[str]:
        if (self.bill.total or 0) > limit:
            request = self._first_with(lambda bill: (bill.total or 0) > limit)
            which, total = name_of(self._meter, request), f"{self._at_least}{self.bill.total:,}"
            yield f"The bill passed {limit:,} tokens at {which}, and came to {total}."
            yield from self._overhead_note()
            yield from self._filling(request)
        elif self.bill.total is None and self._own is self._meter:
            yield "The bill is not known."

    def _max_cost(self, limit: float) -> Iterator[str]:
        if self.bill.cost is not None and self.bill.cost > limit:
            request = self._first_with(lambda bill: (bill.cost or 0) > limit)
            bound = "at least " if self.bill.unpriced else self._at_least
            which, cost = name_of(self._meter, request), bound + money(self.bill.cost, not bound)
            yield f"The cost passed {money(limit)} at {which}, and came to {cost}."
            yield from self._overhead_note()
            yield from why_it_missed(self._meter, request)
            yield from self._filling(request)
        elif self.bill.unpriced:
            yield f"The cost is not known: there is no price for {', '.join(self.bill.unpriced)}."
            yield "Give the monitor prices=, or limit the tokens that are billed instead."
        elif self.bill.cost is None and self._own is self._meter:
            yield "The cost is not known."

    def _min_cache_share(self, limit: float) -> Iterator[str]:
        share = self.bill.cache_share
        if share is None and self._requests:
            yield "The cache share is not known: no response said what it read from the cache."
        elif share is not None and share < limit:
            yield f"{_share(share)} of the prompts came from the cache, less than {_share(limit)}."
            worst = max(self._requests, key=_uncached, default=None)
            if worst and (tokens := _uncached(worst)):
                which = name_of(self._meter, worst)
                yield f"The most that did not was {tokens:,} tokens, at {which}."
                yield from why_it_missed(self._meter, worst)
                yield from self._filling(worst)

    def _max_compactions(self, limit: int) -> Iterator[str]:
        if (count := len(self.compactions)) > limit:
            times = "once" if count == 1 else f"{count:,} times"
            yield f"The history was compacted {times}, and the limit is {limit:,}."
            extra = self.compactions[limit]
            history = self._meter.ledger.histories[extra.conversation]
            if before := history.latest_reading(extra.boundary - 1):
                yield f"Compaction {limit + 1:,} came after {self._reading(before)}."
                yield from self._filling(before)

    def _max_requests(self, limit: int) -> Iterator[str]:
        if self.bill.requests > limit:
            request = self._first_with(lambda bill: bill.requests > limit)
            which, count = name_of(self._meter, request), f"{self._at_least}{self.bill.requests:,}"
            yield f"The run made {count} requests, and passed {limit:,} at {which}."
        elif not self.bill.requests and self._own is self._meter:
            yield "The number of requests is not known: the log gives only totals."

    def _overhead_note(self) -> Iterator[str]:
        if tokens := self._own.overhead().total:
            yield f"That leaves out {self._at_least}{tokens:,} tokens of overhead."

    def _first_with(self, is_over: Callable[[Bill], bool]) -> Request:
        """The request with which the bill went over, or after which a harness's totals did."""
        bills, ledger = BillHistory(self._own, self._overhead), self._meter.ledger
        seq = bisect_left(range(ledger.next_seq), True, key=lambda at: is_over(bills.through(at)))
        return ledger.request(ledger.request_seqs[max(ledger.number_of(seq) - 1, 0)])

    def _filling(self, request: Request) -> list[str]:
        """What filled a request, said once however many limits it broke."""
        is_new = request.seq not in self._explained
        self._explained.add(request.seq)
        return what_filled(self._meter, request) if is_new else []

    def _reading(self, request: Request) -> str:
        bound = "at most " if request.source in UPPER_BOUNDS else ""
        return f"{name_of(self._meter, request)}, with {bound}{context_of(request):,} tokens"


def _uncached(request: Request) -> int:
    return (request.usage.prompt or 0) - (request.usage.cache_read or 0)


def _share(fraction: float) -> str:
    return f"{fraction * 100:.4g}%"
