"""A Claude Code transcript together with its subagents' files, in the order of time."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ..core.faults import warn
from ..providers.claude_code.transcript_rows import (
    Row,
    Rows,
    SubagentFile,
    SubagentMeta,
    parse_row,
    parse_rows,
)
from ..recording.recorder import Input
from ..storage.errors import FormatError
from ..storage.growing import Stamp
from ..storage.json_file import JsonFile

_NO_TIME = datetime.min.replace(tzinfo=UTC)


class TranscriptFiles:
    """A session's own file and its subagents'."""

    def __init__(self, target: Input, file: JsonFile) -> None:
        self._target, self._own = target, _File(target, file)
        self._folder = file.path.with_suffix("") / "subagents"
        self._subagents: dict[Path, _SubagentFile] = {}

    def read(self) -> None:
        """Record the rows that were not read yet."""
        if self._folder.is_dir():
            for path in sorted(self._folder.rglob("agent-*.jsonl")):
                if path not in self._subagents:
                    sibling = self._own.file.sibling(path)
                    self._subagents[path] = _SubagentFile(self._target, sibling)
        if self._subagents:
            _record_by_time([self._own, *self._subagents.values()])
        else:
            for rows in self._own.blocks():
                self._own.record(rows)
        self._own.feed(Rows([], is_last=True))

    def empty_files(self) -> list[Path]:
        """The subagents' files that have given no row."""
        return [path for path, each in self._subagents.items() if not each.has_rows]


class _File:
    def __init__(self, target: Input, file: JsonFile) -> None:
        self._target, self.file = target, file

    def blocks(self) -> Iterator[list[Row]]:
        while rows := self.file.read_unnumbered(parse_row, parse_rows):
            yield rows

    def record(self, rows: list[Row]) -> None:
        self.feed(Rows(rows, is_opened_file=True))

    def feed(self, news: Rows | SubagentFile) -> None:
        try:
            self._target.feed(news)
        except Exception as error:
            self.file.fault(error, None)


class _SubagentFile(_File):
    """Its meta.json is told before its first row, and again after its last if that has changed."""

    def __init__(self, target: Input, file: JsonFile) -> None:
        super().__init__(target, file)
        self._agent = file.path.stem.removeprefix("agent-")
        self._meta_path = file.path.with_suffix(".meta.json")
        self._meta, self._meta_stamp = SubagentMeta(), Stamp()
        self._told: SubagentMeta | None = None

    @property
    def has_rows(self) -> bool:
        return self._told is not None

    def blocks(self) -> Iterator[list[Row]]:
        # The meta is read first, so that one that says "finished" follows every row.
        self._read_meta()
        self.file.refresh()
        yield from super().blocks()
        if self._told is not None and self._told != self._meta:
            self._tell(self._meta, None)
        self.file.warn_of_skips()

    def record(self, rows: list[Row]) -> None:
        if self._told is None:
            time = next(filter(None, (row.timestamp for row in rows)), None)
            self._tell(msgspec.structs.replace(self._meta, finished=False), time)
        self.feed(Rows(rows))

    def _tell(self, meta: SubagentMeta, time: datetime | None) -> None:
        self._told = meta
        self.feed(SubagentFile(self._agent, meta, time))

    def _read_meta(self) -> None:
        stamp = Stamp.of(self._meta_path)
        if stamp == self._meta_stamp:
            return
        self._meta_stamp = stamp
        try:
            if value := JsonFile(self._meta_path).pop():
                self._meta = msgspec.json.decode(value.data, type=SubagentMeta)
        except (ValueError, OSError) as error:
            cause = error.cause if isinstance(error, FormatError) else error
            warn(f"{self._meta_path}: skipped, so its subagent has no name: {cause}")


class _Position:
    """One file's place in a merge. A row with no time of its own has that of the row before."""

    def __init__(self, file: _File) -> None:
        self._file, self._blocks = file, file.blocks()
        self._times = [_NO_TIME]
        self._at = 1

    def next_time(self) -> datetime | None:
        if self._at == len(self._times):
            if (rows := next(self._blocks, None)) is None:
                return None
            time, self._times = self._times[-1], []
            for row in rows:
                if row.timestamp and row.timestamp > time:
                    time = row.timestamp
                self._times.append(time)
            self._rows, self._at = rows, 0
        return self._times[self._at]

    def record_until(self, time: datetime | None, *, is_inclusive: bool) -> None:
        start, search = self._at, bisect_right if is_inclusive else bisect_left
        self._at = len(self._times) if time is None else search(self._times, time, start)
        self._file.record(self._rows[start : self._at])


def _record_by_time(files: list[_File]) -> None:
    """Of rows with equal times, the earlier file's come first."""
    positions = list(map(_Position, files))
    times = (each.next_time() for each in positions)
    waiting = [(time, at) for at, time in enumerate(times) if time is not None]
    heapq.heapify(waiting)
    while waiting:
        _, turn = heapq.heappop(waiting)
        rival_time, rival = waiting[0] if waiting else (None, turn)
        positions[turn].record_until(rival_time, is_inclusive=turn < rival)
        if (time := positions[turn].next_time()) is not None:
            heapq.heappush(waiting, (time, turn))
