"""A row for each group: its means, their intervals, and what they leave out."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from ...core.browser import require_pandas
from ...core.encoding import spelled_out
from ...view.words import Words
from ..members import NamedRun
from ..run_set import REPLAY, RunSet
from ..tables import TypedTable, parameter_column
from ..text import assumed, unread_files
from .groups import FIGURES, Group, Keys, Study, identity, lacking
from .intervals import FEWEST_TASKS, Estimate

_ENDS = ("", "_low", "_high")
_MEANS = {
    "runs": "Int64",
    "tasks": "Int64",
    **{figure + end: "Float64" for figure in FIGURES for end in _ENDS},
    "overhead_cost": "Float64",
}
_DIFFERENCES = {
    "is_baseline": "boolean",
    "pairs": "Int64",
    **{f"{figure}_diff{end}": "Float64" for figure in FIGURES for end in _ENDS},
}
_MARKS = {
    **dict.fromkeys(("no_score", "no_price", "with_gap"), "Int64"),
    **dict.fromkeys(("is_upper_bound", "is_complete", "is_simulated"), "boolean"),
    "notices": "string",
}


def groups_table(runs: RunSet, by: Keys, pair: Keys, baseline: object, seed: int) -> TypedTable:
    study, words = Study(runs.entries(), by, pair, seed), Words("en", "compare")
    is_paired = pair is not None or baseline is not ...
    base = _baseline(study, baseline) if is_paired and study.groups else None
    figures = _MEANS | (_DIFFERENCES if is_paired else {}) | _MARKS

    labels = {key: [each.values[at] for each in study.groups] for at, key in enumerate(study.by)}
    if any(each.replay for each in study.groups):
        labels[REPLAY] = [each.replay for each in study.groups]
    columns: dict[str, str] = {}
    cells = []
    for key, values in labels.items():
        column, dtype, typed = parameter_column(key, values, {*figures, *columns})
        columns[column] = dtype
        cells.append(typed)

    rows = []
    for at, group in enumerate(study.groups):
        notices = unread_files(runs, words) + assumed(group.runs, words)
        notices += omissions(study, group.runs, FIGURES, words)
        row = _means(study, group.runs)
        if base:
            row += _differences(study, group, base, notices, words)
        row += _marks(group, has_unread=bool(runs.unread_logs))
        rows.append((*(each[at] for each in cells), *row, " ".join(notices) or None))
    return TypedTable(columns | figures, rows)


def omissions(
    study: Study, runs: Sequence[NamedRun], figures: Sequence[str], words: Words
) -> Iterator[str]:
    """A sentence for each thing that these runs' means leave out, or cannot vouch for."""
    counts = {f"no_{figure}": lacking(runs, figure) for figure in figures} | {
        "gap": sum(not run.summary.is_complete for run in runs),
        "bound": "peak_context" in figures and sum(run.summary.is_upper_bound for run in runs),
        "inherited": sum(run.summary.inherited > 0 for run in runs),
        "no_task": sum(study.task_of(run) is None for run in runs),
    }
    for cause, count in counts.items():
        if count:
            yield words(f"results.{cause}", count=count, n=len(runs))
    for reducer in dict.fromkeys(run.params.get("epochs_reducer") for run in runs):
        if reducer:
            yield words("results.reducer", name=spelled_out(str(reducer)))
    # Most evals number their samples from 1.
    if len({(study.task_of(run) or run.name, run.params.get("eval")) for run in runs}) > len(
        study.tasks(runs)
    ):
        yield words("results.evals")
    if any(0 < len(study.by_task(runs, figure)) < FEWEST_TASKS for figure in figures):
        yield words("results.few_tasks", n=FEWEST_TASKS)


def _means(study: Study, runs: Sequence[NamedRun]) -> list[Any]:
    overhead = [*study.by_task(runs, "overhead_cost").values()]
    return [
        len(runs),
        len(study.tasks(runs)),
        *(cell for figure in FIGURES for cell in study.mean(runs, figure)),
        None if lacking(runs, "overhead_cost") else fmean(overhead),
    ]


def _differences(
    study: Study, group: Group, base: Group, notices: list[str], words: Words
) -> list[Any]:
    """It adds to `notices` what the pairs leave out."""
    if group is base:
        return [True, None, *Estimate() * len(FIGURES)]
    ours, theirs = study.tasks(group.runs), study.tasks(base.runs)
    pairs = len(ours & theirs)
    if unpaired := len(ours ^ theirs):
        notices.append(words("results.unpaired", n=unpaired))
    if not all(run.summary.is_complete for run in base.runs):
        notices.append(words("results.baseline_gap"))
    row: list[Any] = [False, pairs]
    for figure in FIGURES:
        differences = study.differences(group, base, figure)
        if 0 < len(differences) < pairs:
            notices.append(words("results.some_pairs", key=figure, count=len(differences), n=pairs))
        row += study.mean_difference(differences, figure)
    return row


def _marks(group: Group, *, has_unread: bool) -> list[Any]:
    with_gap = sum(not run.summary.is_complete for run in group.runs)
    return [
        lacking(group.runs, "score"),
        lacking(group.runs, "cost"),
        with_gap,
        any(run.summary.is_upper_bound for run in group.runs),
        not (with_gap or has_unread),
        group.replay is not None,
    ]


def _baseline(study: Study, wanted: object) -> Group:
    """The first group with these values, which is the measured one if there is one."""
    if shared := set(study.by) & set(study.task_keys):
        raise ValueError(f"groups by {shared.pop()!r} share no task, so they cannot be paired")
    if not any(study.task_of(run) for group in study.groups for run in group.runs):
        raise ValueError(
            f"no run has a value for {' and '.join(map(repr, study.task_keys))}; "
            "name the parameter that tells which task a run was with pair="
        )
    if wanted is ...:
        return study.groups[0]
    require_pandas()
    import pandas as pd

    given: Sequence[Any] = wanted if isinstance(wanted, tuple | list) else [wanted]
    # The table itself shows a parameter that is not set as <NA>.
    values = [None if pd.isna(each) is True else each for each in given]
    for group in study.groups:
        if [*map(identity, group.values)] == [*map(identity, values)]:
            return group
    if not study.by:
        raise ValueError("a baseline is one of the groups, so it needs by=")
    known = dict.fromkeys(
        repr(each.values if len(study.by) > 1 else each.values[0]) for each in study.groups
    )
    raise ValueError(f"no group is {wanted!r}; the baseline is one of {', '.join(known)}")
