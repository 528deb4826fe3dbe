"""Hashes by which a text is found again inside a later one. They are never saved."""

import re
from array import array
from typing import NamedTuple, Self

from .digests import hash_of, utf8

_WORD = re.compile(r"[^\W\d_]{3,}")
_WORDS_KEPT = 12
_OPENING_LENGTH = 160
# The instructions that a framework puts after a scratchpad.
_LONGEST_CLOSING = 1024
_LINE_EDGE = re.compile(r"(?=\n)|(?<=\n)")
_ECHO_LENGTH = 2000


class Opening(bytes):
    """The first words of a reply."""

    __slots__ = ()

    @classmethod
    def of(cls, text: str) -> Self:
        # A word that the cut goes through is left out.
        words = _words(text[:_OPENING_LENGTH])[: -1 if len(text) > _OPENING_LENGTH else None]
        return cls(words[:_WORDS_KEPT])

    @property
    def is_full(self) -> bool:
        """Whether it is too long to be in a text by chance."""
        return len(array("q", self)) == _WORDS_KEPT

    def is_quoted_in(self, text: str) -> bool:
        return bool(self) and _words(text).tobytes().find(self) >= 0

    def is_echoed_by(self, text: str) -> bool:
        """Whether `text` begins with much the same words, as a reply does in another layout."""
        words = set(array("q", self))
        return len(words.intersection(_words(text[:_ECHO_LENGTH]))) * 3 >= len(words)


class Insertion(NamedTuple):
    text: str
    is_at_end: bool


class Trace(NamedTuple):
    """A message's length, and a hash each of its closing lines and of all before them."""

    length: int
    body: int
    closing: int

    @classmethod
    def of(cls, text: str) -> Self:
        cut = max(0, len(text) - _LONGEST_CLOSING)
        return cls(len(text), _hash(text[:cut]), _hash(text[cut:]))

    def insertion(self, text: str) -> Insertion | None:
        """What `text` has added, at the message's end or between two of its closing lines."""
        cut = max(0, self.length - _LONGEST_CLOSING)
        added = len(text) - self.length
        if added <= 0 or _hash(text[:cut]) != self.body:
            return None
        before, after = text[cut : self.length], text[cut + added :]
        edges = [match.start() for match in _LINE_EDGE.finditer(after)]
        for at in (len(before), *reversed(edges)):
            if _hash(before[:at] + after[at:]) == self.closing:
                return Insertion(text[cut + at : cut + at + added], at == len(before))
        return None


def _hash(text: str) -> int:
    return hash_of(utf8(text))


def _words(text: str) -> "array[int]":
    return array("q", map(hash, _WORD.findall(text)))
