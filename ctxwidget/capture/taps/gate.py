"""Holding model calls back at a limit. Nothing else in the monitor raises into the watched code."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from traceback import walk_stack
from typing import Any

from ...core.limits import Allowance, LimitReached, ordinary
from ...recording.lineage.placing import current_task
from ...recording.recorder import Sent, recorder_of
from .watchers import Caller, current_watchers, note_forked_calls, open_watchers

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
        LimitReached: They may not be. The guards against faults let it by.
    """
    allowances = allowances_here()
    for place, allowance in enumerate(allowances):
        note_forked_calls(allowance.meter)
        if reason := _judge(allowance, requests):
            give_back(allowances[:place], requests)
            if sent is not None and _is_no_call(allowance, sent):
                return []
            _stop(allowance, reason)
            _let_tasks_of_other_threads_finish()
            error = allowance.new_error(reason)
            raise ordinary(error) if _must_live_on() else error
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
    if library := sys.modules.get("asyncio" if current_task() else "trio"):
        for _ in _while_responses_are_awaited():
            await library.sleep(_POLL_SECONDS)


def _let_tasks_of_other_threads_finish() -> None:
    """The same from a thread, which an async framework gives its plain functions to."""
    if current_task() is not None:
        return
    for loops in _while_responses_are_awaited():
        # A loop that is itself waiting for this thread will never read its responses.
        if not loops or not all(map(_is_turning, loops)):
            return
        time.sleep(_POLL_SECONDS)


def _while_responses_are_awaited() -> Iterator[set[Any]]:
    """Go on for as long as the limited blocks have any, giving the event loops that sent them."""
    allowances = allowances_here()
    watchers = [each for each in open_watchers() if each.allowance in allowances]
    began = last_awaited = time.monotonic()
    while pairs := [pair for each in watchers for pair in each.responses.copy().items()]:
        now = time.monotonic()
        if any(response.is_awaited for _, response in pairs):
            last_awaited = now
        if now - last_awaited > _LONGEST_PAUSE or now - began > _LONGEST_WAIT:
            return
        yield {caller.loop() for caller, _ in pairs if isinstance(caller, Caller)} - {None}


def _is_turning(loop: Any) -> bool:
    has_turned = threading.Event()
    with suppress(RuntimeError):  # It is closed.
        loop.call_soon_threadsafe(has_turned.set)
    return has_turned.wait(_LONGEST_PAUSE)


def _must_live_on() -> bool:
    """Whether to end only this call, with an `Exception`, and not its whole thread or task.

    One of no block may have other work. A queue's worker, known by its `task_done`, leaves `join`
    waiting for ever if it dies with items still queued.
    """
    if not (current_watchers() or FENCES.get()):
        return True
    names = (frame.f_code.co_names for frame, _ in walk_stack(sys._getframe()))
    return any("task_done" in each and "BaseException" not in each for each in names)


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
