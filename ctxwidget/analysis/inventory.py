"""The items of a prompt: those that came and went, and the largest."""

from collections import Counter
from collections.abc import Iterable
from heapq import nlargest

from ..core.records import Request
from .difference import Ranges, compare, net_positions, positions
from .parts import UNATTRIBUTED, Change, Direction, Held, Kind, part_of
from .trail import Trail


def changes(trail: Trail, request: Request) -> tuple[Change, ...]:
    """What entered and left since the request before. Growth that no item explains is included."""
    if request.reading is None:
        return ()
    earlier = trail.history.latest_reading(request.seq - 1)
    growth = request.reading.prompt or 0
    if earlier and earlier.reading:
        growth -= earlier.reading.prompt or 0
    found = _item_changes(trail, earlier, request)
    rest = growth - sum(each.tokens * (1 if each.change == "added" else -1) for each in found)
    found.append(Change("added" if rest > 0 else "dropped", *UNATTRIBUTED, 0, abs(rest)))
    return tuple(sorted((each for each in found if each.tokens), key=lambda each: -each.tokens))


def _item_changes(trail: Trail, earlier: Request | None, request: Request) -> list[Change]:
    step = trail.steps[trail.index_of(request.seq)]
    last = trail.steps[trail.index_of(earlier.seq)] if earlier else None
    if step is None or request.contents is None:
        return []
    if earlier and last is None and request.contents.is_whole:
        return []  # The body before this one was not seen.
    before = earlier.contents.ranges if earlier and earlier.contents else ()
    items, hidden = trail.history.items, last.reasoning_from if last else 0
    added, dropped, _ = compare(before, request.contents.ranges, items)
    if step.reasoning_from != hidden:
        unsent = (each for each in positions(before) if items[each].kind == "reasoning")
        dropped = sorted({*dropped, *unsent})
    return [
        *_grouped(trail, "added", added, step.reasoning_from),
        *_grouped(trail, "dropped", dropped, hidden),
    ]


def _grouped(
    trail: Trail, change: Direction, changed: Iterable[int], reasoning_from: int
) -> list[Change]:
    groups: dict[tuple[Kind, str | None], list[int]] = {}
    for position in changed:
        item = trail.history.items[position]
        if size := trail.anchor.size_of(position, item.kind, reasoning_from):
            # A request may define dozens of tools, which are one change.
            tool = None if item.kind == "tools" else item.tool
            groups.setdefault((item.kind, tool), []).append(size)
    return [Change(change, *key, len(sizes), sum(sizes)) for key, sizes in groups.items()]


class Ranking:
    """Finds a prompt's largest items, starting from those of the prompt last asked about."""

    __slots__ = ("_ranges", "_reasoning_from", "_top", "_trail")

    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        self._ranges: Ranges = ()
        self._reasoning_from = 0
        self._top: list[int] = []

    def largest(self, request: Request, count: int) -> tuple[Held, ...]:
        trail = self._trail
        step = trail.steps[trail.index_of(request.seq)]
        if step is None or request.contents is None:
            return ()
        self._rank(request.contents.ranges, step.reasoning_from, count)
        totals = dict(zip(step.keys, step.tokens, strict=True))
        held = []
        for position in self._top[:count]:
            item = trail.history.items[position]
            # A part that shrank out of sight holds less than its items did when they entered.
            if tokens := min(trail.anchor.sizes[position], totals.get(part_of(item), 0)):
                held.append(Held(item.kind, item.tool, tokens, trail.anchor.since[position]))
        return tuple(sorted(held, key=lambda each: -each.tokens))

    def forget_unsized(self) -> None:
        """Let go of the items whose sizes a revision has withdrawn."""
        sized = len(self._trail.anchor.sizes)
        self._ranges = tuple(min(edge, sized) for edge in self._ranges)
        self._top = [position for position in self._top if position < sized]

    def _rank(self, ranges: Ranges, reasoning_from: int, count: int) -> None:
        """Keep `_top` the start of the prompt's ranking, at least `count` long if it can be."""
        sizes, items = self._trail.anchor.sizes, self._trail.history.items

        def rank(position: int) -> tuple[int, int]:
            return sizes[position], -position

        added, dropped = net_positions(self._ranges, ranges)
        top = self._top
        if top and reasoning_from == self._reasoning_from:
            # Below the last one ranked there may be larger items that were never listed.
            floor, gone = rank(top[-1]), Counter(dropped)
            staying = (Counter(top) - gone).elements()
            top = [*staying, *(each for each in added if rank(each) >= floor)]
        else:
            top = []
        candidates = top if len(top) >= count else positions(ranges)
        if reasoning_from:
            candidates = (
                each for each in candidates
                if each >= reasoning_from or items[each].kind != "reasoning"
            )  # fmt: skip
        # Spares let a few of the largest leave without a search of the whole prompt.
        self._top = nlargest(count * 4, candidates, key=rank)
        self._ranges, self._reasoning_from = ranges, reasoning_from
