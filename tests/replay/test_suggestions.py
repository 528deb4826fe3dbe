import re

import pytest
from replay.agents import agent

from ctxwidget import policies


def calls(monitor):
    return [text.removeprefix("monitor.replay") for text in monitor.suggestions()["replay"]]


def test_a_lean_run_gets_no_row():
    assert calls(agent(100, 200, 300, cached=True)) == []


def test_lossless_changes_come_first():
    run = agent(900, 900, 9000, 900, 900, texts=["mill", "mill", "pond", "weir", "race"])
    assert calls(run) == [
        "(cache='5m')",
        "(policies.DropDuplicates())",
        "(policies.TruncateToolResults(2_000))",
    ]
    assert list(run.suggestions()["is_lossless"]) == [True, True, False]


def test_each_row_is_the_replay_that_it_names():
    monitor = agent(*[4000] * 7)
    rows = monitor.suggestions()
    assert len(rows) >= 3
    for row in rows.itertuples():
        replayed = eval(row.replay, {"monitor": monitor, "policies": policies})
        assert (row.cost, row.margin) == (replayed.billed.cost, replayed.simulation.margin)
        assert row.saving == pytest.approx(monitor.billed.cost - replayed.billed.cost)
        assert row.peak_context == replayed.to_frame()["context"].max()


def test_a_change_that_costs_more_is_named_only_where_the_run_did_not_fit():
    assert calls(agent(*[1900] * 7, cached=True)) == []
    rows = agent(*[1900] * 7, cached=True, capacity=15_000).suggestions()
    assert len(rows) > 0
    assert (rows["saving"] < 0).all()
    assert (rows["peak_context"] <= 15_020).all()


def test_an_agent_that_compacts_too_early_is_given_a_later_threshold():
    hasty = agent(*[1000] * 30, cached=True).replay(policies.Compact(7000, summary=3000))
    assert hasty.to_frame()["context"].max() < 10_000
    (call,) = [each for each in calls(hasty) if "Compact" in each]
    at, summary = map(int, re.findall(r"\d[\d_]*", call))
    assert call.startswith("(policies.KeepAll(), ")
    assert at >= 10_000
    assert summary == pytest.approx(3000, rel=0.05)
