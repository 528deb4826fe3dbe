"""`load_runs` and `compare`, which make a collection of whatever they are given."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.faults import is_hidden, warn
from ..core.meter import Meter
from ..monitor import ContextMonitor
from ..prompts.labelling import LabelCalls, check_label_calls
from ..readers.registry import LoadedRun
from ..view.notebook import notebook_shell
from . import pool
from .collection import Monitors, Runs
from .editions import rescored_logs, without_earlier_editions
from .finding import FoundFiles, ReadFailure, StrPath, describe_failure, names_of
from .members import Member

if TYPE_CHECKING:
    from .comparing.widget import CompareWidget

# Opening a file costs about as much as reading this many bytes.
_BYTES_PER_FILE = 16 * 2**10
# A folder of the wrong kind of file must not bury the notebook in warnings.
_MOST_WARNINGS = 10
RunsLike = Runs | ContextMonitor | Monitors | StrPath | Iterable[StrPath]


def load_runs(
    source: StrPath | Iterable[StrPath],
    *,
    processes: int | None = None,
    progress: bool | None = None,
    label_calls: LabelCalls | None = None,
) -> Runs:
    """Read each file in a folder and below it, or each that matches a glob, as one run.

    A file that cannot be read is named in a warning and kept in the result's `errors`. If it may
    hold usage, the bill is incomplete.

    Args:
        source: A folder, a glob or a file, or several.
        processes: How many to read in. By default as many as the cores and the work warrant.
        progress: Whether to show a bar. By default a long job has one, in a notebook or terminal.
        label_calls: Names tool calls, as in `load`. All files are then read in this process.

    Raises:
        FileNotFoundError: `source` stands for no file at all.
    """
    check_options(processes, label_calls)
    found = FoundFiles([source] if isinstance(source, str | os.PathLike) else source)
    if found.errors and not found.files:
        raise next(iter(found.errors.values()))
    runs = read_runs(found, processes, progress, label_calls)
    warn_of_failures(runs.errors)
    return runs


def check_options(processes: int | None, label_calls: LabelCalls | None) -> None:
    if processes is not None and (type(processes) is not int or processes < 1):
        raise ValueError(f"processes must be a whole number above 0, not {processes!r}")
    check_label_calls(label_calls)


def warn_of_failures(errors: Mapping[Path, ReadFailure]) -> None:
    for path, error in list(errors.items())[:_MOST_WARNINGS]:
        warn(f"ctxwidget skipped {describe_failure(path, error)}")
    if len(errors) > _MOST_WARNINGS:
        warn(f"ctxwidget skipped {len(errors) - _MOST_WARNINGS} more; see `errors`")


def compare(
    runs: RunsLike, *, group_by: str | None = None, locale: str = "en"
) -> "CompareWidget[Runs]":
    """A live view of runs: their context curves overlaid, their bills, and a table of them.

    Args:
        runs: A `Runs`, some monitors, a mapping from names to monitors, or a folder or glob.
            Monitors and `Runs` can share a list, as in `[runs, runs.replay(...)]`.
        group_by: The parameter to colour and summarise by, "folder", "model", or "" for none. By
            default it is the first parameter in which the runs differ.
        locale: The language, "en" or "zh-CN".
    """
    from .comparing.widget import CompareWidget

    collection = as_runs(runs)
    return CompareWidget(collection, collection._set, group_by=group_by, locale=locale)


def as_runs(runs: RunsLike) -> Runs:
    if isinstance(runs, Runs):
        return runs
    if isinstance(runs, Mapping):
        return Runs(runs)
    listed: list[Any] = (
        [runs] if isinstance(runs, str | os.PathLike | ContextMonitor) else list(runs)
    )
    return (
        load_runs(listed) if listed and isinstance(listed[0], str | os.PathLike) else Runs(listed)
    )


def read_runs(
    found: FoundFiles,
    processes: int | None = None,
    progress: bool | None = None,
    label_calls: LabelCalls | None = None,
) -> Runs:
    results = read_files(found.files, found.earlier, processes, progress, label_calls)
    logs = {path: each for path, each in results.items() if isinstance(each, list)}
    failures = {path: each for path, each in results.items() if not isinstance(each, list)}
    for path, later in list(rescored_logs(logs).items())[:_MOST_WARNINGS]:
        warn(f"{path}: its runs were scored again in {later}, and only those scores are used")
    runs = Runs()
    runs._set.set_errors(found.errors | failures)
    for meter, path in name_runs(logs):
        runs._set.join(Member(meter, path=path))
    return runs


def read_files(
    files: Sequence[Path],
    earlier: Mapping[Path, Sequence[Path]],
    processes: int | None,
    progress: bool | None,
    label_calls: LabelCalls | None,
) -> dict[Path, list[LoadedRun] | ReadFailure]:
    """In the order of `files`."""
    work = {
        path: sum(map(_size, (path, *earlier.get(path, ())))) + _BYTES_PER_FILE for path in files
    }
    results: dict[Path, list[LoadedRun] | ReadFailure] = {}
    reading = pool.read_all(work, pool.process_count(work, processes), earlier, label_calls)
    with _progress_bar(sum(work.values()), progress) as advance, contextlib.closing(reading):
        for path, result in reading:
            results[path] = result
            advance(work[path])
    return {path: results[path] for path in files}


def name_runs(logs: Mapping[Path, Sequence[LoadedRun]]) -> Iterator[tuple[Meter, Path]]:
    """Each run once. One that has no name gets that of its file."""
    names = names_of(list(logs))
    for path, runs in without_earlier_editions(logs).items():
        for number, (meter, given, *_) in enumerate(runs, 1):
            name = given.name or (names[path] if len(runs) == 1 else f"{names[path]}/{number}")
            if name != meter.settings.name:
                meter.configure(name=name)
            yield meter, path


@contextlib.contextmanager
def _progress_bar(total: int, is_wanted: bool | None) -> Iterator[Callable[[int], object]]:
    if is_wanted is None:
        is_watched = notebook_shell() is not None or bool(sys.stderr and sys.stderr.isatty())
        is_wanted = is_watched and total > pool.BYTES_PER_PROCESS and not is_hidden()
    if not is_wanted:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc="Loading runs", unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
