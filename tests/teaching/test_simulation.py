import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwidget import ContextMonitor, policies
from ctxwidget.teaching import Agent, simulate
from ctxwidget.teaching.course import practice

COUNTS = ["input", "cache_read", "cache_write", "output"]


def bills(agent):
    return simulate(agent).to_frame()["billed"].tolist()


def test_each_step_adds_a_reply_and_a_result():
    monitor = simulate(Agent())
    assert bills(Agent()) == [2_100, 3_100, 4_100, 5_100]
    assert (monitor.context.tokens, monitor.context.capacity) == (5_100, 200_000)
    assert (monitor.turn.total, monitor.billed.total, monitor.billed.cost) == (
        14_400,
        14_400,
        0.048,
    )


@pytest.mark.parametrize("caching", [False, True])
def test_it_agrees_with_the_real_sdk_against_the_practice_model(caching):
    real = ContextMonitor()
    practice.run_agent(real, "Read 12 pages.", caching=caching)
    simulated = simulate(Agent(steps=12, caching=caching))
    assert real.context.tokens == 14_100
    assert real.to_frame()[COUNTS].equals(simulated.to_frame()[COUNTS])


def test_a_compaction_is_billed_and_keeps_the_first_prompt_in_the_cache():
    monitor = simulate(Agent(steps=5, compacts_at=6_000, caching=True))
    assert monitor.to_frame()[COUNTS].to_numpy().tolist()[4:] == [
        [0, 5_000, 1_000, 1_000],
        [0, 2_000, 1_000, 100],
        [0, 3_000, 1_000, 100],
    ]
    assert [(each.trigger, each.pre_tokens) for each in monitor.compactions] == [("auto", 5_100)]


def test_it_compacts_as_a_replay_of_the_real_sdks_run_does():
    real = ContextMonitor(prices=practice.PRICES)
    practice.run_agent(real, "Read 9 pages.", caching=True)
    replayed = real.replay(policies.Compact(5_999, summary=1_000))
    simulated = simulate(Agent(steps=9, caching=True, compacts_at=6_000))
    assert replayed.to_frame()[COUNTS].equals(simulated.to_frame()[COUNTS])
    assert replayed.billed.cost == simulated.billed.cost


def test_a_history_that_a_summary_would_not_shorten_is_left_alone():
    assert bills(Agent(steps=2, result=100, compacts_at=1)) == [2_100, 2_300, 2_500]


def test_subagents_take_five_steps_each_while_there_are_any():
    first, second = [2_100, 3_100, 4_100, 5_100, 6_100, 7_500], [2_100, 3_500]
    assert bills(Agent(steps=6, subagents=3)) == [2_100, *first, 2_700, *second, 3_300]


def test_a_prompt_that_does_not_fit_is_refused_and_ends_the_run(caplog):
    with caplog.at_level(logging.WARNING):
        monitor = simulate(Agent(steps=9, result=15_900, model="sim-small"))
    assert monitor.to_frame()["status"].tolist() == ["completed"] * 4 + ["failed"]
    assert (monitor.context.tokens, monitor.context.state) == (50_100 + 15_900, "stale")
    assert caplog.records == []


@given(st.integers(0, 12), st.integers(0, 5_000), st.integers(1, 5_000), st.booleans())
def test_the_bill_is_the_area_of_a_staircase(steps, result, start, caching):
    monitor = simulate(Agent(steps=steps, result=result, start=start, caching=caching))
    first, last = start + 100, start + 100 + steps * (100 + result)
    assert monitor.context.tokens == last
    assert 2 * monitor.billed.total == (steps + 1) * (first + last)
    assert monitor.faults == 0


def test_numpy_integers_are_counts():
    assert simulate(Agent(steps=np.int64(1), start=np.int64(500))).context.tokens == 1_600


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steps": -1}, "steps must be a whole number from 0 to 10,000, not -1"),
        ({"steps": 10**9}, "steps must be"),
        ({"result": 1.5}, "result must be"),
        ({"reply": 0}, "reply must be a whole number from 1"),
        ({"subagents": True}, "subagents must be"),
        ({"compacts_at": "60k"}, "compacts_at must be"),
        ({"caching": "no"}, "caching must be True or False"),
        ({"model": "gpt-5"}, "one of sim-small, sim-medium, sim-large, not 'gpt-5'"),
        ({"subagent_model": "small"}, "not 'small'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Agent(**settings)


def test_simulate_wants_an_agent():
    with pytest.raises(TypeError, match=r"such as Agent\(steps=10\), not 10"):
        simulate(10)


def test_a_prompt_that_is_too_short_is_not_cached():
    table = simulate(Agent(steps=3, start=300, result=400, caching=True)).to_frame()
    # The prompts are 300, 800, 1,300 and 1,800 tokens.
    assert table.input.tolist() == [300, 800, 0, 0]
    assert table.cache_write.tolist() == [0, 0, 1_300, 500]
    assert table.cache_read.tolist() == [0, 0, 0, 1_300]
