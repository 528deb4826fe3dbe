"""A compressed log gives what the plain one does."""

import bz2
import gzip
import json
import os
import shutil
import sys
import threading
import zlib

import pytest
from traffic import body, usage

import ctxwidget
from ctxwidget.cli import main

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKERS = {".gz": gzip.compress, ".zst": zstd.compress}
ROWS = [json.dumps(body(usage(size, 0, 0, 0))).encode() + b"\n" for size in (1, 20, 300)]
packers = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)


@packers
@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz", "log.jsonl.2.zst"])
def test_it_is_known_by_its_content_and_may_be_in_parts(pack, name, write, tmp_path):
    path = write(b"".join(map(pack, ROWS)), name)
    with ctxwidget.follow(path) as followed:
        bills = [followed.billed, ctxwidget.load(path).billed, ctxwidget.load_runs(tmp_path).billed]
    assert [(bill.total, bill.is_complete) for bill in bills] == [(321, True)] * 3


def test_a_plain_file_may_have_a_compressed_ones_name(write):
    assert ctxwidget.load(write(b"".join(ROWS), "log.jsonl.gz")).billed.total == 321


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("keeps_plain", [False, True])
def test_a_session_with_its_subagents(recorded, tmp_path, suffix, keeps_plain, capsys):
    source = recorded / "claude-transcript" / "subagent"
    shutil.copytree(source, tmp_path / "subagent")
    shutil.copy(source.with_suffix(".jsonl"), tmp_path)
    for path in list(tmp_path.rglob("*.json*")):
        path.with_name(path.name + suffix).write_bytes(PACKERS[suffix](path.read_bytes()))
        if not keeps_plain or path.parent == tmp_path:
            path.unlink()
    runs, plain = ctxwidget.load_runs(tmp_path), ctxwidget.load(source.with_suffix(".jsonl"))
    assert (runs.names, runs.errors, runs.billed.total) == (["subagent"], {}, 99_373)
    assert list(runs[0].conversations) == list(plain.conversations)
    assert runs.billed.requests == plain.billed.requests
    assert main([str(tmp_path)]) == 0
    assert "99,373" in capsys.readouterr().out


def test_one_that_is_cut_at_the_end_of_a_line_is_a_gap(write):
    packer = zlib.compressobj(wbits=31)
    bill = ctxwidget.load(write(packer.compress(ROWS[1]) + packer.flush(zlib.Z_SYNC_FLUSH))).billed
    assert (bill.total, bill.is_complete) == (20, False)


def test_a_wrong_checksum_is_refused(write):
    with pytest.raises(ctxwidget.FormatError, match="compressed data is damaged"):
        ctxwidget.load(write(gzip.compress(ROWS[0])[:-8] + bytes(8)))


@packers
def test_a_bomb_is_refused(pack, write):
    with pytest.raises(ctxwidget.FormatError, match="unpacks to over 64 MB and over 500 times"):
        ctxwidget.load(write(pack(b"\n" * 2**22) * 1000))


def test_another_compression_is_named(write, tmp_path):
    path = write(bz2.compress(ROWS[0]), "old.jsonl.bz2")
    assert "compressed with bzip2" in str(ctxwidget.load_runs(tmp_path).errors[path])


@packers
def test_it_may_come_through_a_pipe(pack, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=path.write_bytes, args=(pack(b"".join(ROWS)),))
    writer.start()
    assert ctxwidget.load(path).billed.total == 321
    writer.join()
