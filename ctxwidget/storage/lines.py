"""A file's lines as UTF-8, a block at a time, while the file may still be growing."""

import codecs
import io
import json
from pathlib import Path
from typing import Any, NamedTuple

from ..providers.fields import LINE_END
from .errors import FormatError, OnFault
from .unpacking import OpenLog, Unpacked

# A request holds at most 32 MB of inline images, and a transcript's row can hold them twice.
LARGEST_VALUE = 128 * 2**20
TOO_LARGE = f"it is longer than the limit of {LARGEST_VALUE // 2**20} MB"
# The first block is small, as hundreds of subagents' files may be waiting at their first row.
_FIRST_BLOCK, _BLOCK = 2**12, 2**18


class Block(NamedTuple):
    """Whole lines, in the pieces in which they were read, and the offsets of those reads."""

    pieces: tuple[bytes | memoryview, ...]
    offsets: range


class Lines:
    """Reads from `file`, or else opens `path` for each block and so holds no handle.

    Give each block to `split` or to `pass_over` before reading the next.

    Attributes:
        offset: How many of the file's bytes were read.
        rest: The beginning of a line that has no end yet.
    """

    def __init__(self, path: Path, on_fault: OnFault, file: OpenLog | None = None) -> None:
        self.offset = self._count = 0
        self._uncounted = range(0)
        self.rest = bytearray()
        self._first_bytes = self._last_bytes = b""
        self._path, self._on_fault, self.file = path, on_fault, file
        self._transcoder: codecs.IncrementalDecoder | None = None

    def read(self, end: int | None = None) -> Block | None:
        """The next whole lines, or none once the file's end or the offset `end` is reached."""
        start = self.offset
        while data := self._next_block(end):
            data = self._as_utf8(data)
            first_end, last_end = data.find(LINE_END) + 1, data.rfind(LINE_END) + 1
            if len(self.rest) + (first_end or len(data)) > LARGEST_VALUE:
                self.rest.clear()
                self._on_fault(FormatError(self._path, self.next_number(), TOO_LARGE))
            if first_end:
                first_line = b"".join((self.rest, data[:first_end]))
                self.rest = bytearray(data[last_end:])
                others = memoryview(data)[first_end:last_end]
                return Block((first_line, others), range(start, self.offset))
            self.rest += data
        return None

    def take_rest(self) -> Block | None:
        """The line that has no end yet, if there is one."""
        rest, self.rest = self.rest, bytearray()
        return Block((bytes(rest),), range(self.offset, self.offset)) if rest else None

    def split(self, block: Block) -> tuple[range, list[bytes]]:
        """The numbers of a block's lines, and the lines."""
        lines = [line for piece in block.pieces for line in io.BytesIO(piece)]
        first = self.next_number()
        self._count += len(lines) - (not lines[-1].endswith(b"\n"))
        return range(first, first + len(lines)), lines

    def pass_over(self, block: Block) -> None:
        """Put off counting a block's lines until a later line needs its number, if it can wait."""
        file = self.file
        if self._transcoder or isinstance(file, Unpacked) or (file and not file.seekable()):
            self.split(block)
        else:
            self._uncounted = range((self._uncounted or block.offsets).start, block.offsets.stop)

    def is_unchanged(self) -> bool:
        """Whether the file still holds the first and the last bytes that were read."""
        last_offset = self.offset - len(self._last_bytes)
        known = ((0, self._first_bytes), (last_offset, self._last_bytes))
        return all(self._read_at(offset, len(data)) == data for offset, data in known)

    def has_open_list(self) -> bool:
        """Whether what was read begins with a bracket, and does not end with one."""
        # Byte order marks, and the zeros of UTF-16.
        blank = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"
        first, last = self._first_bytes.lstrip(blank), self._last_bytes.rstrip(blank)
        return first.startswith(b"[") and last.endswith((b"[", b"}", b","))

    def next_number(self) -> int:
        offsets, self._uncounted = self._uncounted, range(0)
        for offset in offsets[::_BLOCK]:
            self._count += self._read_at(offset, min(_BLOCK, offsets.stop - offset)).count(LINE_END)
        return self._count + 1

    def _next_block(self, end: int | None) -> bytes:
        size = _BLOCK if self.offset >= _FIRST_BLOCK else _FIRST_BLOCK
        if end is not None and (size := min(size, end - self.offset)) <= 0:
            return b""
        return self._read_at(self.offset, size)

    def _read_at(self, offset: int, size: int) -> bytes:
        if self.file is None:
            with self._path.open("rb", buffering=0) as file:
                file.seek(offset)
                return file.read(size)
        if not self.file.seekable():
            return self.file.read(size)
        # A buffer would go on showing what the file held before it was rewritten.
        unbuffered: Any = self.file if isinstance(self.file, Unpacked) else self.file.raw
        unbuffered.seek(offset)
        return bytes(unbuffered.read(size))

    def _as_utf8(self, block: bytes) -> bytes:
        if self.offset == 0:
            self._first_bytes = block
            if not (encoding := json.detect_encoding(block)).startswith("utf-8"):
                self._transcoder = codecs.getincrementaldecoder(encoding)("replace")
        self.offset += len(block)
        self._last_bytes = block[-_FIRST_BLOCK:]
        return self._transcoder.decode(block).encode() if self._transcoder else block
