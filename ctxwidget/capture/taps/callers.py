"""Telling a stream that was left from one that another thread or task is still reading."""

import sys
import threading
import weakref
from typing import Any


class Caller:
    """The thread, and the asyncio task if there is one, that made this object."""

    __slots__ = ("_task", "_thread")

    def __init__(self) -> None:
        task = _current_task()
        self._thread = weakref.ref(threading.current_thread())
        self._task = None if task is None else weakref.ref(task)

    def has_moved_on(self) -> bool:
        """Whether it has ended, or is the one that asks and so is reading nothing."""
        if self._task is not None:
            task = self._task()
            return task is None or task.done() or task is _current_task()
        thread = self._thread()
        return thread is None or not thread.is_alive() or thread is threading.current_thread()


def _current_task() -> Any:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio and asyncio.current_task()
    except (RuntimeError, AttributeError):
        return None
