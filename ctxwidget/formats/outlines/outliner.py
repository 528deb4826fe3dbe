"""Outlining request bodies without reading again what an earlier body held.

An agent sends its whole history each time. Each piece of a body is hashed as it stands, which costs
next to nothing, and the items of pieces that the same agent sent last time are copied.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import msgspec

from . import cues
from .alignment import align
from .dialect import Dialect, Envelope, Piece, Read
from .items import SYSTEM, USER, Items
from .pieces import Cutter, Pieces
from .writer import Writer

_SMALLEST_BODY_REMEMBERED = 2048
_MOST_ANCHORS = 4096
# Counted from a body's end. Cache markers move over its last few pieces, which changes their bytes.
_ANCHOR_PLACES = (1, 2, 5)
_FARTHEST_ANCHOR = 256
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_ODD_SHAPE = (AttributeError, KeyError, TypeError, ValueError, RecursionError)


@dataclass(slots=True)
class Outline:
    """A request. It refers to the body, so only `items` may be kept.

    `last_text` is the text that the prompt ends with, unless that is long and was seen before.
    """

    envelope: Envelope
    items: Items
    last_text: str | None = None
    _system: Callable[[], tuple[Read, Piece]] | None = None

    def errand(self) -> cues.Errand | None:
        """The chore that its last text or its system prompt asks for, such as a title."""
        return self.asked_errand() or self.system_errand()

    def asked_errand(self) -> cues.Errand | None:
        return cues.errand_of(self.last_text or "")

    def system_errand(self) -> cues.Errand | None:
        if self._system is None:
            return None
        writer = _SystemText()
        _read(writer, *self._system())
        return cues.errand_of(writer.found)


class _SystemText(Writer):
    found = ""

    def text(self, role: int, text: str | None) -> None:
        self.instructions(text)

    def instructions(self, text: str | None) -> None:
        self.found += text or ""


@dataclass(slots=True, eq=False)
class _Memo:
    """The hash of each piece of a body, how many items each gave, and those items."""

    hashes: array[int]
    counts: array[int]
    items: Items

    def anchors(self) -> list[int]:
        places = (len(self.hashes) - back for back in _ANCHOR_PLACES)
        return [self.hashes[0], *(_anchor(self.hashes, at) for at in places if at > 0)]


class Outliner:
    """Remembers the latest body of each recent conversation, as hashes. Not thread-safe."""

    def __init__(self) -> None:
        self._cutter = Cutter()
        self._memos: dict[int, _Memo] = {}

    def outline(self, dialect: Dialect, body: bytes, path: str) -> Outline | None:
        """`None` if it is no request to a model."""
        try:
            pieces = self._cutter.cut(dialect, body, path)
        except msgspec.ValidationError:
            return None
        except msgspec.DecodeError:
            # Text that was cut in the middle of an emoji is JSON to Python, and not to msgspec.
            mended, count = _SURROGATE.subn(rb"\\ufffd", body)
            return self.outline(dialect, mended, path) if count else None
        if pieces is None:
            return None
        hashes = pieces.hashes
        is_remembered = len(body) >= _SMALLEST_BODY_REMEMBERED and len(hashes) > 0
        old = self._recall(hashes) if is_remembered else None
        memo, last_text = _outline(pieces, old or _Memo(array("Q"), array("I"), Items()))
        if is_remembered:
            self._remember(memo)
        items = memo.items
        first_system = items.kinds.find(SYSTEM, 0, items.preamble_length)
        return Outline(
            pieces.envelope,
            items.since_server_summary() if dialect.summary_replaces_history else items,
            last_text,
            partial(pieces.__getitem__, _piece_of(first_system, memo.counts))
            if first_system >= 0
            else None,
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


def _outline(pieces: Pieces, old: _Memo) -> tuple[_Memo, str | None]:
    writer, counts, hashes = Writer(), array("I"), pieces.hashes
    items = writer.items
    # The last text tells what a request is for, so it is read even if it is known.
    is_last_read = bool(hashes) and pieces.is_short(len(hashes) - 1)
    old_piece = old_item = 0
    for start, length, source in align(hashes, old.hashes):
        stop = start + length
        if source is not None:
            length -= is_last_read and stop == len(hashes)
            copied = old.counts[source : source + length]
            first = old_item + sum(old.counts[old_piece:source])
            old_piece, old_item = source + length, first + sum(copied)
            items.extend(old.items, first, old_item)
            counts += copied
            writer.last_text = None
            start += length
        for at in range(start, stop):
            before = len(items.kinds)
            _read(writer, *pieces[at])
            counts.append(len(items.kinds) - before)
    return _Memo(hashes, counts, items), writer.last_text


def _read(writer: Writer, read: Read, piece: Piece) -> None:
    try:
        read(writer, msgspec.json.decode(piece))
    except _ODD_SHAPE:
        # The server may know this shape or refuse it. Either way the rest is still of use.
        writer.other(USER, msgspec.Raw(piece))


def _anchor(hashes: array[int], at: int) -> int:
    """Two pieces in a row, since one alone may be a "continue" that every conversation has."""
    return hashes[at] ^ hashes[at - 1] >> 1


def _piece_of(item: int, counts: array[int]) -> int:
    return next(piece for piece, stop in enumerate(accumulate(counts)) if stop > item)
