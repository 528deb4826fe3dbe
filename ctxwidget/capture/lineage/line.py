"""A conversation as of its latest request, which is its head."""

import re
from dataclasses import dataclass

from ...core.contents import Item
from ...core.history import History
from ...core.ledger import Ledger
from ...core.records import Request
from ...formats.outlines.cues import Errand
from ...formats.outlines.items import KINDS, SUMMARY, Items
from ...formats.outlines.replies import ReplyWriter
from . import tables
from .prompt import Dialogue, Preamble, Prompt, mark_of
from .workers import Worker

# A call of such a tool is the agent's answer, and gets no result.
_ENDING_TOOL = re.compile(r"final_|submit|finish|done$|\w+_complet(?:e|ion)$")


@dataclass(frozen=True, slots=True)
class Reply:
    """What was seen of the answer to a line's head.

    Attributes:
        has_texts: It came whole. Of a stream only the tool calls are seen.
        is_distinct: No recent reply was the same, so a history that holds it follows from it.
        tasks: The digest of each text that a tool was called with, and that tool.
    """

    items: tuple[Item, ...] = ()
    has_texts: bool = False
    is_distinct: bool = False
    tasks: dict[int, str | None] | None = None

    @classmethod
    def of(cls, writer: ReplyWriter, *, is_distinct: bool = False) -> "Reply":
        items = tuple(writer.items.rows())
        return cls(items, writer.has_whole_texts, is_distinct, writer.tasks or None)

    def marks(self) -> list[int]:
        """What it is known by: its calls, since the words before a call are often the same."""
        said = [item for item in self.items if item.kind == "tool_call"] or [
            item for item in self.items if item.kind in ("assistant", "summary")
        ]
        return [mark_of(KINDS.index(item.kind), item.digest) for item in said]

    def called_tools(self) -> list[str | None]:
        return [item.tool for item in self.items if item.kind == "tool_call"]


NO_REPLY = Reply()


@dataclass(slots=True, eq=False)
class Line:
    """One conversation.

    Attributes:
        seq: The head's.
        steps: How many different prompts it has sent.
        opening: The digest of the first item that it ever sent.
        errand: The chore that its only prompt asks for, which makes it a side call.
        asks_summary: The head asks for a summary of the history.
        text_length: The length of the text that the head ends with, if that is known.
        has_lost_history: The head lacks something that the request before it had.
        host: The line that was waiting on a tool when this one began.
        subagents: Those begun since the head was answered.
        has_outlived_host: It was not finished when its host went on.
        keys: Under which the index has filed it.
    """

    ledger: Ledger
    history: History
    seq: int
    preamble: Preamble
    steps: int = 0
    opening: int | None = None
    opens_with_summary: bool = False
    is_labelled: bool = False
    errand: Errand | None = None
    asks_summary: bool = False
    has_free_tools: bool = False
    output_limit: int | None = None
    text_length: int = 0
    has_lost_history: bool = False
    worker: Worker | None = None
    reply: Reply = NO_REPLY
    host: "Line | None" = None
    subagents: "list[Line] | None" = None
    has_outlived_host: bool = False
    keys: bytes = b""
    _items: Items | None = None

    @classmethod
    def restore(cls, ledger: Ledger, history: History, head: Request) -> "Line":
        """The line of a conversation that was recorded earlier, perhaps by another process."""
        items = tables.read(history.items, head.contents)
        preamble = Preamble.of(items, head.window_model)
        line = cls(ledger, history, head.seq, preamble, len(history.requests), _items=items)
        line.has_free_tools = bool(preamble.tools)
        first = ledger.request(history.requests[0]).contents
        line.note_opening(Dialogue(tables.read(history.items, first)))
        return line

    @property
    def head(self) -> Request:
        return self.ledger.request(self.seq)

    @property
    def items(self) -> Items:
        """The head's prompt."""
        if self._items is None:
            self._items = tables.read(self.history.items, self.head.contents)
        return self._items

    @property
    def is_in_flight(self) -> bool:
        return self.head.status == "in_flight"

    @property
    def is_answered(self) -> bool:
        return self.head.status == "completed"

    @property
    def is_waiting(self) -> bool:
        """Whether the model has called a tool, whose result it has not been sent."""
        if not (self.has_free_tools and self.head.calls_tool and self.is_answered):
            return False
        return not any(_ENDING_TOOL.match(tool or "") for tool in self.reply.called_tools())

    @property
    def is_busy(self) -> bool:
        return self.is_in_flight or self.is_waiting

    @property
    def is_reset(self) -> bool:
        """Whether a compaction or a clearing has been reported since the head was sent."""
        return bool(self.history.resets) and self.history.latest_reset()[0] >= self.seq

    def note_opening(self, dialogue: Dialogue) -> None:
        self.opening = dialogue.digests[0] if dialogue else None
        self.opens_with_summary = SUMMARY in dialogue.kinds

    def advance(self, prompt: Prompt, seq: int, *, is_repeat: bool) -> None:
        """Make the request `seq` the head."""
        self.steps += not is_repeat
        self.seq, self._items, self.reply = seq, prompt.items, NO_REPLY
        if self.preamble != prompt.preamble:
            self.preamble = prompt.preamble
        self.has_free_tools = prompt.has_free_tools
        self.output_limit = prompt.outline.envelope.output_limit
        self.text_length = len(prompt.outline.last_text or "")
        if self.steps == 1 and not self.has_free_tools:
            self.errand = prompt.errand
            self.asks_summary = self.errand == "summary"
        else:
            self.errand = None
            self.asks_summary = prompt.outline.asked_errand() == "summary"
        self.worker = prompt.worker
        prompt.worker.note(self)

    def cool(self) -> None:
        """Let go of the head's prompt, which the ledger can give again."""
        self._items = None
