"""Watching every model call in a block, or in the whole process."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from ..core.forks import new_lock
from ..core.meter import Meter
from ..recording.recorder import recorder_of
from .taps import (
    aiohttp,
    chat_templates,
    claude_agent_sdk,
    dspy,
    httpx,
    llama_cpp,
    stdlib,
    threads,
    transformers,
    urllib3,
    websockets,
)
from .taps.patching import Patches
from .taps.watchers import (
    BLOCKS,
    EVERYWHERE,
    HOOKED,
    Watcher,
    meters_of,
    note_forked_calls,
    open_watchers,
)

_TAPS = (
    threads,
    httpx,
    aiohttp,
    urllib3,
    stdlib,
    dspy,
    websockets,
    claude_agent_sdk,
    transformers,
    llama_cpp,
)


class _Switch:
    """Keeps the hooks in place for as long as any watcher is open.

    No meter is touched under its lock, so the two kinds of lock cannot wait for each other.
    """

    def __init__(self) -> None:
        self._lock = new_lock()
        self._patches = Patches((hook for tap in _TAPS for hook in tap.HOOKS), self._on_import)

    def add(self, watcher: Watcher) -> None:
        with watcher.meter.faults:
            with self._lock:
                others = open_watchers()
                HOOKED[watcher] = set()
            self.check(newcomer=watcher)
            if all(other.meter is not watcher.meter for other in others):
                recorder_of(watcher.meter).begin_execution()

    def remove(self, watcher: Watcher) -> None:
        watcher.is_open = False
        with watcher.meter.faults, self._lock:
            # Any that an interrupt kept from being removed go too.
            for closed in HOOKED.keys() - open_watchers():
                del HOOKED[closed]
            if not HOOKED:
                self._patches.remove()
                chat_templates.forget()

    def check(self, *, newcomer: Watcher | None = None) -> None:
        """Put every hook in place, and tell the watchers that may miss a call, or may have."""
        news: list[tuple[Meter, str]] = []
        with self._lock:
            if not (watchers := open_watchers()):
                return
            failures = self._patches.apply()
            for watcher in watchers:
                told = HOOKED[watcher]
                failed = failures.missing | (set() if watcher is newcomer else failures.displaced)
                news += [(watcher.meter, package) for package in sorted(failed - told)]
                told |= failed
        for meter, package in news:
            with meter.faults:
                recorder_of(meter).notice("hook", package)
        for meter in meters_of(watchers):
            note_forked_calls(meter)

    def _on_import(self, module: ModuleType) -> None:
        with self._lock:
            self._patches.note_import(module)
        self.check()


_switch = _Switch()


@contextmanager
def watch(meter: Meter) -> Iterator[None]:
    """Record in `meter` the calls that are sent in the block, or in its threads and tasks."""
    watcher = Watcher(meter)
    is_interrupted = True
    try:
        _switch.add(watcher)
        BLOCKS.set((*BLOCKS.get(), watcher))
        yield
        is_interrupted = False
    finally:
        try:
            _switch.check()
        finally:
            # Before any call, in which Ctrl-C could leave the block open for ever.
            watcher.is_open = False
            _switch.remove(watcher)
        # No token is reset, since a block can be left in another context than it was entered in.
        BLOCKS.set(tuple(other for other in BLOCKS.get() if other.is_open))
        watcher.settle(is_interrupted=is_interrupted)
        # A worker's report says that its run is at rest.
        meter.publish()


def check_hooks() -> None:
    """For a watcher that is never left: do what the end of a block does for displaced hooks."""
    _switch.check()


def start_everywhere(watcher: Watcher) -> None:
    """Watch every thread and task of the process, until `stop_everywhere`."""
    _switch.add(watcher)
    EVERYWHERE.append(watcher)


def stop_everywhere(watcher: Watcher) -> None:
    _switch.check()
    EVERYWHERE.remove(watcher)
    _switch.remove(watcher)
