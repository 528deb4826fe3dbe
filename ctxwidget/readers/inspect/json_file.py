"""The samples of a `.json` log, which is one object, read without holding all of it."""

import codecs
import json
import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path

from ...prompts.digests import hash_of
from ...storage.archive import MOST_BYTES, too_large
from ...storage.documents import opening_text
from ...storage.findings import remembered
from ...storage.unpacking import OpenLog, open_log
from .schema import Eval, Header, Plan, Sample, parse

_BEGINNING = re.compile(
    r'\s*\{(?:\s*"\w+"\s*:\s*[\w".]+\s*,)*\s*"eval"\s*:\s*\{.*"task"\s*:'
    # With its keys in another order.
    r'|\s*\{\s*"(?:samples|reductions|results|stats|plan|version|status|tags|metadata|invalidated)"'
    r'.*(?:"inspect_ai"\s*:\s*"\d|"event"\s*:\s*"(?:sample_init|span_begin|span_end)")',
    re.DOTALL,
)
_BLOCK = 2**20
_SPACE = re.compile(r"[\s\xef\xbb\xbf]*")
# A number or a word that a block cuts short fails this near to the block's end.
_LONGEST_TOKEN = 64
# Only where a value ends is wanted, so its objects are dropped as they are made.
_scan = json.JSONDecoder(object_pairs_hook=len).raw_decode


@remembered
def is_json_log(path: Path) -> bool:
    return _BEGINNING.match(opening_text(path)) is not None


def samples_in(path: Path) -> Iterator[tuple[Header, Hashable, Callable[[], Sample]]]:
    """For each sample, its revision and a function that reads it."""
    header = Header(Eval(""))
    for number, data in enumerate(_samples(path, header), 1):
        if number == 1 and not (header.eval.task and header.plan):
            # Its keys were put in another order, so the header takes a pass of its own.
            deque(_samples(path, header), maxlen=0)
        yield header, hash_of(data), partial(parse, data, Sample, f"sample {number}")


def _samples(path: Path, header: Header) -> Iterator[bytes]:
    """The JSON of each. `header` is filled in as its parts go by."""
    with open_log(path) as file:
        values = _Values(file)
        for _ in values.members("{", "}"):
            name = parse(values.take(), str, "a key")
            values.expect(":")
            if name == "samples" and values.peek() == "[":
                yield from (values.take() for _ in values.members("[", "]"))
            elif name == "eval":
                header.eval = parse(values.take(), Eval, name)
            elif name == "plan":
                header.plan = parse(values.take(), Plan, name)
            elif name == "status":
                header.status = parse(values.take(), str, name)
            else:
                values.take()
        if values.peek():
            raise ValueError("there is more after the log's end; give each log a file of its own")


class _Values:
    """A window on a file. It is decoded as Latin-1, so that a character is a byte."""

    def __init__(self, file: OpenLog) -> None:
        self._file, self._text, self._at, self._passed = file, "", 0, 0
        self._transcoder: codecs.IncrementalDecoder | None = None

    def members(self, opening: str, closing: str) -> Iterator[int]:
        """Stop before each member of an object or a list, for the caller to take it."""
        self.expect(opening)
        number = 0
        while self.peek() != closing:
            if number:
                self.expect(",")
            yield (number := number + 1)
        self.expect(closing)

    def peek(self) -> str:
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self._damage(f"Expecting {mark!r}", self._at, is_cut=not found)
        self._at += 1

    def take(self) -> bytes:
        self.peek()
        while True:
            try:
                _, end = _scan(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos >= len(self._text) or error.msg.startswith("Unterminated")
                is_near_end = error.pos > len(self._text) - _LONGEST_TOKEN
                if not ((is_cut or is_near_end) and self._read_more()):
                    raise self._damage(error.msg, error.pos, is_cut=is_cut) from None
            else:
                if end < len(self._text) or not self._read_more():
                    start, self._at = self._at, end
                    return self._text[start:end].encode("latin-1")

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held >= MOST_BYTES:
            raise too_large("a sample")
        if more := self._file.read(min(max(_BLOCK, held), MOST_BYTES - held)):
            is_first = not (self._text or self._passed)
            if is_first and not (encoding := json.detect_encoding(more)).startswith("utf-8"):
                self._transcoder = codecs.getincrementaldecoder(encoding)("replace")
            data = self._transcoder.decode(more).encode() if self._transcoder else more
            self._passed += self._at
            self._text, self._at = self._text[self._at :] + data.decode("latin-1"), 0
        return bool(more)

    def _damage(self, cause: str, at: int, *, is_cut: bool) -> ValueError:
        problem = "is cut off" if is_cut else "is malformed"
        return ValueError(f"its JSON {problem} ({cause}: byte {self._passed + at:,})")
