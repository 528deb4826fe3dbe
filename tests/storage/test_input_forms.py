"""A file as people really save it gives the figures of the clean one."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from traffic import answer_row, body, prompt_row, reading, stream, usage

import ctxwidget
from ctxwidget import FormatError


@pytest.fixture(params=["claude-stream", "claude-transcript", "anthropic", "saved"])
def rows(request, recorded, tmp_path):
    """One turn, in each kind of reader: a context of 21,694 and a bill of 59,249."""
    harness = "claude-transcript" if request.param == "claude-transcript" else "claude-stream"
    path = recorded / harness / "multi-step.jsonl"
    if request.param == "saved":
        ctxwidget.load(path).save(path := tmp_path / "saved")
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    if request.param == "anthropic":
        return [row["event"] for row in rows if row["type"] == "stream_event"]
    return rows


def assert_whole(path):
    monitor = ctxwidget.load(path)
    assert (*reading(monitor), monitor.billed.total) == (21_694, "measured", 59_249)
    assert monitor.notices == ()


def lines(rows, end="\n", **options):
    return "".join(json.dumps(row, **options) + end for row in rows)


def events(rows, **options):
    data = (json.dumps(row, **options).replace("\n", "\ndata: ") for row in rows)
    return ": opened\nretry: 500\n\n" + "".join(f"event: e\nid: 1\ndata: {d}\n\n" for d in data)


LAYOUTS = {
    "JSON Lines": lines,
    "CRLF": lambda rows: lines(rows, "\r\n"),
    "CR": lambda rows: lines(rows, "\r"),
    "blank lines": lambda rows: "\n\n" + lines(rows, "\n \t\n\n"),
    "no last line break": lambda rows: lines(rows).rstrip(),
    "no line break at all": lambda rows: lines(rows, ""),
    "an array on one line": json.dumps,
    "a pretty array": lambda rows: json.dumps(rows, indent=2),
    "an array with no indent": lambda rows: json.dumps(rows, indent=0),
    "an array with a row a line": lambda rows: "[" + ",\n".join(map(json.dumps, rows)) + "]",
    "an array with commas apart": lambda rows: (
        "[" + "\n,\r\n".join(json.dumps(row, indent=2) for row in rows) + "\n]"
    ),
    "pretty objects": lambda rows: lines(rows, indent="\t"),
    "server-sent events": events,
    "events with data on several lines": lambda rows: events(rows, indent=1),
    "files with byte-order marks, joined": lambda rows: lines(rows, "\n\ufeff"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_changes_nothing(rows, layout, write, warnings):
    assert_whole(write(LAYOUTS[layout](rows).encode()))
    assert warnings() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_an_encoding_changes_nothing(rows, encoding, write, warnings):
    rows = [row | {"note": "Zoë", "uuid": f"é{number}"} for number, row in enumerate(rows)]
    assert_whole(write(lines(rows, "\r\n", ensure_ascii=False).encode(encoding)))
    assert warnings() == []


STDERR = [
    "(node:42) Warning: the socket's {timeout} was reset",
    "[WARN] retrying",
    "[12:00:01] ready",
    "2026-03-01 10:00:00 ERROR stream closed",
    'API Error: 529 {"type":"error","error":{"type":"overloaded_error"}}',
    "\x1b[31mKilled\x1b[0m",
    "\0\0\0\0",
]


@pytest.mark.parametrize("layout", ["JSON Lines", "a pretty array", "server-sent events"])
def test_stderr_on_any_line_is_skipped_with_one_warning(rows, layout, write, warnings):
    clean = LAYOUTS[layout](rows).splitlines()
    noisy = [f"{STDERR[at % len(STDERR)]}\n{line}\n" for at, line in enumerate(clean)]
    path = write("".join([*noisy, "Killed"]).encode())
    assert_whole(path)
    assert warnings() == [f"{path}: skipped line 1 and {len(clean):,} more, which are not JSON"]


@pytest.mark.parametrize("stray", ["{ code: 'EPIPE' }", "{'retry': 1}", "{", "}", "42", "[1, 2]"])
def test_stderr_that_looks_a_little_like_json_is_skipped(rows, stray, write, warnings):
    path = write(f"{lines(rows[:2])}{stray}\n{lines(rows[2:])}".encode())
    assert_whole(path)
    assert warnings() == [f"{path}: skipped line 3, which is not JSON"]


def test_objects_that_no_format_knows_are_passed_over(rows, write):
    log_line = {"level": "warn", "message": "slow", "timestamp": 12, "id": 7}
    unknown = {"type": "from-the-future", "message": [1], "uuid": None}
    assert_whole(write([log_line, *rows[:3], log_line, unknown, *rows[3:], unknown]))


def test_half_a_surrogate_pair_and_nan_outside_the_counts_do_no_harm(rows, write):
    assert_whole(write([row | {"cut": "\ud83d", "logprob": float("-inf")} for row in rows]))


FIRST, SECOND = (json.dumps(answer_row(usage(size, 0, 0, 5))) + "\n" for size in (100, 200))
ONE_FILE = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("after", ["", "\n", "\nKilled\n"])
@pytest.mark.slow
def test_a_last_line_cut_anywhere_is_skipped(after, write, warnings):
    for length in range(1, len(SECOND) - 1):
        path = write((FIRST + SECOND[:length] + after).encode())
        assert ctxwidget.load(path).billed.total == 105
    cut_off = f"{path}: skipped the end, from line 2, which is cut off"
    assert warnings().count(cut_off) == len(SECOND) - 2


@pytest.mark.slow
def test_a_first_line_cut_anywhere_is_skipped(write, warnings):
    for start in range(1, len(FIRST) - 1):
        path = write((FIRST[start:] + SECOND).encode())
        assert ctxwidget.load(path).billed.total == 205
    assert set(warnings()) == {f"{path}: skipped line 1, which is not JSON"}


def test_a_pretty_array_that_is_cut_off_keeps_its_whole_objects(write):
    text = json.dumps([*stream(100, 5), *stream(200, 7)], indent=2)
    monitor = ctxwidget.load(write(text[: text.rindex('"output_tokens": 7')].encode()))
    assert reading(monitor) == (201, "stale")


@ONE_FILE
@given(text=st.text(alphabet='{}[]",:\\\n a', max_size=12), indent=st.sampled_from([None, 1]))
@pytest.mark.slow
def test_braces_and_quotes_in_text_do_not_end_an_object(write, text, indent):
    rows = [prompt_row(text), answer_row(usage(9, 0, 0, 1), content=[{"text": text}])]
    assert ctxwidget.load(write(json.dumps(rows, indent=indent).encode())).context.tokens == 10


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=path.write_text, args=(FIRST + SECOND,))
    writer.start()
    assert ctxwidget.load(path).billed.total == 310
    writer.join()


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", None, "it is empty"),
        ("tokens,model\n12,claude\n", None, "it holds no JSON object"),
        ("[]", None, "it holds no JSON object"),
        ('{"name": "left-pad"}', None, "it is in none of the known formats (anthropic, "),
        (FIRST[:50], 1, "it is not valid JSON (the object that begins here has no end)"),
        ('{"type": oops}\n', 1, "it is not valid JSON (Expecting value)"),
        (repr(json.loads(FIRST)), 1, "it is a Python value as `print` shows it"),
        ("Message(id='m', usage=Usage(input_tokens=9))", 1, "it is a Python value"),
        ('\n{\n"type": "message",\n\n"usage": 1 2\n}', 5, "it is not valid JSON (Expecting ','"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(content, line, cause, write):
    path = write(content.encode())
    with pytest.raises(FormatError) as caught:
        ctxwidget.load(path)
    assert (caught.value.path, caught.value.line) == (path, line)
    assert str(caught.value).startswith(f"{path}{f', line {line}' if line else ''}: {cause}")


def test_a_missing_file_and_a_folder_are_os_errors(tmp_path):
    with pytest.raises(FileNotFoundError):
        ctxwidget.load(tmp_path / "missing")
    with pytest.raises(IsADirectoryError, match="use load_runs"):
        ctxwidget.load(tmp_path)


@pytest.mark.parametrize("count", [-1, 1.5, 10**12, 1e300, float("nan"), "many", True, [1]])
@pytest.mark.parametrize("make", [body, answer_row])
def test_a_bad_count_is_refused_by_line_and_field(count, make, write):
    path = write([*(make(usage(10, 0, 0, 1)) for _ in range(700)), make(usage(count, 0, 0, 1))])
    with pytest.raises(FormatError, match=r"line 701: .*input_tokens"):
        ctxwidget.load(path)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_an_unknown_object_with_usage_is_a_notice_wherever_it_stands(place, tmp_path):
    rows = [{"type": "message", "usage": {"input_tokens": 30, "output_tokens": 3}}] * 2
    rows.insert(place, {"type": "Reply", "usage": {"input_tokens": 500, "output_tokens": 5}})
    path = tmp_path / "log.jsonl"
    path.write_text("\n".join(map(json.dumps, [{"title": "Tuesday's run"}, *rows])))
    monitor = ctxwidget.load(path)

    assert (monitor.billed.total, monitor.billed.is_complete) == (66, False)
    assert [(each.kind, each.count) for each in monitor.notices] == [("unread_event", 1)]


def test_a_subagents_empty_file_is_a_notice_unless_totals_cover_it(tmp_path):
    recorded = Path(__file__).parents[2] / "fixtures/recorded/claude-transcript"
    session = shutil.copy(recorded / "subagent.jsonl", tmp_path)
    shutil.copytree(recorded / "subagent", tmp_path / "subagent")
    assert ctxwidget.load(session).notices == ()

    (file,) = tmp_path.rglob("agent-*.jsonl")
    file.write_text("")
    assert (ctxwidget.load(session).notices, ctxwidget.load(session).billed.total) == ((), 99_373)

    rows = Path(session).read_bytes().splitlines(keepends=True)
    Path(session).write_bytes(b"".join(row for row in rows if b'"cost-state"' not in row))
    (notice,) = ctxwidget.load(session).notices

    assert notice.kind == "empty_log"
    assert file.name in notice.message
