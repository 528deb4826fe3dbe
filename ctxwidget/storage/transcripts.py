"""A Claude Code transcript together with its subagents' files, in the order of time."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import length_hint
from pathlib import Path
from typing import NamedTuple, cast

import msgspec

from ..core.events import Event
from ..core.faults import warn
from ..core.meter import Meter
from ..formats.claude.transcript import ClaudeTranscriptDecoder
from ..formats.claude.transcript_rows import SUBAGENT_META, Row, parse_row, parse_rows
from ..formats.source import Source
from .errors import FormatError
from .growing import Stamp
from .values import JsonFile

_NO_TIME = datetime.min.replace(tzinfo=UTC)


class _Batch(NamedTuple):
    path: Path
    rows: list[Row]


class TranscriptReader:
    """Reads a session's rows. A subagent's file, opened by itself, is its own main conversation."""

    def __init__(self, meter: Meter, source: Source, file: JsonFile) -> None:
        self._meter, self._channel, self._file = meter, source.channel, file
        self._decoder = cast("ClaudeTranscriptDecoder", source.decoder)
        self._folder = file.path.with_suffix("") / "subagents"
        self._subagents: dict[Path, _Subagent] = {}
        self._knows_root = False

    def read(self) -> None:
        """Record the rows that were not read yet."""
        if self._folder.is_dir():
            for path in sorted(self._folder.rglob("agent-*.jsonl")):
                if path not in self._subagents:
                    self._subagents[path] = _Subagent(self._file.sibling(path))
        inputs = [self._own_batches(), *(each.batches() for each in self._subagents.values())]
        for batch in _merged(inputs) if self._subagents else inputs[0]:
            events = self._decoder.decode_rows(batch.rows)
            # Freed now, their memory is used again while it is still in the processor's cache.
            batch.rows.clear()
            self._record(events, batch.path)
        self._record(self._decoder.flush(), self._file.path)

    def _own_batches(self) -> Iterator[_Batch]:
        while rows := self._file.read_unnumbered(parse_row, parse_rows):
            if not self._knows_root:
                first = next((row for row in rows if row.is_sidechain is not None), None)
                if first is not None:
                    self._knows_root = True
                    self._decoder.root = first.agent_id if first.is_sidechain else None
            yield _Batch(self._file.path, rows)

    def _record(self, decoded: list[Event], path: Path) -> None:
        events = iter(decoded)
        while length_hint(events):
            try:
                self._meter.record(self._channel, events)
            except Exception as error:
                self._file.on_fault(FormatError._from(error, path, None))


class _Meta(msgspec.Struct, rename="camel", frozen=True):
    agent_type: str | None = None
    tool_use_id: str | None = None
    finished: bool | None = None


class _Subagent:
    """A subagent's rows, between two made-up ones that tell what its meta.json says."""

    def __init__(self, file: JsonFile) -> None:
        self._file, self._meta_path = file, file.path.with_suffix(".meta.json")
        self._meta, self._meta_stamp = _Meta(), Stamp()
        self._told: _Meta | None = None

    def batches(self) -> Iterator[_Batch]:
        # The meta comes first, so that one that says "finished" follows every row.
        self._read_meta()
        self._file.refresh()
        while rows := self._file.read_unnumbered(parse_row, parse_rows):
            if self._told is None:
                time = next(filter(None, (row.timestamp for row in rows)), None)
                yield self._tell(msgspec.structs.replace(self._meta, finished=False), time)
            yield _Batch(self._file.path, rows)
        if self._told is not None and self._told != self._meta:
            yield self._tell(self._meta, None)
        self._file.warn_of_skips()

    def _tell(self, meta: _Meta, time: datetime | None) -> _Batch:
        self._told = meta
        agent = self._file.path.stem.removeprefix("agent-")
        row = Row(SUBAGENT_META, timestamp=time, agent_id=agent, **msgspec.structs.asdict(meta))
        return _Batch(self._meta_path, [row])

    def _read_meta(self) -> None:
        stamp = Stamp.of(self._meta_path)
        if stamp == self._meta_stamp:
            return
        self._meta_stamp = stamp
        try:
            value = JsonFile(self._meta_path).pop()
            self._meta = msgspec.json.decode(value.data, type=_Meta) if value else self._meta
        except (ValueError, OSError) as error:
            cause = error.cause if isinstance(error, FormatError) else error
            warn(f"{self._meta_path}: skipped, so its subagent has no name: {cause}")


class _Run:
    """One file's place in a merge. A row with no time of its own has that of the row before."""

    def __init__(self, batches: Iterator[_Batch]) -> None:
        self._batches = batches
        self._times = [_NO_TIME]
        self._position = 1

    def next_time(self) -> datetime | None:
        if self._position == len(self._times):
            if (batch := next(self._batches, None)) is None:
                return None
            time, self._times = self._times[-1], []
            for row in batch.rows:
                if row.timestamp and row.timestamp > time:
                    time = row.timestamp
                self._times.append(time)
            self._batch, self._position = batch, 0
        return self._times[self._position]

    def take(self, stop: int) -> _Batch:
        part = slice(self._position, stop)
        self._position = stop
        return _Batch(self._batch.path, self._batch.rows[part])

    def count_until(self, time: datetime | None, *, is_inclusive: bool) -> int:
        if time is None:
            return len(self._times)
        return (bisect_right if is_inclusive else bisect_left)(self._times, time, self._position)


def _merged(inputs: list[Iterator[_Batch]]) -> Iterator[_Batch]:
    """Stretches of rows in the order of time. Of equal times, the earlier input's comes first."""
    runs = [_Run(batches) for batches in inputs]
    waiting = [(time, at) for at, run in enumerate(runs) if (time := run.next_time()) is not None]
    heapq.heapify(waiting)
    while waiting:
        _, turn = heapq.heappop(waiting)
        rival_time, rival = waiting[0] if waiting else (None, turn)
        run = runs[turn]
        yield run.take(run.count_until(rival_time, is_inclusive=turn < rival))
        if (time := run.next_time()) is not None:
            heapq.heappush(waiting, (time, turn))
