"""How a request's record follows from news about it."""

import sys
from functools import reduce
from typing import Any

from msgspec.structs import replace

from .channel import Channel
from .contents import Contents
from .events import RequestStarted, RequestUpdated
from .history import History
from .ledger import Ledger
from .records import Outcome, Request, Share
from .usage import NO_USAGE, Usage, add, merge


def record_request(
    ledger: Ledger, history: History, channel: Channel, event: RequestUpdated
) -> None:
    """Find or begin the request that `event` is about, and revise it."""
    request = _find(ledger, history, channel, event)
    if request is None:
        request = begin(ledger, history, channel, event)
    elif _is_old_news(request, event):
        return
    revised = _revise(request, event, channel.time_of(event.at))
    if revised.seq == ledger.next_seq or revised is not request:
        ledger.put(revised)


def begin(ledger: Ledger, history: History, channel: Channel, event: RequestUpdated) -> Request:
    """A blank record for the conversation's next request. The caller puts it in the ledger."""
    is_summary = event.is_summary or channel.is_summary
    contents = event.contents if type(event) is RequestStarted else None
    at = channel.time_of(event.at)
    seq = channel.current[history.key] = ledger.next_seq
    return Request(
        seq,
        history.key,
        max(history.turn, 1) if is_summary else turn_of_next_request(history),
        channel.format,
        kind="summary" if is_summary else "reading" if event.is_unbilled else "request",
        window_model=history.stated_model or (event.model if channel.is_one_request else None),
        venue=channel.venue,
        started_at=at,
        updated_at=at,
        session=event.session and sys.intern(event.session),
        is_reported=event.awaits_totals,
        contents=contents or _appended_contents(history, channel),
    )


def current(ledger: Ledger, history: History, channel: Channel) -> Request | None:
    seq = channel.current.get(history.key)
    return None if seq is None else ledger.request(seq)


def is_only_announced(request: Request) -> bool:
    return request.status == "in_flight" and _has_no_answer(request)


def _has_no_answer(request: Request) -> bool:
    return request.id is None and request.usage is NO_USAGE


def end(ledger: Ledger, request: Request | None, outcome: Outcome) -> None:
    """End a request that is still in flight."""
    if request is not None and request.status == "in_flight":
        ledger.put(replace(request, status=outcome))


def void(ledger: Ledger, channel: Channel, request: Request) -> None:
    ledger.put(replace(request, kind="void", status="cancelled", session=None))
    del channel.current[request.conversation]


def _find(
    ledger: Ledger, history: History, channel: Channel, event: RequestUpdated
) -> Request | None:
    open_request = current(ledger, history, channel)
    if channel.is_one_request:
        return open_request
    is_start = type(event) is RequestStarted
    if event.id is not None and (seq := ledger.request_ids.get(event.id)) is not None:
        if is_start:
            if open_request is not None and is_only_announced(open_request):
                void(ledger, channel, open_request)
            channel.current[history.key] = seq
        return ledger.request(seq)
    if open_request is None or open_request.status != "in_flight":
        is_its_news = event.id is None or _ended_before_its_answer(history, open_request)
        return open_request if is_its_news and not is_start else None
    is_named_late = open_request.id is None
    if is_only_announced(open_request) or (not is_start and (event.id is None or is_named_late)):
        return open_request
    end(ledger, open_request, "incomplete")
    return None


def _ended_before_its_answer(history: History, request: Request | None) -> bool:
    """A harness can say that a subagent has finished before it writes that subagent's last rows."""
    if request is None or history.declaration.outcome is None:
        return False
    return request.status == "incomplete" and _has_no_answer(request)


def _is_old_news(request: Request, event: RequestUpdated) -> bool:
    """Whether `event` repeats an earlier stage of the request, with a provisional output count."""
    if event.usage is None or request.usage.output is None:
        return False
    if event.outcome is None and isinstance(event, RequestStarted):
        return True
    output = (request.reading or request.usage).output or 0
    return request.status == "completed" and not event.passes and (event.usage.output or 0) < output


def _revise(request: Request, event: RequestUpdated, at: float | None) -> Request:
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
    if event.cost is not None:
        changes["cost"] = event.cost
    if event.hint is not None:
        changes["hint"] = event.hint
    if event.is_summary or request.kind == "summary":
        changes.update(kind="summary", reading=None, source=None)
    revised = replace(request, **changes)
    if revised == request:
        return request
    return revised if at is None or at == request.updated_at else replace(revised, updated_at=at)


def _counts(request: Request, event: RequestUpdated) -> dict[str, Any]:
    if event.passes:
        answers = [each.usage for each in event.passes if each.role == "answer"]
        reading = answers[-1] if answers and answers[-1].prompt is not None else None
        shares = tuple(Share(each.model, each.usage) for each in event.passes)
        return {
            "usage": reduce(add, (share.usage for share in shares)),
            "shares": shares if len(shares) > 1 else (),
            "reading": reading,
            "source": reading and "iterations",
        }
    if request.source == "iterations" or request.shares:
        return {}
    is_sum = event.is_sum or request.source == "request_total"
    if event.usage is None:
        return {"source": "request_total"} if is_sum and request.reading else {}
    usage = merge(request.usage, event.usage)
    # Before the end, a prompt of 0 is a gateway's placeholder.
    is_reading = usage.prompt is not None and (usage.prompt > 0 or _is_final(event, usage))
    return {
        "usage": NO_USAGE if request.kind == "reading" or event.is_unbilled else usage,
        "is_merged": request.is_merged or bool(request.usage.prompt and not event.usage.prompt),
        "reading": usage if is_reading else None,
        "source": ("request_total" if is_sum else "usage") if is_reading else None,
    }


def _is_final(event: RequestUpdated, usage: Usage) -> bool:
    return event.outcome == "completed" and not usage.output


def billing_name(model: str, window_model: str | None) -> str:
    """A harness bills `model[1m]` apart from `model`, though responses give the bare name."""
    if window_model and (window_model == model or window_model.startswith(f"{model}[")):
        return window_model
    return sys.intern(str(model))


def turn_of_next_request(history: History) -> int:
    if history.has_turn_marks:
        return history.turn + (history.turn_end is not None)
    latest = history.latest()
    if latest is None:
        return 1
    is_answer = latest.status == "completed" and not latest.calls_tool
    is_answer |= history.cleared_at > latest.seq
    return history.turn + (is_answer and latest.venue != "harness")


def _appended_contents(history: History, channel: Channel) -> Contents | None:
    items = channel.items.pop(history.key, ())
    start, size = history.items_start, history.items.size
    if not items and (channel.venue != "harness" or start == size):
        return None
    return history.items.pack(items, (start, size + len(items)), is_whole=False)
