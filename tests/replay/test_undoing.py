"""What KeepAll restores, and what a replay learns of a cache from the record."""

from pathlib import Path

import pytest
from replay.agents import MARK, MODEL, agent, answer, prompts, step, words

import ctxwidget
from ctxwidget import policies

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize(
    "path",
    sorted([*FIXTURES.rglob("*-compaction.jsonl"), *FIXTURES.rglob("compaction*-rollout.jsonl")]),
    ids=lambda path: path.name,
)
def test_a_harness_that_never_compacts_never_has_a_smaller_prompt(path):
    sizes = prompts(ctxwidget.load(path).replay(policies.KeepAll()))
    assert len(sizes) > 1
    assert sizes == sorted(sizes)


def test_what_was_restored_goes_when_the_conversation_is_cleared():
    monitor = ctxwidget.ContextMonitor()
    steps = [step(number, 1000, f"mill{'abc'[number]}") for number in range(3)]

    def send(tokens, task, *held):
        messages = [{"role": "user", "content": words(100, task)}]
        messages += [message for each in held for message in each]
        monitor.feed(answer(tokens), request={"model": MODEL, "messages": messages})

    with monitor.conversation("agent"):
        send(100, "deed")
        send(1100, "deed", steps[0])
        send(2100, "deed", *steps[:2])
        send(1100, "deed", steps[2])
        send(100, "map")
    expected = [100, 1100, 2100, 3100, 100]
    assert prompts(monitor.replay(policies.KeepAll())) == pytest.approx(expected, abs=40)


def test_a_local_server_is_seen_to_cache_with_no_minimum_and_no_blocks():
    monitor, messages, read = ctxwidget.ContextMonitor(), [], 0
    for prompt in (101, 203, 305, 407):
        messages = [*messages, {"role": "user", "content": f"{prompt} {words(90)}"}]
        usage = {"prompt_tokens": prompt, "completion_tokens": 2}
        usage["prompt_tokens_details"] = {"cached_tokens": read}
        reply = {"role": "assistant", "content": "Yes."}
        choice = {"index": 0, "message": reply, "finish_reason": "stop"}
        response = {"id": f"c{prompt}", "object": "chat.completion", "model": "local"}
        request = {"model": "local", "messages": messages}
        monitor.feed(response | {"choices": [choice], "usage": usage}, request=request)
        messages, read = [*messages, reply], prompt

    def halve_messages(prompt):
        prompt.resize([item for item in prompt.new if item.kind == "user"], 50)

    reads = list(monitor.replay(halve_messages).to_frame()["cache_read"])
    assert reads == pytest.approx([0, 50, 105, 160], abs=12)


def compacted(*, missed):
    """It summarises before its fourth request, and then finds nothing in the cache."""
    monitor, task = ctxwidget.ContextMonitor(), {"role": "user", "content": "Find the deed."}
    steps = [step(number, 1000, f"mill{'abc'[number]}") for number in range(3)]
    request = {"model": MODEL, "system": [{"type": "text", "text": words(2990), **MARK}], **MARK}
    with monitor.conversation("agent"):
        for count in range(3):
            read = 0 if missed or not count else 2000 + 1000 * count
            messages = [task, *(message for each in steps[:count] for message in each)]
            counts = answer(0, read, 3000 + 1000 * count - read)
            monitor.feed(counts, request=request | {"messages": messages})
        monitor.feed(answer(0, 0, 4000), request=request | {"messages": [task, *steps[2]]})
    return monitor


@pytest.mark.parametrize(("missed", "read"), [(False, 5000), (True, 0)])
def test_the_miss_of_an_undone_edit_goes_with_it_if_the_cache_worked_before(missed, read):
    frame = compacted(missed=missed).replay(policies.KeepAll()).to_frame()
    assert frame["cache_read"].iloc[-1] == pytest.approx(read, abs=40)


def test_an_agent_whose_own_clearing_costs_money_is_told_to_stop():
    clearing = agent(*[500] * 8, cached=True).replay(policies.ClearToolResults(2))
    best = clearing.suggestions().iloc[0]
    assert (best["replay"], best["is_lossless"]) == ("monitor.replay(policies.KeepAll())", True)
