"""Keeping a prompt in its conversation's table of items, and reading one back."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple

from ...core.contents import Contents, ItemTable
from ...formats.outlines.alignment import align
from ...formats.outlines.items import Items

# A timestamp or a cleared result at each step would add a range at each step, to every request.
_MOST_RANGES = 12
_JOINED_AT_ONCE = 6


class _Span(NamedTuple):
    """So many items of a prompt, in a row in the table from `position` on, or not there yet."""

    length: int
    position: int | None


def read(table: ItemTable, contents: Contents | None) -> Items:
    return Items.of(map(table.__getitem__, contents.positions() if contents else ()))


def pack(
    table: ItemTable, items: Items, old_items: Items, old: Contents | None, *, is_whole: bool
) -> Contents:
    """Describe `items`, using what the request before them (`old`) has put in the table."""
    spans = _tidy(list(_spans(items, old_items, old.ranges if old else ())))
    new, ranges = [], list[int]()
    start, free = 0, len(table)
    for length, position in spans:
        if position is None:
            new.append(items.rows(start, start + length))
            position, free = free, free + length
        if ranges and ranges[-1] == position:
            ranges[-1] += length
        else:
            ranges += (position, position + length)
        start += length
    return table.pack(chain.from_iterable(new), ranges, is_whole=is_whole)


def _spans(items: Items, old_items: Items, ranges: tuple[int, ...]) -> Iterator[_Span]:
    positions = ranges[::2]
    lengths = (stop - start for start, stop in zip(positions, ranges[1::2], strict=True))
    bounds = list(accumulate(lengths, initial=0))
    for _, length, source in align(items.digests, old_items.digests):
        if source is None:
            yield _Span(length, None)
            continue
        stop = source + length
        while source < stop:
            at = bisect_right(bounds, source) - 1
            end = min(stop, bounds[at + 1])
            yield _Span(end - source, positions[at] + source - bounds[at])
            source = end


def _tidy(spans: list[_Span]) -> list[_Span]:
    """Few enough spans: the shortest stretch of them is written to the table again, as one."""
    if len(spans) > _MOST_RANGES * _MOST_RANGES:
        return [_Span(sum(span.length for span in spans), None)]
    while len(spans) > _MOST_RANGES:
        length, at = min(
            (sum(span.length for span in spans[at : at + _JOINED_AT_ONCE]), at)
            for at in range(len(spans) - _JOINED_AT_ONCE + 1)
        )
        spans[at : at + _JOINED_AT_ONCE] = [_Span(length, None)]
    return spans
