import pytest
from replay.agents import agent

from ctxwidget import policies


def results_of(monitor):
    profile = monitor.profile()
    return profile[profile["kind"] == "tool_result"]


def test_a_result_is_written_once_and_then_read_at_each_request():
    first = results_of(agent(1025, 500, 500, cached=True)).iloc[0]
    assert (first.tool, first.call_id, first.added_by, first.requests) == ("read", "c1", 2, 3)
    assert first.tokens == pytest.approx(1000, abs=5)
    assert first.billed == 3 * first.tokens
    assert first.cost == pytest.approx(first.tokens * (20 + 1 + 1) / 1e6)


def test_a_miss_is_paid_by_all_that_the_prompt_held():
    first = results_of(agent(1025, 500, 500, cached=True, missed=[3])).iloc[0]
    assert first.cost == pytest.approx(first.tokens * (20 + 20 + 1) / 1e6)


def test_a_call_is_billed_as_output_too():
    profile = agent(1000, 1000).profile()
    call = profile[profile["kind"] == "tool_call"].iloc[0]
    assert call.billed == 20 + 2 * call.tokens
    assert call.cost == pytest.approx((20 * 100 + 2 * call.tokens * 10) / 1e6)


def test_the_last_answer_was_in_no_prompt():
    profile = agent(1000).profile().set_index("kind")
    assert profile.loc["unattributed", "billed"] == 20 + 2 * profile.loc["unattributed", "tokens"]


def test_a_copy_points_to_the_row_that_was_in_the_window_with_it():
    run = agent(500, 500, 500, texts=["mill", "pond", "mill"])
    rows = results_of(run)
    assert list(rows["copy_of"].fillna(-1)) == [-1, -1, rows.index[0]]
    apart = results_of(run.replay(policies.SlidingWindow(2)))
    assert list(apart["copy_of"].isna()) == [True] * 3
    assert list(apart["dropped_by"].fillna(0)) == [4, 0, 0]
