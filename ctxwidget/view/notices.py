"""What the monitor missed or doubts, in words."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby

import msgspec

from ..core.encoding import printable
from ..core.meter import Meter
from ..core.notices import Subject
from ..core.records import Simulation
from .words import Words

# A thousand empty logs have one remedy, and must not push the figures off the screen.
_MOST_ALIKE = 5
_MOST_CALLS = 2


class Notice(msgspec.Struct, frozen=True):
    """Something that the monitor missed or doubts.

    Attributes:
        kind: A short name, such as "no_usage".
        count: How often it happened.
        message: The cause and the remedy.
        is_gap: Tokens may have been processed and not counted, so the bill is "at least".
    """

    kind: str
    count: int
    message: str
    is_gap: bool

    def __str__(self) -> str:
        return self.message


def notices_of(counts: Mapping[Subject, int], words: Words) -> tuple[Notice, ...]:
    """Gaps first, and otherwise in an order that saving and loading keep."""
    return tuple([_notice(*each, words) for each in _in_order(counts, words)])


def advice(counts: Mapping[Subject, int], words: Words) -> list[str]:
    """What a view says of these notices: each cause and its remedy."""
    lines = []
    for _, group in groupby(_in_order(counts, words), key=lambda each: each[0].cause):
        alike = list(group)
        lines += [_notice(*each, words).message for each in alike[:_MOST_ALIKE]]
        if len(alike) > _MOST_ALIKE:
            lines.append(words("hint.alike", n=len(alike) - _MOST_ALIKE))
    return lines


def advice_for(meter: Meter, words: Words) -> list[str]:
    """The same for one meter, after what it is waiting for or assumes. Hold its lock."""
    lines = assumptions([meter.ledger.simulation], words) + advice(meter.ledger.notices, words)
    if awaited := meter.awaited:
        cause, path = awaited
        lines.insert(0, printable(words(f"follow.{cause}", path=path)))
    return lines


def assumptions(marks: Iterable[Simulation | None], words: Words) -> list[str]:
    """If any run is a replay, the calls that made them and what they assume."""
    simulations = [each for each in marks if each is not None]
    if not simulations:
        return []
    calls = list(dict.fromkeys(each.call for each in simulations))
    named = words("text.comma").join(calls[:_MOST_CALLS])
    if len(calls) > _MOST_CALLS:
        named = words("simulation.more", calls=named, n=len(calls) - _MOST_CALLS)
    lines = [words("simulation.of", calls=named, assumption=words("simulation.assumption"))]
    if any(each.has_measured for each in simulations):
        lines.append(words("simulation.mixed"))
    return list(map(printable, lines))


def _in_order(counts: Mapping[Subject, int], words: Words) -> list[tuple[Subject, int]]:
    merged: Counter[Subject] = Counter()
    for subject, count in counts.items():
        is_worded = f"notice.{subject.cause}" in words.labels
        merged[subject if is_worded else subject._replace(cause=subject.kind)] += count
    ordered = sorted(merged, key=lambda each: (not each.is_gap, each.kind, each.cause, each.about))
    return [(subject, merged[subject]) for subject in ordered]


def _notice(subject: Subject, count: int, words: Words) -> Notice:
    key = f"notice.{subject.cause}"
    key = key if key in words.labels else "notice.other"
    message = words(key, n=count, about=subject.about, kind=subject.kind)
    return Notice(subject.kind, count, printable(message), subject.is_gap)
