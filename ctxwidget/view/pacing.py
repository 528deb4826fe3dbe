"""Drawing seldom, and always drawing the last."""

import threading
from collections.abc import Callable
from time import monotonic

_INTERVAL_SECONDS = 0.1
# A request's end and the next one's start come together, and neither should have to wait.
_BURST = 2


class Pacer:
    """Runs an action ten times a second at most, and once more after the last request for it."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._running = threading.RLock()
        self._scheduling = threading.Lock()
        self._timer: threading.Timer | None = None
        self._is_due = False
        self._next_at = 0.0

    def request(self) -> None:
        """Run the action now if its turn has come, else soon. This never waits for a lock."""
        self._is_due = True
        if self._timer is not None:
            return
        wait = self._next_at - _BURST * _INTERVAL_SECONDS - monotonic()
        if wait <= 0 and self._running.acquire(blocking=False):
            try:
                self.flush()
            finally:
                self._running.release()
            return
        with self._scheduling:
            if self._timer is None:
                self._timer = start_timer(max(wait, 0), self._expire)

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
        if timer := self._timer:
            timer.cancel()
            self._timer = None

    def _expire(self) -> None:
        with self._scheduling:
            self._timer = None
        self.flush()


def start_timer(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.name, timer.daemon = "ctxwidget-frame", True
    timer.start()
    return timer
