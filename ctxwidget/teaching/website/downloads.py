"""Fetching the site's parts with npm and pip, which know the teacher's mirrors and proxies."""

from importlib.resources import files
from pathlib import Path

from .tools import JUPYTERLITE, PYODIDE, run_module, run_npm

_FOR_PYODIDE = ("--python-version=3.14", "--platform=pyemscripten_2026_0_wasm32")


def download_pyodide(folder: Path) -> Path:
    """The archive of the runtime, which has no packages."""
    run_npm("download Pyodide", ["pack", "--ignore-scripts", f"pyodide@{PYODIDE}"], folder)
    return folder / f"pyodide-{PYODIDE}.tgz"


def download_wheels(folder: Path) -> list[Path]:
    """The packages, and the wheel that holds the kernel's extension."""
    pins = (files(__package__) / "wheels.txt").read_text("utf-8").split()
    pins.append(f"jupyterlite-pyodide-kernel=={JUPYTERLITE}")
    # pip would judge dependencies by this machine's platform. The pins are complete without them.
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest=wheels", *_FOR_PYODIDE]
    run_module("download the packages", ["pip", "download", *options, *pins], folder)
    return sorted((folder / "wheels").glob("*.whl"))
