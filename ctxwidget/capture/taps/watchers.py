"""Whose call is it: the meters that watch the code that is running now."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol
from weakref import WeakSet

from ...core.faults import Guard
from ...core.meter import Meter
from ...recording.lineage.placing import current_task
from ...recording.recorder import recorder_of


class Response(Protocol):
    def settle_if_left(self, *, is_interrupted: bool) -> None: ...


@dataclass(slots=True, eq=False)
class Watcher:
    """One `watch` block, or the extension.

    Attributes:
        on_call: Told of each model call when it is sent, in the thread that sends it.
        is_open: False once the block is left. A task that outlives it still holds the watcher.
        responses: Those to its calls that the user's code still holds.
        process: A forked child inherits the watcher, and must not touch its locks or its cell.
    """

    meter: Meter
    on_call: Callable[[], None] | None = None
    is_open: bool = True
    responses: WeakSet[Response] = field(default_factory=WeakSet)
    process: int = field(default_factory=os.getpid)

    def note_call(self, response: Response) -> None:
        with self.meter.lock:
            self.responses.add(response)
        self.announce_call()

    def settle(self, *, is_interrupted: bool) -> None:
        """End the requests whose streams were left half read, so that none is updating for ever."""
        with self.meter.faults:
            with self.meter.lock:
                responses = list(self.responses)
            for response in responses:
                response.settle_if_left(is_interrupted=is_interrupted)

    def announce_call(self) -> None:
        if self.on_call is not None:
            with self.meter.faults:
                self.on_call()


BLOCKS: ContextVar[tuple[Watcher, ...]] = ContextVar("ctxwidget_watch_blocks", default=())
# The extension cannot use the variable: a task from an earlier cell never sees a later value.
EVERYWHERE: list[Watcher] = []


def current_watchers() -> list[Watcher]:
    watchers = (*EVERYWHERE, *BLOCKS.get())
    return [each for each in watchers if each.is_open and each.process == os.getpid()]


def meters_of(watchers: Iterable[Watcher]) -> list[Meter]:
    """Each meter once, however many nested blocks it has."""
    return list(dict.fromkeys(watcher.meter for watcher in watchers))


class SharedFaults(Guard):
    """Swallows an `Exception` in work that is done once for several meters, and tells each."""

    __slots__ = ("_meters",)

    def __init__(self, meters: Sequence[Meter]) -> None:
        self._meters = meters

    def record(self, error: Exception) -> None:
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

    def has_moved_on(self) -> bool:
        """Whether it has ended, or is the one that asks and so is reading nothing."""
        if self._task is not None:
            task = self._task()
            return task is None or task.done() or task is current_task()
        thread = self._thread()
        return thread is None or not thread.is_alive() or thread is threading.current_thread()
