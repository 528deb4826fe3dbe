"""A monitor that keeps up with a file that another process writes."""

import errno
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Literal

from .core.faults import warn
from .core.forks import new_lock
from .core.meter import Meter
from .core.settings import Settings
from .monitor import ContextMonitor, StrPath
from .readers.json_log import JsonLog
from .readers.unread_lines import UnreadLines
from .recording.recorder import recorder_of
from .storage.errors import FormatError
from .storage.files import user_path
from .storage.growing import RotatingFile, Stamp
from .storage.polling import Following, Poller
from .view.words import checked_locale


class FollowingMonitor(Following, ContextMonitor):
    """What `follow` returns. In a `with` block, it stops at the block's end."""

    _follower: "_Follower"


def follow(path: StrPath, *, capacity: int | None = None, locale: str = "en") -> FollowingMonitor:
    """Load a log in any supported format, and keep reading it as another process writes it.

    The file need not exist yet; its views then say what they wait for. Warnings and observers run
    in a background thread, which ends when the monitor is stopped or no longer used.

    Args:
        path: The file.
        capacity: The window in tokens, which a Claude Code transcript does not state.
        locale: The language of the monitor's views.
    """
    locale = checked_locale(locale)
    file = user_path(path).absolute()
    if file.exists() and not file.is_file():
        code = errno.EISDIR if file.is_dir() else errno.EINVAL
        raise OSError(code, "Only a regular file can be followed", str(file))
    meter = Meter(Settings(capacity))
    follower = _Follower(meter, file)
    follower.read()
    monitor = FollowingMonitor._of(meter, locale)
    monitor._follower = follower
    follower.start()
    return monitor


class _Follower:
    """Its thread holds it only while reading, so it goes when the meter and its views do."""

    def __init__(self, meter: Meter, path: Path) -> None:
        self.poller = Poller(self.refresh, path.name)
        self._meter, self._path = meter, path
        self._file = RotatingFile(path, partial(_note_fault, meter))
        self._log = JsonLog(recorder_of(meter), self._file)
        self._log.input.let_grow()
        self._changes = meter.ledger.cursor()
        self._reading = new_lock()
        self._has_warned = self._has_recognised = self._is_failing = False

    def start(self) -> None:
        self._log.input.go_live()
        self.poller.start()

    def read(self) -> bool:
        """Whether there was news."""
        with self._reading:
            if self.poller.stopped.is_set():
                return False
            # A file that goes while it is read is seen to be missing at the next look.
            with suppress(FileNotFoundError), closing(self._file.stretches()) as stretches:
                for _ in stretches:
                    self._log.read()
            self._has_recognised |= self._log.is_recognised
            self._file.warn_of_skips()
            if self._file.taken and not self._log.is_recognised and not self._has_warned:
                self._has_warned = True
                warn(f"{self._path}: nothing in it so far is in a known format")
            awaited, self._meter.awaited = self._meter.awaited, self._awaited()
            with self._meter.lock:
                return bool(self._changes.changes()) or awaited != self._meter.awaited

    def _awaited(self) -> tuple[Literal["missing", "unknown"], str] | None:
        if self._has_recognised:
            return None
        stamp = Stamp.of(self._path)
        if stamp == Stamp():
            return "missing", str(self._path)
        is_beginning = not self._file.taken and (not stamp.size or self._file.half_written())
        return None if is_beginning else ("unknown", str(self._path))

    def refresh(self) -> bool:
        has_news = False
        with self._reading:
            try:
                has_news, self._is_failing = self.read(), False
            except Exception as error:
                self._meter.faults.record(error)
                if not self._is_failing:
                    self._is_failing = True
                    recorder_of(self._meter).notice("unread_line", self._path.name)
            if has_news:
                self._meter.publish()
        return has_news

    def half_written(self) -> list[Path]:
        """Once it has stopped, each of these is a notice instead."""
        return [] if self.poller.stopped.is_set() else self._file.half_written()

    def stop(self) -> None:
        with self._reading:
            if self.poller.stopped.is_set():
                return
            self.refresh()
            self._file.end()
            self.refresh()
            self.poller.stopped.set()
            self._meter.awaited = None
            with recorder_of(self._meter).guard:
                self._log.finish()
            self._file.close()
            if not self._has_recognised:
                recorder_of(self._meter).notice("empty_log", self._path.name)
        self._meter.publish()


def _note_fault(meter: Meter, error: FormatError) -> None:
    meter.faults.record(error)
    meter.attachment(UnreadLines).note(error)
