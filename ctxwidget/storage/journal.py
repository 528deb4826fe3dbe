"""A saved file that is kept up to date, so that it outlives its process.

Each change is handed to the operating system before `feed` returns, which a killed process cannot
undo. The file is open only for that moment.
"""

import errno
import os
from pathlib import Path

import msgspec

from ..core.faults import warn
from ..core.meter import Meter
from ..core.settings import Settings
from . import saved
from .errors import FormatError
from .files import real_path
from .json_file import JsonFile

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


def keep(meter: Meter, path: Path) -> None:
    """Carry on in an empty meter from what `path` holds, and write every change to it."""
    path = real_path(path)
    if path.is_file() and path.stat().st_size:
        _restore(meter, path)
    journal = _Journal(meter, path)
    try:
        journal.rewrite()
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        journal.warn_of(error)
    meter.listeners.append(journal)


def save(meter: Meter, path: Path) -> None:
    """Save the meter. If `path` is its journal, that goes on."""
    for listener in tuple(meter.listeners):
        if isinstance(listener, _Journal) and listener.path == real_path(path):
            listener.rewrite()
            return
    saved.save(meter, path)


def _restore(meter: Meter, path: Path) -> None:
    """Settings that the user gave now take the place of the file's."""
    given, defaults = msgspec.structs.asdict(meter.settings), msgspec.structs.asdict(Settings())
    with path.open("rb") as opened:
        file = JsonFile(path, file=opened)
        first = file.peek()
        if first is None or not saved.is_header(first.data):
            raise FormatError(path, None, "it is not a saved monitor, so it cannot be a journal")
        saved.Restorer(meter).read_file(file)
    file.warn_of_skips()
    saved.settle(meter)
    meter.configure(**{name: value for name, value in given.items() if value != defaults[name]})


class _Journal:
    """A listener. It stops if another writer, such as a newer monitor, has had the file."""

    def __init__(self, meter: Meter, path: Path) -> None:
        self.path = path
        self._meter, self._feed = meter, saved.Feed(meter)
        self._process = os.getpid()
        # The file's inode and size as this journal left it, or None until it has been written.
        self._left: tuple[int, int] | None = None
        self._unwritten = b""
        self._is_failing = self._is_torn = False

    def __call__(self) -> None:
        if os.getpid() != self._process:
            return
        with self._meter.lock:
            # After Ctrl-C in the middle of a write, nobody knows how much of it is in the file.
            write = self.rewrite if self._is_torn else self._catch_up
            self._is_torn = True
            try:
                write()
            except OSError as error:
                self._is_torn = write == self.rewrite
                self.warn_of(error)
            else:
                self._is_torn = False

    def rewrite(self) -> None:
        with self._meter.lock:
            saved.save(self._meter, self.path)
            self._feed.skip()
            self._unwritten, self._is_failing = b"", False
            self._left = _identity(self.path.stat())

    def warn_of(self, error: OSError) -> None:
        if not self._is_failing:
            self._is_failing = True
            warn(
                f"The journal {self.path} cannot be written: {error.strerror}. "
                f"Measuring goes on, and the journal catches up as soon as it can."
            )

    def _catch_up(self) -> None:
        # The rest of a torn line goes first, so the file is always a beginning of the whole.
        while data := self._unwritten or self._feed.take():
            self._unwritten = data
            if self._left is None or not self.path.exists():
                self.rewrite()
            elif not self._append(self._left):
                self._meter.listeners.remove(self)
                warn(f"The journal {self.path} has another writer now, so this monitor left it.")
                return
        self._is_failing = False

    def _append(self, left: tuple[int, int]) -> bool:
        with self.path.open("ab", buffering=0) as file:
            if _identity(os.fstat(file.fileno())) != left:
                return False
            try:
                self._unwritten = self._unwritten[file.write(self._unwritten) :]
            finally:
                self._left = _identity(os.fstat(file.fileno()))
        return True


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_size
