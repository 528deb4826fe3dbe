"""Finding the JSON objects in lines of text.

An object begins on a line that opens with a brace, and ends on the line where its braces balance.
What wraps objects, be it an array's punctuation or the fields of server-sent events, is passed
over. So JSON Lines, event streams and pretty-printed files are all read in one way.
"""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw

from ..core.faults import warn
from .errors import FormatError, OnFault
from .lines import LARGEST_VALUE, TOO_LARGE

END_OF_STREAM = b"[DONE]"
UNFINISHED = "it is not valid JSON (the object that begins here has no end)"

_OPENS_OBJECT = re.compile(rb'[\[,]?\s*\{\s*(["}]|$)')
_WRAPPING = re.compile(rb"[\[\],\s]*$|(event|id|retry|):")
_GOES_ON = re.compile(
    rb'["{}\],:]|[\[\s]*($|["{\]]|(-?\d[\d.eE+-]*|-?Infinity|NaN|true|false|null)\s*($|[,\]}]))'
)
_ESCAPES = (b"\\\\", b'\\"')
# Text is split in pieces of this size, as a list of all its strings could be many times larger.
_PIECE = 2**16
_raw = msgspec.json.Decoder(Raw)
_array = msgspec.json.Decoder(list[Raw])


class Value(NamedTuple):
    """A well-formed JSON object in UTF-8, or `END_OF_STREAM`, and the line where it begins."""

    line: int
    data: bytes


class ObjectFinder:
    """Takes one file's lines in order.

    Attributes:
        open_since: The line on which an object began that has not ended yet.
    """

    def __init__(self, path: Path, on_fault: OnFault) -> None:
        self.open_since: int | None = None
        self._path, self._on_fault = path, on_fault
        self._text = bytearray()
        self._last_byte = b""
        self._depth = 0
        self._strays = self._first_stray = 0
        self._has_warned = False

    def values(self, number: int, line: bytes) -> Iterator[Value]:
        """The objects that end on this line."""
        line = line.strip()
        if not line and self.open_since is None:
            return
        for part in line.splitlines() if b"\r" in line else (line,):
            text = part.removeprefix(codecs.BOM_UTF8).strip()
            if text.startswith(b"data:"):
                text = text[5:].lstrip()
            yield from self._take(number, text)

    def would_close(self, unfinished: bytes) -> bool:
        """Whether a line that has no line break yet is the end of an object."""
        return unfinished.rstrip().endswith((b"}", b"]")) and (
            b"}" in unfinished and self._depth + _nesting(unfinished) == 0
        )

    def warn_of_strays(self) -> None:
        if self._strays and not self._has_warned:
            self._has_warned = True
            which = f"line {self._first_stray}, which is"
            if self._strays > 1:
                which = f"line {self._first_stray} and {self._strays - 1:,} more, which are"
            warn(f"{self._path}: skipped {which} not JSON")

    def _take(self, number: int, text: bytes) -> Iterator[Value]:
        begins_anew = text.startswith(b"{") and self._last_byte not in b"[,:"
        if self.open_since is not None and (begins_anew or text == END_OF_STREAM):
            yield from self._close(self.open_since)
        if self.open_since is None:
            if text == END_OF_STREAM or _is_object(text):
                yield Value(number, _as_utf8(text))
                return
            if not _OPENS_OBJECT.match(text):
                if not _WRAPPING.match(text):
                    self._skip(number)
                return
            self.open_since = number
        elif not _GOES_ON.match(text):
            self._skip(number)
            text = b""
        self._depth += _nesting(text)
        if self._depth > sys.getrecursionlimit():
            self._give_up(FormatError._from(RecursionError(), self._path, self.open_since))
        elif len(self._text) + len(text) > LARGEST_VALUE:
            self._give_up(FormatError(self._path, self.open_since, TOO_LARGE))
        else:
            self._text += text
            self._text += b"\n"
            self._last_byte = text[-1:] or self._last_byte
            if self._depth <= 0:
                yield from self._close(self.open_since)

    def _give_up(self, error: FormatError) -> None:
        self._text.clear()
        self._take_text()
        self._on_fault(error)

    def _close(self, start: int) -> Iterator[Value]:
        depth, text = self._depth, self._take_text()
        # `tail` leaves a first line with no beginning, and a lone brace begins nothing.
        if (start == 1 and depth < 0) or text.strip() == b"{":
            self._skip(start)
            return
        if depth > 0:
            self._on_fault(FormatError(self._path, start, UNFINISHED))
            return
        try:
            elements = _elements(text)
        except json.JSONDecodeError as error:
            cause = f"it is not valid JSON ({error.msg.removesuffix(' at')})"
            line = start + min(error.lineno - 1, text.rstrip().count(b"\n"))
            self._on_fault(FormatError(self._path, line, cause))
        except (ValueError, RecursionError) as error:
            self._on_fault(FormatError._from(error, self._path, start))
        else:
            for data in map(bytes, elements):
                if data.startswith(b"{"):
                    yield Value(start, data)
                else:
                    self._skip(start)

    def _take_text(self) -> bytes:
        text, self._text = self._text, bytearray()
        self.open_since, self._depth = None, 0
        return bytes(text)

    def _skip(self, number: int) -> None:
        self._first_stray = self._first_stray or number
        self._strays += 1


def _is_object(text: bytes) -> bool:
    try:
        return text.startswith(b"{") and text.endswith(b"}") and bool(_raw.decode(text))
    except (msgspec.DecodeError, RecursionError):
        return False


def _as_utf8(text: bytes) -> bytes:
    return text if text.isascii() else text.decode(errors="replace").encode()


def _nesting(text: bytes) -> int:
    """How many more braces `text` opens than it closes, outside its strings."""
    if b"{" not in text and b"}" not in text:
        return 0
    for escape in _ESCAPES:
        text = text.replace(escape, b"")
    depth = in_string = 0
    for start in range(0, len(text), _PIECE):
        parts = text[start : start + _PIECE].split(b'"')
        outside = b"".join(parts[in_string::2])
        depth += outside.count(b"{") - outside.count(b"}")
        in_string ^= len(parts) % 2 == 0
        if depth > sys.getrecursionlimit():
            break
    return depth


def _elements(text: bytes) -> list[Raw]:
    """The values in `text`, which is some or all of an array, or values side by side."""
    text = _as_utf8(text.rstrip().removeprefix(b"[").removeprefix(b",").removesuffix(b","))
    array = b"[%b]" % text.removesuffix(b"]")
    try:
        return _array.decode(array)
    except msgspec.DecodeError:
        pass
    try:
        return _raw.decode_lines(text)
    except msgspec.DecodeError:
        # JavaScript cuts text between the halves of a surrogate pair and Python writes NaN, both
        # of which msgspec refuses. As text, a NaN is still no count.
        values = json.loads(array, parse_constant=str)
        return _array.decode(json.dumps(values, ensure_ascii=False).encode(errors="replace"))
