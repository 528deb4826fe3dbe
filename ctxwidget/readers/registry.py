"""The readers that are known, and the meters that a path gives."""

from collections.abc import Iterator
from pathlib import Path

from ..core.meter import Meter
from ..core.settings import Settings
from ..recording.recorder import recorder_of
from ..storage.errors import FormatError
from .json_log import JsonLogReader
from .reader import Reader

_readers: list[type[Reader]] = [JsonLogReader]


def add(reader: type[Reader]) -> None:
    """Put a reader ahead of the others, in place of one with its name."""
    _readers[:] = [reader, *(each for each in _readers if each.format != reader.format)]


def readers() -> tuple[type[Reader], ...]:
    return tuple(_readers)


def recognise(path: Path) -> type[Reader] | None:
    return next((reader for reader in _readers if reader.recognises(path)), None)


def read_meters(path: Path) -> Iterator[Meter]:
    """A meter for each run at `path`. A file that no reader claims may still hold JSON."""
    try:
        for run in (recognise(path) or JsonLogReader)().read(path):
            meter = Meter(Settings(name=run.name, params=dict(run.params or {})))
            run.record(recorder_of(meter))
            yield meter
    except (FormatError, OSError):
        raise
    except Exception as error:
        failure = FormatError._from(error, path, None)
        raise failure from failure.__cause__
