"""A session of Gemini CLI together with its subagents' files, in `<session's id>/` beside it."""

import re
from collections import deque
from collections.abc import Collection
from pathlib import Path

import msgspec

from ..core.events import SubagentSeen
from ..providers.gemini.cli import FileRow, is_header, subagents_named
from ..recording.recorder import Input, Recorder
from ..storage.files import real_path
from ..storage.findings import remembered
from ..storage.json_file import JsonFile
from ..storage.unpacking import beginning_of, without_packing
from .unread_lines import UnreadLines

_BYTES_TO_SAMPLE = 2**10
_HEADER = re.compile(rb'(?=.*"projectHash").*?"sessionId":\s*"([\w-]+)"', re.DOTALL)
_FOLDER_NAME = re.compile(r"[\w-]{1,128}", re.ASCII)


@remembered
def session_id_in(path: Path) -> str | None:
    """The id of the session whose file this is, if it is one of Gemini CLI's."""
    # The zeros are UTF-16's.
    start = beginning_of(path, _BYTES_TO_SAMPLE).replace(b"\0", b"") if path.is_file() else b""
    found = _HEADER.match(start)
    return found[1].decode() if found else None


def subagents_folders(path: Path) -> list[Path]:
    """Those of the session's subagents, and of theirs."""
    folders: dict[Path, None] = {}
    files = [path]
    for file in files:
        if (name := session_id_in(file)) and (folder := path.parent / name) not in folders:
            folders[folder] = None
            files += folder.glob("*.json*")
    return [*folders]


class ChatFiles:
    """A subagent's file is read at the tool call that names it, or else after the session's."""

    def __init__(self, recorder: Recorder, target: Input, file: JsonFile) -> None:
        self._recorder, self._target, self._own = recorder, target, file
        self._home = real_path(file.log_path).parent
        self._folders: set[Path] = set()
        self._files: dict[str, JsonFile] = {}
        self._parents: dict[str, str | None] = {}
        self._known: set[str] = set()
        self._begun: set[str] = set()

    def read(self) -> None:
        """Record the rows that were not read yet."""
        while value := self._own.pop():
            self._feed(self._own, value.data, value.line, None)
        for folder in sorted(self._folders):
            self._search(folder, None)
        self._read_subagents([*self._files])

    def finish(self) -> None:
        if self._own.may_grow:
            for file in self._files.values():
                file.end()
            self.read()
        for agent in sorted(self._known - self._begun):
            self._recorder.notice("missing_file", f"{agent[:60]}.jsonl")

    def _feed(self, file: JsonFile, data: bytes, line: int, agent: str | None) -> None:
        try:
            row = msgspec.json.decode(data)
            if is_header(row) and _FOLDER_NAME.fullmatch(name := str(row["sessionId"])):
                self._folders.add(self._home / name)
                self._search(self._home / name, agent)
            named = subagents_named(row)
            self._known.update(named)
            self._parents.update(dict.fromkeys(named, agent))
            if named and agent is None:
                # The request that called them comes first, and their end after their rows.
                self._target.feed(FileRow(_before_subagents(row), None))
                self._look_for(named)
            self._target.feed(FileRow(row, agent))
        except Exception as error:
            file.fault(error, line)

    def _look_for(self, agents: list[str]) -> None:
        for folder in sorted(self._folders) if self._own.may_grow else ():
            self._search(folder, None)
        self._read_subagents([each for each in agents if each in self._files])

    def _search(self, folder: Path, parent: str | None) -> None:
        for path in sorted(folder.glob("*.json*")):
            name = without_packing(path)
            if name.suffix in (".jsonl", ".json") and name.stem not in self._files:
                self._known.add(name.stem)
                if path.is_file() and real_path(path).is_relative_to(self._home):
                    file = self._files[name.stem] = self._own.sibling(path)
                    file.on_damage = self._recorder.meter.attachment(UnreadLines).note
                    self._parents.setdefault(name.stem, parent)

    def _read_subagents(self, agents: list[str]) -> None:
        waiting = deque(agents)
        while waiting:
            file, count = self._files[agent := waiting.popleft()], len(self._files)
            file.refresh()
            while value := file.pop():
                if agent not in self._begun:
                    self._begun.add(agent)
                    self._target.state(SubagentSeen(agent=agent, parent=self._parents[agent]))
                self._feed(file, value.data, value.line, agent)
            file.warn_of_skips()
            if len(self._files) > count:
                waiting += [*self._files][count:]


def _before_subagents(row: dict[str, object]) -> dict[str, object]:
    """A reply as it was before its tools ran. A row of many messages has no such form."""
    return row | {"toolCalls": None} if "id" in row else {}


def gemini_subagents(files: Collection[Path]) -> set[Path]:
    """Those of `files` that are read with a session which is among them."""
    by_folder: dict[Path, list[Path]] = {}
    for file in files:
        by_folder.setdefault(file.absolute().parent, []).append(file)
    # Most folders are no session's, and then the files above them need not be opened.
    homes = {
        folder.parent
        for folder, held in by_folder.items()
        if folder.parent in by_folder and (session_id_in(held[0]) or session_id_in(held[-1]))
    }
    folders = [
        home / name for home in homes for file in by_folder[home] if (name := session_id_in(file))
    ]
    found: set[Path] = set()
    for folder in folders:
        held = by_folder.pop(folder, [])
        found.update(held)
        folders += (folder.parent / file.name.partition(".")[0] for file in held)
    return found
