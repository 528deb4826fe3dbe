"""Keeping a `RunSet` equal to what `load_runs` would make of a folder."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.faults import Faults
from ...core.forks import new_lock
from ...prompts.labelling import LabelCalls
from ...readers import registry
from ...readers.agent_folders import is_kept_beside_logs
from ...readers.claude_transcripts import subagents_folder
from ...readers.json_log import JsonLogReader, begins_like_log
from ...readers.reader import Reader
from ...storage.errors import FormatError
from ...storage.findings import Findings
from ...storage.growing import Stamp
from ...storage.polling import Poller
from ..finding import FoundFiles, ReadFailure
from ..loading import name_runs, read_files, warn_of_failures
from ..members import Member
from ..run_set import RunSet
from .followed_log import FollowedLog
from .snapshot import Snapshot, differences, snapshot_of, stamp_of

# A long session that was written to lately is likely to go on, and is slow to read a second time.
_LONG_BYTES, _LATELY_SECONDS = 2 * 2**20, 3600


class FolderFollower:
    """Its thread holds it only during a look, so it goes when the collection and its views do."""

    def __init__(self, runs: RunSet, folder: Path, label_calls: LabelCalls | None) -> None:
        self.poller = Poller(self._look, folder.name)
        self._runs, self._folder, self._label_calls = runs, folder, label_calls
        self._lock, self._faults = new_lock(), Faults()
        self._snapshot: Snapshot = {}
        self._findings = Findings()
        self._logs: dict[str, FollowedLog] = {}
        # By file or folder, the logs that are read from it.
        self._users: dict[str, list[FollowedLog]] = {}
        self._outside: list[str] = []
        self._members: dict[int, Member] = {}
        self._search_errors: dict[Path, ReadFailure] = {}
        self._warned: set[Path] = set()
        self._must_search = self._has_news = False

    def start(self, processes: int | None, progress: bool | None) -> None:
        self._snapshot = snapshot_of(self._folder)
        time.sleep(max((each.seconds_until_sure() for each in self._snapshot.values()), default=0))
        with self._findings.in_use():
            found = self._search()
        lately = time.time_ns() - _LATELY_SECONDS * 10**9
        left = []
        for key, log in self._logs.items():
            stamp = self._snapshot.get(key, Stamp())
            if not (stamp.size > _LONG_BYTES and stamp.written_at > lately and log.begin_growing()):
                left.append(log.path)
        results = read_files(left, found.earlier, processes, progress, self._label_calls)
        for path, result in results.items():
            self._logs[str(path)].begin_with(result)
        self._publish()
        self._warned.update(self._search_errors)
        warn_of_failures(self._runs.errors)
        self.poller.start()

    def refresh(self) -> None:
        self._look(is_patient=False)

    def stop(self) -> None:
        with self._lock:
            if not self.poller.stopped.is_set():
                try:
                    self.refresh()
                finally:
                    self.poller.stopped.set()
                for log in self._logs.values():
                    with self._faults:
                        log.finish()
                if not self._logs and not self._runs.errors:
                    self._runs.set_errors(FoundFiles([self._folder]).errors)
                    warn_of_failures(self._runs.errors)
                self._runs.awaited = None
                self._runs.publish()
        self.poller.join()

    def _look(self, *, is_patient: bool = True) -> bool:
        with self._lock:
            if self.poller.stopped.is_set():
                return False
            try:
                with self._findings.in_use():
                    return self._catch_up(is_patient=is_patient)
            except Exception as error:
                # The next look does all that this one left, and takes the error away again.
                self._faults.record(error)
                self._must_search = self._has_news = True
                failure = FormatError._from(error, self._folder, None)
                self._runs.set_errors({**self._runs.errors, self._folder: failure})
                self._runs.publish()
                return False

    def _catch_up(self, *, is_patient: bool) -> bool:
        snapshot = snapshot_of(self._folder) | {each: stamp_of(each) for each in self._outside}
        for file in differences(self._snapshot, snapshot):
            self._note_change(file, self._snapshot.get(file), snapshot.get(file))
        self._snapshot = snapshot
        has_searched = self._must_search
        if self._read(is_patient=is_patient) and not has_searched:
            # What has stopped being a log may be one of the files that a search passes over.
            self._must_search = True
            self._read(is_patient=is_patient)
        if has_news := self._has_news:
            self._publish()
            self._has_news = False
            errors = self._search_errors
            warn_of_failures({path: errors[path] for path in errors if path not in self._warned})
            self._warned = set(errors)
        return has_news

    def _read(self, *, is_patient: bool) -> bool:
        """Whether a log that has changed could not be read."""
        if self._must_search:
            self._has_news = True
            self._search()
            self._must_search = False
        has_failed = False
        for log in self._logs.values():
            was_stale = log.is_stale
            self._has_news |= log.catch_up(is_patient=is_patient)
            has_failed |= was_stale and log.failure is not None
        return has_failed

    def _note_change(self, file: str, before: Stamp | None, after: Stamp | None) -> None:
        is_longer = before and after and after.inode == before.inode and after.size > before.size
        is_addition = before is None or bool(is_longer and file.endswith(".jsonl"))
        self._findings.forget(file)
        users = list(self._users_of(file))
        for log in users:
            log.note_change(file, after, is_addition=is_addition)
        if self._must_search or is_kept_beside_logs(Path(file)):
            return
        if file not in self._logs and any(_is_plain_part(file, log) for log in users):
            return
        self._must_search = before is None or after is None or self._may_be_other_kind(file)

    def _users_of(self, file: str) -> Iterator[FollowedLog]:
        yield from self._users.get(file, ())
        # A folder stands for all below it that is no log of its own.
        for folder in () if file in self._logs else Path(file).parents:
            yield from self._users.get(str(folder), ())

    def _may_be_other_kind(self, file: str) -> bool:
        """Whether a search may now find that this file is a log, or no longer is."""
        path, log = Path(file), self._logs.get(file)
        if path in self._search_errors or not path.is_file():
            return True
        if log is None:
            return _reader_of(path) is not None or begins_like_log(path)
        return (
            log.failure is not None
            or any(each.earlier for each in self._logs.values())
            or _reader_of(path) is not log.reader
            or log.find_sources() != log.sources
        )

    def _search(self) -> FoundFiles:
        found = FoundFiles([self._folder] if os.path.lexists(self._folder) else [])
        errors = dict(found.errors)
        if (error := errors.get(self._folder)) and getattr(error, "errno", 0) == errno.ENOENT:
            # No log has been written yet.
            del errors[self._folder]
        logs = []
        for path in found.files:
            log = self._logs.get(str(path)) or FollowedLog(path, self._label_calls)
            log.read_by(found.readers.get(path), found.earlier.get(path, ()))
            logs.append(log)
        files = set(found.files)
        for place, log in enumerate(self._logs.values()):
            if log.path not in files and log.path not in found.readers and log.may_be_rewriting():
                logs.insert(place, log)
        self._search_errors, self._logs = errors, {str(log.path): log for log in logs}
        self._index()
        return found

    def _index(self) -> None:
        users: dict[str, list[FollowedLog]] = {}
        for log in self._logs.values():
            for file in log.sources:
                users.setdefault(file, []).append(log)
        inside = os.path.join(self._folder, "")  # noqa: PTH118
        outside = [each for each in users if not f"{each}{os.sep}".startswith(inside)]
        self._snapshot = {each: stamp_of(each) for each in outside} | self._snapshot
        self._users, self._outside = users, outside

    def _publish(self) -> None:
        # Half a file no longer names its parts, and a search takes those for logs of their own.
        parts = {each for log in self._logs.values() for each in log.held_parts()}
        logs = [
            log
            for key, log in self._logs.items()
            if not parts or parts.isdisjoint((key, str(log.path.parent)))
        ]
        members = {
            id(meter): self._members.get(id(meter)) or Member(meter, path=path)
            for meter, path in name_runs({log.path: log.runs for log in logs if log.runs})
        }
        self._runs.exchange(self._members.values(), members.values())
        self._members = members
        failures = {log.path: log.failure for log in logs if log.failure}
        self._runs.set_errors(self._search_errors | failures)
        self._runs.awaited = None if logs or self._folder.exists() else self._folder
        self._runs.publish()


def _is_plain_part(file: str, log: FollowedLog) -> bool:
    """Whether it lies where a search takes nothing for a log: in a session's or a log's folder."""
    if log.reader is JsonLogReader:
        return subagents_folder(log.path) in Path(file).parents
    return log.path in Path(file).parents and _reader_of(log.path) is log.reader


def _reader_of(path: Path) -> type[Reader] | None:
    with suppress(FormatError):
        return registry.recognise(path)
    return None
