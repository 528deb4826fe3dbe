"""The parts into which a prompt is split."""

from typing import Literal, NamedTuple, get_args

import msgspec

from ..core.contents import Item, ItemKind

Kind = Literal[ItemKind, "unattributed"]
KINDS: tuple[Kind, ...] = get_args(Kind)
# What a request sends ahead of the conversation itself.
PREAMBLE: frozenset[Kind] = frozenset({"system", "tools"})

Direction = Literal["added", "dropped"]
PartKey = tuple[Kind, str | None]
PartSizes = dict[PartKey, int]
UNATTRIBUTED: PartKey = ("unattributed", None)
REASONING: PartKey = ("reasoning", None)


def part_key(kind: Kind, tool: str | None) -> PartKey:
    """Results are told apart by tool; definitions and calls are not."""
    return kind, tool if kind == "tool_result" else None


def part_of(item: Item) -> PartKey:
    return part_key(item.kind, item.tool)


class Part(NamedTuple):
    kind: Kind
    tool: str | None
    tokens: int


class Split(msgspec.Struct, frozen=True):
    """One prompt by part, largest first. The parts are estimates and add up to `prompt`.

    `is_stated` says that they rest on a harness's own breakdown.
    """

    prompt: int
    parts: tuple[Part, ...]
    is_stated: bool = False

    @property
    def culprit(self) -> Part | None:
        """The largest part that has a name."""
        return next((part for part in self.parts if part.kind != "unattributed"), None)

    def share(self, part: Part) -> float:
        return part.tokens / self.prompt


class Change(NamedTuple):
    """Items of one part that entered or left the prompt."""

    change: Direction
    kind: Kind
    tool: str | None
    items: int
    tokens: int


class HeldItem(NamedTuple):
    """An item in the window, at `position` in its conversation's table.

    `since` is the seq of the request that it was first measured in.
    """

    kind: Kind
    tool: str | None
    tokens: int
    since: int
    position: int
