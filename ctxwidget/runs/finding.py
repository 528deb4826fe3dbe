"""Which files a folder or a glob stands for."""

import errno
import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ..core.encoding import printable
from ..readers import registry
from ..readers.agent_folders import is_kept_beside_logs
from ..readers.claude_transcripts import is_subagents_file
from ..readers.json_log import SUFFIXES, JsonLogReader, begins_like_log
from ..readers.own_files import is_own_output, is_saved
from ..readers.reader import Reader
from ..storage.errors import FormatError
from ..storage.files import real_path, user_path
from ..storage.rotation import rotated_logs
from ..storage.unpacking import without_packing

StrPath = str | os.PathLike[str]
ReadFailure = FormatError | OSError
_NO_LOGS = f"No file in the folder ends in {', '.join(SUFFIXES)}"
_NOT_REGULAR = "It is a pipe or a device, which is read only if it is named by itself"
_OTHER_NAME = (
    "it looks like a log but is not named like one; name it by itself, or end it in .jsonl"
)
# What Claude Code keeps in SESSION/, beside SESSION.jsonl.
_SESSION_FOLDERS = ("subagents", "tool-results")


class FoundFiles:
    """The files that hold runs, each once, and the places that could not be searched.

    Attributes:
        earlier: For the newest piece of a rotated log, the others, oldest first.
        readers: Who claimed each file that was come upon, be it a log or a part of one.
    """

    def __init__(self, sources: Iterable[StrPath]) -> None:
        self.errors: dict[Path, ReadFailure] = {}
        self.readers: dict[Path, type[Reader]] = {}
        self._files: dict[str, Path] = {}
        self._named: set[Path] = set()
        for source in sources:
            self._search(user_path(source))
        sessions = {_stem_of(file) for file in self._files.values()}
        files = [
            file
            for file in self._files.values()
            if file in self._named or not _is_part_of_session(file, sessions)
        ]
        for reader in registry.readers():
            companions = set(reader.companions(files)) - self._named
            files = [file for file in files if file not in companions] or files
        # With nothing else to read, the error says what they are not.
        files = [file for file in files if not is_own_output(file)] or files
        self.earlier = {
            pieces[-1]: pieces[:-1] for pieces in rotated_logs(files) if all(map(_can_join, pieces))
        }
        joined = {piece for pieces in self.earlier.values() for piece in pieces}
        self.files = [file for file in files if file not in joined]

    def _search(self, source: Path) -> None:
        is_there = os.path.lexists(source)
        if is_there and not source.is_dir():
            self._named.add(self._add(source))
            return
        matches = [source] if is_there else sorted(set(self._matches(source)))
        errors = len(self.errors)
        files = [file for match in matches for file in self._files_in(match)]
        for file in files:
            if file.exists() and not file.is_file() and not file.is_dir():
                self.errors[file] = OSError(errno.EINVAL, _NOT_REGULAR, str(file))
            else:
                self._add(file)
        if not files and len(self.errors) == errors:
            cause = _NO_LOGS if matches else "No such file or folder"
            self.errors.setdefault(source, FileNotFoundError(errno.ENOENT, cause, str(source)))

    def _add(self, file: Path) -> Path:
        return self._files.setdefault(os.path.realpath(file), file)

    def _matches(self, pattern: Path) -> Iterator[Path]:
        """`glob` would follow a loop of links round and round, so `**` is walked here."""
        parts = pattern.parts
        at = parts.index("**") if "**" in parts else len(parts)
        for top in map(Path, glob.glob(str(Path(*parts[:at])))):  # noqa: PTH207
            if at >= len(parts) - 1:
                yield top
            elif top.is_dir():
                for folder, _, _ in walk(top, self._note):
                    yield from self._matches(Path(glob.escape(folder), *parts[at + 1 :]))

    def _files_in(self, match: Path) -> Iterator[Path]:
        if not match.is_dir() or self._is_log(match):
            yield match
            return
        for folder, folders, names in walk(match, self._note):
            for path in (Path(folder, name) for name in sorted((*names, *folders))):
                if is_kept_beside_logs(path):
                    if path.is_dir():
                        folders.remove(path.name)
                elif self._is_log(path):
                    yield path
                    if path.is_dir():
                        folders.remove(path.name)
                elif path.is_file() and not _session_folders(path) and begins_like_log(path):
                    self.errors[path] = FormatError(path, None, _OTHER_NAME)

    def _is_log(self, path: Path) -> bool:
        try:
            if reader := registry.recognise(path):
                self.readers[path] = reader
        except FormatError as error:
            self.errors[path] = error
        return path in self.readers

    def _note(self, error: OSError) -> None:
        self.errors[Path(error.filename)] = error


def walk(
    top: Path, on_error: Callable[[OSError], object]
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Like `os.walk`, without what is hidden. Links are followed last, to new folders only."""
    seen: set[str] = set()
    tops = [str(top)]
    for start in tops:
        for folder, folders, names in os.walk(start, onerror=on_error):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield folder, folders, [name for name in names if not name.startswith(".")]
            links = filter(Path.is_symlink, (Path(folder, name) for name in folders))
            # One that leads back up would bring in all that lies beside the folder.
            tops += (str(each) for each in links if not _is_above(each, top))


def names_of(files: Sequence[Path]) -> dict[Path, str]:
    """Each file's path below the folder that they share, without its suffix."""
    folders = [Path(os.path.normpath(file.absolute())).parent.parts for file in files]
    levels = zip(*folders, strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {
        file: printable("/".join((*folder[shared:], _stem_of(file).name)))
        for file, folder in zip(files, folders, strict=True)
    }


def describe_failure(path: Path, error: ReadFailure) -> str:
    return f"{path}: {error.strerror or error}" if isinstance(error, OSError) else str(error)


def may_hide_usage(error: ReadFailure) -> bool:
    return not isinstance(error, FormatError) or error._may_hold_usage


def _can_join(piece: Path) -> bool:
    """A saved monitor is whole by itself, and another reader takes one path at a time."""
    try:
        is_json = registry.recognise(piece) in (JsonLogReader, None)
    except FormatError:
        return False
    return is_json and piece.is_file() and not is_saved(piece)


def _is_above(link: Path, top: Path) -> bool:
    return real_path(top).is_relative_to(real_path(link))


def _stem_of(file: Path) -> Path:
    return without_packing(file.absolute()).with_suffix("")


def _session_folders(file: Path) -> list[Path]:
    """The folders above `file` that Claude Code keeps beside a session's own file."""
    if not any(name in file.parts for name in _SESSION_FOLDERS):
        return []
    return [each.parent for each in file.absolute().parents if each.name in _SESSION_FOLDERS]


def _is_part_of_session(file: Path, sessions: set[Path]) -> bool:
    """A subagent's file is read with its session's, and is a run only where that is not read."""
    folders = _session_folders(file)
    if not folders:
        return False
    if not sessions.isdisjoint(folders) or without_packing(file).match("agent-*.meta.json"):
        return True
    return not is_subagents_file(file) and any(Path(f"{each}.jsonl").exists() for each in folders)
