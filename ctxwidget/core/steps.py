"""A log's ordinary requests, recorded whole.

Each gets the record that its separate events would leave, at a fraction of their cost.
"""

import sys

from . import requests
from .channel import Channel
from .events import Pass, RequestStarted, RequestUpdated, Step
from .history import History
from .ledger import Ledger
from .records import LATEST_TIME, Request


def record_steps(ledger: Ledger, history: History, channel: Channel, steps: list[Step]) -> None:
    key, table, window_model = history.key, history.items, history.stated_model
    turn, named, billed_as = requests.turn_of_next_request(history), None, None
    is_ready = _is_between_requests(ledger, history, channel)
    for step in steps:
        is_new = is_ready and step.id not in ledger.request_ids
        if not (is_new and 0 <= step.started_at <= step.ended_at <= LATEST_TIME):
            _record_as_events(ledger, history, channel, step)
            is_ready = _is_between_requests(ledger, history, channel)
            continue
        if step.model != named:
            named, billed_as = step.model, requests.billing_name(step.model, window_model)
        items = channel.items.pop(key) + step.items if key in channel.items else step.items
        start, stop = history.items_start, table.size + len(items)
        contents = table.pack(items, (start, stop), is_whole=False) if start < stop else None
        seq = channel.current[key] = len(ledger.records)
        # By position, which is twice as quick as by name.
        ledger.put(
            Request(
                seq, key, turn, channel.format, "completed", "request", step.id, billed_as,
                window_model, channel.venue, step.started_at, step.ended_at, step.usage,
                step.usage, step.source, (), None, step.calls_tool, sys.intern(step.session),
                False, contents,
            )
        )  # fmt: skip


def _is_between_requests(ledger: Ledger, history: History, channel: Channel) -> bool:
    latest = requests.current(ledger, history, channel)
    return not channel.is_summary and (latest is None or latest.status == "completed")


def _record_as_events(ledger: Ledger, history: History, channel: Channel, step: Step) -> None:
    channel.items.setdefault(history.key, []).extend(step.items)
    beginning = (
        RequestStarted(at=step.started_at, session=step.session)
        if step.is_announced
        else RequestUpdated(at=step.started_at, session=step.session, id=step.id)
    )
    answer = RequestUpdated(
        at=step.ended_at,
        id=step.id,
        model=step.model,
        usage=step.usage,
        passes=[Pass("answer", step.usage)] if step.source == "iterations" else (),
        calls_tool=step.calls_tool,
        outcome="completed",
        session=step.session,
    )
    for event in (beginning, answer):
        requests.record_request(ledger, history, channel, event)
