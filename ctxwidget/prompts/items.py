"""A prompt's items in columns, which are small to keep and quick to copy and compare."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Self, get_args

from ..core.contents import Item, ItemKind
from . import digests

KINDS: tuple[ItemKind, ...] = get_args(ItemKind)
CODES = {kind: code for code, kind in enumerate(KINDS)}
SYSTEM, TOOLS, USER, ASSISTANT, REASONING, TOOL_CALL, TOOL_RESULT, MEDIA, SUMMARY = range(9)
_PREAMBLE = bytes((SYSTEM, TOOLS))
_IS_DIALOGUE = bytes(kind not in _PREAMBLE for kind in range(256))
_MOST_PARALLEL_CALLS = 512


class Items:
    """`kinds` holds positions in `KINDS`; the other columns are the other fields of an `Item`.

    `lengths` has the bytes that were sent for each. Baselines store them, so unlike `sizes` they
    must stay the same from release to release.
    """

    __slots__ = ("call_ids", "digests", "kinds", "lengths", "sizes", "tools")

    def __init__(self) -> None:
        self.kinds = bytearray()
        self.sizes = array("I")
        self.lengths = array("I")
        self.tools: list[str | None] = []
        self.digests = array("q")
        self.call_ids: list[str] = []

    @classmethod
    def of(cls, rows: Iterable[Item]) -> Self:
        items = cls()
        for kind, size, tool, digest, call_id in rows:
            items.add(CODES[kind], size, tool, digest, call_id)
        return items

    def __len__(self) -> int:
        return len(self.kinds)

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Item]:
        part = slice(start, stop)
        kinds = map(KINDS.__getitem__, self.kinds[part])
        others = (self.sizes, self.tools, self.digests, self.call_ids)
        return map(Item, kinds, *(column[part] for column in others))

    def add(
        self,
        kind: int,
        size: int,
        tool: str | None,
        digest: int,
        call_id: str = "",
        length: int = 0,
    ) -> None:
        self.kinds.append(kind)
        self.sizes.append(size)
        self.tools.append(tool)
        self.digests.append(digest)
        self.call_ids.append(call_id)
        self.lengths.append(length)

    def extend(self, other: "Items", start: int = 0, stop: int | None = None) -> Self:
        self.kinds += other.kinds[start:stop]
        self.sizes += other.sizes[start:stop]
        self.tools += other.tools[start:stop]
        self.digests += other.digests[start:stop]
        self.call_ids += other.call_ids[start:stop]
        self.lengths += other.lengths[start:stop]
        return self

    @property
    def preamble_length(self) -> int:
        """How many tool definitions and system texts come before all else."""
        return len(self.kinds) - len(self.kinds.lstrip(_PREAMBLE))

    def dialogue(self) -> "Items":
        """All but tool definitions and system texts, wherever those stand."""
        start = self.preamble_length
        if all(self.kinds.find(kind, start) < 0 for kind in _PREAMBLE):
            return Items().extend(self, start)
        is_kept = self.kinds.translate(_IS_DIALOGUE)
        kept = Items()
        kept.kinds.extend(compress(self.kinds, is_kept))
        kept.sizes.extend(compress(self.sizes, is_kept))
        kept.tools.extend(compress(self.tools, is_kept))
        kept.digests.extend(compress(self.digests, is_kept))
        kept.call_ids.extend(compress(self.call_ids, is_kept))
        kept.lengths.extend(compress(self.lengths, is_kept))
        return kept

    def called_tool(self, result_digest: int, before: int) -> str | None:
        """The tool of the latest call before `before` that has the result's id."""
        wanted = digests.tag(result_digest)
        for _ in range(_MOST_PARALLEL_CALLS):
            before = self.kinds.rfind(TOOL_CALL, 0, before)
            if before < 0:
                break
            if digests.tag(self.digests[before]) == wanted:
                return self.tools[before]
        return None

    def since_server_summary(self) -> "Items":
        """Without the dialogue that the server's latest summary stands in for."""
        at = len(self)
        while (at := self.kinds.rfind(SUMMARY, 0, at)) >= 0:
            if digests.is_flagged(self.digests[at]):
                return Items().extend(self, 0, self.preamble_length).extend(self, at)
        return self
