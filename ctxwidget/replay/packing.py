"""Writing a replay's prompts as records hold them."""

from collections.abc import Iterator
from itertools import accumulate

from ..analysis.trace import Item
from ..core.contents import Contents, ItemFields, ItemTable
from ..prompts import digests
from ..recording.lineage.tables import Slice, tidy


class Packer:
    """Keeps the prompts in a table of items, which leaves out what is unattributed."""

    def __init__(self) -> None:
        self._table = ItemTable()
        self._preamble: tuple[Item, ...] = ()
        self._preamble_span = (0, 0)
        self._seen: list[Item] = []
        # How many of the history's first 0, 1, 2… items are seen.
        self._counts = [0]
        self._slices: list[Slice] = []
        self._changed_from = 0

    def note_change(self, start: int) -> None:
        self._changed_from = min(self._changed_from, start)

    def pack(
        self,
        preamble: tuple[Item, ...],
        history: list[Item],
        marks: dict[int, int],
        is_whole: bool,
    ) -> Contents:
        new: list[Item] = []
        free = len(self._table)
        if preamble is not self._preamble:
            stated = [item for item in preamble if item.kind != "unattributed"]
            if stated != [item for item in self._preamble if item.kind != "unattributed"]:
                new, self._preamble_span = stated, (free, free + len(stated))
            self._preamble = preamble
        first, last = self._preamble_span
        ranges = [first, last] if last > first else []
        slices, at = list[Slice](), 0
        for length, position in tidy(self._follow(history)):
            if position is None:
                position = free + len(new)
                new += self._seen[at : at + length]
            if slices and ranges[-1] == position:
                slices[-1] = Slice(slices[-1].length + length, slices[-1].position)
            else:
                slices.append(Slice(length, position))
            if ranges and ranges[-1] == position:
                ranges[-1] += length
            else:
                ranges += (position, position + length)
            at += length
        self._slices = slices
        counted: list[int] = []
        for boundary, seconds in marks.items():
            beyond = boundary - len(preamble)
            counted += (
                max(last - first + (self._counts[beyond] if beyond > 0 else beyond), 0),
                seconds,
            )
        contents = self._table.pack(
            map(_fields, new), ranges, is_whole=is_whole, cache_marks=tuple(counted)
        )
        self._table.extend(contents)
        return contents

    def _follow(self, history: list[Item]) -> Iterator[Slice]:
        start, self._changed_from = self._changed_from, len(history)
        kept, tail = self._counts[start], history[start:]
        flags = [item.kind != "unattributed" for item in tail]
        self._counts[start:] = accumulate(flags, initial=kept)
        self._seen[kept:] = [item for item, is_seen in zip(tail, flags, strict=True) if is_seen]
        new = len(self._seen) - kept
        for length, position in self._slices:
            if kept:
                yield Slice(min(length, kept), position)
            kept -= min(length, kept)
        if new:
            yield Slice(new, None)


def _fields(item: Item) -> ItemFields:
    # The digest keeps an item known when it is written to the table again, and its copies alike.
    digest = digests.with_content(item.key, item.content or item.key)
    return item.kind, min(item.estimate, 2**32 - 1), item.tool, digest, item.call_id or ""  # type: ignore[return-value]
