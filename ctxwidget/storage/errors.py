"""The one error that reading a file raises, apart from an `OSError`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, Self

from ..core.encoding import printable


class FormatError(ValueError):
    """A file cannot be read.

    Attributes:
        path: The file.
        line: The number of the line at fault, counted from 1, if there is one.
        cause: What is wrong.
    """

    # False for a file that was read to its end and shows no sign of usage, such as a package.json.
    _may_hold_usage = True

    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        where = self.path if self.line is None else f"{self.path}, line {self.line}"
        return printable(f"{where}: {self.cause}")

    @classmethod
    def _from(cls, error: Exception, path: Path, line: int | None) -> Self:
        if isinstance(error, RecursionError):
            limit = sys.getrecursionlimit()
            return cls(path, line, f"JSON is nested too deeply (the limit is about {limit} levels)")
        if isinstance(error, MemoryError):
            return cls(path, line, "there is not enough memory to read it")
        if isinstance(error, ValueError):
            return cls(path, line, str(error))
        unforeseen = cls(path, line, f"{type(error).__name__}: {error}")
        unforeseen.__cause__ = error
        return unforeseen


# `load` stops at the first fault. `follow` notes it, and goes on with the next line.
OnFault = Callable[[FormatError], None]


def refuse(error: FormatError) -> NoReturn:
    raise error from error.__cause__
