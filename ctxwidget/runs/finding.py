"""Which files a folder or a glob stands for."""

import errno
import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ..core.encoding import printable
from ..readers import registry
from ..readers.json_log import SUFFIXES
from ..storage.errors import FormatError
from ..storage.files import user_path

StrPath = str | os.PathLike[str]
ReadFailure = FormatError | OSError
_NO_LOGS = f"No file in the folder ends in {', '.join(SUFFIXES)}"
# What Claude Code keeps in SESSION/, beside SESSION.jsonl.
_SESSION_FOLDERS = ("subagents", "tool-results")


class FoundFiles:
    """The files that hold runs, each once, and the places that could not be searched."""

    def __init__(self, sources: Iterable[StrPath]) -> None:
        self.errors: dict[Path, ReadFailure] = {}
        self._files: dict[str, Path] = {}
        for source in sources:
            self._search(user_path(source))
        self.files = list(self._files.values())

    def _search(self, source: Path) -> None:
        if source.exists() and not source.is_dir():
            self._add(source)
            return
        matches = [source] if source.exists() else _matches(source)
        files = [file for match in matches for file in self._files_in(match)]
        for file in files:
            if not _is_part_of_session(file):
                self._add(file)
        if not files:
            cause = _NO_LOGS if matches else "No such file or folder"
            self.errors.setdefault(source, FileNotFoundError(errno.ENOENT, cause, str(source)))

    def _add(self, file: Path) -> None:
        self._files.setdefault(os.path.realpath(file), file)

    def _files_in(self, match: Path) -> Iterator[Path]:
        if not match.is_dir() or self._is_log(match):
            yield match
            return
        for folder, folders, names in os.walk(match, onerror=self._note):
            visible = sorted(name for name in (*names, *folders) if not name.startswith("."))
            logs = [name for name in visible if self._is_log(Path(folder, name))]
            folders[:] = sorted(set(folders).intersection(visible).difference(logs))
            yield from (Path(folder, name) for name in logs)

    def _is_log(self, path: Path) -> bool:
        try:
            return registry.recognise(path) is not None
        except FormatError as error:
            self.errors[path] = error
            return False

    def _note(self, error: OSError) -> None:
        self.errors[Path(error.filename)] = error


def names_of(files: Sequence[Path]) -> dict[Path, str]:
    """Each file's path below the folder that they share, without its suffix."""
    folders = [Path(os.path.normpath(file.absolute())).parent.parts for file in files]
    levels = zip(*folders, strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {
        file: printable("/".join((*folder[shared:], file.stem)))
        for file, folder in zip(files, folders, strict=True)
    }


def describe_failure(path: Path, error: ReadFailure) -> str:
    return f"{path}: {error.strerror or error}" if isinstance(error, OSError) else str(error)


def _matches(pattern: Path) -> list[Path]:
    return sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207


def _is_part_of_session(file: Path) -> bool:
    """A subagent's file is read with its session's, and is a run only where that is missing."""
    if not any(name in file.parts for name in _SESSION_FOLDERS):
        return False
    folders = (each for each in file.absolute().parents if each.name in _SESSION_FOLDERS)
    has_session = any(Path(f"{folder.parent}.jsonl").exists() for folder in folders)
    return has_session or file.match("agent-*.meta.json")
