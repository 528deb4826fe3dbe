"""The readers that are known, and the meters that a path gives."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.meter import Meter
from ..core.settings import Settings
from ..prompts.labelling import LabelCalls
from ..recording.recorder import recorder_of
from ..storage.errors import FormatError
from .atif.reader import AtifReader
from .inspect.reader import InspectReader
from .json_log import JsonLogReader
from .mini_swe_agent import MiniSweAgentReader
from .opencode_store import OpenCodeReader
from .reader import Edition, LoggedRun, Reader

_readers: list[type[Reader]] = [
    InspectReader,
    AtifReader,
    MiniSweAgentReader,
    OpenCodeReader,
    JsonLogReader,
]


def add(reader: type[Reader]) -> None:
    """Put a reader ahead of the others, in place of one with its name."""
    _readers[:] = [reader, *(each for each in _readers if each.format != reader.format)]


def readers() -> tuple[type[Reader], ...]:
    return tuple(_readers)


def recognise(path: Path) -> type[Reader] | None:
    """The reader that claims `path`. One that fails to say keeps no other from claiming it."""
    failure = None
    for reader in _readers:
        try:
            if reader.recognises(path):
                return reader
        except Exception as error:
            failure = FormatError(path, None, f"{reader.__name__}.recognises raised {error!r}")
            failure.__cause__ = error
    if failure is not None:
        raise failure
    return None


class LoadedRun(NamedTuple):
    """`settings` are those that the log gave, before the run was named after its file."""

    meter: Meter
    settings: Settings
    revision: Hashable = None
    edition: Edition | None = None


def read_log(
    path: Path,
    earlier: Sequence[Path] = (),
    label_calls: LabelCalls | None = None,
    known: Iterable[LoadedRun] = (),
) -> Iterator[LoadedRun]:
    """Each run at `path`, at least one. A file that no reader claims may hold JSON.

    `earlier` has the files that a log of JSON was rotated into, oldest first. Those of the `known`
    runs that the log still has in the same revision are not read again.
    """
    # A reader need not check this, and SQLite would make the file.
    path.stat()
    reader, meter = recognise(path) or JsonLogReader, None
    unchanged = {run.revision: run for run in known if run.revision is not None}
    try:
        for revision, read in (JsonLogReader(earlier) if earlier else reader()).revisions(path):
            if kept := unchanged.pop(revision, None):
                meter = kept.meter
                yield kept
                continue
            if not isinstance(run := read(), LoggedRun):
                raise ValueError(
                    f"{reader.__name__} must yield LoggedRun, not {type(run).__name__}"
                )
            meter = Meter(Settings(name=run.name, params=dict(run.params or {})))
            recorder_of(meter).label_calls(label_calls)
            run.record(recorder_of(meter))
            yield LoadedRun(meter, meter.settings, revision, run._edition)
    except (FormatError, OSError):
        raise
    except Exception as error:
        failure = FormatError._from(error, path, None)
        raise failure from failure.__cause__ or error.__cause__
    if meter is None:
        raise FormatError(path, None, f"{reader.__name__} found no run in it")
