"""The other programs that a build runs. What goes wrong with one is a `ValueError` in words."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata, util
from pathlib import Path

# The kernel's extension works with this JupyterLite and this Pyodide, so they change together.
JUPYTERLITE, PYODIDE = "0.8.8", "314.0.8"
_LINES_QUOTED = 4


def require_tools() -> None:
    """Name all that is missing at once, before anything is downloaded."""
    needs = []
    is_installed = all(map(util.find_spec, ("jupyterlite_core", "jupyter_server", "pip")))
    if not is_installed or metadata.version("jupyterlite-core") != JUPYTERLITE:
        needs.append(f'JupyterLite {JUPYTERLITE} (pip install "ctxwidget[site]")')
    if shutil.which("npm") is None:
        needs.append("npm, to download Pyodide (install Node.js)")
    if needs:
        raise ValueError(f"the site needs {' and '.join(needs)}")


def run_npm(task: str, arguments: Sequence[str], folder: Path) -> None:
    _run(task, [shutil.which("npm") or "npm", *arguments], folder)


def run_module(task: str, arguments: Sequence[str], folder: Path, **variables: str) -> None:
    _run(task, [sys.executable, "-m", *arguments], folder, **variables)


def _run(task: str, command: Sequence[str], folder: Path, **variables: str) -> None:
    # These would send the build to the folders of a teacher's own JupyterLite site.
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("JUPYTERLITE_")
    }
    done = subprocess.run(
        command,
        cwd=folder,
        env=inherited | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        lines = [line.strip() for line in (done.stderr or done.stdout).splitlines() if line.strip()]
        raise ValueError(f"could not {task}: {' | '.join(lines[-_LINES_QUOTED:])}")
