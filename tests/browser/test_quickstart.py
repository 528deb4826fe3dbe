"""The quick start as a new user meets it: JupyterLab's own scrolling, on a laptop's screen."""

from pathlib import Path

import nbformat
import pytest
from browser import hosts
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

QUICK_START = Path(__file__).parents[2] / "notebooks/01-quickstart.ipynb"
# For each reading, whether the gauge was ever on top at its place on the screen.
WATCH = """() => {
    window.seen = {};
    setInterval(() => {
        const host = document.querySelector(".ctxwidget-live");
        const gauge = host?.shadowRoot.querySelector("[role=meter][aria-valuenow]");
        if (!gauge) return;
        const { x, bottom } = gauge.getBoundingClientRect();
        seen[gauge.ariaValueNow] ||= document.elementFromPoint(x + 9, bottom) === host;
    }, 20);
}"""


def test_the_gauge_is_in_sight_for_the_whole_run(page, tmp_path, monkeypatch):
    monkeypatch.delitem(hosts._JUPYTER_SETTINGS, "@jupyterlab/notebook-extension/tracker")
    page.set_viewport_size({"width": 1440, "height": 900})
    with hosts.jupyter(tmp_path) as lab:
        notebook = hosts.Notebook(lab, page, nbformat.read(QUICK_START, 4).cells)
        page.evaluate(WATCH)
        notebook.command("notebook:run-all-cells")
        expect(page.locator("[role=meter]").first).to_be_in_viewport(ratio=1)
        seen = page.evaluate("seen")
    assert len(seen) >= 5
    assert all(seen.values())
