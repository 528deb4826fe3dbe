"""Reading the members of a zip archive, within limits. Nothing is unpacked to disk.

`zipfile` reads the directory. It has zstd only from Python 3.14, so members are unpacked here.
"""

import io
import os
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from .unpacking import ALWAYS_ALLOWED, LARGEST_RATIO

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_MEMBERS = 250_000
# Of what is held in memory at once.
MOST_BYTES = 512 * 2**20
_LARGEST_DIRECTORY = 64 * 2**20
_ZSTD = 93
_DIRECTORY_ENTRY = b"PK\x01\x02"
_LOCAL_HEADER = struct.Struct("<26xHH")


class _DirectorySource(io.FileIO):
    """Refuses too large a directory before `zipfile` makes an object of each entry."""

    def read(self, size: int | None = -1) -> bytes:
        is_too_long = (size or 0) > _LARGEST_DIRECTORY
        data = b"" if is_too_long else super().read(size)
        if is_too_long or data.count(_DIRECTORY_ENTRY) > MOST_MEMBERS:
            raise ValueError(
                f"it has over {MOST_MEMBERS:,} members or over {_LARGEST_DIRECTORY // 2**20} MB "
                f"of their names, which is the limit for an archive"
            )
        return data


class Archive:
    """An open archive. What is damaged or past a limit raises `ValueError`.

    Attributes:
        members: By name. Of several with one name, the last counts.
    """

    def __init__(self, path: Path) -> None:
        self._file = _DirectorySource(path)
        try:
            self.members = self._directory()
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def check_size(self, names: Iterable[str], what: str) -> None:
        """Refuse members that are too large to hold together."""
        if sum(self.members[name].file_size for name in names) > MOST_BYTES:
            raise too_large(what)

    def read(self, name: str) -> bytes:
        member = self.members[name]
        self.check_size([name], name)
        if member.flag_bits & 1:
            raise ValueError(f"{name} is encrypted")
        try:
            self._file.seek(member.header_offset)
            lengths = _LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))
            self._file.seek(sum(lengths), os.SEEK_CUR)
            data = _unpacked(io.FileIO.read(self._file, member.compress_size), member)
        except (struct.error, zlib.error, zstd.ZstdError, EOFError) as error:
            raise ValueError(f"{name} is damaged ({error})") from None
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise ValueError(f"{name} is damaged (it has not the size and checksum stated for it)")
        return data

    def _directory(self) -> dict[str, zipfile.ZipInfo]:
        try:
            with zipfile.ZipFile(self._file) as archive:
                members = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, struct.error) as error:
            raise ValueError(f"it is no whole zip archive ({error})") from None
        size = os.fstat(self._file.fileno()).st_size
        is_outside = any(not 0 <= each.header_offset < size for each in members)
        if is_outside or sum(each.compress_size for each in members) > size:
            raise ValueError("its members overlap, or lie outside it")
        if sum(each.file_size for each in members) > max(ALWAYS_ALLOWED, LARGEST_RATIO * size):
            raise ValueError(
                f"it unpacks to over {ALWAYS_ALLOWED // 2**20} MB and over {LARGEST_RATIO} times "
                f"its size, which is the limit for an archive"
            )
        return {each.filename: each for each in members}


def too_large(what: str) -> ValueError:
    return ValueError(f"{what} is over {MOST_BYTES // 2**20} MB, which is the limit for one run")


def _unpacked(packed: bytes, member: zipfile.ZipInfo) -> bytes:
    """At most a byte more than the member's stated size, which may be false."""
    most = member.file_size + 1
    if member.compress_type == zipfile.ZIP_STORED:
        return packed
    if member.compress_type == zipfile.ZIP_DEFLATED:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most)
    if member.compress_type == _ZSTD:
        # Unlike a decompressor, this goes on through several frames.
        with zstd.ZstdFile(io.BytesIO(packed)) as frames:
            return frames.read(most)
    raise ValueError(f"{member.filename} is compressed by zip method {member.compress_type}")
