"""What a search found in a file, kept so that a later search need not open the file again."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from .growing import Stamp

_Finding = TypeVar("_Finding")
_active: ContextVar["Findings | None"] = ContextVar("findings", default=None)


class Findings:
    """Only while one is `in_use` is anything remembered, so a plain load keeps nothing."""

    def __init__(self) -> None:
        self._by_file: dict[str, tuple[Stamp, dict[Hashable, Any]]] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def forget(self, file: str) -> None:
        self._by_file.pop(file, None)

    def about(self, path: Path) -> dict[Hashable, Any]:
        try:
            stamp = Stamp.of(path, is_strict=True)
        except OSError:
            return {}
        if stamp.seconds_until_sure():
            return {}
        if (known := self._by_file.get(str(path))) is None or known[0] != stamp:
            known = self._by_file[str(path)] = stamp, {}
        return known[1]


def remembered(find: Callable[[Path], _Finding]) -> Callable[[Path], _Finding]:
    """For a function whose result depends on nothing but the file's name and contents."""

    @wraps(find)
    def recall(path: Path) -> _Finding:
        if (findings := _active.get()) is None:
            return find(path)
        known: dict[Hashable, _Finding] = findings.about(path)
        if find not in known:
            known[find] = find(path)
        return known[find]

    return recall
