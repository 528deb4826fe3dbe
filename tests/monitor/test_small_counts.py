"""A count that is far too small for the body that was sent."""

import base64
import json
import pickle
import random

import anthropic
import pytest
from traffic import SONNET, body, usage

import ctxwidget
from ctxwidget.offline import OfflineServer

PROSE = "The tide rose over the old stone quay, again. " * 2000  # 18,000 words
PICTURE = base64.b64encode(random.Random(0).randbytes(300_000)).decode()
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def result(content):
    return user([{"type": "tool_result", "tool_use_id": "t", "content": content}])


def claude(messages, counts=None, **settings):
    monitor = ctxwidget.ContextMonitor()
    request = {"model": SONNET, "messages": messages, **settings}
    monitor.feed(body(counts or usage(700, out=5)), request=request)
    return monitor


def kinds(monitor):
    return [(notice.kind, notice.count) for notice in monitor.notices]


@pytest.mark.parametrize(
    "message",
    [
        user(PROSE),
        result(PROSE),
        user("潮水再次漫过古老的石码头。" * 4000),
        result(json.dumps([{"id": n} for n in range(9000)])),
    ],
    ids=["prose", "result", "chinese", "json"],
)
def test_a_replayed_count_is_doubted_and_the_bill_stands(message, tmp_path):
    monitor = claude([message])
    monitor.save(tmp_path / "run.jsonl")

    for each in (
        monitor,
        ctxwidget.load(tmp_path / "run.jsonl"),
        pickle.loads(pickle.dumps(monitor)),
    ):
        assert kinds(each) == [("small_count", 1)]
        assert each.context.is_doubted
        assert (each.billed.total, each.billed.is_complete) == (705, True)
    assert "in doubt" in str(monitor)
    assert "measured" not in str(monitor)


def test_ollama_cuts_a_history_that_has_outgrown_its_window():
    monitor, history = ctxwidget.ContextMonitor(), []

    def chat(messages, count):
        answer = {"model": "m", "done": True, "message": assistant("Yes."), "eval_count": 2}
        request = {"model": "m", "messages": messages}
        monitor.feed({**answer, "prompt_eval_count": count}, request=request)
        return monitor.context.is_doubted

    doubts = []
    for number, count in enumerate([2200, 4400, 4000]):
        history.append(user(f"Page {number}. " + "some plain words here " * 500))
        doubts.append(chat(history, count))
        history.append(assistant("Yes."))

    assert doubts == [False, False, True]
    assert "num_ctx" in monitor.notices[0].message
    assert not chat([*history[-2:], user("And then?")], 2210)
    assert kinds(monitor) == [("small_count", 1)]


CLEARING = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
ORDINARY = {
    "picture": ([user([IMAGE])], {}),
    "picture of an unknown shape": ([result([{"type": "shot", "data": PICTURE}])], {}),
    "spaces": ([user(" " * 80_000)], {}),
    "line breaks": ([user("\n" * 20_000)], {}),
    "a rule": ([user("=" * 40_000 + "─" * 8000)], {}),
    "thinking": ([assistant([{"type": "thinking", "thinking": PROSE}]), user("So?")], {}),
    "thinking in the answer": ([assistant(f"<think>{PROSE}</think>No."), user("So?")], {}),
    "context editing": ([result(PROSE)], CLEARING),
    "compaction": (
        [user(PROSE), assistant([{"type": "compaction", "content": "Tides."}]), user("So?")],
        {},
    ),
    "a short prompt": ([user("some plain words here " * 400)], {}),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_what_a_server_counts_for_little_raises_no_doubt(case):
    messages, settings = ORDINARY[case]
    assert kinds(claude(messages, **settings)) == []


def test_cached_tokens_are_counted_too():
    assert kinds(claude([user(PROSE)], usage(3, 21_000, 0, 5))) == []


@pytest.mark.parametrize(
    ("truncation", "found"), [("auto", []), ("disabled", [("small_count", 1)])]
)
def test_a_cut_that_was_asked_for_is_no_surprise(truncation, found):
    monitor = ctxwidget.ContextMonitor()
    answer = {"object": "response", "id": "r", "usage": {"input_tokens": 700, "output_tokens": 5}}
    monitor.feed(answer, request={"model": "m", "input": PROSE, "truncation": truncation})
    assert kinds(monitor) == found


def test_the_offline_server_is_believed_however_short_the_words():
    monitor = ctxwidget.ContextMonitor()
    with OfflineServer() as server, monitor.watch():
        client = anthropic.Anthropic(api_key="dummy", base_url=server.url)
        client.messages.create(model="m", max_tokens=9, messages=[user("a 1 " * 30_000)])
    assert (monitor.billed.requests, kinds(monitor)) == (1, [])
