"""What each request of a sample was sent, as items."""

from array import array
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from ...core.contents import Contents, ItemTable
from ...prompts.items import Items
from ...prompts.labelling import Labeller
from ...prompts.writer import PromptWriter, Role
from ...providers.fields import field as field_of
from ...recording.lineage import tables
from .schema import Event, Message, Opening, Sample

_REFERENCES = ("attachment://", "tc://")
_ROLES: dict[str, Role] = {"system": "system", "assistant": "assistant"}
_MEDIA = ("image", "audio", "video", "document")
_SUMMARY_HEADING = "[CONTEXT COMPACTION SUMMARY]"
_message = msgspec.json.Decoder(Message).decode
_opening = msgspec.json.Decoder(Opening).decode
_messages = msgspec.json.Decoder(list[Raw] | None).decode
_definitions = msgspec.json.Decoder(list[dict[str, Any]] | None).decode


@dataclass(slots=True)
class Sent:
    """A conversation's latest prompt, and a copy of the table that the ledger keeps for it."""

    table: ItemTable = field(default_factory=ItemTable)
    items: Items = field(default_factory=Items)
    contents: Contents | None = None


class Prompts:
    """Reads each message of one sample once, however many requests were sent it."""

    def __init__(self, sample: Sample, labeller: Labeller | None) -> None:
        self._attachments = sample.attachments or {}
        self._writer = PromptWriter(labeller)
        self._read = self._writer._items
        self._pool = sample.events_data.messages if sample.events_data else []
        # Where in `_read` each of the pool's messages begins.
        self._starts = array("I", [0])
        for message in self._pool:
            self._write(message)
            self._starts.append(len(self._read))
        # The same for the messages that events hold themselves, and where each ends.
        self._inline: dict[bytes, tuple[int, int]] = {}

    def contents(self, event: Event, sent: Sent) -> Contents | None:
        """The prompt of `event`, which becomes the latest of its conversation."""
        items = Items().extend(self._tools(bytes(event.tools)))
        tools = len(items)
        for start, stop in event.input_refs or ():
            if not start <= stop <= len(self._pool):
                raise ValueError("a request refers to messages that the sample lacks")
            items.extend(self._read, self._starts[start], self._starts[stop])
        if event.input and not event.input_refs:
            for message in map(bytes, _messages(event.input) or ()):
                if message not in self._inline:
                    start = len(self._read)
                    self._write(message)
                    self._inline[message] = start, len(self._read)
                items.extend(self._read, *self._inline[message])
        if len(items) == tools:
            return None
        sent.contents = tables.pack(
            sent.table, items, sent.items, sent.contents, is_whole=True, cache_marks=()
        )
        sent.table.extend(sent.contents)
        sent.items = items
        return sent.contents

    def opening(self, event: Event) -> bytes | None:
        """What the first message after the system prompt says."""
        pooled = (each for start, stop in event.input_refs or () for each in self._pool[start:stop])
        with suppress(ValueError):
            for data in pooled if event.input_refs else _messages(event.input or b"[]") or ():
                if (message := _opening(data)).role != "system":
                    return bytes(message.content)
        return None

    def resolved(self, value: Any) -> Any:
        """`value` with the long texts that it refers to put back."""
        if isinstance(value, str):
            is_reference = value.startswith(_REFERENCES)
            return (
                self._attachments.get(value.partition("://")[2], value) if is_reference else value
            )
        if isinstance(value, dict):
            return {key: self.resolved(each) for key, each in value.items()}
        return [self.resolved(each) for each in value] if isinstance(value, list) else value

    def _tools(self, data: bytes) -> Items:
        return _read_tools(data, self.resolved) if b"attachment://" in data else _usual_tools(data)

    def _write(self, data: Raw | bytes) -> None:
        try:
            self._write_message(_message(data))
        except (AttributeError, KeyError, TypeError, ValueError):
            # Its shape is unknown, and its size is still of use.
            self._writer.other("user", Raw(data))

    def _write_message(self, message: Message) -> None:
        writer, content = self._writer, self.resolved(message.content) or []
        role = _ROLES.get(message.role, "user")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if message.role == "tool":
            media = [each for each in blocks if each.get("type") in _MEDIA]
            parts = [each.get("text", each) for each in blocks if each.get("type") not in _MEDIA]
            if error := field_of(message.error, "message"):
                parts = [self.resolved(error)]
            call_id = message.tool_call_id if isinstance(message.tool_call_id, str) else None
            writer.result(message.function, call_id, parts, media)
            return
        for block in blocks:
            kind = block.get("type")
            native = field_of(block.get("data"), "compaction_metadata")
            if isinstance(native, dict):
                writer.server_summary(native.get("content"), native.get("encrypted_content"))
            elif kind == "text" and (message.metadata or {}).get("summary") is True:
                # Some providers are sent it joined to the task.
                task, heading, rest = block["text"].rpartition(_SUMMARY_HEADING)
                writer.text(role, task.removesuffix("\n"))
                writer.summary(heading + rest)
            elif kind == "text":
                writer.text(role, block.get("text"))
            elif kind == "reasoning" and block.get("redacted"):
                writer.reasoning(block.get("summary"), block.get("reasoning"))
            elif kind == "reasoning":
                writer.reasoning(block.get("reasoning"))
            elif kind == "tool_use":
                writer.call(block.get("name"), block.get("id"), block.get("arguments"))
                writer.result(block.get("name"), block.get("id"), [block.get("result")])
            elif kind in _MEDIA:
                writer.media(block)
            else:
                writer.other(role, block)
        for call in message.tool_calls or ():
            writer.call(call.function, call.id, self.resolved(call.arguments))


def _read_tools(data: bytes, resolved: Callable[[Any], Any]) -> Items:
    writer = PromptWriter()
    for tool in resolved(_definitions(data or b"[]")) or ():
        writer.tool(str(tool.get("name", "")), tool)
    return writer._items


@lru_cache(maxsize=16)
def _usual_tools(data: bytes) -> Items:
    """The samples of an eval mostly have the same tools."""
    return _read_tools(data, lambda tools: tools)
