"""The manual's Python examples run, each page in an IPython session of its own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctxwidget

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"(<!-- not run -->\n+)?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SESSION = """
import sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance(colors="nocolor")
for example in sys.stdin.read().split("\\0"):
    if not shell.run_cell(example).success:
        sys.exit(1)
"""


def examples_of(page):
    found = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [code for is_not_run, code in found if not is_not_run]


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples_of(page)
]


def run(examples, folder, url):
    shutil.copytree(ROOT / "fixtures", folder / "fixtures")
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "HOME": str(folder),
        "PYTHONUTF8": "1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "dummy",
    }
    return subprocess.run(
        [sys.executable, "-c", SESSION],
        input="\0".join(examples),
        cwd=folder,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, serve):
    session = run(examples_of(page), tmp_path, serve().url)

    assert session.returncode == 0, session.stdout + session.stderr
    assert "ctxwidget skipped something" not in session.stderr


def test_a_broken_example_is_noticed(tmp_path, serve):
    assert run(["import ctxwidget", "ctxwidget.Monitor()"], tmp_path, serve().url).returncode == 1


def test_the_saved_formats_sample_is_a_file_that_loads(tmp_path):
    page = (ROOT / "docs" / "saved-format.md").read_text(encoding="utf-8")
    (sample,) = re.findall(r"^```json\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (tmp_path / "run.jsonl").write_text(sample)
    monitor = ctxwidget.load(tmp_path / "run.jsonl")

    assert (monitor.context.tokens, monitor.context.fraction) == (1_000, 0.005)
