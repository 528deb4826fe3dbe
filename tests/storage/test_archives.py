"""An archive that is damaged or past a limit is refused, within a memory cap."""

import struct
import zipfile
import zlib

import pytest
from capped import on_linux, refusal

import ctxwidget
from ctxwidget.storage.archive import zstd

MEGABYTE = 2**20
DEFLATE, ZSTD = 8, 93
HEADER, SAMPLE = b'{"eval": {"task": "t"}, "status": "success"}', b'{"id": 1, "epoch": 1}'
NAME = "samples/1_epoch_1.json"


@pytest.fixture
def archive(tmp_path):
    """Writes a log whose one sample is `packed`, and is said to unpack to `size` bytes."""

    def write(packed, method, size, crc=0, *, padding=0, flags=0, copies=1):
        with zipfile.ZipFile(path := tmp_path / "log.eval", "w") as file:
            file.writestr("header.json", HEADER)
            file.writestr("padding", bytes(padding))
            file.writestr(NAME, packed)
            member = file.getinfo(NAME)
            member.compress_type, member.file_size, member.CRC = method, size, crc
            member.flag_bits |= flags
            file.filelist += [member] * (copies - 1)
        return path

    return write


def two_gigabytes(method):
    if method == ZSTD:
        return zstd.compress(bytes(16 * MEGABYTE)) * 128
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (packer.compress(bytes(16 * MEGABYTE)) + packer.flush(zlib.Z_FULL_FLUSH)) * 128


def with_directory(path, entries, length=0):
    """An archive that is all directory, after a hole of `length` bytes that counts as a part."""
    with path.open("wb") as file:
        file.seek(length)
        file.write(entries)
        file.write(struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, file.tell(), 0, 0))
    return path


@pytest.mark.slow
@on_linux
class TestUnderAMemoryCap:
    @pytest.mark.parametrize("method", [DEFLATE, ZSTD])
    def test_a_bomb(self, method, archive):
        path = archive(two_gigabytes(method), method, 2**31)
        assert "over 64 MB and over 500 times its size" in refusal(path)

    @pytest.mark.parametrize("method", [DEFLATE, ZSTD])
    def test_a_bomb_that_states_a_small_size(self, method, archive):
        assert f"{NAME} is damaged" in refusal(archive(two_gigabytes(method), method, 1000))

    def test_too_large_a_sample(self, archive):
        path = archive(two_gigabytes(ZSTD), ZSTD, 2**31, padding=5 * MEGABYTE)
        assert f"{NAME} is over 512 MB" in refusal(path)

    def test_a_million_members(self, tmp_path):
        path = with_directory(tmp_path / "log.eval", (b"PK\x01\x02" + bytes(42)) * 10**6)
        assert "over 250,000 members" in refusal(path)

    def test_a_directory_of_gigabytes(self, tmp_path):
        assert "64 MB of their names" in refusal(with_directory(tmp_path / "log.eval", b"", 2**31))


def test_a_member_in_several_frames_is_read(archive):
    packed = zstd.compress(SAMPLE[:9]) + zstd.compress(SAMPLE[9:])
    assert ctxwidget.load(archive(packed, ZSTD, len(SAMPLE), zlib.crc32(SAMPLE))).name == "1"


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        (0, {}, "is damaged"),
        (DEFLATE, {}, "is damaged"),
        (ZSTD, {}, "is damaged"),
        (14, {}, "zip method 14"),
        (0, {"flags": 1}, "is encrypted"),
        (0, {"copies": 50}, "members overlap"),
    ],
)
def test_what_cannot_be_read_is_named(method, options, cause, archive):
    data = SAMPLE.ljust(1000)
    with pytest.raises(ctxwidget.FormatError, match=cause):
        ctxwidget.load(archive(data, method, len(data), **options))
