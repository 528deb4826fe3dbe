"""How two prompts differ, at a cost that follows the difference and not the prompts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, compress, pairwise, starmap, zip_longest
from operator import ne
from typing import NamedTuple

from ..core.contents import Item, ItemTable

Ranges = tuple[int, ...]
_ABSENT = -1


class Difference(NamedTuple):
    """Positions in an item table. `moved` pairs the old and new positions of the same content."""

    added: Sequence[int]
    dropped: Sequence[int] = ()
    moved: Sequence[tuple[int, int]] = ()


def positions(ranges: Ranges) -> Iterator[int]:
    return chain.from_iterable(map(range, ranges[::2], ranges[1::2]))


def compare(before: Ranges, after: Ranges, items: ItemTable) -> Difference:
    added, dropped = net_positions(before, after)
    if not added or not dropped:
        return Difference(added, dropped)
    arrivals: dict[tuple[str, int], list[int]] = {}
    for position in reversed(added):
        item = items[position]
        if item.digest:
            arrivals.setdefault((item.kind, item.digest), []).append(position)
    moved, gone = [], []
    for position in dropped:
        item = items[position]
        if twins := arrivals.get((item.kind, item.digest)):
            moved.append((position, twins.pop()))
        else:
            gone.append(position)
    taken = {new for _, new in moved}
    return Difference([each for each in added if each not in taken], gone, moved)


def net_positions(before: Ranges, after: Ranges) -> tuple[Sequence[int], Sequence[int]]:
    """The positions gained and lost. One that a prompt holds twice counts twice."""
    if before and before[:-1] == after[:-1] and before[-1] <= after[-1]:
        return range(before[-1], after[-1]), ()
    steps = Counter(after[::2] + before[1::2])
    steps.subtract(after[1::2] + before[::2])
    gained: list[int] = []
    lost: list[int] = []
    depth = 0
    for start, stop in pairwise(sorted(steps)):
        depth += steps[start]
        for _ in range(abs(depth)):
            (gained if depth > 0 else lost).extend(range(start, stop))
    return gained, lost


def first_divergence(before: Ranges, after: Ranges, items: ItemTable) -> tuple[Item, ...]:
    """The items at the first place where `after` stops repeating `before`, if it does."""

    def pairs() -> Iterator[tuple[int, int]]:
        return zip_longest(positions(before), positions(after), fillvalue=_ABSENT)

    for old, new in compress(pairs(), starmap(ne, pairs())):
        if old == _ABSENT:
            break
        if new == _ABSENT:
            return (items[old],)
        if not items[old].digest or items[old].digest != items[new].digest:
            return items[old], items[new]
    return ()


def spans(ranges: Ranges) -> Iterator[tuple[int, int]]:
    return zip(ranges[::2], ranges[1::2], strict=True)


def shared_positions(before: Ranges, after: Ranges) -> int:
    """For how many positions two prompts begin alike."""
    count = 0
    for (start, stop), (other_start, other_stop) in zip(spans(before), spans(after), strict=False):
        if start != other_start:
            break
        count += min(stop, other_stop) - start
        if stop != other_stop:
            break
    return count


def without_first(ranges: Ranges, count: int) -> Ranges:
    for at, (start, stop) in enumerate(spans(ranges)):
        if count < stop - start:
            return (start + count, *ranges[2 * at + 1 :])
        count -= stop - start
    return ()
