"""The messages that Claude Code's stream and transcript have in common."""

import json
from collections.abc import Iterator

import msgspec
from msgspec import Raw

from ...core.contents import Item, ItemKind
from ...core.events import Event, ItemsAppended, RequestUpdated, SubagentSeen
from ...core.records import Outcome
from ..anthropic_usage import SERVER_TOOL_BLOCKS, AnthropicUsage
from ..sizing import estimate_by_length

SYNTHETIC_MODEL = "<synthetic>"
# An image is scaled down until it costs about this much.
_MEDIA_TOKENS = 1600
_MEDIA = ("image", "document")
_SUBAGENT_TOOLS = ("Agent", "Task")
_ABSENT = Raw(b"")


class Block(msgspec.Struct, gc=False):
    """A content block. Text stays raw JSON, as only its size is needed."""

    # The SDK's blocks have none; their fields tell them apart.
    type: str | None = None
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    text: Raw = _ABSENT
    thinking: Raw = _ABSENT
    input: Raw = _ABSENT
    content: Raw = _ABSENT


class Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    usage: AnthropicUsage | None = None
    content: str | list[Block] | None = None

    def blocks(self) -> list[Block]:
        return self.content if isinstance(self.content, list) else []

    def as_request(self, outcome: Outcome = "completed") -> RequestUpdated:
        """The whole request that this message answers."""
        update = RequestUpdated(id=self.id, model=self.model, outcome=outcome)
        usage = self.usage
        if usage is not None and not usage.is_made_up():
            update.usage, update.is_sum = usage.counts(), usage.ran_server_tools()
            if usage.iterations:
                update.passes = usage.passes()
        elif outcome == "completed":
            update.outcome = "incomplete"
        for block in self.blocks():
            if block.type in SERVER_TOOL_BLOCKS:
                update.is_sum = True
            elif block.name is not None:
                update.calls_tool = True
        return update


_nested_blocks = msgspec.json.Decoder(list[Block | str | None])


class Contents:
    """Sizes up messages, remembering each tool call until its result arrives."""

    def __init__(self) -> None:
        self._tools: dict[str | None, str] = {}
        self.callers: dict[str | None, str | None] = {}
        self.subagents: dict[str | None, str] = {}

    def events(
        self, message: Message, kind: ItemKind, agent: str | None, row_id: str | None
    ) -> list[Event]:
        """What `message` adds to the history, and what a subagent handed back in it."""
        if isinstance(message.content, str):
            items = [Item(kind, estimate_by_length(message.content))]
            return [ItemsAppended(items=items, agent=agent, id=row_id)]
        items = []
        events: list[Event] = [ItemsAppended(items=items, agent=agent, id=row_id)]
        for block in message.content or ():
            if block.tool_use_id is not None:
                results = list(_results(block.content, self._tools.pop(block.tool_use_id, None)))
                items += results
                self.callers.pop(block.tool_use_id, None)
                if subagent := self.subagents.pop(block.tool_use_id, None):
                    size = sum(item.size for item in results)
                    events.append(SubagentSeen(agent=subagent, handed_back=size))
            elif block.name is not None:
                self._tools[block.id] = block.name
                if block.name in _SUBAGENT_TOOLS:
                    self.callers[block.id] = agent
                items.append(Item("tool_call", estimate_by_length(block.input), block.name))
            elif block.text:
                items.append(Item(kind, estimate_by_length(block.text)))
            elif block.thinking:
                items.append(Item("reasoning", estimate_by_length(block.thinking)))
            elif block.type in _MEDIA:
                items.append(Item("media", _MEDIA_TOKENS))
        return events


def as_json(row: object) -> bytes:
    """A dict or an SDK dataclass as it was on the wire, so that one schema reads all three."""
    return json.dumps(row, ensure_ascii=False, default=vars).encode(errors="replace")


def _results(content: Raw, tool: str | None) -> Iterator[Item]:
    if memoryview(content)[:1] != b"[":
        yield Item("tool_result", estimate_by_length(content), tool)
        return
    try:
        blocks = [block for block in _nested_blocks.decode(content) if isinstance(block, Block)]
    except msgspec.ValidationError:
        blocks = [Block(text=content)]
    yield Item("tool_result", sum(estimate_by_length(block.text) for block in blocks), tool)
    yield from (Item("media", _MEDIA_TOKENS, tool) for block in blocks if block.type in _MEDIA)
