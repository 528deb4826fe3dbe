"""What was processed, and what it cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import add, sub
from typing import NamedTuple

from msgspec.structs import astuple

from .ledger import Change, Ledger
from .notices import is_gap
from .prices import Charge, PriceList, Purchase, rates_for
from .records import Incident, Record, Request, Share, Terms, Totals, Venue
from .tariffs import PERIOD_SECONDS, PICODOLLARS, Items, Rates
from .usage import Usage, increase

UNKNOWN_MODEL = "unknown"
_COUNTED = ("request", "summary", "aside")


class Bill(Usage, frozen=True, kw_only=True, gc=True):
    """Tokens processed by many requests. It is not occupancy, and can exceed any window.

    Attributes:
        requests: How many requests were seen.
        cost: US dollars, or `None` if no price is known. It leaves out what is `unpriced`.
        saved: What caching saved, in US dollars; negative while writes outweigh reads.
        unpriced: The models with tokens or fees that have no known price.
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
_Likeness = tuple[str | None, Terms, str | None, Venue, float]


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
    totals stand in for the requests that they include. The bill of a turn leaves asides out.

    Attributes:
        until: The seq of the first record that it leaves out. Set it before that one is read.
    """

    def __init__(
        self,
        ledger: Ledger,
        prices: PriceList,
        since: int = 0,
        conversation: str | None = None,
        *,
        is_turn: bool = False,
    ) -> None:
        self._is_turn = is_turn
        self.since, self.conversation = since, conversation
        self.until: int | None = None
        self._prices = prices
        self._cursor = ledger.cursor(since)
        self._tally = Tally()

    def read(self) -> Bill:
        self._cursor.catch_up(self._apply, self._start_over)
        return self._tally.bill()

    def _start_over(self) -> None:
        self._tally = Tally()

    def _apply(self, changes: list[Change]) -> None:
        if self.until is not None:
            changes = [(old, new) for old, new in changes if new.seq < self.until]
        self._tally.change(self._entries([old for old, _ in changes if old is not None]), -1)
        self._tally.change(self._entries([new for _, new in changes]), 1)

    def _entries(self, records: list[Record]) -> Iterator[Entry]:
        own: list[Request] = []
        reported: defaultdict[str | None, int] = defaultdict(int)
        for record in records:
            if type(record) is not Request:
                if type(record) is Totals and self.conversation is None:
                    yield from totals_entries(record, self._prices, with_carried=not self.since)
                elif type(record) is Incident and self.conversation is None:
                    yield from incident_entries(record)
            elif self._is_turn and record.kind == "aside":
                continue
            elif record.is_reported and self.conversation is None:
                reported[record.model] += record.kind in _COUNTED
            elif self.conversation in (None, record.conversation):
                own.append(record)
        for model, count in reported.items():
            yield model or UNKNOWN_MODEL, _Sums(requests=count)
        yield from summed_entries(own, self._prices)


class SideBill(RunningBill):
    """One side of the whole bill: the overhead's, or else the agent's. The two add up to it.

    Totals go to the side of the conversation that reported them. Where they include a request of
    the other side, that request is moved across.
    """

    def __init__(self, ledger: Ledger, prices: PriceList, *, is_overhead: bool) -> None:
        super().__init__(ledger, prices)
        self._ledger, self._is_overhead = ledger, is_overhead

    def _is_ours(self, record: Request | Totals) -> bool:
        return (record.conversation in self._ledger.overhead) == self._is_overhead

    def _entries(self, records: list[Record]) -> Iterator[Entry]:
        ours: list[Record] = []
        for record in records:
            if not isinstance(record, Request | Totals):
                continue
            totals = self._ledger.totals_by_session.get(record.session or "")
            is_covered = isinstance(record, Request) and record.is_reported and totals
            if not (is_covered and totals) or self._is_ours(record) == self._is_ours(totals):
                ours += [record] if self._is_ours(record) else []
            elif isinstance(record, Request):
                for model, sums in request_entries(record, self._prices):
                    taken = _Sums(sums.counts, cost=sums.cost, saved=sums.saved)
                    yield model, sums if self._is_ours(record) else _NOTHING.combined(taken, -1)
        yield from super()._entries(ours)


def totals_entries(
    totals: Totals, prices: PriceList, *, with_carried: bool = True
) -> Iterator[Entry]:
    for share in totals.added + (totals.carried if with_carried else ()):
        charge = prices.charge(Purchase(share.model), share.usage, totals.at, is_total=True)
        yield share.model or UNKNOWN_MODEL, _priced(share.usage, share.cost, charge, 0)


def incident_entries(incident: Incident) -> Iterator[Entry]:
    yield UNKNOWN_MODEL, _Sums(gaps=is_gap(incident))


def request_entries(request: Request, prices: PriceList) -> Iterator[Entry]:
    """One request's bill, pass by pass. A reported cost goes with the first, fees the last."""
    cost, count = request.cost, int(request.kind in _COUNTED)
    shares = request.shares or (Share(None, request.usage),)
    for place, share in enumerate(shares, 1):
        purchase = Purchase.of(request, share.model)
        items = request.itemised if place == len(shares) else ()
        paid, items = _without_free_tokens(share.usage, items)
        charge = prices.charge(purchase, paid, request.started_at, items)
        reported = share.cost if cost is None else cost
        yield purchase.model or UNKNOWN_MODEL, _priced(share.usage, reported, charge, count)
        cost, count = None if cost is None else 0.0, 0
    if is_gap(request):
        yield request.model or UNKNOWN_MODEL, _Sums(gaps=1)


def _without_free_tokens(usage: Usage, items: Items) -> tuple[Usage, Items]:
    """Cohere does not charge for the tokens that it adds to a prompt or an answer."""
    others = dict(items)
    given, written = others.pop("free_input_tokens", 0), others.pop("free_output_tokens", 0)
    if not (given or written):
        return usage, items
    read = min(given, usage.cache_read or 0)
    paid = increase(Usage(given - read, read, output=written), usage)
    return paid, tuple(others.items())


def summed_entries(requests: Iterable[Request], prices: PriceList) -> Iterator[Entry]:
    """The sum of these requests' entries. Those with the same rates are priced together."""
    alike: defaultdict[_Likeness, list[Usage]] = defaultdict(list)
    for request in requests:
        usage, at = request.usage, request.started_at
        if (
            at is not None
            and request.kind == "request"
            and request.status == "completed"
            and usage.output is not None
            and request.cost is None
            and not (request.shares or request.itemised or request.hint)
            and (usage.input or usage.cache_read)
            and (usage.cache_write_1h or 0) <= (usage.cache_write or 0)
        ):
            period = at // PERIOD_SECONDS
            key = request.model, request.terms, request.window_model, request.venue, period
            alike[key].append(usage)
        else:
            yield from request_entries(request, prices)
    for (model, terms, asked, venue, period), usages in alike.items():
        tiers = prices.tiers(
            Purchase(model, terms, asked, venue == "local"), period * PERIOD_SECONDS
        )
        for rates, part in _by_rates(usages, tiers):
            yield model or UNKNOWN_MODEL, _priced_together(part, rates)


def bill_of(request: Request, prices: PriceList) -> Bill:
    return Tally(request_entries(request, prices)).bill()


def restated(seen: Sequence[Request], total: Share, prices: PriceList) -> Bill:
    """A harness's `total` for the requests that were `seen`, whose counts may be provisional."""
    items: Counter[str] = Counter()
    for request in seen:
        items.update(dict(request.itemised))
    purchase = Purchase.of(seen[-1], total.model) if seen else Purchase(total.model)
    at = seen[-1].started_at if seen else None
    charge = prices.charge(purchase, total.usage, at, tuple(items.items()), is_total=True)
    sums = _priced(total.usage, None, charge, sum(each.kind in _COUNTED for each in seen))
    return Tally([(total.model or UNKNOWN_MODEL, sums)]).bill()


def _by_rates(
    usages: list[Usage], tiers: tuple[Rates, ...]
) -> Iterable[tuple[Rates | None, list[Usage]]]:
    if len(tiers) < 2 and all(tier.cache_write_1h is not None for tier in tiers):
        return [(rates_for(0, tiers), usages)]
    parts: defaultdict[Rates | None, list[Usage]] = defaultdict(list)
    for usage in usages:
        rates = rates_for(usage.prompt or 0, tiers)
        parts[rates if rates and rates.covers(usage) else None].append(usage)
    return parts.items()


def _priced_together(usages: list[Usage], rates: Rates | None) -> _Sums:
    count, columns = len(usages), list(zip(*map(astuple, usages), strict=True))
    sums = tuple([sum(filter(None, column)) for column in columns])
    terms = tuple([count - column.count(None) for column in columns])
    if rates is None:
        return _Sums(sums, terms, count, unpriced=count)
    whole = Bill(*sums)
    cost = rates.cost(whole)
    saved = rates.cost_uncached(whole) - cost
    return _Sums(sums, terms, count, cost + count * rates.request, count, saved, count)


def _priced(usage: Usage, reported: float | None, charge: Charge | None, requests: int) -> _Sums:
    counts = astuple(usage)
    if usage.total is None:
        charge = None
    listed = charge.cost if charge else 0
    return _Sums(
        tuple(count or 0 for count in counts),
        tuple(count is not None for count in counts),
        requests,
        cost=listed if reported is None else round(reported * PICODOLLARS),
        priced=charge is not None or reported is not None,
        saved=charge.saved if charge else 0,
        rated=charge is not None,
        unpriced=bool(usage.total) and reported is None and not (charge and charge.is_whole),
    )
