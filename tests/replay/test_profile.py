import pytest
from replay.agents import MODEL, PRICES, agent, answer, step, words
from replay.test_labels import claude_rows

import ctxwidget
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


# Bills worked out by hand. A million tokens cost 10 fresh, 1 read, 20 written, 30 written for an
# hour and 100 as output.

TASK = {"role": "user", "content": "Find the deed."}
SYSTEM = words(2990)


def fed(*exchanges, model=MODEL, monitor=None, system=SYSTEM):
    """Each is a request's messages after the task, its answer, and changes to that one's usage."""
    monitor = monitor or ctxwidget.ContextMonitor(prices=PRICES)
    for messages, reply, usage in exchanges:
        request = {"model": model, "system": system, "messages": [TASK, *messages]}
        monitor.feed(reply | {"model": model, "usage": reply["usage"] | usage}, request=request)
    return monitor


def only(monitor, kind):
    profile = monitor.profile()
    assert profile["billed"].sum() == monitor.billed.total
    assert profile["cost"].sum() == pytest.approx(monitor.billed.cost or 0)
    (found,) = profile[profile["kind"] == kind].itertuples()
    return found


def test_an_item_that_lies_across_the_cache_pays_each_rate_for_its_part():
    hour = {"cache_creation": {"ephemeral_1h_input_tokens": 700, "ephemeral_5m_input_tokens": 300}}
    system = only(fed(([], answer(1500, 500, 1000), hour)), "system")
    fresh = system.tokens - 1500
    assert system.cost == pytest.approx((500 * 1 + 700 * 30 + 300 * 20 + fresh * 10) / 1e6)


def test_a_long_prompt_charges_all_that_it_holds_the_higher_rate():
    run = fed(
        ([], answer(3000), {}),
        (step(1, 200_000, "pond"), answer(203_020), {}),
        monitor=ctxwidget.ContextMonitor(),
    )
    system, result = only(run, "system"), only(run, "tool_result")
    assert system.cost == pytest.approx(system.tokens * (3 + 6) / 1e6)
    assert result.cost == pytest.approx(result.tokens * 6 / 1e6)


def test_output_goes_to_the_new_reply_and_not_to_an_older_one_that_was_edited():
    first, second, third = (step(number, 500, "pond") for number in (1, 2, 3))
    edited = step(1, 500, "pond")
    edited[0]["content"][0]["input"] = {}
    run = fed(
        ([], answer(3000), {}),
        (first, answer(3520), {}),
        (first + second, answer(4040), {}),
        (edited + second + third, answer(4556), {}),
    )
    calls = run.profile().query("kind == 'tool_call'")
    assert list(calls["call_id"]) == ["c1", "c2", "c1", "c3"]
    assert list(calls["billed"] - calls["tokens"] * calls["requests"]) == [20, 20, 0, 20]


@pytest.mark.parametrize("is_sent_back", [True, False])
def test_reasoning_is_billed_to_the_reasoning_and_never_to_the_call(is_sent_back):
    monitor = ctxwidget.ContextMonitor(prices={"gpt-5": {"input": 10, "output": 100}})
    thought = [{"type": "reasoning", "encrypted_content": "sealed", "summary": []}] * is_sent_back
    call = {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c1", "output": words(500)}
    later = [*thought, call, result]
    for number, (added, prompt) in enumerate([([], 3000), (later, 3510 + 400 * is_sent_back)]):
        usage = {"input_tokens": prompt, "output_tokens": 410}
        usage["output_tokens_details"] = {"reasoning_tokens": 400}
        reply = {"object": "response", "id": f"r{number}", "model": "gpt-5", "status": "completed"}
        request = {"model": "gpt-5", "instructions": SYSTEM, "input": [TASK, *added]}
        monitor.feed(reply | {"output": [], "usage": usage}, request=request)
    called = only(monitor, "tool_call")
    assert called.billed == called.tokens + 10
    if is_sent_back:
        reasoning = only(monitor, "reasoning")
        assert reasoning.cost == pytest.approx((400 * 100 + reasoning.tokens * 10) / 1e6)


def test_a_summary_is_billed_its_writing_and_what_it_read_is_billed_once_more():
    history = step(1, 1000, "pond")
    run = fed(([], answer(3000), {}), (history, answer(4020), {}))
    with run.compacting():
        asked = [*history, {"role": "user", "content": "Summarise the conversation."}]
        fed((asked, answer(4030), {"output_tokens": 200}), monitor=run)
    summary = {"role": "user", "content": "Summary of the conversation: " + words(195)}
    fed(([summary], answer(3200), {}), monitor=run)
    result, summary = only(run, "tool_result"), only(run, "summary")
    assert (result.billed, result.dropped_by) == (2 * result.tokens, 4)
    assert summary.cost == pytest.approx((200 * 100 + summary.tokens * 10) / 1e6, rel=0.001)


def test_a_subagent_with_no_price_has_its_tokens_and_no_cost():
    run = fed(([], answer(3000), {}))
    with run.subagent("scout"):
        fed(([], answer(1000), {}), model="home-made", monitor=run, system=words(990, "pond"))
    by_name = run.profile().groupby("conversation")
    assert dict(by_name["billed"].sum()) == {run.main: 3020, "scout": 1020}
    assert by_name["cost"].count()["scout"] == 0
    assert by_name["cost"].sum()[run.main] == pytest.approx((3000 * 10 + 20 * 100) / 1e6)


@pytest.mark.parametrize(("model", "input_share"), [("priced", 3 / 5), ("home-made", 3000 / 3200)])
def test_a_reported_cost_is_shared_by_list_price_or_else_by_tokens(model, input_share):
    monitor = ctxwidget.ContextMonitor(prices={"priced": {"input": 10, "output": 100}})
    usage = {"prompt_tokens": 3000, "completion_tokens": 200, "cost": 0.5}
    reply = {"object": "chat.completion", "id": "gen-1", "model": model, "usage": usage}
    request = {"model": model, "messages": [{"role": "system", "content": SYSTEM}, TASK]}
    monitor.feed(reply | {"choices": [{"finish_reason": "stop"}]}, request=request)
    system = only(monitor, "system")
    assert system.cost == pytest.approx(0.5 * input_share * system.tokens / 3000)


def test_what_a_harness_totals_beyond_its_requests_is_unattributed():
    run = ctxwidget.ContextMonitor(prices=PRICES)
    for each in claude_rows(is_stream=True):
        run.feed(each)
    before = results_of(run)
    # The four requests have 18,100 tokens of prompt and 80 of output, and cost 0.189.
    totals = {"inputTokens": 18_100 + 5000, "outputTokens": 80, "costUSD": 0.189 + 0.05}
    run.feed(
        {"type": "result", "subtype": "success", "session_id": "s", "modelUsage": {MODEL: totals}}
    )
    assert (run.billed.total, run.billed.cost) == (23_180, pytest.approx(0.239))
    assert list(results_of(run)["billed"]) == list(before["billed"])
    assert list(results_of(run)["cost"]) == pytest.approx(list(before["cost"]))
    assert only(run, "unattributed").billed > 5000 + 4 * 2900


def test_a_refused_request_is_billed_to_nothing():
    run = fed(([], answer(3000), {}))
    error = {
        "type": "invalid_request_error",
        "message": "prompt is too long: 9020 tokens > 8000 maximum",
    }
    request = {"model": MODEL, "system": SYSTEM, "messages": [TASK, *step(1, 6000, "pond")]}
    run.feed({"type": "error", "error": error}, request=request)
    system = only(run, "system")
    assert (system.billed, only(run, "tool_result").billed) == (system.tokens, 0)
