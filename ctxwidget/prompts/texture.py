"""What a text is made of, in the terms in which tokenizers differ. No text is kept."""

import re
from string import ascii_letters, ascii_uppercase, digits, punctuation
from typing import Literal, NamedTuple

import msgspec

from . import digests
from .items import MEDIA, REASONING, SUMMARY, TOOL_CALL, TOOL_RESULT, TOOLS
from .sizing import sample_of
from .writer import PromptWriter, Role

# Why an item's text does not tell its size.
Opacity = Literal["image", "file", "server tool", "encrypted content", "unknown block"]


class Texture(NamedTuple):
    """Counts for one item. A tokenizer's count for it is close to a weighted sum of them.

    Attributes:
        item: Always 1, for the role markers around it.
        tool_use: 1 for a tool's call, result or definition, which has more markup.
        size: The usual estimate, from `sizing`.
        json_size: The same again if it is JSON that a chat template writes out anew.
        rare_letters: j, q, x and z, which are common only in base64 and other random text.
        long_runs: Runs of 16 letters, which no vocabulary has a word for.
        indents: Pairs of spaces.
        other_bytes: Those of characters that are neither ASCII nor Chinese.
    """

    item: float = 1
    tool_use: float = 0
    size: float = 0
    json_size: float = 0
    length: float = 0
    digits: float = 0
    symbols: float = 0
    capitals: float = 0
    rare_letters: float = 0
    long_runs: float = 0
    indents: float = 0
    ideographs: float = 0
    other_bytes: float = 0


def _classes(*members: bytes) -> bytes:
    """A table that turns a byte into the number of the last class that has it, or else 0."""
    codes = {byte: code for code, each in enumerate(members, 1) for byte in each}
    return bytes(codes.get(byte, 0) for byte in range(256))


_CLASSES = _classes(
    digits.encode(),
    punctuation.encode(),
    ascii_uppercase.encode(),
    b"jqxz",
    bytes(range(0x80, 0x100)),
    bytes(range(0xE4, 0xEA)),
)
_LETTERS, _LONG_RUN = _classes(ascii_letters.encode()), b"\1" * 16
_DESCRIBED = re.compile(rb"escription|chema|arameter")
# Base64 with nothing around it is Ollama's way to send an image.
_IMAGE = re.compile(rb'^"|"(?:input_)?image(?:_url)?"|"image/|"computer_screenshot"')
_MEDIA_HEADER = 200


def texture_of(data: bytes, size: int, kind: int) -> Texture:
    sample = sample_of(data)
    scale, count = len(data) / (len(sample) or 1), sample.translate(_CLASSES).count
    return Texture(
        1,
        kind in (TOOLS, TOOL_CALL, TOOL_RESULT),
        size,
        size if kind in (TOOLS, TOOL_CALL) else 0,
        len(data),
        count(1) * scale,
        count(2) * scale,
        count(3) * scale,
        count(4) * scale,
        sample.translate(_LETTERS).count(_LONG_RUN) * scale,
        sample.count(b"  ") * scale,
        count(6) * scale,
        max(0, count(5) - 2 * count(6)) * scale,
    )


class TextureWriter(PromptWriter):
    """Notes, by digest, each item's texture, and the opacity of those that have one."""

    def __init__(self, textures: dict[int, Texture], opacities: dict[int, Opacity]) -> None:
        super().__init__()
        self._textures, self._opacities = textures, opacities

    def media(self, source: object, *, text: str | None = None, tool: str | None = None) -> None:
        super().media(source, text=text, tool=tool)
        digest, size = self._items.digests[-1], self._items.sizes[-1]
        if text is None:
            self._textures[digest] = Texture()
            data = msgspec.json.encode(source)
            is_image = _IMAGE.search(data[:_MEDIA_HEADER] + data[-_MEDIA_HEADER:])
            self._mark("image" if is_image else "file")
        else:
            self._textures[digest] = texture_of(digests.utf8(text), size, MEDIA)

    def other(
        self, role: Role | Literal["tool_result"], block: object, *, call_id: str | None = None
    ) -> None:
        super().other(role, block, call_id=call_id)
        if role in ("user", "assistant"):
            self._mark("unknown block")
        elif self._items.lengths[-1] < len(msgspec.json.encode(block)):
            self._mark("encrypted content")

    def _sent(self, content: str | bytes) -> None:
        data = digests.utf8(content) if isinstance(content, str) else content
        super()._sent(data)
        kind, size, digest = self._items.kinds[-1], self._items.sizes[-1], self._items.digests[-1]
        if kind != MEDIA and digest not in self._textures:
            self._textures[digest] = texture_of(data, size, kind)
        if kind in (REASONING, SUMMARY) and not data:
            self._mark("encrypted content")
        elif kind == TOOLS and not _DESCRIBED.search(data):
            self._mark("server tool")

    def _mark(self, opacity: Opacity) -> None:
        self._opacities[self._items.digests[-1]] = opacity
