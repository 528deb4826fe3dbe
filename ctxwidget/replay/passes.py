"""One replayed request's record: its model, the counts of its passes, and its cost."""

from functools import reduce

from msgspec.structs import replace

from ..core import catalogue
from ..core.bills import bill_of
from ..core.caching import USUAL_CACHE_USE
from ..core.prices import PriceList
from ..core.records import NO_TERMS, Request, Share
from ..core.usage import Usage, add


def on_model(request: Request, model: str | None) -> Request:
    if model is None or request.kind == "aside" or model == request.model:
        return request
    seller = request.terms.seller
    is_sold_there = seller is not None and catalogue.listing_of(model, seller) is not None
    return replace(
        request,
        model=model,
        window_model=None,
        asked_window=None,
        venue="api" if request.venue == "local" else request.venue,
        terms=replace(request.terms, prices=(), cache=None) if is_sold_there else NO_TERMS,
        shares=tuple([Share(None, share.usage) for share in request.shares]),
        cache_use=USUAL_CACHE_USE,
    )


def without_server_compaction(request: Request) -> Request:
    """A pass that read more than the last one did was the server's own compaction."""
    if request.reading is None or len(request.shares) < 2:
        return request
    most = request.reading.prompt or 0
    shares = [each for each in request.shares if (each.usage.prompt or 0) <= most]
    return replace(request, shares=tuple(shares))


def rescaled(request: Request, reading: Usage | None, ratio: float, *, is_cached: bool) -> Request:
    """`reading` is its last pass, if that was replayed. Other passes keep their proportions."""
    old, use = request.reading, request.cache_use

    def changed(usage: Usage) -> Usage:
        if reading is not None and usage == old:
            return reading
        return scaled(usage, ratio, is_cached=is_cached)

    if reading is None and ratio == 1 and is_cached:
        return request
    shares = tuple([replace(share, usage=changed(share.usage)) for share in request.shares])
    return replace(
        request,
        usage=reduce(add, (each.usage for each in shares)) if shares else changed(request.usage),
        reading=old and changed(old),
        shares=shares,
        least_prompt=int(request.least_prompt * ratio),
        cache_use=replace(use, miss_cause=None) if use.miss_cause else use,
    )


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
