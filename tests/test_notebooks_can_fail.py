"""The notebooks are tests only if a wrong figure fails them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
ACCEPTANCE = ROOT / "tests/notebooks/acceptance.ipynb"
NOTEBOOKS = [
    *sorted(ROOT.glob("notebooks/*.ipynb")),
    *sorted(ROOT.glob("ctxwidget/**/lessons/*.ipynb")),
    ROOT / "examples/dask-sweep.ipynb",
    ACCEPTANCE,
]
FIGURE = re.compile(r"\d,?\d{3}")

FAULTS = {
    "bill as context": """
from msgspec.structs import replace
from ctxwidget.core.meter import Meter
true_context = Meter.context
Meter.context = lambda meter, *args: replace(true_context(meter, *args), usage=meter.billed())
""",
    "start usage dropped": """
from ctxwidget.core import requests
assert requests.merge
requests.merge = lambda earlier, later: later
""",
    "unknown as 0": """
from ctxwidget.core.context import Context
Context.tokens = property(lambda context: context.usage.total or 0)
""",
    "subagent counted in the parent": """
from ctxwidget.core import events, writer
history_of = writer._history_of
writer._history_of = lambda ledger, channel, event: history_of(ledger, channel, events.Event())
""",
}


def first_failure(notebook, folder, like=ACCEPTANCE):
    """Run a changed notebook as the suite would, in a copy of what it needs."""
    shutil.copytree(ROOT / "fixtures", folder / "fixtures")
    shutil.copy(ROOT / "conftest.py", folder)
    changed = folder / like.relative_to(ROOT)
    changed.parent.mkdir(parents=True)
    nbformat.write(notebook, changed)
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "--exitfirst"]
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 1, run.stdout
    return run.stdout


def alter_first_figure(notebook):
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            holder, key = (output, "text") if "text" in output else (output.data, "text/plain")
            if FIGURE.search(holder.get(key, "")):
                holder[key] = FIGURE.sub("424,242", holder[key], count=1)
                return
    pytest.fail("It stores no figure.")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_an_altered_figure_fails(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    alter_first_figure(notebook)

    report = first_failure(notebook, tmp_path, like=path)

    assert "Cell outputs differ" in report
    assert "424,242" in report


@pytest.mark.parametrize("fault", FAULTS)
def test_the_acceptance_notebook_catches_a_classic_fault(fault, tmp_path):
    notebook = nbformat.read(ACCEPTANCE, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(FAULTS[fault], execution_count=1))

    assert "Cell outputs differ" in first_failure(notebook, tmp_path)


def test_a_notebook_without_outputs_fails(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("print(1)")])

    assert "no stored run" in first_failure(notebook, tmp_path)
