"""The pytest plugin. Every pytest run imports it, so it imports ctxwidget only when it is used."""

import hashlib
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .capture.taps.watchers import Watcher
    from .monitor import ContextMonitor

_MARKER = "context_budget"
_UPDATE_OPTION = "--update-context-baselines"
_LONGEST_NAME = 100
_WATCHER: "pytest.StashKey[Watcher]" = pytest.StashKey()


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


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Not at collection, after which other plugins still mark tests and replace them."""
    names = getattr(item, "fixturenames", None)
    if names is not None and item.get_closest_marker(_MARKER) and "context_monitor" not in names:
        names.append("context_monitor")


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after a test that passed, so that a broken budget is its failure and not an error."""
    __tracebackhide__ = True
    markers = list(item.iter_markers(_MARKER))
    if markers:
        from .testing import assert_budget

        if any(marker.args for marker in markers):
            raise TypeError(f"{_MARKER} takes named limits, such as max_context=100_000")
        limits = {name: each for marker in markers[::-1] for name, each in marker.kwargs.items()}
        monitor: Any = getattr(item, "funcargs", {}).get("context_monitor")
        if monitor is None:
            raise TypeError(f"{_MARKER} saw nothing: this test needs the context_monitor fixture")
        # The test is over, so a stream that it left half read will go no further.
        if watcher := item.stash.get(_WATCHER, None):
            watcher.settle(is_interrupted=False)
        assert_budget(monitor, **limits)


@pytest.fixture
def context_monitor(request: pytest.FixtureRequest) -> "Iterator[ContextMonitor]":
    """A ContextMonitor that watches every model call of the test."""
    from .capture.taps.watchers import Watcher
    from .capture.watching import start_everywhere, stop_everywhere
    from .monitor import ContextMonitor

    monitor = ContextMonitor()
    watcher = request.node.stash[_WATCHER] = Watcher(monitor._meter)
    # A `watch` block would not reach a task or thread that a wider fixture has started, and an
    # async test may itself run in one.
    start_everywhere(watcher)
    try:
        yield monitor
    finally:
        stop_everywhere(watcher)
        watcher.settle(is_interrupted=False)
        del request.node.stash[_WATCHER]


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
    # Not the node's id, to which xdist adds the name of a group.
    nodes = takewhile(lambda node: not isinstance(node, pytest.File), reversed(item.listchain()))
    name = ".".join(reversed([node.name for node in nodes])).replace("::", ".")
    safe = re.sub(r"[^\w.\[\]=-]", "_", name)[:_LONGEST_NAME]
    if safe != name:
        # Two tests must not come to share a file.
        safe += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
    suffix = ".json" if call == 1 else f".{call}.json"
    return item.path.parent / "baselines" / item.path.stem / f"{safe}{suffix}"
