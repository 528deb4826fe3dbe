"""Where the bill went: the profile of one conversation, as bands and short lists.

It takes as long as the run is, so it is in no live frame. The page asks for it, and a report has
it built in. Its size is bounded: a long run's requests are averaged into columns and its small
items merged into bands, which keeps every area. `js/src/monitor/bands.ts` has the same shapes.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import nlargest
from itertools import pairwise
from math import ceil

import msgspec

from ..analysis.answers import answers_for
from ..analysis.parts import PREAMBLE, PartKey, part_key
from ..analysis.profile import Life, profile
from ..analysis.trace import Item, Sent
from ..core.bills import Bill
from ..core.history import History
from ..core.meter import Meter
from ..core.records import Request
from ..core.usage import Usage
from .bill_history import BillHistory
from .figures import SEGMENTS, trimmed

_DEAREST, _REPEATS, _PARTS = 5, 3, 3
_COLUMNS = _BANDS = 120
# In a long run, this many of the largest misses have a column each, and of falls end one.
_MISSES, _FALLS = 60, 40
# A smaller share of the bill is not worth a row.
_LEAST_REPEAT, _LEAST_PART = 0.001, 0.05

# The versions of one item: a system prompt with a timestamp is new in each request.
_Versions = list[Life]


class Share(msgspec.Struct):
    """Tokens billed and US dollars, and their part of the whole bill."""

    billed: int
    cost: float | None
    share: float


class Holding(msgspec.Struct, omit_defaults=True):
    """One item or several, and what they were billed. It has the names that they all share.

    Attributes:
        tokens: The sum of their sizes.
        first: The number of the first request that held one, and `last` that of the last.
    """

    items: int
    tokens: int
    first: int
    last: int
    paid: Share
    kind: str | None = None
    tool: str | None = None
    call_id: str | None = None
    label: str | None = None
    versions: int = 1


class Band(msgspec.Struct, omit_defaults=True):
    """`heights` has each column at which its tokens change, with the new figure.

    It may be one of the `dearest` by `rank`, or be copies in one of the `repeats`.
    """

    holding: Holding
    heights: list[tuple[int, int]]
    rank: int | None = None
    repeat: int | None = None


class Column(msgspec.Struct, array_like=True):
    """The requests numbered from `first` to `last`, with the mean of each of their four counts."""

    requests: int
    first: int
    last: int
    segments: list[int]
    misses: int
    cause: str | None


class Profile(msgspec.Struct, kw_only=True):
    """`dearest`, `parts`, `smaller`, `unattributed` and `others` add up to `whole`.

    Attributes:
        as_of: The number of the latest request that it counts.
        is_by_cost: Shares and ranks go by cost. Without a price for everything, they go by tokens.
        unseen: How many of the conversation's measured requests came without their items.
        bands: In the order of the prompt.
        parts: The dearest kinds of item, and tools' results, among those not in `dearest`.
        misses: How many requests missed the cache, and what that added in US dollars.
        repeats: The dearest sets of copies, each without its original.
        others: What all other conversations took.
    """

    as_of: int
    whole: Share
    is_complete: bool
    is_partly_priced: bool
    is_by_cost: bool
    unseen: int
    columns: list[Column]
    bands: list[Band]
    dearest: list[Holding]
    parts: list[tuple[str, str | None, Share]]
    smaller: Share | None
    unattributed: Share | None
    others: Share | None
    repeats: list[Holding]
    repeated: Share | None
    misses: tuple[int, float | None]


def profile_of(meter: Meter, conversation: str | None, number: int | None = None) -> Profile | None:
    """As of the request with this number, or of now. It is `None` if there is no conversation."""
    with meter.lock:
        history, seqs = meter.ledger.histories.get(conversation or ""), meter.ledger.request_seqs
        if history is None:
            return None
        if number is None or number >= len(seqs):
            return _Profiler(meter, history, None, meter.billed()).compose(len(seqs))
        upto = seqs[number - 1]
        billed = meter.attachment(BillHistory).through(upto)
        return _Profiler(meter, history, upto, billed).compose(number)


class _Profiler:
    def __init__(self, meter: Meter, history: History, upto: int | None, billed: Bill) -> None:
        self._meter, self._history, self._upto, self._billed = meter, history, upto, billed
        self._is_by_cost = bool(billed.cost) and not billed.unpriced
        sent = answers_for(meter).trace(history).sent
        self._sent = [each for each in sent if upto is None or each.request.seq <= upto]
        self._requests = self._drawn_requests()
        self._seqs = [request.seq for request, _ in self._requests]
        places, answers = {seq: at for at, seq in enumerate(self._seqs)}, answers_for(meter)
        missed = [seq for seq in answers.miss_seqs(history) if seq in places]
        self._misses = {places[seq]: miss for seq in missed if (miss := answers.cache_miss(seq))}
        self._cuts = self._column_cuts()

    def compose(self, as_of: int) -> Profile:
        billed, key = self._billed, self._history.key
        lives = profile(self._meter, self._upto, billed)
        own = [life for life in lives if life.conversation == key]
        seen = [life for life in own if life.item.kind != "unattributed"]
        items = _in_prompt_order(self._sent, seen)
        named = [each for each in items if each[0].item.kind != "unattributed"]
        dearest = nlargest(_DEAREST, named, key=self._weight)
        listed = {life for each in dearest for life in each}
        parts = self._parts(life for life in seen if life not in listed)
        listed.update(*parts.values())
        repeats = self._repeats(seen)
        extra = [miss.cost for miss in self._misses.values() if miss.cost is not None]
        return Profile(
            as_of=as_of,
            whole=Share(billed.total or 0, trimmed(billed.cost), 1),
            is_complete=billed.is_complete,
            is_partly_priced=bool(billed.unpriced),
            is_by_cost=self._is_by_cost,
            unseen=sum(each.request.contents is None for each in self._sent),
            columns=[self._column(*span) for span in pairwise(self._cuts)],
            bands=self._bands(items, dearest, repeats),
            dearest=[self._holding([each]) for each in dearest],
            parts=[(*part, self._share(held)) for part, held in parts.items()],
            smaller=self._any(life for life in seen if life not in listed),
            unattributed=self._any(life for life in own if life.item.kind == "unattributed"),
            others=self._any(life for life in lives if life.conversation != key),
            repeats=[self._holding([[life] for life in each]) for each in repeats],
            repeated=self._any(life for life in seen if life.copy_of),
            misses=(len(self._misses), trimmed(sum(extra)) if extra else None),
        )

    # What was paid

    def _weight(self, lives: Iterable[Life]) -> float:
        if self._is_by_cost:
            return sum(life.cost or 0 for life in lives) / (self._billed.cost or 1)
        return sum(life.billed for life in lives) / (self._billed.total or 1)

    def _share(self, lives: Sequence[Life]) -> Share:
        costs = [life.cost for life in lives if life.cost is not None]
        billed = round(sum(life.billed for life in lives))
        share = trimmed(self._weight(lives)) or 0
        return Share(billed, trimmed(sum(costs)) if costs else None, share)

    def _any(self, lives: Iterable[Life]) -> Share | None:
        share = self._share(list(lives))
        return share if share.billed or share.cost else None

    def _parts(self, lives: Iterable[Life]) -> dict[PartKey, list[Life]]:
        parts = defaultdict(list)
        for life in lives:
            parts[part_key(life.item.kind, life.item.tool)].append(life)
        dearest = nlargest(_PARTS, parts, key=lambda part: self._weight(parts[part]))
        return {part: parts[part] for part in dearest if self._weight(parts[part]) >= _LEAST_PART}

    def _repeats(self, lives: Iterable[Life]) -> list[list[Life]]:
        copies = defaultdict(list)
        for life in lives:
            if life.copy_of:
                copies[life.item.kind, life.item.content].append(life)
        dearest = nlargest(_REPEATS, copies.values(), key=self._weight)
        return [each for each in dearest if self._weight(each) >= _LEAST_REPEAT]

    def _holding(self, items: Sequence[_Versions]) -> Holding:
        lives = [life for versions in items for life in versions]
        starts, stops = zip(*map(self._span, lives), strict=True)
        return Holding(
            len(items),
            sum(versions[-1].item.tokens for versions in items),
            self._number(min(starts)),
            self._number(max(stops) - 1),
            self._share(lives),
            _shared(life.item.kind for life in lives),
            _shared(life.item.tool for life in lives),
            _shared(life.item.call_id for life in lives),
            _shared(life.label for life in lives),
            len(lives) if len(items) == 1 else 1,
        )

    # Columns

    def _drawn_requests(self) -> list[tuple[Request, Usage]]:
        """Those with a reading, and the summarising ones that read the whole history."""
        measured = {each.request.seq for each in self._sent}
        drawn: list[tuple[Request, Usage]] = []
        size = 0
        for request in map(self._meter.ledger.request, self._history.requests):
            if self._upto is not None and request.seq > self._upto:
                break
            if request.seq in measured and request.reading:
                drawn.append((request, request.reading))
                size = request.reading.prompt or 0
            elif request.kind == "summary" and 0 < size <= (request.usage.prompt or 0):
                drawn.append((request, request.usage))
        return drawn

    def _column_cuts(self) -> list[int]:
        """A mean would hide a miss, and blur the edge of a compaction."""
        count = len(self._seqs)
        cuts = {*range(0, count, ceil(count / _COLUMNS) or 1), count}
        for at in nlargest(_MISSES, self._misses, key=lambda at: self._misses[at].tokens):
            cuts |= {at, at + 1}
        sizes = pairwise(usage.prompt or 0 for _, usage in self._requests)
        falls = ((before - now, at) for at, (before, now) in enumerate(sizes, 1) if now < before)
        return sorted(cuts.union(at for _, at in nlargest(_FALLS, falls)))

    def _column(self, start: int, stop: int) -> Column:
        usages, count = [usage for _, usage in self._requests[start:stop]], stop - start
        sums = (sum(getattr(usage, name) or 0 for usage in usages) for name in SEGMENTS)
        causes = [self._misses[at].cause for at in range(start, stop) if at in self._misses]
        first, last = self._number(start), self._number(stop - 1)
        means = [round(each / count) for each in sums]
        return Column(count, first, last, means, len(causes), _shared(causes))

    def _number(self, place: int) -> int:
        return self._meter.ledger.number_of(self._seqs[place])

    def _span(self, life: Life) -> tuple[int, int]:
        seqs, dropped_by = self._seqs, life.dropped_by
        stop = len(seqs) if dropped_by is None else bisect_left(seqs, dropped_by)
        return bisect_left(seqs, life.added_by or 0), stop

    # Bands

    def _bands(
        self, items: list[_Versions], dearest: list[_Versions], repeats: list[list[Life]]
    ) -> list[Band]:
        """Where there are many, neighbours share a band for each way in which they are marked."""
        ranks = {versions[0]: rank for rank, versions in enumerate(dearest)}
        copies = {life: at for at, lives in enumerate(repeats) for life in lives}
        sizes = [versions[-1].item.tokens for versions in items]
        least = sum(sizes) / _BANDS if len(items) > _BANDS else 0
        merged: dict[tuple[int, int | None, int | None, str], list[_Versions]] = {}
        group = filled = 0
        for versions, size in zip(items, sizes, strict=True):
            first, kind = versions[0], versions[0].item.kind
            is_alone = size >= least or first in ranks
            if is_alone or filled >= least:
                group, filled = group + 1, 0
            filled += ceil(least) if is_alone else size
            apart = kind if kind in PREAMBLE or kind == "unattributed" else ""
            key = group, ranks.get(first), copies.get(first), apart
            merged.setdefault(key, []).append(versions)
        return [
            Band(self._holding(held), self._heights(held), rank, repeat)
            for (_, rank, repeat, _), held in merged.items()
        ]

    def _heights(self, items: Iterable[_Versions]) -> list[tuple[int, int]]:
        cuts = self._cuts
        changes: dict[int, float] = defaultdict(float)
        for life in (life for versions in items for life in versions):
            tokens = life.item.tokens
            for place, change in zip(self._span(life), (tokens, -tokens), strict=True):
                column = bisect_right(cuts, place) - 1
                if column < len(cuts) - 1:
                    late = (place - cuts[column]) / (cuts[column + 1] - cuts[column])
                    changes[column] += change * (1 - late)
                    changes[column + 1] += change * late
        heights: list[tuple[int, int]] = []
        height = 0.0
        for column in sorted(changes):
            before, height = round(height), height + changes[column]
            if round(height) != before and column < len(cuts) - 1:
                heights.append((column, round(height)))
        return heights


def _shared(names: Iterable[str | None]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def _in_prompt_order(sent: Sequence[Sent], seen: Iterable[Life]) -> list[_Versions]:
    """Every item that a prompt held, each before the one that followed it when it entered."""
    lives = {life.item.slot: life for life in seen}
    # A list that is linked backwards, by slot. Two marks end the preamble and the history.
    preamble_end, end = -1, -2
    before: dict[int, int | None] = {end: preamble_end, preamble_end: None}
    items: dict[int, _Versions] = {}
    # Each version of an item of the preamble has the place of the first.
    places: dict[int, int] = {}
    preamble: tuple[Item, ...] = ()
    history: list[Item] = []

    def enter(held: Sequence[Item], following: int, seq: int) -> None:
        for item in reversed(held):
            place = places.setdefault(item.slot, item.slot)
            if item.slot not in lives:
                lives[item.slot] = Life("", item, seq)
            if place not in items:
                items[place] = [lives[item.slot]]
                before[place], before[following] = before[following], place
            elif items[place][-1].item.slot != item.slot:
                items[place].append(lives[item.slot])
            following = place

    for each in sent:
        seq, gone = each.request.seq, list(each.edit.dropped)
        if each.preamble is not preamble:
            now = set(each.preamble)
            replaced = defaultdict(list)
            for item in reversed(preamble):
                if item not in now:
                    replaced[item.kind, item.tool].append(places[item.slot])
                    gone.append(item)
            for item in each.preamble:
                if item.slot not in places and (earlier := replaced[item.kind, item.tool]):
                    places[item.slot] = earlier.pop()
            enter(preamble := each.preamble, preamble_end, seq)
        start, tail = each.edit.splice(history)
        history[start:] = tail
        enter(tail, end, seq)
        for item in gone:
            lives[item.slot].dropped_by = seq
    ordered, place = [], before[end]
    while place is not None:
        ordered += [items[place]] if place in items else []
        place = before[place]
    return ordered[::-1]
