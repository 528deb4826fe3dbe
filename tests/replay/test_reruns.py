"""A replay against really running the same policy, on a server that the replay does not know."""

from dataclasses import replace

import pytest
from replay.reruns import AGENTS, PAIRS, Agent, figures, run

from ctxwidget import policies

pytestmark = pytest.mark.slow

# `benchmarks/replay.py` has every pair on every agent.
CASES = [
    *((agent, name) for agent in ("marked", "automatic") for name in PAIRS),
    ("parallel calls", "TruncateToolResults"),
    ("chat", "SlidingWindow"),
    ("reasoning", "DropTools"),
    ("reasoning", "KeepAll, after a window"),
    ("parallel calls", "KeepAll, after summaries"),
    ("two user marks", "ClearToolResults"),
    ("system mark", "SlidingWindow"),
    ("chain", "ClearToolResults"),
    ("chats that share a prompt", "DropTools"),
]


@pytest.mark.parametrize(
    ("agent", "name"), [case for case in CASES if PAIRS[case[1]].suits(AGENTS[case[0]])]
)
def test_peak_tokens_and_cost_are_within_two_percent(agent, name):
    replayed, real = PAIRS[name].runs(AGENTS[agent])
    assert figures(replayed) == pytest.approx(figures(real), rel=0.02)
    assert not real.notices


@pytest.mark.parametrize(
    ("recorded", "real"),
    [
        (Agent(), Agent("completions")),
        (Agent("completions"), Agent()),
        (Agent(), Agent(model="claude-opus-4-1")),
    ],
)
def test_another_model_brings_its_prices_and_its_cache(recorded, real):
    replayed = run(recorded).replay(model=run(real).to_frame()["model"].iloc[0])
    assert figures(replayed) == pytest.approx(figures(run(real)), rel=0.02)


def test_a_window_bills_fewer_tokens_and_really_costs_more():
    _, tokens, cost = figures(run(Agent()))
    window = policies.SlidingWindow(4)
    _, fewer, more = figures(run(replace(Agent(), applies=(window,))))
    assert fewer < tokens * 0.7
    assert more > cost * 1.5


def test_a_model_that_marks_the_end_itself_caches_an_unmarked_run():
    bill = run(Agent(marks=())).replay(model="gpt-5.6").billed
    assert bill.cache_read > bill.total * 0.8
