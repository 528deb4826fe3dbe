"""With no change a replay is the record, and a profile adds up to the bill."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from replay.agents import agent

import ctxwidget

FIXTURES = Path(__file__).parents[2] / "fixtures"
COUNTS = ["request", "conversation", "turn", "kind", "context", "capacity"]
COUNTS += ["input", "cache_read", "cache_write", "output"]


def check(run):
    replayed, profile = run.replay(), run.profile()
    assert replayed.to_frame()[COUNTS].equals(run.to_frame()[COUNTS])
    for figures in (replayed, run.replay(cache="off")):
        assert (figures.billed.total, figures.context.tokens, len(figures.compactions)) == (
            run.billed.total,
            run.context.tokens,
            len(run.compactions),
        )
    assert (replayed.billed.cost or 0) == pytest.approx(run.billed.cost or 0)
    assert replayed.billed.is_complete == run.billed.is_complete
    assert profile["billed"].sum() == (run.billed.total or 0)
    assert profile["cost"].sum() == pytest.approx(run.billed.cost or 0)
    assert not (profile["cost"] < 0).any()


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.rglob("*.jsonl")), ids=lambda path: str(path.relative_to(FIXTURES))
)
def test_on_every_fixture(path):
    check(ctxwidget.load(path))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(40, 3000), max_size=7), st.booleans(), st.sets(st.integers(1, 8)))
def test_on_generated_runs(results, cached, missed):
    check(agent(*results, cached=cached, missed=missed))
