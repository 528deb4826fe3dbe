"""The thread that looks again and again at what another process writes, and its handle."""

import threading
import time
import weakref
from collections.abc import Callable
from typing import Protocol, Self

from ..core.browser import IS_BROWSER

_SHORTEST_PAUSE, _LONGEST_IDLE_PAUSE = 0.1, 2.0
# Hundreds of files are looked at less often, and so is a large one that keeps being rewritten.
_IDLE_SHARE_OF_CORE, _BUSY_SHARE_OF_CORE = 0.005, 0.25


class Poller:
    """Calls `look`, a method that says whether there was news, for as long as its object lives."""

    def __init__(self, look: Callable[[], bool], name: str) -> None:
        self.stopped = threading.Event()
        self._look = weakref.WeakMethod(look)
        self._thread = threading.Thread(
            target=self._run, name=f"ctxwidget follows {name}", daemon=True
        )

    def start(self) -> None:
        if IS_BROWSER:
            raise RuntimeError("a browser has no thread to follow a log with, so load it instead")
        self._thread.start()

    def join(self) -> None:
        """Wait for the thread's end, once it is `stopped`. Hold no lock that a look takes."""
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        pause = _SHORTEST_PAUSE
        while not self.stopped.wait(pause) and (look := self._look()) is not None:
            start = time.thread_time()
            has_news = look()
            del look
            cost = time.thread_time() - start
            idle_pause = 0 if has_news else min(cost / _IDLE_SHARE_OF_CORE, _LONGEST_IDLE_PAUSE)
            pause = max(_SHORTEST_PAUSE, idle_pause, cost / _BUSY_SHARE_OF_CORE)


class Follower(Protocol):
    poller: Poller

    def refresh(self) -> object: ...

    def stop(self) -> None: ...


class Following:
    """What `follow` and `follow_runs` add to their results."""

    _follower: Follower

    @property
    def is_following(self) -> bool:
        """Whether it has not been stopped."""
        return not self._follower.poller.stopped.is_set()

    def refresh(self) -> None:
        """Read what has been written by now, without waiting for the next look."""
        self._follower.refresh()

    def stop(self) -> None:
        """Read what has been written by now, and no more. A request in flight becomes stale."""
        self._follower.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
