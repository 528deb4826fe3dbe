"""The kinds and sizes of what a rollout adds to the history."""

from collections.abc import Iterable
from contextlib import suppress

from ...core.contents import Item
from ..outlines.openai_responses import OpenAIResponsesDialect
from ..outlines.replies import ReplyWriter

# Codex keeps these for undoing a turn, and never sends them.
_UNSENT = ("ghost_snapshot",)


class HistoryReader:
    """Reads one window's items, which are those of the Responses API."""

    def __init__(self) -> None:
        self._dialect, self._writer = OpenAIResponsesDialect(), ReplyWriter()
        self._writer.has_whole_texts = True

    def read(self, items: Iterable[object]) -> list[Item]:
        start = len(self._writer.items)
        for item in items:
            if isinstance(item, dict) and item.get("type") not in _UNSENT:
                # An item of an odd shape is left out of the breakdown; no count depends on it.
                with suppress(AttributeError, LookupError, TypeError, ValueError):
                    self._dialect.read_reply(self._writer, {"output": [item]})
        self._writer.last_text = None
        return list(self._writer.items.rows(start))
