import json
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from page import pushed, saved_html
from runs.sweeps import response, run, sweep, write_lines
from traitlets import TraitError

import ctxwidget
from ctxwidget.runs.comparing.frame import reduced


def groups(widget, index=0):
    grouping = widget.frame["groupings"][index]
    return grouping["key"], {each["label"]: each["members"] for each in grouping["groups"]}


def test_the_default_grouping_is_the_first_parameter_that_varies():
    sizes = (64, 8, None, 8)
    widget = ctxwidget.compare([run(1, params={"task": "a", "size": size}) for size in sizes])
    key, members = groups(widget)
    assert (key, list(members.items())) == ("size", [("8", [1, 3]), ("64", [0]), (None, [2])])


def test_without_parameters_a_few_runs_are_told_apart_and_many_are_not():
    assert groups(ctxwidget.compare({"a": run(1), "b": run(2)})) == ("", {"a": [0], "b": [1]})
    assert groups(ctxwidget.compare([run(1) for _ in range(30)])) == ("", {None: [*range(30)]})


def test_a_group_has_the_medians_of_its_known_figures():
    monitors = [run(size, params={"k": 1}) for size in (90, 190, 990)]
    widget = ctxwidget.compare([*monitors, run(params={"k": 1})], group_by="k")
    (group,) = widget.frame["groupings"][0]["groups"]
    assert (group["peak"], group["billed"], group["cost"]) == (200, 200, 0.00024)


def test_a_curve_is_the_main_conversations_context():
    monitor = run(100)
    with monitor.subagent():
        monitor.feed(response(9000))
    with monitor.compacting():
        monitor.feed(response(8000))
    monitor.feed(response(0) | {"usage": None})
    monitor.feed(response(300))
    assert ctxwidget.compare(monitor).frame["runs"][0]["curve"] == {
        "x": [1, 2, 3],
        "y": [110, None, 310],
    }


@given(st.lists(st.integers(0, 10**6) | st.none(), min_size=1, max_size=200))
def test_a_reduced_curve_keeps_its_ends_and_extremes(tokens):
    curve, known = reduced(tokens, 16), [each for each in tokens if each is not None]
    assert len(curve.x) <= 18
    assert (curve.x[0], curve.x[-1]) == (1, len(tokens))
    assert curve.y == [tokens[position - 1] for position in curve.x]
    assert not known or {min(known), max(known)} <= set(curve.y)


def test_it_is_pushed_each_new_run_and_request():
    runs = ctxwidget.Runs()
    widget = ctxwidget.compare(runs, group_by="not yet")
    monitor = runs.add(run(100))
    monitor.feed(response(200))
    deadline = time.monotonic() + 60
    while json.loads(pushed(widget))["whole"]["billed"] != 320:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_open_run_is_sent_in_full():
    monitors = {"a": run(100), "b": run(200, 300)}
    widget = ctxwidget.compare(monitors)
    assert (widget.frame["details"], widget.monitor) == ({}, None)
    widget.selected = "b"
    assert widget.monitor is monitors["b"]
    assert widget.frame["details"]["b"]["count"] == 2


def test_wrong_choices_are_named():
    runs = sweep(3, requests=1)
    with pytest.raises(ValueError, match="'stratgy'; group by one of strategy, seed, folder"):
        ctxwidget.compare(runs, group_by="stratgy")
    with pytest.raises(ValueError, match="locale"):
        ctxwidget.compare(runs, locale="fr")
    with pytest.raises(TraitError, match="no run is named 'x'"):
        ctxwidget.compare(runs).selected = "x"


def test_a_folder_can_be_compared_and_its_bad_files_are_shown(tmp_path):
    write_lines(tmp_path / "good.jsonl", [response(100)])
    write_lines(tmp_path / "bad.jsonl", [{}])
    frame = ctxwidget.compare(tmp_path).frame
    assert [each["name"] for each in frame["runs"]] == ["good"]
    assert "bad.jsonl" in frame["errors"][0]


def test_logs_are_grouped_by_their_folder(tmp_path):
    for name in ("keep/1", "keep/2", "slide/1"):
        write_lines(tmp_path / f"{name}.jsonl", [response(100)])
    assert groups(ctxwidget.compare(tmp_path)) == ("folder", {"keep": [0, 1], "slide": [2]})


def test_a_frame_stays_small_however_long_the_runs():
    frame = ctxwidget.compare(sweep(2, requests=3000)).frame
    assert len(json.dumps(frame)) < 20_000


def test_the_same_runs_give_the_same_text_and_still_view():
    first, second = (ctxwidget.compare(sweep(4), locale="zh-CN") for _ in range(2))
    assert (repr(first), saved_html(first)) == (repr(second), saved_html(second))
    assert repr(first).startswith("4 次运行")


def test_names_stay_text_in_the_still_view():
    html = saved_html(ctxwidget.compare([run(1, name="<i>", params={"<u>": "<s>"})]))
    assert all(f"<{tag}>" not in html and f"&lt;{tag}&gt;" in html for tag in "ius")


def test_both_locales_have_the_same_labels():
    folder = Path(ctxwidget.__file__).parent / "view" / "locales"
    english, chinese = (json.loads(each.read_bytes()) for each in sorted(folder.glob("compare.*")))
    assert english.keys() == chinese.keys()
