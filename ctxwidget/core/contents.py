"""What a prompt is made of, as kinds, sizes and hashes. No text is kept.

A conversation has one table with each item once. A request holds the items that it added to the
table and the ranges of the table that make up its prompt, so a long history costs nothing again.
"""

import struct
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Literal, NamedTuple, Self, get_args

import msgspec

ItemKind = Literal[
    "system", "tools", "user", "assistant", "reasoning", "tool_call", "tool_result", "media",
    "summary",
]  # fmt: skip
_KINDS: tuple[ItemKind, ...] = get_args(ItemKind)
_KIND_CODES = {kind: code for code, kind in enumerate(_KINDS)}
_PACKED = struct.Struct("<BIIq")
_LENGTH = struct.Struct("<I")
_NO_LENGTH = b"\xff" * _LENGTH.size
LONGEST_LABEL = 120
_Label = Annotated[str, msgspec.Meta(max_length=LONGEST_LABEL)]


# An `Item`, or the plain tuple of its fields, which is several times quicker to make.
ItemFields = tuple[ItemKind, int, str | None, int, str]


class Item(NamedTuple):
    """One block of a prompt.

    Attributes:
        size: An estimate in tokens.
        tool: The tool that is defined, called or answered.
        digest: A keyed 64-bit hash of the content, or 0 where the content was not seen.
        call_id: The id of the tool call that it is or answers, with no line break in it.
    """

    kind: ItemKind
    size: int
    tool: str | None = None
    digest: int = 0
    call_id: str = ""


class LabelledId(str):
    """A call's id on its way to the table, with the user's label. Other items pay for no field."""

    label: str

    def __new__(cls, call_id: str, label: str = "") -> Self:
        labelled = super().__new__(cls, call_id)
        labelled.label = label
        return labelled


class Contents(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One request's prompt. `ranges` is start, stop, start, stop… in its conversation's table.

    Attributes:
        added: The items that it adds to the table, packed.
        is_whole: It is from a request body. A harness's rows leave out system prompt and tools.
        call_ids: A line for each item in `added`, with that item's call id if it has one.
        cache_marks: Count, seconds, count, seconds…: the request asks for its first so many items
            to be cached for so long.
        labels: The id, digest and label of each added tool call that the user's function named.
        lengths: The exact bytes of each item in `added`, packed, if it is from a request body.
    """

    ranges: tuple[int, ...]
    added: bytes = b""
    new_tools: tuple[str, ...] = ()
    is_whole: bool = False
    call_ids: str = ""
    cache_marks: tuple[int, ...] = ()
    labels: tuple[tuple[str, int, _Label], ...] = ()
    lengths: bytes = b""

    def positions(self) -> Iterator[int]:
        for start, stop in zip(self.ranges[::2], self.ranges[1::2], strict=True):
            yield from range(start, stop)


class ItemTable:
    """Every item that a conversation has held, in the order of first appearance."""

    __slots__ = (
        "_call_ids", "_id_starts", "_lengths", "_packed", "_tool_codes", "_tools", "labels", "size",
    )  # fmt: skip

    def __init__(self) -> None:
        self.size = 0
        # By a call's id and digest, since some servers give no ids or the same at each step.
        self.labels: dict[tuple[str, int], str] = {}
        self._packed, self._lengths = bytearray(), bytearray()
        self._tools: list[str | None] = [None]
        self._tool_codes: dict[str | None, int] = {None: 0}
        # The requests' own `call_ids`, and the position at which each begins.
        self._call_ids: list[str] = []
        self._id_starts = array("I")

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, position: int) -> Item:
        """An item without its call id, which few readers need. `call_ids` has those."""
        kind, size, tool, digest = _PACKED.unpack_from(self._packed, position * _PACKED.size)
        return Item(_KINDS[kind], size, self._tools[tool], digest)

    def length(self, position: int) -> int | None:
        """The bytes that an item had in a request body. `None` if it is from a log or a replay."""
        packed = self._lengths[position * _LENGTH.size : (position + 1) * _LENGTH.size]
        return int.from_bytes(packed, "little") if packed and packed != _NO_LENGTH else None

    def call_ids(self) -> dict[int, str]:
        """By position, the id of each tool call and result."""
        return {
            position: call_id
            for start, lines in zip(self._id_starts, self._call_ids, strict=True)
            for position, call_id in enumerate(lines.split("\n"), start)
            if call_id
        }

    def pack(
        self,
        new: Iterable[ItemFields],
        ranges: Sequence[int],
        *,
        is_whole: bool = False,
        cache_marks: tuple[int, ...] = (),
        lengths: Iterable[int] = (),
    ) -> Contents:
        """Describe a prompt. `ranges` counts `new` as if it were already at the table's end."""
        codes, pack = self._tool_codes, _PACKED.pack
        new_codes: dict[str, int] = {}
        packed, call_ids, labels = [], [], []
        for kind, size, tool, digest, call_id in new:
            if tool is None or tool in codes:
                code = codes[tool]
            else:
                code = new_codes.setdefault(tool, len(self._tools) + len(new_codes))
            packed.append(pack(_KIND_CODES[kind], size, code, digest))
            call_ids.append(call_id)
            if type(call_id) is LabelledId and (call_id, digest) not in self.labels:
                labels.append((str(call_id), digest, call_id.label))
        lines = "\n".join(call_ids).rstrip("\n")
        return Contents(
            tuple(ranges), b"".join(packed), tuple(new_codes), is_whole, lines, cache_marks,
            tuple(labels), b"".join(map(_LENGTH.pack, lengths)),
        )  # fmt: skip

    def pack_edit(
        self, items: Sequence[ItemFields], earlier: tuple[int, ...], *, is_all: bool
    ) -> Contents:
        """A prompt that follows the one with the ranges `earlier`: those and `items`, or only
        `items`. What it shares with that one keeps its place in the table."""
        held: dict[int, list[int]] = {}
        for position in reversed([*Contents(earlier).positions()]) if is_all else ():
            held.setdefault(self[position].digest, []).append(position)
        new: list[ItemFields] = []
        places = []
        for item in items:
            if item[3] and (same := held.get(item[3])) and self[same[-1]].kind == item[0]:
                places.append(same.pop())
            else:
                places.append(self.size + len(new))
                new.append(item)
        kept, added = () if is_all else earlier, ranges_of(places)
        is_joined = bool(added) and kept[-1:] == added[:1]
        return self.pack(new, kept[:-1] + added[1:] if is_joined else kept + added)

    def check(self, contents: Contents) -> None:
        """Raise a `ValueError` if `contents`, which a file gave, cannot extend this table."""
        added, ranges = contents.added, contents.ranges
        count, remainder = divmod(len(added), _PACKED.size)
        size, tools = len(self) + count, len(self._tools) + len(contents.new_tools)
        if remainder or len(ranges) % 2 or len(contents.cache_marks) % 2:
            raise ValueError("its contents are cut short")
        if len(contents.lengths) not in (0, count * _LENGTH.size):
            raise ValueError("its contents do not have one length for each item")
        if contents.call_ids and contents.call_ids.count("\n") >= count:
            raise ValueError("its contents have more call ids than items")
        for kind, _, tool, _ in _PACKED.iter_unpack(added):
            if kind >= len(_KINDS) or tool >= tools:
                raise ValueError("its contents name an unknown kind or tool")
        for at in range(0, len(ranges), 2):
            if not 0 <= ranges[at] <= ranges[at + 1] <= size:
                raise ValueError("its contents are not in its conversation")

    def extend(self, contents: Contents) -> None:
        if contents.call_ids:
            self._call_ids.append(contents.call_ids)
            self._id_starts.append(self.size)
        for call_id, digest, label in contents.labels:
            self.labels[call_id, digest] = label
        if contents.lengths:
            self._lengths += _NO_LENGTH * (self.size - len(self._lengths) // _LENGTH.size)
            self._lengths += contents.lengths
        self._packed += contents.added
        self.size = len(self._packed) // _PACKED.size
        for tool in contents.new_tools:
            self._tool_codes[tool] = len(self._tools)
            self._tools.append(tool)


def ranges_of(places: Iterable[int]) -> tuple[int, ...]:
    ranges: list[int] = []
    for position in places:
        if ranges and ranges[-1] == position:
            ranges[-1] += 1
        else:
            ranges += (position, position + 1)
    return tuple(ranges)


def with_digests(contents: Contents, change: Callable[[int, int], int]) -> Contents:
    """The same prompt with each digest that was seen passed through `change(digest, kind)`."""
    items = _PACKED.iter_unpack(contents.added)
    added = (
        _PACKED.pack(kind, size, tool, digest and change(digest, kind))
        for kind, size, tool, digest in items
    )
    return msgspec.structs.replace(contents, added=b"".join(added))
