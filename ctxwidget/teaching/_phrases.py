"""Sentences as a frame carries them: a label's key and its values, for either side to word."""

import msgspec

from ..core.meter import Meter
from ..view.words import Words
from ._replay import Stop


class Phrase(msgspec.Struct, frozen=True, array_like=True):
    key: str
    values: dict[str, str | int] = {}

    def worded(self, words: Words) -> str:
        return words(self.key, **self.values)


def phrase(key: str, /, **values: str | int) -> Phrase:
    return Phrase(key, values)


def role_of(meter: Meter, stop: Stop) -> str:
    """Whose request it is ("main", "summary", "subagent" or "other"), or the kind of cut."""
    if stop.request is None:
        return str(stop.cut)
    history = meter.ledger.histories[stop.request.conversation]
    if history is meter.ledger.main:
        return "summary" if stop.request.kind == "summary" else "main"
    return "other" if history.declaration.parent is None else "subagent"


def title_of(meter: Meter, stop: Stop) -> Phrase:
    key = f"stop.{role_of(meter, stop)}"
    if stop.request is None:
        return phrase(key)
    name = meter.ledger.histories[stop.request.conversation].declaration.name
    return phrase(key, number=meter.ledger.number_of(stop.request.seq), name=name)


def times(ratio: float) -> str:
    """A ratio with the digits that matter: 1.04, 2.8, 31."""
    return f"{ratio:,.{2 if 0.9 < ratio < 1.1 else 1 if ratio < 9.95 else 0}f}"
