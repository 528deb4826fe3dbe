"""`follow_runs`, as files appear, grow, are rewritten and go."""

import gc
import json
import logging
import os
import pickle
import shutil
import sqlite3
import threading
import time
import weakref
from contextlib import closing
from pathlib import Path

import pytest
from runs.sweeps import RECORDED, response, write_lines

import ctxwidget
from ctxwidget import formats
from ctxwidget.readers import registry
from ctxwidget.runs.following import followed_log, follower
from ctxwidget.storage.lines import Lines
from ctxwidget.storage.polling import Poller
from ctxwidget.testing import BudgetError, assert_budget

TRANSCRIPTS = RECORDED / "claude-transcript"


def bills(runs):
    return {name: runs[name].billed.total for name in runs.names}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def look(runs):
    """What the thread does."""
    return runs._follower._look()


@pytest.fixture
def no_thread(monkeypatch):
    monkeypatch.setattr(Poller, "start", lambda _: None)


@pytest.fixture
def reads(monkeypatch, no_thread):
    """Registers a reader of databases, and gives the names of the files that it has read."""
    monkeypatch.setattr(registry, "_readers", list(registry.readers()))
    names = []

    @formats.register
    class Sweeps(formats.Reader):
        format = "sweep"

        @classmethod
        def recognises(cls, path):
            return path.suffix == ".sweep"

        def read(self, path):
            names.append(path.name)
            scores = path.with_name("scores.txt")
            params = {"score": float(scores.read_text())} if scores.exists() else {}
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
                for run, prompt in database.execute("select * from calls").fetchall():
                    event = response(prompt) | {"id": f"{run}-{prompt}"}
                    yield formats.LoggedRun([event], name=run, params=params)

    return names


def open_sweep(path, *calls):
    path.parent.mkdir(exist_ok=True)
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("pragma journal_mode = wal")
    database.execute("create table calls (run, prompt)")
    database.executemany("insert into calls values (?, ?)", calls)
    return closing(database)


def test_files_appear_grow_and_go_in_a_folder_that_was_not_there(tmp_path):
    folder = tmp_path / "not" / "yet"
    with ctxwidget.follow_runs(folder) as runs:
        assert (len(runs), runs.errors) == (0, {})
        assert f"Waiting for {folder}, which does not exist" in repr(runs)
        write_lines(folder / "b.jsonl", [response(100)])
        runs.refresh()
        assert (bills(runs), "Waiting" in repr(runs)) == ({"b": 110}, False)
        write_lines(folder / "a.jsonl", [response(20), response(30)])
        write_lines(folder / "b.jsonl", [response(100), response(200)])
        runs.refresh()
        assert list(bills(runs).items()) == [("a", 70), ("b", 320)]
        (folder / "a.jsonl").unlink()
        runs.refresh()
        assert (bills(runs), runs.billed.total) == ({"b": 320}, 320)
        shutil.rmtree(folder)
        runs.refresh()
        assert (len(runs), "Waiting" in repr(runs)) == (0, True)


@pytest.mark.parametrize("is_there", [False, True])
def test_a_folder_that_never_got_a_log_is_an_error_at_the_end(tmp_path, caplog, is_there):
    folder = tmp_path if is_there else tmp_path / "typo"
    with ctxwidget.follow_runs(folder) as runs:
        assert (runs.errors, caplog.text) == ({}, "")
    assert isinstance(runs.errors[folder], FileNotFoundError)
    assert str(folder) in caplog.text


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(NotADirectoryError, match="give the one it is in"):
        ctxwidget.follow_runs(write_lines(tmp_path / "a.jsonl", [response(1)]))
    with pytest.raises(ValueError, match="no glob"):
        ctxwidget.follow_runs(tmp_path / "*.jsonl")
    with pytest.raises(ValueError, match="processes"):
        ctxwidget.follow_runs(tmp_path, processes=0)


@pytest.mark.parametrize("cut_after", ["", "[", '"usage": {', "\n }", "\n },"])
def test_a_half_rewritten_file_keeps_its_last_good_reading(tmp_path, no_thread, caplog, cut_after):
    path, rows = tmp_path / "a.json", [response(100), response(200), response(300)]
    path.write_text(json.dumps(rows[:2], indent=1))
    whole = json.dumps(rows, indent=1)
    with ctxwidget.follow_runs(tmp_path) as runs:
        path.write_text(whole[: whole.index(cut_after) + len(cut_after)])
        look(runs)
        assert (bills(runs), list(runs.errors)) == ({"a": 320}, [path])
        assert not runs.billed.is_complete
        path.write_text(whole)
    assert (bills(runs), runs.errors, runs.billed.is_complete) == ({"a": 630}, {}, True)
    assert caplog.text == ""


def test_a_file_that_stays_broken_is_warned_of_once(tmp_path, no_thread, caplog, monkeypatch):
    path = write_lines(tmp_path / "a.jsonl", [response(100)])
    with ctxwidget.follow_runs(tmp_path) as runs:
        path.write_text("")
        monkeypatch.setattr(followed_log, "PATIENCE_SECONDS", 0)
        look(runs)
        assert caplog.messages == [f"ctxwidget keeps its last good reading of {path}: it is empty"]
        look(runs)
    assert (bills(runs), len(caplog.messages)) == ({"a": 110}, 1)


def test_a_log_that_is_replaced_by_a_shorter_one_or_by_no_log(tmp_path):
    path = write_lines(tmp_path / "a.json", [response(100), response(200)])
    with ctxwidget.follow_runs(tmp_path) as runs:
        write_lines(tmp_path / ".draft", [response(5)]).replace(path)
        runs.refresh()
        assert (bills(runs), runs.errors) == ({"a": 15}, {})
        path.write_text('{"name": "a package"}')
    assert (len(runs), list(runs.errors), runs.billed.is_complete) == (0, [path], True)


def test_only_the_log_that_changed_is_read(tmp_path, reads):
    with (
        open_sweep(tmp_path / "x" / "one.sweep", ("a", 100), ("b", 200)) as database,
        open_sweep(tmp_path / "y" / "two.sweep", ("c", 300)),
        ctxwidget.follow_runs(tmp_path) as runs,
    ):
        monitor = runs["a"]
        reads.clear()
        assert (look(runs), reads) == (False, [])
        # This reaches the WAL, and leaves the database's own file as it was.
        database.execute("update calls set prompt = 250 where run = 'b'")
        look(runs)
        assert (bills(runs), reads) == ({"a": 110, "b": 260, "c": 310}, ["one.sweep"])
        assert runs["a"] is monitor
        (tmp_path / "y" / "scores.txt").write_text("0.5")
        look(runs)
        assert [each.score for each in runs] == [None, None, 0.5]
        assert (look(runs), reads) == (False, ["one.sweep", "two.sweep"])


def test_reading_a_database_does_not_count_as_a_change(tmp_path, reads):
    with open_sweep(tmp_path / "one.sweep", ("a", 100)):
        pass
    with ctxwidget.follow_runs(tmp_path) as runs:
        assert ([look(runs), look(runs)], reads) == ([False, False], ["one.sweep"])


@pytest.mark.parametrize("is_long", [False, True])
def test_of_a_transcript_only_the_new_lines_are_read(tmp_path, no_thread, monkeypatch, is_long):
    lines = (TRANSCRIPTS / "multi-step.jsonl").read_bytes().splitlines(keepends=True)
    path = tmp_path / "session.jsonl"
    path.write_bytes(b"".join(lines[:2]))
    monkeypatch.setattr(follower, "_LONG_BYTES", 0 if is_long else 10**6)
    sizes, next_block = [], Lines._next_block
    with ctxwidget.follow_runs(tmp_path) as runs, path.open("ab", buffering=0) as file:

        def counted(*arguments):
            sizes.append(len(block := next_block(*arguments)))
            return block

        monkeypatch.setattr(Lines, "_next_block", counted)
        for line in lines[2:]:
            for half in (line[:50], line[50:]):
                file.write(half)
                look(runs)
                assert (runs.errors, runs.notices) == ({}, ())
    assert sum(sizes) == len(b"".join(lines[2:] if is_long else lines))
    assert runs["session"].context.tokens == 21_694


def test_a_transcript_that_stays_cut_off_gets_a_notice(tmp_path, no_thread, monkeypatch):
    with ctxwidget.follow_runs(tmp_path) as runs:
        (tmp_path / "a.jsonl").write_bytes((TRANSCRIPTS / "multi-step.jsonl").read_bytes()[:-30])
        look(runs)
        assert runs.notices == ()
        monkeypatch.setattr(followed_log, "PATIENCE_SECONDS", 0)
        look(runs)
        assert [each.kind for each in runs.notices] == ["unread_line"]


def test_what_a_deleted_run_was_billed_for_passes_to_its_copy(tmp_path):
    for name in "ab":
        shutil.copy(TRANSCRIPTS / "multi-step.jsonl", tmp_path / f"{name}.jsonl")
    with ctxwidget.follow_runs(tmp_path) as runs:
        total = runs["a"].billed.total
        assert list(runs.summary().inherited) == [0, total]
        gone = weakref.ref(runs["a"]._meter)
        (tmp_path / "a.jsonl").unlink()
    assert (list(runs.summary().inherited), runs.billed.total) == ([0], total)
    gc.collect()
    assert gone() is None


def trajectory(prompt, **more):
    metrics = {"prompt_tokens": prompt, "completion_tokens": 10}
    step = {"step_id": 1, "source": "agent", "message": "Done.", "metrics": metrics}
    return {"schema_version": "ATIF-v1.6", "agent": {"name": "a"}, "steps": [step], **more}


def test_a_run_that_spans_files_is_billed_once_at_every_moment(tmp_path, no_thread):
    first = write_lines(tmp_path / "first.json", [trajectory(100)])
    second = write_lines(tmp_path / "second.json", [trajectory(200)])
    with ctxwidget.follow_runs(tmp_path) as runs:
        write_lines(first, [trajectory(100, continued_trajectory_ref="second.json")])
        look(runs)
        assert bills(runs) == {"first": 320}
        write_lines(second, [trajectory(500)])
        look(runs)
        assert bills(runs) == {"first": 620}
        for path in (first, second):
            whole = path.read_bytes()
            for size in (0, 10, len(whole) // 2, len(whole)):
                path.write_bytes(whole[:size])
                look(runs)
                assert (bills(runs), bool(runs.errors)) == ({"first": 620}, size < len(whole))


def test_a_subagent_of_a_subagent_is_followed_with_its_session(tmp_path, no_thread):
    def chat(path, session, *prompts):
        rows = [
            {"id": f"{session}{each}", "type": "gemini", "tokens": {"input": each, "output": 10}}
            for each in prompts
        ]
        return write_lines(tmp_path / path, [{"sessionId": session, "projectHash": "0"}, *rows])

    main = chat("main.jsonl", "top", 100)
    chat("top/child.jsonl", "child", 200)
    with ctxwidget.follow_runs(tmp_path) as runs:
        for prompts, total in [((300,), 630), ((300, 400), 1040)]:
            chat("child/grandchild.jsonl", "grandchild", *prompts)
            look(runs)
            assert bills(runs) == {"main": total}
        main.write_text("")
        look(runs)
        assert (bills(runs), list(runs.errors)) == ({"main": 1040}, [main])


def test_a_search_for_new_logs_opens_none_of_the_old(tmp_path, no_thread, monkeypatch):
    write_lines(tmp_path / "a.json", [trajectory(100)])
    write_lines(tmp_path / "b.json", [trajectory(200)])
    write_lines(tmp_path / "c.jsonl", [response(300)])
    (tmp_path / "notes.txt").write_text("Try a longer window.")
    opened, open_file = set(), Path.open

    def noted_open(path, *arguments, **options):
        if path.is_relative_to(tmp_path) and path.exists():
            opened.add(path.name)
        return open_file(path, *arguments, **options)

    with ctxwidget.follow_runs(tmp_path) as runs:
        write_lines(tmp_path / "d.json", [trajectory(400)])
        monkeypatch.setattr(Path, "open", noted_open)
    assert (opened, runs.billed.total) == ({"d.json"}, 1040)


def test_a_comparison_updates_by_itself(tmp_path):
    def sent():
        return [(row["name"], row["figures"]["billed"]) for row in json.loads(view._frame)["runs"]]

    with ctxwidget.follow_runs(tmp_path / "logs") as runs:
        view = ctxwidget.compare(runs, locale="zh-CN")
        assert "正在等待" in view.frame["advice"][0]
        write_lines(tmp_path / "logs" / "a.jsonl", [response(100)])
        eventually(lambda: sent() == [("a", 110)])
        view.selected = "a"
        (tmp_path / "logs" / "a.jsonl").rename(tmp_path / "logs" / "b.jsonl")
        eventually(lambda: sent() == [("b", 110)])
        assert view.monitor is None


def test_runs_that_the_user_adds_stay(tmp_path):
    with ctxwidget.follow_runs(tmp_path) as runs:
        runs.add(ctxwidget.ContextMonitor(name="mine"))
        write_lines(tmp_path / "a.jsonl", [response(100)])
    assert runs.names == pickle.loads(pickle.dumps(runs)).names == ["a", "mine"]


def test_it_leaves_no_thread_behind(tmp_path):
    before = set(threading.enumerate())
    runs = ctxwidget.follow_runs(tmp_path)
    (thread,) = set(threading.enumerate()) - before
    write_lines(tmp_path / "a.jsonl", [response(100)])
    assert runs.is_following
    runs.stop()
    assert (thread.is_alive(), runs.is_following) == (False, False)
    write_lines(tmp_path / "b.jsonl", [response(100)])
    runs.refresh()
    runs.stop()
    assert runs.names == ["a"]

    runs = ctxwidget.follow_runs(tmp_path)
    (thread,) = set(threading.enumerate()) - before
    del runs
    eventually(lambda: not thread.is_alive())


def test_a_fault_is_shown_and_the_thread_goes_on(tmp_path, monkeypatch, caplog):
    def fail(_):
        raise RuntimeError("no more handles")

    with ctxwidget.follow_runs(tmp_path) as runs:
        with monkeypatch.context() as patch:
            patch.setattr(follower, "snapshot_of", fail)
            eventually(lambda: runs.notices)
            assert "no more handles" in str(runs.errors[tmp_path])
            assert not runs.billed.is_complete
        write_lines(tmp_path / "a.jsonl", [response(100)])
        eventually(lambda: runs.names == ["a"] and not runs.errors)
    assert [each.levelno for each in caplog.records] == [logging.WARNING]


def test_a_file_that_could_not_be_opened_is_tried_again(tmp_path, no_thread, monkeypatch):
    path = write_lines(tmp_path / "a.jsonl", [response(100)])

    def refuse(_):
        raise PermissionError(13, os.strerror(13))

    with monkeypatch.context() as patch:
        patch.setattr("ctxwidget.storage.json_file.open_log", refuse)
        runs = ctxwidget.follow_runs(tmp_path)
        runs.refresh()
        assert list(runs.errors) == [path]
    runs.stop()
    assert (bills(runs), runs.errors) == ({"a": 110}, {})


def test_a_budget_sees_all_that_was_written(tmp_path, no_thread):
    write_lines(tmp_path / "a.jsonl", [response(100)])
    with ctxwidget.follow_runs(tmp_path) as runs:
        write_lines(tmp_path / "b.jsonl", [response(5000)])
        with pytest.raises(BudgetError, match="5,010"):
            assert_budget(runs, max_context=1000)
