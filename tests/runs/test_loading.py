import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from runs.sweeps import RECORDED, response, run, write_lines
from traffic import answer_row, usage

import ctxwidget

TRANSCRIPTS = RECORDED / "claude-transcript"


@pytest.fixture
def logs(tmp_path):
    write_lines(tmp_path / "b.jsonl", [response(200), response(300)])
    write_lines(tmp_path / "a.jsonl", [response(100)])
    write_lines(tmp_path / "deep" / "a.jsonl", [response(1000)])
    return tmp_path


def test_a_folder_is_searched_to_any_depth(logs):
    write_lines(logs / ".ipynb_checkpoints" / "a.jsonl", [response(7)])
    (logs / "notes.md").write_text("Notes", encoding="utf-8")
    runs = ctxwidget.load_runs(logs)
    assert runs.names == ["a", "b", "deep/a"]
    assert [monitor.context.tokens for monitor in runs] == [110, 310, 1010]
    assert (runs.billed.total, runs.errors) == (1640, {})


def test_globs_and_lists_load_each_file_once(logs):
    assert ctxwidget.load_runs(f"{logs}/**/a.jsonl").names == ["a", "deep/a"]
    assert ctxwidget.load_runs([logs / "b.jsonl", logs / "*.jsonl"]).names == ["b", "a"]


def test_a_folder_whose_name_looks_like_a_glob(tmp_path):
    write_lines(tmp_path / "sonnet[1m]" / "a.jsonl", [response(100)])
    assert ctxwidget.load_runs(tmp_path / "sonnet[1m]").names == ["a"]


def test_a_saved_run_keeps_its_name_and_parameters(tmp_path):
    run(100, name="first", params={"window": 8}).save(tmp_path / "0.jsonl")
    assert ctxwidget.load_runs(tmp_path)["first"].params == {"window": 8}


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "No such"), ("*.x", "No such"), ("", "ends in")]
)
def test_no_file_at_all_is_an_error(tmp_path, name, cause):
    with pytest.raises(FileNotFoundError, match=cause):
        ctxwidget.load_runs(tmp_path / name)


@pytest.mark.parametrize("pattern", ["", "**/*.json*"])
def test_subagent_files_belong_to_their_session(tmp_path, pattern):
    shutil.copy(TRANSCRIPTS / "subagent.jsonl", tmp_path)
    shutil.copytree(TRANSCRIPTS / "subagent", tmp_path / "subagent")
    runs = ctxwidget.load_runs(tmp_path / pattern)
    assert (runs.names, runs.errors) == (["subagent"], {})
    assert runs.summary().subagents.tolist() == [1]


def test_a_subagent_whose_session_is_gone_is_still_billed(tmp_path):
    row = answer_row(usage(700, out=7), isSidechain=True, agentId="a")
    write_lines(tmp_path / "gone" / "subagents" / "agent-a.jsonl", [row])
    write_lines(tmp_path / "gone" / "subagents" / "agent-a.meta.json", [{"agentType": "x"}])
    runs = ctxwidget.load_runs(tmp_path)
    assert (runs.billed.total, runs.errors) == (707, {})


def test_a_bad_file_is_named_and_the_rest_load(logs, caplog):
    bad = write_lines(logs / "bad.jsonl", [{"hello": 1}])
    runs = ctxwidget.load_runs([logs, logs / "gone.jsonl"])
    assert len(runs) == 3
    assert {path: type(error) for path, error in runs.errors.items()} == {
        bad: ctxwidget.FormatError,
        logs / "gone.jsonl": FileNotFoundError,
    }
    assert str(bad) in caplog.text
    assert "gone.jsonl: No such file" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_no_text(tmp_path):
    write_lines(tmp_path / os.fsdecode(b"caf\xe9.jsonl"), [response(100)])
    runs = ctxwidget.load_runs(tmp_path)
    assert runs.summary().run.tolist() == ["caf\\udce9"]


# Runs in the loading process and in its children. The first would finish such small files before a
# child had started, so it waits at its first file until the children have opened enough others.
SITE = """
import os, pathlib, sys, threading, time

opened = pathlib.Path(__file__).with_name("opened")
is_child = os.environ.setdefault("LOADER", str(os.getpid())) != str(os.getpid())

def on_open(event, arguments):
    if event != "open" or not str(arguments[0]).endswith(".jsonl"):
        return
    path, deadline = pathlib.Path(arguments[0]), time.monotonic() + 60
    if is_child and path.parent.name == "logs":
        (opened / path.stem).touch()
        if path.stem == "fatal":
            os._exit(1)
    # The search opens files too, before there is any child.
    has_children = any(each.name == "ctxwidget-load" for each in threading.enumerate())
    while has_children and len(os.listdir(opened)) < int(os.environ["LEFT_TO_CHILDREN"]):
        if time.monotonic() > deadline:
            sys.exit("the children did not read their files")
        time.sleep(0.01)

sys.addaudithook(on_open)
"""
LOAD = """
import ctxwidget, json, sys

runs = ctxwidget.load_runs("logs", processes=int(sys.argv[1]))
tables = [runs.summary().to_csv(), runs.to_frame().to_csv()]
json.dump({"names": runs.names, "errors": [*map(str, runs.errors.values())], "tables": tables},
          sys.stdout)
"""


def load_apart(folder, *, processes, left_to_children):
    """Load `folder`/logs in a new interpreter, and give what came of it and the warnings."""
    (folder / "opened").mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(SITE, encoding="utf-8")
    path = os.pathsep.join([str(folder), str(Path(ctxwidget.__file__).parents[1])])
    environment = os.environ | {"PYTHONPATH": path, "LEFT_TO_CHILDREN": str(left_to_children)}
    command = [sys.executable, "-c", LOAD, str(processes)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), sorted(done.stderr.splitlines())


@pytest.mark.slow
def test_children_give_what_this_process_would(tmp_path):
    logs = shutil.copytree(TRANSCRIPTS, tmp_path / "logs")
    write_lines(logs / "bad.jsonl", [{"hello": 1}])
    (logs / "noisy.jsonl").write_text(f"{json.dumps(response(5))}\nOops\n", encoding="utf-8")
    alone, warnings = load_apart(tmp_path, processes=1, left_to_children=0)
    all_but_one = len(list(logs.glob("*.jsonl"))) - 1
    assert load_apart(tmp_path, processes=3, left_to_children=all_but_one) == (alone, warnings)
    assert len(warnings) == 2


@pytest.mark.slow
def test_a_child_that_dies_costs_only_its_file(tmp_path):
    # The largest file is read first.
    for name, requests in {"large": 9, "fatal": 5, "small": 2, "tiny": 1}.items():
        write_lines(tmp_path / "logs" / f"{name}.jsonl", [response(9) for _ in range(requests)])
    loaded, _ = load_apart(tmp_path, processes=2, left_to_children=2)
    (error,) = loaded["errors"]
    assert loaded["names"] == ["large", "small", "tiny"]
    assert "fatal.jsonl" in error
    assert "the process that was reading it ended" in error


def test_without_a_child_this_process_reads_all(logs, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(logs / "no-python"))
    assert len(ctxwidget.load_runs(logs, processes=3)) == 3


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import ctxwidget\nprint('once')\n"
        f"print(len(ctxwidget.load_runs({str(TRANSCRIPTS / 'm*.jsonl')!r}, processes=2)))",
        encoding="utf-8",
    )
    done = subprocess.run([sys.executable, "-X", "dev", script], capture_output=True, text=True)
    count = len(list(TRANSCRIPTS.glob("m*.jsonl")))
    assert (done.stdout, done.stderr) == (f"once\n{count}\n", "")


def test_the_progress_bar_shows_only_where_wanted(logs, capsys):
    ctxwidget.load_runs(logs)
    assert capsys.readouterr().err == ""
    ctxwidget.load_runs(logs, progress=True)
    assert "Loading runs" in capsys.readouterr().err


def test_processes_must_be_a_count(logs):
    with pytest.raises(ValueError, match="processes must be"):
        ctxwidget.load_runs(logs, processes=0)
