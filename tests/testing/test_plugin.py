"""The plugin in a pytest of its own, found by its entry point."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

TESTS = """
import os, sys
import pytest

def ask(words):
    import httpx
    messages = [{"role": "user", "content": "word " * words}]
    body = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": messages}
    httpx.post(os.environ["URL"] + "/v1/messages", json=body).raise_for_status()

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


def test_fixtures_marker_and_option(tmp_path, serve):
    (tmp_path / "test_agent.py").write_text(TESTS, encoding="utf-8")
    url = serve().url

    def pytest(*options, words=100):
        environment = {
            name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ
        }
        environment |= {"URL": url, "WORDS": str(words), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-p", "ctxwidget", "--strict-markers", *options]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        lines = done.stdout.splitlines()
        failed = [line.split()[1].split("::")[-1] for line in lines if line.startswith("FAILED")]
        return failed, done.stdout

    failed, output = pytest()
    assert failed == ["test_over", "test_idle", "test_baseline[a/b]", "test_baseline[a:b]"]
    assert "4 failed, 4 passed" in output
    assert "What filled it (estimated): user messages" in output

    assert "2 passed" in pytest("-k", "baseline", "--update-context-baselines")[1]
    assert len(list(tmp_path.glob("baselines/test_agent/test_baseline*.json"))) == 2
    assert "2 passed" in pytest("-k", "baseline", words=102)[1]
    assert "2 failed" in pytest("-k", "baseline", words=200)[1]
