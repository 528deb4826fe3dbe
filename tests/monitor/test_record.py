"""Counts from an engine that is not watched."""

import pickle

import numpy as np
import pytest
from openai.types.chat import ChatCompletionMessage

import ctxwidget
from ctxwidget.testing import assert_budget

CHAT = [
    {"role": "system", "content": "Answer briefly. " * 10},
    {"role": "user", "content": "What is the secret?"},
]
MORE = [{"role": "assistant", "content": "None."}, {"role": "user", "content": "Are you sure?"}]


@pytest.fixture
def monitor():
    monitor = ctxwidget.ContextMonitor()
    yield monitor
    assert monitor.faults == 0


def test_each_call_is_a_request_and_the_last_is_the_context(monitor):
    monitor.record(prompt=100, output=20)
    monitor.record(prompt=100, output=20)
    monitor.record(prompt=np.int64(150), output=0)

    assert (monitor.context.tokens, monitor.context.state) == (150, "measured")
    assert (monitor.billed.total, monitor.context.capacity, monitor.notices) == (390, None, ())


def test_a_stated_window_holds_for_its_model_alone(monitor):
    monitor.record(prompt=100, output=20, model="mine", capacity=480)
    monitor.record(prompt=200, output=40, model="mine")
    assert (monitor.context.fraction, monitor.context.capacity_is_guess) == (0.5, False)

    monitor.record(prompt=200, output=40, model="other")
    assert monitor.context.capacity is None


def test_a_catalogues_name_has_no_price_and_its_window_is_a_guess(monitor):
    monitor.record(prompt=100, output=20, model="gpt-4o")

    assert monitor.billed.cost is None
    assert (monitor.context.capacity, monitor.context.capacity_is_guess) == (128_000, True)


def test_the_users_prices_apply():
    monitor = ctxwidget.ContextMonitor(prices={"mine": {"input": 1, "output": 2}})
    monitor.record(prompt=1000, output=500, model="mine")

    assert monitor.billed.cost == pytest.approx(0.002)


def test_messages_tell_conversations_apart(monitor):
    reply = ChatCompletionMessage(role="assistant", content="None.")
    monitor.record(prompt=50, output=2, messages=CHAT)
    monitor.record(prompt=9, output=2, messages=[{"role": "user", "content": "Name a fish."}])
    monitor.record(prompt=60, output=3, messages=[*CHAT, reply, MORE[1]])

    assert sorted(each.context.tokens for each in monitor.conversations.values()) == [11, 63]
    assert set(monitor.largest()["kind"]) >= {"system", "user", "assistant"}
    assert monitor.breakdown()["tokens"].sum() == 60


def test_tools_and_pictures_are_parts_of_their_own(monitor):
    content = [{"type": "image", "image": object()}, {"type": "text", "text": "What is it?"}]
    tools = [{"type": "function", "function": {"name": "zoom"}}]
    monitor.record(
        prompt=900, output=2, messages=[{"role": "user", "content": content}], tools=tools
    )

    assert set(monitor.largest()["kind"]) >= {"tools", "media", "user"}


@pytest.mark.parametrize("messages", [None, CHAT], ids=["counts", "chat"])
def test_labels_are_respected(monitor, messages):
    monitor.record(prompt=100, output=1, messages=messages)
    with monitor.subagent("scout"):
        monitor.record(prompt=200, output=2, messages=messages)
    with monitor.conversation("judge", overhead=True):
        monitor.record(prompt=300, output=3, messages=messages)
    contexts = {name: each.context.tokens for name, each in monitor.conversations.items()}
    assert contexts == {monitor.main: 101, "scout": 202, "judge": 303}

    with monitor.compacting():
        monitor.record(prompt=400, output=4, messages=messages)
    assert (monitor.context.tokens, monitor.overhead.total, monitor.billed.total) == (
        None,
        303,
        1010,
    )


def test_it_is_saved_compared_and_budgeted_like_any_request(monitor, tmp_path):
    monitor.record(prompt=50, output=2, model="mine", messages=CHAT, capacity=126)
    monitor.save(tmp_path / "run.jsonl")
    loaded = ctxwidget.load(tmp_path / "run.jsonl")
    loaded.record(prompt=60, output=3, model="mine", messages=CHAT + MORE)

    assert (len(loaded.conversations), loaded.context.fraction) == (1, 0.5)
    assert b"secret" not in pickle.dumps(loaded)
    other = ctxwidget.ContextMonitor()
    other.record(prompt=50, output=2, model="mine", messages=CHAT)
    assert list(ctxwidget.Runs([loaded, other]).summary()["billed"]) == [115, 52]
    with pytest.raises(AssertionError, match="115"):
        assert_budget(loaded, max_billed=114)


def test_a_count_far_too_small_for_its_chat_is_a_notice(monitor):
    monitor.record(prompt=10, output=1, messages=[{"role": "user", "content": "word " * 9000}])

    assert [notice.kind for notice in monitor.notices] == ["small_count"]


@pytest.mark.parametrize(
    ("wrong", "error", "words"),
    [
        ({"prompt": "secret"}, TypeError, "prompt must be a number of tokens"),
        ({"prompt": [1, 2]}, TypeError, r"len\(token_ids\)"),
        ({"prompt": np.array([7])}, TypeError, "not a ndarray"),
        ({"prompt": 0}, ValueError, "prompt must be from 1"),
        ({"output": 2.0}, TypeError, "output must be a number"),
        ({"output": True}, TypeError, "not a bool"),
        ({"output": None}, TypeError, "output must be a number"),
        ({"output": -1}, ValueError, "output must be from 0"),
        ({"output": 10**20}, ValueError, "to a billion"),
        ({"model": object()}, TypeError, "model's name"),
        ({"model": "m", "capacity": 0}, ValueError, "capacity must be from 1"),
        ({"capacity": 99}, ValueError, "give model too"),
        ({"messages": "secret"}, TypeError, "messages must be a list"),
        ({"messages": []}, ValueError, "messages is empty"),
        ({"messages": [*CHAT, "secret"]}, TypeError, r"messages\[2\] must be a dict"),
        ({"messages": [{"content": "secret"}]}, ValueError, r"messages\[0\] needs a 'role'"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, ValueError, "as JSON"),
        ({"tools": [{}]}, ValueError, "give messages too"),
        ({"messages": CHAT, "tools": [len]}, TypeError, r"tools\[0\] must be a dict"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_recorded(monitor, wrong, error, words):
    with pytest.raises(error, match=words) as raised:
        monitor.record(**{"prompt": 5, "output": 1, **wrong})

    assert "secret" not in str(raised.value)
    assert (monitor.billed.total or 0, monitor.notices) == (0, ())


def test_a_replay_takes_no_more_requests(monitor):
    monitor.record(prompt=5, output=1)

    with pytest.raises(ValueError, match="cannot add to a replay"):
        monitor.replay(capacity=99).record(prompt=5, output=1)
