"""What the user says about their own loop: whose requests these are, and what they are for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from ..core import conversations
from ..core import events as ev
from ..core.channel import DEFAULT_CONVERSATION, Channel
from ..core.meter import Meter
from ..core.records import Outcome


class Scope(NamedTuple):
    """`conversation` is the key of a declared one, or `None` where the user gave no label."""

    conversation: str | None = None
    is_summary: bool = False


NO_SCOPE = Scope()
OPEN: ContextVar[tuple[tuple[Meter, Scope], ...]] = ContextVar("ctxwidget_scopes", default=())


def current_scope(meter: Meter) -> Scope:
    for owner, scope in OPEN.get():
        if owner is meter:
            return scope
    return NO_SCOPE


def outcome_of(error: BaseException | None) -> Outcome:
    if error is None:
        return "completed"
    return "failed" if isinstance(error, Exception) else "cancelled"


def mark(meter: Meter, event: ev.Event) -> None:
    """Record an event about the conversation at hand."""
    meter.apply(Channel("user", _at_hand(meter)), [event])


@contextmanager
def conversation(meter: Meter, name: str) -> Iterator[None]:
    with meter.lock:
        key = meter.ledger.names.get(name, name)
        conversations.declare(meter.ledger, key, name)
    with _inside(meter, Scope(key)):
        yield


@contextmanager
def subagent(meter: Meter, name: str) -> Iterator[None]:
    with meter.lock:
        channel = Channel("user", _at_hand(meter))
        key = f"subagent/{meter.run}/{meter.ledger.next_seq}"
        meter.record(channel, [ev.SubagentSeen(agent=key, name=name)])
    meter.publish()
    outcome: Outcome = "completed"
    try:
        with _inside(meter, Scope(key)):
            yield
    except BaseException as error:
        outcome = outcome_of(error)
        raise
    finally:
        with meter.faults:
            meter.apply(channel, [ev.SubagentSeen(agent=key, outcome=outcome)])


@contextmanager
def compacting(meter: Meter, trigger: str) -> Iterator[None]:
    with meter.lock:
        key = _at_hand(meter)
        history = meter.ledger.histories.get(key)
        size = meter.context(history).tokens if history else None
    channel = Channel("user", key)
    meter.apply(
        channel, [ev.CompactionSeen(status="in_progress", trigger=trigger, pre_tokens=size)]
    )
    ending = ev.CompactionSeen(status="failed")
    try:
        with _inside(meter, Scope(key, is_summary=True)):
            yield
        ending.status = "completed"
    finally:
        with meter.faults:
            meter.apply(channel, [ending])


def _at_hand(meter: Meter) -> str:
    main = meter.ledger.main
    return current_scope(meter).conversation or (main.key if main else DEFAULT_CONVERSATION)


@contextmanager
def _inside(meter: Meter, scope: Scope) -> Iterator[None]:
    # A token cannot be reset from another task, which is where a generator may be closed.
    entry = (meter, scope)
    OPEN.set((entry, *OPEN.get()))
    try:
        yield
    finally:
        OPEN.set(tuple(each for each in OPEN.get() if each is not entry))
