"""One log of a followed folder: its last good reading, and what has changed since."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...core.faults import held_warnings, warn
from ...core.meter import Meter
from ...core.settings import Settings
from ...prompts.labelling import LabelCalls
from ...readers.growing_transcript import GrowingTranscript
from ...readers.json_log import JsonLogReader
from ...readers.reader import Reader
from ...readers.registry import LoadedRun
from ...storage.errors import FormatError
from ...storage.files import real_path
from ...storage.growing import Stamp
from ...storage.json_file import ends_midway
from ...storage.objects import CUT_OFF
from .. import pool
from ..finding import ReadFailure, describe_failure, may_hide_usage

# How long a log may stay half written before its writer is taken to have left it so.
PATIENCE_SECONDS = 10.0


class FollowedLog:
    """
    Attributes:
        runs: From the last good reading.
        failure: Why the latest reading was no good one.
        sources: The files and folders that it is read from.
        changes: Those of its files that were written since the last good reading.
    """

    def __init__(self, path: Path, label_calls: LabelCalls | None) -> None:
        self.path, self._label_calls = path, label_calls
        self.reader: type[Reader] | None = None
        self.earlier: Sequence[Path] = ()
        self.sources: set[str] = set()
        self._good_sources: set[str] = set()
        self.runs: list[LoadedRun] = []
        self.failure: ReadFailure | None = None
        self.changes: set[str] = set()
        self.is_stale = True
        self._transcript: GrowingTranscript | None = None
        self._read_at = self._sure_at = 0.0
        self._needs_second_reading = False
        self._warnings: list[str] = []
        self._warned: set[str] = set()

    def read_by(self, reader: type[Reader] | None, earlier: Sequence[Path]) -> None:
        """Take note of what a search found."""
        if (reader, earlier) != (self.reader, self.earlier):
            self.reader, self.earlier = reader, earlier
            self.is_stale, self._transcript = True, None
        if (sources := self.find_sources()) != self.sources:
            self.is_stale, self.sources = True, sources

    def find_sources(self) -> set[str]:
        named = self.reader.sources(self.path) if self.reader else ()
        # SQLite keeps its WAL beside the file that a link leads to.
        wal = Path(f"{real_path(self.path) if self.path.is_symlink() else self.path}-wal")
        return {os.path.normpath(each) for each in (self.path, wal, *self.earlier, *named)}

    def held_parts(self) -> set[str]:
        """While it keeps its last good reading, the other files and folders billed in that."""
        if not (self.failure and self.runs):
            return set()
        return self._good_sources - {str(each) for each in (self.path, *self.path.parents)}

    def may_be_rewriting(self) -> bool:
        """For a log that no reader claims any more: half of it may look like nothing."""
        return bool(self.runs) and str(self.path) in self.changes and self.path.is_file()

    def note_change(self, file: str, stamp: Stamp | None, *, is_addition: bool) -> None:
        """An addition is a new file, or more lines in an old one."""
        self.is_stale = True
        self.changes.add(file)
        if stamp and (wait := stamp.seconds_until_sure()):
            self._sure_at = max(self._sure_at, time.monotonic() + wait)
        if not is_addition:
            self._transcript = None

    def catch_up(self, *, is_patient: bool) -> bool:
        """Whether it was read. With patience, a writer has time to finish before anyone is told."""
        if has_read := self.is_stale:
            with held_warnings() as self._warnings:
                if not self._read_on() or (self._needs_second_reading and not is_patient):
                    self._read_whole()
                    # SQLite shows a commit a moment after it has written it.
                    is_in_doubt = self.failure or any(
                        each.endswith("-wal") for each in self.changes
                    )
                    self._needs_second_reading = bool(is_in_doubt)
            self._note_reading()
        if is_patient and time.monotonic() < self._read_at + PATIENCE_SECONDS:
            return has_read
        if self._needs_second_reading and not has_read:
            has_read = True
            with held_warnings() as self._warnings:
                self._read_whole()
            # No stamp shows that a file may be opened again.
            self._needs_second_reading = isinstance(self.failure, OSError)
            self._note_reading()
        # A new log that cannot be read is in `errors`, and as a rule has only just begun.
        if self.runs or not is_patient:
            self._warn()
        return has_read

    def begin_with(self, result: list[LoadedRun] | ReadFailure) -> None:
        """Take the first reading, whose faults were told already."""
        self._take(result)
        self._note_reading()
        self._needs_second_reading = isinstance(self.failure, OSError)
        if self.failure:
            self._warned.add(self._describe(self.failure))

    def begin_growing(self) -> bool:
        """Read it for the first time, if it is one that can be read on from there."""
        with held_warnings() as self._warnings:
            if self._read_on():
                if self._needs_second_reading:
                    self._warnings.clear()
                    self._read_whole()
                    self._needs_second_reading = False
                self._note_reading()
        self._warn()
        return not self.is_stale

    def finish(self) -> None:
        transcript, self._transcript = self._transcript, None
        if transcript and self.runs and self.runs[0].meter is transcript.meter:
            transcript.finish()

    def _read_on(self) -> bool:
        if self.reader is not JsonLogReader or self.earlier:
            return False
        # An error or a Ctrl-C leaves it with rows that were read and not recorded.
        transcript, self._transcript = self._transcript, None
        with suppress(ValueError, OSError, RecursionError):
            is_new = transcript is None or not transcript.has_only_grown()
            if is_new or transcript is None:
                transcript = GrowingTranscript(self.path, self._label_calls)
            transcript.read()
            self._needs_second_reading = transcript.is_midway() or transcript.is_out_of_order()
            if is_new and self._is_cut_short([transcript.meter]):
                return False
            self._transcript, self.failure = transcript, None
            if not self.runs or self.runs[0].meter is not transcript.meter:
                self.runs = [LoadedRun(transcript.meter, Settings())]
            return True
        return False

    def _read_whole(self) -> None:
        if self._transcript and self._transcript.is_out_of_order():
            self._transcript = None
        time.sleep(max(self._sure_at - time.monotonic(), 0))
        self._take(pool.read_file(self.path, self.earlier, self._label_calls, self.runs))

    def _take(self, result: list[LoadedRun] | ReadFailure) -> None:
        if not isinstance(result, list):
            self.failure = result
            if not may_hide_usage(result) and not self._has_half_a_file():
                # It is whole, and no log any more.
                self.runs = []
        elif self._is_cut_short([run.meter for run in result]):
            self.failure = FormatError(self.path, None, CUT_OFF)
        else:
            known = {run.settings.name: run for run in self.runs}
            self.failure = None
            self.runs = [
                old if (old := known.pop(new.settings.name, None)) and _is_same(old, new) else new
                for new in result
            ]

    def _is_cut_short(self, meters: list[Meter]) -> bool:
        """A reader may make what it can of half a file, which is then less than it made before."""
        before, now = _extent([run.meter for run in self.runs]), _extent(meters)
        is_less = any(new < old for old, new in zip(before, now, strict=True))
        return is_less and self._has_half_a_file()

    def _has_half_a_file(self) -> bool:
        return any(map(ends_midway, filter(JsonLogReader.recognises, map(Path, self.changes))))

    def _note_reading(self) -> None:
        self.is_stale, self._read_at = False, time.monotonic()
        if self.failure is None:
            self.changes.clear()
            self._good_sources = self.sources

    def _warn(self) -> None:
        for message in (*self._warnings, *map(self._describe, filter(None, [self.failure]))):
            if message not in self._warned:
                self._warned.add(message)
                warn(message)
        self._warnings = []

    def _describe(self, failure: ReadFailure) -> str:
        done = "keeps its last good reading of" if self.runs else "skipped"
        return f"ctxwidget {done} {describe_failure(self.path, failure)}"


def _extent(meters: list[Meter]) -> tuple[int, int]:
    requests = sum(len(meter.ledger.request_seqs) for meter in meters)
    return requests, sum(len(meter.settings.params) for meter in meters)


def _is_same(old: LoadedRun, new: LoadedRun) -> bool:
    """Then the user's monitor stays the run's."""
    return old[1:] == new[1:] and old.meter.ledger.records == new.meter.ledger.records
