"""The thread or task that sends a request. Most agent loops stay in one."""

import sys
import threading
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from .line import Line

_MOST_RECENT = 4


class Worker:
    """`recent` holds the lines that it last sent a request on, the latest first."""

    __slots__ = ("recent",)

    def __init__(self) -> None:
        self.recent: tuple[Line, ...] = ()

    def note(self, line: "Line") -> None:
        others = (each for each in self.recent if each is not line)
        self.recent = (line, *others)[:_MOST_RECENT]


class Workers:
    def __init__(self) -> None:
        self._by_owner: WeakKeyDictionary[object, Worker] = WeakKeyDictionary()

    def current(self) -> Worker:
        owner = _current_task() or threading.current_thread()
        if owner not in self._by_owner:
            self._by_owner[owner] = Worker()
        return self._by_owner[owner]


def _current_task() -> object:
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):
        return None
