"""Letting a forked child go on, though the threads that held its locks did not come along."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from .weak import WeakTable

_Value = TypeVar("_Value")


class Mendable(Protocol):
    def mend_after_fork(self) -> None: ...


_locks: "WeakTable[threading.RLock, None]" = WeakTable()
_mendables: WeakTable[Mendable, None] = WeakTable()


def new_lock() -> threading.RLock:
    """A lock that a forked child can take, whoever held it in the parent."""
    lock = threading.RLock()
    _locks.put(lock, None)
    return lock


def cached_property(compute: Callable[[Any], _Value]) -> "functools.cached_property[_Value]":
    """Python 3.11's own holds a lock, one for all instances, while it computes."""
    cached = functools.cached_property(compute)
    vars(cached)["lock"] = new_lock()
    return cached


def mend_in_children(mendable: Mendable) -> None:
    _mendables.put(mendable, None)


def _in_child() -> None:
    for lock in _locks.living():
        # The thread that forked is the child's, and keeps what it holds.
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # type: ignore[attr-defined]
    for mendable in _mendables.living():
        mendable.mend_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
