"""What a notebook holds once it has run, in a real kernel, and what a report holds."""

import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
from browser import scenarios
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from page import saved_html
from traffic import body, fed, usage

from ctxwidget import view

WIDGET = "application/vnd.jupyter.widget-view+json"
CELLS = {
    "setup": f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
    "from traffic import *\nimport comm, gc, os, time",
    "shown": "monitor = fed(body(usage(900, out=100)))\nmonitor",
    "fed later": "monitor.feed(body(usage(4_300, out=21)))",
    "shown again": "monitor",
    "local": "def run():\n    local = fed()\n    display(local)\n"
    "    local.feed(body(usage(7_000, out=77)))\nrun()\n_ = gc.collect()",
    "many": "_ = gc.collect(); before = len(comm.get_comm_manager().comms)\n"
    "for _ in range(40): display(fed(body(usage(1, out=1))))",
    "left": "left = lambda: len(comm.get_comm_manager().comms) - before\n"
    "deadline = time.monotonic() + 30\n"
    "while left() > 0 and time.monotonic() < deadline: gc.collect()\nleft()",
    "hidden": "os.environ['CTXWIDGET_HIDE'] = '1'\ndisplay(monitor)",
}


@pytest.fixture(scope="module")
def notebook():
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS.values()]
    return NotebookClient(nbformat.v4.new_notebook(cells=cells), store_widget_state=False).execute()


@pytest.fixture
def outputs(notebook):
    pairs = zip(CELLS, notebook.cells, strict=True)
    return {name: [output.data for output in cell.outputs] for name, cell in pairs}


def pictures(html):
    return [b64decode(each) for each in re.findall(r"image/svg\+xml;base64,([^\"]+)", html)]


@pytest.mark.slow
def test_the_still_view_is_current_and_its_text_is_as_first_shown(outputs):
    live, still = outputs["shown"]
    assert WIDGET in live
    assert "<b>4,321</b>" in still["text/html"]
    assert still["text/plain"].startswith("Context: 1,000 / 200,000")


@pytest.mark.slow
def test_a_second_display_is_the_same_widget_with_its_own_text(outputs):
    live, still = outputs["shown again"]
    assert live == outputs["shown"][0]
    assert still["text/plain"].startswith("Context: 4,321 / 200,000")


@pytest.mark.slow
def test_a_monitor_that_was_a_local_variable_has_its_last_word(outputs):
    assert "<b>7,077</b>" in outputs["local"][1]["text/html"]


@pytest.mark.slow
def test_displayed_monitors_that_were_dropped_leave_no_comm(outputs):
    assert len(outputs["many"]) == 80
    assert int(outputs["left"][0]["text/plain"]) <= 0


@pytest.mark.slow
def test_the_variable_hides_it(outputs):
    assert outputs["hidden"] == []


@pytest.mark.slow
@pytest.mark.parametrize("sanitize", [False, True])
def test_nbconvert_shows_the_final_reading(notebook, sanitize):
    short = nbformat.v4.new_notebook(cells=notebook.cells[:3])
    html, _ = HTMLExporter(sanitize_html=sanitize).from_notebook_node(short)
    assert "<b>4,321</b>" in html
    assert sanitize or any(b"on its own scale" in each for each in pictures(html))


@pytest.mark.parametrize("locale", ["en", "zh-CN"])
@pytest.mark.parametrize("state", scenarios.STATES)
def test_the_still_view_is_sound_and_the_same_but_for_its_time(state, locale):
    monitors = [scenarios.in_state(state) for _ in range(2)]
    for monitor in monitors:
        monitor.locale = locale
    stamp = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [+-]\d{4}"
    (first, stamps), (second, _) = (re.subn(stamp, "", saved_html(each)) for each in monitors)
    assert stamps == 1
    assert first == second
    assert "<script" not in first
    assert [ElementTree.fromstring(each).get("width") for each in pictures(first)] == ["100%"] * 2


@pytest.mark.slow
def test_cells_store_one_copy_of_the_script_between_them():
    sources = [CELLS["setup"], *["fed(body(usage(9, out=1)))"] * 5]
    cells = [*map(nbformat.v4.new_code_cell, sources)]
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute()
    saved = nbformat.writes(notebook)
    assert saved.count("Bundled libraries") == saved.count('"gauge.context":') == 1
    assert saved.count('"_frame":') == 5


def test_names_stay_text_in_a_report(tmp_path):
    name = "</script><img src=x>\x01"
    monitor = fed(body(usage(90, out=10), model=name), name=name)
    monitor.mark_compaction(trigger=name)
    monitor.feed(body(usage(9, out=1), model=name))
    monitor.to_html(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")

    assert "<img src=x>" not in html
    assert html.count("</script>") == 2
    assert "</script><img src=x>" in ElementTree.fromstring(pictures(html)[1]).itertext()


def test_the_bundle_is_small_and_loads_nothing():
    code = (Path(view.__file__).parent / "static/monitor.js").read_bytes()
    assert len(code) < 150_000
    assert not re.search(rb"\bimport\s*[(\"'{*]|\bfetch\(|@import|url\(['\"]?(https?:)?//", code)
