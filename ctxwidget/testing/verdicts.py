"""What is wrong with a set of runs, as text. The assertions and the command both say it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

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
from .baselines import LIMIT_OF, BaselineFigures, Tolerance
from .doubts import notices_in, to_allow
from .inspection import Finding, Inspection
from .limits import SIMULATED, Limits, Rules
from .remedies import Remedies


def over_budget(runs: Runs, limits: Limits, rules: Rules) -> list[str]:
    """A paragraph for each run that is not within the limits."""
    entries = _up_to_date(runs)
    problems, remedies = _missing(runs, rules), Remedies(rules)
    for entry in entries:
        with _inspect(entry, rules) as run:
            findings = run.findings(limits)
        problems += _paragraph(entry, len(runs), remedies.added_to(findings, entry, limits))
    return problems


def over_baseline(runs: Runs, path: Path, tolerance: Tolerance, rules: Rules) -> list[str]:
    """A paragraph for each run that has outgrown its baseline."""
    tolerances = baselines.tolerances_of(tolerance)
    if not path.exists():
        return [printable(f"There is no baseline at {path}.")]
    stored, entries = baselines.read(path), _up_to_date(runs)
    if len(stored) == len(entries) == 1:
        # A harness names each log afresh.
        stored = dict.fromkeys([entries[0].name], *stored.values())
    problems, remedies = _missing(runs, rules), Remedies(rules)
    for entry in entries:
        figures = stored.pop(entry.name, None)
        if figures is None:
            problems.append(f"{printable(entry.name)} is not in the baseline.")
            continue
        limits = figures.limits(tolerances)
        with _inspect(entry, rules) as run:
            findings = run.findings(limits)
        findings = remedies.added_to(findings, entry, limits)
        explained = [_with_baseline(each, figures, tolerances) for each in findings]
        if figures.is_simulated and SIMULATED not in rules.allow:
            cause = "The baseline is a replay's, and no measurement."
            explained.append(Finding(None, [cause, to_allow(SIMULATED)]))
        problems += _paragraph(entry, len(entries), explained)
    return problems + [f"{printable(name)} is in the baseline, and was not run." for name in stored]


def store_baseline(runs: Runs, path: Path, rules: Rules) -> list[str]:
    """Write the baseline, or give the reasons why these runs cannot be one."""
    problems, figures = _as_baseline(runs, rules)
    if not problems:
        baselines.write(path, figures)
    return problems


def can_be_baseline(runs: Runs, rules: Rules) -> bool:
    problems, _ = _as_baseline(runs, rules)
    return not problems


def _as_baseline(runs: Runs, rules: Rules) -> tuple[list[str], dict[str, BaselineFigures]]:
    entries = _up_to_date(runs)
    problems, figures = _missing(runs, rules), {}
    for entry in entries:
        with _inspect(entry, rules) as run:
            figures[entry.name] = BaselineFigures.of(run)
            # A run that fails its own figures is not fully measured.
            limits = figures[entry.name].limits(baselines.tolerances_of(0))
            problems += _paragraph(entry, len(runs), run.findings(limits))
    return problems, figures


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


def _paragraph(entry: NamedRun, count: int, findings: Sequence[Finding]) -> list[str]:
    if not findings:
        return []
    is_named = count > 1 or entry.run.label or entry.run.meter.settings.name
    heading = [f"{printable(entry.name)}:"] if is_named else []
    heading += assumptions([entry.run.simulation], Words("en"))
    return [
        "\n".join(heading + ["- " + "\n  ".join(map(printable, each.lines)) for each in findings])
    ]
