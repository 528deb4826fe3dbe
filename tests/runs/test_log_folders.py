"""Logs as they lie in real folders: copied, rotated, cut, damaged, and beside other files."""

import gzip
import json

import pytest

import ctxwidget
from ctxwidget.cli import main
from ctxwidget.testing import BudgetError, assert_baseline, assert_budget


def write(path, *rows):
    data = b"".join(r if isinstance(r, bytes) else json.dumps(r).encode() + b"\n" for r in rows)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def message(number, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 1}
    return {"type": "message", "id": f"m{number}", "model": "claude-haiku-4-5", "usage": usage}


def said(number, tokens):
    row = {"type": "assistant", "session_id": "s", "uuid": f"u{number}"}
    return row | {"message": message(number, tokens)}


def logged(number, tokens, session="s"):
    row = {"type": "assistant", "sessionId": session, "uuid": f"u{number}"}
    return row | {"requestSessionId": "s", "message": message(number, tokens)}


def result(tokens, output):
    table = {"claude-haiku-4-5": {"inputTokens": tokens, "outputTokens": output}}
    return {"type": "result", "session_id": "s", "uuid": "end", "modelUsage": table}


def kinds(monitor):
    return [each.kind for each in monitor.notices]


INIT = {"type": "system", "subtype": "init", "session_id": "s", "uuid": "init"}


@pytest.mark.parametrize("limit", [{"max_billed": 500}, {"max_requests": 2}])
@pytest.mark.parametrize("copy", ["a.jsonl", "z.jsonl"])
def test_a_partial_copy_does_not_relax_a_limit(tmp_path, limit, copy):
    rows = [logged(1, 100), logged(2, 200), logged(3, 300)]
    write(tmp_path / "whole.jsonl", *rows)
    write(tmp_path / copy, *rows[:2])
    with pytest.raises(BudgetError, match="whole"):
        assert_budget(tmp_path, **limit)
    assert ctxwidget.load_runs(tmp_path).billed.total == 603


def test_a_fork_is_not_held_to_what_it_inherited(tmp_path):
    write(tmp_path / "origin.jsonl", logged(1, 400))
    own = logged(2, 450, "f") | {"requestSessionId": "f"}
    write(tmp_path / "fork.jsonl", logged(1, 400, "f"), own)
    assert_budget(tmp_path, max_billed=451)
    with pytest.raises(BudgetError):
        assert_budget(tmp_path, max_billed=450)


@pytest.mark.parametrize(
    "names",
    [
        ("r.jsonl.10.gz", "r.jsonl.2", "r.jsonl"),
        ("r.jsonl-20260301", "r.jsonl-20260302", "r.jsonl-20260303"),
    ],
)
def test_rotated_pieces_are_one_run(tmp_path, names):
    whole = write(tmp_path / ".whole", said(1, 100), said(2, 200), result(300, 50)).read_bytes()
    for name, part in zip(names, (whole[:90], whole[90:250], whole[250:]), strict=True):
        write(tmp_path / name, part)
    (run,) = ctxwidget.load_runs(tmp_path)
    assert (run.billed.total, run.context.prompt, kinds(run)) == (350, 200, [])


def test_saved_runs_with_rotated_names_stay_apart(tmp_path):
    for number, name in enumerate(["j.jsonl.1", "j.jsonl"]):
        ctxwidget.load(write(tmp_path / ".log", message(number, 9))).save(tmp_path / name)
    assert [each.billed.total for each in ctxwidget.load_runs(tmp_path)] == [10, 10]


def test_a_stream_without_its_result_is_a_gap_until_that_comes(tmp_path):
    path = write(tmp_path / "cut.jsonl", INIT, said(1, 100))
    with ctxwidget.follow(path) as followed:
        assert kinds(followed) == []
    monitor = ctxwidget.load(path)
    assert kinds(monitor) == kinds(followed) == ["no_result"]
    assert (monitor.billed.is_complete, monitor.turn.is_complete) == (False, False)
    monitor.feed(result(100, 70))
    assert (monitor.billed.total, kinds(monitor), monitor.turn.is_complete) == (170, [], True)


def test_totals_settle_the_bill_of_a_damaged_line_and_not_the_peak(tmp_path):
    torn = json.dumps(said(2, 900)).encode()[:60] + b"\n"
    monitor = ctxwidget.load(write(tmp_path / "d.jsonl", INIT, said(1, 100), torn, result(1000, 2)))
    assert_budget(monitor, max_billed=1002)
    with pytest.raises(BudgetError, match=r"d\.jsonl:3"):
        assert_budget(monitor, max_context=500)
    assert_budget(monitor, max_context=500, allow="unread_line")


@pytest.mark.parametrize("rest", [(), (b"\n",), (message(2, 5),)])
def test_zeros_in_place_of_lines_are_a_gap(tmp_path, rest):
    path = write(tmp_path / "z.jsonl", message(1, 9), bytes(300), *rest)
    assert kinds(ctxwidget.load(path)) == ["unread_line"]


def test_a_journal_that_ends_in_zeros_goes_on_with_a_gap(tmp_path):
    path = tmp_path / "j.jsonl"
    ctxwidget.load(write(tmp_path / "log", message(1, 9))).save(path)
    write(path, path.read_bytes(), bytes(300))
    for monitor in ctxwidget.load(path), ctxwidget.ContextMonitor(journal=path):
        assert (monitor.billed.total, kinds(monitor)) == (10, ["unread_line"])


def test_an_unreadable_log_stays_a_gap_in_copies_and_exports(tmp_path, capsys):
    write(tmp_path / "a.jsonl", message(1, 9))
    write(tmp_path / "b.jsonl", b"\x1f\x8b not gzip at all")
    runs = ctxwidget.load_runs(tmp_path)
    assert kinds(runs[:]) == kinds(ctxwidget.Runs(runs)) == ["empty_log"]
    main([str(tmp_path), "--json"])
    rows = json.loads(capsys.readouterr().out)
    assert [(each["billed"], each["is_complete"]) for each in rows] == [(10, True), (None, False)]


@pytest.mark.parametrize("name", ["t.jsonl", "t.jsonl.gz", "t.html"])
def test_a_log_is_not_overwritten(tmp_path, name):
    path = write(tmp_path / name, logged(1, 100))
    before, monitor = path.read_bytes(), ctxwidget.load(path)
    for replace in monitor.save, monitor.to_html, ctxwidget.Runs([monitor]).to_html:
        with pytest.raises(ctxwidget.FormatError, match="not overwritten"):
            replace(path)
    assert path.read_bytes() == before
    for _ in range(2):
        monitor.save(tmp_path / "saved")
        monitor.to_html(tmp_path / "report")
    with pytest.raises(ctxwidget.FormatError, match="not overwritten"):
        monitor.to_html(tmp_path / "saved")


def test_a_codex_exec_log_that_repeats_itself_is_billed_once(tmp_path):
    def turn(tokens):
        usage = {"input_tokens": tokens, "output_tokens": 5}
        opening = [{"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}]
        return [*opening, {"type": "turn.completed", "usage": usage}]

    rows = (turn(100) + turn(250)) * 2 + turn(450)
    monitor = ctxwidget.load(write(tmp_path / "x.jsonl", *rows))
    assert (monitor.billed.total, monitor.turn.total, kinds(monitor)) == (455, 200, [])


def test_copies_of_a_stream_share_a_subagents_last_request(tmp_path):
    task = {"type": "system", "subtype": "task_started", "session_id": "s"}
    task |= {"tool_use_id": "call", "task_type": "local_agent"}
    back = {"type": "user", "session_id": "s", "message": {"content": [{"tool_use_id": "call"}]}}
    back["tool_use_result"] = {"usage": {"input_tokens": 40, "output_tokens": 1}}
    for name in "a.jsonl", "b.jsonl":
        write(tmp_path / name, INIT, said(1, 100), task, back, result(140, 2))
    bill = ctxwidget.load_runs(tmp_path).billed
    assert (bill.requests, bill.total) == (2, 142)


def test_ctxwidgets_own_files_are_no_logs(tmp_path, capsys):
    write(tmp_path / "a.jsonl", message(1, 9))
    assert_baseline(tmp_path, tmp_path / "baseline.json", update=True)
    ctxwidget.load_runs(tmp_path).to_html(tmp_path / "report.html")
    main([str(tmp_path), "--json"])
    (tmp_path / "table.json").write_text(capsys.readouterr().out)
    for source in tmp_path, tmp_path / "*":
        runs = ctxwidget.load_runs(source)
        assert (runs.names, runs.errors) == (["a"], {})


def test_another_programs_chat_log_is_refused_and_is_a_gap(tmp_path):
    rows = [{"type": "user", "content": "Hi"}, {"type": "gemini", "tokens": {"input": 70}}]
    with pytest.raises(ctxwidget.FormatError, match="none of the known formats"):
        ctxwidget.load(write(tmp_path / "g.jsonl", *rows))
    assert kinds(ctxwidget.load_runs(tmp_path)) == ["empty_log"]
