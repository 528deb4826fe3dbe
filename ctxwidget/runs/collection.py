"""The collection that users hold."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ..core.bills import Bill
from ..monitor import ContextMonitor
from ..recording.recorder import recorder_of
from ..storage.files import user_path
from ..view.notices import Notice, notices_of
from ..view.words import Words
from .finding import ReadFailure, StrPath
from .members import Member, in_total
from .merging import merge
from .run_set import RunSet
from .tables import requests_table, runs_table
from .text import describe_runs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..replay.change import AnyPolicy
    from ..replay.serving import CacheChoice
    from .comparing.widget import CompareWidget
    from .reporting.reporter import Reporter
    from .results.groups import Keys

Monitors = Iterable["ContextMonitor | Runs"] | Mapping[str, "ContextMonitor | Runs"]
_Pickled = tuple[ContextMonitor, str | None, Path | None]


class Runs:
    """Monitors to compare. It follows them as they change, and bills what they share once.

    Iterate over it for the monitors, or index it by name or position.

    Args:
        monitors: The first runs, or a mapping from their names to them. A `Runs` among them
            stands for all of its runs.
    """

    def __init__(self, monitors: Monitors = ()) -> None:
        self._set = RunSet()
        given = monitors.items() if isinstance(monitors, Mapping) else zip(repeat(None), monitors)
        for name, each in given:
            if isinstance(each, Runs):
                self._add_all(each, "" if name is None else f"{name}/")
            else:
                self.add(each, name=name)
        if isinstance(monitors, Runs):
            self.errors.update(monitors.errors)
            self._set.unread_logs += monitors._set.unread_logs

    def add(self, monitor: ContextMonitor, *, name: str | None = None) -> ContextMonitor:
        """Add a run, unless it is here already, and return it. `name` overrides the monitor's."""
        if not isinstance(monitor, ContextMonitor):
            raise TypeError(f"a run is a ContextMonitor, not {monitor!r}")
        meter = monitor._meter
        if meter not in self._set and not self._set.was_reported(meter):
            self._set.join(Member(monitor, label=None if name is None else str(name)))
        return monitor

    def _add_all(self, runs: "Runs", prefix: str) -> None:
        for name, run in runs._set.named().items():
            if run.meter not in self._set:
                self._set.join(Member(run.monitor, label=prefix + name, path=run.path))
        self.errors.update(runs.errors)
        self._set.unread_logs[:] = dict.fromkeys(self._set.unread_logs + runs._set.unread_logs)

    def reporter(self, client: Any = None) -> "Reporter":
        """Let other processes add runs here, live: on this machine, or with a Dask `client`."""
        from .reporting.reporter import Reporter

        return Reporter._open(self._set.welcome, client)

    @property
    def errors(self) -> dict[Path, ReadFailure]:
        """By path, why `load_runs` could not read a file."""
        return self._set.errors

    @property
    def names(self) -> list[str]:
        """Each run's name. A repeated one gets a number, as in "retried (2)"."""
        return list(self._set.named())

    @property
    def billed(self) -> Bill:
        """What all the runs processed, each request counted once.

        Beside measured runs, replays are left out.
        """
        return self._set.billed()

    @property
    def overhead(self) -> Bill:
        """The share of `billed` that judges and their like processed."""
        return self._set.overhead()

    @property
    def is_simulated(self) -> bool:
        """Whether any run is a replay, and no measurement."""
        return any(run.simulation for run in self._set.members())

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What all the runs missed or doubt, added up, and each file that could not be read."""
        return notices_of(self._set.notices(), Words("en"))

    def summary(self) -> "pd.DataFrame":
        """One row for each run."""
        return runs_table(self._set.entries()).to_frame()

    def table(
        self, by: "Keys" = None, *, pair: "Keys" = None, baseline: object = ..., seed: int = 0
    ) -> "pd.DataFrame":
        """One row for each group: its means over tasks, with intervals of 95%.

        Args:
            by: The parameter that makes the groups, or a list of them.
            pair: The parameter that names a run's task, by default `task`, or a list of them.
                With this or `baseline`, each group also has its differences, task by task.
            baseline: The value of `by` that differences are from, by default the first group's.
                `None` is the group that lacks the parameter.
            seed: For the resampling.
        """
        from .results.table import groups_table

        return groups_table(self._set, by, pair, baseline, seed).to_frame()

    def plot(
        self,
        by: "Keys" = None,
        *,
        x: str = "cost",
        pair: "Keys" = None,
        seed: int = 0,
        ax: "Axes | None" = None,
        locale: str = "en",
    ) -> "Figure":
        """A matplotlib figure of score against "cost", "billed" or "peak_context".

        `by`, `pair` and `seed` are those of `table`. It draws on `ax` if that is given.
        """
        from .results.plot import plot_runs

        return plot_runs(self._set, by, x, pair, seed, ax, locale)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each request, under the run that made it."""
        with self._set.lock:
            return requests_table(self._set.entries()).to_frame()

    def suggestions(self) -> "pd.DataFrame":
        """Changes that would have lowered `billed` or made the runs fit, each tried by a replay."""
        from ..view.suggestions import suggestions_table

        with self._set.lock:
            meters = [run.own for run in in_total([each.run for each in self._set.entries()])]
        is_complete = not self._set.unread_logs
        return suggestions_table(meters, "runs", Words("en"), is_complete=is_complete)

    def replay(
        self,
        *policies: "AnyPolicy",
        cache: "CacheChoice | None" = None,
        model: str | None = None,
        capacity: int | None = None,
    ) -> "Runs":
        """Each run's replay, under its name. It takes the arguments of `ContextMonitor.replay`.

        A run is replayed without what it inherited, so forks and resumes are still billed once.
        """
        from ..replay.change import Change
        from ..replay.recording import Recording
        from ..replay.walk import replay

        change = Change(policies, cache, model, capacity)
        with self._set.lock:
            entries = self._set.entries()
            recordings = [Recording(entry.run.own) for entry in entries]
        change.check(*recordings)
        replays: list[_Pickled] = []
        for (name, _, _, run), recording in zip(entries, recordings, strict=True):
            meter = replay(recording, change)
            meter.configure(name=name)
            replays.append((ContextMonitor._of(meter, run.monitor.locale), None, run.path))
        return _assemble(replays, self.errors, self._set.unread_logs)

    def merge(self) -> ContextMonitor:
        """One monitor with every run as a conversation, and their whole bill."""
        with self._set.lock:
            merged = merge(self._set.entries())
        for path in self._set.unread_logs:
            recorder_of(merged).notice("empty_log", path.name)
        return ContextMonitor._of(merged)

    def to_html(self, path: StrPath, *, group_by: str | None = None, locale: str = "en") -> None:
        """Write the view of `ctxwidget.compare` as an interactive report that opens offline."""
        from .comparing.html import write_html

        write_html(self._set, user_path(path), group_by=group_by, locale=locale)

    def _ipython_display_(self) -> None:
        self._display_()._ipython_display_()

    def _display_(self) -> "CompareWidget[Runs]":
        """What marimo shows."""
        from .comparing.widget import CompareWidget

        return CompareWidget(self, self._set)

    def __len__(self) -> int:
        return len(self._set)

    def __iter__(self) -> Iterator[ContextMonitor]:
        return (run.monitor for run in self._set.members())

    def __contains__(self, run: object) -> bool:
        return run._meter in self._set if isinstance(run, ContextMonitor) else run in self.names

    @overload
    def __getitem__(self, key: str | int) -> ContextMonitor: ...
    @overload
    def __getitem__(self, key: slice) -> "Runs": ...
    def __getitem__(self, key: str | int | slice) -> "ContextMonitor | Runs":
        if isinstance(key, slice):
            chosen = self._pickled()[key]
            if len(chosen) < len(self):
                return _assemble(chosen, {})
            return _assemble(chosen, self.errors, self._set.unread_logs)
        if not isinstance(key, str):
            return self._set.members()[operator.index(key)].monitor
        if run := self._set.named().get(key):
            return run.monitor
        raise KeyError(f"no run is named {key!r}; see `names`")

    def __repr__(self) -> str:
        return describe_runs(self._set)

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, (self._pickled(), self.errors, self._set.unread_logs)

    def _pickled(self) -> list[_Pickled]:
        return [(run.monitor, run.label, run.path) for run in self._set.members()]


def _assemble(
    members: list[_Pickled], errors: dict[Path, ReadFailure], unread_logs: Iterable[Path] = ()
) -> Runs:
    """Stored pickles name this function, so it cannot move."""
    runs = Runs()
    runs.errors.update(errors)
    runs._set.unread_logs += unread_logs
    for monitor, label, path in members:
        runs._set.join(Member(monitor, label=label, path=path))
    return runs
