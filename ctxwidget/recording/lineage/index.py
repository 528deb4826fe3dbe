"""The few heads that a prompt might go on from, found in the same time however many there are."""

from array import array
from collections import deque
from collections.abc import Iterator

from ...prompts.dialogue import Dialogue, mark_of
from ...prompts.writer import ReplyWriter
from .heads import Head, Prompt, Reply

_REPLIES_LOOKED_AT = 4
_ITEMS_BEFORE_REPLY = 3
_ITEMS_OF_REPLY = 6
_MARKS_FILED = 2
_TWINS_LOOKED_AT = 4
_MOST_TASKS = 64
# A reply as short as "OK" is one that any conversation may get.
_SHORTEST_DISTINCT_TEXT = 8
_RECENT_REPLIES = 256
# Thousands of finished rollouts would otherwise keep their prompts in memory.
_MOST_WARM = 512


class HeadIndex:
    """Files a head under the first and last items of its prompt, and under its reply.

    Of heads that share a key the latest holds it. Answered heads are also listed by their whole
    prompt, since rollouts can have nothing else to tell them by.
    """

    def __init__(self) -> None:
        self._by_key: dict[int, Head] = {}
        self._answered: dict[int, list[Head]] = {}
        self._recent_marks: deque[int] = deque(maxlen=_RECENT_REPLIES)
        self._warm: dict[Head, None] = {}

    def holder(self, key: int) -> Head | None:
        return self._by_key.get(key)

    def candidates(self, prompt: Prompt) -> list[Head]:
        """The likeliest first. A head may come more than once."""
        dialogue = prompt.dialogue
        starts = dialogue.reply_starts(_REPLIES_LOOKED_AT)
        heads: list[Head] = []
        for start in starts:
            reply = slice(start, start + _ITEMS_OF_REPLY)
            heads += self._holders(*map(mark_of, dialogue.kinds[reply], dialogue.digests[reply]))
        heads += prompt.sender.recent
        for start in (*starts, len(dialogue) - 1):
            twins = self._answered.get(self._head_key(dialogue.key(start), prompt), [])
            heads += twins[: -_TWINS_LOOKED_AT - 1 : -1]
        for start in (*starts, len(dialogue)):
            heads += self._holders(*dialogue.digests[max(0, start - _ITEMS_BEFORE_REPLY) : start])
        return [*heads, *self._holders(*dialogue.digests[:1])]

    def file(self, head: Head, dialogue: Dialogue) -> None:
        """File a head under its new prompt alone."""
        if head.keys:
            head_key, *keys = array("q", head.keys)
            for key in keys:
                if self._by_key.get(key) is head:
                    del self._by_key[key]
            if head in (twins := self._answered.get(head_key, [])):
                twins.remove(head)
                if not twins:
                    del self._answered[head_key]
        head.keys = array("q", [self._head_key(dialogue.key(), head)]).tobytes()
        self._file_under(head, [*dialogue.digests[:1], *dialogue.digests[-2:]])
        self.keep_warm(head)

    def file_answer(self, head: Head, writer: ReplyWriter | None) -> None:
        self._answered.setdefault(array("q", head.keys)[0], []).append(head)
        if writer is None:
            return
        reply = Reply.of(writer)
        marks = reply.marks()[:_MARKS_FILED]
        has_substance = reply.called_tools() or sum(writer.items.sizes) >= _SHORTEST_DISTINCT_TEXT
        whole = hash(tuple(marks))
        is_distinct = bool(has_substance) and whole not in self._recent_marks
        head.note_reply(Reply.of(writer, is_distinct=is_distinct))
        self._recent_marks.append(whole)
        self._file_under(head, [*marks, *list(writer.tasks)[:_MOST_TASKS]])

    def keep_warm(self, head: Head) -> None:
        """Only the heads that were last looked at hold their prompt's items."""
        self._warm.pop(head, None)
        self._warm[head] = None
        if len(self._warm) > _MOST_WARM:
            oldest = next(iter(self._warm))
            oldest.cool()
            del self._warm[oldest]

    def _file_under(self, head: Head, keys: list[int]) -> None:
        self._by_key.update(dict.fromkeys(keys, head))
        head.keys += array("q", keys).tobytes()

    def _holders(self, *keys: int) -> Iterator[Head]:
        return filter(None, map(self._by_key.get, keys))

    @staticmethod
    def _head_key(dialogue_key: int, speaker: Head | Prompt) -> int:
        return hash((dialogue_key, speaker.preamble.tools, speaker.preamble.model))
