"""What the command writes, and what it leaves alone. It downloads with the real pip and npm."""

import errno
import io
import json
import os
import re
import shutil
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from website.classroom import serving

from ctxwidget.cli import main

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
LESSONS = sorted(path.name for path in ROOT.glob("ctxwidget/teaching/course/lessons/*.ipynb"))


def contents(site):
    """Every file's bytes by its path, with those in ctxwidget's wheel."""
    paths = [path for path in site.rglob("*") if path.is_file()]
    found = {path.relative_to(site).as_posix(): path.read_bytes() for path in paths}
    (own,) = [name for name in found if name.startswith("static/pyodide/ctxwidget-")]
    with zipfile.ZipFile(io.BytesIO(found[own])) as wheel:
        return found | {f"wheel/{name}": wheel.read(name) for name in wheel.namelist()}


def test_the_site_has_no_solution_and_no_path_of_this_machine(site, installed):
    found = contents(site)
    assert sorted(path.name for path in (site / "files").iterdir()) == LESSONS
    notebooks = [content for name, content in found.items() if name.endswith(LESSONS[0])]
    assert len(notebooks) == 2
    assert not any(b"# solution" in each or b'"output_type"' in each for each in notebooks)
    places = [str(each).encode() for each in (site.parents[2], installed, ROOT, sys.prefix)]
    assert [name for name, content in found.items() if any(map(content.count, places))] == []


def test_a_web_server_of_another_user_can_read_it(site):
    mask = os.umask(0)
    os.umask(mask)
    modes = {path.stat().st_mode & 0o777 for path in (site, *site.rglob("*"))}
    assert modes == {0o777 & ~mask, 0o666 & ~mask}


def test_the_wheels_meet_every_requirement_but_pandas(site):
    """They are pinned apart from pyproject.toml, and pip is not asked to check them."""
    packages = json.loads((site / "static/pyodide/pyodide-lock.json").read_bytes())["packages"]
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    for package in packages.values():
        with zipfile.ZipFile(site / "static/pyodide" / package["file_name"]) as wheel:
            name = next(each for each in wheel.namelist() if each.endswith(".dist-info/METADATA"))
            needs += re.findall(r"^Requires-Dist: (.+?)\r?$", wheel.read(name).decode(), re.M)
    pyodide = {"sys_platform": "emscripten", "platform_system": "Emscripten", "extra": ""}
    pyodide |= {"python_version": "3.14", "python_full_version": "3.14.2"}
    unmet = {
        need.name
        for need in map(Requirement, needs)
        if not need.marker or need.marker.evaluate(pyodide)
        if not (package := packages.get(canonicalize_name(need.name)))
        or package["version"] not in need.specifier
    }
    # The last two hold only scripts for a page.
    assert unmet == {"pandas", "jupyterlab_widgets", "widgetsnbextension"}


def test_a_second_build_differs_only_by_the_solutions_and_spares_the_teachers_own_site(
    site, build, tmp_path
):
    own, again = tmp_path / "own", tmp_path / "again"
    own.mkdir()
    again.mkdir()
    (own / "jupyter_lite_config.json").write_text('{"LiteBuildConfig": {"apps": ["repl"]}}')
    settings = ("JUPYTERLITE_DIR", "JUPYTERLITE_CACHE_DIR", "JUPYTER_CONFIG_DIR")
    done = build(again, "--solutions", **dict.fromkeys(settings, str(own)))
    assert f"The site is in {again}" in done.stdout
    assert [path.name for path in own.iterdir()] == ["jupyter_lite_config.json"]
    first, second = contents(site), contents(again)
    changed = {name for name in first | second if first.get(name) != second.get(name)}
    # The lists of files have dates.
    assert {name for name in changed if not name.startswith("api/")} == {
        f"files/solutions/{name}" for name in LESSONS
    }
    assert b"# solution" in second[f"files/solutions/{LESSONS[0]}"]


@pytest.mark.parametrize(
    ("folder", "complaint"),
    [(".", "has files in it"), ("notes", "is a file"), ("notes/site", "is a file")],
)
def test_a_teachers_files_are_never_touched(tmp_path, capsys, folder, complaint):
    (tmp_path / "notes").write_text("mine")
    assert main(["course", str(tmp_path / folder), "--site"]) == 2
    assert complaint in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes": "mine"}


def test_missing_tools_are_named_together(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "jupyterlite_core", None)
    assert main(["course", str(tmp_path / "site"), "--site"]) == 2
    assert capsys.readouterr().err == (
        'ctxwidget: the site needs JupyterLite 0.8.8 (pip install "ctxwidget[site]") '
        "and npm, to download Pyodide (install Node.js)\n"
    )
    assert list(tmp_path.iterdir()) == []


def test_a_failed_download_of_pyodide_leaves_nothing(build, tmp_path):
    with serving(tmp_path) as empty:
        npm = {"registry": empty, "noproxy": "127.0.0.1", "cache": str(tmp_path / "cache")}
        variables = {f"npm_config_{name}": value for name, value in npm.items()}
        done = build(tmp_path / "new" / "site", **variables)
    assert done.returncode == 2
    assert re.fullmatch(r"ctxwidget: could not download Pyodide: .*404.*\n", done.stderr)
    assert not (tmp_path / "new").exists()


def test_a_failed_download_of_a_package_leaves_nothing(build, tmp_path):
    done = build(tmp_path / "site", PIP_NO_INDEX="1")
    assert done.returncode == 2
    assert re.fullmatch(r"ctxwidget: could not download the packages: .*==.*\n", done.stderr)
    assert list(tmp_path.iterdir()) == []


def test_a_disk_that_fills_leaves_only_what_the_teacher_put_there(tmp_path, monkeypatch, capsys):
    folder, copy = tmp_path / "new" / "site", shutil.copyfileobj

    def fill_up(source, target, *more):
        if str(getattr(target, "name", "")) == str(folder / "index.html"):
            (folder / "notes").write_text("saved meanwhile")
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target, *more)

    monkeypatch.setattr(shutil, "copyfileobj", fill_up)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert main(["course", str(folder), "--site"]) == 2
    assert "No space left on device" in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == [folder.parent, folder, folder / "notes"]
