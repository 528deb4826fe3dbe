"""Runs sorted by the value of a parameter."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

import msgspec

from ...core.encoding import printable
from ...core.settings import Parameter
from ..members import NamedRun
from ..tables import parameter_names

# A parameter with more values than this, such as a seed or a task's id, is not offered unasked.
MOST_GROUPS = 24
UNGROUPED, FOLDER, MODEL = "", "folder", "model"


class RunGroup(msgspec.Struct):
    """Positions of runs, and the medians of their known figures. `label` is `None` for the rest."""

    label: str | None
    members: list[int]
    peak: float | None
    billed: float | None
    cost: float | None
    is_complete: bool


class Grouping(msgspec.Struct):
    key: str
    groups: list[RunGroup]


def groupings(entries: Sequence[NamedRun], wanted: str | None) -> list[Grouping]:
    """Each grouping worth offering, the default first, and the one that is `wanted`."""
    found = []
    for key in dict.fromkeys(
        [*parameter_names(entries), FOLDER, MODEL, UNGROUPED, wanted or UNGROUPED]
    ):
        members = _members(entries, key)
        if 1 < len(members) <= MOST_GROUPS or key in (wanted, UNGROUPED):
            groups = [_group(entries, label, positions) for label, positions in members.items()]
            found.append(Grouping(key, groups))
    # A few runs with no parameters are best told apart by name, and many by model.
    is_few = len(entries) <= MOST_GROUPS and MODEL not in parameter_names(entries)
    return sorted(found, key=lambda each: is_few and each.key == MODEL)


def chosen(offered: Sequence[Grouping], wanted: str | None) -> Grouping:
    return next((each for each in offered if each.key == wanted), offered[0])


def check_key(entries: Sequence[NamedRun], key: str | None) -> None:
    """Runs that are still to come may have any parameter."""
    names = dict.fromkeys([*parameter_names(entries), FOLDER, MODEL])
    if entries and key and key not in names:
        known = printable(", ".join(names))
        raise ValueError(f"no run has the parameter {key!r}; group by one of {known}")


def _members(entries: Sequence[NamedRun], key: str) -> dict[str | None, list[int]]:
    if key == UNGROUPED and len(entries) > MOST_GROUPS:
        return {None: list(range(len(entries)))}
    values = [_value(entry, key) for entry in entries]
    members: dict[str | None, list[int]] = {}
    for position, value in enumerate(values):
        members.setdefault(None if value is None else str(value), []).append(position)
    return dict(sorted(members.items(), key=lambda group: _rank(values[group[1][0]])))


def _value(entry: NamedRun, key: str) -> Parameter:
    if key == UNGROUPED:
        return entry.name
    if key in entry.params:
        return entry.params[key]
    if key == FOLDER and entry.run.path:
        return entry.name.rpartition("/")[0] or printable(entry.run.path.absolute().parent.name)
    return entry.summary.model if key == MODEL else None


def _rank(value: Parameter) -> tuple[int, float]:
    """Numbers by size; text as it came, so that a new group takes no other's colour."""
    if isinstance(value, int | float) and value == value:
        return 0, value
    return 1 if value is not None else 2, math.inf


def _group(entries: Sequence[NamedRun], label: str | None, positions: list[int]) -> RunGroup:
    runs = [entries[position].summary for position in positions]
    return RunGroup(
        label,
        positions,
        peak=_median(run.peak_context for run in runs),
        billed=_median(run.billed for run in runs),
        cost=_median(run.cost for run in runs),
        is_complete=False not in [run.is_complete for run in runs],
    )


def _median(figures: Iterable[float | None]) -> float | None:
    known = [each for each in figures if each is not None]
    return median(known) if known else None
