"""A Claude Code transcript together with its subagents' files, in the order of time."""

import heapq
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec

from ..core.faults import warn
from ..core.notices import NoticeKind
from ..providers.claude_code.transcript_rows import (
    Row,
    Rows,
    SubagentFile,
    SubagentMeta,
    parse_row,
    parse_rows,
)
from ..recording.recorder import Input, Recorder
from ..storage.errors import FormatError
from ..storage.growing import Stamp
from ..storage.json_file import JsonFile
from ..storage.objects import CUT_OFF
from ..storage.unpacking import unpacked_copy, without_packing
from .unread_lines import UnreadLines

_NO_TIME = datetime.min.replace(tzinfo=UTC)


class TranscriptFiles:
    """A session's own file and its subagents'.

    A report of the session's totals includes the subagents' requests that are older than it. Files
    that are followed can arrive in any order, so there the times decide, and not the order.

    Attributes:
        is_out_of_order: A row came after a later one of another file.
    """

    def __init__(self, recorder: Recorder, target: Input, file: JsonFile) -> None:
        self._recorder, self._target, self._own = recorder, target, _SessionFile(target, file)
        self._folder = subagents_folder(file.log_path)
        self._subagents: dict[Path, _SubagentFile] = {}
        self._unreadable: set[Path] = set()
        self.is_out_of_order = False

    def read(self) -> None:
        """Record the rows that were not read yet."""
        for path in sorted(self._folder.rglob("agent-*.jsonl*")) if self._folder.is_dir() else ():
            if path not in self._subagents and is_subagents_file(path):
                self._add(path)
        ledger = self._recorder.meter.ledger
        changes, reports = ledger.changes, ledger.latest_totals
        if self._subagents:
            files = [self._own, *self._subagents.values()]
            latest = max(each.time for each in files)
            earliest = _record_by_time(files)
            self.is_out_of_order |= earliest is not None and earliest < latest
        else:
            for rows in self._own.blocks():
                self._own.record(rows)
        self._own.feed(Rows([], is_last=True))
        if self._own.reported_at and self._subagents and ledger.changes != changes:
            self._settle_by_time(has_new_report=ledger.latest_totals is not reports)

    def finish(self) -> None:
        if self._own.file.may_grow:
            for subagent in self._subagents.values():
                subagent.file.end()
            self.read()
        for path in self.silent_files():
            self._recorder.notice("empty_log", path.name)

    def silent_files(self) -> list[Path]:
        """Those of subagents that gave no row, unless the session's totals cover all."""
        ledger = self._recorder.meter.ledger
        if ledger.latest_totals is not None and not any(ledger.unreported.values()):
            return []
        heard = {each.agent for each in self._subagents.values() if each.has_rows}
        silent = (path for path, each in self._subagents.items() if each.agent not in heard)
        return [*silent, *sorted(self._unreadable)]

    def _add(self, path: Path) -> None:
        if not path.is_file():
            self._unreadable.add(path)
            return
        self._unreadable.discard(path)
        subagent = self._subagents[path] = _SubagentFile(self._target, self._own.file.sibling(path))
        subagent.file.on_damage = partial(self._note_damage, subagent)

    def _note_damage(self, subagent: "_SubagentFile", error: FormatError) -> None:
        is_billed = subagent.time < max(self._own.reported_at.values(), default=_NO_TIME)
        kind: NoticeKind = "unread_context" if is_billed else "unread_line"
        self._recorder.meter.attachment(UnreadLines).note(error, kind)

    def _settle_by_time(self, *, has_new_report: bool) -> None:
        ledger, revised = self._recorder.meter.ledger, []
        with self._recorder.meter.lock:
            waiting = (seq for seqs in ledger.unreported.values() for seq in seqs)
            for request in ledger.requests() if has_new_report else map(ledger.request, waiting):
                time = self._own.reported_at.get(request.session or "")
                is_subagents = ledger.histories[request.conversation].declaration.parent is not None
                if time and request.started_at and is_subagents:
                    is_reported = request.started_at < time.timestamp()
                    if is_reported != request.is_reported:
                        revised.append(msgspec.structs.replace(request, is_reported=is_reported))
            self._recorder.restore(revised)


def subagents_folder(session: Path) -> Path:
    return without_packing(session).with_suffix("") / "subagents"


def is_subagents_file(path: Path) -> bool:
    return without_packing(path).match("agent-*.jsonl")


class _File(ABC):
    """`time` is that of the latest row recorded. It is kept only for a file that is followed."""

    def __init__(self, target: Input, file: JsonFile) -> None:
        self._target, self.file = target, file
        self.time = _NO_TIME

    def blocks(self) -> Iterator[list[Row]]:
        while rows := self.file.read_unnumbered(parse_row, parse_rows):
            yield rows

    @abstractmethod
    def record(self, rows: list[Row]) -> None: ...

    def feed(self, news: Rows | SubagentFile) -> None:
        try:
            self._target.feed(news)
        except Exception as error:
            self.file.fault(error, None)


class _SessionFile(_File):
    """`reported_at` has the time of each session's latest totals, if the file is followed."""

    def __init__(self, target: Input, file: JsonFile) -> None:
        super().__init__(target, file)
        self.reported_at: dict[str, datetime] = {}

    def record(self, rows: list[Row]) -> None:
        for row in rows if self.file.may_grow else ():
            self.time = max(self.time, _time_of(row))
            if row.model_usage:
                self.reported_at[row.session_id] = self.time
        self.feed(Rows(rows, is_opened_file=True))


class _SubagentFile(_File):
    """Its meta.json is told before its first row, and again after its last if that has changed."""

    def __init__(self, target: Input, file: JsonFile) -> None:
        super().__init__(target, file)
        name = without_packing(file.path)
        self.agent = name.stem.removeprefix("agent-")
        self._meta_paths = [name.with_suffix(f".meta.json{end}") for end in ("", ".gz", ".zst")]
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
        if self.file.may_grow:
            self.time = max(self.time, *map(_time_of, rows))
        self.feed(Rows(rows))

    def _tell(self, meta: SubagentMeta, time: datetime | None) -> None:
        self._told = meta
        self.feed(SubagentFile(self.agent, meta, time))

    def _read_meta(self) -> None:
        path = next(filter(Path.is_file, self._meta_paths), None)
        if path is None or (stamp := Stamp.of(path)) == self._meta_stamp:
            return
        self._meta_stamp = stamp
        try:
            if value := JsonFile(path, file=unpacked_copy(path)).pop():
                self._meta = msgspec.json.decode(value.data, type=SubagentMeta)
        except (ValueError, OSError) as error:
            cause = error.cause if isinstance(error, FormatError) else error
            # One that is followed may be half written.
            if not (self.file.may_grow and cause == CUT_OFF):
                warn(f"{path}: skipped, so its subagent has no name: {cause}")


class _Position:
    """One file's place in a merge. A row with no time of its own has that of the row before."""

    def __init__(self, file: _File) -> None:
        self._file, self._blocks = file, file.blocks()
        self._times = [file.time]
        self._at = 1

    def next_time(self) -> datetime | None:
        if self._at == len(self._times):
            if (rows := next(self._blocks, None)) is None:
                return None
            time, self._times = self._times[-1], []
            for row in rows:
                if (own := row.timestamp or _time_of(row)) > time:
                    time = own
                self._times.append(time)
            self._rows, self._at = rows, 0
        return self._times[self._at]

    def record_until(self, time: datetime | None, *, is_inclusive: bool) -> None:
        start, search = self._at, bisect_right if is_inclusive else bisect_left
        self._at = len(self._times) if time is None else search(self._times, time, start)
        self._file.record(self._rows[start : self._at])


def _time_of(row: Row) -> datetime:
    """A row of totals has no timestamp, but says when its process began and how long it has run."""
    if row.timestamp is None and row.start_time:
        with suppress(TypeError, ValueError, OverflowError, OSError):
            return datetime.fromtimestamp((row.start_time + row.total_duration) / 1000, UTC)
    return row.timestamp or _NO_TIME


def _record_by_time(files: list[_File]) -> datetime | None:
    """Return the first row's time. Of rows with equal times, the earlier file's come first."""
    positions = list(map(_Position, files))
    times = (each.next_time() for each in positions)
    waiting = [(time, at) for at, time in enumerate(times) if time is not None]
    heapq.heapify(waiting)
    earliest = waiting[0][0] if waiting else None
    while waiting:
        _, turn = heapq.heappop(waiting)
        rival_time, rival = waiting[0] if waiting else (None, turn)
        positions[turn].record_until(rival_time, is_inclusive=turn < rival)
        if (time := positions[turn].next_time()) is not None:
            heapq.heappush(waiting, (time, turn))
    return earliest
