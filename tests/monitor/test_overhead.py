"""Judges and their like, and scores."""

import pickle

import pytest

import ctxwidget
from ctxwidget import policies
from ctxwidget.testing import assert_budget

PRICES = {"agent": {"input": 1, "output": 0}, "judge": {"input": 10, "output": 0}}


def ask(monitor, model, tokens, *texts):
    usage = {"prompt_tokens": tokens, "completion_tokens": 0}
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": "ok"},
        "finish_reason": "stop",
    }
    response = {"object": "chat.completion", "model": model, "choices": [choice], "usage": usage}
    roles = ("user", "assistant")
    messages = [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)]
    monitor.feed(response, request={"model": model, "messages": messages} if texts else None)


def judged():
    monitor = ctxwidget.ContextMonitor(prices=PRICES)
    with monitor.conversation("user", overhead=True):
        ask(monitor, "judge", 5000, "Play a customer.")
        assert monitor.main is None
    ask(monitor, "agent", 1000, "Help me.")
    with monitor.conversation("user", overhead=True):
        ask(monitor, "judge", 6000, "Play a customer.", "ok", "Go on.")
        with monitor.subagent("checker"):
            ask(monitor, "judge", 9000)
    return monitor


@pytest.mark.parametrize("copy", [lambda each: each, lambda each: pickle.loads(pickle.dumps(each))])
def test_overhead_is_billed_and_never_takes_the_gauge(copy):
    monitor = copy(judged())
    assert (monitor.context.tokens, monitor.billed.total) == (1000, 21_000)
    assert (monitor.overhead.total, monitor.overhead.cost) == (20_000, 0.2)
    flags = {name: each.is_overhead for name, each in monitor.conversations.items()}
    assert flags == {"user": True, "conversation": False, "checker": True}
    with pytest.raises(ValueError, match="never takes the gauge"):
        monitor.main = "user"


def test_overhead_is_outside_the_peak_and_limits_on_context():
    runs = ctxwidget.Runs()
    runs.add(judged())
    assert runs.summary()["peak_context"].tolist() == [1000]
    assert_budget(judged(), max_context=1000, subagents=True)


def test_a_replay_leaves_overhead_as_it_was():
    monitor = judged()
    replayed = monitor.replay(policies.KeepAll(), model="judge", capacity=2000)
    assert replayed.overhead == monitor.overhead
    assert (replayed.billed.cost, replayed.simulation.outgrown_at) == (0.21, None)
    assert monitor.replay(model="agent").overhead.cost == 0.2


@pytest.mark.parametrize("name", ["main", "solver"])
def test_the_agents_conversation_cannot_become_overhead(name):
    monitor = ctxwidget.ContextMonitor()
    with monitor.conversation(name):
        ask(monitor, "agent", 1000)
    for _ in range(2):
        with monitor.conversation(name, overhead=True):
            ask(monitor, "judge", 30)
    assert (monitor.context.tokens, monitor.overhead.total) == (1000, 60)
    assert list(monitor.conversations) == [name, f"{name} 2"]


def test_the_score_is_a_parameter():
    monitor = ctxwidget.ContextMonitor(params={"task": "a", "score": "C"})
    assert monitor.score is None
    monitor.score = True
    assert (monitor.score, monitor.params) == (1.0, {"task": "a", "score": 1.0})
    for wrong in ("good", float("nan")):
        with pytest.raises(ValueError, match="finite number"):
            monitor.score = wrong


def test_a_call_with_no_label_never_joins_overhead():
    monitor = ctxwidget.ContextMonitor()
    with monitor.conversation("user", overhead=True):
        ask(monitor, "agent", 500, "Play a customer.")
    ask(monitor, "agent", 700, "Play a customer.", "ok", "Go on.")
    assert (monitor.context.tokens, monitor.overhead.total) == (700, 500)


def test_the_summary_keeps_overhead_apart():
    runs = ctxwidget.Runs([judged()])
    columns = ["requests", "billed", "cost", "subagents", "overhead_billed", "overhead_cost"]
    assert runs.summary().loc[0, columns].tolist() == [1, 1000, 0.001, 0, 20_000, 0.2]
    assert (runs.billed.total, runs.overhead.total) == (21_000, 20_000)
    assert runs.to_frame()["is_overhead"].tolist() == [True, False, True, True]
    assert "of which overhead: 20,000 tokens" in repr(runs)
    assert "Of which overhead: 20,000 tokens" in repr(runs[0])


def test_a_judge_with_no_price_leaves_the_agents_cost_known():
    monitor = judged()
    monitor.prices = {"agent": PRICES["agent"]}
    row = ctxwidget.Runs([monitor]).summary().loc[0]
    assert (row["cost"], row.isna()["overhead_cost"]) == (0.001, True)
    assert_budget(monitor, max_cost=0.001)


def test_budgets_are_the_agents():
    assert_budget(judged(), max_billed=1000, max_cost=0.001, max_requests=1)
    with pytest.raises(
        AssertionError, match=r"at request 2\b.*1,000\.\n.*20,000 tokens of overhead"
    ):
        assert_budget(judged(), max_billed=999)
