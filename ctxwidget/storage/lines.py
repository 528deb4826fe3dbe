"""A file's lines as UTF-8, a block at a time, while the file may still be growing."""

import codecs
import io
import json
from pathlib import Path
from typing import BinaryIO

from .errors import FormatError, OnFault

# A request holds at most 32 MB of inline images, and a transcript's row can hold them twice.
LARGEST_VALUE = 128 * 2**20
TOO_LARGE = f"it is longer than the limit of {LARGEST_VALUE // 2**20} MB"
# The first block is small, as hundreds of subagents' files may be waiting at their first row.
_FIRST_BLOCK, _BLOCK = 2**12, 2**18


class Lines:
    """Reads from `file`, or else opens `path` for each block and so holds no handle.

    Attributes:
        first: The number of the first line that the last call gave.
        offset: How many of the file's bytes were read.
        rest: The beginning of a line that has no end yet.
    """

    def __init__(self, path: Path, on_fault: OnFault, file: BinaryIO | None = None) -> None:
        self.first = self.offset = self._count = 0
        self.rest = bytearray()
        self._first_bytes = self._last_bytes = b""
        self._path, self._on_fault, self._file = path, on_fault, file
        self._transcoder: codecs.IncrementalDecoder | None = None

    def read(self, end: int | None = None) -> list[bytes]:
        """The next whole lines, or none once the file's end or the offset `end` is reached."""
        while block := self._next_block(end):
            lines = io.BytesIO(self._as_utf8(block)).readlines()
            unfinished = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
            if len(self.rest) + len(lines[0] if lines else unfinished) > LARGEST_VALUE:
                self.rest.clear()
                self._on_fault(FormatError(self._path, self._count + 1, TOO_LARGE))
            if lines and self.rest:
                lines[0] = b"".join((self.rest, lines[0]))
                self.rest.clear()
            self.rest += unfinished
            if lines:
                self.first = self._count + 1
                self._count += len(lines)
                return lines
        return []

    def take_rest(self) -> list[bytes]:
        """The line that has no end yet, if there is one."""
        rest, self.rest = self.rest, bytearray()
        self.first = self._count + 1
        return [bytes(rest)] if rest else []

    def is_unchanged(self) -> bool:
        """Whether the file still holds the first and the last bytes that were read."""
        last_offset = self.offset - len(self._last_bytes)
        known = ((0, self._first_bytes), (last_offset, self._last_bytes))
        return all(self._read_at(offset, len(data)) == data for offset, data in known)

    def _next_block(self, end: int | None) -> bytes:
        size = _BLOCK if self.offset >= _FIRST_BLOCK else _FIRST_BLOCK
        if end is not None and (size := min(size, end - self.offset)) <= 0:
            return b""
        return self._file.read(size) if self._file else self._read_at(self.offset, size)

    def _read_at(self, offset: int, size: int) -> bytes:
        with self._path.open("rb", buffering=0) as file:
            file.seek(offset)
            return file.read(size)

    def _as_utf8(self, block: bytes) -> bytes:
        if self.offset == 0:
            self._first_bytes = block
            if not (encoding := json.detect_encoding(block)).startswith("utf-8"):
                self._transcoder = codecs.getincrementaldecoder(encoding)("replace")
        self.offset += len(block)
        self._last_bytes = block[-_FIRST_BLOCK:]
        return self._transcoder.decode(block).encode() if self._transcoder else block
