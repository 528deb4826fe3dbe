"""The site is built once, as a teacher builds it: by the command of a wheel, outside the clone."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urljoin

import pytest
from browser import hosts
from website.classroom import Lesson, serving

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


@pytest.fixture(scope="session")
def build(installed, tmp_path_factory):
    """`build(folder, *options, **variables)` runs the command, with a scratch folder of its own."""

    def run(folder, *options, **variables):
        scratch = tmp_path_factory.mktemp("scratch")
        own = {"PYTHONPATH": str(installed), "TMPDIR": str(scratch)}
        command = [sys.executable, "-m", "ctxwidget", "course", folder, "--site", *options]
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | own | variables, capture_output=True, text=True
        )
        assert not list(scratch.glob("ctxwidget*"))
        return done

    return run


@pytest.fixture(scope="session")
def site(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("www") / "~teacher" / "week 1"
    done = build(folder)
    assert (done.returncode, done.stderr) == (0, "")
    return folder


@pytest.fixture(scope="session")
def link(site):
    with serving(site.parents[1]) as url:
        yield f"{url}/~teacher/week%201/"


@pytest.fixture(scope="module")
def visit(link):
    """One student's visit, with all that the page asked for and what it threw."""
    with hosts.chromium() as browser:
        page, asked, errors = hosts.new_page(browser), [], []
        page.context.on("request", lambda request: asked.append(request.url))
        page.on("websocket", lambda socket: asked.append(socket.url))
        page.on("pageerror", lambda error: errors.append(error.stack or ""))
        lesson = Lesson(page, link)
        assert lesson.name.startswith("1-"), "the link should open at the first lesson"
        yield lesson, asked, errors


@pytest.fixture
def lesson(visit, link):
    """The test fails if anything outside the site was asked for, or one of our scripts threw."""
    lesson, asked, errors = visit
    yield lesson
    # The kernel's worker fetches this, so its requests are among those that are seen.
    assert f"{link}static/pyodide/pyodide.asm.wasm" in asked
    # The site's own service worker answers these two.
    own = f"{link.replace('%', '%25')}api/drive", urljoin(link, "/api/service-worker-heartbeat")
    assert [url for url in asked if not url.startswith((link, *own, "blob:", "data:"))] == []
    assert not [stack for stack in errors if "blob:" in stack]
