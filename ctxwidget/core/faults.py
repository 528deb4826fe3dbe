"""Faults are logged and counted, and never reach the code that is being watched."""

import logging
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType

from .encoding import printable

logger = logging.getLogger("ctxwidget")
HIDE_VARIABLE = "CTXWIDGET_HIDE"
_held: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


def is_hidden() -> bool:
    """Whether the user asked for no meters and no warnings."""
    return os.environ.get(HIDE_VARIABLE, "").lower() not in ("", "0", "false", "no")


def warn(message: str) -> None:
    """Log one line. Any name in it stays text."""
    if (held := _held.get()) is not None:
        held.append(message)
    else:
        logger.log(logging.DEBUG if is_hidden() else logging.WARNING, "%s", printable(message))


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, and log none."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


class Guard(ABC):
    """A context manager that swallows an `Exception` and records it."""

    __slots__ = ()

    @abstractmethod
    def record(self, error: Exception) -> None: ...

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        if isinstance(error, Exception):
            self.record(error)
        return isinstance(error, Exception)


class Faults(Guard):
    """Counts each fault, and logs the first of its kind."""

    def __init__(self) -> None:
        self._by_kind: Counter[type] = Counter()

    @property
    def count(self) -> int:
        return self._by_kind.total()

    def record(self, error: Exception) -> None:
        self._by_kind[type(error)] += 1
        if self._by_kind[type(error)] == 1:
            warn(f"ctxwidget skipped something: {type(error).__name__}: {error}")
        logger.debug("Fault", exc_info=error)
