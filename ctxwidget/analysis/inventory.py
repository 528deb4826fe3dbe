"""The items of a prompt: those that came and went, the largest, and their labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nlargest

from ..core.contents import ItemTable
from ..core.records import Request
from .conversation import ConversationAnalysis
from .difference import Ranges, compare, net_positions, positions
from .parts import UNATTRIBUTED, Change, Direction, HeldItem, Kind, part_of


def changes(analysis: ConversationAnalysis, request: Request) -> tuple[Change, ...]:
    """What entered and left since the request before. Growth that no item explains is included."""
    if request.reading is None:
        return ()
    earlier = analysis.history.latest_reading(request.seq - 1)
    growth = request.reading.prompt or 0
    if earlier and earlier.reading:
        growth -= earlier.reading.prompt or 0
    found = _item_changes(analysis, earlier, request)
    rest = growth - sum(each.tokens * (1 if each.change == "added" else -1) for each in found)
    found.append(Change("added" if rest > 0 else "dropped", *UNATTRIBUTED, 0, abs(rest)))
    return tuple(sorted((each for each in found if each.tokens), key=lambda each: -each.tokens))


def _item_changes(
    analysis: ConversationAnalysis, earlier: Request | None, request: Request
) -> list[Change]:
    stored = analysis.splits[analysis.index_of(request.seq)]
    last = analysis.splits[analysis.index_of(earlier.seq)] if earlier else None
    if stored is None or request.contents is None:
        return []
    if earlier and last is None and request.contents.is_whole:
        return []  # The body before this one was not seen.
    before = earlier.contents.ranges if earlier and earlier.contents else ()
    items, hidden = analysis.history.items, last.reasoning_from if last else 0
    added, dropped, _ = compare(before, request.contents.ranges, items)
    if stored.reasoning_from != hidden:
        unsent = (each for each in positions(before) if items[each].kind == "reasoning")
        dropped = sorted({*dropped, *unsent})
    return [
        *_grouped(analysis, "added", added, stored.reasoning_from),
        *_grouped(analysis, "dropped", dropped, hidden),
    ]


def _grouped(
    analysis: ConversationAnalysis, change: Direction, changed: Iterable[int], reasoning_from: int
) -> list[Change]:
    groups: dict[tuple[Kind, str | None], list[int]] = {}
    for position in changed:
        item = analysis.history.items[position]
        if size := analysis.sizer.size_of(position, item.kind, reasoning_from):
            # A request may define dozens of tools, which are one change.
            tool = None if item.kind == "tools" else item.tool
            groups.setdefault((item.kind, tool), []).append(size)
    return [Change(change, *key, len(sizes), sum(sizes)) for key, sizes in groups.items()]


def labels_of(
    table: ItemTable, items: Iterable[tuple[Kind, str | None, str | None, int]]
) -> Iterator[str | None]:
    """The label of each item, given in order by its kind, tool, call id and digest.

    A result has its call's. Where no id pairs them, a tool's results come in its calls' order.
    """
    calls: dict[tuple[str, str | None], list[str | None]] = {}
    answered: Counter[tuple[str, str | None]] = Counter()
    for kind, tool, call_id, digest in items:
        key = (call_id, None) if call_id else ("", tool)
        if kind == "tool_call":
            # A harness's calls have no digest, until a replay makes one up.
            label = table.labels.get((key[0], digest)) or table.labels.get((key[0], 0))
            if answered.pop(key, 0):
                del calls[key]
            calls.setdefault(key, []).append(label)
            yield label
        elif kind == "tool_result" and key in calls:
            made = calls[key]
            is_paired = answered[key] < len(made)
            yield made[answered[key]] if is_paired else made[0] if call_id else None
            answered[key] += 1
        else:
            yield None


def calls_in(table: ItemTable, request: Request) -> dict[int, tuple[str | None, str | None]]:
    """By position, the call id and the label of each item in a request's prompt."""
    ids, held = table.call_ids(), list(request.contents.positions()) if request.contents else []
    items = ((table[at].kind, table[at].tool, ids.get(at), table[at].digest) for at in held)
    labels = labels_of(table, items) if table.labels else [None] * len(held)
    return {at: (ids.get(at), label) for at, label in zip(held, labels, strict=True)}


class ItemRanking:
    """Finds a prompt's largest items, starting from those of the prompt last asked about."""

    __slots__ = ("_analysis", "_ranges", "_reasoning_from", "_top")

    def __init__(self, analysis: ConversationAnalysis) -> None:
        self._analysis = analysis
        self._ranges: Ranges = ()
        self._reasoning_from = 0
        self._top: list[int] = []

    def largest(self, request: Request, count: int) -> tuple[HeldItem, ...]:
        analysis = self._analysis
        stored = analysis.splits[analysis.index_of(request.seq)]
        if stored is None or request.contents is None:
            return ()
        self._rank(request.contents.ranges, stored.reasoning_from, count)
        totals = dict(zip(stored.keys, stored.tokens, strict=True))
        held = []
        for position in self._top[:count]:
            item = analysis.history.items[position]
            # A part that shrank out of sight holds less than its items did when they entered.
            if tokens := min(analysis.sizer.sizes[position], totals.get(part_of(item), 0)):
                since = analysis.sizer.since[position]
                held.append(HeldItem(item.kind, item.tool, tokens, since, position))
        return tuple(sorted(held, key=lambda each: -each.tokens))

    def forget_unsized(self) -> None:
        """Let go of the items whose sizes a revision has withdrawn."""
        sized = len(self._analysis.sizer.sizes)
        self._ranges = tuple(min(edge, sized) for edge in self._ranges)
        self._top = [position for position in self._top if position < sized]

    def _rank(self, ranges: Ranges, reasoning_from: int, count: int) -> None:
        """Keep `_top` the start of the prompt's ranking, at least `count` long if it can be."""
        sizes, items = self._analysis.sizer.sizes, self._analysis.history.items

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
