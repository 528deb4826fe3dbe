"""Whether a prompt starts again from a summary of a head, with none of its newest items kept."""

from ...prompts import digests
from ...prompts.dialogue import Dialogue
from ...prompts.items import SUMMARY
from .heads import Head, Prompt

# The task, and a note or two that are never dropped.
_MOST_KEPT_ITEMS = 3
# Such as "Here is a summary of the conversation so far", around the summary itself.
_SUMMARY_WRAPPING_TOKENS = 100


class Restart:
    """A head (`old`) beside a prompt (`new`) that has only its first `shared` items."""

    def __init__(self, head: Head, old: Dialogue, prompt: Prompt, shared: int) -> None:
        self._head, self._prompt, self._shared = head, prompt, shared
        self._old, self._new = old, prompt.dialogue
        rest = range(shared, len(self._new))
        self._added = [at for at in rest if self._new.digests[at] not in old.known]
        self._has_new_system = head.preamble.system != prompt.preamble.system

    def follows_summary(self, *, is_same_cell: bool) -> bool:
        head, prompt, old, new = self._head, self._prompt, self._old, self._new
        has_summary = SUMMARY in [new.kinds[at] for at in self._added]
        if head.is_reset:
            if not head.preamble.is_akin(prompt.preamble) or self._shared == len(new):
                return False
            is_rerun = new.digests[0] == head.opening and not is_same_cell
            return has_summary or not (is_rerun or prompt.side_call)
        if head.preamble.tools != prompt.preamble.tools or self._shared > _MOST_KEPT_ITEMS:
            return False
        is_same_agent = head.preamble.is_same_agent(prompt.preamble)
        if is_same_agent and has_summary and not head.opens_with_summary and len(new) < len(old):
            return True
        for source in {head, *prompt.sender.recent[:1]}:
            if self._may_have_summed_up(source) and (
                self._is_in_system(source) or (is_same_agent and self._is_in_messages(source))
            ):
                return True
        return False

    @property
    def _keeps_task(self) -> bool:
        return bool(self._new) and digests.are_alike(self._new.digests[0], self._old.digests[0])

    def _may_have_summed_up(self, source: Head) -> bool:
        """It was asked to, or else it read the history and wrote something that can be traced."""
        if source.seq < self._head.seq or not source.is_answered:
            return False
        if source.asks_summary:
            return True
        if source is self._head:
            # A chat's answer is often handed to a fresh call. An agent's own task comes with it.
            is_same_task = self._prompt.has_free_tools and self._keeps_task
            return is_same_task and not source.is_waiting and source.reply.opening.is_full
        return not source.side_call and sum(source.items.sizes) * 2 >= self._old.size

    def _is_in_system(self, source: Head) -> bool:
        if not self._has_new_system or len(self._new) >= len(self._old):
            return False
        opening = source.reply.opening
        if source.asks_summary and self._shared and not opening:
            # It was streamed, so all that shows is the same task under other instructions.
            return not self._prompt.side_call
        is_telling = source.asks_summary or opening.is_full
        return is_telling and opening.is_quoted_in(self._prompt.outline.system_text())

    def _is_in_messages(self, source: Head) -> bool:
        opening, last_text = source.reply.opening, self._prompt.outline.last_text or ""
        is_telling = len(self._new) - 1 in self._added and (source.asks_summary or opening.is_full)
        if is_telling and opening.is_quoted_in(last_text):
            return True
        return True in [self._is_answer(source, at) for at in self._added[:2]]

    def _is_answer(self, source: Head, at: int) -> bool:
        """Whether the prompt's item `at` holds the source's answer, by its ends or its size."""
        old, new, size = self._old, self._new, self._new.sizes[at]
        texts = [item for item in source.reply.items if item.kind in ("assistant", "summary")]
        if texts and new.kinds[at] == SUMMARY:
            return True
        if (
            texts
            and size >= texts[-1].size
            and digests.are_alike(new.digests[at], texts[-1].digest)
        ):
            return True
        # A streamed answer is known only by its size.
        sizes = [size] if not texts or self._shared else []
        if at == 0 and self._keeps_task:
            sizes.append(size - old.sizes[0])
        output = source.request.usage.output or 0
        fitting = range(max(output // 2, 1), output * 2 + _SUMMARY_WRAPPING_TOKENS + 1)
        return source.asks_summary and True in [each in fitting for each in sizes]
