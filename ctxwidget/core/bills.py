"""What was processed, and what it cost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from operator import add, sub
from typing import NamedTuple

from msgspec.structs import astuple

from .ledger import Ledger
from .notices import is_gap
from .prices import PERIOD_SECONDS, PICODOLLARS, PriceList, Rates, rates_for
from .records import Incident, Record, Request, Share, Terms, Totals, Venue
from .usage import Usage

UNKNOWN_MODEL = "unknown"
_COUNTED = ("request", "summary")


class Bill(Usage, frozen=True, kw_only=True, gc=True):
    """Tokens processed by many requests. It is not occupancy, and can exceed any window.

    Attributes:
        requests: How many requests were seen.
        cost: US dollars, or `None` if no price is known. It leaves out the `unpriced` models.
        saved: What caching saved, in US dollars; negative while writes outweigh reads.
        unpriced: The models whose tokens have no known price.
        by_model: The same figures for each model.
        is_complete: False while there is a gap, and then every figure is "at least".
    """

    requests: int = 0
    cost: float | None = None
    saved: float | None = None
    unpriced: tuple[str, ...] = ()
    by_model: Mapping[str, "Bill"] = {}
    is_complete: bool = True

    def __post_init__(self) -> None:
        """Its terms were checked, and their sum has no limit."""

    @property
    def cache_share(self) -> float | None:
        """The part of all prompts that was read from the cache."""
        return (
            self.cache_read / self.prompt if self.cache_read is not None and self.prompt else None
        )

    def __repr__(self) -> str:
        return (
            f"Bill(total={self.total}, input={self.input}, cache_read={self.cache_read}, "
            f"cache_write={self.cache_write}, output={self.output}, requests={self.requests}"
            f"{'' if self.is_complete else ', is_complete=False'})"
        )


class _Sums(NamedTuple):
    """Each sum has a count of its terms, since a sum of none is unknown and not 0."""

    counts: tuple[int, ...] = (0,) * 6
    terms: tuple[int, ...] = (0,) * 6
    requests: int = 0
    cost: int = 0
    priced: int = 0
    saved: int = 0
    rated: int = 0
    unpriced: int = 0
    gaps: int = 0

    def combined(self, other: "_Sums", sign: int) -> "_Sums":
        operation = add if sign > 0 else sub
        return _Sums(
            tuple(map(operation, self.counts, other.counts)),
            tuple(map(operation, self.terms, other.terms)),
            *map(operation, self[2:], other[2:]),
        )

    def bill(self, unpriced: tuple[str, ...], by_model: Mapping[str, Bill]) -> Bill:
        counts = zip(self.counts, self.terms, strict=True)
        return Bill(
            *(count if terms else None for count, terms in counts),
            requests=self.requests,
            cost=self.cost / PICODOLLARS if self.priced else None,
            saved=self.saved / PICODOLLARS if self.rated else None,
            unpriced=unpriced,
            by_model=by_model,
            is_complete=not self.gaps,
        )


_NOTHING = _Sums()
Entry = tuple[str, _Sums]


class Tally:
    """A bill that entries can be added to and taken from."""

    __slots__ = ("_bill", "_by_model")

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._by_model: dict[str, _Sums] = {}
        self._bill: Bill | None = None
        self.change(entries, 1)

    def change(self, entries: Iterable[Entry], sign: int) -> None:
        for model, sums in entries:
            self._by_model[model] = self._by_model.get(model, _NOTHING).combined(sums, sign)
            self._bill = None

    def entries(self) -> list[Entry]:
        return list(self._by_model.items())

    def bill(self) -> Bill:
        if self._bill is None:
            whole, by_model = _NOTHING, {}
            for model, sums in sorted(self._by_model.items()):
                whole = whole.combined(sums, 1)
                if any(sums.terms):
                    by_model[model] = sums.bill((model,) if sums.unpriced else (), {})
            unpriced = tuple(model for model, bill in by_model.items() if bill.unpriced)
            self._bill = whole.bill(unpriced, by_model)
        return self._bill


class RunningBill:
    """The bill of a ledger's records from the seq `since` on, brought up to date when read.

    With a `conversation` it is that one's own requests. Without, it is everything, and a harness's
    totals stand in for the requests that they include.
    """

    def __init__(
        self, ledger: Ledger, prices: PriceList, since: int = 0, conversation: str | None = None
    ) -> None:
        self.since, self.conversation = since, conversation
        self._prices = prices
        self._cursor = ledger.cursor(since)
        self._tally = Tally()

    def read(self) -> Bill:
        if changes := self._cursor.changes():
            self._tally.change(self._entries([old for old, _ in changes if old is not None]), -1)
            self._tally.change(self._entries([new for _, new in changes]), 1)
        return self._tally.bill()

    def _entries(self, records: list[Record]) -> Iterator[Entry]:
        own: list[Request] = []
        reported: defaultdict[str | None, int] = defaultdict(int)
        for record in records:
            if type(record) is not Request:
                if type(record) is Totals and self.conversation is None:
                    yield from totals_entries(record, self._prices, with_carried=not self.since)
                elif type(record) is Incident and self.conversation is None:
                    yield from incident_entries(record)
            elif record.is_reported and self.conversation is None:
                reported[record.model] += record.kind in _COUNTED
            elif self.conversation in (None, record.conversation):
                own.append(record)
        for model, count in reported.items():
            yield model or UNKNOWN_MODEL, _Sums(requests=count)
        yield from summed_entries(own, self._prices)


def totals_entries(
    totals: Totals, prices: PriceList, *, with_carried: bool = True
) -> Iterator[Entry]:
    for share in totals.added + (totals.carried if with_carried else ()):
        # A sum hides the size of each prompt, so it takes the rates of short ones.
        rates = prices.rates(share.model, 0, totals.at)
        yield share.model or UNKNOWN_MODEL, _priced(share.usage, share.cost, rates, 0)


def incident_entries(incident: Incident) -> Iterator[Entry]:
    yield UNKNOWN_MODEL, _Sums(gaps=is_gap(incident))


def request_entries(request: Request, prices: PriceList) -> Iterator[Entry]:
    """One request's bill, pass by pass. A cost that was reported for it goes with the first."""
    cost, count = request.cost, int(request.kind in _COUNTED)
    for share in request.shares or (Share(None, request.usage),):
        model, prompt = share.model or request.model, share.usage.prompt or 0
        rates = prices.rates(
            model, prompt, request.started_at, request.terms, is_local=request.venue == "local"
        )
        yield model or UNKNOWN_MODEL, _priced(share.usage, cost, rates, count)
        cost, count = None if cost is None else 0.0, 0
    if is_gap(request):
        yield request.model or UNKNOWN_MODEL, _Sums(gaps=1)


def summed_entries(requests: Iterable[Request], prices: PriceList) -> Iterator[Entry]:
    """The sum of these requests' entries. Those with the same rates are priced together."""
    alike: defaultdict[tuple[str | None, Venue, Terms, float], list[Usage]] = defaultdict(list)
    for request in requests:
        usage, at = request.usage, request.started_at
        if (
            at is not None
            and request.kind == "request"
            and request.status == "completed"
            and usage.output is not None
            and request.cost is None
            and not request.shares
            and (usage.input or usage.cache_read)
            and (usage.cache_write_1h or 0) <= (usage.cache_write or 0)
        ):
            alike[request.model, request.venue, request.terms, at // PERIOD_SECONDS].append(usage)
        else:
            yield from request_entries(request, prices)
    for (model, venue, terms, period), usages in alike.items():
        tiers = prices.tiers(model, period * PERIOD_SECONDS, terms, is_local=venue == "local")
        for rates, part in _by_rates(usages, tiers):
            yield model or UNKNOWN_MODEL, _priced_together(part, rates)


def bill_of(request: Request, prices: PriceList) -> Bill:
    return Tally(request_entries(request, prices)).bill()


def restated(seen: Bill, total: Share, prices: PriceList) -> Bill:
    """A harness's `total` for the requests that were `seen`, whose counts may be provisional."""
    rates = prices.rates(total.model, 0, None)
    sums = _priced(total.usage, None, rates, seen.requests)
    return Tally([(total.model or UNKNOWN_MODEL, sums)]).bill()


def _by_rates(
    usages: list[Usage], tiers: tuple[Rates, ...]
) -> Iterable[tuple[Rates | None, list[Usage]]]:
    if len(tiers) < 2:
        return [(rates_for(0, tiers), usages)]
    parts: defaultdict[Rates | None, list[Usage]] = defaultdict(list)
    for usage in usages:
        parts[rates_for(usage.prompt or 0, tiers)].append(usage)
    return parts.items()


def _priced_together(usages: list[Usage], rates: Rates | None) -> _Sums:
    count, columns = len(usages), list(zip(*map(astuple, usages), strict=True))
    sums = tuple([sum(filter(None, column)) for column in columns])
    terms = tuple([count - column.count(None) for column in columns])
    if rates is None:
        return _Sums(sums, terms, count, unpriced=count)
    whole = Bill(*sums)
    cost = rates.cost(whole)
    return _Sums(sums, terms, count, cost, count, rates.cost_uncached(whole) - cost, count)


def _priced(usage: Usage, reported: float | None, rates: Rates | None, requests: int) -> _Sums:
    counts = astuple(usage)
    has_counts = usage.total is not None
    is_rated = rates is not None and has_counts
    listed = rates.cost(usage) if rates else 0
    return _Sums(
        tuple(count or 0 for count in counts),
        tuple(count is not None for count in counts),
        requests,
        cost=listed if reported is None else round(reported * PICODOLLARS),
        priced=is_rated or reported is not None,
        saved=rates.cost_uncached(usage) - listed if rates else 0,
        rated=is_rated,
        unpriced=bool(usage.total) and rates is None and reported is None,
    )
