"""Which files are trajectories, and where their references to one another lead."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...storage.documents import documents_in, opening_text
from ...storage.errors import FormatError
from ...storage.files import real_path
from ...storage.findings import remembered
from ...storage.unpacking import without_packing
from .schema import Observation, Step, Trajectory

_VERSION = r'"schema_version"\s*:\s*"ATIF-v'
_FIRST_KEY = re.compile(rf"\s*\{{\s*{_VERSION}")
# With sorted keys the version comes after the agent, whose tools can be long.
_OPENING = re.compile(r'[\s\[]*\{\s*"agent"\s*:\s*\{.*?"tool_definitions"\s*:', re.DOTALL)
_PACKINGS = ("", ".gz", ".zst")


class Located(NamedTuple):
    """`folder` is where its references start from."""

    trajectory: Trajectory
    folder: Path


class Files:
    """The files of one run, which all lie in or below `top`. Each is read once."""

    def __init__(self, top: Path) -> None:
        self._top = real_path(top)
        self._read: set[Path] = set()

    def find(self, folder: Path, reference: str) -> Path | None:
        """The file that a reference names, which may have been compressed or moved since."""
        name = reference.replace("\\", "/")
        # An absolute path is one of the machine or container that wrote it.
        name = name.rpartition("/")[2] if re.match(r"/|[A-Za-z]:/", name) else name
        for packing in _PACKINGS:
            with suppress(OSError, ValueError):
                path = real_path(folder / f"{name}{packing}")
                if path.is_relative_to(self._top) and path.is_file():
                    return path
        return None

    def claim(self, path: Path) -> bool:
        """Whether the file is new to this run."""
        is_new = path not in self._read
        self._read.add(path)
        return is_new

    @staticmethod
    def read(path: Path) -> Located:
        first, *others = islice(documents_in(path, Trajectory), 2)
        if others:
            raise FormatError(path, None, "it holds several trajectories, where one is expected")
        return Located(first, path.parent)


@remembered
def is_trajectory(path: Path) -> bool:
    suffix = without_packing(path).suffix.lower()
    if suffix == ".jsonl":
        return _FIRST_KEY.match(opening_text(path, 256)) is not None
    text = opening_text(path) if suffix == ".json" else ""
    return bool(re.search(_VERSION, text) or _OPENING.match(text))


def parts_among(trajectories: Sequence[Path]) -> Iterator[Path]:
    """Those that are read with another. Of files that name each other, the first is the run."""
    if len(trajectories) < 2:
        return
    named = {real_path(path): [*_named_by(path)] for path in trajectories}
    all_named = {each for paths in named.values() for each in paths}
    runs, reached = set(), set()
    for start in sorted(named, key=all_named.__contains__):
        if start not in reached:
            runs.add(start)
            waiting = [start]
            for path in waiting:
                if path not in reached:
                    reached.add(path)
                    waiting += named.get(path, ())
    yield from (path for path in trajectories if real_path(path) not in runs)


class _LinkingStep(msgspec.Struct, gc=False):
    observation: Observation | None = None


class _Links(msgspec.Struct, gc=False):
    steps: list[_LinkingStep] = []
    continued_trajectory_ref: str | None = None
    subagent_trajectories: "list[_Links] | None" = None

    def references(self) -> Iterator[str | None]:
        yield self.continued_trajectory_ref
        for step in self.steps:
            references = Step(observation=step.observation).references
            yield from (each.trajectory_path for each in references)
        for embedded in self.subagent_trajectories or ():
            yield from embedded.references()


def parts_of(trajectory: Path) -> list[Path]:
    """The files that it names, and those that they name."""
    parts = [real_path(trajectory)]
    seen = set(parts)
    for path in parts:
        parts += (new := [each for each in dict.fromkeys(_named_by(path)) if each not in seen])
        seen.update(new)
    return parts[1:]


def _named_by(path: Path) -> Iterator[Path]:
    files = Files(path.parent)
    return filter(None, (files.find(path.parent, each) for each in _references_in(path)))


@remembered
def _references_in(path: Path) -> list[str]:
    references: list[str] = []
    # What is wrong with the file is told when it is read as a run.
    with suppress(ValueError, OSError, RecursionError):
        for links in documents_in(path, _Links):
            references += filter(None, links.references())
    return references
