"""A conversation as a list of items, and what each request changed in that list.

The profile and the replay both walk a trace. It holds changes and not prompts, so that a walk costs
no more than the run is long.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..core.contents import Contents
from ..core.records import UPPER_BOUNDS, Request
from ..core.usage import NO_USAGE
from ..prompts import digests
from .apportion import divide
from .conversation import ConversationAnalysis
from .difference import Ranges, positions
from .parts import PREAMBLE, Kind

REPLY: frozenset[Kind] = frozenset({"assistant", "reasoning", "tool_call"})
_OPENING: frozenset[Kind] = frozenset({"user", "media", "system"})
# Less growth than this that no item explains is the error of the estimates.
_LEAST_UNSEEN = 64
# The tokens of words such as "Here is a summary of the conversation".
_SUMMARY_WRAPPING = 100


class Item(msgspec.Struct, frozen=True, eq=False, gc=False):
    """One block of a prompt.

    Attributes:
        kind: One of the kinds of `breakdown()`.
        tokens: Its size, as `breakdown()` estimates it.
        tool: The tool that is defined, called or answered.
        call_id: The id of the tool call that it is or answers.
        step: The number of its step: a reply of the model with what follows it. The tools, the
            system prompt and the task have 0.
        content: Equal for items with the same content, and 0 where that is not known.
        key: Equal for items that a cache takes for the same.
        slot: Tells it from every other item, and stays when a policy resizes it.
        estimate: Its size before any measurement.
    """

    kind: Kind
    tokens: int
    tool: str | None = None
    call_id: str | None = None
    step: int = 0
    content: int = 0
    key: int = 0
    slot: int = 0
    estimate: int = 0

    def __repr__(self) -> str:
        return (
            f"Item(kind={self.kind!r}, tokens={self.tokens}, tool={self.tool!r}, "
            f"call_id={self.call_id!r}, step={self.step})"
        )


class Mark(NamedTuple):
    """A cache mark, so many items before the end of the preamble or of the prompt, or after the
    start of the history. It keeps that place when a policy edits the prompt.
    """

    anchor: str
    offset: int
    seconds: int


class Edit(NamedTuple):
    """What a request changed in the history, which is all of a prompt after its preamble.

    Attributes:
        appended: What it added at the end.
        dropped: What it no longer holds.
        inserted: What it added elsewhere, by the slot of the item before, if there is one.
        first_slot: No item that it moved or dropped has a lower slot.
    """

    appended: Sequence[Item]
    dropped: Sequence[Item] = ()
    inserted: dict[int | None, list[Item]] = {}  # noqa: RUF012
    first_slot: int | None = None

    @property
    def entering(self) -> Sequence[Item]:
        if not self.inserted:
            return self.appended
        return [*chain.from_iterable(self.inserted.values()), *self.appended]

    def splice(self, history: Sequence[Item]) -> tuple[int, Sequence[Item]]:
        """Where it changes `history`, which a policy may have edited, and what follows there."""
        start = len(history)
        if self.first_slot is None:
            return start, self.appended
        while start and history[start - 1].slot >= self.first_slot:
            start -= 1
        gone = {item.slot for item in self.dropped}
        tail = list(self.inserted.get(None, ()))
        for item in history[start:]:
            if item.slot not in gone:
                tail += (item, *self.inserted.get(item.slot, ()))
        tail += self.appended
        same = _common_length(history[start:], tail)
        return start + same, tail[same:]


class Sent(NamedTuple):
    """One request that has a reading.

    Attributes:
        preamble: The tools, the system prompt, and what is unattributed from the start.
        undone: The edit that it would have made, had the history not been shortened. It is `None`
            for a request that then would not have been made, since it asked for a summary.
        history_tokens: The sum of its history's items.
        drift: What its measured size has beyond all its items. It may be negative.
    """

    request: Request
    preamble: tuple[Item, ...]
    edit: Edit
    undone: Edit | None
    history_tokens: int
    drift: int
    marks: tuple[Mark, ...]


class Trace(NamedTuple):
    """`is_seen` is false where only the prompts' sizes are known. Slots are below `slots`."""

    sent: list[Sent]
    is_seen: bool
    slots: int


def trace_of(analysis: ConversationAnalysis) -> Trace:
    return _Tracer(analysis).trace()


class _Tracer:
    def __init__(self, analysis: ConversationAnalysis) -> None:
        self._analysis, self._table = analysis, analysis.history.items
        self._call_ids = self._table.call_ids()
        self._is_seen = len(self._table) > 0
        self._slots = self._step = self._drift = self._tokens = self._reasoning_from = 0
        self._last: Request | None = None
        self._sent: list[Sent] = []
        # What only a history that was never shortened holds.
        self._restored: list[Item] = []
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
        boundary, reset = history.latest_reset(request.seq)
        is_reset = last is not None and boundary > last.seq
        is_exact = request.source not in UPPER_BOUNDS
        is_forgetting = reasoning_from != self._reasoning_from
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
        sent = Sent(request, self._preamble, edit, edit, self._tokens, self._drift, marks)
        if last is None:
            return sent
        compaction = history.compactions.get(reset)
        is_compacted = is_reset and compaction is not None
        is_inferred = compaction is not None and compaction.inferred
        if is_compacted and is_inferred and self._follows_own_summary(edit):
            self._sent[-1] = self._sent[-1]._replace(undone=None)
            undone = Edit(self._sent[-1].edit.appended[:-1])
        elif is_compacted or (is_inferred and self._loses_steps(edit)):
            # A window that slides is recorded as one compaction, where it begins.
            undone = Edit([*self._lost_unseen(), *self._without_shortening(edit)])
        else:
            undone = edit
        return sent._replace(undone=self._with_routine_losses(undone, edit, is_forgetting))

    def _size(self) -> int:
        preamble = sum(item.tokens for item in (*self._unseen, *self._stated))
        return preamble + self._tokens + self._drift

    def _keep_preamble(self) -> None:
        if (preamble := self._unseen + self._stated) != self._preamble:
            self._preamble = preamble

    # What the request's contents show

    def _follow(self, contents: Contents, reasoning_from: int) -> Edit:
        ranges = self._take_preamble(contents.ranges)
        kept = _shared_positions(self._ranges, ranges)
        if reasoning_from != self._reasoning_from:
            self._reasoning_from = reasoning_from
            kept = min(kept, self._first_reasoning())
        self._ranges = ranges
        return self._cut(kept, positions(_without_first(ranges, kept)))

    def _take_preamble(self, ranges: Ranges) -> Ranges:
        """Note the tools and the system prompt, and give the ranges of the rest."""
        known = len(self._stated)
        count = known if _shared_positions(self._preamble_ranges, ranges) == known else 0
        for position in positions(_without_first(ranges, count)):
            if self._table[position].kind not in PREAMBLE:
                break
            count += 1
        if count != known or _shared_positions(self._preamble_ranges, ranges) != known:
            held = {item.key: item for item in self._stated}
            places = list(islice(positions(ranges), count))
            self._stated = tuple(
                held.pop(key) if (key := self._key(each)) in held else self._item(each, 0)
                for each in places
            )
            self._preamble_ranges = _joined(places)
        return _without_first(ranges, count)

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
        elif surplus > (_LEAST_UNSEEN if self._is_seen else 0):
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

    # What the history would have held, had it never been shortened

    def _follows_own_summary(self, edit: Edit) -> bool:
        """Whether the last request, which nothing labelled, asked for what replaces the history."""
        last = self._sent[-1]
        asked, answer = last.edit.appended[-1:], (last.request.reading or NO_USAGE).output
        if not (answer and asked and asked[0].kind == "user" and asked[0] in edit.dropped):
            return False
        entering = (*edit.entering, *(item for item in self._stated if item not in last.preamble))
        return not last.request.calls_tool and any(
            answer * 0.7 <= item.tokens <= answer * 1.3 + _SUMMARY_WRAPPING for item in entering
        )

    def _loses_steps(self, edit: Edit) -> bool:
        """Whether earlier steps went. Routine reasoning is none, nor is an end that was retried."""
        steps = [item.step for item in edit.dropped if item.step and item.kind != "reasoning"]
        return bool(steps) and min(steps) < self._history[-1].step if self._history else False

    def _with_routine_losses(self, undone: Edit, edit: Edit, is_forgetting: bool) -> Edit:
        """What was restored goes too, where all of the history or its earlier reasoning does."""
        restored, lost = self._restored, list[Item]()
        if undone is edit and edit.dropped and len(edit.appended) == len(self._history):
            lost, self._restored = restored, []
        elif (restored or undone is not edit) and self._drops_reasoning(edit, is_forgetting):
            lost = [item for item in (*restored, *edit.dropped) if item.kind == "reasoning"]
            self._restored = [item for item in restored if item.kind != "reasoning"]
        if undone is not edit:
            gone, held = set(lost), set(edit.appended)
            kept = (*edit.dropped, *(item for item in undone.appended if item not in held))
            self._restored += [item for item in kept if item not in gone]
        if not lost:
            return undone
        slots = [item.slot for item in lost]
        slots += [] if undone.first_slot is None else [undone.first_slot]
        return undone._replace(dropped=[*undone.dropped, *lost], first_slot=min(slots))

    def _drops_reasoning(self, edit: Edit, is_forgetting: bool) -> bool:
        """Whether reasoning went by itself, and not with its step."""
        steps = {item.step for item in edit.dropped if item.kind == "reasoning"}
        replies = (item for item in self._history if item.kind in REPLY)
        return is_forgetting or (bool(steps) and any(item.step in steps for item in replies))

    def _lost_unseen(self) -> list[Item]:
        """What no item explained, and went with the history, was part of it."""
        last = self._sent[-1]
        before = sum(item.tokens for item in last.preamble if item.kind == "unattributed")
        lost = before - sum(item.tokens for item in self._unseen)
        lost += max(last.drift, 0) - max(self._drift, 0)
        return self._only_measured("unattributed", lost, 1) if lost > _LEAST_UNSEEN else []

    def _without_shortening(self, edit: Edit) -> list[Item]:
        """The steps that a request added, apart from what stands in for those that it dropped."""
        replaced = {(item.kind, item.call_id) for item in edit.dropped if item.call_id}
        new = [item for item in edit.appended if (item.kind, item.call_id) not in replaced]
        if any(item.kind == "summary" for item in edit.entering):
            new = [item for item in new if item.kind != "summary"]
        elif new and new[0].kind == "user" and edit.dropped:
            del new[0]  # A summary that does not say that it is one.
        if any(item.kind in REPLY for item in new):
            return new
        # The latest step went straight into the summary, and no measured prompt held it.
        return [*self._summarised_step(edit), *(replace(each, step=self._step) for each in new)]

    def _summarised_step(self, edit: Edit) -> list[Item]:
        last = self._last
        if last is None or last.reading is None:
            return []
        self._step += 1
        summary = self._summaries[0] if self._summaries else None
        if summary and summary.contents and last.contents:
            known = {item.key for item in (*self._preamble, *self._history, *edit.dropped)}
            held = [at for at in positions(summary.contents.ranges) if self._key(at) not in known]
            # The last message asks for the summary.
            is_asked = held and self._table[held[-1]].kind in ("user", "system", "summary")
            items = [self._item(at, self._step) for at in (held[:-1] if is_asked else held)]
            if items and summary.usage.prompt:
                asked = self._table[held[-1]].size if is_asked else 0
                growth = summary.usage.prompt - (last.reading.prompt or 0) - asked
                ratio = max(growth, 0) / (sum(item.tokens for item in items) or 1)
                return [replace(item, tokens=round(item.tokens * ratio)) for item in items]
        read, answer = summary.usage.prompt if summary else None, last.reading.output or 0
        rest = max((read or 0) - (last.reading.prompt or 0) - answer, 0)
        if not (last.calls_tool and self._is_seen):
            return self._only_measured("assistant", answer, 1) + self._only_measured(
                "user", rest, 1
            )
        # How many calls it made is not known, so it is taken to be like the step before it.
        calls = sum(item.kind == "tool_call" for item in self._sent[-1].edit.appended) or 1
        results = self._only_measured("tool_result", rest, calls)
        return self._only_measured("tool_call", answer, calls) + results

    def _only_measured(self, kind: Kind, tokens: int, count: int) -> list[Item]:
        """Items of the latest step, of which only the sum of the sizes is known."""
        kind, first = kind if self._is_seen else "unattributed", self._slots + 1
        conversation = self._analysis.history.key
        self._slots += count
        return [
            Item(kind, size, None, None, self._step, 0, hash((conversation, slot, 0)), slot, size)
            for slot, size in enumerate(divide(tokens, [1] * count), first)
            if size
        ]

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


def _common_length(first: Sequence[Item], second: Sequence[Item]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a is not b), min(len(first), len(second)))


def _spans(ranges: Ranges) -> Iterator[tuple[int, int]]:
    return zip(ranges[::2], ranges[1::2], strict=True)


def _shared_positions(before: Ranges, after: Ranges) -> int:
    """For how many positions two prompts begin alike."""
    count = 0
    for (start, stop), (other_start, other_stop) in zip(
        _spans(before), _spans(after), strict=False
    ):
        if start != other_start:
            break
        count += min(stop, other_stop) - start
        if stop != other_stop:
            break
    return count


def _without_first(ranges: Ranges, count: int) -> Ranges:
    for at, (start, stop) in enumerate(_spans(ranges)):
        if count < stop - start:
            return (start + count, *ranges[2 * at + 1 :])
        count -= stop - start
    return ()


def _joined(places: Iterable[int]) -> Ranges:
    ranges: list[int] = []
    for position in places:
        if ranges and ranges[-1] == position:
            ranges[-1] += 1
        else:
            ranges += (position, position + 1)
    return tuple(ranges)
