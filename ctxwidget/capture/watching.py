"""Watching every model call in a block, or in the whole process."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType

from ..core.forks import new_lock
from ..core.limits import Allowance, LimitReached, ShownAllowances, Spend, ordinary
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
from .taps.gate import FENCES, Fence, stop_if_overrun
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
    """Keeps the hooks in place for as long as any watcher is open, or any fence stands.

    No meter is touched under its lock, so the two kinds of lock cannot wait for each other.
    """

    def __init__(self) -> None:
        self._lock = new_lock()
        self._patches = Patches((hook for tap in _TAPS for hook in tap.HOOKS), self._on_import)
        self._fences: weakref.WeakSet[Fence] = weakref.WeakSet()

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
            self.unhook_if_idle()

    def stay_for(self, fence: Fence) -> None:
        self._fences.add(fence)
        weakref.finalize(fence, self.unhook_if_idle).atexit = False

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

    def unhook_if_idle(self) -> None:
        with self._lock:
            if not HOOKED and not any(each.allowance.may_hold_back for each in self._fences):
                self._patches.remove()
                chat_templates.forget()

    def _on_import(self, module: ModuleType) -> None:
        with self._lock:
            self._patches.note_import(module)
        self.check()


_switch = _Switch()


@contextmanager
def watch(meter: Meter, allowance: Allowance | None = None) -> Iterator[None]:
    """Record in `meter` the calls that are sent in the block, or in its threads and tasks."""
    watcher = Watcher(meter, allowance=allowance)
    is_interrupted = True
    try:
        _switch.add(watcher)
        BLOCKS.set((*BLOCKS.get(), watcher))
        meter.attachment(ShownAllowances).begin(allowance)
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


@contextmanager
def watch_within(
    meter: Meter, limits: Mapping[str, float], explain: Callable[[Spend], str]
) -> Iterator[None]:
    """The same, and end with `LimitReached` if the block did not keep within the limits."""
    allowance = Allowance(meter, limits, explain, since=meter.ledger.next_seq)
    try:
        _put_up_fence(allowance)
        with watch(meter, allowance):
            yield
        stop_if_overrun(allowance)
    except BaseException as error:
        if allowance.stop is None or not _may_come_of_a_stop(error):
            raise
        if isinstance(error, LimitReached):
            raise ordinary(allowance.stop).with_traceback(error.__traceback__) from None
        raise ordinary(allowance.stop) from error
    finally:
        allowance.end()
        _leave_fence(allowance)
    if allowance.stop is not None:
        raise ordinary(allowance.stop)


# These two are functions of their own, so that no frame of a traceback keeps a fence standing.


def _put_up_fence(allowance: Allowance) -> None:
    fence = Fence(allowance)
    _switch.stay_for(fence)
    FENCES.set((*FENCES.get(), fence))


def _leave_fence(allowance: Allowance) -> None:
    FENCES.set(tuple(each for each in FENCES.get() if each.allowance is not allowance))
    _switch.unhook_if_idle()


def _may_come_of_a_stop(error: BaseException) -> bool:
    """Ctrl-C, an exit and a cancellation come from outside, and must go on as they are."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(_may_come_of_a_stop, error.exceptions))
    return isinstance(error, Exception | LimitReached)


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
