"""A file that another process is writing, and may empty, rewrite or replace."""

from array import array
from pathlib import Path
from typing import NamedTuple

from .errors import OnFault
from .json_file import JsonFile
from .lines import Block

# The first four bytes tell the encoding.
_SMALLEST_FILE = 4


class Stamp(NamedTuple):
    """What changes when a file does."""

    inode: int = 0
    size: int = 0
    written_at: int = 0

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


class GrowingFile(JsonFile):
    """Hands out each object once, up to where the file ended at the last `refresh`.

    Whenever the file has done anything but grow, it is read again from the top, and the objects
    that it still has in their old places are passed over.
    """

    def __init__(self, path: Path, on_fault: OnFault) -> None:
        super().__init__(path, on_fault)
        self._stamp = Stamp()
        self._hashes = array("q")
        self._is_rest_new = False
        self._found = 0

    def refresh(self) -> None:
        stamp = Stamp.of(self.path)
        if stamp != self._stamp and not self._has_only_grown(stamp):
            self._start()
            self._found = 0
        self._stamp = stamp

    def warn_of_skips(self) -> None:
        self._finder.warn_of_strays()

    def _has_only_grown(self, stamp: Stamp) -> bool:
        is_longer = stamp.inode == self._stamp.inode and stamp.size > self._stamp.size
        return is_longer and self._lines.is_unchanged()

    def _fresh_block(self) -> None:
        """Every object must pass through `_find_objects`, which knows it again."""

    def _next_block(self) -> Block | None:
        if self._stamp.size < _SMALLEST_FILE:
            return None
        offset = self._lines.offset
        if block := self._lines.read(self._stamp.size):
            self._is_rest_new = True
            return block
        is_new = self._is_rest_new or self._lines.offset > offset
        self._is_rest_new = False
        is_whole = is_new and self._finder.would_close(bytes(self._lines.rest))
        return self._lines.take_rest() if is_whole else None

    def _find_objects(self, numbers: range, lines: list[bytes]) -> None:
        for number, line in zip(numbers, lines, strict=True):
            for value in self._finder.values(number, line):
                place, digest = self._found, hash(value.data)
                self._found += 1
                if place < len(self._hashes) and self._hashes[place] == digest:
                    self.taken += 1
                else:
                    del self._hashes[place:]
                    self._hashes.append(digest)
                    self._queue.append(value)
