"""A file that another process is writing, and may empty, rewrite or replace."""

import os
import time
import weakref
from array import array
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from .errors import FormatError, OnFault, refuse
from .json_file import JsonFile
from .lines import Block
from .objects import Value
from .rotation import Rotations
from .unpacking import MAGIC_BYTES, OpenLog, Unpacked, is_packed, open_log, unpacked_copy

# A file's time moves in steps, so a second write within one step can leave its stamp as it was.
_CLOCK_STEP_SECONDS = 0.01


class Stamp(NamedTuple):
    """What changes when a file does. A strict one also changes with its owner and permissions."""

    inode: int = 0
    size: int = 0
    written_at: int = 0
    touched_at: int = 0

    @classmethod
    def of(cls, path: Path | str, *, is_strict: bool = False) -> "Stamp":
        try:
            status = os.stat(path)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        touched_at = status.st_ctime_ns if is_strict else 0
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, touched_at)

    def seconds_until_sure(self) -> float:
        """How long a write could still go unseen."""
        age = (time.time_ns() - max(self.written_at, self.touched_at)) / 1e9
        return _CLOCK_STEP_SECONDS - age if 0 <= age < _CLOCK_STEP_SECONDS else 0


class _UnfinishedFile(JsonFile):
    may_grow = True

    def __init__(self, path: Path, on_fault: OnFault) -> None:
        super().__init__(path, on_fault)
        self._siblings: dict[Path, _UnfinishedFile] = {}

    def half_written(self) -> list[Path]:
        """Those of this file and its siblings that end in the middle of an object."""
        return [
            each.path
            for each in (self, *self._siblings.values())
            if b"{" in each._lines.rest or each._finder.open_since is not None
        ]


class AppendedFile(_UnfinishedFile):
    """Hands out each whole line once, as quickly as a finished file does. It must only grow."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, refuse)
        if is_packed(path):
            raise FormatError(path, None, "it is compressed, so it cannot be read on")

    def sibling(self, path: Path) -> JsonFile:
        self._siblings[path] = AppendedFile(path)
        return self._siblings[path]

    def has_only_grown(self) -> bool:
        """Of it and its siblings."""
        return all(each._lines.is_unchanged() for each in (self, *self._siblings.values()))

    def _next_block(self) -> Block | None:
        return self._lines.read()


class GrowingFile(_UnfinishedFile):
    """Hands out each object once, up to where the file ended at the last `refresh`.

    Whenever the file has done anything but grow, it is read again from the top, and the objects
    that it still has in their old places are passed over. It holds no handle.
    """

    def __init__(self, path: Path, on_fault: OnFault) -> None:
        super().__init__(path, on_fault)
        self._stamp = Stamp()
        self._end = self._found = 0
        self._hashes = array("q")
        self._is_rest_new = False

    def sibling(self, path: Path) -> JsonFile:
        self._siblings[path] = GrowingFile(path, self.on_fault)
        return self._siblings[path]

    def refresh(self) -> None:
        stamp = Stamp.of(self.path)
        if stamp != self._stamp:
            has_only_grown, self._stamp, self._end = self._has_only_grown(stamp), stamp, stamp.size
            if not has_only_grown:
                self._start_over(self.path if stamp.size >= MAGIC_BYTES else None)

    def end(self) -> None:
        self._has_ended = True

    def _open(self, path: Path) -> OpenLog | None:
        return unpacked_copy(path)

    def _start_over(self, path: Path | None) -> None:
        """Read from the top of `path`, or with none, wait for a file."""
        self._start()
        self._found = self._end = 0
        try:
            if path is not None:
                self._lines.file = self._open(path)
                self._end = _size_of(self._lines.file) if self._lines.file else self._stamp.size
        except FormatError as error:
            self.on_fault(error)

    def _has_only_grown(self, stamp: Stamp) -> bool:
        is_longer = stamp.inode == self._stamp.inode and stamp.size > self._stamp.size
        is_plain = self._end > 0 and not isinstance(self._lines.file, Unpacked)
        return is_longer and is_plain and self._lines.is_unchanged()

    def _fresh_block(self) -> None:
        """Every object must pass through `_enqueue`, which knows it again."""

    def _next_block(self) -> Block | None:
        offset = self._lines.offset
        if block := self._lines.read(self._end):
            self._is_rest_new = True
            return block
        is_new = self._is_rest_new or self._lines.offset > offset
        self._is_rest_new = False
        is_whole = is_new and self._finder.would_close(bytes(self._lines.rest))
        return self._lines.take_rest() if is_whole or self._has_ended else None

    def _enqueue(self, values: Iterable[Value]) -> None:
        for value in values:
            place, digest = self._found, hash((value.data, value.damage))
            self._found += 1
            if place < len(self._hashes) and self._hashes[place] == digest:
                self.taken += not value.damage
            else:
                del self._hashes[place:]
                self._hashes.append(digest)
                self._queue.append(value)


class RotatingFile(GrowingFile):
    """A growing file whose lines are not lost when it is rotated between two looks.

    It keeps the file open, so its last lines are read wherever it has gone. On Windows that would
    stop the writer from renaming it, so there they are found only in a rotated file.
    """

    def __init__(self, path: Path, on_fault: OnFault) -> None:
        super().__init__(path, on_fault)
        self._rotations = Rotations(path)
        self._handles = ExitStack()
        self.close = self._handles.close
        weakref.finalize(self, self.close)

    def stretches(self) -> Generator[None, None, None]:
        """In place of `refresh`. Read to the end at each step, which is one file of a rotation."""
        stamp = Stamp.of(self.path)
        rotated = self._rotations.new() if stamp != self._stamp or self._has_ended else {}
        if (held := self._lines.file) and stamp.inode != self._stamp.inode:
            if self._lines.is_unchanged():
                self._end = _size_of(held)
                yield
            if stamp.size < MAGIC_BYTES and len(rotated) <= 1 and not self._has_ended:
                # Its writer may not have moved on to the new file yet.
                return
        was_ended = self._has_ended
        for mark, path in rotated.items():
            # The first is as a rule the file that was being read, whose objects are known again.
            self._start_over(path)
            self._has_ended, self.is_sequel = True, True
            try:
                yield
            finally:
                self._has_ended = was_ended
            self._rotations.known.add(mark)
            self._start_over(None)
            self._stamp = Stamp()
            del self._hashes[:]
        self.refresh()
        yield

    def _open(self, path: Path) -> OpenLog | None:
        self.close()
        if os.name == "nt" and path == self.path:
            return super()._open(path)
        file = open_log(path)
        self._handles.callback(file.close)
        return file


def _size_of(file: OpenLog) -> int:
    return file.size if isinstance(file, Unpacked) else os.fstat(file.fileno()).st_size
