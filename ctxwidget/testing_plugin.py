"""The pytest plugin. Every pytest run imports it, so it imports ctxwidget only when it is used."""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .monitor import ContextMonitor

_MARKER = "context_budget"
_UPDATE_OPTION = "--update-context-baselines"
_LONGEST_NAME = 100


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ctxwidget").addoption(
        _UPDATE_OPTION,
        action="store_true",
        help="write the baselines of the context_baseline fixture instead of checking them",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{_MARKER}(**limits): hold the test's model calls to the limits of "
        "ctxwidget.testing.assert_budget",
    )


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        names = getattr(item, "fixturenames", None)
        if (
            names is not None
            and item.get_closest_marker(_MARKER)
            and "context_monitor" not in names
        ):
            names.append("context_monitor")


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after a test that passed, so that a broken budget is its failure and not an error."""
    __tracebackhide__ = True
    markers = list(item.iter_markers(_MARKER))
    if markers and isinstance(item, pytest.Function):
        from .testing import assert_budget

        if any(marker.args for marker in markers):
            raise TypeError(f"{_MARKER} takes named limits, such as max_context=100_000")
        limits = {name: each for marker in markers[::-1] for name, each in marker.kwargs.items()}
        monitor: Any = item.funcargs["context_monitor"]
        assert_budget(monitor, **limits)


@pytest.fixture
def context_monitor() -> "Iterator[ContextMonitor]":
    """A ContextMonitor that watches every model call of the test."""
    from .monitor import ContextMonitor

    monitor = ContextMonitor()
    with monitor.watch():
        yield monitor


@pytest.fixture
def context_baseline(
    request: pytest.FixtureRequest, context_monitor: "ContextMonitor"
) -> Callable[..., None]:
    """Call it to hold the test's model calls so far to baselines/MODULE/TEST.json."""
    from .testing import assert_baseline

    calls = 0

    def check(runs: Any = None, **options: Any) -> None:
        __tracebackhide__ = True
        nonlocal calls
        calls += 1
        options.setdefault("update", request.config.getoption(_UPDATE_OPTION))
        path = _baseline_path(request.node, calls)
        assert_baseline(context_monitor if runs is None else runs, path, **options)

    return check


def _baseline_path(item: pytest.Item, call: int) -> Path:
    name = item.nodeid.partition("::")[2].replace("::", ".")
    safe = re.sub(r"[^\w.\[\]=-]", "_", name)[:_LONGEST_NAME]
    if safe != name:
        # Two tests must not come to share a file.
        safe += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
    suffix = ".json" if call == 1 else f".{call}.json"
    return item.path.parent / "baselines" / item.path.stem / f"{safe}{suffix}"
