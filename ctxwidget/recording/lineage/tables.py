"""Keeping a prompt in its conversation's table of items, and reading one back."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import NamedTuple

from ...core.contents import Contents, ItemTable
from ...prompts.alignment import align
from ...prompts.items import Items

# A timestamp or a cleared result at each step would add a range at each step, to every request.
_MOST_RANGES = 64
_JOINED_AT_ONCE = 8
_LEAST_GROWTH = 4


class Slice(NamedTuple):
    """So many items of a prompt, in a row in the table from `position` on, or not there yet."""

    length: int
    position: int | None


def read(table: ItemTable, contents: Contents | None) -> Items:
    ids = table.call_ids() if contents else {}
    positions = [*contents.positions()] if contents else []
    items = Items.of(table[at]._replace(call_id=ids.get(at, "")) for at in positions)
    items.lengths = array("I", (table.length(at) or 0 for at in positions))
    return items


def pack(
    table: ItemTable,
    items: Items,
    old_items: Items,
    old: Contents | None,
    *,
    is_whole: bool,
    cache_marks: tuple[int, ...],
    is_sent: bool = False,
) -> Contents:
    """Describe `items`, using what the request before them (`old`) has put in the table."""
    old_ranges = old.ranges if old else ()
    slices = tidy(_slices(items, old_items, old_ranges))
    new, ranges, lengths = [], list[int](), array("I")
    start, free = 0, len(table)
    for length, position in slices:
        if position is None:
            new.append(items.rows(start, start + length))
            if is_sent:
                lengths += items.lengths[start : start + length]
            position, free = free, free + length
        if ranges and ranges[-1] == position:
            ranges[-1] += length
        else:
            ranges += (position, position + length)
        start += length
    # Most bounds are those of the request before, and need no new integer object each.
    shared = {bound: bound for bound in old_ranges}
    ranges = [shared.get(bound, bound) for bound in ranges]
    return table.pack(
        chain.from_iterable(new),
        ranges,
        is_whole=is_whole,
        cache_marks=cache_marks,
        lengths=lengths,
    )


def _slices(items: Items, old_items: Items, ranges: tuple[int, ...]) -> Iterator[Slice]:
    positions = ranges[::2]
    lengths = (stop - start for start, stop in zip(positions, ranges[1::2], strict=True))
    bounds = list(accumulate(lengths, initial=0))
    for _, length, source in align(items.digests, old_items.digests):
        if source is None:
            yield Slice(length, None)
            continue
        stop = source + length
        while source < stop:
            at = bisect_right(bounds, source) - 1
            end = min(stop, bounds[at + 1])
            yield Slice(end - source, positions[at] + source - bounds[at])
            source = end


def tidy(slices: Iterable[Slice]) -> list[Slice]:
    """Few slices: a stretch of them is written to the table again, as one.

    That is done only where it makes each several times longer, so no item is written often.
    """
    joined: list[Slice] = []
    for piece in slices:
        joined.append(piece)
        while len(joined) >= _JOINED_AT_ONCE:
            lengths = [each.length for each in joined[-_JOINED_AT_ONCE:]]
            if sum(lengths) < max(lengths) * _LEAST_GROWTH:
                break
            joined[-_JOINED_AT_ONCE:] = [Slice(sum(lengths), None)]
    return (
        joined
        if len(joined) <= _MOST_RANGES
        else [Slice(sum(each.length for each in joined), None)]
    )
