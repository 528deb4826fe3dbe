"""What a history would have held, had it never been shortened. `KeepAll` replays that."""

from msgspec.structs import replace

from ..core.records import Request
from ..core.usage import NO_USAGE
from .apportion import divide
from .conversation import ConversationAnalysis
from .difference import positions
from .parts import Kind
from .trace import REPLY, Edit, Item, Sent, Trace
from .tracer import LEAST_UNSEEN, Tracer

# The tokens of words such as "Here is a summary of the conversation".
_SUMMARY_WRAPPING = 100


def trace_of(analysis: ConversationAnalysis) -> Trace:
    return _UndoingTracer(analysis).trace()


class _UndoingTracer(Tracer):
    """Gives each request its `undone` edit."""

    def __init__(self, analysis: ConversationAnalysis) -> None:
        super().__init__(analysis)
        # What only a history that was never shortened holds.
        self._restored: list[Item] = []

    def _take(self, request: Request, reasoning_from: int) -> Sent:
        is_forgetting = reasoning_from != self._reasoning_from
        sent = super()._take(request, reasoning_from)
        history, last, edit = self._analysis.history, self._last, sent.edit
        boundary, reset = history.latest_reset(request.seq)
        is_reset = last is not None and boundary > last.seq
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
        return self._only_measured("unattributed", lost, 1) if lost > LEAST_UNSEEN else []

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
