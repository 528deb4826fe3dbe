"""The messages that Claude Code's stream and transcript have in common."""

import json

import msgspec
from msgspec import Raw

from ...core.contents import ItemFields, ItemKind
from ...core.events import Event, ItemsAppended, RequestUpdated, SubagentSeen
from ...core.records import Outcome
from ...prompts.digests import of_logged_result
from ...prompts.labelling import Labeller
from ...prompts.sizing import estimate_by_length
from ...prompts.writer import as_call_id
from ..anthropic.usage import SERVER_TOOL_BLOCKS, AnthropicUsage, seller_of

SYNTHETIC_MODEL = "<synthetic>"
# An image is scaled down until it costs about this much.
_MEDIA_TOKENS = 1600
_MEDIA = ("image", "document")
_SUBAGENT_TOOLS = ("Agent", "Task")
# A result of fewer tokens is not worth hashing, as its repeats cost next to nothing.
_LEAST_HASHED = 50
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
    stop_reason: str | None = None

    def blocks(self) -> list[Block]:
        return self.content if isinstance(self.content, list) else []

    def as_request(self, outcome: Outcome = "completed") -> RequestUpdated:
        """The whole request that this message answers."""
        request = RequestUpdated(id=self.id, model=self.model, outcome=outcome)
        request.seller = seller_of(self.id)
        usage = self.usage
        if usage is not None and not usage.is_made_up():
            request.usage = usage.counts()
            usage.add_charges(request)
            if usage.server_tool_use is not None and usage.ran_server_tools():
                request.is_sum = True
            if usage.iterations:
                request.passes = usage.passes()
        elif request.outcome == "completed":
            request.outcome = "incomplete"
        for block in self.blocks():
            if block.type in SERVER_TOOL_BLOCKS:
                request.is_sum = True
            elif block.name is not None:
                request.calls_tool = True
        return request


class ReusedIds:
    """Tells apart the answers of a relay that gives them all one id.

    An answer comes as a row for each block, so its id must stay one name for all of those.
    """

    def __init__(self) -> None:
        self._id: str | None = None
        self._usage: AnthropicUsage | None = None

    def tell_apart(self, message: Message, *, has_ended: bool) -> None:
        """Rename a message that has the id of an answer which ended, and another prompt count."""
        if message.id != self._id:
            if has_ended:
                self._id, self._usage = message.id, message.usage
        elif message.id and message.usage and self._usage and message.usage != self._usage:
            prompt, first_prompt = message.usage.counts().prompt, self._usage.counts().prompt
            if prompt and first_prompt and prompt != first_prompt:
                message.id = f"{message.id}/{prompt}"


_nested_blocks = msgspec.json.Decoder(list[Block | str | None])
_OPENS_ARRAY = ord("[")


class MessageSizer:
    """Sizes up messages, remembering each tool call until its result arrives."""

    def __init__(self) -> None:
        self._tools: dict[str | None, str] = {}
        self.callers: dict[str | None, str | None] = {}
        self.subagents: dict[str | None, str] = {}

    def events(
        self,
        message: Message,
        kind: ItemKind,
        agent: str | None,
        row_id: str | None,
        labeller: Labeller | None = None,
    ) -> list[Event]:
        """What `message` adds to the history, and what a subagent handed back in it."""
        items: list[ItemFields] = []
        handed_back = self.add(message, kind, agent, items, labeller)
        return [ItemsAppended(items=items, agent=agent, id=row_id), *handed_back]

    def add(
        self,
        message: Message,
        kind: ItemKind,
        agent: str | None,
        items: list[ItemFields],
        labeller: Labeller | None = None,
    ) -> tuple[SubagentSeen, ...]:
        """Append the message's blocks to `items`, and give what subagents handed back in it."""
        content = message.content
        if isinstance(content, str):
            items.append((kind, estimate_by_length(content), None, 0, ""))
            return ()
        handed_back: tuple[SubagentSeen, ...] = ()
        for block in content or ():
            if (call := block.tool_use_id) is not None:
                size = _add_result(
                    block.content, self._tools.pop(call, None), as_call_id(call), items
                )
                if self.callers:
                    self.callers.pop(call, None)
                if call in self.subagents:
                    handed_back += (SubagentSeen(agent=self.subagents.pop(call), handed_back=size),)
            elif (tool := block.name) is not None:
                self._tools[block.id] = tool
                if tool in _SUBAGENT_TOOLS:
                    self.callers[block.id] = agent
                call = as_call_id(block.id)
                if labeller is not None:
                    call = labeller.labelled(call, tool, bytes(block.input))
                items.append(("tool_call", estimate_by_length(block.input), tool, 0, call))
            elif block.text:
                items.append((kind, estimate_by_length(block.text), None, 0, ""))
            elif block.thinking:
                items.append(("reasoning", estimate_by_length(block.thinking), None, 0, ""))
            elif block.type in _MEDIA:
                items.append(("media", _MEDIA_TOKENS, None, 0, ""))
        return handed_back


def as_json(row: object) -> bytes:
    """A dict or an SDK dataclass as it was on the wire, so that one schema reads all three."""
    return json.dumps(row, ensure_ascii=False, default=vars).encode(errors="replace")


def _add_result(content: Raw, tool: str | None, call: str, items: list[ItemFields]) -> int:
    """Append a tool's result and the images in it, and give their size."""
    if not content or memoryview(content)[0] != _OPENS_ARRAY:
        size = estimate_by_length(content)
        digest = of_logged_result(content) if size >= _LEAST_HASHED else 0
        items.append(("tool_result", size, tool, digest, call))
        return size
    try:
        blocks = [block for block in _nested_blocks.decode(content) if isinstance(block, Block)]
    except ValueError:
        blocks = [Block(text=content)]
    size = sum(estimate_by_length(block.text) for block in blocks)
    images = sum(block.type in _MEDIA for block in blocks)
    digest = of_logged_result(content) if size >= _LEAST_HASHED else 0
    items.append(("tool_result", size, tool, digest, call))
    items.extend([("media", _MEDIA_TOKENS, tool, 0, "")] * images)
    return size + images * _MEDIA_TOKENS
