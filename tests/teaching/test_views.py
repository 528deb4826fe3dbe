"""What the views have in common."""

import gc
import json
import re
import string
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from page import saved_html

import ctxwidget
from ctxwidget import ContextMonitor, teaching
from ctxwidget.teaching import Agent, Columns, Playground, WrongMeters, simulate
from ctxwidget.view.words import Words

ROOT = Path(__file__).parents[2]
LOGS = sorted(
    path for path in (ROOT / "fixtures").rglob("*.jsonl") if "subagents" not in path.parts
)
VIEWS = [Columns, WrongMeters]


def phrases_in(value):
    if isinstance(value, list) and [type(each) for each in value] == [str, dict]:
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from phrases_in(each)


def test_the_public_names():
    assert teaching.__all__ == ["Agent", "Columns", "Playground", "WrongMeters", "simulate"]
    with pytest.raises(AttributeError, match="no attribute 'Column'"):
        teaching.Column  # noqa: B018


@pytest.mark.slow
def test_the_course_is_copied_without_importing_widgets_or_an_sdk():
    heavy = "{'ipywidgets', 'anthropic', 'pandas'}"
    script = f"import sys, ctxwidget.teaching.course; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("path", LOGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_log_ends_on_the_monitors_own_figures_and_is_fully_worded(path):
    monitor = ctxwidget.load(path)
    columns, meters = Columns(monitor), WrongMeters(monitor)
    drawn, stops = columns.frame["columns"], meters.frame["stops"]
    if drawn:
        assert drawn[-1]["context"] == stops[-1]["tokens"] == monitor.context.tokens
        assert drawn[-1]["billed"] == monitor.billed.total
    assert sum(each["number"] is not None for each in drawn) == min(len(monitor.to_frame()), 150)
    assert all(sum(each["parts"]) == each["height"] for each in drawn)
    labels = Words("en", "teaching").labels
    assert {f"event.{event['effect']}" for each in drawn for event in each["wire"]} <= labels.keys()
    for key, values in phrases_in([drawn, stops]):
        assert labels[key].format_map(values)
    assert all("ctxwidget-still" in saved_html(view) and repr(view) for view in (columns, meters))
    assert monitor.faults == 0


def test_both_locales_have_the_same_labels_and_blanks():
    def blanks(locale):
        labels = json.loads((ROOT / f"ctxwidget/view/locales/teaching.{locale}.json").read_bytes())
        fields = string.Formatter().parse
        return {key: {each[1] for each in fields(text)} - {None} for key, text in labels.items()}

    assert blanks("en") == blanks("zh-CN")


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_speaks_the_monitors_language_unless_told_otherwise(view):
    monitor = simulate(Agent(), locale="zh-CN")
    assert "上下文: 5,100" in repr(view(monitor))
    assert "ontext: 5,100" in repr(view(monitor, locale="en"))
    with pytest.raises(ValueError, match="locale must be"):
        view(monitor, locale="fr")


@pytest.mark.parametrize("view", VIEWS)
def test_an_empty_monitor_says_so(view):
    shown = view(ContextMonitor())
    assert repr(shown) == "No request yet. Run an agent, and it appears here."
    assert repr(shown) in saved_html(shown)


@pytest.mark.parametrize("view", VIEWS)
def test_the_same_traffic_gives_the_same_text_and_still_view(view):
    agent = Agent(steps=12, subagents=1, compacts_at=6_000, caching=True)
    first, second = view(simulate(agent)), view(simulate(agent))
    assert (repr(first), saved_html(first)) == (repr(second), saved_html(second))


def test_a_still_view_strikes_wrong_figures_out():
    html = saved_html(WrongMeters(simulate(Agent())))
    assert re.findall("<s>(.*?)</s>", html) == ["14,400 (7%)", "100 (&lt;1%)"]


def test_names_stay_text_in_a_still_view(fed):
    usage = {"input_tokens": 90, "output_tokens": 10}
    monitor = fed(usage, model="<script>{n}[1k]")
    monitor.feed({"type": "message", "model": "other[2k]", "usage": usage})
    html = saved_html(WrongMeters(monitor))
    assert "the window of &lt;script&gt;{n}[1k]" in html
    assert "<script" not in html


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_takes_a_monitor(view):
    with pytest.raises(TypeError, match=r"not Agent; try simulate\(agent\)"):
        view(Agent())


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_goes_when_it_is_closed_or_with_its_monitor(view):
    monitor = simulate(Agent())
    closed, left_open = weakref.ref(view(monitor)), weakref.ref(view(monitor))
    closed().close()
    gc.collect()
    assert (closed(), left_open() is None) == (None, False)
    del monitor
    gc.collect()
    assert left_open() is None


@pytest.mark.parametrize("make", [lambda: Columns(simulate(Agent())), Playground])
def test_a_terminal_gets_the_text(make, capsys):
    shown = make()
    shown._ipython_display_()
    assert capsys.readouterr().out == f"{shown!r}\n"
