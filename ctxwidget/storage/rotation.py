"""The files that a log is rotated into: run.jsonl.1, run.jsonl.2.gz, run.jsonl-20260301, run.1."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .unpacking import beginning_of, without_packing

# What follows a rotated log's own name: a counter or a date.
ROTATION_MARK = r"[.-](\d[\d_.-]*)"
_LONGEST_COUNTER = 4
_BYTES_TO_KNOW_A_FILE = 2**12
_ROTATED = re.compile(rf"(.+\.[a-zA-Z]+){ROTATION_MARK}")


class Rotations:
    """A rotated file is known by how it begins, since it is renamed and compressed as it ages."""

    def __init__(self, path: Path) -> None:
        self._path = path
        name, stem = re.escape(path.name), re.escape(path.stem)
        self._names = re.compile(rf"(?:{name}|{stem}(?=\.)){ROTATION_MARK}")
        self.known: set[int] = set()
        self.known.update(self.new())

    def new(self) -> dict[int, Path]:
        """Those that are not `known`, oldest first, by the mark to know each by."""
        ages: dict[Path, tuple[int, str]] = {}
        with suppress(OSError):
            for path in self._path.parent.iterdir():
                if (match := self._names.fullmatch(without_packing(path).name)) and path.is_file():
                    ages[path] = _age(path, match[1])
        new = {}
        current = (
            beginning_of(self._path, _BYTES_TO_KNOW_A_FILE)
            if ages and self._path.is_file()
            else b""
        )
        for path in sorted(ages, key=ages.__getitem__):
            beginning = beginning_of(path, _BYTES_TO_KNOW_A_FILE)
            # A copy is no rotation until the log itself has been emptied.
            if not current.startswith(beginning) and hash(beginning) not in self.known:
                new[hash(beginning)] = path
        return new


def rotated_logs(files: Iterable[Path]) -> list[list[Path]]:
    """The pieces of each log that is in several of these files, oldest first."""
    logs: dict[Path, dict[Path, tuple[int, str]]] = {}
    unmarked: dict[Path, Path] = {}
    for file in files:
        name = without_packing(file)
        if match := _ROTATED.fullmatch(name.name):
            logs.setdefault(name.with_name(match[1]), {})[file] = _age(file, match[2])
        else:
            unmarked.setdefault(name, file)
    found = []
    for name, ages in logs.items():
        pieces = sorted(ages, key=ages.__getitem__) + ([unmarked[name]] if name in unmarked else [])
        starts = [beginning_of(each, _BYTES_TO_KNOW_A_FILE) for each in pieces]
        # One that begins as a later one does is a copy of it.
        pieces = [
            piece
            for at, (piece, start) in enumerate(zip(pieces, starts, strict=True), 1)
            if not (start and any(later.startswith(start) for later in starts[at:]))
        ]
        if len(pieces) > 1:
            found.append(pieces)
    return found


def _age(path: Path, mark: str) -> tuple[int, str]:
    is_counter = mark.isdigit() and len(mark) <= _LONGEST_COUNTER
    return -int(mark) if is_counter else 0, path.name
