import os

import pytest
from browser import hosts


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, so it must not outlast the module."""
    if hosts.CHROMIUM is None:
        if os.environ.get("CI"):
            pytest.fail("Chromium is not on PATH, and CI may skip nothing")
        pytest.skip("browser tests need Chromium on PATH")
    with hosts.chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A page that fails the test if one of our scripts throws in it."""
    opened, errors = hosts.new_page(browser), []
    opened.on("pageerror", lambda error: errors.append(error.stack or ""))
    yield opened
    opened.context.close()
    assert not [stack for stack in errors if "blob:" in stack]


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    with hosts.jupyter(tmp_path_factory.mktemp("lab")) as host:
        yield host


@pytest.fixture
def open_notebook(page, request):
    """`open_notebook(source, source, ...)` gives a `hosts.Notebook` in real JupyterLab."""
    notebooks = []

    def open_cells(*cells):
        notebooks.append(hosts.Notebook(request.getfixturevalue("lab"), page, cells))
        return notebooks[-1]

    yield open_cells
    for notebook in notebooks[-1:]:
        notebook.shut_down()
