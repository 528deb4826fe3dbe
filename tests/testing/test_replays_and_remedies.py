import json

import pytest
from replay.agents import agent

import ctxwidget
from ctxwidget.testing import BudgetError, assert_baseline, assert_budget, remedies


def failure(runs, **limits):
    with pytest.raises(BudgetError) as caught:
        assert_budget(runs, **limits)
    return str(caught.value)


def test_a_replay_passes_only_when_asked_to():
    monitor = agent(1000)
    for runs in (monitor.replay(), ctxwidget.Runs([monitor, monitor.replay()]).merge()):
        assert 'no measurement.\n  To accept this, pass allow="simulated"' in failure(
            runs, max_billed=10**6
        )
        assert_budget(runs, max_billed=10**6, allow="simulated")
    assert "Simulated by replay()." in failure(monitor.replay(), max_billed=9, allow="simulated")


def test_a_replay_that_outgrew_its_window_fails():
    replay = agent(1000).replay(capacity=3500)
    assert "outgrows the window at request 2" in failure(replay, max_cost=9, allow="simulated")


def test_a_baseline_of_a_replay_keeps_the_mark(tmp_path):
    monitor, path = agent(1000), tmp_path / "baseline.json"
    with pytest.raises(BudgetError, match="The run is a replay"):
        assert_baseline(monitor.replay(), path, update=True)
    assert_baseline(monitor.replay(), path, update=True, allow="simulated")
    with pytest.raises(BudgetError, match="The baseline is a replay's"):
        assert_baseline(monitor, path)
    assert_baseline(monitor, path, allow="simulated")
    assert_baseline(monitor, path, update=True)
    assert "is_simulated" not in json.loads(path.read_text())["runs"]["run 1"]
    with pytest.raises(BudgetError, match="The run is a replay"):
        assert_baseline(monitor.replay(), path)


def test_the_suggestion_is_for_the_limit_that_failed():
    # Prompts of 3,000 to 9,000 by 1,000 are 42,000 tokens: $0.42, and $0.014 of output. Cached,
    # 9,000 are written at $20 and 33,000 read at $1.
    message = failure(agent(*[1000] * 6), max_cost=0.3)
    assert "the cost would go from $0.43 to $0.23: monitor.replay(cache='5m')" in message
    assert "still over the limit: " in failure(agent(*[1000] * 6), max_cost=0.01)
    message = failure(agent(9000, 300, 300), max_billed=30_000)
    assert "the tokens billed would go from 39,980 to " in message
    assert message.endswith("monitor.replay(policies.TruncateToolResults(2_000))")


@pytest.mark.parametrize("limit", [{"max_context": 15_000}, {"max_fraction": 0.075}])
def test_a_change_that_costs_more_is_named_if_it_keeps_the_context_within_the_limit(limit):
    monitor = agent(*[1900] * 7, cached=True)
    assert monitor.suggestions().empty
    call = failure(monitor, **limit).rpartition(": ")[2]
    replay = eval(call, {"monitor": monitor, "policies": ctxwidget.policies})
    assert_budget(replay, allow="simulated", **limit)


def test_nothing_is_suggested_where_nothing_helps():
    assert "Suggestion" not in failure(agent(100, 200, cached=True), max_cost=0.01)
    assert "Suggestion" not in failure(agent(*[1000] * 6), max_requests=1)


def test_a_fault_in_a_suggestion_leaves_the_failure(monkeypatch):
    monkeypatch.setattr(remedies, "suggest", lambda _: 1 / 0)
    assert "The cost passed $0.30" in failure(agent(*[1000] * 6), max_cost=0.3)


def test_the_runs_of_one_check_share_a_fixed_amount_of_work(monkeypatch):
    monkeypatch.setattr(remedies, "_MOST_REQUESTS", 10)
    message = failure([agent(*[1000] * 6), agent(*[1000] * 6)], max_cost=0.3)
    assert message.count("Suggestion:") == 1
    assert message.endswith("call suggestions() or run `ctxwidget suggest`.")


def test_too_little_from_the_cache_names_the_change_that_is_enough():
    # Of prompts of 3,000, 4,000 and 5,000 tokens, 7,000 would be read.
    expected = "58% would be read from the cache: monitor.replay(cache='5m')"
    assert expected in failure(agent(1000, 1000), min_cache_share=0.5)


def test_fewer_results_are_kept_where_only_that_fits():
    rows = agent(*[2000] * 6, capacity=6000).suggestions()
    assert any("ClearToolResults(keep=1, " in each for each in rows["replay"])
