"""Runs in groups, and each group's figures by task."""

import numbers
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from ...core.settings import Parameter
from ..comparing.groups import TASK, check_key, value_of
from ..members import NamedRun
from ..run_set import REPLAY
from .intervals import Estimate, Scale, estimate, scale_of_scores

Keys = str | Sequence[str] | None
FIGURES = ("score", "cost", "billed", "peak_context", "compactions")
_MOST_BINS, _RUNS_A_BIN = 5, 8


class Group(NamedTuple):
    """`values` has one for each key of the grouping, and `replay` is a replay's call."""

    values: tuple[Parameter, ...]
    replay: str | None
    runs: list[NamedRun]


class Study:
    """The runs of a collection, grouped `by` some parameters. Those in `pair` name a run's task."""

    def __init__(self, entries: Sequence[NamedRun], by: Keys, pair: Keys, seed: int) -> None:
        self.by = _checked_keys("by", by, entries)
        self.task_keys = _checked_keys("pair", pair, entries) or (TASK,)
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
            raise ValueError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}")
        self._seed: int = int(seed)
        self.groups: list[Group] = _groups(entries, self.by)
        scores = [each for run in entries if (each := run.score) is not None]
        self.scales: dict[str, Scale] = dict.fromkeys(FIGURES, Scale()) | {
            "score": scale_of_scores(scores),
            "compactions": Scale(step=1),
        }

    def task_of(self, run: NamedRun) -> Hashable | None:
        values = [value_of(run, key) for key in self.task_keys]
        # One tool writes a task's id as a number, and another as text.
        return None if None in values else tuple(map(str, values))

    def tasks(self, runs: Iterable[NamedRun]) -> set[Hashable]:
        """A run that names no task is a task of its own."""
        return {self.task_of(run) or run.name for run in runs}

    def by_task(self, runs: Iterable[NamedRun], figure: str) -> dict[Hashable, float]:
        """Each task's mean, over those of its runs that have the figure."""
        values: dict[Hashable, list[float]] = {}
        for run in runs:
            if (value := figure_of(run, figure)) is not None:
                values.setdefault(self.task_of(run) or run.name, []).append(value)
        return {task: fmean(each) for task, each in values.items()}

    def mean(self, runs: Iterable[NamedRun], figure: str) -> Estimate:
        return estimate([*self.by_task(runs, figure).values()], self.scales[figure], self._seed)

    def differences(self, group: Group, baseline: Group, figure: str) -> list[float]:
        """One for each task that has the figure in both groups."""
        ours, theirs = self.by_task(group.runs, figure), self.by_task(baseline.runs, figure)
        return [value - theirs[task] for task, value in ours.items() if task in theirs]

    def mean_difference(self, differences: Sequence[float], figure: str) -> Estimate:
        return estimate(differences, self.scales[figure].of_differences(), self._seed)


def figure_of(run: NamedRun, figure: str) -> float | None:
    value: float | None = run.score if figure == "score" else getattr(run.summary, figure)
    return value


def lacking(runs: Iterable[NamedRun], figure: str) -> int:
    return sum(figure_of(run, figure) is None for run in runs)


def bins_by_peak(runs: Iterable[NamedRun]) -> list[list[NamedRun]]:
    """The scored runs in bins of about equal size, smallest peaks first. Equal peaks share one."""
    known = [
        (peak, run)
        for run in runs
        if (peak := run.summary.peak_context) is not None and run.score is not None
    ]
    peaks = sorted(peak for peak, _ in known)
    count = min(max(len(known) // _RUNS_A_BIN, 1), _MOST_BINS)
    bins: list[list[NamedRun]] = [[] for _ in range(count)]
    for peak, run in known:
        bins[bisect_left(peaks, peak) * count // len(known)].append(run)
    return [each for each in bins if each]


def frontier(points: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of costs with their scores, those that no other beats in one and matches in the other."""
    best: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda each: (each[0], -each[1])):
        if not best or score > best[-1][1]:
            best.append((cost, score))
    return best


def identity(value: object) -> Hashable:
    """1 is 1.0, and is not True."""
    return isinstance(value, bool), value


def _checked_keys(argument: str, given: Keys, entries: Sequence[NamedRun]) -> tuple[str, ...]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    keys = [] if given is None else list(given) if is_several else [given]
    for key in keys:
        if not isinstance(key, str):
            raise TypeError(f"{argument} takes a parameter's name or a list of them, not {given!r}")
        try:
            check_key(entries, key)
        except ValueError as error:
            if argument == "by":
                raise
            raise ValueError(
                f"{str(error).replace('; group by', '; pair by')}. "
                "The group that others are compared with is baseline="
            ) from None
    return tuple(dict.fromkeys(str(key) for key in keys if key))


def _groups(entries: Sequence[NamedRun], by: Sequence[str]) -> list[Group]:
    """Measured groups come first. Numbers go by size and text as it came, as in the view."""
    groups: dict[Hashable, Group] = {}
    arrivals: dict[Hashable, int] = {}
    for run in entries:
        values = tuple(value_of(run, key) for key in by)
        for key, value in zip(by, values, strict=True):
            arrivals.setdefault((key, value), len(arrivals))
        replay = str(run.params[REPLAY]) if run.summary.is_simulated else None
        group = groups.setdefault((*map(identity, values), replay), Group(values, replay, []))
        group.runs.append(run)

    def place(key: str, value: Parameter) -> tuple[int, float]:
        if value is None:
            return 2, 0
        return (1, arrivals[key, value]) if isinstance(value, str) else (0, value)

    return sorted(
        groups.values(), key=lambda each: (each.replay is not None, *map(place, by, each.values))
    )
