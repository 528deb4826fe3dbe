"""Turning blocks of content into items. This is the last place that sees their text."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import msgspec

from . import cues, digests
from .items import (
    ASSISTANT,
    CODES,
    MEDIA,
    REASONING,
    SUMMARY,
    SYSTEM,
    TOOL_CALL,
    TOOL_RESULT,
    TOOLS,
    USER,
    Items,
)
from .labelling import Labeller
from .sizing import estimate_text, estimate_tokens, least_tokens
from .traces import Opening

Role = Literal["system", "user", "assistant"]

# What an image or a file costs depends on the model. The measured growth corrects this figure.
_MEDIA_TOKENS = 1500
_LONGEST_NAME = 128
# An argument that is shorter is a path or a keyword, and no task for a subagent.
_SHORTEST_TASK = 12
_ENCODED = re.compile(rb"[A-Za-z0-9+/=_-]{256,}")
_encode = msgspec.json.Encoder().encode


class PromptWriter:
    """Tell it each block of a prompt, in the order in which the model reads them."""

    def __init__(self, labeller: Labeller | None = None) -> None:
        self._items, self._labeller = Items(), labeller
        self._marks: list[tuple[int, int]] = []
        # The fewest tokens in all that no server leaves out. Tools, reasoning and media may be.
        self._least = 0
        # The latest item's text, if it is a text that was just read.
        self._last_text: str | None = None

    def text(self, role: Role, text: str | None) -> None:
        """A text of the system prompt, the user or the model."""
        if not text:
            return
        kind, items = CODES[role], self._items
        is_system_prompt = kind == SYSTEM and SYSTEM not in items.kinds
        is_summary = not is_system_prompt and cues.is_summary(text, by_heading=kind == USER)
        digest = digests.of_text(text, kind)
        reply = self._last_text if kind == USER else None
        tool = cues.tool_answered(text, reply) if reply and items.kinds[-1] == ASSISTANT else None
        kind = TOOL_RESULT if tool is not None else SUMMARY if is_summary else kind
        items.add(kind, estimate_text(text), sys.intern(tool) if tool else None, digest)
        self._sent(text)
        # Chat templates drop the reasoning that an open model wrote into its answer.
        self._least += least_tokens(digests.utf8(text.rpartition("</think>")[2]))
        self._last_text = text

    def instructions(self, text: str | None) -> None:
        """A system text that a later request in a server's chain does not inherit."""
        if text:
            digest = digests.flagged(digests.of_text(text, SYSTEM))
            self._add(SYSTEM, estimate_text(text), None, digest)
            self._sent(text)
            self._least += least_tokens(digests.utf8(text))

    def summary(self, text: str | None) -> None:
        """A user's text that a log marks as a summary of the history, whatever its wording."""
        if text:
            self.text("user", text)
            self._items.kinds[-1] = SUMMARY

    def server_summary(self, text: str | None, encrypted: str | None = None) -> None:
        """A summary that the server wrote, and reads in place of all that came before it."""
        if content := text or encrypted:
            digest = digests.flagged(digests.of_text(content, SUMMARY))
            self._add(SUMMARY, estimate_text(text or ""), None, digest)
            self._sent(text or "")

    def reasoning(self, text: str | None, encrypted: str | None = None) -> None:
        if content := text or encrypted:
            digest = digests.of_text(content, REASONING)
            self._add(REASONING, estimate_text(text or ""), None, digest)
            self._sent(text or "")

    def tool(self, name: str | None, definition: object) -> None:
        """A tool that the model may call, or with no name the schema of its reply."""
        data = _encode(definition)
        self._add(TOOLS, estimate_tokens(data), name, digests.of_data(data, TOOLS))
        self._sent(data)

    def call(self, name: str | None, call_id: str | None, arguments: object) -> None:
        """The model's call of a tool."""
        given = digests.utf8(arguments) if isinstance(arguments, str) else _encode(arguments)
        data = digests.utf8(name or "") + given
        digest = digests.of_data(data, TOOL_CALL, call_id)
        self._add(TOOL_CALL, estimate_tokens(data), name, digest, call_id)
        self._sent(data)
        self._least += least_tokens(data)
        if self._labeller is not None:
            ids = self._items.call_ids
            ids[-1] = self._labeller.labelled(ids[-1], name, given)

    def result(
        self, name: str | None, call_id: str | None, parts: Sequence[Any], media: Sequence[Any] = ()
    ) -> None:
        """A tool's result, in texts or JSON values. With no `name`, the call's id finds it."""
        text = "".join(part if isinstance(part, str) else _encode(part).decode() for part in parts)
        digest = digests.of_data(data := digests.utf8(text), TOOL_RESULT, call_id)
        self._least += least_tokens(data)
        name = name or self._items.called_tool(digest, len(self._items))
        self._add(TOOL_RESULT, estimate_text(text), name, digest, call_id)
        self._sent(data)
        for source in media:
            self.media(source, tool=name)

    def media(self, source: object, *, text: str | None = None, tool: str | None = None) -> None:
        """An image, a recording or a file. `text` is that of a document which is plain text."""
        size = _MEDIA_TOKENS if text is None else estimate_text(text)
        self._add(MEDIA, size, tool, digests.of_data(data := _encode(source), MEDIA))
        self._sent(data)

    def other(
        self, role: Role | Literal["tool_result"], block: object, *, call_id: str | None = None
    ) -> None:
        """A block of an unknown shape. What it holds in base64 adds nothing to its size."""
        data, kind = _encode(block), CODES[role]
        digest = digests.of_data(data, kind, call_id)
        tool = self._items.called_tool(digest, len(self._items)) if call_id else None
        self._add(kind, estimate_tokens(plain := _ENCODED.sub(b"", data)), tool, digest, call_id)
        self._sent(plain)

    def cache_mark(self, seconds: int = 0) -> None:
        """The request asks for all so far to be cached, for the default time if `seconds` is 0."""
        self._marks.append((len(self._items), seconds))

    def _sent(self, content: str | bytes) -> None:
        """Note the length in UTF-8 of the item that was just added."""
        is_wide = isinstance(content, str) and not content.isascii()
        self._items.lengths[-1] = len(digests.utf8(str(content)) if is_wide else content)

    def _add(
        self, kind: int, size: int, tool: str | None, digest: int, call_id: str | None = None
    ) -> None:
        tool = sys.intern(tool[:_LONGEST_NAME]) if tool else None
        self._items.add(kind, size, tool, digest, as_call_id(call_id))
        self._last_text = None


class ReplyWriter(PromptWriter):
    """Writes what a response will add to its conversation's history.

    Attributes:
        is_whole: The event being read is no fragment of a stream. Else only tool calls count.
        tasks: For each text that a tool is called with, its digest as a prompt, and the tool.
        opening: The first words of its first text.
    """

    def __init__(self, labeller: Labeller | None = None, *, is_whole: bool = False) -> None:
        super().__init__(labeller)
        self.is_whole = is_whole
        self.items = self._items
        self.tasks: dict[int, str | None] = {}
        self.opening = Opening()

    def text(self, role: Role, text: str | None) -> None:
        if self.is_whole:
            super().text(role, text)
            self._last_text = None
            self.opening = self.opening or Opening.of(text or "")

    def call(self, name: str | None, call_id: str | None, arguments: Any) -> None:
        super().call(name, call_id, arguments)
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = msgspec.json.decode(arguments)
        for value in arguments.values() if isinstance(arguments, dict) else (arguments,):
            if isinstance(value, str) and len(value) >= _SHORTEST_TASK:
                self.tasks[digests.of_text(value, USER)] = self.items.tools[-1]

    def _add(
        self, kind: int, size: int, tool: str | None, digest: int, call_id: str | None = None
    ) -> None:
        if self.is_whole or kind in (TOOL_CALL, SUMMARY):
            super()._add(kind, size, tool, digest, call_id)

    def _sent(self, content: str | bytes) -> None:
        """A reply is received, not sent."""


def as_call_id(stated: str | None) -> str:
    """A gateway may put a whole signature in an id. Its start is enough to find the call by."""
    return stated[:_LONGEST_NAME].replace("\n", " ") if stated else ""
