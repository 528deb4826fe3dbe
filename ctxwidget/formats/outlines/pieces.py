"""A body cut into pieces, each with its hash.

Even to step over JSON takes a tenth of the time that an SDK took to write it. So a long stretch of
messages that an earlier body had, at the same bytes, is known by one hash and is not parsed.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import accumulate, repeat
from typing import NamedTuple

import msgspec

from .dialect import Dialect, Envelope, Piece, Read
from .digests import hash_of

_SHORTEST_STRETCH = 100_000
_MOST_STRETCHES = 32
_LONGEST_SHORT_PIECE = 32_768
# Cache markers move over a body's last few messages, which changes their bytes.
_UNSETTLED_MESSAGES = 4
_PROBE = 256
_STAND_IN = b'"ctxwidget: a stretch of known messages"'


class _Stretch(NamedTuple):
    """The messages from the number `first` on, which are the bytes from `start` to `stop`."""

    dialect: Dialect
    first: int
    hashes: array[int]
    start: int
    stop: int
    end_hash: int
    whole_hash: int

    def is_in(self, body: memoryview) -> bool:
        return (
            hash_of(body[self.stop - _PROBE : self.stop]) == self.end_hash
            and hash_of(body[self.start : self.stop]) == self.whole_hash
        )


class Pieces:
    """An envelope's sections, end to end. The last section is the messages."""

    def __init__(self, envelope: Envelope, seed: int) -> None:
        self.envelope = envelope
        self.messages = envelope.sections[-1][1]
        self.hashes = array("Q")
        for number, (_, pieces) in enumerate(envelope.sections):
            self.hashes.fromlist(list(map(hash_of, pieces, repeat(seed ^ number))))
        self._starts = list(accumulate((len(each) for _, each in envelope.sections), initial=0))
        self._unparsed = range(0)
        self._parse_all: Callable[[], Pieces | None] = lambda: None

    @property
    def first_message(self) -> int:
        return self._starts[-2]

    def put_back(self, stretch: _Stretch, parse_all: Callable[[], Pieces | None]) -> None:
        """Count the stretch's messages in place of its stand-in."""
        at = self.first_message + stretch.first
        self.hashes[at : at + 1] = stretch.hashes
        self._unparsed, self._parse_all = range(at, at + len(stretch.hashes)), cache(parse_all)

    def is_short(self, at: int) -> bool:
        return at not in self._unparsed and len(self[at][1]) <= _LONGEST_SHORT_PIECE

    def __getitem__(self, at: int) -> tuple[Read, Piece]:
        if at in self._unparsed and (whole := self._parse_all()):
            return whole[at]
        if self._unparsed and at > self._unparsed.start:
            at -= len(self._unparsed) - 1
        section = bisect_right(self._starts, at) - 1
        read, pieces = self.envelope.sections[section]
        return read, pieces[at - self._starts[section]]


class Cutter:
    """Remembers a stretch of each of the latest long bodies, as hashes."""

    def __init__(self) -> None:
        self._stretches: deque[_Stretch] = deque(maxlen=_MOST_STRETCHES)

    def cut(self, dialect: Dialect, body: bytes, path: str) -> Pieces | None:
        """`None` if it is no request to a model. Raises `msgspec.DecodeError` if it is no JSON."""
        if len(body) < _SHORTEST_STRETCH:
            return _parse(dialect, body, path)
        view = memoryview(body)
        known = next((s for s in self._stretches if s.dialect is dialect and s.is_in(view)), None)
        pieces = known and _parse_around(known, body, path)
        if known:
            self._stretches.remove(known)
        if pieces is None:
            known, pieces = None, _parse(dialect, body, path)
        if pieces and pieces.messages and (stretch := _stretch_of(dialect, body, pieces, known)):
            self._stretches.appendleft(stretch)
        return pieces


def _parse(dialect: Dialect, body: bytes, path: str) -> Pieces | None:
    envelope = dialect.open(body, path)
    return Pieces(envelope, hash_of(type(dialect).__name__.encode())) if envelope else None


def _parse_around(stretch: _Stretch, body: bytes, path: str) -> Pieces | None:
    """`None` if the stretch's bytes turn out to be something else in this body."""
    with suppress(msgspec.DecodeError, IndexError):
        rest = body[: stretch.start] + _STAND_IN + body[stretch.stop :]
        pieces = _parse(stretch.dialect, rest, path)
        if pieces and bytes(pieces.messages[stretch.first]) == _STAND_IN:
            pieces.put_back(stretch, lambda: _parse(stretch.dialect, body, path))
            return pieces
    return None


def _stretch_of(
    dialect: Dialect, body: bytes, pieces: Pieces, known: _Stretch | None
) -> _Stretch | None:
    """The messages that the next body is likely to have too, `known` among them."""
    messages = pieces.messages
    # A short first message is often a system prompt, which may change and has to be read.
    first = known.first if known else int(len(messages[0]) <= _LONGEST_SHORT_PIECE)
    last, unsettled = len(messages) - 1, 0
    while last > max(first, len(messages) - 1 - _UNSETTLED_MESSAGES):
        unsettled += len(messages[last])
        if unsettled * 4 > len(body):
            break
        last -= 1
    if last < first:
        return None
    start = known.start if known else body.find(memoryview(messages[first])[:_PROBE])
    stop = known.stop if known else start + len(messages[first])
    later = messages[first + 1 : last + 1]
    separator = 2 if body[stop : stop + 2] == b", " else 1
    stop += sum(map(len, later)) + separator * len(later)
    # JSON that is laid out in another way is parsed every time.
    is_located = start >= 0 and (
        (known and not later) or body.endswith(memoryview(messages[last])[-_PROBE:], 0, stop)
    )
    if not is_located or stop - start < _SHORTEST_STRETCH:
        return None
    at, count = pieces.first_message + first, (len(known.hashes) if known else 1) + len(later)
    view = memoryview(body)
    end_hash, whole_hash = hash_of(view[stop - _PROBE : stop]), hash_of(view[start:stop])
    return _Stretch(
        dialect, first, pieces.hashes[at : at + count], start, stop, end_hash, whole_hash
    )
