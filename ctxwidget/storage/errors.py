"""The one error that reading a file raises, apart from an `OSError`."""

from pathlib import Path


class FormatError(ValueError):
    """A file cannot be read.

    Attributes:
        path: The file.
        line: The number of the line at fault, counted from 1, if there is one.
        cause: What is wrong.
    """

    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        where = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{where}: {self.cause}"
