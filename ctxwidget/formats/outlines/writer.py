"""Turning blocks of content into items. This is the last place that sees their text."""

import re
import sys
from collections.abc import Sequence
from typing import Any

import msgspec

from ..sizing import estimate_text, estimate_tokens
from . import cues, digests
from .items import MEDIA, REASONING, SUMMARY, SYSTEM, TOOL_CALL, TOOL_RESULT, TOOLS, USER, Items

# What an image or a file costs depends on the model. The measured growth corrects this figure.
MEDIA_TOKENS = 1500
_LONGEST_TOOL_NAME = 128
_ENCODED = re.compile(rb"[A-Za-z0-9+/=_-]{256,}")
_encode = msgspec.json.Encoder().encode


class Writer:
    """Appends items. `last_text` is the latest item's text, if it is a text that was just read."""

    def __init__(self) -> None:
        self.items = Items()
        self.last_text: str | None = None

    def text(self, role: int, text: str | None) -> None:
        if not text:
            return
        is_system_prompt = role == SYSTEM and SYSTEM not in self.items.kinds
        is_summary = not is_system_prompt and cues.is_summary(text, by_heading=role == USER)
        digest = digests.of_text(text, role)
        self.items.add(SUMMARY if is_summary else role, estimate_text(text), None, digest)
        self.last_text = text

    def instructions(self, text: str | None) -> None:
        """A system text that a later request in a server's chain does not inherit."""
        if text:
            digest = digests.flagged(digests.of_text(text, SYSTEM))
            self._add(SYSTEM, estimate_text(text), None, digest)

    def server_summary(self, text: str | None, encrypted: str | None = None) -> None:
        """A summary that the server wrote, and reads in place of all that came before it."""
        if content := text or encrypted:
            digest = digests.flagged(digests.of_text(content, SUMMARY))
            self._add(SUMMARY, estimate_text(text or ""), None, digest)

    def reasoning(self, text: str | None, encrypted: str | None = None) -> None:
        if content := text or encrypted:
            digest = digests.of_text(content, REASONING)
            self._add(REASONING, estimate_text(text or ""), None, digest)

    def tool(self, name: str | None, definition: object) -> None:
        data = _encode(definition)
        self._add(TOOLS, estimate_tokens(data), name, digests.of_data(data, TOOLS))

    def call(self, name: str | None, call_id: str | None, arguments: object) -> None:
        data = digests.utf8(arguments) if isinstance(arguments, str) else _encode(arguments)
        data = digests.utf8(name or "") + data
        self._add(TOOL_CALL, estimate_tokens(data), name, digests.of_data(data, TOOL_CALL, call_id))

    def result(
        self, name: str | None, call_id: str | None, parts: Sequence[Any], media: Sequence[Any] = ()
    ) -> None:
        """`parts` are texts or JSON values. With no `name`, the call with this id gives it."""
        text = "".join(part if isinstance(part, str) else _encode(part).decode() for part in parts)
        digest = digests.of_data(digests.utf8(text), TOOL_RESULT, call_id)
        name = name or self.items.called_tool(digest, len(self.items))
        self._add(TOOL_RESULT, estimate_text(text), name, digest)
        for source in media:
            self.media(source, tool=name)

    def media(self, source: object, *, text: str | None = None, tool: str | None = None) -> None:
        """An image, a recording or a file. `text` is that of a document which is plain text."""
        size = MEDIA_TOKENS if text is None else estimate_text(text)
        self._add(MEDIA, size, tool, digests.of_data(_encode(source), MEDIA))

    def other(self, kind: int, block: object, *, call_id: str | None = None) -> None:
        """A block of an unknown shape. What it holds in base64 adds nothing to its size."""
        data = _encode(block)
        digest = digests.of_data(data, kind, call_id)
        tool = self.items.called_tool(digest, len(self.items)) if call_id else None
        self._add(kind, estimate_tokens(_ENCODED.sub(b"", data)), tool, digest)

    def _add(self, kind: int, size: int, tool: str | None, digest: int) -> None:
        self.items.add(kind, size, sys.intern(tool[:_LONGEST_TOOL_NAME]) if tool else None, digest)
        self.last_text = None
