"""Notices of the lines that could not be read."""

from pathlib import Path

from ..core.meter import Meter
from ..core.notices import NoticeKind
from ..recording.recorder import recorder_of
from ..storage.errors import FormatError


class UnreadLines:
    """A meter's attachment. A file's lines are counted together, under the number of the first."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._firsts: dict[Path, str] = {}

    def note(self, error: FormatError, kind: NoticeKind = "unread_line") -> None:
        name = error.path.name
        if error.line is not None:
            name = self._firsts.setdefault(error.path, f"{name}:{error.line}")
        recorder_of(self._meter).notice(kind, name)
