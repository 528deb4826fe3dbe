"""What KeepAll restores, and what a replay learns of a cache from the record."""

from pathlib import Path

import pytest
from replay.agents import MODEL, answer, prompts, step, words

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
