"""Holding model calls back at a limit. Nothing else in the monitor raises into the watched code."""

import os
import sys
import time
from contextvars import ContextVar
from dataclasses import dataclass

from ...core.limits import Allowance, LimitReached
from ...recording.lineage.placing import current_task
from ...recording.recorder import Sent, recorder_of
from .watchers import current_watchers, note_forked_calls, open_watchers

_POLL_SECONDS = 0.02
# A response that nobody has waited on for so long is left, or its reader is waiting for us.
_LONGEST_PAUSE = 1.0
# As long as the SDKs themselves wait for a response.
_LONGEST_WAIT = 600.0


@dataclass(slots=True, weakref_slot=True, eq=False)
class Fence:
    """Keeps a stopped block's threads and tasks stopped, when they outlive it.

    Only their contexts refer to it, so it lives exactly as long as one of them might send.
    """

    allowance: Allowance


FENCES: ContextVar[tuple[Fence, ...]] = ContextVar("ctxwidget_fences", default=())


def allowances_here() -> list[Allowance]:
    """Those that a call from this thread or task answers to. One of no block answers to all."""
    watchers = current_watchers() or open_watchers()
    found = [each.allowance for each in watchers if each.allowance and each.process == os.getpid()]
    left = [each.allowance for each in FENCES.get() if each.allowance.stop]
    return [each for each in left if each not in found] + found


def admit(requests: int = 1, sent: Sent | None = None) -> list[Allowance]:
    """Let so many requests be sent, and give the allowances that counted them.

    With `sent`, it may turn out to be no model call. That takes parsing, so it is asked last.

    Raises:
        LimitReached: They may not be. It is no `Exception`, so the guards against faults let it by.
    """
    allowances = allowances_here()
    for place, allowance in enumerate(allowances):
        note_forked_calls(allowance.meter)
        if reason := _judge(allowance, requests):
            give_back(allowances[:place], requests)
            if sent is not None and _is_no_call(allowance, sent):
                return []
            _stop(allowance, reason)
            raise allowance.new_error(reason)
    return allowances


def give_back(allowances: list[Allowance], requests: int = 1) -> None:
    for allowance in allowances:
        allowance.give_back(requests)


def stop_if_overrun(allowance: Allowance) -> None:
    """At the end of a block or cell: its last request may have passed a limit."""
    with recorder_of(allowance.meter).guard:
        if reason := allowance.overrun():
            _stop(allowance, reason)


def _stop(allowance: Allowance, reason: LimitReached) -> None:
    with allowance.meter.lock:
        is_first = allowance.stop is None
        allowance.stop = allowance.stop or reason
    if is_first:
        # So that a run that was cut short is not later taken for one that finished.
        with allowance.meter.faults:
            setting = f"{reason.limit}={reason.allowed!r}"
            recorder_of(allowance.meter).notice("limit_reached", setting)


async def let_others_finish() -> None:
    """Wait for the responses that other tasks await. A task that fails gets those cancelled."""
    watchers = [each for each in open_watchers() if each.allowance in allowances_here()]
    sleep = getattr(sys.modules.get("asyncio" if current_task() else "trio"), "sleep", None)
    began = last_awaited = time.monotonic()
    while sleep and (responses := [r for each in watchers for r in each.responses.copy().values()]):
        now = time.monotonic()
        if any(each.is_awaited for each in responses):
            last_awaited = now
        if now - last_awaited > _LONGEST_PAUSE or now - began > _LONGEST_WAIT:
            return
        await sleep(_POLL_SECONDS)


def _judge(allowance: Allowance, requests: int) -> LimitReached | None:
    try:
        return allowance.admit(requests)
    except Exception as fault:
        # A limit that fails must not fail open.
        recorder_of(allowance.meter).guard.record(fault)
        limit, allowed = next(iter(allowance.limits.items()))
        cause = f"{limit} cannot be judged, because of a {type(fault).__name__} in ctxwidget."
        return LimitReached(cause, limit, allowed, None)


def _is_no_call(allowance: Allowance, sent: Sent) -> bool:
    with allowance.meter.faults:
        return not recorder_of(allowance.meter).would_begin(sent)
    return False
