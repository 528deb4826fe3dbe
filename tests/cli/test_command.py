import csv
import io
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from runs.sweeps import response, run, sweep, write_lines
from traffic import answer_row, body, prompt_row, usage

import ctxwidget
from ctxwidget.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder whose logs/ has peaks of 1,000 and 3,000."""
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "logs" / "a.jsonl", [response(990)])
    write_lines(tmp_path / "logs" / "b.jsonl", [response(1990), response(2990, read=2000)])
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_a_folder_is_a_table(command):
    status, out, err = command("logs")
    assert (status, err) == (0, "")
    assert [line.split()[:5] for line in out.splitlines()] == [
        ["2", "runs:", "6,000", "tokens", "in"],
        ["Run", "Requests", "Peak", "context", "Final"],
        ["a", "1", "1,000", "1,000", "1,000"],
        ["b", "2", "3,000", "3,000", "5,000"],
    ]
    assert command("summary logs/*.jsonl")[1] == out
    assert command("logs --locale zh-CN")[1].startswith("2 次运行")


def test_one_log_is_a_gauge(command):
    gauge, peak, *_ = command("logs/b.jsonl --capacity 10k")[1].splitlines()
    assert gauge.startswith("Context: 3,000 / 10,000 [######..............] 30%")
    assert peak == "Peak context: 3,000"


def test_json_has_the_columns_of_the_tables(command):
    runs = ctxwidget.load_runs("logs")
    first, second = json.loads(command("--json logs")[1])
    assert list(first) == list(runs.summary())
    assert (second["billed"], second["cache_read"], second["started_at"]) == (5000, 2000, None)
    requests = json.loads(command("logs --json --requests")[1])
    assert list(requests[0]) == list(runs.to_frame())
    assert [each["context"] for each in requests] == [1000, 2000, 3000]


def test_csv_cells_stay_text(command):
    params = {"=head": " +1", "minus": -1, "at": "@a", "text": '二, "b"\nc'}
    run(90, name="=1+1", params=params).save("saved.jsonl")
    (row,) = csv.DictReader(io.StringIO(command("saved.jsonl --csv")[1], newline=""))
    assert list(row.items())[:5] == [
        ("run", "'=1+1"),
        ("'=head", "' +1"),
        ("minus", "-1"),
        ("at", "'@a"),
        ("text", '二, "b"\nc'),
    ]
    assert (row["peak_context"], row["started_at"][-6:]) == ("100", "+00:00")


def test_a_name_cannot_steer_the_terminal(command):
    run(90, name="a\x1b[2J\nb").save("logs/c.jsonl")
    assert "a\\x1b[2J\\nb  " in command("logs")[1]
    assert "a\\x1b[2J\\nb:" in command("check logs --max-context 1")[1]


def test_a_bad_file_is_one_line_and_the_rest_are_shown(command):
    write_lines(Path("logs/bad.jsonl"), [{}])
    status, out, err = command("logs --json")
    assert (status, len(json.loads(out)), err.count("\n")) == (2, 2, 1)
    assert err.startswith(f"ctxwidget: {Path('logs/bad.jsonl')}")
    status, out, _ = command("check logs --max-context 1m")
    assert (status, "within the limits" in out) == (2, False)


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ("--max-context 3k", 0),
        ("--max-context 2,999", 1),
        ("--max-fraction 1.5%", 0),
        ("--max-fraction 0.5 --capacity 5000", 1),
        ("--max-billed 0.005M", 0),
        ("--max-billed 4999", 1),
        ("--max-cost $1", 0),
        ("--max-cost .001", 1),
        ("--min-cache-share 10%", 1),
        ("--max-compactions 0 --max-requests 2", 0),
        ("--max-requests 1", 1),
    ],
)
def test_check_exits_with_the_verdict(command, limits, status):
    result, out, err = command(f"check logs {limits}")
    assert (result, err) == (status, "")
    assert (" at request " in out) if status else (out == "2 runs are within the limits.\n")


def test_check_fails_on_what_is_unknown(command):
    write_lines(Path("logs/a.jsonl"), [body(None)])
    status, out, _ = command("check logs --max-context 1m")
    assert (status, "not fully measured" in out) == (1, True)


def test_check_passes_a_gap_that_is_allowed_and_still_shows_it(command):
    write_lines(Path("logs/a.jsonl"), [response(10), body(None), response(10)])
    assert "--allow no_usage" in command("check logs --max-billed 1m")[1]
    assert command("check logs --max-billed 1m --allow hook")[0] == 1
    for allow in ("--allow hook,no_usage", "--allow no_usage --allow hook"):
        status, out, err = command(f"check logs --max-billed 1m {allow}")
        assert (status, out) == (0, "2 runs are within the limits.\n")
        assert err.startswith("ctxwidget: a: Re")
    update = "check logs --baseline base.json --update-baseline"
    assert (command(update)[0], Path("base.json").exists()) == (1, False)
    assert command(f"{update} --allow no_usage")[0] == 0
    assert command("check logs --baseline base.json")[0] == 1
    assert command("check logs --baseline base.json --allow no_usage")[0] == 0


def test_no_baseline_is_written_beside_a_file_that_cannot_be_read(command):
    write_lines(Path("logs/bad.jsonl"), [{}])
    assert command("check logs --baseline base.json --update-baseline")[0] == 2
    assert not Path("base.json").exists()


def test_a_file_that_cannot_be_read_may_be_allowed_and_is_still_named(command):
    write_lines(Path("logs/bad.jsonl"), [{}])
    status, out, err = command("check logs --max-context 3k --allow empty_log")
    assert (status, out, "bad.jsonl" in err) == (0, "2 runs are within the limits.\n", True)
    assert command("check logs --max-context 2k --allow empty_log")[0] == 1
    assert command("check logs lgos --max-context 3k --allow empty_log")[0] == 2
    assert command("check logs/bad.jsonl --max-context 3k --allow empty_log")[0] == 2


def test_check_needs_the_window_of_a_transcript(command):
    write_lines(Path("session.jsonl"), [prompt_row(), answer_row(usage(900, out=100))])
    status, out, _ = command("check session.jsonl --max-fraction 50%")
    assert (status, "only a guess" in out, "--capacity" in out) == (1, True, True)
    assert command("check session.jsonl --max-fraction 50% --capacity 2000")[0] == 0
    assert command("check session.jsonl --max-fraction 50% --capacity 1999")[0] == 1


@pytest.mark.parametrize(
    "line", ["logs --json", "logs --csv", "logs --csv --requests", "report logs"]
)
def test_notices_go_beside_output_that_is_not_for_reading(command, line, monkeypatch):
    monkeypatch.setenv("CTXWIDGET_HIDE", "1")
    assert command(line)[2] == ""
    write_lines(Path("logs/a.jsonl"), [response(10), body(None)])
    (notice,) = ctxwidget.load("logs/a.jsonl").notices
    assert command(line)[::2] == (0, f"ctxwidget: a: {notice.message}\n")


def test_exports_hold_no_escapes(command, monkeypatch):
    name = "a\x1b[2J\x9b2J\rb\nc"
    run(90, name=name).save("saved.jsonl")
    out = command("saved.jsonl --json")[1]
    assert (json.loads(out)[0]["run"], "\x9b" in out) == (name, False)
    assert '"a\\x1b[2J\\x9b2J\\rb\nc",' in command("saved.jsonl --csv")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "a\\x1b[2J\\x9b2J\\rb\\nc," in command("saved.jsonl --csv")[1]


def test_check_against_a_baseline_kept_among_the_logs(command):
    check = "check logs --baseline logs/base.json"
    assert command(f"{check} --update-baseline")[0] == command(check)[0] == 0
    write_lines(Path("logs/a.jsonl"), [response(1090)])
    assert command(check)[0] == 1
    assert command(f"{check} --tolerance 10%")[0] == 0


def test_reports(command):
    assert command("report logs") == (0, "Wrote ctxwidget-report.html\n", "")
    assert "<title>Runs compared</title>" in Path("ctxwidget-report.html").read_text("utf-8")
    assert command("report logs/a.jsonl -o one.html --locale zh-CN")[0] == 0
    assert '<html lang="zh-CN">' in Path("one.html").read_text("utf-8")


def test_a_report_of_one_run_names_unread_files_and_a_wrong_grouping(command):
    status, _, err = command("report logs/a.jsonl --group-by sede")
    assert (status, "no run has the parameter 'sede'" in err) == (2, True)
    for name in ("b", "c"):
        write_lines(Path(f"logs/{name}.jsonl"), [{"hello": 1}])
    assert command("report logs")[0] == 2
    assert "2 files could not be read" in Path("ctxwidget-report.html").read_text("utf-8")


def test_the_course_is_copied(command):
    status, out, _ = command("course lessons --solutions")
    lessons = {each.name for each in Path("lessons").glob("*.ipynb")}
    assert (status, "lessons" in out) == (0, True)
    assert lessons == {each.name for each in Path("lessons/solutions").iterdir()} != set()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gone.jsonl", "gone.jsonl: No such file"),
        ("summary", "required: PATH"),
        ("logs --json --csv", "not allowed with"),
        ("logs --requests", "needs --json or --csv"),
        ("logs --capacity 0", "capacity must be"),
        ("check logs", "needs a limit"),
        ("check logs --max-cost 1 --allow no-usage", "cannot allow 'no-usage'; the kinds are "),
        ("check logs --max-context 1,5k", "'1,5k' is not a count"),
        ("check logs --max-context 0.8", "'0.8' is not a count"),
        ("check logs --max-fraction 80", "'80' is not a share"),
        ("check logs --max-cost nan", "'nan' is not an amount"),
        ("check logs --baseline base.json", "--update-baseline"),
        ("check logs --baseline logs/a.jsonl", "not a baseline"),
        ("check logs --update-baseline", "need --baseline"),
        ("report logs -o logs/a.jsonl", "not overwritten"),
        ("report logs -o gone/report.html", "No such file"),
        ("report logs --group-by size", "no run has the parameter 'size'"),
        ("course logs/a.jsonl", "is a file"),
    ],
)
def test_an_error_is_one_line(command, line, cause):
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_help_and_version(command):
    assert "COMMAND" in command("")[1]
    assert command("--version") == (0, f"ctxwidget {ctxwidget.__version__}\n", "")


@pytest.mark.slow
def test_the_script_prints_to_a_terminal_that_lacks_the_letters(tmp_path):
    ctxwidget.ContextMonitor(name="二").save(tmp_path / "a.jsonl")
    run(90).save(tmp_path / "b.jsonl")
    script = Path(sysconfig.get_path("scripts"), "ctxwidget")
    out = subprocess.check_output(
        [script, tmp_path], env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert b"\\u4e8c" in out


@pytest.mark.slow
def test_the_module_stops_quietly_when_its_reader_has_gone(tmp_path):
    sweep(1, requests=2000)[0].save(tmp_path / "a.jsonl")
    line = [sys.executable, "-m", "ctxwidget", tmp_path, "--csv", "--requests"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
