import json
import math
import re
import time
from base64 import b64decode
from pathlib import Path

import pytest
from browser.scenarios import in_state
from hypothesis import given
from hypothesis import strategies as st
from page import pushed, saved_html
from runs.sweeps import response, run, sweep, write_lines
from traitlets import TraitError

import ctxwidget
from ctxwidget.runs.comparing.frame import thinned


def groups(widget, index=0):
    grouping = widget.frame["groupings"][index]
    return grouping["key"], {each["label"]: each["members"] for each in grouping["groups"]}


def test_the_default_grouping_is_the_first_parameter_that_varies():
    sizes = (64, 8, None, 8)
    widget = ctxwidget.compare([run(1, params={"task": "a", "size": size}) for size in sizes])
    key, members = groups(widget)
    assert (key, list(members.items())) == ("size", [("8", [1, 3]), ("64", [0]), ("None", [2])])


def test_without_parameters_a_few_runs_are_told_apart_and_many_are_not():
    assert groups(ctxwidget.compare({"a": run(1), "b": run(2)})) == ("", {"a": [0], "b": [1]})
    assert groups(ctxwidget.compare([run(1) for _ in range(30)])) == ("", {None: [*range(30)]})


def test_the_still_view_has_the_medians_of_known_figures_and_says_of_how_many():
    monitors = [run(size, params={"k": 1}) for size in (90, 190, 990)]
    unpriced = run(params={"k": 1})
    unpriced.feed(response(4990, model="home-made"))
    html = saved_html(ctxwidget.compare([*monitors, unpriced, run(params={"k": 1})], group_by="k"))
    assert (
        "600 · tokens known for 4 of 5 runs · <span>$</span>0.0002 · cost known for 3 of 5 runs"
    ) in html
    assert ">no price</td>" in html


def test_a_curve_is_the_main_conversations_context():
    monitor = run(100)
    with monitor.subagent():
        monitor.feed(response(9000))
    with monitor.compacting():
        monitor.feed(response(8000))
    monitor.feed(response(0) | {"usage": None})
    monitor.feed(response(300))
    assert list(monitor.to_frame().query("context == 310")["request"]) == [5]
    assert ctxwidget.compare(monitor).frame["runs"][0]["curve"] == {
        "x": [1, 4, 5],
        "y": [110, None, 310],
        "bounds": [],
    }


@given(st.lists(st.integers(0, 10**6) | st.none(), min_size=1, max_size=200))
def test_a_thinned_curve_keeps_its_ends_extremes_and_breaks(tokens):
    kept, known = thinned(tokens, 16), [each for each in tokens if each is not None]
    shown = [tokens[at] for at in kept]
    assert len(kept) <= 26
    assert (kept[0], kept[-1]) == (0, len(tokens) - 1)
    assert (None in shown) == (None in tokens)
    assert not known or {min(known), max(known)} <= set(shown)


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


def test_parameters_are_spelled_and_ordered_as_python_has_them():
    values = ["default", 0.9, None, 2**64 + 1, math.inf, True, math.nan, 0.85, "1", 1, 2**64, ""]
    monitors = [run(params={"p": value}) for value in [*values, float("nan")]]
    (column,) = ctxwidget.compare([*monitors, run()]).frame["parameters"]
    assert [text for _, text in column["values"]] == [
        "0.85", "0.9", "1", "18446744073709551616", "18446744073709551617", "inf",
        "True", "''", "'1'", "default", "nan", "None",
    ]  # fmt: skip
    assert column["places"] == [9, 1, 11, 4, 5, 6, 10, 0, 8, 2, 3, 7, 10, None]


def test_values_that_read_alike_are_groups_of_their_own():
    monitors = [run(params={"p": value}) for value in ("1", True, 1, None)]
    _, members = groups(ctxwidget.compare([run(), *monitors]))
    assert members == {"1": [3], "'1'": [1], "True": [2], "None": [4], None: [0]}


def test_a_key_that_the_runs_turn_out_not_to_have_is_named_until_one_has_it():
    runs = ctxwidget.Runs()
    widget = ctxwidget.compare(runs, group_by="score")
    assert widget.frame["advice"] == []
    for size in (1, 2):
        runs.add(run(100, params={"size": size}))
    message = "No run has the parameter 'score'; group by one of size, folder, model."
    assert (widget.frame["advice"], groups(widget)[0]) == ([message], "size")
    assert message in repr(widget)
    assert "group by one of size" in saved_html(widget)
    runs[0].params = {"score": 1}
    assert widget.frame["advice"] == []


def test_a_bound_is_marked_on_the_curve_and_in_the_still_view():
    widget = ctxwidget.compare(in_state("upper_bound"))
    curve = widget.frame["runs"][0]["curve"]
    assert curve["bounds"] == curve["x"][-1:]
    assert b"dasharray" in b64decode(re.search(r'base64,([^"]+)', saved_html(widget))[1])


def test_every_unread_file_is_counted_in_the_text_and_the_still_view(tmp_path):
    write_lines(tmp_path / "good.jsonl", [response(100)])
    write_lines(tmp_path / "notes.json", [{"hello": 1}])
    widget = ctxwidget.compare(tmp_path)
    assert "1 file could not be read" in repr(widget)
    assert "1 file could not be read" in saved_html(widget)


def test_a_report_shares_its_room_among_the_latest_requests(tmp_path, monkeypatch):
    def details(room):
        monkeypatch.setattr("ctxwidget.runs.comparing.html._DETAIL_BYTES", room)
        runs.to_html(tmp_path / "runs.html")
        data = re.search(r'id="data">(.*)</script>', (tmp_path / "runs.html").read_text("utf-8"))
        found = json.loads(data[1])["frame"]["details"].values()
        size = sum(len(json.dumps(each, separators=",:")) for each in found)
        return size, [[moment["row"]["number"] for moment in each["then"]] for each in found]

    runs = ctxwidget.Runs([run(*range(100, 130)), run(100, 200), run(*range(100, 130))])
    whole, numbers = details(10**6)
    assert numbers == [[*range(30, 0, -1)], [2, 1], [*range(30, 0, -1)]]
    size, (first, short, last) = details(whole // 2)
    assert size <= whole // 2 + 100
    assert (first[:2], short, last[:2]) == ([30, 29], [2, 1], [30, 29])
    assert abs(len(first) - len(last)) <= 1
