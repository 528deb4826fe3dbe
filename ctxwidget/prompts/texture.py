"""What a text is made of, in the terms in which tokenizers differ. No text is kept."""

import re
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits, punctuation
from typing import Literal, NamedTuple

import msgspec

from . import digests
from .items import MEDIA, REASONING, SUMMARY, TOOL_CALL, TOOLS
from .sizing import is_other_script, sample_of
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
        jumbles: Digits between a small letter and a capital, which only base64 has many of.
        long_runs: Runs of 16 letters, which no vocabulary has a word for.
        indents: Pairs of spaces.
        controls: Control characters but for tabs and line feeds, as in a terminal's colours.
        strange_letters: Those of words that stand far from any common word of English or code.
        foreign_length: The length, as far as accents show that the language is not English.
        alphabetic: Characters of Greek, Cyrillic, Hebrew and Arabic.
        syllabic: Those of Indic scripts, Thai, kana and Hangul, and signs such as arrows.
        unseen_size: The size again if only the server has the text, so its make-up is not known.
    """

    item: float = 1
    tool_use: float = 0
    size: float = 0
    json_size: float = 0
    length: float = 0
    digits: float = 0
    symbols: float = 0
    capitals: float = 0
    jumbles: float = 0
    long_runs: float = 0
    indents: float = 0
    tabs: float = 0
    controls: float = 0
    strange_letters: float = 0
    foreign_length: float = 0
    alphabetic: float = 0
    syllabic: float = 0
    ideographs: float = 0
    emoji: float = 0
    unseen_size: float = 0


def _classes(*members: bytes) -> bytes:
    """A table that turns a byte into the number of the last class that has it, or else 0."""
    codes = {byte: code for code, each in enumerate(members, 1) for byte in each}
    return bytes(codes.get(byte, 0) for byte in range(256))


# A character of UTF-8 is known by its first byte.
_CLASSES = _classes(
    digits.encode(),
    punctuation.encode(),
    ascii_uppercase.encode(),
    ascii_lowercase.encode(),
    bytes(range(0xC3, 0xCE)),
    bytes(range(0xCE, 0xE0)),
    bytes(range(0xE0, 0xF0)),
    bytes(range(0xE4, 0xEA)),
    bytes(range(0xF0, 0xF5)),
    bytes(range(0x20)).translate(None, b"\t\n"),
)
_DIGIT, _SYMBOL, _CAPITAL, _SMALL, _ACCENTED, _ALPHABETIC, _SYLLABIC, _IDEOGRAPH, _EMOJI = range(
    1, 10
)
_CONTROL = 10
_JUMBLE = bytes((_SMALL, _DIGIT, _CAPITAL))
# German has about one accent in so many bytes, and most languages that have any have more.
_BYTES_PER_ACCENT = 100
_LETTERS, _LONG_RUN = _classes(ascii_letters.encode()), b"\1" * 16
# Those that other languages use much, such as "in", "is" and "a", are left out.
_COMMON_WORDS = frozenset(
    b"the and of to that it with for as on are be this by not or from you have has was were will "
    b"can which but they their there if when what all its would should been than then into your "
    b"his she we our at each any one who how more may must does only these some use about "
    b"def return import class else elif none true false self while try except raise int char void "
    b"const static struct function new null let select where".split()
)
# English seldom goes so many words without a common one.
_STRANGE_RUN, _FEWEST_WORDS, _LONGEST_WORD = 12, 4, 32
_UNACCENTED = bytes(ord("x") if 0x80 <= byte < 0xCE else byte for byte in range(256))
_DESCRIBED = re.compile(rb"escription|chema|arameter")
# Ollama takes an image as a bare string, or as the `value` of an object.
_IMAGE = re.compile(rb'^"|"value"|"(?:input_)?image(?:_url)?"|"image/|"computer_screenshot"')
_MEDIA_HEADER = 200


def texture_of(data: bytes, size: int, kind: int, *, has_id: bool = False) -> Texture:
    sample = sample_of(data)
    scale, classes = len(data) / (len(sample) or 1), sample.translate(_CLASSES)
    count = classes.count
    counts = [
        count(_DIGIT),
        count(_SYMBOL),
        count(_CAPITAL),
        count(_JUMBLE) + count(_JUMBLE[::-1]),
        sample.translate(_LETTERS).count(_LONG_RUN),
        sample.count(b"  "),
        sample.count(b"\t"),
        count(_CONTROL),
        _strange_letters(sample),
    ]
    if not sample.isascii():
        counts.append(min(len(sample), count(_ACCENTED) * _BYTES_PER_ACCENT))
        counts += map(count, (_ALPHABETIC, _SYLLABIC, _IDEOGRAPH, _EMOJI))
    is_json = kind in (TOOLS, TOOL_CALL)
    scaled = [each * scale for each in counts]
    return Texture(1, is_json or has_id, size, size * is_json, len(data), *scaled)


def _strange_letters(sample: bytes) -> int:
    """Tokenizers cut up other languages far more than English, and many have no accents."""
    plain = sample.lower().translate(_UNACCENTED).replace(b", ", b" ").replace(b". ", b" ")
    words = [*filter(bytes.isalpha, plain.split())]
    if len(words) < _FEWEST_WORDS:
        return 0
    marks = bytes(map(_COMMON_WORDS.__contains__, words))
    runs = re.finditer(b"\0{%d,}" % min(_STRANGE_RUN, len(words)), marks)
    lengths = (len(word) for run in runs for word in words[run.start() : run.end()])
    # What is longer is among the long runs.
    return sum(each for each in lengths if each <= _LONGEST_WORD)


def unseen_texture(size: int) -> Texture:
    """For an item of which only the size is known."""
    return Texture(
        size=size, length=size * 4, ideographs=size * is_other_script(size), unseen_size=size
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
            self._textures[digest] = texture_of(
                data, size, kind, has_id=bool(self._items.call_ids[-1])
            )
        if kind in (REASONING, SUMMARY) and not data:
            self._mark("encrypted content")
        elif kind == TOOLS and not _DESCRIBED.search(data):
            self._mark("server tool")

    def _mark(self, opacity: Opacity) -> None:
        self._opacities[self._items.digests[-1]] = opacity
