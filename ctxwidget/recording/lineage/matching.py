"""Whether a prompt goes on from a head.

A conversation keeps its newest part, whatever it does with its past. So a prompt that holds a
head's newest items and its reply goes on from it, even if it has lost all before them. A prompt
that shares only a past with it is another conversation.
"""

from enum import IntEnum
from typing import NamedTuple

from ...core.forks import cached_property
from ...prompts import digests
from ...prompts.alignment import common_length
from ...prompts.dialogue import Dialogue, mark_of
from ...prompts.items import REASONING, TOOL_CALL, TOOL_RESULT, USER
from .heads import Head, Prompt
from .restarts import Restart

# A step ends in a result or a question, and a framework may put two reminders after it.
_NEWEST_ITEMS = 3
# A trimmed history may open with a summary and a note that the head did not have.
_MOST_STRANGERS = 2
# Less than this is another item of a series, as "Question 10" is after "Question 1".
_SHORTEST_STEP = 12
# Formats wrap and escape the same results differently, but none nearly doubles them.
_LEAST_CARRIED = 0.6


class Evidence(IntEnum):
    """Why a prompt seems to go on from a head, the weakest reason first."""

    NONE = 0
    SUMMARY = 1
    LATER_STEP = 2
    OVERLAP = 3
    SENT_AGAIN = 4
    OTHER_REPLY = 5
    NEXT_STEP = 6
    OWN_REPLY = 7


class Execution(NamedTuple):
    """`start` is the seq at which the cell began. `is_quiet` says that no agent is busy."""

    start: int
    is_quiet: bool


class Comparison:
    """A head (`old`) beside a prompt (`new`). Their first `shared` items are the same."""

    def __init__(self, head: Head, prompt: Prompt, execution: Execution) -> None:
        self.head, self.prompt, self._execution = head, prompt, execution
        self.old, self.new = Dialogue(head.items), prompt.dialogue
        self.shared = common_length(self.new.digests, self.old.digests)
        is_same_dialogue = self.shared == len(self.old) == len(self.new)
        self.is_repeat = is_same_dialogue and not self._has_reply_in_system()
        self._is_same_cell = head.seq >= execution.start
        # A kernel may run each cell in a new task, which takes over from the last one.
        self.is_same_sender = head.sender is prompt.sender or (
            not self._is_same_cell and head.history is head.ledger.main
        )
        self._is_same_agent = head.preamble.is_same_agent(prompt.preamble)

    @property
    def rank(self) -> tuple[int, ...]:
        """The best match has the highest."""
        head = self.head
        return (
            self.evidence,
            self.is_same_sender,
            self._holds_reply,
            head.preamble == self.prompt.preamble,
            head.is_answered,
            head.seq,
        )

    @property
    def is_certain(self) -> bool:
        """Whether no other head can be a better match."""
        return self.evidence is Evidence.OWN_REPLY or (
            self.evidence is Evidence.NEXT_STEP
            and self.is_same_sender
            and (self._holds_reply or not self.head.reply.items)
        )

    @cached_property
    def evidence(self) -> Evidence:
        if self.is_repeat:
            return self._as_repeat()
        if self.head.is_in_flight and not (self.is_same_sender and self._has_next_reply):
            return Evidence.NONE
        found = self._as_extension() if self.shared == len(self.old) else self._as_revision()
        if found and self._is_aside():
            return Evidence.NONE
        if found and self._holds_own_reply:
            return Evidence.OWN_REPLY
        return found

    @cached_property
    def has_grown_in_place(self) -> bool:
        """Whether the last message was added to, as a scratchpad of thoughts and results is."""
        head, text = self.head, self.prompt.outline.last_text
        if len(self.new) > len(self.old):
            return self._has_reply_in_new_block()
        if not (head.last_text and text and self.shared + 1 == len(self.old) == len(self.new)):
            return False
        added = head.last_text.insertion(text)
        if added is None or len(added.text) < _SHORTEST_STEP:
            return False
        # Ever more examples or filler before one question is a sweep, and holds no reply.
        return added.is_at_end or head.reply.opening.is_echoed_by(added.text)

    def _has_reply_in_new_block(self) -> bool:
        """Whether a scratchpad has gained blocks of text before its closing one."""
        old, new, reply = self.old, self.new, self.head.reply
        added = slice(self.shared, len(new) - 1)
        is_closed_alike = self.shared + 1 == len(old) and new.digests[-1] == old.digests[-1]
        if not (is_closed_alike and self.head.is_answered) or 1 in new.replies[added]:
            return False
        if not reply.has_texts:
            return self.shared > 0 and self.is_same_sender
        said = [item.digest for item in reply.items if item.kind == "assistant"]
        return True in [digests.are_alike(mine, its) for mine in new.digests[added] for its in said]

    def _has_reply_in_system(self) -> bool:
        """Whether the scratchpad is the system prompt, which has gained the head's reply."""
        opening = self.head.reply.opening
        is_changed = self.head.preamble.system != self.prompt.preamble.system
        if not (is_changed and opening.is_full):
            return False
        return opening.is_quoted_in(self.prompt.outline.system_text())

    @cached_property
    def is_carried_over(self) -> bool:
        """Whether it is the same history for another model, with calls and results written anew."""
        head, old, new = self.head, self.old, self.new
        before = (head.request.format, head.preamble.model)
        if before == (self.prompt.format, self.prompt.preamble.model) or TOOL_CALL not in old.kinds:
            return False
        plot = _plot(old)
        size = sum(
            [size for kind, size in zip(old.kinds, old.sizes, strict=True) if kind != REASONING]
        )
        return (
            new.answered() == old.answered() + head.is_answered
            and _plot(new)[: len(plot)] == plot
            and new.size >= size * _LEAST_CARRIED
        )

    @property
    def _has_next_reply(self) -> bool:
        return self.shared == len(self.old) and 1 in self.new.replies[self.shared :]

    @cached_property
    def _holds_reply(self) -> bool:
        """Whether the prompt has the head's reply, beyond what they share."""
        marks = self.head.reply.marks()
        if not marks:
            return False
        start = max(self.shared, min(self.new.reply_starts(4), default=len(self.new)))
        sent = set(map(mark_of, self.new.kinds[start:], self.new.digests[start:]))
        return marks[-1] in sent or marks[0] in sent

    @cached_property
    def _holds_own_reply(self) -> bool:
        reply = self.head.reply
        if not (reply.is_distinct and self._holds_reply):
            return False
        return self.shared == len(self.old) or self.old.known.isdisjoint(reply.marks())

    def _as_repeat(self) -> Evidence:
        """A retry, or an answer asked for anew, as against a re-run or one more rollout."""
        head, status = self.head, self.head.request.status
        limit = self.prompt.outline.request.output_limit
        # What was wrong with a failed request may have been in its settings.
        is_mended = (head.preamble, head.output_limit) != (self.prompt.preamble, limit)
        is_own_history = bool(self.new) and (self.is_same_sender or head.steps > 1)
        if status == "failed" and is_mended and is_own_history:
            return Evidence.NEXT_STEP
        if status == "in_flight" or not self._is_same_agent:
            return Evidence.NONE
        if head.steps == 1 and not self._is_same_cell:
            return Evidence.NONE
        if status != "completed":
            is_own = self.is_same_sender and status != "cancelled"
            is_retry = head.steps > 1 or is_own or self._execution.is_quiet
            return Evidence.NEXT_STEP if is_retry else Evidence.NONE
        is_again = (self.is_same_sender or not self._is_same_cell) and (
            self.new.has_replies and head.preamble.model == self.prompt.preamble.model
        )
        return Evidence.SENT_AGAIN if is_again else Evidence.NONE

    def _as_extension(self) -> Evidence:
        head = self.head
        if not self.old:
            # An agent that works from its instructions alone has only its reply to be known by.
            is_own = self._holds_reply or (self.is_same_sender and not head.reply.items)
            is_next = self._is_same_agent and self.new.replies[0] and self.new.answered() == 1
            return Evidence.NEXT_STEP if is_own and is_next else Evidence.NONE
        if not self._has_next_reply:
            # An opening that is longer than another's may be a rollout of its own.
            is_own = (self.is_same_sender or self._execution.is_quiet) and not head.is_waiting
            is_added_to = self._is_same_agent and (is_own or head.steps > 1)
            return Evidence.NEXT_STEP if is_added_to else Evidence.NONE
        if self.new.answered(self.shared) > 1:
            return Evidence.LATER_STEP
        has_other_calls = head.reply.called_tools() and not self._holds_reply
        return Evidence.OTHER_REPLY if has_other_calls else Evidence.NEXT_STEP

    def _as_revision(self) -> Evidence:
        is_akin = self.head.preamble.is_akin(self.prompt.preamble)
        if is_akin and (self._holds_own_reply or self._goes_on_from_newest()):
            return Evidence.OVERLAP
        has_failed_midway = self.head.request.status == "failed" and self.head.steps > 1
        if (is_akin or (has_failed_midway and self.new.has_replies)) and self._is_sent_again():
            return Evidence.OVERLAP
        if (self._is_same_agent and self.has_grown_in_place) or self.is_carried_over:
            return Evidence.OVERLAP
        if not (self.old.has_replies or self.head.is_reset):
            return Evidence.NONE
        restart = Restart(self.head, self.old, self.prompt, self.shared)
        is_restart = restart.follows_summary(is_same_cell=self._is_same_cell)
        return Evidence.SUMMARY if is_restart else Evidence.NONE

    def _goes_on_from_newest(self) -> bool:
        """Whether the prompt has one of the head's newest items, and one more reply after it."""
        old, new, last = self.old, self.new, len(self.old) - 1
        stop = max(new.reply_starts(1), default=0)
        for at in range(last, max(-1, last - _NEWEST_ITEMS), -1):
            place = at if at < self.shared else self._place_of(at, stop)
            if place is None or new.answered(place) <= old.answered(at):
                continue
            if at == last and new.digests[place] == old.digests[at]:
                return self.is_same_sender or self._is_familiar(place)
            # The head's very end is gone, as a reminder or a retrieved passage is once answered.
            is_contradicted = bool(self.head.reply.items) and not self._holds_reply
            is_vouched_for = self.is_same_sender or self._holds_reply
            return is_vouched_for and not (is_contradicted and self.head.steps == 1)
        return False

    def _place_of(self, at: int, stop: int) -> int | None:
        """Where the head's item `at` is in the prompt, between the shared part and `stop`."""
        digest = self.old.digests[at]
        if digest in self.new.known:
            later_first = self.new.digests[self.shared : stop][::-1]
            return stop - 1 - later_first.index(digest) if digest in later_first else None
        is_reworded = at == self.shared == stop - 1 and digests.are_alike(
            digest, self.new.digests[at]
        )
        return at if is_reworded else None

    def _is_familiar(self, place: int) -> bool:
        """Whether more ties the prompt to the head than a "continue" that many prompts have."""
        strangers = sum(digest not in self.old.known for digest in self.new.digests[:place])
        return strangers < min(place, _MOST_STRANGERS + 1) or strangers * 2 <= place

    def _is_sent_again(self) -> bool:
        """Whether it is the head with something cut or changed, and no reply that is new."""
        old, new, head = self.old, self.new, self.head
        is_retry = not head.is_answered and self.is_same_sender
        # A later cell may be this one run again, which sends what the conversation began with.
        is_retry &= self._is_same_cell or self.shared < len(new) or len(new) > head.opening_length
        if not (new.has_replies or (is_retry and self.shared < len(new))):
            return False
        if not new or (self.shared == len(new) and not is_retry):
            return False
        added = [at for at in range(self.shared, len(new)) if new.digests[at] not in old.known]
        if 1 in [new.replies[at] for at in added]:
            return False
        keeps_newest = old.digests[-1] in new.digests[self.shared :]
        if is_retry:
            # Within a cell, a like text that is no shorter is the next of a batch.
            is_reworded = digests.are_alike(new.digests[-1], old.digests[-1]) and (
                new.size < old.size or not self._is_same_cell
            )
            is_edited = len(added) < len(new) and (
                self._is_same_cell
                or self.shared > min(max(old.reply_starts(1), default=0), head.opening_length)
            )
            return keeps_newest or is_reworded or (head.steps > 1 and is_edited)
        return keeps_newest and (head.steps > 1 or USER not in [new.kinds[at] for at in added])

    def _is_aside(self) -> bool:
        """Whether someone else is being shown the history, to give it a title or to judge it."""
        head, prompt = self.head, self.prompt
        if prompt.outline.request.is_summary or self.new.ends_with_result:
            return False
        before, now = head.preamble, prompt.preamble
        has_other_system = not before.has_like_system(now)
        asked = prompt.outline.asked_side_call()
        if head.request.status == "failed" and len(self.new) <= len(self.old) and not asked:
            return False
        limit = prompt.outline.request.output_limit
        signs = (
            has_other_system,
            head.has_free_tools and not prompt.has_free_tools,
            before.model != now.model,
            bool(limit and head.output_limit and limit * 4 <= head.output_limit),
            bool(asked or (has_other_system and prompt.outline.system_side_call())),
            head.is_waiting
            and before.tools != now.tools
            and TOOL_RESULT not in self.new.kinds[self.shared :],
        )
        # One sign alone is an agent that changes its model, its tools or its instructions.
        return sum(signs) >= 2


def _plot(dialogue: Dialogue) -> list[int | str | None]:
    """What the user said and which tools were called, which every format leaves as they are."""
    items = zip(dialogue.kinds, dialogue.digests, dialogue.tools, strict=True)
    return [
        digest if kind == USER else tool
        for kind, digest, tool in items
        if kind in (USER, TOOL_CALL)
    ]
