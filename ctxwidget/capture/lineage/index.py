"""The few lines that a prompt might go on from, found in the same time however many there are."""

from array import array
from collections import deque
from collections.abc import Iterator

from ...formats.outlines.replies import ReplyWriter
from .line import Line, Reply
from .prompt import Dialogue, Prompt, mark_of

_REPLIES_LOOKED_AT = 4
_ITEMS_BEFORE_REPLY = 3
_ITEMS_OF_REPLY = 6
_MARKS_FILED = 2
_TWINS_LOOKED_AT = 4
_MOST_TASKS = 64
_SHORTEST_DISTINCT_TEXT = 8
_RECENT_REPLIES = 256
_MOST_WARM = 512


class Index:
    """Files a line under the first and last items of its head, and under its reply.

    Of lines that share a key the latest holds it. Answered lines are also listed by their whole
    head, since rollouts can have nothing else to tell them by.
    """

    def __init__(self) -> None:
        self._by_key: dict[int, Line] = {}
        self._answered: dict[int, list[Line]] = {}
        self._recent_marks: deque[int] = deque(maxlen=_RECENT_REPLIES)
        self._warm: dict[Line, None] = {}

    def holder(self, key: int) -> Line | None:
        return self._by_key.get(key)

    def candidates(self, prompt: Prompt) -> Iterator[Line]:
        """The likeliest first. A line may come more than once."""
        dialogue = prompt.dialogue
        starts = dialogue.reply_starts(_REPLIES_LOOKED_AT)
        for start in starts:
            reply = slice(start, start + _ITEMS_OF_REPLY)
            yield from self._holders(*map(mark_of, dialogue.kinds[reply], dialogue.digests[reply]))
        yield from prompt.worker.recent
        for start in (*starts, len(dialogue) - 1):
            yield from self._answered.get(self._head_key(dialogue.key(start), prompt), [])[
                : -_TWINS_LOOKED_AT - 1 : -1
            ]
        for start in (*starts, len(dialogue)):
            yield from self._holders(*dialogue.digests[max(0, start - _ITEMS_BEFORE_REPLY) : start])
        yield from self._holders(*dialogue.digests[:1])

    def file(self, line: Line, dialogue: Dialogue) -> None:
        """File a line under its new head alone."""
        if line.keys:
            head_key, *keys = array("q", line.keys)
            for key in keys:
                if self._by_key.get(key) is line:
                    del self._by_key[key]
            if line in (twins := self._answered.get(head_key, [])):
                twins.remove(line)
                if not twins:
                    del self._answered[head_key]
        line.keys = array("q", [self._head_key(dialogue.key(), line)]).tobytes()
        self._file_under(line, [*dialogue.digests[:1], *dialogue.digests[-2:]])
        self.keep_warm(line)

    def file_answer(self, line: Line, writer: ReplyWriter | None) -> None:
        self._answered.setdefault(array("q", line.keys)[0], []).append(line)
        if writer is None:
            return
        reply = Reply.of(writer)
        marks = reply.marks()[:_MARKS_FILED]
        has_substance = reply.called_tools() or sum(writer.items.sizes) >= _SHORTEST_DISTINCT_TEXT
        whole = hash(tuple(marks))
        line.reply = Reply.of(
            writer, is_distinct=bool(has_substance) and whole not in self._recent_marks
        )
        self._recent_marks.append(whole)
        self._file_under(line, [*marks, *list(writer.tasks)[:_MOST_TASKS]])

    def keep_warm(self, line: Line) -> None:
        """Only the lines that were last looked at hold their head's items."""
        self._warm.pop(line, None)
        self._warm[line] = None
        if len(self._warm) > _MOST_WARM:
            oldest = next(iter(self._warm))
            oldest.cool()
            del self._warm[oldest]

    def _file_under(self, line: Line, keys: list[int]) -> None:
        self._by_key.update(dict.fromkeys(keys, line))
        line.keys += array("q", keys).tobytes()

    def _holders(self, *keys: int) -> Iterator[Line]:
        return filter(None, map(self._by_key.get, keys))

    @staticmethod
    def _head_key(dialogue_key: int, speaker: Line | Prompt) -> int:
        return hash((dialogue_key, speaker.preamble.tools, speaker.preamble.model))
