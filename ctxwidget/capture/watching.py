"""Watching every model call in a block, or in the whole process."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.meter import Meter
from .calls import begin_execution
from .taps import aiohttp, claude_agent_sdk, httpx, threads, urllib3, websockets
from .taps.patching import Patches
from .taps.watchers import BLOCKS, EVERYWHERE, Watcher

_TAPS = (threads, httpx, aiohttp, urllib3, websockets, claude_agent_sdk)


class _Switch:
    """Keeps the hooks in place for as long as any watcher is open."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._watchers: list[Watcher] = []
        self._patches: Patches | None = None
        self._unwatchable: list[str] = []

    def add(self, watcher: Watcher) -> None:
        with self._lock, watcher.meter.faults:
            is_outermost = all(other.meter is not watcher.meter for other in self._watchers)
            self._watchers.append(watcher)
            if self._patches is None:
                hooks = [hook for tap in _TAPS for hook in tap.HOOKS]
                self._patches = Patches(hooks, self._note_missing_hook)
            self._patches.catch_up()
            self._advise(watcher)
            if is_outermost:
                begin_execution(watcher.meter)

    def remove(self, watcher: Watcher) -> None:
        with self._lock, watcher.meter.faults:
            watcher.is_open = False
            self._watchers.remove(watcher)
            if self._patches is not None and not self._watchers:
                patches, self._patches, self._unwatchable = self._patches, None, []
                patches.remove()

    def _note_missing_hook(self, package: str) -> None:
        # Not under the lock: this runs during an import, which `add` may be waiting for.
        name = f"{package} {getattr(sys.modules.get(package), '__version__', '')}".strip()
        if name not in self._unwatchable:
            self._unwatchable.append(name)
        for watcher in tuple(self._watchers):
            self._advise(watcher)

    def _advise(self, watcher: Watcher) -> None:
        if self._unwatchable:
            watcher.meter.notices["hook_missing"] = ", ".join(self._unwatchable)


_switch = _Switch()


@contextmanager
def watch(meter: Meter) -> Iterator[None]:
    """Record in `meter` the calls that are sent in the block, or in its threads and tasks."""
    watcher = Watcher(meter)
    _switch.add(watcher)
    BLOCKS.set((*BLOCKS.get(), watcher))
    is_interrupted = True
    try:
        yield
        is_interrupted = False
    finally:
        _switch.remove(watcher)
        # No token is reset, since a block can be left in another context than it was entered in.
        BLOCKS.set(tuple(other for other in BLOCKS.get() if other.is_open))
        watcher.settle(is_interrupted=is_interrupted)


def start_everywhere(watcher: Watcher) -> None:
    """Watch every thread and task of the process, until `stop_everywhere`."""
    _switch.add(watcher)
    EVERYWHERE.append(watcher)


def stop_everywhere(watcher: Watcher) -> None:
    EVERYWHERE.remove(watcher)
    _switch.remove(watcher)
