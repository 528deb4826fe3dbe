import anthropic
import pytest
from runs.sweeps import PRICES, RECORDED, response, run, write_lines
from traffic import HAIKU, SONNET, body, bucket, fed, feed, init, result, start, stream, usage

import ctxwidget
from ctxwidget.testing import BudgetError, assert_budget


@pytest.fixture
def monitor():
    """Contexts of 1,000, 4,000 and 2,000, a compaction, and a cost of $0.00622."""
    monitor = fed(response(990), response(3990, read=1000), prices=PRICES)
    monitor.mark_compaction()
    return feed(monitor, response(1990))


def failure(runs, **limits):
    with pytest.raises(BudgetError) as caught:
        assert_budget(runs, **limits)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "enough", "too_little", "message"),
    [
        ("max_context", 4000, 3999, "Context passed 3,999 tokens at request 2 "),
        ("max_fraction", 0.02, 0.019, "passed 1.9% of the window of 200,000 at request 2 "),
        ("max_billed", 7000, 6999, "bill passed 6,999 tokens at request 3 "),
        ("max_billed", 7000, 4999, "bill passed 4,999 tokens at request 2 "),
        ("max_cost", 0.00622, 0.002, "cost passed $0.0020 at request 2 "),
        ("min_cache_share", 0.14, 0.15, "The most that did not was 2,990 tokens, at request 2 "),
        ("max_compactions", 1, 0, "Compaction 1 came after request 2 "),
        ("max_requests", 3, 1, "made 3 requests, and passed 1 at request 2 "),
    ],
)
def test_each_limit_holds_at_its_edge_and_names_the_request(
    monitor, name, enough, too_little, message
):
    assert_budget(monitor, **{name: enough})
    assert message in failure(monitor, **{name: too_little})


def test_the_first_request_over_and_the_peak_are_both_named():
    assert failure(run(90, 290, 490, 190, name="agent"), max_context=200).splitlines() == [
        "The context budget is not met.",
        "agent:",
        f"- Context passed 200 tokens at request 2 (turn 2, {HAIKU}), with 300 tokens.",
        "  What filled it is not known, as its prompt was not seen. Use monitor.watch().",
        f"  It peaked at request 3 (turn 3, {HAIKU}), with 500 tokens.",
    ]


def test_a_failure_says_what_filled_the_request(serve):
    client = anthropic.Anthropic(base_url=serve().url, api_key="dummy")
    call = {"type": "tool_use", "id": "t1", "name": "read_log", "input": {}}
    log = {"type": "tool_result", "tool_use_id": "t1", "content": "A secret line.\n" * 3000}
    messages = [{"role": "user", "content": "Why?"}]
    with (monitor := ctxwidget.ContextMonitor()).watch():
        client.messages.create(model=HAIKU, max_tokens=9, messages=messages)
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [log]}]
        client.messages.create(model=HAIKU, max_tokens=9, messages=messages)
    message = failure(monitor, max_context=5000, max_billed=5000)
    assert message.count("What filled it (estimated): results of read_log 11,2") == 1
    assert "New since the request before: results of read_log +11,2" in message
    assert "secret" not in message


LIMITS = {
    "max_context": 10**9,
    "max_fraction": 1,
    "max_billed": 10**9,
    "max_cost": 10**9,
    "min_cache_share": 0,
    "max_compactions": 9,
    "max_requests": 9,
}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
UNKNOWN = {
    "nothing": ([], "No request was seen"),
    "no usage": ([body(None)], "reported no usage|ended without"),
    "a gap": ([response(1), body(None), response(1)], "request 2 "),
    "in flight": ([response(1), start(usage(5, 0, 0, 1))], "request 2 .* is still in flight"),
    "a last failure": ([response(1), start(usage(5, 0, 0, 1)), OVERLOADED], "request 2 .* failed"),
}


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize(("events", "message"), UNKNOWN.values(), ids=UNKNOWN)
def test_what_is_unknown_never_passes(name, events, message):
    with pytest.raises(BudgetError, match=message):
        assert_budget(fed(events), **{name: LIMITS[name]})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("max_fraction", "window of request 1 (turn 1, my-model) is not known"),
        ("max_cost", "no price for my-model"),
        ("min_cache_share", "cache share is not known"),
    ],
)
def test_a_limit_needs_its_own_figure(name, message):
    monitor = fed(body(usage(100, out=1), model="my-model"))
    assert_budget(monitor, max_context=101)
    assert message in failure(monitor, **{name: LIMITS[name]})


def test_a_stream_that_broke_off_is_a_gap_though_it_was_retried():
    monitor = fed(start(usage(5, 0, 0, 1)), OVERLOADED, stream(100, 10))
    assert "request 1 (turn 1, claude-sonnet-4-5) failed" in failure(monitor, max_billed=1000)
    assert_budget(monitor, allow="no_usage", **LIMITS)


def test_an_upper_bound_passes_only_below_the_limit():
    monitor = fed(init(), result(usage(900, out=100), {SONNET: bucket(5000, 100)}))
    assert_budget(monitor, max_context=1000)
    assert "with at most 1,000 tokens" in failure(monitor, max_context=999)
    assert "came to 5,100" in failure(monitor, max_billed=5000)
    assert "number of requests is not known" in failure(monitor, max_requests=5)


def test_a_subagent_is_billed_and_its_context_is_limited_on_request():
    monitor = run(90)
    with monitor.subagent("searcher"):
        monitor.feed(response(990))
    assert_budget(monitor, max_context=100)
    assert "request 2 (searcher, " in failure(monitor, max_context=100, subagents=True)
    assert "came to 1,100" in failure(monitor, max_billed=1000)


def test_every_rollout_is_held_to_the_limit():
    monitor = run(90)
    with monitor.conversation("second"):
        monitor.feed(response(990))
    assert "(second, " in failure(monitor, max_context=100)


def test_each_of_many_runs_is_checked():
    message = failure({"small": run(10), "large": run(1000)}, max_context=100)
    assert ("large:" in message, "small:" in message) == (True, False)
    assert "2 more are not shown" in failure([run(1000) for _ in range(12)], max_context=100)
    assert "No run was seen" in failure([], max_context=100)


def test_logs_are_checked_by_path_and_a_bad_one_fails(tmp_path):
    assert "Context passed" in failure(
        RECORDED / "claude-stream" / "multi-step.jsonl", max_context=9
    )
    write_lines(tmp_path / "good.jsonl", [response(10)])
    assert_budget(tmp_path, max_context=100)
    write_lines(tmp_path / "bad.jsonl", [{}])
    assert "bad.jsonl" in failure(tmp_path, max_context=100)
    assert_budget(tmp_path, max_context=100, allow="empty_log")
    message = failure([tmp_path, tmp_path / "lgos"], max_context=100, allow="empty_log")
    assert ("lgos" in message, "allow=" in message) == (True, False)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_context": float("nan")},
        {"max_context": 0.8},
        {"max_context": "100k"},
        {"max_cost": float("inf")},
        {"max_fraction": 80},
        {"max_compactions": False},
        {"max_billed": -1},
    ],
)
def test_a_limit_that_cannot_be_meant_is_refused(monitor, limits):
    with pytest.raises(ValueError, match=next(iter(limits))):
        assert_budget(monitor, **limits)


def test_a_budget_with_no_limit_is_refused(monitor):
    with pytest.raises(TypeError, match="at least one limit"):
        assert_budget(monitor)
