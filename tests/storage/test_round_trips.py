"""What a monitor knows beside its counts survives every way of storing or passing on a run."""

import pickle

import pytest
from storage.calls import MODEL, ask, assistant, post, requests_in, user
from traffic import body, fed, feed, usage

import ctxwidget
from ctxwidget import ContextMonitor, Runs

TERMS = {
    "seller": "aws",
    "tier": "flex",
    "speed": "fast",
    "region": "eu",
    "prices": [["input", 2.0], ["output", 8.0]],
}
ITEMISED = [["input_audio_tokens", 40]]
EARLIER = [
    {"ctxwidget": 2, "run": "earlier", "settings": {}},
    {"record": "conversation", "seq": 0, "key": "voice", "name": "voice"},
    {
        "record": "request",
        "seq": 1,
        "conversation": "voice",
        "turn": 1,
        "format": "bedrock",
        "status": "completed",
        "usage": {"input": 100, "output": 10},
        "terms": TERMS,
        "itemised": ITEMISED,
        "placed_by": "span",
    },
    {"record": "notice", "seq": 2, "kind": "of_a_later_release", "count": 3},
]
UNREADABLE = {"novel": True, "usage": {"prompt_units": 7, "total_tokens": 9}}


def work(monitor):
    task = user([{"type": "text", "text": "Date the map.", "cache_control": {"type": "ephemeral"}}])
    hour = {"type": "ephemeral", "ttl": "1h"}
    system = [{"type": "text", "text": "You keep maps.", "cache_control": hour}]
    agent = {"system": system, "tools": [{"name": "survey", "input_schema": {"type": "object"}}]}
    call = {"type": "tool_use", "id": "toolu_map", "name": "survey", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "toolu_map", "content": "1790"}
    with monitor.watch():
        ask([task], 500, call, **agent)
        ask([user("Look at the watermark.")], 900)
        with monitor.subagent("checker"):
            ask([user("Is 1790 likely?")], 700)
        ask([task, assistant([call]), user([result])], 560, **agent)
        with monitor.conversation("silent"):
            answer = {"object": "chat.completion", "id": "c1", "choices": []}
            post("/v1/chat/completions", {"model": MODEL, "messages": [user("Hello")]}, answer)
    return monitor


def saved_and_loaded(journal):
    work(ContextMonitor(journal=journal)).save(journal.with_name("copy.jsonl"))
    return ctxwidget.load(journal.with_name("copy.jsonl"))


def journalled(journal):
    work(ContextMonitor(journal=journal))
    return ContextMonitor(journal=journal)


def pickled(journal):
    return pickle.loads(pickle.dumps(work(ContextMonitor(journal=journal))))


def pickled_in_runs(journal):
    return pickle.loads(pickle.dumps(Runs([work(ContextMonitor(journal=journal))])))[0]


def merged(journal):
    return Runs([work(ContextMonitor(journal=journal)), fed(body(usage(1, out=1)))]).merge()


def reported(journal):
    runs = Runs()
    with runs.reporter() as reporter:
        work(reporter.monitor(journal=journal))
    return runs[0]


@pytest.fixture(params=[saved_and_loaded, journalled, pickled, pickled_in_runs, merged, reported])
def arrived(request, write):
    return request.param(write(EARLIER))


def test_notices_and_the_gap_in_the_bill(arrived):
    notices = [(each.kind, each.count) for each in arrived.notices]
    assert notices == [("no_usage", 1), ("of_a_later_release", 3)]
    assert not arrived.billed.is_complete
    assert not Runs([fed(body(usage(1, out=1))), arrived]).billed.is_complete


def test_stated_and_guessed_subagents(arrived):
    subagents = [each for each in arrived.conversations.values() if each.parent]
    assert {each.peak: each.is_guessed for each in subagents} == {920: True, 720: False}


def test_what_a_request_keeps(arrived, saved):
    earlier, first, guessed, stated, second, *_ = requests_in(saved(arrived))
    assert (earlier["terms"], earlier["itemised"]) == (TERMS, ITEMISED)
    placed = [each["placed_by"] for each in (earlier, first, guessed, stated, second)]
    assert placed == ["span", "content", "content", "label", "content"]
    # An hour for the tool and the system prompt, and the default time with the task.
    assert [each["contents"]["cache_marks"] for each in (first, second)] == [[2, 3600, 3, 0]] * 2
    assert second["contents"]["call_ids"] == "toolu_map\ntoolu_map"


def test_a_notice_that_recurs_is_counted_in_the_journal_and_the_report(tmp_path):
    runs = Runs()
    with runs.reporter() as reporter:
        monitor = feed(reporter.monitor(journal=tmp_path / "run.jsonl"), [{"no": "format"}] * 3)
    for each in (monitor, runs[0], ctxwidget.load(tmp_path / "run.jsonl")):
        assert [notice.count for notice in each.notices] == [3]


def test_merging_keeps_a_gap_that_only_a_copy_of_the_run_has():
    original = fed(body(usage(100, out=10)))
    copy = feed(pickle.loads(pickle.dumps(original)), UNREADABLE)
    runs = Runs([original, copy])
    assert (runs.billed.total, runs.billed.is_complete) == (110, False)
    assert (runs.merge().billed.total, runs.merge().billed.is_complete) == (110, False)
    assert runs.merge().notices == copy.notices


def test_merging_counts_a_notice_once_that_a_run_and_its_copy_share(write):
    original = work(ContextMonitor(journal=write(EARLIER)))
    copy = feed(pickle.loads(pickle.dumps(original)), body(usage(100, out=10)))
    notices = Runs([original, copy]).merge().notices
    assert [(each.kind, each.count) for each in notices] == [
        ("no_usage", 1),
        ("of_a_later_release", 3),
    ]
