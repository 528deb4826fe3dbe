import csv
import io
import json

import pytest
from replay.agents import agent
from traffic import body, fed, usage

import ctxwidget
from ctxwidget.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    agent(*[1000] * 6).save("logs/a.jsonl")
    agent(*[1000] * 6).save("logs/b.jsonl")
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_a_folder_gets_its_changes_in_words(command):
    status, out, err = command("suggest logs")
    assert (status, err) == (0, "")
    _, mark, _, change, cost, peak, margin, loss, code, *_ = map(str.strip, out.splitlines())
    assert mark.startswith("Each change is simulated by a replay. It assumes that the agent")
    assert change.startswith("1. Turn on prompt caching")
    # Each costs $0.434, and cached $0.18 + $0.033 + $0.014.
    assert (cost, peak) == ("$0.87 becomes $0.45", "Peak context stays 9,020")
    assert margin.startswith("The saving is gone if the agent takes more than")
    assert (loss, code) == ("The model loses nothing.", "runs.replay(cache='5m')")
    assert "monitor.replay(cache='5m')" in command("suggest logs/a.jsonl")[1]
    assert "$0.87 变为 $0.45" in command("suggest logs --locale zh-CN")[1]


def test_json_and_csv_are_the_table(command):
    _, out, err = command("suggest logs --json")
    assert json.loads(out) == ctxwidget.load_runs("logs").suggestions().to_dict("records")
    assert "It assumes that the agent" in err
    first = next(csv.DictReader(io.StringIO(command("suggest logs --csv")[1])))
    assert (first["cost"], first["is_simulated"]) == ("0.454", "True")


def test_it_says_that_a_run_is_lean_and_what_it_could_not_try(command):
    agent(100, 200, cached=True).save("lean.jsonl")
    assert command("suggest lean.jsonl")[1].splitlines()[1:] == [
        "Nothing to suggest: no change that was tried would have lowered the bill by much."
    ]
    assert command("suggest lean.jsonl --json")[:2] == (0, "[]\n")
    fed(body(usage(5, out=5), model="house-blend")).save("sizes.jsonl")
    status, out, err = command("suggest sizes.jsonl missing.jsonl")
    assert (status, "missing.jsonl" in err) == (2, True)
    assert "only the cache could be tried" in out
    assert "Runs with no price" in out


def test_check_refuses_a_replay_unless_asked(command):
    agent(1000).replay().save("replay.jsonl")
    status, out, _ = command("check replay.jsonl --max-cost 9")
    assert (status, "--allow simulated" in out) == (1, True)
    status, out, err = command("check replay.jsonl --max-cost 9 --allow simulated")
    assert (status, out) == (0, "1 run is within the limits. (simulated)\n")
    assert "Simulated by replay()." in err


def test_it_says_when_no_change_makes_a_run_fit(command):
    agent(100, 200, cached=True).save("lean.jsonl")
    assert command("suggest lean.jsonl --capacity 1000")[1].splitlines()[-2:] == [
        "Runs that did not fit their window: 1.",
        "No change that was tried makes them all fit.",
    ]
