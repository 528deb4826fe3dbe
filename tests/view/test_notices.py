"""What was missed shows beside the number, in each view that needs no browser."""

import html
import json
import logging
import pickle

import pytest
from browser.scenarios import with_gaps
from runs.sweeps import response, run, write_lines

import ctxwidget
from ctxwidget.cli import main
from ctxwidget.teaching import Columns, WrongMeters

REMEDY = 'Pass stream_options={"include_usage": True}'
STRANGE = {"strange": True, "usage": {"tokens": 5}}
VIEWS = {
    "monitor": lambda monitor: monitor.widget(),
    "comparison": lambda monitor: ctxwidget.compare([monitor]),
    "columns": Columns,
    "wrong meters": WrongMeters,
}


@pytest.mark.parametrize("name", VIEWS)
def test_each_view_has_the_remedy_and_a_bill_of_at_least(name):
    view = VIEWS[name](with_gaps())
    for text in (repr(view), html.unescape(view._still())):
        assert REMEDY in text
        assert ("at least 60,320" in text) == (name != "wrong meters")
    assert [REMEDY in each for each in view.frame["advice"]] == [True]


@pytest.mark.parametrize("name", VIEWS)
def test_an_ordinary_run_has_no_mark(name):
    view = VIEWS[name](run(100, 200))
    text = repr(view) + view._still()
    assert [mark for mark in ("at least", "≥", "guess") if mark in text] == []
    assert view.frame["advice"] == []


def test_the_text_marks_the_cost_and_the_guess_in_each_language():
    monitor = with_gaps()
    assert "at least 60,320 tokens in 4 requests, at least $0.60" in repr(monitor)
    assert "1 subagent (1 guessed)" in repr(monitor)
    monitor.locale = "zh-CN"
    assert "至少 $0.60" in repr(monitor)


def test_tables_say_which_rows_and_which_runs_are_short():
    monitor = with_gaps()
    requests = monitor.to_frame()
    assert requests.is_complete.tolist() == [True, True, True, False]
    assert requests.is_run_complete.tolist() == [False] * 4
    assert requests.is_guessed.tolist() == [False, True, False, False]
    flags = monitor.subagents()[["is_guessed", "is_complete", "is_run_complete"]]
    assert flags.to_numpy().tolist() == [[True, True, False]]
    summary = ctxwidget.Runs([monitor, run(100)]).summary()
    assert summary.is_complete.tolist() == [False, True]
    assert summary.guessed_subagents.tolist() == [1, 0]
    assert (REMEDY in summary.notices[0], summary.notices.isna()[1]) == (True, True)


def test_an_export_shows_a_gap_that_left_no_request(tmp_path, capsys):
    monitor = run(100)
    monitor.feed(STRANGE)
    monitor.save(tmp_path / "run.jsonl")
    main([str(tmp_path / "run.jsonl"), "--json", "--requests"])
    [row] = json.loads(capsys.readouterr().out)
    assert (row["is_complete"], row["is_run_complete"]) == (True, False)


def test_a_collection_counts_a_copys_notices_once():
    first, second = run(100), run(200)
    first.feed(STRANGE)
    second.feed(STRANGE)
    runs = ctxwidget.Runs([first, second, pickle.loads(pickle.dumps(first))])
    assert [(each.kind, each.count) for each in runs.notices] == [("unread_event", 2)]


def test_a_file_that_was_not_read_is_a_gap_of_the_collection(tmp_path):
    write_lines(tmp_path / "good.jsonl", [response(100)])
    (tmp_path / "bad.jsonl").write_text("not JSON\n")
    runs = ctxwidget.load_runs(tmp_path)
    for whole in (runs, runs.merge()):
        assert ["bad.jsonl" in each.message for each in whole.notices] == [True]
        assert "at least 110 tokens" in repr(whole)


def test_many_notices_of_one_cause_do_not_hide_another():
    monitor = with_gaps()
    for number in range(8):
        monitor.feed(type(f"Odd{number}", (dict,), {})(STRANGE))
    advice = monitor.widget().frame["advice"]
    assert (len(monitor.notices), len(advice)) == (9, 7)
    assert REMEDY in advice[0]
    assert advice[-1] == "3 more like these are in notices."


@pytest.mark.parametrize("control", ["\x1b[2J", "\nForged", "\r", "\x9b", "\u2028", "\u202e"])
def test_names_stay_text_in_a_terminal(control, tmp_path, caplog):
    def printed(name):
        monitor = ctxwidget.ContextMonitor(name=name, params={name: name})
        monitor.feed(response(100, model=name))
        with monitor.subagent(name):
            monitor.feed(response(200, model=name))
        monitor.feed(type(name, (dict,), {})(STRANGE))
        with pytest.raises(ctxwidget.FormatError) as refusal:
            raise ctxwidget.FormatError(tmp_path / name, 1, "not JSON")
        views = [monitor, ctxwidget.Runs([monitor]), Columns(monitor), WrongMeters(monitor)]
        return "\n".join([*map(str, [*views, *monitor.notices, refusal.value]), *caplog.messages])

    caplog.set_level(logging.WARNING)
    plain = printed("odd")
    caplog.clear()
    lines = printed(f"odd{control}").split("\n")
    assert caplog.messages
    assert len(lines) == len(plain.split("\n"))
    assert [line for line in lines if not line.isprintable()] == []
