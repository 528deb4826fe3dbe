"""Runs sorted by the value of a parameter."""

from collections.abc import Sequence

import msgspec

from ...core.encoding import printable
from ...core.settings import Parameter
from ...view.words import Words
from ..members import NamedRun
from ..run_set import REPLAY
from ..tables import parameter_names
from .parameters import column_of

# A parameter with more values than this, such as a seed or a task's id, is not offered unasked.
MOST_GROUPS = 24
UNGROUPED, FOLDER, MODEL = "", "folder", "model"
TASK = "task"
# These tell a sweep's runs apart, and are seldom what it compares.
_OF_ONE_RUN = (TASK, "epoch", "score")


class RunGroup(msgspec.Struct):
    """The positions of runs. `label` is `None` for the rest.

    Replays share no group with measured runs, so that no median is of both.
    """

    label: str | None
    members: list[int]
    is_simulated: bool


class Grouping(msgspec.Struct):
    key: str
    groups: list[RunGroup]


def groupings(entries: Sequence[NamedRun], wanted: str | None) -> list[Grouping]:
    """Each grouping worth offering, the default first, and the one that is `wanted`."""
    found = []
    for key in dict.fromkeys([*_keys(entries), UNGROUPED]):
        members = _members(entries, key)
        if 1 < len(members) <= MOST_GROUPS or key in (wanted, UNGROUPED):
            groups = [
                RunGroup(label, own, is_simulated)
                for label, positions in members.items()
                for is_simulated in (False, True)
                if (
                    own := [
                        at for at in positions if entries[at].summary.is_simulated == is_simulated
                    ]
                )
            ]
            if key == REPLAY:
                groups.sort(key=lambda group: group.is_simulated)
            found.append(Grouping(key, groups))
    # A few runs with no parameters are best told apart by name, and many by model.
    is_few = len(entries) <= MOST_GROUPS and MODEL not in parameter_names(entries)
    return sorted(found, key=lambda each: (each.key in _OF_ONE_RUN, is_few and each.key == MODEL))


def chosen(offered: Sequence[Grouping], wanted: str | None) -> Grouping:
    return next((each for each in offered if each.key == wanted), offered[0])


def key_problem(entries: Sequence[NamedRun], key: str | None, words: Words) -> list[str]:
    """A sentence if no run has this key. While there is none, those to come may have any."""
    if not entries or not key or key in _keys(entries):
        return []
    known = ", ".join(_keys(entries))
    return [printable(words("compare.no_key", key=repr(key), known=known))]


def check_key(entries: Sequence[NamedRun], key: str | None) -> None:
    for problem in key_problem(entries, key, Words("en", "compare")):
        raise ValueError(problem[0].lower() + problem[1:].removesuffix("."))


def folder_of(entry: NamedRun) -> str | None:
    if entry.run.path is None:
        return None
    return entry.name.rpartition("/")[0] or printable(entry.run.path.absolute().parent.name)


def value_of(entry: NamedRun, key: str) -> Parameter:
    """A parameter, or else the folder or the model. nan is no value."""
    value = entry.params[key] if key in entry.params else _built_in(entry, key)
    return value if value == value else None


def _keys(entries: Sequence[NamedRun]) -> list[str]:
    return list(dict.fromkeys([*parameter_names(entries), FOLDER, MODEL]))


def _members(entries: Sequence[NamedRun], key: str) -> dict[str | None, list[int]]:
    """Numbers by size; text as it came, so that a new group takes no other's colour."""
    if key == UNGROUPED and len(entries) > MOST_GROUPS:
        return {None: list(range(len(entries)))}
    column = column_of(entries, key)
    members: dict[str | None, list[int]] = {}
    for position, (entry, place) in enumerate(zip(entries, column.places, strict=True)):
        is_built_in = place is None or key == UNGROUPED
        label = _built_in(entry, key) if is_built_in else column.values[place or 0][1]
        members.setdefault(label, []).append(position)
    numbers = [text for kind, text in column.values if kind == "number" and text in members]
    labels = sorted(dict.fromkeys([*numbers, *members]), key=lambda label: label is None)
    return {label: members[label] for label in labels}


def _built_in(entry: NamedRun, key: str) -> str | None:
    if key == FOLDER:
        return folder_of(entry)
    return {UNGROUPED: entry.name, MODEL: entry.summary.model}.get(key)
