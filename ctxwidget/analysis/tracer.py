"""Working out a trace from a conversation's recorded prompts, and from their counts."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from ..core.contents import Contents, ranges_of
from ..core.records import UPPER_BOUNDS, Request
from ..prompts import digests
from .conversation import ConversationAnalysis
from .difference import Ranges, positions, shared_positions, without_first
from .parts import PREAMBLE, Kind
from .trace import REPLY, Edit, Item, Mark, Sent, Trace

_OPENING: frozenset[Kind] = frozenset({"user", "media", "system"})
# Less growth than this that no item explains is the error of the estimates.
LEAST_UNSEEN = 64


class Tracer:
    def __init__(self, analysis: ConversationAnalysis) -> None:
        self._analysis, self._table = analysis, analysis.history.items
        self._call_ids = self._table.call_ids()
        self._is_seen = len(self._table) > 0
        self._slots = self._step = self._drift = self._tokens = self._reasoning_from = 0
        self._last: Request | None = None
        self._sent: list[Sent] = []
        self._summaries: list[Request] = []
        self._unseen: tuple[Item, ...] = ()
        self._stated: tuple[Item, ...] = ()
        self._preamble: tuple[Item, ...] = ()
        self._preamble_ranges: Ranges = ()
        self._ranges: Ranges = ()
        self._history: list[Item] = []
        # For each block that the request's history has, where its items begin in `_history`.
        self._starts: list[int] = []

    def trace(self) -> Trace:
        sent = self._sent
        for index, split in enumerate(self._analysis.splits):
            request = self._analysis.request_at(index)
            if request.kind == "summary":
                self._summaries.append(request)
            elif request.reading is not None and request.kind != "void":
                sent.append(self._take(request, split.reasoning_from if split else 0))
                self._last, self._summaries = request, []
        return Trace(sent, self._is_seen, self._slots)

    def _take(self, request: Request, reasoning_from: int) -> Sent:
        prompt = (request.reading and request.reading.prompt) or 0
        history, last = self._analysis.history, self._last
        boundary, _ = history.latest_reset(request.seq)
        is_reset = last is not None and boundary > last.seq
        is_exact = request.source not in UPPER_BOUNDS
        if request.contents is not None:
            edit = self._follow(request.contents, reasoning_from)
        elif is_reset or (not self._is_seen and prompt < self._size()):
            edit = self._cut(0, ())
            self._ranges = ()
        else:
            edit = Edit(())
        if is_exact or not self._is_seen or last is None:
            edit = self._account_for(prompt, request, edit)
        self._keep_preamble()
        marks = self._marks(request.contents)
        return Sent(request, self._preamble, edit, edit, self._tokens, self._drift, marks)

    def _size(self) -> int:
        preamble = sum(item.tokens for item in (*self._unseen, *self._stated))
        return preamble + self._tokens + self._drift

    def _keep_preamble(self) -> None:
        if (preamble := self._unseen + self._stated) != self._preamble:
            self._preamble = preamble

    # What the request's contents show

    def _follow(self, contents: Contents, reasoning_from: int) -> Edit:
        ranges = self._take_preamble(contents.ranges)
        kept = shared_positions(self._ranges, ranges)
        if reasoning_from != self._reasoning_from:
            self._reasoning_from = reasoning_from
            kept = min(kept, self._first_reasoning())
        self._ranges = ranges
        return self._cut(kept, positions(without_first(ranges, kept)))

    def _take_preamble(self, ranges: Ranges) -> Ranges:
        """Note the tools and the system prompt, and give the ranges of the rest."""
        known = len(self._stated)
        count = known if shared_positions(self._preamble_ranges, ranges) == known else 0
        for position in positions(without_first(ranges, count)):
            if self._table[position].kind not in PREAMBLE:
                break
            count += 1
        if count != known or shared_positions(self._preamble_ranges, ranges) != known:
            held = {item.key: item for item in self._stated}
            places = list(islice(positions(ranges), count))
            self._stated = tuple(
                held.pop(key) if (key := self._key(each)) in held else self._item(each, 0)
                for each in places
            )
            self._preamble_ranges = ranges_of(places)
        return without_first(ranges, count)

    def _first_reasoning(self) -> int:
        history, count = self._history, len(self._starts)
        blocks = (at for at, start in enumerate(self._starts) if start < len(history))
        return next((at for at in blocks if history[self._starts[at]].kind == "reasoning"), count)

    def _cut(self, kept: int, tail: Iterable[int]) -> Edit:
        """Keep the history's first so many blocks, and go on with those at these positions."""
        history, starts = self._history, self._starts
        start = starts[kept] if kept < len(starts) else len(history) if kept else 0
        cut = history[start:]
        del history[start:], starts[kept:]
        places: dict[int, list[int]] = {}
        for at in reversed(range(len(cut))):
            places.setdefault(cut[at].key, []).append(at)
        steps = {item.call_id: item.step for item in cut if item.call_id}
        before = history[-1].slot if history else None
        inserted: dict[int | None, list[Item]] = {}
        new: list[Item] = []
        dropped: list[Item] = []
        reached = 0
        for position in tail:
            starts.append(len(history))
            if position < self._reasoning_from and self._table[position].kind == "reasoning":
                continue
            later = places.get(self._key(position), []) if cut else []
            while later and later[-1] < reached:
                later.pop()
            if not later:
                new.append(self._entering(position, steps))
                history.append(new[-1])
                continue
            if new:
                inserted[before] = self._among_earlier(new, cut[later[-1]].step)
                new = []
            dropped += cut[reached : later[-1]]
            reached = later.pop()
            before = cut[reached].slot
            history.append(cut[reached])
            reached += 1
            while reached < len(cut) and cut[reached].kind == "unattributed":
                history.append(cut[reached])
                reached += 1
        dropped += cut[reached:]
        self._step = max(self._step, history[-1].step if history else 0)
        self._tokens += sum(item.tokens for item in history[start:])
        self._tokens -= sum(item.tokens for item in cut)
        if not (dropped or inserted):
            return Edit(new)
        earliest = [item.slot for item in cut] + [each or 0 for each in inserted]
        return Edit(new, dropped, inserted, min(earliest))

    def _among_earlier(self, new: list[Item], step: int) -> list[Item]:
        """They stand before an item of this step that stayed, so they are of no later step."""
        placed = [replace(item, step=min(item.step, step)) for item in new]
        self._history[-len(new) :] = placed
        return placed

    def _entering(self, position: int, steps: dict[str, int]) -> Item:
        kind, call_id = self._table[position].kind, self._call_ids.get(position)
        before = self._history[-1] if self._history else None
        if call_id in steps:
            step = steps[call_id]
        elif (before is None or not before.step) and kind in _OPENING:
            step = 0
        elif before is None and kind == "summary":
            step = 0  # The task went into it.
        elif kind in REPLY and (before is None or before.kind not in REPLY):
            step = max(self._step, before.step if before else 0) + 1
        else:
            step = (before and before.step) or max(self._step, 1)
        return self._item(position, step)

    def _key(self, position: int) -> int:
        return self._table[position].digest or hash((self._analysis.history.key, position))

    def _item(self, position: int, step: int) -> Item:
        kind, size, tool, digest, _ = self._table[position]
        sizes = self._analysis.sizer.sizes
        tokens = sizes[position] if position < len(sizes) else size
        content, call_id = digest and digests.content(digest), self._call_ids.get(position)
        self._slots += 1
        key = self._key(position)
        return Item(kind, tokens, tool, call_id, step, content, key, self._slots, size)

    # What only the counts show

    def _account_for(self, prompt: int, request: Request, edit: Edit) -> Edit:
        """Make the trace add up to the measured size."""
        surplus = prompt - self._size()
        is_whole = request.contents is not None and request.contents.is_whole
        is_new_start = not is_whole and len(edit.appended) == len(self._history)
        is_new_start &= bool(edit.dropped) or not self._is_seen
        if is_new_start:
            surplus, self._drift = surplus + self._drift, 0
        # The start of a first prompt may have held history too, which has now gone out of sight.
        is_too_large = surplus < 0 and (is_new_start or surplus + self._drift < -self._tokens)
        if self._last is None or is_too_large:
            surplus, self._drift = surplus + self._drift, 0
            tokens = max(0, surplus + sum(item.tokens for item in self._unseen))
            # What a server adds to every body is the same in every conversation.
            key = 0 if is_whole else hash((request.conversation, self._is_seen or request.seq))
            self._unseen = (self._unattributed(tokens, 0, key),) if tokens else ()
        elif surplus > (LEAST_UNSEEN if self._is_seen else 0):
            is_sized_afresh = is_new_start or not edit.dropped
            if is_sized_afresh and (request.contents is not None or not self._is_seen):
                key = hash((request.conversation, -request.seq))
                self._history.append(self._unattributed(surplus, self._step, key))
                self._tokens += surplus
                edit = edit._replace(appended=[*edit.appended, self._history[-1]])
        self._drift += prompt - self._size()
        return edit

    def _unattributed(self, tokens: int, step: int, key: int) -> Item:
        self._slots += 1
        return Item("unattributed", tokens, step=step, key=key, slot=self._slots)

    def _marks(self, contents: Contents | None) -> tuple[Mark, ...]:
        if contents is None or not contents.cache_marks:
            return ()
        stated, starts, history = len(self._stated), self._starts, self._history
        marks = []
        for count, seconds in zip(
            contents.cache_marks[::2], contents.cache_marks[1::2], strict=True
        ):
            end = starts[count - stated] if 0 <= count - stated < len(starts) else len(history)
            if count <= stated:
                marks.append(Mark("preamble", stated - count, seconds))
            elif 0 < end < len(history) and not history[end - 1].step:
                marks.append(Mark("history", end, seconds))
            else:
                marks.append(Mark("end", len(history) - end, seconds))
        return tuple(marks)
