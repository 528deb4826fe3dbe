"""Finding what two long runs of hashes have in common, with few steps in Python."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import NamedTuple


class Match(NamedTuple):
    """`length` items from `start` on, which are the old ones from `source` on, or are new."""

    start: int
    length: int
    source: int | None


def common_length(new: array[int], old: array[int], start: int = 0, source: int = 0) -> int:
    """How many items are the same from `new[start]` and `old[source]` on."""
    limit = min(len(new) - start, len(old) - source)
    length, step = 0, 1
    is_growing = True
    while step:
        stop = length + step
        is_same = stop <= limit and (
            new[start + length : start + stop] == old[source + length : source + stop]
        )
        length = stop if is_same else length
        is_growing &= is_same
        step = step * 2 if is_growing else step // 2
    return length


def align(new: array[int], old: array[int]) -> Iterator[Match]:
    """Cover `new` with matches, in order. Each item of `old` is used at most once, in order too."""
    start = cursor = common_length(new, old)
    if start:
        yield Match(0, start, 0)
    last_place = dict(zip(old[cursor:], range(cursor, len(old)), strict=True))
    while start < len(new):
        stop = start if cursor < len(old) else len(new)
        while stop < len(new) and last_place.get(new[stop], -1) < cursor:
            stop += 1
        if stop > start:
            match = Match(start, stop - start, None)
        else:
            source = old.index(new[start], cursor)
            match = Match(start, common_length(new, old, start, source), source)
            cursor = source + match.length
        yield match
        start += match.length
