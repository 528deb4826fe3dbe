from pathlib import Path

import pytest

import ctxwidget

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def recorded():
    """Load one of Claude Code's recorded streams, by name."""
    return lambda name: ctxwidget.load(FIXTURES / "recorded" / "claude-stream" / f"{name}.jsonl")


@pytest.fixture
def fed():
    """A monitor that was fed a whole Anthropic response for each `usage`."""

    def feed(*usages, model="unlisted", **settings):
        monitor = ctxwidget.ContextMonitor(**{"thresholds": (), **settings})
        for usage in usages:
            monitor.feed({"type": "message", "model": model, "usage": usage})
        return monitor

    return feed
