"""Putting the site together, and handing it over."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ...storage.files import user_path
from ..course.copying import copy_course
from .downloads import download_pyodide, download_wheels
from .runtime import ENTRY, name_of, own_wheel, write_runtime
from .tools import require_tools, run_module

# These run in the page. anywidget has a part for the kernel as well.
_PAGE_ONLY = ("jupyterlab-widgets", "jupyterlite-pyodide-kernel")
_EXTENSIONS = (*_PAGE_ONLY, "anywidget")
_RUNTIME = "static/pyodide"
# Students reload the page, and with the usual two minutes would lose their latest answers.
_SOON_SAVED = {"@jupyterlab/docmanager-extension:plugin": {"autosaveInterval": 3}}


def build_site(
    folder: str | os.PathLike[str], *, solutions: bool, tell: Callable[[str], None]
) -> Path:
    """Build the site in `folder`, which must be new or empty. `tell` hears of each step."""
    target = user_path(folder).absolute()
    _require_empty(target)
    require_tools()
    with tempfile.TemporaryDirectory(prefix="ctxwidget-site-") as scratch_name:
        scratch = Path(scratch_name).resolve()
        tell("Downloading Pyodide and the packages...")
        archive = download_pyodide(scratch)
        wheels = [*download_wheels(scratch), own_wheel(scratch)]
        packages = [each for each in wheels if name_of(each) not in _PAGE_ONLY]
        extensions = [each for each in wheels if name_of(each) in _EXTENSIONS]
        tell("Building the pages...")
        built = _build_pages(scratch / "lite", extensions, packages, solutions)
        write_runtime(built / _RUNTIME, archive, packages)
        _hand_over(built, target)
    return target


def _require_empty(target: Path) -> None:
    nearest = next(path for path in (target, *target.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file, and the site needs a folder")
    if nearest == target and any(target.iterdir()):
        raise FileExistsError(f"{target} has files in it, and the site needs a new or empty folder")
    if not os.access(nearest, os.W_OK):
        raise PermissionError(f"{nearest} is a folder that you cannot write to")


def _build_pages(
    source: Path, extensions: Sequence[Path], packages: Sequence[Path], solutions: bool
) -> Path:
    first_lesson = copy_course(source / "files", solutions=solutions).written[0].name
    build = {
        "apps": ["lab"],
        "contents": ["files"],
        "output_dir": "built",
        "workspaces": ["default.jupyterlab-workspace"],
        "federated_extensions": [str(each) for each in extensions],
        # Whatever else the teacher has installed stays out.
        "ignore_sys_prefix": True,
        "disable_addons": _foreign_addons(),
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
    }
    for name, content in {
        "jupyter_lite_config.json": {"LiteBuildConfig": build},
        "jupyter-lite.json": _page_settings(packages),
        "overrides.json": _SOON_SAVED,
        "default.jupyterlab-workspace": _workspace(first_lesson),
    }.items():
        (source / name).write_text(json.dumps(content), encoding="utf-8")
    own_settings = str(source / "settings")
    run_module(
        "build the pages", ["jupyterlite_core", "build"], source, JUPYTER_CONFIG_DIR=own_settings
    )
    return source / "built"


def _foreign_addons() -> list[str]:
    addons = entry_points(group="jupyterlite.addon.v0")
    return [each.name for each in addons if not each.module.startswith("jupyterlite_core.")]


def _page_settings(packages: Sequence[Path]) -> dict[str, Any]:
    kernel = {
        "pyodideUrl": f"./{_RUNTIME}/{ENTRY}",
        "disablePyPIFallback": True,
        "loadPyodideOptions": {"packages": [name_of(each) for each in packages]},
    }
    return {
        "jupyter-lite-schema-version": 0,
        "jupyter-config-data": {
            "appName": "ctxwidget course",
            "exposeAppInBrowser": True,
            "litePluginSettings": {"@jupyterlite/pyodide-kernel-extension:kernel": kernel},
        },
    }


def _workspace(lesson: str) -> dict[str, Any]:
    """What a first visit shows: this lesson, beside the list of them all."""
    tab = f"notebook:{lesson}"
    layout = {
        "main": {"dock": {"type": "tab-area", "currentIndex": 0, "widgets": [tab]}, "current": tab},
        "left": {"collapsed": False, "visible": True, "current": "filebrowser"},
        "relativeSizes": [0.2, 0.8, 0],
    }
    opened = {"data": {"path": lesson, "factory": "Notebook"}}
    return {"data": {"layout-restorer:data": layout, tab: opened}, "metadata": {"id": "default"}}


def _hand_over(built: Path, target: Path) -> None:
    """If the disk fills, or the teacher interrupts, take back what was put there and no more."""
    _require_empty(target)
    new_folders = [path for path in (target, *target.parents) if not path.exists()]
    target.mkdir(parents=True, exist_ok=True)
    placed = []
    try:
        for source in sorted(built.rglob("*")):
            # A copy that is made afresh has the teacher's usual permissions, whatever the source's.
            path = target / source.relative_to(built)
            if source.is_dir():
                path.mkdir()
                placed.append(path)
            else:
                with source.open("rb") as original, path.open("xb") as copy:
                    placed.append(path)
                    shutil.copyfileobj(original, copy)
    except BaseException:
        for path in [*reversed(placed), *new_folders]:
            with suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        raise
