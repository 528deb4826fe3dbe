"""A replayed request's bill, where it is more than its prompt and its answer."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, linear_regression

from msgspec.structs import astuple, replace

from ..core import catalogue
from ..core.bills import Bill, Tally, bill_of, summed_entries, totals_entries
from ..core.prices import PriceList
from ..core.records import Request, Share, Totals
from ..core.usage import Usage, increase

_STEPS_SAMPLED = 40


def scaled(usage: Usage, ratio: float, *, is_cached: bool) -> Usage:
    """A pass whose prompt was not seen. It grows or shrinks as its conversation's prompt does."""
    if usage.prompt is None or (ratio == 1 and is_cached):
        return usage
    counts = (usage.input, usage.cache_read, usage.cache_write, usage.cache_write_1h)
    fresh, read, written, for_an_hour = (each and round(each * ratio) for each in counts)
    if not is_cached:
        fresh = (fresh or 0) + (read or 0) + (written or 0)
        read, written, for_an_hour = read and 0, written and 0, for_an_hour and 0
    return replace(
        usage, input=fresh, cache_read=read, cache_write=written, cache_write_1h=for_an_hour
    )


def with_cost(request: Request, recorded: Request, prices: PriceList) -> Request:
    """A reported cost moves as the list price does. It says nothing of another model."""
    if recorded.cost is None and not any(share.cost is not None for share in recorded.shares):
        return request
    if request.usage == recorded.usage and request.model == recorded.model:
        return request
    listed = _unreported(request)
    if request.model != recorded.model:
        return listed
    before, after = bill_of(_unreported(recorded), prices).cost, bill_of(listed, prices).cost
    paid = bill_of(recorded, prices).cost
    if paid is None or after is None or not before:
        return listed
    return replace(listed, cost=paid * after / before)


def _unreported(request: Request) -> Request:
    shares = tuple([replace(share, cost=None) for share in request.shares])
    return replace(request, cost=None, shares=shares)


def is_left_to_totals(request: Request) -> bool:
    """A harness's totals may or may not include a request that broke off."""
    return request.is_reported and request.status != "completed"


def bill_of_all(requests: Sequence[Request], prices: PriceList, rest: Totals | None = None) -> Bill:
    own = [each for each in requests if not is_left_to_totals(each)]
    tally = Tally(summed_entries(own, prices))
    tally.change(totals_entries(rest, prices) if rest else (), 1)
    return tally.bill()


def steps_for(dollars: float, requests: Sequence[Request], prices: PriceList) -> int | None:
    """How many steps they would pay for, if each went on growing as the latest ones did."""
    if dollars <= 0:
        return 0
    costs = [0.0]
    for request in requests[-_STEPS_SAMPLED:]:
        costs[-1] += bill_of(request, prices).cost or 0
        costs += [0.0] if request.kind == "request" else []
    # The first request of a run pays for its whole prefix.
    costs = costs[1:-1] or costs[:-1]
    if not any(costs):
        return None
    growth = max(linear_regression(range(len(costs)), costs).slope, 0) if costs[1:] else 0
    step = fmean(costs) + growth * len(costs) / 2
    return int(2 * dollars / (step + sqrt(step**2 + 2 * growth * dollars)))


def beyond_requests(billed: Bill, seen: Bill) -> tuple[Share, ...]:
    """What a harness's totals have beyond the requests that its output shows, by model."""
    left = increase(_counts(seen), _counts(billed))
    cost = max((billed.cost or 0) - (seen.cost or 0), 0)
    shown: dict[str, Bill] = {_bare(model): bill for model, bill in seen.by_model.items()}
    shares = []
    for model, bill in billed.by_model.items():
        known = shown.pop(_bare(model), Bill())
        own = increase(_counts(known), _counts(bill))
        pairs = zip(astuple(own), astuple(left), strict=True)
        usage = Usage(*(count and min(count, most or 0) for count, most in pairs))
        paid = min(max((bill.cost or 0) - (known.cost or 0), 0), cost)
        left, cost = increase(usage, left), cost - paid
        if usage.total or paid:
            shares.append(Share(model, usage, None if bill.unpriced else paid))
    return tuple(shares)


def _counts(bill: Bill) -> Usage:
    return Usage(*astuple(bill)[:6])


def _bare(model: str) -> str:
    entry = catalogue.any_entry(model)
    return entry.id if entry else catalogue.WINDOW_SUFFIX.sub("", model)
