"""Half a surrogate pair in any name is spelled out wherever the name is written."""

import io
import json

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from traffic import body, usage

import ctxwidget
from ctxwidget.testing import assert_baseline

NAME, SPELLED = "caf\ud83d", r"caf\ud83d"
IN_JSON = r"caf\\ud83d"


@pytest.fixture
def monitor():
    monitor = ctxwidget.ContextMonitor(name=NAME, params={NAME: NAME})
    call = {"type": "tool_use", "id": NAME, "name": NAME, "input": {}}
    with monitor.conversation(NAME):
        monitor.feed(body(usage(100, out=1), id=NAME, model=NAME, content=[call]))
        with monitor.subagent(NAME):
            monitor.feed(body(usage(200, out=1), model=NAME))
        monitor.mark_compaction(trigger=NAME)
        monitor.feed(body(usage(50, out=1), model=NAME))
    yield monitor
    assert monitor.faults == 0


def test_the_widget_draws_and_selects(monitor):
    widget = monitor.widget()
    widget.selected = 1
    assert len(widget.frame["then"]) == 1
    assert IN_JSON in json.dumps(widget.frame)


def test_the_comparison_draws_and_selects(monitor):
    widget = ctxwidget.compare([monitor])
    widget.selected = SPELLED
    assert list(widget.frame["details"]) == [SPELLED]


def test_reports(monitor, tmp_path):
    for source in (monitor, ctxwidget.Runs([monitor])):
        source.to_html(tmp_path / "report.html")
        assert IN_JSON in (tmp_path / "report.html").read_text("utf-8")


def test_text(monitor):
    assert SPELLED in repr(monitor)
    assert SPELLED.encode() in repr(ctxwidget.Runs([monitor])).encode()


def test_tables_go_to_parquet(monitor):
    runs = ctxwidget.Runs([monitor])
    for table in (runs.summary(), runs.to_frame()):
        again = pd.read_parquet(io.BytesIO(table.to_parquet()))
        assert (again["run"][0], again[SPELLED][0]) == (SPELLED, SPELLED)


def test_a_baseline_finds_its_run(monitor, tmp_path):
    runs = [monitor, ctxwidget.ContextMonitor(name="other")]
    runs[1].feed(body(usage(10, out=1)))
    assert_baseline(runs, tmp_path / "baseline.json", update=True)
    assert_baseline(runs, tmp_path / "baseline.json")
    assert list(json.loads((tmp_path / "baseline.json").read_bytes())["runs"]) == [SPELLED, "other"]


@pytest.mark.slow
def test_a_kernel_shows_it():
    response = body(usage(100, out=1), model=NAME)
    source = f"import ctxwidget\nm = ctxwidget.ContextMonitor()\nm.feed({response!a})\nm"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    still = NotebookClient(notebook).execute().cells[0].outputs[-1].data
    assert SPELLED in still["text/plain"]
    assert SPELLED in still["text/html"]
