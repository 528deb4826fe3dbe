"""What the user says about their own loop: whose requests these are, and what they are for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..core import events as ev
from ..core.channel import DEFAULT_CONVERSATION
from ..core.meter import Meter
from ..core.records import Outcome
from .recorder import NO_LABEL, Label, outcome_of, recorder_of

OPEN: ContextVar[tuple[tuple[Meter, Label], ...]] = ContextVar("ctxwidget_labels", default=())


def current_label(meter: Meter) -> Label:
    for owner, label in OPEN.get():
        if owner is meter:
            return label
    return NO_LABEL


def mark(meter: Meter, event: ev.Event) -> None:
    """Record an event about the conversation at hand."""
    recorder_of(meter).state(event, conversation=_at_hand(meter))


@contextmanager
def conversation(meter: Meter, name: str, *, is_overhead: bool = False) -> Iterator[None]:
    with _inside(meter, recorder_of(meter).declare(name, is_overhead=is_overhead)):
        yield


@contextmanager
def subagent(meter: Meter, name: str) -> Iterator[None]:
    recorder = recorder_of(meter)
    key = recorder.declare_subagent(name, _at_hand(meter))
    outcome: Outcome = "completed"
    try:
        with _inside(meter, Label(key)):
            yield
    except BaseException as error:
        outcome = outcome_of(error)
        raise
    finally:
        with recorder.guard:
            recorder.state(ev.SubagentSeen(agent=key, outcome=outcome))


@contextmanager
def compacting(meter: Meter, trigger: str) -> Iterator[None]:
    recorder = recorder_of(meter)
    with meter.lock:
        key = _at_hand(meter)
        history = meter.ledger.histories.get(key)
        size = meter.context(history).tokens if history else None
    begun = ev.CompactionSeen(status="in_progress", trigger=trigger, pre_tokens=size)
    recorder.state(begun, conversation=key)
    ending = ev.CompactionSeen(status="failed")
    try:
        with _inside(meter, Label(key, is_summary=True)):
            yield
        ending.status = "completed"
    finally:
        with recorder.guard:
            recorder.state(ending, conversation=key)


def _at_hand(meter: Meter) -> str:
    main = meter.ledger.main
    return current_label(meter).conversation or (main.key if main else DEFAULT_CONVERSATION)


@contextmanager
def _inside(meter: Meter, label: Label) -> Iterator[None]:
    # A token cannot be reset from another task, which is where a generator may be closed.
    entry = (meter, label)
    OPEN.set((entry, *OPEN.get()))
    try:
        yield
    finally:
        OPEN.set(tuple(each for each in OPEN.get() if each is not entry))
