"""Holding one run against limits. What is not known is never within a limit."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..analysis.answers import answers_for
from ..core.bills import Bill
from ..core.meter import Meter
from ..core.records import UPPER_BOUNDS, Compaction, Request
from ..runs.members import Member, context_of
from ..view.bill_history import BillHistory
from ..view.text import advice
from ..view.words import Words, money, percent
from .limits import Limits

_ENDINGS = {
    "in_flight": "is still in flight",
    "completed": "reported no usage",
    "incomplete": "ended without its final usage",
    "failed": "failed",
    "cancelled": "was cancelled",
}


class Finding(NamedTuple):
    """Why a run is not within the limit named `limit`, or with `None`, within any."""

    limit: str | None
    lines: list[str]


class Inspection:
    """Hold the meter's lock while using it. Requests that another run made are left to that one."""

    def __init__(self, run: Member, *, subagents: bool = False) -> None:
        self._meter, self._own = run.meter, run.own
        histories = [
            each
            for each in run.meter.ledger.histories.values()
            if subagents or each.declaration.parent is None or each is run.meter.ledger.main
        ]
        keys = {each.key for each in histories}
        self._requests = list(run.own.ledger.requests())
        self._in_scope = [
            each for each in self._requests if each.conversation in keys and each.kind != "summary"
        ]
        self._readings = [each for each in self._in_scope if each.reading]
        every = (each for history in histories for each in history.compactions.values())
        self.compactions: list[Compaction] = sorted(
            (each for each in every if each.status == "completed"), key=lambda each: each.seq
        )
        self._explained: set[int] = set()
        self.bill = run.own.billed()
        self.peak = max(map(context_of, self._readings), default=None)

    def findings(self, limits: Limits) -> list[Finding]:
        if not any(each.kind != "summary" for each in self._meter.ledger.requests()):
            remedy = "Run the agent inside `with monitor.watch():`, or feed or track its responses."
            return [Finding(None, ["No request was seen.", *(self._hints() or [remedy])])]
        findings = [
            Finding(name, lines)
            for name, limit in limits.given().items()
            if (lines := list(getattr(self, f"_{name}")(limit)))
        ]
        if unknown := self._unknown(limits):
            findings.append(Finding(None, [unknown, *self._hints()]))
        return findings

    def _unknown(self, limits: Limits) -> str | None:
        needs_bill = {"max_billed", "max_cost", "min_cache_share"} & limits.given().keys()
        needed = self._requests if needs_bill else self._in_scope
        in_scope = {each.seq for each in self._in_scope}
        for request in needed:
            if not self._is_accounted_for(request, needs_reading=request.seq in in_scope):
                which = name_of(self._meter, request)
                return f"The run is not fully measured: {which} {_ENDINGS[request.status]}."
        if self.peak is None and self._own is self._meter:
            return "The run is not fully measured: no request gave a reading of context."
        return None

    def _is_accounted_for(self, request: Request, *, needs_reading: bool) -> bool:
        if request.status == "in_flight":
            return False
        has_counts = request.reading is not None or request.usage.prompt is not None
        if not needs_reading:
            return has_counts or request.is_reported or request.status == "failed"
        if request.status == "completed":
            return request.reading is not None
        # One that was refused or broken off is made good by a later one of its conversation.
        is_last = self._own.ledger.histories[request.conversation].latest() is request
        return not is_last and (has_counts or request.status == "failed")

    def _max_context(self, limit: int) -> Iterator[str]:
        if first := next((each for each in self._readings if context_of(each) > limit), None):
            yield f"Context passed {limit:,} tokens at {self._reading(first)}."
            yield from self._filling(first)
            peak = max(self._readings, key=context_of)
            if peak is not first:
                yield f"It peaked at {self._reading(peak)}."

    def _max_fraction(self, limit: float) -> Iterator[str]:
        for request in self._readings:
            capacity = self._meter.capacity_at(request).tokens
            if not capacity:
                which = name_of(self._meter, request)
                yield f"The window of {which} is not known. Set a capacity."
                return
            if context_of(request) / capacity > limit:
                share = f"{_share(limit)} of the window of {capacity:,}"
                yield f"Context passed {share} at {self._reading(request)}."
                yield from self._filling(request)
                return

    def _max_billed(self, limit: int) -> Iterator[str]:
        if (self.bill.total or 0) > limit:
            request = self._first_with(lambda bill: (bill.total or 0) > limit)
            which, total = name_of(self._meter, request), self.bill.total
            yield f"The bill passed {limit:,} tokens at {which}, and came to {total:,}."
            yield from self._filling(request)
        elif self.bill.total is None and self._own is self._meter:
            yield "The bill is not known."

    def _max_cost(self, limit: float) -> Iterator[str]:
        if self.bill.cost is not None and self.bill.cost > limit:
            request = self._first_with(lambda bill: (bill.cost or 0) > limit)
            which, cost = name_of(self._meter, request), money(self.bill.cost)
            yield f"The cost passed {money(limit)} at {which}, and came to {cost}."
            yield from why_it_missed(self._meter, request)
            yield from self._filling(request)
        elif self.bill.unpriced:
            yield f"The cost is not known: there is no price for {', '.join(self.bill.unpriced)}."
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
            which, count = name_of(self._meter, request), self.bill.requests
            yield f"The run made {count:,} requests, and passed {limit:,} at {which}."
        elif not self.bill.requests and self._own is self._meter:
            yield "The number of requests is not known: the log gives only totals."

    def _first_with(self, is_over: Callable[[Bill], bool]) -> Request:
        """The request with which the bill went over, or after which a harness's totals did."""
        bills, ledger = BillHistory(self._own), self._meter.ledger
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

    def _hints(self) -> list[str]:
        return advice(self._meter, Words("en"))


def _uncached(request: Request) -> int:
    return (request.usage.prompt or 0) - (request.usage.cache_read or 0)


def _share(fraction: float) -> str:
    return f"{fraction * 100:.4g}%"


_MOST_PARTS = 4
_PARTS = {
    "system": "system prompt",
    "tools": "tool definitions",
    "user": "user messages",
    "assistant": "assistant messages",
    "tool_call": "tool calls",
    "tool_result": "tool results",
}
_PARTS_OF_TOOL = {"tool_result": "results of {}", "tool_call": "calls of {}"}
_CAUSES = {
    "system_changed": "the system prompt changed",
    "tools_changed": "the tools changed",
    "history_edited": "the history was edited",
    "model_changed": "the model changed",
    "expired": "the cache had expired",
    "compaction": "the history was compacted",
}


def name_of(meter: Meter, request: Request) -> str:
    """Such as "request 7 (turn 2, claude-sonnet-4-6)". The number is the one in `to_frame`."""
    history = meter.ledger.histories[request.conversation]
    conversation = None if history is meter.ledger.main else history.declaration.name
    details = filter(None, (conversation, f"turn {request.turn}", request.model))
    return f"request {meter.ledger.number_of(request.seq)} ({', '.join(details)})"


def what_filled(meter: Meter, request: Request) -> list[str]:
    answers = answers_for(meter)
    split = answers.split(request.seq)
    if split is None:
        return []
    if split.culprit is None:
        return ["What filled it is not known, as its prompt was not seen. Use monitor.watch()."]
    parts = [
        f"{_part(each.kind, each.tool)} {each.tokens:,} ({percent(split.share(each))})"
        for each in split.parts[:_MOST_PARTS]
    ]
    lines = [f"What filled it{'' if split.is_stated else ' (estimated)'}: {', '.join(parts)}."]
    added = [each for each in answers.changes(request.seq) if each.change == "added"]
    is_first = meter.ledger.histories[request.conversation].requests[0] == request.seq
    if added and not is_first:
        news = (f"{_part(each.kind, each.tool)} +{each.tokens:,}" for each in added[:_MOST_PARTS])
        lines.append(f"New since the request before: {', '.join(news)}.")
    return lines


def why_it_missed(meter: Meter, request: Request) -> list[str]:
    miss = answers_for(meter).cache_miss(request.seq)
    if miss is None:
        return []
    cause = f", as {_CAUSES[miss.cause]}" if miss.cause in _CAUSES else ""
    return [f"It paid again for {miss.tokens:,} tokens that had been cached{cause}."]


def _part(kind: str, tool: str | None) -> str:
    return (
        _PARTS_OF_TOOL[kind].format(tool)
        if tool and kind in _PARTS_OF_TOOL
        else _PARTS.get(kind, kind)
    )
