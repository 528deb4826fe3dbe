"""Whose call is it: the meters that watch the code that is running now."""

import mmap
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from ...core.faults import Guard
from ...core.limits import Allowance, LimitReached
from ...core.meter import Meter
from ...core.notices import NoticeKind
from ...recording.lineage.placing import current_task
from ...recording.recorder import recorder_of


class Response(Protocol):
    is_awaited: bool

    def settle_if_left(self, *, is_interrupted: bool) -> None: ...


class ForkedCalls:
    """Counts the calls of this process's forks, in memory that it shares with them."""

    # Processes that added to one count could lose some, so each has a place by its id.
    _PLACES = 1024

    def __init__(self) -> None:
        self._counts: memoryview | None = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._share)

    def add(self) -> None:
        if self._counts is not None:
            self._counts[os.getpid() % self._PLACES] += 1

    def total(self) -> int:
        return 0 if self._counts is None else sum(self._counts)

    def _share(self) -> None:
        if self._counts is None:
            self._counts = memoryview(mmap.mmap(-1, 8 * self._PLACES)).cast("Q")


forked_calls = ForkedCalls()


@dataclass(slots=True, eq=False)
class Watcher:
    """One `watch` block, or the extension.

    Attributes:
        on_call: Told of each model call when it is sent, in the thread that sends it.
        allowance: Its limits, if it has any.
        is_open: False once the block is left. A task that outlives it still holds the watcher.
        responses: Those to its calls that have not ended.
        process: A forked child inherits the watcher, and must not touch its locks or its cell.
    """

    meter: Meter
    on_call: Callable[[], None] | None = None
    allowance: Allowance | None = None
    is_open: bool = True
    responses: dict[object, Response] = field(default_factory=dict)
    process: int = field(default_factory=os.getpid)
    forked_calls_seen: int = field(default_factory=forked_calls.total)

    def settle(self, *, is_interrupted: bool) -> None:
        """End the requests whose streams were left half read, so that none is updating for ever."""
        with self.meter.faults:
            for response in self.responses.copy().values():
                response.settle_if_left(is_interrupted=is_interrupted)
            recorder_of(self.meter).end_execution()

    def announce_call(self) -> None:
        if self.on_call is not None:
            with self.meter.faults:
                self.on_call()


BLOCKS: ContextVar[tuple[Watcher, ...]] = ContextVar("ctxwidget_watch_blocks", default=())
# The extension cannot use the variable: a task from an earlier cell never sees a later value.
EVERYWHERE: list[Watcher] = []
# Every watcher for which the hooks are in place, each with the packages that it has been told of.
HOOKED: dict[Watcher, set[str]] = {}


def open_watchers() -> list[Watcher]:
    """Those of every thread and task, and in a forked child those of its parent too."""
    return [watcher for watcher in HOOKED.copy() if watcher.is_open]


def note_forked_calls(meter: Meter) -> None:
    """Record the calls that forks have made since the last look, if the meter is watching."""
    # Its outermost block hears of them for all its blocks.
    for watcher in [each for each in open_watchers() if each.meter is meter][:1]:
        with meter.faults:
            with meter.lock:
                total = forked_calls.total()
                count, watcher.forked_calls_seen = total - watcher.forked_calls_seen, total
            if count and watcher.process == os.getpid():
                recorder_of(meter).notice("unwatched_call", "fork", count)


def current_watchers() -> list[Watcher]:
    watchers = (*EVERYWHERE, *BLOCKS.get())
    return [each for each in watchers if each.is_open and each.process == os.getpid()]


def meters_of(watchers: Iterable[Watcher]) -> list[Meter]:
    """Each meter once, however many nested blocks it has."""
    return list(dict.fromkeys(watcher.meter for watcher in watchers))


def note_missed_call(watchers: list[Watcher], kind: NoticeKind, about: str) -> None:
    """A model was called, and its tokens are not counted."""
    for watcher in watchers:
        watcher.announce_call()
    for meter in meters_of(watchers):
        with meter.faults:
            recorder_of(meter).notice(kind, about)


class SharedFaults(Guard):
    """Swallows an `Exception` in work that is done once for several meters, and tells each.

    A limit's is no fault, and goes on.
    """

    __slots__ = ("_meters",)

    def __init__(self, meters: Sequence[Meter]) -> None:
        self._meters = meters

    def record(self, error: Exception) -> None:
        if isinstance(error, LimitReached):
            raise error
        for meter in self._meters:
            recorder_of(meter).guard.record(error)


class Caller:
    """The thread, and the asyncio task if there is one, that made this object.

    It tells a stream that was left from one that another thread or task is still reading.
    """

    __slots__ = ("_task", "_thread")

    def __init__(self) -> None:
        task = current_task()
        self._thread = weakref.ref(threading.current_thread())
        self._task = None if task is None else weakref.ref(task)

    def loop(self) -> object | None:
        """The event loop of its task."""
        task = self._task and self._task()
        return task.get_loop() if task else None

    def has_moved_on(self) -> bool:
        """Whether it has ended, or is the one that asks and so is reading nothing."""
        if self._task is not None:
            task = self._task()
            return task is None or task.done() or task is current_task()
        thread = self._thread()
        return thread is None or not thread.is_alive() or thread is threading.current_thread()
