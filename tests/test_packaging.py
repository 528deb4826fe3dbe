"""The package builds without Node, and the wheel runs the quick start outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """A wheel that was built from the sdist, with no other program on PATH."""
    folder = tmp_path_factory.mktemp("package")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(command, env={"PATH": ""}, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_holds_what_is_not_python(unpacked):
    package = unpacked / "ctxwidget"

    assert (package / "py.typed").exists()
    assert {path.stem for path in package.glob("view/static/*.js")} == {
        "beacon",
        "loader",
        "monitor",
        "compare",
        "teaching",
    }
    assert len(list(package.glob("teaching/course/lessons/*.ipynb"))) == 6
    assert {path.name.split("-")[0] for path in unpacked.iterdir()} == {"ctxwidget"}


def test_the_wheel_runs_the_quick_start(unpacked, tmp_path):
    shutil.copy(ROOT / "notebooks" / "01-quickstart.ipynb", tmp_path)
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "PYTHONPATH": str(unpacked)}

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert python("-c", "import ctxwidget; print(ctxwidget.__file__)").stdout.startswith(
        str(unpacked)
    )
    run = python("-m", "pytest", "--nbval", "--nbval-current-env")
    assert run.returncode == 0, run.stdout


def test_a_monitor_needs_no_heavy_import():
    heavy = {"pandas", "anywidget", "ipywidgets", "IPython", "genai_prices", "asyncio", "anthropic"}
    program = "import ctxwidget, sys; ctxwidget.ContextMonitor(); print(*sys.modules)"

    assert heavy.isdisjoint(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )


FIRST_USE = """
import json, sys, urllib.request
import ctxwidget
from ctxwidget.offline import OfflineServer, Reply

assert ctxwidget.__file__.startswith(sys.prefix)
monitor = ctxwidget.ContextMonitor()
with OfflineServer([Reply("Hi.", usage={"input": 1000, "output": 100})]) as server, monitor.watch():
    body = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "Hello."}]}
    urllib.request.urlopen(f"{server.url}/v1/chat/completions", json.dumps(body).encode()).read()
print(monitor.context.tokens, monitor.billed.cost, monitor.replay(model="gpt-4.1-mini").billed.cost)
print(len(ctxwidget.load_runs("judged.eval").summary()), monitor.widget().frame["count"])
"""


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_it_installs_and_works_with_no_extra(source, unpacked, tmp_path):
    (wheel,) = unpacked.parent.glob("*.whl")
    uv, python = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "env/bin/python"
    wanted = wheel if source == "wheel" else f"ctxwidget @ git+{ROOT.as_uri()}"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run = partial(subprocess.check_output, cwd=tmp_path, env=environment, text=True)
    run([*uv, "venv", "--python", sys.executable, "env"])
    run([*uv, "pip", "install", "--python", python, wanted])
    shutil.copy(ROOT / "fixtures/recorded/inspect/judged.eval", tmp_path)

    # $2 and $8 a million tokens, and for the smaller model $0.40 and $1.60.
    assert run([python, "-c", FIRST_USE]).splitlines() == ["1100 0.0028 0.00056", "4 1"]
