"""What a reader of logs has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from ..core.settings import Parameter
from ..recording.recorder import Recorder


class Edition(NamedTuple):
    """Which run this is in any log that holds it, and when this copy of it was last changed."""

    run: str
    changed_at: float


@dataclass
class LoggedRun:
    """One run of a log.

    Attributes:
        events: In order, anything that `monitor.feed` takes.
        name: By default it is named after its file.
    """

    events: Iterable[object]
    _: KW_ONLY
    name: str | None = None
    params: Mapping[str, Parameter] | None = None
    _edition: Edition | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        # These can be iterated too, and would give their letters or keys as events.
        if isinstance(self.events, str | bytes | Mapping):
            raise TypeError(f"LoggedRun takes a list of events, not a {type(self.events).__name__}")

    def record(self, recorder: Recorder) -> None:
        """Give the run to the recorder of an empty meter."""
        log = recorder.open("file")
        for number, event in enumerate(self.events, 1):
            # The events may be a file's lines.
            if isinstance(event, str | bytes) and not event.strip():
                continue
            try:
                log.feed(event)
            except Exception as error:
                run = f" of the run {self.name!r}" if self.name else ""
                cause = error if isinstance(error, ValueError) else repr(error)
                raise ValueError(f"event {number}{run}: {cause}") from error
        log.end()
        if not recorder.meter.ledger.records:
            recorder.notice("empty_log", self.name or "LoggedRun")
        log.hand_over()


class Reader(ABC):
    """Reads one kind of log. `format` is its name."""

    format: ClassVar[str]

    @classmethod
    @abstractmethod
    def recognises(cls, path: Path) -> bool:
        """Whether this file or folder is its own. It is asked about all that a search finds."""

    @classmethod
    def companions(cls, found: Sequence[Path]) -> Iterable[Path]:
        """Which of the paths that a search found are no runs, or are read with another of them."""
        return ()

    @abstractmethod
    def read(self, path: Path) -> Iterable[LoggedRun]:
        """Each run. One is recorded before the next is asked for. Bad input raises `ValueError`."""

    @classmethod
    def sources(cls, path: Path) -> Iterable[Path]:
        """The other files that `read` may open, whether or not they exist, for `follow_runs`.

        A folder stands for each file below it that is no log of its own.
        """
        return [] if path.is_dir() else [path.parent]

    def revisions(self, path: Path) -> Iterator[tuple[Hashable, Callable[[], LoggedRun]]]:
        """For each run, its revision and a function that reads it, or is not called at all.

        `follow_runs` passes over a run whose revision it has seen in this log. So a revision must
        differ between runs, and change with all that the run is read from. `None` is unknown.
        """
        return ((None, partial(lambda run: run, run)) for run in self.read(path))


class StoreReader(Reader):
    """For an archive or a database, which holds all that its runs are read from."""

    @classmethod
    def sources(cls, path: Path) -> list[Path]:
        return []

    def read(self, path: Path) -> Iterator[LoggedRun]:
        return (read() for _, read in self.revisions(path))

    @abstractmethod
    def revisions(self, path: Path) -> Iterator[tuple[Hashable, Callable[[], LoggedRun]]]: ...
