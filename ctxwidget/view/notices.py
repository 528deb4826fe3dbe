"""What the monitor missed or doubts, in words."""

from collections import Counter
from collections.abc import Mapping

import msgspec

from ..core.notices import Subject
from .words import Words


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
    merged: Counter[Subject] = Counter()
    for subject, count in counts.items():
        is_worded = f"notice.{subject.cause}" in words.labels
        merged[subject if is_worded else subject._replace(cause=subject.kind)] += count
    ordered = sorted(merged, key=lambda subject: (not subject.is_gap, subject))
    return tuple(_notice(subject, merged[subject], words) for subject in ordered)


def _notice(subject: Subject, count: int, words: Words) -> Notice:
    key = f"notice.{subject.cause}"
    key = key if key in words.labels else "notice.other"
    message = words(key, n=count, about=subject.about, kind=subject.kind)
    return Notice(subject.kind, count, message, subject.is_gap)
