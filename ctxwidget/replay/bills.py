"""A replay's whole bill, with what a harness's totals add to it, and the margin of a saving."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, linear_regression

from msgspec.structs import astuple, replace

from ..core import catalogue
from ..core.bills import Bill, Tally, bill_of, summed_entries, totals_entries
from ..core.prices import PriceList
from ..core.records import Request, Share, Totals
from ..core.usage import Usage, increase
from .change import Change
from .passes import scaled
from .recording import Recording

_STEPS_SAMPLED = 40


def bill_of_all(requests: Sequence[Request], prices: PriceList, rest: Totals | None = None) -> Bill:
    tally = Tally(summed_entries(requests, prices))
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


def with_totals(
    requests: list[Request], recording: Recording, change: Change
) -> tuple[list[Request], Totals | None]:
    """The requests at the rate that a harness reported, and what its totals had beyond them."""
    prices = recording.prices
    totals = [each for each in recording.records if type(each) is Totals]
    if not totals:
        return requests, None
    recorded = (each for each in recording.records if type(each) is Request)
    seen = bill_of_all([each for each in recorded if not recording.is_left_to_totals(each)], prices)
    paid, listed = recording.billed.cost, seen.cost
    if paid is not None and listed and paid < listed and not change.model:
        requests = [_discounted(each, paid / listed, prices) for each in requests]
    beyond = tuple([_unseen(each, change) for each in _beyond_requests(recording.billed, seen)])
    last = totals[-1]
    return requests, Totals(0, last.conversation, "", (), beyond, at=last.at, role="part")


def _discounted(request: Request, share: float, prices: PriceList) -> Request:
    cost = bill_of(request, prices).cost
    return request if cost is None else replace(request, cost=cost * share)


def _unseen(share: Share, change: Change) -> Share:
    usage = scaled(share.usage, 1, is_cached=change.cache != "off")
    model = change.model or share.model
    return share if (model, usage) == (share.model, share.usage) else Share(model, usage)


def _beyond_requests(billed: Bill, seen: Bill) -> tuple[Share, ...]:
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
