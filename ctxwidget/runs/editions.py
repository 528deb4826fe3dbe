"""One run that several logs hold, as when an eval is retried, converted or scored again."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..core.settings import score_of
from ..readers.registry import LoadedRun

_Logs = Mapping[Path, Sequence[LoadedRun]]


def without_earlier_editions(logs: _Logs) -> _Logs:
    """Each run stays in the log that has it as it was last changed."""
    earlier = {id(run) for (_, run), _ in _superseded(logs)}
    if not earlier:
        return logs
    return {path: [run for run in runs if id(run) not in earlier] for path, runs in logs.items()}


def rescored_logs(logs: _Logs) -> dict[Path, Path]:
    """For each log with a score that is left out, the log whose score is used."""
    return {
        path: later_path
        for (path, run), (later_path, later) in _superseded(logs)
        if score_of(run.settings.params) not in (None, score_of(later.settings.params))
    }


def _superseded(logs: _Logs) -> Iterator[tuple[tuple[Path, LoadedRun], tuple[Path, LoadedRun]]]:
    held = [(run.edition, path, run) for path, runs in logs.items() for run in runs if run.edition]
    latest: dict[str, tuple[Path, LoadedRun]] = {}
    for edition, path, run in sorted(held, key=lambda each: -each[0].changed_at):
        later = latest.setdefault(edition.run, (path, run))
        if later[0] != path:
            yield (path, run), later
