"""The state behind `Runs`: its members, their names, and their figures, kept up to date."""

import weakref
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec.structs import replace

from ..core.bills import Bill
from ..core.encoding import spelled_out
from ..core.forks import new_lock
from ..core.meter import Meter
from ..core.notices import BROKEN_REPORT, Subject
from ..core.settings import Parameter
from .copies import Families, as_limited, find_corrections
from .finding import ReadFailure, may_hide_usage
from .members import Member, NamedRun, RunSummary, add_bills, in_total

# The parameter that holds a replay's call.
REPLAY = "replay"


class RunSet:
    """A change only marks its run. The figures are worked out when somebody next asks.

    Attributes:
        errors: By path, why a file could not be read.
        unread_logs: Those of them that may hold usage, which leave the bill incomplete.
        awaited: The followed folder, while it does not exist.
    """

    def __init__(self) -> None:
        self.errors: dict[Path, ReadFailure] = {}
        self.unread_logs: list[Path] = []
        self.awaited: Path | None = None
        self.lock = new_lock()
        self._runs: dict[int, Member] = {}
        self._reported: dict[str, Member] = {}
        self._changed: set[Member] = set()
        self._families = Families()
        self._summaries: dict[Member, RunSummary] = {}
        self._listeners: list[weakref.WeakMethod[Callable[[], None]]] = []

    def __len__(self) -> int:
        return len(self._runs)

    def __contains__(self, meter: Meter) -> bool:
        return id(meter) in self._runs

    def members(self) -> list[Member]:
        return list(self._runs.values())

    def was_reported(self, meter: Meter) -> bool:
        """Whether all of this run came by report: a task may report its monitor and return it."""
        twin = self._reported.get(meter.run)
        if twin is None or BROKEN_REPORT in twin.meter.ledger.notices:
            return False
        return twin.meter.ledger.next_seq == meter.ledger.next_seq

    def billed(self) -> Bill:
        return self._total(Meter.billed)

    def overhead(self) -> Bill:
        return self._total(Meter.overhead)

    def _total(self, bill_of: Callable[[Meter], Bill]) -> Bill:
        with self.lock:
            self._catch_up()
            bill = add_bills([bill_of(run.own) for run in in_total(self.members())])
        return replace(bill, is_complete=False) if self.unread_logs else bill

    def set_errors(self, errors: dict[Path, ReadFailure]) -> None:
        self.errors = errors
        self.unread_logs = [path for path, error in errors.items() if may_hide_usage(error)]

    def notices(self) -> Counter[Subject]:
        """Those of all runs, each counted once, and one for each log that could not be read."""
        names = [spelled_out(path.name) for path in self.unread_logs]
        counts = Counter([Subject("empty_log", name, "empty_log") for name in names])
        with self.lock:
            self._catch_up()
            for run in self.members():
                counts.update(run.notices())
        return counts

    def join(self, run: Member) -> None:
        with self.lock:
            self._runs[id(run.meter)] = run
        run.meter.attachment(_Memberships).add(self)
        self.note_change(run.meter)

    def exchange(self, old: Collection[Member], new: Collection[Member]) -> None:
        """Put `new` in place of `old`, ahead of any other runs. Then `publish` it."""
        with self.lock:
            runs = {id(run.meter): run for run in new}
            leaving = {run for run in old if id(run.meter) not in runs}
            others = {key: run for key, run in self._runs.items() if run not in leaving}
            joining = [run for key, run in runs.items() if key not in others]
            self._runs = runs | others
            for run in leaving:
                self._summaries.pop(run, None)
                for relative in self._families.dissolve(run):
                    relative.corrections = {}
                    self._changed.add(relative)
            self._changed -= leaving
            for run in joining:
                run.meter.attachment(_Memberships).add(self)
            self._changed.update(joining)

    def note_change(self, meter: Meter) -> None:
        if run := self._runs.get(id(meter)):
            self._changed.add(run)
            self.publish()

    def publish(self) -> None:
        for listener in self._listeners:
            if method := listener():
                method()

    def welcome(self, meter: Meter) -> None:
        """Add a run that another process reports."""
        self._reported[meter.run] = Member(meter)
        self.join(self._reported[meter.run])

    def listen(self, method: Callable[[], None]) -> None:
        """Call a method after each change, for as long as its object lives."""
        self._listeners = [
            *(each for each in self._listeners if each()),
            weakref.WeakMethod(method),
        ]

    def named(self) -> dict[str, Member]:
        named: dict[str, Member] = {}
        uses: Counter[str] = Counter()
        given = {
            run: spelled_out(run.label or run.meter.settings.name or f"run {number}")
            for number, run in enumerate(self.members(), 1)
        }
        # A replay that shares its name with its original, or with another replay, adds its call.
        variants = {(name, run.simulation and run.simulation.call) for run, name in given.items()}
        sharers = Counter(name for name, _ in variants)
        for run, wanted in given.items():
            if run.simulation and sharers[wanted] > 1:
                wanted = spelled_out(f"{wanted}: {run.simulation.call}")
            name = wanted
            while name in named:
                uses[wanted] += 1
                name = f"{wanted} ({uses[wanted] + 1})"
            named[name] = run
        return named

    def entries(self) -> list[NamedRun]:
        """Every run, with its figures brought up to date."""
        with self.lock:
            named = self.named()
            self._catch_up()
            for run in named.values():
                if run not in self._summaries:
                    self._summaries[run] = RunSummary.of(run)
            has_replays = any(run.simulation for run in named.values())
            return [
                NamedRun(
                    name,
                    _with_call(run) if has_replays else run.meter.settings.params,
                    self._summaries[run],
                    run,
                )
                for name, run in named.items()
            ]

    def limited_entries(self) -> list[NamedRun]:
        """The same, with each run as a limit sees it."""
        with self.lock:
            return [
                each._replace(run=as_limited(each.run, self._families.family_of(each.run)))
                for each in self.entries()
            ]

    def _catch_up(self) -> None:
        changed = {self._changed.pop() for _ in range(len(self._changed))}
        for run in changed:
            self._families.catch_up(run)
        families = {id(each): each for each in map(self._families.family_of, changed)}
        for family in families.values():
            if len(family) > 1:
                members = set(family)
                in_order = [run for run in self.members() if run in members]
                for run, corrections in find_corrections(in_order).items():
                    if corrections != run.corrections:
                        run.corrections = corrections
                        changed.add(run)
        for run in changed:
            run.note_change()
            self._summaries.pop(run, None)


def _with_call(run: Member) -> dict[str, Parameter]:
    """A run's parameters in a collection that has replays."""
    params = dict(run.meter.settings.params)
    if REPLAY in params:
        params[f"param_{REPLAY}"] = params.pop(REPLAY)
    return {REPLAY: spelled_out(run.simulation.call), **params} if run.simulation else params


class _Memberships:
    """The collections that a meter is in. It may outlive them, and does not keep them."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._references: list[weakref.ref[RunSet]] = []
        meter.listeners.append(self._tell)

    def add(self, runs: RunSet) -> None:
        with self._meter.lock:
            living = (each for each in self._references if each() not in (None, runs))
            self._references = [*living, weakref.ref(runs)]

    def _tell(self) -> None:
        for reference in self._references:
            if (runs := reference()) is not None:
                runs.note_change(self._meter)
