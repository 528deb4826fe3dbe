"""The two things that placing compares: a new `Prompt`, and the `Head` of each conversation."""

import re
from dataclasses import dataclass

from ...core.contents import Item
from ...core.forks import cached_property
from ...core.history import History
from ...core.ledger import Ledger
from ...core.records import Request
from ...prompts.cues import SideCallKind
from ...prompts.dialogue import Dialogue, Preamble, mark_of
from ...prompts.items import ASSISTANT, KINDS, SUMMARY, TOOL_CALL, TOOL_RESULT, USER, Items
from ...prompts.outliner import Outline
from ...prompts.traces import Opening, Trace
from ...prompts.writer import ReplyWriter
from . import tables

_MOST_RECENT = 4
# A call of such a tool is the agent's answer, and gets no result.
_ENDING_TOOL = re.compile(r"final_|submit|finish|done$|\w+_complet(?:e|ion)$")
# A call of such a tool passes the user on to another agent, as in ADK and openai-agents.
_HANDOFF_TOOL = re.compile(r"transfer_(?:back_)?to_|hand_?(?:off|over)")
_NO_WORDS = Opening()


class Sender:
    """A thread or task. `recent` has the heads that it last sent, the latest first."""

    __slots__ = ("recent",)

    def __init__(self) -> None:
        self.recent: tuple[Head, ...] = ()

    def note(self, head: "Head") -> None:
        others = (each for each in self.recent if each is not head)
        self.recent = (head, *others)[:_MOST_RECENT]


class Prompt:
    """A request that is being placed.

    Attributes:
        items: All that the model reads, with what the server holds for it.
        is_whole: Nothing is missing from `items`.
        sender: The thread or task that sends it.
        format: That of the body.
    """

    def __init__(
        self, outline: Outline, items: Items, sender: Sender, format: str, *, is_whole: bool = True
    ) -> None:
        self.outline = outline
        self.items = items
        self.sender = sender
        self.format = format
        self.is_whole = is_whole and not outline.request.has_hidden_part
        self.dialogue = Dialogue(items)
        self.preamble = Preamble.of(items, outline.request.model)

    @property
    def has_free_tools(self) -> bool:
        return bool(self.preamble.tools) and not self.outline.request.forces_tool

    @cached_property
    def side_call(self) -> SideCallKind | None:
        return self.outline.side_call()

    def note_result_of(self, head: "Head") -> None:
        """`head` called a tool. Where the history has that call in prose, the result is too."""
        kinds, step = self.items.kinds, self.dialogue.kinds[-2:]
        if step == bytes((ASSISTANT, USER)) and kinds[-1] == USER and TOOL_CALL not in kinds:
            tools = set(head.reply.called_tools())
            kinds[-1], self.items.tools[-1] = TOOL_RESULT, tools.pop() if len(tools) == 1 else None
            self.dialogue = Dialogue(self.items)


@dataclass(frozen=True, slots=True)
class Reply:
    """What was seen of the answer to a head.

    Attributes:
        has_texts: It came whole. Of a stream only the tool calls are seen.
        is_distinct: No recent reply was the same, so a history that holds it follows from it.
        tasks: The digest of each text that a tool was called with, and that tool.
        opening: Its first words.
    """

    items: tuple[Item, ...] = ()
    has_texts: bool = False
    is_distinct: bool = False
    tasks: dict[int, str | None] | None = None
    opening: Opening = _NO_WORDS

    @classmethod
    def of(cls, writer: ReplyWriter, *, is_distinct: bool = False) -> "Reply":
        items = tuple(writer.items.rows())
        return cls(
            items, writer.is_whole, is_distinct, writer.tasks or None, writer.opening or _NO_WORDS
        )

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
class Head:
    """A conversation's latest request and its reply. It moves on with each next request.

    Attributes:
        steps: How many different prompts the conversation has sent.
        opening: The digest of the first item that it ever sent.
        opening_length: How many items its first dialogue had.
        side_call: The chore that its only prompt asks for, which makes it a side call.
        asks_summary: The request asks for a summary of the history.
        last_text: A trace of the text that the request ends with, if that is known.
        is_losing: The request lacks something that the one before it had.
        caller: The conversation that was waiting on a tool when this one began.
        subagents: Those begun since the request was answered.
        is_given_task: Its caller's tool call held its prompt.
        is_passed_on: That prompt was only the user's words again.
        has_outlived_caller: It was not finished when its caller went on.
        is_adopted_late: It was not taken for a subagent until its caller went on.
        has_handed_off: Its reply passed the work on to another agent.
        is_back: The request follows such a reply.
        keys: Under which the index has filed it.
    """

    ledger: Ledger
    history: History
    seq: int
    preamble: Preamble
    steps: int = 0
    opening: int | None = None
    opening_length: int = 0
    opens_with_summary: bool = False
    is_labelled: bool = False
    side_call: SideCallKind | None = None
    asks_summary: bool = False
    has_free_tools: bool = False
    output_limit: int | None = None
    last_text: Trace | None = None
    is_losing: bool = False
    sender: Sender | None = None
    reply: Reply = NO_REPLY
    caller: "Head | None" = None
    subagents: "list[Head] | None" = None
    is_given_task: bool = False
    is_passed_on: bool = False
    has_outlived_caller: bool = False
    is_adopted_late: bool = False
    has_handed_off: bool = False
    is_back: bool = False
    keys: bytes = b""
    _items: Items | None = None

    @classmethod
    def restore(cls, ledger: Ledger, history: History, request: Request) -> "Head":
        """The head of a conversation that was recorded earlier, perhaps by another process."""
        items = tables.read(history.items, request.contents)
        preamble = Preamble.of(items, request.window_model)
        head = cls(ledger, history, request.seq, preamble, len(history.requests), _items=items)
        head.has_free_tools = bool(preamble.tools)
        first = next(filter(None, (ledger.request(seq).contents for seq in history.requests)), None)
        head.note_opening(Dialogue(tables.read(history.items, first)))
        return head

    @property
    def request(self) -> Request:
        return self.ledger.request(self.seq)

    @property
    def items(self) -> Items:
        """The head's prompt."""
        if self._items is None:
            self._items = tables.read(self.history.items, self.request.contents)
        return self._items

    @property
    def is_in_flight(self) -> bool:
        return self.request.status == "in_flight"

    @property
    def is_answered(self) -> bool:
        return self.request.status == "completed"

    @property
    def is_waiting(self) -> bool:
        """Whether the model has called a tool, whose result it has not been sent."""
        if not (self.has_free_tools and self.request.calls_tool and self.is_answered):
            return False
        return not (self.has_handed_off or self._calls(_ENDING_TOOL))

    @property
    def is_busy(self) -> bool:
        return self.is_in_flight or self.is_waiting

    @property
    def is_reset(self) -> bool:
        """Whether a compaction or a clearing has been reported since the head was sent."""
        return bool(self.history.resets) and self.history.latest_reset()[0] >= self.seq

    def leads_straight_to(self, items: Items) -> bool:
        """Whether `items` is the head's prompt, one reply, and what follows that."""
        count = len(self.items)
        return (
            items.digests[:count] == self.items.digests
            and Dialogue(Items().extend(items, count)).answered() <= 1
        )

    def note_opening(self, dialogue: Dialogue) -> None:
        self.opening = dialogue.digests[0] if dialogue else None
        self.opening_length = len(dialogue)
        self.opens_with_summary = SUMMARY in dialogue.kinds

    def note_reply(self, reply: Reply) -> None:
        self.reply = reply
        self.has_handed_off = self._calls(_HANDOFF_TOOL)

    def _calls(self, names: re.Pattern[str]) -> bool:
        return any(map(names.match, filter(None, self.reply.called_tools())))

    def advance(self, prompt: Prompt, seq: int, *, is_repeat: bool) -> None:
        """Make the request `seq` the head."""
        self.steps += not is_repeat
        self.seq, self._items, self.reply = seq, prompt.items, NO_REPLY
        if self.preamble != prompt.preamble:
            self.preamble = prompt.preamble
        self.has_free_tools = prompt.has_free_tools
        self.output_limit = prompt.outline.request.output_limit
        self.is_back, self.has_handed_off = self.has_handed_off, False
        if not is_repeat:
            text = prompt.outline.last_text
            self.last_text = Trace.of(text) if text else None
        if self.steps == 1 and not self.has_free_tools:
            self.side_call = prompt.side_call
            self.asks_summary = self.side_call == "summary"
        else:
            self.side_call = None
            self.asks_summary = prompt.outline.asked_side_call() == "summary"
        self.sender = prompt.sender
        prompt.sender.note(self)

    def cool(self) -> None:
        """Let go of the head's prompt, which the ledger can give again."""
        self._items = None
