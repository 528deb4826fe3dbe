"""`load_runs` leaves no log out silently, and nothing in a folder can hang it."""

import json
import os
import pickle

import pytest
from traffic import answer_row, body, usage

import ctxwidget


def log(path, size, make=body, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(make(usage(size, 0, 0, 0), **fields)) + "\n")
    return path


@pytest.mark.parametrize("pattern", ["", "**/*.jsonl", "**"])
def test_links_are_followed_once(tmp_path, pattern):
    log(tmp_path / "logs" / "a.jsonl", 1)
    log(tmp_path / "elsewhere" / "b.jsonl", 20)
    log(tmp_path / "unrelated.jsonl", 300)
    for name, target in {"here": ".", "again": ".", "up": "..", "more": "../elsewhere"}.items():
        (tmp_path / "logs" / name).symlink_to(target)
    runs = ctxwidget.load_runs(tmp_path / "logs" / pattern)
    assert (runs.names, runs.billed.total, runs.errors) == (["a", "more/b"], 21, {})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "a pipe or a device"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (lambda path: path.touch(), "it is empty"),
        (lambda path: path.write_text('{"spent": {"tokens": 5}}'), "none of the known formats"),
        (lambda path: log(path.with_suffix(".log"), 5), "not named like one"),
    ],
)
def test_a_log_that_is_not_read_is_named_and_is_a_gap(tmp_path, make, cause):
    log(tmp_path / "a.jsonl", 1)
    make(tmp_path / "b.jsonl")
    runs = pickle.loads(pickle.dumps(ctxwidget.load_runs(tmp_path)))
    (error,) = runs.errors.values()
    assert cause in str(error)
    assert (runs.billed.total, runs.billed.is_complete) == (1, False)
    assert [each.kind for each in runs.merge().notices] == ["empty_log"]


def test_files_that_are_no_logs_are_no_gap(tmp_path):
    log(tmp_path / "a.jsonl", 1)
    (tmp_path / "package.json").write_text('{"name": "left-pad"}')
    (tmp_path / "notes.txt").write_text('Notes\n{"to": "do"}\n')
    runs = ctxwidget.load_runs(tmp_path)
    assert ([path.name for path in runs.errors], runs.billed.is_complete) == (
        ["package.json"],
        True,
    )


def test_a_subagent_is_a_run_if_the_glob_leaves_its_session_out(tmp_path):
    log(tmp_path / "s.jsonl", 1, answer_row)
    log(tmp_path / "s/subagents/agent-a.jsonl", 20, answer_row, agentId="a", isSidechain=True)
    assert ctxwidget.load_runs(tmp_path / "**/agent-*").billed.total == 20
