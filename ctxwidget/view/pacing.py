"""Drawing seldom, and always drawing the last."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from ..core.browser import IS_BROWSER
from ..core.forks import new_lock

# Most of the time from an event to its paint is this wait. The goal is 150 ms in all.
_INTERVAL_SECONDS = 1 / 15
# A request's end and the next one's start come together, and neither should have to wait.
# In a browser a frame that waits is held for as long as the cell computes, so far fewer wait there.
_BURST = 30 if IS_BROWSER else 2

Timer = threading.Timer | asyncio.TimerHandle
# Pyodide has no clock for a thread. It has one thread, so all the time that passes is that one's.
busy_time: Callable[[], float] = getattr(time, "thread_time", time.perf_counter)


class Pacer:
    """Runs an action 15 times a second at most, and once more after the last request for it."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._running = new_lock()
        self._scheduling = new_lock()
        self._timer: Timer | None = None
        self._is_due = False
        self._next_at = 0.0

    def request(self) -> None:
        """Run the action now if its turn has come, else soon. This never waits for a lock."""
        self._is_due = True
        wait = self._next_at - _BURST * _INTERVAL_SECONDS - monotonic()
        if wait <= 0 and self._running.acquire(blocking=False):
            try:
                # A timer on the event loop cannot fire while a cell is busy, so it is not awaited.
                self._cancel_timer()
                self.flush()
            finally:
                self._running.release()
            return
        if self._timer is not None:
            return
        with self._scheduling:
            timer = self._timer = self._timer or call_later(max(wait, 0), self._expire)
        if timer is None:
            self.flush()

    def flush(self) -> None:
        """Run the action now, if a request is waiting."""
        with self._running:
            if self._is_due:
                self._is_due = False
                self._next_at = max(self._next_at, monotonic()) + _INTERVAL_SECONDS
                self._action()

    def stop(self) -> None:
        """Drop a request that is waiting."""
        self._is_due = False
        self._cancel_timer()

    def _cancel_timer(self) -> None:
        timer, self._timer = self._timer, None
        if timer is not None:
            timer.cancel()

    def _expire(self) -> None:
        with self._scheduling:
            self._timer = None
        self.flush()


def call_later(seconds: float, action: Callable[[], None]) -> Timer | None:
    """Run `action` from a thread, or with no threads, as in Pyodide, from the running event loop.

    With neither it gives `None`, and the action will not run.
    """
    timer = threading.Timer(seconds, action)
    timer.name, timer.daemon = "ctxwidget-frame", True
    with suppress(RuntimeError):
        timer.start()
        return timer
    with suppress(RuntimeError):
        return asyncio.get_running_loop().call_later(seconds, action)
    return None
