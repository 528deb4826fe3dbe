"""What is wrong with a set of runs, and their figures. The assertions and the command say it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..capture.taps import watchers
from ..core.encoding import printable
from ..following import FollowingMonitor
from ..runs.collection import Runs
from ..runs.finding import describe_failure
from ..runs.following.collection import FollowingRuns
from ..runs.members import NamedRun
from ..view.notices import assumptions
from ..view.words import Words
from . import baselines
from .baselines import LIMIT_OF, SIZE_FIGURES, BaselineFigures, Tolerance
from .doubts import notices_in, to_allow
from .growth import growth, size_limits, unchecked
from .inspection import Finding, Inspection
from .limits import SIMULATED, Limits, Rules
from .remedies import Remedies
from .sizes import Sizes

_MOST_PROBLEMS = 10
_LIMIT_OF = LIMIT_OF | {"fraction": "max_fraction", "requests": "max_requests"}


class Row(NamedTuple):
    """One figure of a run, with its `stored` baseline. `bound` is such as "at least "."""

    figure: str
    value: float | None
    bound: str
    stored: float | None
    limit: float | None
    has_failed: bool


class RunFigures(NamedTuple):
    name: str | None
    rows: list[Row]
    has_failed: bool
    is_simulated: bool


@dataclass
class Verdict:
    """
    Attributes:
        problems: A paragraph for each run that fails, and for whatever else does.
        remarks: What was not checked, though it may seem to have been.
    """

    problems: list[str]
    baseline: Path | None = None
    is_update: bool = False
    remarks: list[str] = field(default_factory=list)
    runs: list[RunFigures] = field(default_factory=list)

    def first_problems(self) -> list[str]:
        left_out = len(self.problems) - _MOST_PROBLEMS
        more = [f"{left_out:,} more are not shown."] if left_out > 0 else []
        return self.problems[:_MOST_PROBLEMS] + more

    def add(self, entry: NamedRun, count: int, findings: list[Finding], rows: list[Row]) -> None:
        """Add one of `count` runs."""
        is_named = count > 1 or entry.run.label or entry.run.meter.settings.name
        simulation, name = entry.run.simulation, entry.name if is_named else None
        self.runs.append(RunFigures(name, rows, bool(findings), simulation is not None))
        if findings:
            heading = [f"{printable(entry.name)}:"] if is_named else []
            heading += assumptions([simulation], Words("en"))
            items = ["- " + "\n  ".join(map(printable, each.lines)) for each in findings]
            self.problems.append("\n".join(heading + items))


def over_budget(runs: Runs, limits: Limits, rules: Rules) -> Verdict:
    entries = _up_to_date(runs)
    verdict, remedies = Verdict(_missing(runs, rules)), Remedies(rules)
    for entry in entries:
        with _inspect(entry, rules) as run:
            findings = run.findings(limits)
            rows = _rows(run, findings, limits)
        verdict.add(entry, len(runs), remedies.added_to(findings, entry, limits), rows)
    return verdict


def over_baseline(runs: Runs, path: Path, tolerance: Tolerance, rules: Rules) -> Verdict:
    tolerances = baselines.tolerances_of(tolerance)
    if not path.exists():
        return Verdict([printable(f"There is no baseline at {path}.")], path)
    stored, entries = baselines.read(path), _up_to_date(runs)
    if len(stored) == len(entries) == 1:
        # A harness names each log afresh.
        stored = dict.fromkeys([entries[0].name], *stored.values())
    verdict, remedies = Verdict(_missing(runs, rules), path), Remedies(rules)
    for entry in entries:
        figures = stored.pop(entry.name, None)
        if figures is None:
            verdict.problems.append(f"{printable(entry.name)} is not in the baseline.")
            continue
        limits = figures.limits(tolerances)
        with _inspect(entry, rules) as run:
            findings, now = run.findings(limits), BaselineFigures.of(run)
            grown = list(growth(now, figures, tolerances))
            rows = _rows(run, findings, limits, figures)
        rows += _size_rows(now.sizes, figures.sizes, grown, tolerances)
        findings = remedies.added_to(findings, entry, limits)
        explained = [_with_baseline(each, figures, tolerances) for each in findings] + grown
        if figures.is_simulated and SIMULATED not in rules.allow:
            cause = "The baseline is a replay's, and no measurement."
            explained.append(Finding(None, [cause, to_allow(SIMULATED)]))
        verdict.add(entry, len(entries), explained, rows)
        for predicate in unchecked(now, figures, tolerances):
            if (
                remark := printable(f"The baseline {path.name} {predicate}")
            ) not in verdict.remarks:
                verdict.remarks.append(remark)
    verdict.problems += [
        f"{printable(name)} is in the baseline, and was not run." for name in stored
    ]
    return verdict


def store_baseline(runs: Runs, path: Path, rules: Rules) -> Verdict:
    """Write the baseline, or give the reasons why these runs cannot be one."""
    verdict, figures = _as_baseline(runs, rules)
    if not verdict.problems:
        baselines.write(path, figures)
    return replace(verdict, baseline=path, is_update=True)


def can_be_baseline(runs: Runs, rules: Rules) -> bool:
    verdict, _ = _as_baseline(runs, rules)
    return not verdict.problems


def _as_baseline(runs: Runs, rules: Rules) -> tuple[Verdict, dict[str, BaselineFigures]]:
    entries = _up_to_date(runs)
    verdict, figures = Verdict(_missing(runs, rules)), {}
    for entry in entries:
        with _inspect(entry, rules) as run:
            now = figures[entry.name] = BaselineFigures.of(run)
            # A run that fails its own figures is not fully measured.
            findings = run.findings(now.limits(baselines.tolerances_of(0)))
            rows = _rows(run, findings, Limits()) + _size_rows(now.sizes, None, [], {})
        verdict.add(entry, len(runs), findings, rows)
    return verdict, figures


def _rows(
    run: Inspection, findings: list[Finding], limits: Limits, stored: BaselineFigures | None = None
) -> list[Row]:
    values = {
        "peak_context": run.peak,
        **({} if limits.max_fraction is None else {"fraction": run.peak_fraction()}),
        "billed": run.bill.total,
        "cost": run.bill.cost,
        "cache_share": run.bill.cache_share,
        "compactions": len(run.compactions),
        **({} if stored else {"requests": run.bill.requests or None}),
    }
    failed, rows = {each.limit for each in findings}, []
    for figure, value in values.items():
        name, before = _LIMIT_OF[figure], getattr(stored, figure, None)
        limit = getattr(limits, name)
        rows.append(Row(figure, value, run.bound_of(figure), before, limit, name in failed))
    return rows


def _size_rows(
    now: Sizes | None, stored: Sizes | None, grown: list[Finding], tolerances: Mapping[str, float]
) -> list[Row]:
    limits, failed = size_limits(stored, tolerances), {each.limit for each in grown}
    bound, rows = "at least " if now and now.unseen else "", []
    for figure in SIZE_FIGURES:
        value, before = (each.total(figure) if each else None for each in (now, stored))
        rows.append(Row(figure, value, bound, before, limits.get(figure), figure in failed))
    return rows


def remarks(runs: Runs) -> list[str]:
    """A line for each notice of each run, whether or not it would fail a limit."""
    entries = _up_to_date(runs)
    return assumptions((entry.run.simulation for entry in entries), Words("en")) + [
        printable(f"{entry.name}: {notice.message}")
        for entry in entries
        for notice in notices_in(entry.run)
    ]


@contextmanager
def _inspect(entry: NamedRun, rules: Rules) -> Iterator[Inspection]:
    with entry.run.meter.lock:
        yield Inspection(entry.run, rules)


def _up_to_date(runs: Runs) -> list[NamedRun]:
    if isinstance(runs, FollowingRuns):
        runs.refresh()
    for monitor in runs:
        if isinstance(monitor, FollowingMonitor):
            monitor.refresh()
    # A block that is still open has yet to hear of displaced hooks and of its forks' calls.
    if watchers.open_watchers():
        from ..capture.watching import check_hooks

        check_hooks()
    return runs._set.limited_entries()


def unread_files(runs: Runs, rules: Rules) -> list[str]:
    """Each is a gap of the kind "empty_log". A path that leads nowhere cannot be allowed."""
    problems = []
    for path, error in runs.errors.items():
        cause = f"Cannot read {printable(describe_failure(path, error))}"
        if isinstance(error, FileNotFoundError):
            problems.append(f"{cause}\n  Mend the path, or leave it out.")
        elif "empty_log" not in rules.allow:
            problems.append(f"{cause}\n  Mend it, or leave it out. {to_allow('empty_log')}")
    return problems


def _missing(runs: Runs, rules: Rules) -> list[str]:
    if unread := unread_files(runs, rules):
        return unread
    # Empty logs may be allowed among others, but something must have been measured.
    are_all_empty = not any(run.meter.ledger.request_seqs for run in runs._set.members())
    is_nothing = not len(runs) or (are_all_empty and "empty_log" in rules.allow)
    return ["No run was seen."] if is_nothing else []


def _with_baseline(
    finding: Finding, figures: BaselineFigures, tolerances: Mapping[str, float]
) -> Finding:
    for figure, limit in LIMIT_OF.items():
        if limit == finding.limit:
            stored, share = round(getattr(figures, figure), 6), tolerances[figure] * 100
            note = f"The baseline's {figure} is {stored:,}, with a tolerance of {share:g}%."
            return finding._replace(lines=[finding.lines[0], note, *finding.lines[1:]])
    return finding
