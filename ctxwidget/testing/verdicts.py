"""What is wrong with a set of runs, as text. The assertions and the command both say it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.encoding import printable
from ..runs.collection import Runs
from ..runs.finding import describe_failure
from ..runs.members import NamedRun
from . import baselines
from .baselines import LIMIT_OF, BaselineFigures, Tolerance
from .inspection import Finding, Inspection
from .limits import Limits


def over_budget(runs: Runs, limits: Limits, *, subagents: bool = False) -> list[str]:
    """A paragraph for each run that is not within the limits."""
    problems = _missing(runs)
    for entry in runs._set.entries():
        with _inspect(entry, subagents) as run:
            problems += _paragraph(entry, len(runs), run.findings(limits))
    return problems


def over_baseline(
    runs: Runs, path: Path, tolerance: Tolerance, *, subagents: bool = False
) -> list[str]:
    """A paragraph for each run that has outgrown its baseline."""
    tolerances = baselines.tolerances_of(tolerance)
    if not path.exists():
        return [f"There is no baseline at {path}."]
    stored, entries = baselines.read(path), runs._set.entries()
    if len(stored) == len(entries) == 1:
        # A harness names each log afresh.
        stored = dict.fromkeys([entries[0].name], *stored.values())
    problems = _missing(runs)
    for entry in entries:
        figures = stored.pop(entry.name, None)
        if figures is None:
            problems.append(f"{entry.name} is not in the baseline.")
            continue
        with _inspect(entry, subagents) as run:
            findings = run.findings(figures.limits(tolerances))
        explained = [_with_baseline(each, figures, tolerances) for each in findings]
        problems += _paragraph(entry, len(entries), explained)
    return problems + [f"{name} is in the baseline, and was not run." for name in stored]


def store_baseline(runs: Runs, path: Path, *, subagents: bool = False) -> list[str]:
    """Write the baseline, or give the reasons why these runs cannot be one."""
    problems, figures = _missing(runs), {}
    for entry in runs._set.entries():
        with _inspect(entry, subagents) as run:
            figures[entry.name] = BaselineFigures.of(run)
            # A run that fails its own figures is not fully measured.
            limits = figures[entry.name].limits(baselines.tolerances_of(0))
            problems += _paragraph(entry, len(runs), run.findings(limits))
    if not problems:
        baselines.write(path, figures)
    return problems


@contextmanager
def _inspect(entry: NamedRun, subagents: bool) -> Iterator[Inspection]:
    with entry.run.meter.lock:
        yield Inspection(entry.run, subagents=subagents)


def _missing(runs: Runs) -> list[str]:
    unread = [f"Cannot read {describe_failure(*each)}" for each in runs.errors.items()]
    return unread if unread or len(runs) else ["No run was seen."]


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
    return ["\n".join(heading + ["- " + "\n  ".join(each.lines) for each in findings])]
