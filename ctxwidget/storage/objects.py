"""Finding the JSON objects in lines of text.

An object begins on a line that opens with a brace, and ends on the line where its braces balance.
What wraps objects, be it an array's punctuation or the fields of server-sent events, is passed
over. So JSON Lines, event streams and pretty-printed files are all read in one way.

What may hold usage and is no object takes its place among them as a damaged `Value`.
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
CUT_OFF = f"{UNFINISHED}: the file is cut off"
_NOT_JSON = "it has token counts, and is not a JSON object by itself"
_NO_BEGINNING = "it is not valid JSON (the object that ends here has no beginning)"
_ZEROS = "it begins with zero bytes, where something was lost"
_REPR = "it is a Python value as `print` shows it, not JSON; write it with json.dumps"

_OPENS_OBJECT = re.compile(rb'[\[,]?\s*\{\s*(["}]|$)')
_WRAPPING = re.compile(rb"[\[\],\s]*$|(event|id|retry|):")
_GOES_ON = re.compile(
    rb'["{}\],:]|[\[\s]*($|["{\]]|(-?\d[\d.eE+-]*|-?Infinity|NaN|true|false|null)\s*($|[,\]}]))'
)
_COUNT = re.compile(
    rb"""(?:usage|tokens|token_?count)\w{0,20}(?:\\?(["'])\s?:|=)\s?(?:[{1-9]|\w{0,20}Usage\()""",
    re.IGNORECASE,
)
_OPENS_REPR = re.compile(rb"\[?(\{'|\w+\(\w+=)")
# Fewer zeros than this are binary noise, and had no room for a count.
_HOLE = bytes(16)
_ESCAPES = (b"\\\\", b'\\"')
# Text is split in pieces of this size, as a list of all its strings could be many times larger.
_PIECE = 2**16
_raw = msgspec.json.Decoder(Raw)
_array = msgspec.json.Decoder(list[Raw])


class Value(NamedTuple):
    """A well-formed JSON object in UTF-8, or `END_OF_STREAM`, and the line where it begins.

    With `damage`, which says what is wrong, it is text that could not be read and has no `data`.
    """

    line: int
    data: bytes
    damage: str = ""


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
        self._has_warned = self._has_object_a_line = False
        # The open object's lines that are objects by themselves, in case it proves to be cut.
        self._swallowed: list[Value] = []

    def values(self, number: int, line: bytes) -> Iterator[Value]:
        """The objects that end on this line."""
        is_indented = line[:1].isspace()
        # A file that is emptied under its writer begins with a hole. Later, zeros are lost writes.
        if number > 1 and line.startswith(_HOLE) and self.open_since is None:
            line = line.lstrip(b"\0")
            yield Value(number, b"", _ZEROS if line.strip() else CUT_OFF)
        line = line.lstrip(b"\0").strip() or line.strip()
        if not line and self.open_since is None:
            return
        for part in line.splitlines() if b"\r" in line else (line,):
            text = part.removeprefix(codecs.BOM_UTF8).strip()
            if text.startswith(b"data:"):
                text = text[5:].lstrip()
            yield from self._take(number, text, is_indented=is_indented)

    def finish(self) -> Iterator[Value]:
        """No line follows, so an object that is still open was cut."""
        if (start := self.open_since) is not None and self._swallowed:
            yield from self._close(start)
        elif start is not None:
            self._take_text()
            yield Value(start, b"", CUT_OFF)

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

    def _take(self, number: int, text: bytes, *, is_indented: bool) -> Iterator[Value]:
        is_row = self.open_since is not None and not is_indented and _is_row(text)
        begins_anew = (is_row and self._has_object_a_line) or (
            text.startswith(b"{") and self._last_byte not in b"[,:"
        )
        if self.open_since is not None and (begins_anew or text == END_OF_STREAM):
            yield from self._close(self.open_since)
        if self.open_since is None:
            if text == END_OF_STREAM or _is_object(text):
                self._has_object_a_line = True
                yield Value(number, _as_utf8(text))
                return
            if not _OPENS_OBJECT.match(text):
                if not _WRAPPING.match(text) or (number == 1 and _is_tail(text)):
                    yield from self._skip(number, _damage_in(number, text))
                return
            self.open_since = number
        elif not _GOES_ON.match(text):
            yield from self._skip(number, _damage_in(number, text))
            text = b""
        elif is_row:
            self._swallowed.append(Value(number, _as_utf8(text)))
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
        depth, swallowed, text = self._depth, self._swallowed, self._take_text()
        try:
            elements = [] if depth else _elements(text)
        except json.JSONDecodeError as error:
            line = start + min(error.lineno - 1, text.rstrip().count(b"\n"))
            yield from self._skip(line, f"it is not valid JSON ({error.msg.removesuffix(' at')})")
            yield from swallowed
            return
        except (ValueError, RecursionError) as error:
            self._on_fault(FormatError._from(error, self._path, start))
            return
        if depth:
            # A lone brace begins nothing: Node prints its errors so.
            is_lone = text.strip() == b"{"
            yield from self._skip(
                start, "" if is_lone else UNFINISHED if depth > 0 else _NO_BEGINNING
            )
            yield from swallowed
        for data in map(bytes, elements):
            yield from [Value(start, data)] if data.startswith(b"{") else self._skip(start, "")

    def _take_text(self) -> bytes:
        text, self._text = self._text, bytearray()
        self.open_since, self._depth, self._swallowed = None, 0, []
        return bytes(text)

    def _skip(self, number: int, damage: str) -> list[Value]:
        self._first_stray = self._first_stray or number
        self._strays += 1
        return [Value(number, b"", damage)] if damage else []


def _damage_in(number: int, stray: bytes) -> str:
    """What is wrong with a line that opens no object. Nothing, if it is only such as stderr."""
    has_counts = any(match[1] or _OPENS_REPR.match(stray) for match in _COUNT.finditer(stray))
    if has_counts and _OPENS_REPR.match(stray):
        return _REPR
    if (number == 1 or b'"' in stray) and _is_tail(stray):
        return _NO_BEGINNING
    return _NOT_JSON if has_counts else ""


def _is_tail(text: bytes) -> bool:
    """Whether it is the end of an object, as `tail -c` leaves it. It may begin inside a string."""
    return text.rstrip(b",]").endswith(b"}") and min(_nesting(text), _nesting(b'"' + text)) < 0


def _is_row(text: bytes) -> bool:
    return text != b"{}" and _is_object(text)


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
