"""How a request's record follows from news about it. Nothing here changes the ledger."""

import sys
from functools import lru_cache, reduce
from typing import Any

from msgspec.structs import replace

from .events import RequestStarted, RequestUpdated
from .history import History
from .records import Request, Share, Terms
from .usage import NO_USAGE, Usage, add, merge


def revised(request: Request, event: RequestUpdated, at: float | None) -> Request:
    """`request` with what `event` says. It is the same object if that is nothing new."""
    changes = _counts(request, event)
    if event.id is not None:
        changes["id"] = event.id
    if event.model:
        changes["model"] = billing_name(event.model, request.window_model)
    if event.outcome is not None and not (
        event.outcome == "incomplete" and request.status != "in_flight"
    ):
        changes["status"] = event.outcome
    if event.calls_tool:
        changes["calls_tool"] = True
    if event.has_final_usage:
        changes["has_final_usage"] = True
    if event.cost is not None:
        changes["cost"] = event.cost
    if event.hint is not None:
        changes["hint"] = event.hint or None
    if event.link is not None:
        changes["link"] = event.link
    if event.cache_use is not None:
        changes["cache_use"] = request.cache_use.updated(event.cache_use)
    if event.itemised:
        changes["itemised"] = tuple(sorted({**dict(request.itemised), **event.itemised}.items()))
    if event.seller or event.tier or event.speed or event.region or event.prices:
        stated = Terms(event.seller, event.tier, event.speed, event.region, event.prices)
        changes["terms"] = _terms(request.terms, stated)
    if event.is_summary or request.kind == "summary":
        changes.update(kind="summary", reading=None, source=None)
    elif request.kind == "aside":
        changes.update(reading=None, source=None)
    new = replace(request, **changes)
    if new == request:
        return request
    return new if at is None or at == request.updated_at else replace(new, updated_at=at)


def is_old_news(request: Request, event: RequestUpdated) -> bool:
    """Whether `event` repeats an earlier stage of the request, with a provisional output count."""
    if request.session and request.link and request.link == event.id:
        # An input that names it only by its place in the session knows less of it.
        return True
    if event.usage is None or request.usage.output is None:
        return False
    if event.outcome is None and isinstance(event, RequestStarted):
        return True
    output = (request.reading or request.usage).output or 0
    return request.status == "completed" and not event.passes and (event.usage.output or 0) < output


def has_no_answer(request: Request) -> bool:
    return request.id is None and request.usage is NO_USAGE


def is_only_announced(request: Request) -> bool:
    return request.status == "in_flight" and has_no_answer(request)


def unbilled(request: Request) -> Request:
    """A response that was served again from a gateway's cache still shows the context."""
    return replace(request, kind="reading", usage=NO_USAGE, shares=(), cost=None, itemised=())


def has_false_zeros(request: Request) -> bool:
    """Whether a prompt that we saw was answered with counts of 0, and nothing says why.

    A gateway that answers from its cache states a cost of 0.
    """
    if request.status != "completed" or request.usage.total != 0 or request.contents is None:
        return False
    is_explained = request.has_final_usage or request.cost == 0 or request.source == "iterations"
    is_sent = request.venue != "harness" and any(True for _ in request.contents.positions())
    return is_sent and not is_explained


def uncounted(request: Request) -> Request:
    return replace(request, usage=NO_USAGE, reading=None, source=None)


def billing_name(model: str, window_model: str | None) -> str:
    """A harness bills `model[1m]` apart from `model`, though responses give the bare name."""
    if window_model and (window_model == model or window_model.startswith(f"{model}[")):
        return window_model
    return sys.intern(str(model))


def turn_of_next_request(history: History, *, answers_tool: bool = False) -> int:
    if history.has_turn_marks:
        return history.turn + (history.turn_end is not None)
    latest = history.latest()
    if latest is None:
        return 1
    is_answer = latest.status == "completed" and not (latest.calls_tool or answers_tool)
    is_answer |= history.cleared_at > latest.seq
    return history.turn + (is_answer and latest.venue != "harness")


def _counts(request: Request, event: RequestUpdated) -> dict[str, Any]:
    if event.passes:
        answers = [each.usage for each in event.passes if each.role == "answer"]
        reading = answers[-1] if answers and answers[-1].prompt is not None else None
        is_sum = any(each.is_sum for each in event.passes)
        shares = tuple(
            Share(each.model, each.usage, 0.0 if each.is_free else None) for each in event.passes
        )
        return {
            "usage": reduce(add, (share.usage for share in shares)),
            "shares": shares if len(shares) > 1 else (),
            "reading": reading,
            "source": reading and ("request_total" if is_sum else "iterations"),
        }
    if request.source == "iterations" or request.shares:
        return {}
    is_sum = event.is_sum or request.source == "request_total"
    if event.usage is None:
        return {"source": "request_total"} if is_sum and request.reading else {}
    usage = merge(request.usage, event.usage)
    # Before the end, a prompt of 0 is a gateway's placeholder.
    is_reading = usage.prompt is not None and (usage.prompt > 0 or _is_empty_call(event, usage))
    return {
        "usage": NO_USAGE if request.kind == "reading" or event.is_unbilled else usage,
        "is_merged": request.is_merged or bool(request.usage.prompt and not event.usage.prompt),
        "reading": usage if is_reading else None,
        "source": ("request_total" if is_sum else "usage") if is_reading else None,
    }


def _is_empty_call(event: RequestUpdated, usage: Usage) -> bool:
    return event.outcome == "completed" and not usage.output


# Cached, so that the requests of a run share one object.
@lru_cache(maxsize=256)
def _terms(known: Terms, stated: Terms) -> Terms:
    """The host that was called is paid, whichever seller a response that it passes on names."""
    return replace(
        known,
        seller=known.seller or stated.seller,
        tier=stated.tier or known.tier,
        speed=stated.speed or known.speed,
        region=stated.region or known.region,
        prices=stated.prices or known.prices,
    )
