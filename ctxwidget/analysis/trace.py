"""A conversation as a list of items, and what each request changed in that list.

The profile and the replay both walk a trace. It holds changes and not prompts, so that a walk costs
no more than the run is long.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from ..core.records import Request
from .parts import Kind

REPLY: frozenset[Kind] = frozenset({"assistant", "reasoning", "tool_call"})


class Item(msgspec.Struct, frozen=True, eq=False, gc=False):
    """One block of a prompt.

    Attributes:
        kind: One of the kinds of `breakdown()`.
        tokens: Its size, as `breakdown()` estimates it.
        tool: The tool that is defined, called or answered.
        call_id: The id of the tool call that it is or answers.
        step: The number of its step: a reply of the model with what follows it. The tools, the
            system prompt and the task have 0.
        content: Equal for items with the same content, and 0 where that is not known.
        key: Equal for items that a cache takes for the same.
        slot: Tells it from every other item, and stays when a policy resizes it.
        estimate: Its size before any measurement.
    """

    kind: Kind
    tokens: int
    tool: str | None = None
    call_id: str | None = None
    step: int = 0
    content: int = 0
    key: int = 0
    slot: int = 0
    estimate: int = 0

    def __repr__(self) -> str:
        return (
            f"Item(kind={self.kind!r}, tokens={self.tokens}, tool={self.tool!r}, "
            f"call_id={self.call_id!r}, step={self.step})"
        )


class Mark(NamedTuple):
    """A cache mark, so many items before the end of the preamble or of the prompt, or after the
    start of the history. It keeps that place when a policy edits the prompt.
    """

    anchor: str
    offset: int
    seconds: int


class Edit(NamedTuple):
    """What a request changed in the history, which is all of a prompt after its preamble.

    Attributes:
        appended: What it added at the end.
        dropped: What it no longer holds.
        inserted: What it added elsewhere, by the slot of the item before, if there is one.
        first_slot: No item that it moved or dropped has a lower slot.
    """

    appended: Sequence[Item]
    dropped: Sequence[Item] = ()
    inserted: dict[int | None, list[Item]] = {}  # noqa: RUF012
    first_slot: int | None = None

    @property
    def entering(self) -> Sequence[Item]:
        if not self.inserted:
            return self.appended
        return [*chain.from_iterable(self.inserted.values()), *self.appended]

    def splice(self, history: Sequence[Item]) -> tuple[int, Sequence[Item]]:
        """Where it changes `history`, which a policy may have edited, and what follows there."""
        start = len(history)
        if self.first_slot is None:
            return start, self.appended
        while start and history[start - 1].slot >= self.first_slot:
            start -= 1
        gone = {item.slot for item in self.dropped}
        tail = list(self.inserted.get(None, ()))
        for item in history[start:]:
            if item.slot not in gone:
                tail += (item, *self.inserted.get(item.slot, ()))
        tail += self.appended
        same = _common_length(history[start:], tail)
        return start + same, tail[same:]


class Sent(NamedTuple):
    """One request that has a reading.

    Attributes:
        preamble: The tools, the system prompt, and what is unattributed from the start.
        undone: The edit that it would have made, had the history not been shortened. It is `None`
            for a request that then would not have been made, since it asked for a summary.
        history_tokens: The sum of its history's items.
        drift: What its measured size has beyond all its items. It may be negative.
    """

    request: Request
    preamble: tuple[Item, ...]
    edit: Edit
    undone: Edit | None
    history_tokens: int
    drift: int
    marks: tuple[Mark, ...]


class Trace(NamedTuple):
    """`is_seen` is false where only the prompts' sizes are known. Slots are below `slots`."""

    sent: list[Sent]
    is_seen: bool
    slots: int


def _common_length(first: Sequence[Item], second: Sequence[Item]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a is not b), min(len(first), len(second)))
