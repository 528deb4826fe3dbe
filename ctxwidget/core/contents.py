"""What a prompt is made of, as kinds, sizes and hashes. No text is kept.

A conversation has one table with each item once. A request holds the items that it added to the
table and the ranges of the table that make up its prompt, so a long history costs nothing again.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import msgspec

ItemKind = Literal[
    "system", "tools", "user", "assistant", "reasoning", "tool_call", "tool_result", "media",
    "summary",
]  # fmt: skip
_KINDS: tuple[ItemKind, ...] = get_args(ItemKind)
_KIND_CODES = {kind: code for code, kind in enumerate(_KINDS)}
_PACKED = struct.Struct("<BIIq")


# An `Item`, or the plain tuple of its fields, which is several times quicker to make.
ItemFields = tuple[ItemKind, int, str | None, int]


class Item(NamedTuple):
    """One block of a prompt.

    `size` is an estimate in tokens, `tool` the tool that is defined, called or answered, and
    `digest` a signed 64-bit hash of the content, or 0 where the content was not seen.
    """

    kind: ItemKind
    size: int
    tool: str | None = None
    digest: int = 0


class Contents(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One request's prompt. `ranges` is start, stop, start, stop… in its conversation's table.

    `is_whole` tells a request body from a harness's rows, which leave out system prompt and tools.
    """

    ranges: tuple[int, ...]
    added: bytes = b""
    new_tools: tuple[str, ...] = ()
    is_whole: bool = False

    def positions(self) -> Iterator[int]:
        for start, stop in zip(self.ranges[::2], self.ranges[1::2], strict=True):
            yield from range(start, stop)


class ItemTable:
    """Every item that a conversation has held, in the order of first appearance."""

    __slots__ = ("_packed", "_tool_codes", "_tools", "size")

    def __init__(self) -> None:
        self.size = 0
        self._packed = bytearray()
        self._tools: list[str | None] = [None]
        self._tool_codes: dict[str | None, int] = {None: 0}

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, position: int) -> Item:
        kind, size, tool, digest = _PACKED.unpack_from(self._packed, position * _PACKED.size)
        return Item(_KINDS[kind], size, self._tools[tool], digest)

    def pack(self, new: Iterable[ItemFields], ranges: Sequence[int], *, is_whole: bool) -> Contents:
        """Describe a prompt. `ranges` counts `new` as if it were already at the table's end."""
        codes, pack = self._tool_codes, _PACKED.pack
        new_codes: dict[str, int] = {}
        packed = []
        for kind, size, tool, digest in new:
            if tool is None or tool in codes:
                code = codes[tool]
            else:
                code = new_codes.setdefault(tool, len(self._tools) + len(new_codes))
            packed.append(pack(_KIND_CODES[kind], size, code, digest))
        return Contents(tuple(ranges), b"".join(packed), tuple(new_codes), is_whole)

    def add(self, new: Sequence[ItemFields], start: int) -> Contents | None:
        """`pack` and `extend` in one, for a harness's prompt that is all items from `start` on."""
        codes, pack, packed = self._tool_codes, _PACKED.pack, []
        new_tools: list[str] = []
        for kind, size, tool, digest in new:
            if tool not in codes and tool is not None:
                codes[tool] = len(self._tools)
                self._tools.append(tool)
                new_tools.append(tool)
            packed.append(pack(_KIND_CODES[kind], size, codes[tool], digest))
        added = b"".join(packed)
        self._packed += added
        self.size = stop = self.size + len(packed)
        return Contents((start, stop), added, tuple(new_tools)) if start < stop else None

    def check(self, contents: Contents) -> None:
        """Raise a `ValueError` if `contents`, which a file gave, cannot extend this table."""
        added, ranges = contents.added, contents.ranges
        count, remainder = divmod(len(added), _PACKED.size)
        size, tools = len(self) + count, len(self._tools) + len(contents.new_tools)
        if remainder or len(ranges) % 2:
            raise ValueError("its contents are cut short")
        for kind, _, tool, _ in _PACKED.iter_unpack(added):
            if kind >= len(_KINDS) or tool >= tools:
                raise ValueError("its contents name an unknown kind or tool")
        for at in range(0, len(ranges), 2):
            if not 0 <= ranges[at] <= ranges[at + 1] <= size:
                raise ValueError("its contents are not in its conversation")

    def extend(self, contents: Contents) -> None:
        self._packed += contents.added
        self.size = len(self._packed) // _PACKED.size
        for tool in contents.new_tools:
            self._tool_codes[tool] = len(self._tools)
            self._tools.append(tool)
