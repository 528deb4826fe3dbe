"""The pytest plugin. Every pytest run imports it, so it imports ctxwidget only when it is used."""

import hashlib
import logging
import os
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
_SUMMARY_VARIABLE = "CTXWIDGET_SUMMARY"
_STILL_VIEW = '<div class="ctxwidget-still"'
_REMARK = "ctxwidget_remark"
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
    remarks, logger = _Remarks(), logging.getLogger("ctxwidget.testing")
    config.pluginmanager.register(remarks)
    logger.addHandler(remarks)
    config.add_cleanup(lambda: logger.removeHandler(remarks))
    if summary := os.environ.get(_SUMMARY_VARIABLE):
        # A notebook's kernel starts in another folder, and a test may move to one.
        patch = pytest.MonkeyPatch()
        patch.setenv(_SUMMARY_VARIABLE, str(Path(os.path.expanduser(summary)).absolute()))  # noqa: PTH111
        config.add_cleanup(patch.undo)


class _Remarks(logging.Handler):
    """Lists at the end what a check left unchecked, since pytest hides a passing test's output."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._logged: list[str] = []
        self._lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._logged.append(record.getMessage())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: "pytest.CallInfo[None]") -> None:
        if call.when == "teardown":
            outputs = getattr(item, "test_outputs", None) or ()
            shown = [each["data"]["text/plain"] for each in outputs if _is_remark(each)]
            # An xdist worker's report takes them along.
            item.user_properties += [(_REMARK, each) for each in self._logged + shown]
            self._logged.clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = report.user_properties if report.when == "teardown" else ()
        self._lines += [f"{report.nodeid}: {each[1]}" for each in properties if each[0] == _REMARK]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("context baselines", yellow=True)
            terminalreporter.line("\n".join(self._lines))


def pytest_itemcollected(item: Any) -> None:
    """Have nbval compare a meter by its text. Its HTML is redrawn after nbval has seen it."""
    if type(item).__name__ == "IPyNbCell" and (compare := getattr(item, "compare_outputs", None)):
        item.compare_outputs = lambda new, stored, *rest, **options: compare(
            _comparable(new), _comparable(stored), *rest, **options
        )


def _comparable(outputs: list[Any]) -> list[Any]:
    kept = []
    for output in outputs:
        data = output.get("data", {})
        if str(data.get("text/html")).startswith(_STILL_VIEW):
            output = type(output)(output, data={**data, "text/html": "A ctxwidget meter"})
        if not _is_remark(output):
            kept.append(output)
    return kept


def _is_remark(output: Any) -> bool:
    return bool(output.get("metadata", {}).get("ctxwidget") == {"remark": True})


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
