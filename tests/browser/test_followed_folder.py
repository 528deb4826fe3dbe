"""A comparison of a followed folder, in JupyterLab."""

import pytest
from playwright.sync_api import expect
from runs.sweeps import response, write_lines

pytestmark = pytest.mark.slow


def test_runs_come_grow_and_go_with_no_variable_to_hold_them(open_notebook, tmp_path):
    folder = tmp_path / "followed"
    notebook = open_notebook(f"import ctxwidget\ndisplay(ctxwidget.follow_runs({str(folder)!r}))")
    notebook.run(0)
    view = notebook.cell(0).locator(".runs")
    names = view.locator(".runs-table tbody .runs-name")
    expect(view).to_contain_text("which does not exist")
    write_lines(folder / "a.jsonl", [response(100)])
    write_lines(folder / "b.jsonl", [response(200)])
    expect(names).to_have_text(["a", "b"])
    names.first.click()
    expect(notebook.gauge(0)).to_have_attribute("aria-valuenow", "110")
    write_lines(folder / "a.jsonl", [response(100), response(300)])
    expect(notebook.gauge(0)).to_have_attribute("aria-valuenow", "310")
    (folder / "a.jsonl").unlink()
    expect(names).to_have_text(["b"])
    expect(notebook.gauge(0)).to_have_count(0)
