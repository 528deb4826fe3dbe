"""A saved file that is kept up to date, so that it outlives its process.

Each change is handed to the operating system before `feed` returns, which a killed process cannot
undo. The file is open only for that moment.

The first header has the time at which its `writer` opened the journal. Of two monitors the
newer keeps the file, whichever of them wrote to it last.
"""

import errno
import os
import re
import time
from collections.abc import Iterable
from io import FileIO
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from ..core.faults import warn
from ..core.meter import Meter
from ..core.records import Incident
from ..recording.recorder import recorder_of
from . import saved
from .errors import FormatError, refuse
from .files import real_path, write_file
from .json_file import JsonFile
from .objects import CUT_OFF
from .unpacking import beginning_of, open_log

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
_WRITER = re.compile(rb'\{"ctxwidget":\d+,"writer":"(\d+)"')
_BYTES_TO_NAME_WRITER = 64


def keep(meter: Meter, path: Path, given: Iterable[str]) -> None:
    """Carry on in an empty meter from what `path` holds, and write every change to it.

    The meter's settings with the names `given` take the place of the file's.
    """
    path = real_path(path)
    if path.is_fifo():
        raise OSError(errno.EINVAL, "A pipe cannot be a journal", str(path))
    if path.is_file() and path.stat().st_size:
        settings = {name: getattr(meter.settings, name) for name in given}
        _restore(meter, path)
        meter.configure(**settings)
    journal = _Journal(meter, path)
    try:
        journal.rewrite()
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        journal.tell(error)
    meter.listeners.append(journal)


def save(meter: Meter, path: Path) -> None:
    """Save the meter. If `path` is its journal, that goes on."""
    for listener in tuple(meter.listeners):
        if isinstance(listener, _Journal) and listener.path == real_path(path):
            listener.rewrite()
            listener.tell(None)
            return
    saved.save(meter, path)


def _restore(meter: Meter, path: Path) -> None:
    damage: list[FormatError] = []
    with open_log(path) as opened:
        file = JsonFile(path, file=opened)
        file.on_damage = damage.append
        first = file.peek()
        if first is None or damage or not saved.is_header(first.data):
            raise FormatError(path, None, "it is not a saved monitor, so it cannot be a journal")
        file.on_damage = lambda error: (damage.append if error.cause == CUT_OFF else refuse)(error)
        saved.Restorer(meter).read_file(file)
    if meter.ledger.simulation is not None:
        cause = "it holds a replay, whose figures are simulated, so it cannot be a journal"
        raise FormatError(path, None, cause)
    file.warn_of_skips()
    saved.settle(meter)
    if damage:
        recorder_of(meter).notice("unread_line", path.name)


def _writer_in(beginning: bytes) -> int:
    """0 for a file that no journal of this release wrote."""
    match = _WRITER.match(beginning)
    return int(match[1]) if match else 0


class _Journal:
    """A listener. It stops if another writer, such as a newer monitor, has had the file."""

    def __init__(self, meter: Meter, path: Path) -> None:
        self.path = path
        self._meter, self._feed = meter, saved.Feed(meter)
        self._process = os.getpid()
        self._found = beginning_of(path, _BYTES_TO_NAME_WRITER) if path.is_file() else b""
        # A clock can stand still or be put back.
        self._writer = max(time.time_ns(), _writer_in(self._found) + 1)
        # The file's size as this journal left it, or None if it must be written whole.
        self._size: int | None = None
        self._unwritten = b""
        self._is_failing = False

    def __call__(self) -> None:
        if os.getpid() != self._process:
            return
        failure = None
        with self._meter.lock:
            if self not in self._meter.listeners:
                return
            try:
                is_kept = self._catch_up()
            except OSError as error:
                is_kept, failure = True, error
            if not is_kept:
                self._meter.listeners.remove(self)
        self.tell(failure)
        if not is_kept:
            warn(f"The journal {self.path} has another writer now, so this monitor left it.")
            recorder_of(self._meter).notice("journal_taken", self.path.name)

    def rewrite(self) -> None:
        with self._meter.lock:
            self._size, lines = None, saved.lines_of(self._meter)
            first = next(lines).replace(b",", b',"writer":"%d",' % self._writer, 1)
            write_file(self.path, chain([first], lines))
            self._feed.skip()
            self._found = self._unwritten = b""
            self._size = self.path.stat().st_size

    def tell(self, failure: OSError | None) -> None:
        """There is a notice for as long as the file is behind."""
        if self._is_failing == (failure is not None):
            return
        self._is_failing, recorder = failure is not None, recorder_of(self._meter)
        if failure is not None:
            warn(
                f"The journal {self.path} cannot be written: {failure.strerror}. "
                f"Measuring goes on, and the journal catches up as soon as it can."
            )
            recorder.notice("journal_unwritten", f"{self.path.name}: {failure.strerror}")
        else:
            notices = [each for each in self._meter.ledger.records if type(each) is Incident]
            own = [each for each in notices if each.kind == "journal_unwritten" and each.count]
            recorder.change(recorder.restore, [replace(each, count=0) for each in own])

    def _catch_up(self) -> bool:
        """Whether the file is still this journal's."""
        # The rest of a torn line goes first, so the file is always a beginning of the whole.
        while self._size is None or self._unwritten or self._take():
            try:
                with self.path.open("r+b", buffering=0) as file:
                    beginning, size = file.read(_BYTES_TO_NAME_WRITER), file.seek(0, os.SEEK_END)
                    writer = _writer_in(beginning)
                    if writer == self._writer and size == self._size:
                        self._append(file, size)
                        continue
            except FileNotFoundError:
                beginning, size, writer = b"", 0, 0
            is_own = writer == self._writer and (self._size is None or size < self._size)
            if not (is_own or 0 < writer < self._writer or beginning in (b"", self._found)):
                return False
            self.rewrite()
        return True

    def _take(self) -> bool:
        size, self._size = self._size, None
        self._unwritten = self._feed.take()
        self._size = size
        return bool(self._unwritten)

    def _append(self, file: FileIO, size: int) -> None:
        # After Ctrl-C in the middle of a write, nobody knows how much of it is in the file.
        self._size = None
        try:
            written = file.write(self._unwritten)
        except OSError:
            self._size = size
            raise
        self._unwritten = self._unwritten[written:]
        self._size = size + written
