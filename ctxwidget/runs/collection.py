"""The collection that users hold."""

import operator
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ..core.bills import Bill
from ..core.encoding import spelled_out
from ..core.meter import Meter
from ..monitor import ContextMonitor
from .copies import find_corrections
from .finding import Failure, StrPath
from .kinship import Kinship
from .merging import merge
from .run import Run
from .summary import Summary, add_bills
from .tables import Entry, requests_table, runs_table
from .text import describe_runs

if TYPE_CHECKING:
    import pandas as pd

    from .comparing.widget import CompareWidget
    from .reporting.reporter import Reporter

Monitors = Iterable[ContextMonitor] | Mapping[str, ContextMonitor]
_Member = tuple[ContextMonitor, str | None, Path | None]


class Runs:
    """Monitors to compare. It follows them as they change, and bills what they share once.

    Iterate over it for the monitors, or index it by name or position.

    Args:
        monitors: The first runs, or a mapping from their names to them.

    Attributes:
        errors: By path, why `load_runs` could not read a file.
    """

    def __init__(self, monitors: Monitors = ()) -> None:
        self.errors: dict[Path, Failure] = {}
        self._lock = threading.RLock()
        self._runs: dict[int, Run] = {}
        self._reported: dict[str, Run] = {}
        self._changed: set[Run] = set()
        self._kinship = Kinship()
        self._summaries: dict[Run, Summary] = {}
        self._listeners: list[weakref.WeakMethod[Callable[[], None]]] = []
        if isinstance(monitors, Mapping):
            for name, monitor in monitors.items():
                self.add(monitor, name=name)
        else:
            for monitor in monitors:
                self.add(monitor)

    def add(self, monitor: ContextMonitor, *, name: str | None = None) -> ContextMonitor:
        """Add a run, unless it is here already, and return it. `name` overrides the monitor's."""
        if not isinstance(monitor, ContextMonitor):
            raise TypeError(f"a run is a ContextMonitor, not {monitor!r}")
        meter = monitor._meter
        twin = self._reported.get(meter.run)
        # A task may both report its monitor and return it.
        is_reported = twin is not None and twin.meter.ledger.next_seq == meter.ledger.next_seq
        if id(meter) not in self._runs and not is_reported:
            self._join(Run(monitor, label=None if name is None else str(name)))
        return monitor

    def reporter(self, client: Any = None) -> "Reporter":
        """Let other processes add runs here, live: on this machine, or with a Dask `client`."""
        from .reporting.reporter import Reporter

        return Reporter._open(self._welcome, client)

    @property
    def names(self) -> list[str]:
        """Each run's name. A repeated one gets a number, as in "retried (2)"."""
        return list(self._named())

    @property
    def billed(self) -> Bill:
        """What all the runs processed, each request counted once."""
        with self._lock:
            self._catch_up()
            return add_bills([run.own.billed() for run in list(self._runs.values())])

    def summary(self) -> "pd.DataFrame":
        """One row for each run."""
        return runs_table(self._entries()).to_frame()

    def to_frame(self) -> "pd.DataFrame":
        """One row for each request, under the run that made it."""
        with self._lock:
            return requests_table(self._entries()).to_frame()

    def merge(self) -> ContextMonitor:
        """One monitor with every run as a conversation, and their whole bill."""
        with self._lock:
            return ContextMonitor._of(merge(self._entries()))

    def to_html(self, path: StrPath, *, group_by: str | None = None, locale: str = "en") -> None:
        """Write the view of `ctxwidget.compare` as an interactive report that opens offline."""
        from .comparing.report import write_html

        write_html(self, Path(path).expanduser(), group_by=group_by, locale=locale)

    def _ipython_display_(self) -> None:
        self._display_()._ipython_display_()

    def _display_(self) -> "CompareWidget":
        """What marimo shows."""
        from .comparing.widget import CompareWidget

        return CompareWidget(self)

    def __len__(self) -> int:
        return len(self._runs)

    def __iter__(self) -> Iterator[ContextMonitor]:
        return (run.monitor for run in list(self._runs.values()))

    def __contains__(self, run: object) -> bool:
        return (
            id(run._meter) in self._runs if isinstance(run, ContextMonitor) else run in self.names
        )

    @overload
    def __getitem__(self, key: str | int) -> ContextMonitor: ...
    @overload
    def __getitem__(self, key: slice) -> "Runs": ...
    def __getitem__(self, key: str | int | slice) -> "ContextMonitor | Runs":
        if isinstance(key, slice):
            return _assemble(self._members()[key], {})
        if not isinstance(key, str):
            return list(self._runs.values())[operator.index(key)].monitor
        if run := self._named().get(key):
            return run.monitor
        raise KeyError(f"no run is named {key!r}; see `names`")

    def __repr__(self) -> str:
        return describe_runs(self._entries(), self.billed)

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, (self._members(), self.errors)

    def _members(self) -> list[_Member]:
        return [(run.monitor, run.label, run.path) for run in list(self._runs.values())]

    def _join(self, run: Run) -> None:
        self._runs[id(run.meter)] = run
        run.meter.attachment(_Memberships).add(self)
        self._note_change(run.meter)

    def _note_change(self, meter: Meter) -> None:
        self._changed.add(self._runs[id(meter)])
        for listener in self._listeners:
            if method := listener():
                method()

    def _welcome(self, meter: Meter) -> None:
        self._reported[meter.run] = Run(meter)
        self._join(self._reported[meter.run])

    def _listen(self, method: Callable[[], None]) -> None:
        """Call a method after each change, for as long as its object lives."""
        self._listeners = [
            *(each for each in self._listeners if each()),
            weakref.WeakMethod(method),
        ]

    def _named(self) -> dict[str, Run]:
        named: dict[str, Run] = {}
        uses: Counter[str] = Counter()
        for number, run in enumerate(list(self._runs.values()), 1):
            name = wanted = spelled_out(run.label or run.meter.settings.name or f"run {number}")
            while name in named:
                uses[wanted] += 1
                name = f"{wanted} ({uses[wanted] + 1})"
            named[name] = run
        return named

    def _entries(self) -> list[Entry]:
        with self._lock:
            named = self._named()
            self._catch_up()
            for run in named.values():
                if run not in self._summaries:
                    self._summaries[run] = Summary.of(run)
            return [
                Entry(name, run.meter.settings.params, self._summaries[run], run)
                for name, run in named.items()
            ]

    def _catch_up(self) -> None:
        changed = {self._changed.pop() for _ in range(len(self._changed))}
        for run in changed:
            self._kinship.catch_up(run)
        families = {id(each): each for each in map(self._kinship.family_of, changed)}
        for family in families.values():
            if len(family) > 1:
                members = set(family)
                in_order = [run for run in list(self._runs.values()) if run in members]
                for run, corrections in find_corrections(in_order).items():
                    if corrections != run.corrections:
                        run.corrections = corrections
                        changed.add(run)
        for run in changed:
            run.note_change()
            self._summaries.pop(run, None)


class _Memberships:
    """The collections that a meter is in. It may outlive them, and does not keep them."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._references: list[weakref.ref[Runs]] = []
        meter.listeners.append(self._tell)

    def add(self, runs: Runs) -> None:
        with self._meter.lock:
            living = (each for each in self._references if each() is not None)
            self._references = [*living, weakref.ref(runs)]

    def _tell(self) -> None:
        for reference in self._references:
            if (runs := reference()) is not None:
                runs._note_change(self._meter)


def _assemble(members: list[_Member], errors: dict[Path, Failure]) -> Runs:
    runs = Runs()
    runs.errors = errors
    for monitor, label, path in members:
        runs._join(Run(monitor, label=label, path=path))
    return runs
