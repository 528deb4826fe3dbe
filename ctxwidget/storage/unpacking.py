"""Opening a log, which may be compressed or a pipe. Its first bytes tell, and never its name."""

import gzip
import io
import os
import select
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .errors import FormatError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What a file may unpack to, or so many times its own size if that is more.
ALWAYS_ALLOWED, LARGEST_RATIO = 64 * 2**20, 500
_TOO_LARGE = (
    f"it unpacks to over {ALWAYS_ALLOWED // 2**20} MB and over {LARGEST_RATIO} times its size, "
    f"which is the limit for a compressed file; if you trust it, unpack it first"
)
_UNPACKERS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    # pzstd begins with a frame that is skipped.
    b"\x50\x2a\x4d\x18": zstd.open,
}
_NOT_READ = {b"BZh": "bzip2", b"\xfd7zX": "xz", b"PK\x03\x04": "zip", b"\x04\x22\x4d\x18": "lz4"}
MAGIC_BYTES = 4
PACKED_SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".lz4")
_PIECE = 2**18
_SECONDS_FOR_A_WRITER = 5


class Unpacked(io.RawIOBase):
    """What a compressed file holds. Going back in it is slow.

    Attributes:
        size: How many bytes can be unpacked.
        is_cut: The compressed data ends early.
    """

    def __init__(
        self, path: Path, packed: io.BufferedIOBase, unpack: Callable[[Any], io.BufferedIOBase]
    ) -> None:
        self._packed = packed
        self.size, self.is_cut = 0, False
        # Unpacking is far quicker than parsing, so a bomb is refused before any of it is parsed.
        try:
            with unpack(packed) as trial:
                while piece := trial.read1(_PIECE):
                    self.size += len(piece)
                    if self.size > max(ALWAYS_ALLOWED, LARGEST_RATIO * packed.tell()):
                        raise FormatError(path, None, _TOO_LARGE)
        except EOFError:
            self.is_cut = True
        except (gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
            raise FormatError(path, None, f"its compressed data is damaged ({error})") from None
        packed.seek(0)
        self._stream = unpack(packed)

    def read(self, size: int = -1) -> bytes:
        return self._stream.read(min(size, self.size - self._stream.tell()))

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(min(offset, self.size), whence)

    def close(self) -> None:
        self._packed.close()
        super().close()


OpenLog = io.BufferedReader | Unpacked


def open_log(path: Path) -> OpenLog:
    """The file's bytes, unpacked if they are compressed."""
    file = _open_pipe(path) if path.is_fifo() else path.open("rb")
    try:
        start = file.peek(MAGIC_BYTES)
        for magic, name in _NOT_READ.items():
            if start.startswith(magic):
                raise FormatError(path, None, f"it is compressed with {name}; unpack it first")
        if (unpack := _unpacker_for(start)) is None:
            return file
        if file.seekable():
            return Unpacked(path, file, unpack)
        with file:
            return Unpacked(path, io.BytesIO(file.read()), unpack)
    except BaseException:
        file.close()
        raise


def unpacked_copy(path: Path) -> Unpacked | None:
    """What a compressed file holds, through no handle. `None` for any other file."""
    with path.open("rb") as file:
        unpack = _unpacker_for(file.peek(MAGIC_BYTES))
        return Unpacked(path, io.BytesIO(file.read()), unpack) if unpack else None


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return _unpacker_for(file.read(MAGIC_BYTES)) is not None


def beginning_of(path: Path, size: int) -> bytes:
    """The first bytes of what a regular file holds, or none if they cannot be read."""
    try:
        with path.open("rb") as file:
            unpack = _unpacker_for(file.peek(MAGIC_BYTES))
            return (unpack(file) if unpack else file).read(size)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        return b""


def without_packing(path: Path) -> Path:
    """The name that a compressed file had."""
    return path.with_suffix("") if path.suffix.lower() in PACKED_SUFFIXES else path


def _unpacker_for(start: bytes) -> Callable[[Any], io.BufferedIOBase] | None:
    return _UNPACKERS.get(start[:2]) or _UNPACKERS.get(start[:MAGIC_BYTES])


def _open_pipe(path: Path) -> io.BufferedReader:
    """A plain `open` would wait for ever if no program writes to it."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))  # noqa: SIM115
    waiting = select.poll()
    waiting.register(file, select.POLLIN)
    waiting.poll(1000 * _SECONDS_FOR_A_WRITER)
    # From here on, a read waits only while there is a writer.
    os.set_blocking(file.fileno(), True)
    return file
