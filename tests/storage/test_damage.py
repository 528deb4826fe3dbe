"""What may hold usage and cannot be read is a gap, and takes nothing else with it."""

import json
from pathlib import Path

import pytest
from traffic import answer_row, body, fed, stream, usage

import ctxwidget

RECORDED = Path(__file__).parents[2] / "fixtures" / "recorded"


def followed(path):
    with ctxwidget.follow(path) as monitor:
        return monitor


def merged(path):
    return ctxwidget.load_runs(path).merge()


@pytest.fixture(params=[ctxwidget.load, followed, merged])
def read(request):
    def read(path):
        monitor = request.param(path)
        return monitor.billed.total, [(each.kind, each.count) for each in monitor.notices]

    return read


def lines(make):
    return [json.dumps(make(usage(size, 0, 0, 0))).encode() + b"\n" for size in (1, 20, 300)]


@pytest.mark.parametrize("make", [body, answer_row])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_line_that_lost_its_end_is_one_gap(read, write, make, place):
    rows = lines(make)
    whole = rows[place]
    # After these, the next line could be a value of this one.
    ends = [whole.index(mark) + 1 for mark in (b":", b",", b"[") if mark in whole]
    for end in [*ends, 12, len(whole) - 2]:
        rows[place] = whole[:end] + b"\n"
        assert read(write(b"".join(rows))) == ([320, 301, 21][place], [("unread_line", 1)])


@pytest.mark.parametrize("make", [body, answer_row])
def test_a_first_line_that_lost_its_beginning_is_a_gap(write, make):
    first, *rest = lines(make)
    for start in range(1, len(first) - 1, 3):
        bill = ctxwidget.load(write(b"".join([first[start:], *rest]))).billed
        assert (bill.total, bill.is_complete) == (320, False), first[start:]


@pytest.mark.parametrize(
    "line", [b'INFO got {"usage": {"input_tokens": 5}}', b"{'usage': {'input_tokens': 5}}"]
)
def test_counts_in_a_line_that_is_not_json_are_a_gap(read, write, line):
    assert read(write(b"".join(lines(body)) + line)) == (321, [("unread_line", 1)])


def test_half_a_line_is_no_gap_until_following_stops(write):
    first, second, third = lines(body)
    with ctxwidget.follow(write(first + second[:30])) as monitor:
        write(second[30:] + third[:30], mode="ab")
        monitor.refresh()
        assert (monitor.billed.total, monitor.notices) == (21, ())
    assert [each.kind for each in monitor.notices] == ["unread_line"]


@pytest.mark.parametrize("content", [None, b"", b"Killed\n", b'{"hello": 1}\n'])
def test_a_followed_file_that_never_gave_anything_is_a_gap(tmp_path, write, content):
    path = tmp_path / "missing" if content is None else write(content)
    assert [each.kind for each in followed(path).notices] == ["empty_log"]


def test_damage_within_a_saved_file_is_refused(write, saved):
    rows = saved(fed(stream(100, 5), stream(200, 5))).splitlines(keepends=True)
    rows[2] = rows[2][:20] + b"\n"
    with pytest.raises(ctxwidget.FormatError, match="line 3: it is not valid JSON"):
        ctxwidget.load(write(b"".join(rows)))


@pytest.mark.parametrize("harness", ["claude-stream", "claude-transcript"])
def test_totals_close_the_gap_of_a_line_before_them(read, write, harness):
    rows = (RECORDED / harness / "multi-step.jsonl").read_bytes().splitlines(keepends=True)
    at = [json.loads(row)["type"] for row in rows].index("user")
    rows[at] = rows[at][:25] + b"\n"
    assert read(write(b"".join(rows))) == (59_249, [("unread_context", 1)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(RECORDED.glob("c*/*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_whichever_line_is_damaged_a_complete_bill_is_the_whole_bill(path, write):
    rows = path.read_bytes().splitlines(keepends=True)
    whole = ctxwidget.load(write(b"".join(rows))).billed.total
    for at, row in enumerate(rows if len(rows) > 1 else ()):
        bill = ctxwidget.load(
            write(b"".join([*rows[:at], row[:9] + b"\n", *rows[at + 1 :]]))
        ).billed
        assert bill.total == whole or not bill.is_complete, f"line {at + 1}"
