"""The saved file."""

import json
import os
import pickle
import stat
import sys

import pandas as pd
import pytest
from traffic import answer_row, body, fed, feed, figures, prompt_row, reading, stream, usage

import ctxwidget
from ctxwidget import FormatError

on_posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX files")


def test_every_recording_loads_the_same_after_a_save(recorded, tmp_path):
    paths = sorted(recorded.glob("*/*.jsonl"))
    assert len(paths) > 10
    for path in paths:
        monitor = ctxwidget.load(path)
        monitor.save(tmp_path / "saved")
        again = ctxwidget.load(tmp_path / "saved")
        assert (figures(again), again.billed) == (figures(monitor), monitor.billed)
        pd.testing.assert_frame_equal(again.to_frame(), monitor.to_frame())


def test_settings_are_kept(tmp_path):
    prices = {"mine": {"input": 2.0, "output": 10.0}}
    options = {"capacity": 5000, "thresholds": (0.5,), "compacts_at": 4000, "prices": prices}
    options |= {"name": "试验", "params": {"k": 3, "on": True, "rate": 0.5, "note": None}}
    fed(**options).save(tmp_path / "saved")
    again = ctxwidget.load(tmp_path / "saved")
    assert {name: getattr(again, name) for name in options} == options


def test_a_request_in_flight_loads_as_stale_and_feeding_goes_on(tmp_path):
    monitor = fed(stream(100, 20), stream(300, 9)[:2])
    monitor.save(tmp_path / "saved")
    assert reading(monitor) == (301, "updating")
    again = ctxwidget.load(tmp_path / "saved")
    assert reading(again) == (301, "stale")
    assert feed(again, stream(400, 5)).billed.total == 120 + 301 + 405


def test_half_a_surrogate_pair_in_a_name_is_spelled_out(tmp_path):
    fed(body(usage(10, 0, 0, 1), id="a\ud83d"), name="caf\udce9", journal=tmp_path / "saved")
    again = ctxwidget.load(tmp_path / "saved")
    assert (again.name, again.to_frame()["id"][0]) == (r"caf\udce9", r"a\ud83d")
    assert again.billed.total == 11


def test_names_that_differ_only_in_half_a_surrogate_pair_stay_apart(tmp_path):
    monitor = ctxwidget.ContextMonitor()
    for name, tokens in [("caf\udce9", 100), ("caf\udce8", 200)]:
        with monitor.conversation(name):
            monitor.feed(body(usage(tokens, 0, 0, 1), id=name))
    monitor.save(tmp_path / "saved")
    for again in (ctxwidget.load(tmp_path / "saved"), pickle.loads(pickle.dumps(monitor))):
        sizes = {name: each.context.tokens for name, each in again.conversations.items()}
        assert sizes == {r"caf\udce9": 101, r"caf\udce8": 201}


def test_no_text_is_saved(tmp_path):
    blocks = [
        {"type": "thinking", "thinking": "SECRET"},
        {"type": "text", "text": "SECRET"},
        {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "SECRET"}},
    ]
    result = prompt_row([{"tool_use_id": "t", "content": "SECRET"}], cwd="/SECRET")
    rows = [prompt_row("SECRET"), answer_row(usage(9, 0, 0, 1), content=blocks), result]
    fed(rows, answer_row(usage(30, 0, 0, 1))).save(path := tmp_path / "saved")
    assert b"Bash" in path.read_bytes()
    assert b"SECRET" not in path.read_bytes()


@on_posix
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, file_size_limit):
    monitor = fed(body(usage(10, 0, 0, 1)))
    monitor.save(path := tmp_path / "saved")
    feed(monitor, [body(usage(20, 0, 0, 1)) for _ in range(50)])
    with file_size_limit(2000), pytest.raises(OSError, match="too large") as caught:
        monitor.save(path)
    assert caught.value.filename == str(path)
    assert ctxwidget.load(path).billed.total == 11
    assert list(tmp_path.iterdir()) == [path]


@on_posix
def test_a_save_keeps_a_link_and_the_files_permissions(write, tmp_path):
    (target := write(b"old")).chmod(0o600)
    (link := tmp_path / "link").symlink_to(target)
    fed(body(usage(10, 0, 0, 1))).save(link)
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o600)
    assert ctxwidget.load(target).billed.total == 11


@on_posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        fed().save(path)
        assert reader.read().startswith(b'{"ctxwidget":2,')
    assert path.is_fifo()


HEADER = {"ctxwidget": 1, "run": "r", "settings": {}}
MAIN = {"record": "conversation", "seq": 0, "key": "main", "name": "main"}
CHOICE = {"record": "main", "seq": 1, "conversation": "main"}
REQUEST = {"record": "request", "seq": 2, "conversation": "main", "turn": 1, "format": "anthropic"}
REQUEST |= {
    "status": "completed",
    "usage": {"input": 7},
    "reading": {"input": 7},
    "source": "usage",
}
NEXT = REQUEST | {"seq": 3}


def test_a_later_revision_and_a_later_header_replace_the_earlier(write):
    revision = REQUEST | {"usage": {"input": 9}, "reading": {"input": 9}}
    rows = [
        HEADER,
        MAIN,
        CHOICE,
        REQUEST,
        HEADER | {"settings": {"capacity": 18}},
        revision,
        CHOICE,
    ]
    monitor = ctxwidget.load(write(rows))
    assert (monitor.context.fraction, monitor.billed.total, len(monitor.to_frame())) == (0.5, 9, 1)


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (HEADER | {"ctxwidget": 3, "run": {}}, "format version 3; upgrade ctxwidget"),
        (HEADER | {"ctxwidget": None}, "no valid format version"),
        (HEADER | {"run": "other"}, "another run begins here"),
        (HEADER | {"settings": {"capacity": -5}}, "capacity must be"),
        (HEADER | {"settings": {"prices": {"m": {"input": 1e300, "output": 1}}}}, "price"),
        (REQUEST | {"seq": 9}, "record 9 does not follow"),
        (REQUEST | {"seq": -1}, "seq"),
        (REQUEST | {"seq": 1}, "record 1 contradicts"),
        (REQUEST | {"conversation": "other"}, "record 2 contradicts"),
        (NEXT | {"conversation": "other"}, "no conversation 'other'"),
        (NEXT | {"usage": {"input": -1}}, "not a token count"),
        (NEXT | {"usage": {"input": 0.5}}, "usage.input"),
        (NEXT | {"reading": {"input": 10**14}}, "not the size of a prompt"),
        (NEXT | {"reading": {"output": 3}}, "not the size of a prompt"),
        (NEXT | {"updated_at": 1e300}, "updated_at"),
        (NEXT | {"cost": 1e308}, "cost"),
        (NEXT | {"turn": 10**30}, "turn"),
        (NEXT | {"status": "done"}, "status"),
        (NEXT | {"contents": {"ranges": [0, 10**12]}}, "not in its conversation"),
        (NEXT | {"contents": {"ranges": [0]}}, "cut short"),
        (NEXT | {"contents": {"ranges": [], "added": "/w" + "A" * 21 + "="}}, "unknown kind"),
        (MAIN | {"parent": "main"}, "older than its parent"),
        (MAIN | {"seq": 3}, "declared twice"),
        ({"record": "window", "seq": 3, "model": None, "tokens": -1}, "tokens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_tampered_file_is_refused_at_its_line(last, cause, write):
    with pytest.raises(FormatError, match=f"line 5: .*{cause}"):
        ctxwidget.load(write([HEADER, MAIN, CHOICE, REQUEST, last]))


def test_the_largest_counts_add_up(write):
    huge = {"usage": {"input": 10**15}}
    monitor = ctxwidget.load(write([HEADER, MAIN, CHOICE, REQUEST | huge, NEXT | huge]))
    assert monitor.billed.total == monitor.to_frame()["billed"].sum() == 2 * 10**15


def test_a_file_whose_header_is_gone_is_refused(write):
    with pytest.raises(FormatError, match="none of the known formats"):
        ctxwidget.load(write(json.dumps(REQUEST).encode()))
