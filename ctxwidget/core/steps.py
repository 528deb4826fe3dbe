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
    if _are_all_new(ledger, steps) and _is_between_requests(ledger, history, channel):
        _record_whole(ledger, history, channel, steps)
    elif len(steps) == 1:
        _record_as_events(ledger, history, channel, steps[0])
    else:
        for step in steps:
            record_steps(ledger, history, channel, [step])


def _are_all_new(ledger: Ledger, steps: list[Step]) -> bool:
    known = ledger.request_ids
    for step in steps:
        if step.id in known or not 0 <= step.started_at <= step.ended_at <= LATEST_TIME:
            return False
    return True


def _record_whole(ledger: Ledger, history: History, channel: Channel, steps: list[Step]) -> None:
    key, window_model, add_items = history.key, history.stated_model, history.items.add
    turn, start = requests.turn_of_next_request(history), history.items_start
    if key in channel.items:
        steps[0].items[:0] = channel.items.pop(key)
    named = billed_as = None
    session, records = "", []
    for seq, step in enumerate(steps, len(ledger.records)):
        if step.model != named or step.session != session:
            named, session = step.model, sys.intern(step.session)
            billed_as = requests.billing_name(named, window_model)
        # By position, which is twice as quick as by name.
        records.append(
            Request(
                seq, key, turn, channel.format, "completed", "request", step.id, billed_as,
                window_model, channel.venue, step.started_at, step.ended_at, step.usage,
                step.usage, step.source, (), None, step.calls_tool, session, False,
                add_items(step.items, start),
            )
        )  # fmt: skip
    channel.current[key] = records[-1].seq
    ledger.put_steps(history, records)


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
