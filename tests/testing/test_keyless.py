"""A user's project with no key and no conftest.py, under pytest and nbval."""

import copy
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from cassette_agent import SCRIPT, watched
from nbclient import NotebookClient

from ctxwidget.offline import OfflineServer
from ctxwidget.testing import assert_baseline

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
NBVAL = ["-pnbval", "--nbval", "--nbval-current-env"]
TESTS = """
import os, pytest, vcr
from cassette_agent import play

@pytest.mark.context_budget(max_requests=2)
@pytest.mark.parametrize("name", ["same", "grown", "old"])
def test_agent(context_baseline, name):
    with vcr.use_cassette("anthropic-False.yaml", record_mode="none"):
        play(os.environ["URL"], result=2400 if name == "grown" else 2000)
    context_baseline()
"""
# Each of these shows a view that is drawn again before the notebook ends.
VIEWS = {
    "set-up": """
import ctxwidget, pandas
from ctxwidget import teaching
from IPython.display import HTML
from traffic import body, usage
monitor = ctxwidget.ContextMonitor()
def step(prompt): monitor.feed(body(usage(prompt, 0, 0, 10), id=str(prompt)))
step(1224)
""",
    "meter": "display(monitor); step(2000)",
    "comparison": "display(ctxwidget.Runs({'a': monitor})); step(3000)",
    "teaching": "display(teaching.Columns(monitor), teaching.WrongMeters(monitor)); step(4000)",
    "frame": "display(monitor); step(5000); pandas.DataFrame({'a': [777]})",
    "html": "display(HTML('<b>777</b>'), monitor); step(6000)",
    "load": "%load_ext ctxwidget\nfrom cassette_agent import SCRIPT, play",
    "extension": "from ctxwidget.offline import OfflineServer\n"
    "with OfflineServer(SCRIPT) as server: play(server.url)",
}


def run_pytest(folder, *options, **variables):
    """Gives the names of the tests that failed, and all that was printed."""
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    environment |= {
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONUTF8": "1",
        # Another home has another secret for the digests.
        "HOME": str(folder),
    }
    command = [sys.executable, "-m", "pytest", "-pctxwidget", "--color=no", *options]
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, encoding="utf-8"
    )
    assert " passed" in done.stdout, done.stdout + done.stderr
    return set(re.findall(r"^(?:FAILED|ERROR) (.+?)(?: - .*)?$", done.stdout, re.M)), done.stdout


def record(folder, *routes):
    """A cassette and a baseline for each route. Gives the address of a server that is gone."""
    with OfflineServer(SCRIPT) as server:
        for sdk, streams in routes:
            monitor = watched(folder / f"{sdk}-{streams}.yaml", server.url, sdk, streams)
            assert_baseline(monitor, folder / f"{sdk}-{streams}.json", update=True)
    return server.url


def without_sizes(path):
    shutil.copy(ROOT / "fixtures" / "releases" / "2513c82" / "baseline.json", path)


def notebook_of(sources):
    cells = [nbformat.v4.new_code_cell(each, execution_count=1) for each in sources]
    return nbformat.v4.new_notebook(cells=cells)


@pytest.mark.parametrize("workers", [[], ["-pxdist", "-n1"]], ids=["alone", "xdist"])
def test_a_cassette_under_pytest(tmp_path, workers):
    url = record(tmp_path, ("anthropic", False))
    (tmp_path / "test_agent.py").write_text(TESTS)
    (baselines := tmp_path / "baselines" / "test_agent").mkdir(parents=True)
    for name in ("same", "grown"):
        shutil.copy(tmp_path / "anthropic-False.json", baselines / f"test_agent[{name}].json")
    without_sizes(baselines / "test_agent[old].json")

    failed, printed = run_pytest(tmp_path, *workers, URL=url, CTXWIDGET_SUMMARY="summary.md")

    assert failed == {"test_agent.py::test_agent[grown]"}
    assert "What grew: results of search +400 (+20.0%)" in printed
    assert printed.count("[old]: The baseline test_agent[old].json holds no sizes") == 1
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert (summary.count("✅ Context baseline"), summary.count("✅ Context budget")) == (2, 2)
    assert "❌ Context baseline not met · ` test_agent.py::test_agent[grown] `" in summary
    assert re.search(r"\| Sent \(bytes\) \| \*\*6,\d+\*\* ❌ \| 6,\d+ \| \+6\.\d% \|", summary)


def test_a_cassette_under_nbval(tmp_path):
    (folder := tmp_path / "notebooks").mkdir()
    routes = [(sdk, streams) for sdk in ("anthropic", "openai") for streams in (False, True)]
    url = record(folder, *routes)
    without_sizes(folder / "old.json")
    checks = [
        f"assert_baseline(watched('{sdk}-{streams}.yaml', {url!r}, {sdk!r}, {streams}, "
        f"is_watch_outside={is_outside}, result={size}), '{sdk}-{streams}.json')"
        for sdk, streams in routes
        for is_outside in (False, True)
        for size in (2000, 2400)
    ]
    imports = "from cassette_agent import watched\nfrom ctxwidget.testing import assert_baseline"
    old = f"assert_baseline(watched('anthropic-False.yaml', {url!r}), 'old.json')"
    nbformat.write(notebook_of([imports, *checks, old]), folder / "agent.ipynb")

    failed, printed = run_pytest(tmp_path, *NBVAL, CTXWIDGET_SUMMARY="summary.md")

    assert failed == {f"notebooks/agent.ipynb::Cell {number}" for number in range(2, 17, 2)}
    assert "What grew: results of search +400 (+20.0%)" in printed
    assert "Cell 17: The baseline old.json holds no sizes" in printed
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert summary.count("✅ Context baseline met · ` notebooks/agent.ipynb `") == 9
    assert summary.count("❌ Context baseline not met") == 8


def test_only_a_meters_html_is_left_out_of_the_comparison(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(ROOT / "tests")]))
    stored = notebook_of(VIEWS.values())
    NotebookClient(stored, kernel_name="python3", store_widget_state=False).execute()
    nbformat.write(stored, tmp_path / "same.ipynb")
    changed = copy.deepcopy(stored)
    cells = dict(zip(VIEWS, changed.cells, strict=True))
    for name, form, old in [
        ("meter", "text/plain", "1,234"),
        ("frame", "text/html", "<td>777"),
        ("html", "text/html", "<b>777"),
        ("extension", "text/plain", "tokens"),
    ]:
        [data] = [each.data for each in cells[name].outputs if old in each.data.get(form, "")]
        data[form] = data[form].replace(old, old + "0")
    nbformat.write(changed, tmp_path / "changed.ipynb")

    failed, _ = run_pytest(tmp_path, *NBVAL)

    assert failed == {f"changed.ipynb::Cell {number}" for number in (1, 4, 5, 7)}
