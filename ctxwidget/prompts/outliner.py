"""Reducing a request body to items, without reading again what an earlier body held."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, repeat
from typing import Any

import msgspec

from . import cues
from .alignment import align
from .digests import hash_of
from .items import ASSISTANT, SYSTEM, Items
from .labelling import Labeller
from .parser import ParsedRequest, ReadPiece, RequestParser
from .writer import PromptWriter, Role

_SMALLEST_BODY_REMEMBERED = 2048
_MOST_ANCHORS = 4096
# Counted from a body's end. Cache marks move over its last few pieces, which changes their bytes.
_ANCHOR_PLACES = (1, 2, 5)
_FARTHEST_ANCHOR = 256
_LONGEST_PIECE_READ_AGAIN = 32_768
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_ODD_SHAPE = (AttributeError, KeyError, TypeError, ValueError, RecursionError)

# JSON, or MessagePack, which is several times quicker to write from objects.
_Piece = msgspec.Raw | bytes


@dataclass(slots=True)
class Outline:
    """A request. It refers to the body, so only `items` may be kept.

    Attributes:
        last_text: The text that the prompt ends with, unless that is long and was seen before.
        marks: For each cache mark, how many of the body's `sent` items it follows, and its seconds.
        least_tokens: The fewest that the server can count if it reads the body. 0 is not known.
    """

    request: ParsedRequest
    items: Items
    last_text: str | None
    marks: list[tuple[int, int]]
    sent: int
    least_tokens: int
    _system: list[tuple[ReadPiece, _Piece]]

    def side_call(self) -> cues.SideCallKind | None:
        """The chore that its last text or its system prompt asks for, such as a title."""
        return self.asked_side_call() or self.system_side_call()

    def asked_side_call(self) -> cues.SideCallKind | None:
        return cues.side_call_of(self.last_text or "")

    def system_side_call(self) -> cues.SideCallKind | None:
        return cues.side_call_of(self._read_system(self._system[:1]))

    def system_text(self) -> str:
        return self._read_system(self._system)

    @staticmethod
    def _read_system(pieces: list[tuple[ReadPiece, _Piece]]) -> str:
        writer = _SystemText()
        for piece in pieces:
            _read(writer, *piece)
        return writer.found

    def cache_marks(self, prompt: Items) -> tuple[int, ...]:
        """The marks in the `prompt` that the model reads, whose middle the server may change."""
        preamble, shift = self.items.preamble_length, len(prompt) - self.sent
        marks = {
            count if count <= preamble else max(count + shift, preamble): seconds
            for count, seconds in [*self.marks, *[(self.sent, 0)] * self.request.marks_end]
        }
        default = self.request.cache_seconds
        return tuple(each for at, seconds in marks.items() for each in (at, seconds or default))


class _SystemText(PromptWriter):
    found = ""

    def text(self, role: Role, text: str | None) -> None:
        self.instructions(text)

    def instructions(self, text: str | None) -> None:
        self.found += text or ""


class _Pieces:
    """A request's sections end to end, each piece as raw bytes with its hash."""

    def __init__(self, request: ParsedRequest, seed: int) -> None:
        self._sections = [(read, _as_raw(pieces)) for read, pieces in request.sections]
        self._starts = list(accumulate((len(each) for _, each in self._sections), initial=0))
        self.hashes = array("Q")
        for number, (_, pieces) in enumerate(self._sections):
            self.hashes.fromlist(list(map(hash_of, pieces, repeat(seed ^ number))))

    def __getitem__(self, at: int) -> tuple[ReadPiece, _Piece]:
        section = bisect_right(self._starts, at) - 1
        read, pieces = self._sections[section]
        return read, pieces[at - self._starts[section]]


@dataclass(slots=True, eq=False)
class _Memo:
    """What a body's pieces gave.

    Attributes:
        counts: How many of the `items` each piece gave.
        least: The fewest tokens that each piece can be.
        marks: For each cache mark: its piece, how many of that one's items it follows, its seconds.
    """

    hashes: array[int] = field(default_factory=lambda: array("Q"))
    counts: array[int] = field(default_factory=lambda: array("I"))
    items: Items = field(default_factory=Items)
    marks: tuple[tuple[int, int, int], ...] = ()
    least: array[int] = field(default_factory=lambda: array("I"))

    def anchors(self) -> list[int]:
        places = (len(self.hashes) - back for back in _ANCHOR_PLACES)
        return [self.hashes[0], *(_anchor(self.hashes, at) for at in places if at > 0)]


class Outliner:
    """Remembers the latest body of each recent conversation, as hashes. Not thread-safe."""

    def __init__(self, labeller: Labeller | None = None) -> None:
        self._labeller = labeller
        self._memos: dict[int, _Memo] = {}

    def outline(self, parser: RequestParser, body: bytes, path: str) -> Outline | None:
        """`None` if it is no request of the parser's format."""
        try:
            request = parser.parse(body, path)
        except msgspec.ValidationError:
            return None
        except ValueError:
            # Text that was cut in the middle of an emoji is JSON to Python, and not to msgspec.
            mended, count = _SURROGATE.subn(rb"\\ufffd", body)
            return self.outline(parser, mended, path) if count else None
        if request is None:
            return None
        is_long = len(body) >= _SMALLEST_BODY_REMEMBERED
        return self.read(parser, request, PromptWriter(self._labeller), is_remembered=is_long)

    def read(
        self,
        parser: RequestParser,
        request: ParsedRequest,
        writer: PromptWriter,
        *,
        is_remembered: bool = True,
        rereads_last: bool = False,
    ) -> Outline:
        """The outline of what `parser` gave. `writer` is shown only the pieces that are new.

        With `rereads_last`, the outline has its `last_text` however long that is.
        """
        pieces = _Pieces(request, hash_of(type(parser).__name__.encode()))
        is_remembered &= len(pieces.hashes) > 0
        old = self._recall(pieces.hashes) if is_remembered else None
        memo, last_text = _read_new_pieces(pieces, old or _Memo(), writer, rereads_last)
        if is_remembered:
            self._remember(memo)
        items = memo.items
        since_summary = items.since_server_summary()
        is_all_read = since_summary is items and not request.may_be_shortened
        preamble = items.kinds[: items.preamble_length]
        # A summary that is put among the system texts is the last of them.
        system = {preamble.find(SYSTEM), preamble.rfind(SYSTEM)} - {-1}
        return Outline(
            request,
            since_summary if request.skips_to_summary else items,
            last_text,
            [(sum(memo.counts[:piece]) + count, seconds) for piece, count, seconds in memo.marks],
            len(items),
            sum(memo.least) if is_all_read else 0,
            [pieces[at] for at in sorted({_piece_of(item, memo.counts) for item in system})],
        )

    def _recall(self, hashes: array[int]) -> _Memo | None:
        """The memo of the request before this one, which is forgotten, or of a similar one."""
        for at in range(len(hashes) - 1, max(0, len(hashes) - _FARTHEST_ANCHOR), -1):
            if memo := self._memos.get(_anchor(hashes, at)):
                for anchor in memo.anchors():
                    if self._memos.get(anchor) is memo:
                        del self._memos[anchor]
                return memo
        return self._memos.get(hashes[0])

    def _remember(self, memo: _Memo) -> None:
        for anchor in memo.anchors():
            self._memos.pop(anchor, None)
            self._memos[anchor] = memo
        while len(self._memos) > _MOST_ANCHORS:
            del self._memos[next(iter(self._memos))]


def _read_new_pieces(
    pieces: _Pieces, old: _Memo, writer: PromptWriter, rereads_last: bool
) -> tuple[_Memo, str | None]:
    counts, hashes = array("I"), pieces.hashes
    items, marks, least = writer._items, list[tuple[int, int, int]](), array("I")
    # The last text tells what a request is for, so it is read even if it is known.
    is_last_read = bool(hashes) and (
        rereads_last or len(pieces[len(hashes) - 1][1]) <= _LONGEST_PIECE_READ_AGAIN
    )
    old_piece = old_item = 0
    for start, length, source in align(hashes, old.hashes):
        stop = start + length
        if source is not None:
            length -= is_last_read and stop == len(hashes)
            first = old_item + sum(old.counts[old_piece:source])
            copied = old.counts[source : source + length]
            # A reply is read again with what follows it, which may be the result of a call in it.
            if copied and copied[-1] and start + length < len(hashes):
                length -= old.items.kinds[first + sum(copied) - 1] == ASSISTANT
                del copied[length:]
            old_piece, old_item = source + length, first + sum(copied)
            items.extend(old.items, first, old_item)
            counts += copied
            least += old.least[source:old_piece]
            kept = (mark for mark in old.marks if source <= mark[0] < old_piece)
            marks += [(piece - source + start, count, seconds) for piece, count, seconds in kept]
            writer._last_text = None
            start += length
        for at in range(start, stop):
            before, writer._least = len(items.kinds), 0
            _read(writer, *pieces[at])
            counts.append(len(items.kinds) - before)
            least.append(writer._least)
            if writer._marks:
                marks += [(at, count - before, seconds) for count, seconds in writer._marks]
                writer._marks.clear()
    return _Memo(hashes, counts, items, tuple(marks), least), writer._last_text


def _read(writer: PromptWriter, read: ReadPiece, piece: _Piece) -> None:
    if isinstance(piece, bytes):
        piece = msgspec.Raw(msgspec.json.encode(msgspec.msgpack.decode(piece)))
    try:
        read(writer, msgspec.json.decode(piece))
    except _ODD_SHAPE:
        # The server may know this shape or refuse it. Either way the rest is still of use.
        writer.other("user", piece)


def _as_raw(pieces: Sequence[Any]) -> Sequence[_Piece]:
    is_raw = not pieces or isinstance(pieces[0], _Piece)
    return pieces if is_raw else [msgspec.Raw(msgspec.json.encode(each)) for each in pieces]


def _anchor(hashes: array[int], at: int) -> int:
    """Two pieces in a row, since one alone may be a "continue" that every conversation has."""
    return hashes[at] ^ hashes[at - 1] >> 1


def _piece_of(item: int, counts: array[int]) -> int:
    for piece, stop in enumerate(accumulate(counts)):
        if stop > item:
            return piece
    raise IndexError(item)
