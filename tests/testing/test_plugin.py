"""The plugin in a pytest of its own, found by its entry point."""

import os
import re
import subprocess
import sys
from functools import partial

import pytest

pytestmark = pytest.mark.slow

ASK = """
import os, sys
import pytest

def ask(words):
    import httpx
    messages = [{"role": "user", "content": "word " * words}]
    body = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": messages}
    httpx.post(os.environ["URL"] + "/v1/messages", json=body).raise_for_status()
"""
TESTS = """
def test_start_up_is_light():
    ours = {name for name in sys.modules if name.startswith(("ctxwidget", "msgspec", "traitlets"))}
    assert ours == {"ctxwidget", "ctxwidget.testing_plugin"}

def test_fixture(context_monitor):
    ask(100)
    assert context_monitor.billed.requests == 1

@pytest.mark.context_budget(max_context=1000)
class TestMarker:
    def test_within(self):
        ask(100)

    def test_over(self):
        ask(1000)

    def test_idle(self):
        pass

    @pytest.mark.context_budget(max_context=2000)
    def test_closest_wins(self):
        ask(1000)

@pytest.mark.parametrize("task", ["a/b", "a:b"])
def test_baseline(context_baseline, task):
    ask(int(os.environ["WORDS"]))
    context_baseline()
"""


@pytest.fixture
def project(tmp_path, serve):
    """Given a file of tests and the plugins to load, gives a function that runs pytest on it."""
    url = serve().url

    def run(plugins, *options, words=100):
        kept = ("PATH", "PYTHONPATH", "SYSTEMROOT")
        environment = {name: os.environ[name] for name in kept if name in os.environ}
        environment |= {"URL": url, "WORDS": str(words), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "--strict-markers", *options]
        command += [f"-p{name}" for name in ("ctxwidget", *plugins)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        lines = done.stdout.splitlines()
        failed = [line.split()[1].split("::")[-1] for line in lines if line.startswith("FAILED")]
        return failed, done.stdout + done.stderr

    def write(tests, *plugins):
        (tmp_path / "test_agent.py").write_text(ASK + tests, encoding="utf-8")
        return partial(run, plugins)

    return write


def test_fixtures_marker_and_option(tmp_path, project):
    pytest = project(TESTS)
    failed, output = pytest()
    assert failed == ["test_over", "test_idle", "test_baseline[a/b]", "test_baseline[a:b]"]
    assert "4 failed, 4 passed" in output
    assert "What filled it (estimated): user messages" in output

    assert "2 passed" in pytest("-k", "baseline", "--update-context-baselines")[1]
    assert len(list(tmp_path.glob("baselines/test_agent/test_baseline*.json"))) == 2
    assert "2 passed" in pytest("-k", "baseline", words=102)[1]
    assert "2 failed" in pytest("-k", "baseline", words=200)[1]


ASYNC_TESTS = """
@pytest.mark.context_budget(max_context=1000, max_requests=2)
class TestAgent(BASE):
    async def test_within(self):
        ask(100)
        await self.worker(100)

    async def test_over(self):
        ask(1000)

    async def test_over_in_the_worker(self):
        ask(100)
        await self.worker(1000)

    async def test_counts_its_own_calls_alone(self):
        ask(100)
        ask(100)
"""
WORKER = """
import anyio

@FIXTURE
async def shared():
    jobs, queue = anyio.create_memory_object_stream()

    async def work():
        async for words, done in queue:
            ask(words)
            done.set()

    async def submit(words):
        await jobs.send((words, done := anyio.Event()))
        await done.wait()

    START

class BASE:
    @pytest.fixture(autouse=True)
    def keep(self, shared):
        self.worker = shared
"""
UNDER_ASYNCIO = """
import asyncio, pytest_asyncio
pytestmark = pytest.mark.asyncio(loop_scope="module")
FIXTURE = pytest_asyncio.fixture(scope="module", loop_scope="module")
""" + WORKER.replace(
    "START", "task = asyncio.create_task(work()); yield submit; jobs.close(); await task"
)
UNDER_ANYIO = """
pytestmark = pytest.mark.anyio
FIXTURE = pytest.fixture(scope="module")
""" + WORKER.replace(
    "START",
    "async with anyio.create_task_group() as group: group.start_soon(work); yield submit; "
    "jobs.close()",
)
UNDER_UNITTEST = """
import asyncio, unittest

class BASE(unittest.IsolatedAsyncioTestCase):
    async def worker(self, words):
        await asyncio.to_thread(ask, words)
"""


@pytest.mark.parametrize(
    ("setup", "plugins", "backends"),
    [
        (UNDER_ASYNCIO, ["asyncio"], [""]),
        (UNDER_ANYIO, ["anyio"], ["[asyncio]", "[trio]"]),
        (UNDER_UNITTEST, [], [""]),
    ],
    ids=["pytest-asyncio", "anyio", "unittest"],
)
def test_async_tests_are_seen(project, setup, plugins, backends):
    failed, output = project(setup + ASYNC_TESTS, *plugins)("--tb=short")
    names = ("test_over", "test_over_in_the_worker")
    assert sorted(failed) == sorted(name + backend for name in names for backend in backends)
    assert f"{len(failed)} failed, {len(failed)} passed" in output
    assert len(re.findall(r"^[E ]*- Context passed 1,000", output, re.MULTILINE)) == len(failed)
    assert "not fully measured" not in output


GAPS = """
import multiprocessing

def leave_a_stream():
    import httpx
    messages = [{"role": "user", "content": "Hello"}]
    body = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": messages, "stream": True}
    client = httpx.Client()
    request = client.build_request("POST", os.environ["URL"] + "/v1/messages", json=body)
    left.append(client.send(request, stream=True).iter_lines())
    next(left[-1])

left = []
pytestmark = pytest.mark.context_budget(max_billed=1000)

def test_gap():
    leave_a_stream()
    ask(100)

@pytest.mark.context_budget(allow=["no_usage"])
def test_allowed():
    leave_a_stream()
    ask(100)

@pytest.mark.context_budget(allow=["no_usge"])
def test_misspelt():
    ask(100)

@pytest.mark.context_budget(max_fraction=0.5, capacity=100)
def test_stated_window():
    ask(100)

def test_fork():
    ask(100)
    worker = multiprocessing.get_context("fork").Process(target=ask, args=[100])
    worker.start()
    worker.join()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_marker_fails_over_a_gap_unless_it_is_allowed(project):
    failed, output = project(GAPS)()
    assert failed == ["test_gap", "test_misspelt", "test_stated_window", "test_fork"]
    for cause in ('allow="no_usage"', "'no_usge'", "window of 100 ", 'allow="unwatched_call"'):
        assert cause in output


DISTRIBUTED = """
@pytest.mark.xdist_group("model")
class TestGrouped:
    @pytest.mark.parametrize("task", ["me@home", "b"])
    def test_baseline(self, context_baseline, task):
        ask(int(os.environ["WORDS"]))
        context_baseline()

@pytest.mark.context_budget(max_context=1000)
def test_over():
    ask(1000)
"""


@pytest.mark.parametrize(
    "mode", ["each", "load", "loadscope", "loadfile", "loadgroup", "worksteal"]
)
def test_xdist_writes_the_same_baselines_and_reports_failures(project, tmp_path, mode):
    pytest = project(DISTRIBUTED, "xdist")
    failed, output = pytest("-n2", f"--dist={mode}", "--update-context-baselines")
    assert set(failed) == {"test_over"}
    assert "Context passed 1,000 tokens at request 1" in output
    assert len(list(tmp_path.glob("baselines/test_agent/*"))) == 2
    assert "2 passed" in pytest("-k", "baseline")[1]
