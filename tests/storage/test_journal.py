"""A monitor that writes its file as it goes."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from traffic import body, fed, feed, reading, stream, usage

import ctxwidget
from ctxwidget import ContextMonitor


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def answers(count):
    return [body(usage(100, 0, 0, 10)) for _ in range(count)]


AGENT = """
import itertools, sys, ctxwidget
monitor = ctxwidget.ContextMonitor(journal=sys.argv[1], name="sweep")
for number in itertools.count(1):
    usage = {"input_tokens": 100, "output_tokens": 1}
    monitor.feed({"type": "message_start", "message": {"id": str(number), "usage": usage}})
    monitor.feed({"type": "message_delta", "usage": {"output_tokens": 10}})
    monitor.feed({"type": "message_stop"})
    print(number, flush=True)
"""


@pytest.mark.slow
def test_after_a_kill_every_finished_request_loads_and_a_new_process_carries_on(path):
    with subprocess.Popen([sys.executable, "-c", AGENT, path], stdout=subprocess.PIPE) as agent:
        told = [agent.stdout.readline() for _ in range(200)]
        agent.kill()
        finished = len(told) + len(agent.stdout.readlines())
    frame = ctxwidget.load(path).to_frame()
    assert len(frame) - finished in (0, 1)
    assert set(frame["billed"][:finished]) == {110}
    assert set(frame["status"][:finished]) == {"completed"}

    successor = fed(stream(7000, 5), journal=path)
    assert (successor.name, successor.billed.total) == ("sweep", frame["billed"].sum() + 7005)
    pd.testing.assert_frame_equal(ctxwidget.load(path).to_frame(), successor.to_frame())


def test_the_file_equals_the_monitor_after_every_event(recorded, path):
    monitor = ContextMonitor(journal=path)
    for line in (recorded / "claude-stream/subagent.jsonl").read_bytes().splitlines():
        monitor.feed(line)
        loaded = ctxwidget.load(path)
        assert loaded.context.tokens == monitor.context.tokens
        assert (loaded.billed.total, loaded.billed.cost) == (
            monitor.billed.total,
            monitor.billed.cost,
        )
    assert monitor.billed.total == 99_373


@pytest.mark.parametrize(("lost_bytes", "billed"), [(1, 330), (2, 220), (90, 220)])
def test_a_new_monitor_carries_on_after_a_torn_last_line(path, lost_bytes, billed):
    fed(answers(3), journal=path)
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    fed(body(usage(5, 0, 0, 0)), journal=path)
    bill = ctxwidget.load(path).billed
    assert (bill.total, bill.is_complete) == (billed + 5, billed == 330)


def test_a_request_in_flight_becomes_stale_and_a_repeated_one_counts_once(path):
    [first] = answers(1)
    fed(first, stream(300, 9)[:1], journal=path)
    successor = ContextMonitor(journal=path)
    assert reading(successor) == (301, "stale")
    assert feed(successor, first).billed.total == 411


def test_settings_are_journalled_and_those_given_anew_win(path):
    ContextMonitor(capacity=1000, name="first", journal=path).params = {"k": 3}
    ContextMonitor(capacity=2000, journal=path)
    loaded = ctxwidget.load(path)
    assert (loaded.capacity, loaded.name, loaded.params) == (2000, "first", {"k": 3})


def test_a_full_disk_warns_once_and_the_journal_catches_up(path, file_size_limit, warnings):
    monitor = fed(answers(2), journal=path)
    with file_size_limit(path.stat().st_size + 50):
        feed(monitor, answers(20))
    assert (monitor.billed.total, monitor.faults) == (2420, 0)
    [warning] = warnings()
    assert warning.startswith(f"The journal {path} cannot be written: File too large.")
    assert ctxwidget.load(path).billed.total == 220
    assert [(each.kind, each.is_gap) for each in monitor.notices] == [("journal_unwritten", False)]

    feed(monitor, answers(1))
    assert monitor.notices == ctxwidget.load(path).notices == ()
    assert ctxwidget.load(path).billed.total == 2530


def test_a_disk_that_is_full_from_the_start_loses_nothing(path, file_size_limit, warnings):
    fed(answers(2), journal=path)
    with file_size_limit(10):
        monitor = fed(answers(1), journal=path)
    assert (ctxwidget.load(path).billed.total, len(warnings())) == (220, 1)
    feed(monitor, answers(1))
    assert ctxwidget.load(path).billed.total == 440


@pytest.mark.parametrize("content", [b"My notes\n", b'{"type": "message", "usage": {}}\n'])
def test_another_kind_of_file_is_refused_and_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(ctxwidget.FormatError, match="not a saved monitor"):
        ContextMonitor(journal=path)
    assert path.read_bytes() == content


def test_a_missing_folder_is_an_error_at_once(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"run\.jsonl"):
        ContextMonitor(journal=tmp_path / "missing" / "run.jsonl")


def test_the_newer_of_two_monitors_keeps_the_file(path, warnings):
    older = fed(answers(1), journal=path)
    newer = ContextMonitor(journal=path)
    feed(older, answers(5))
    feed(newer, answers(2))
    assert (ctxwidget.load(path).billed.total, older.billed.total) == (330, 660)
    assert warnings() == [f"The journal {path} has another writer now, so this monitor left it."]
    assert [(each.kind, each.is_gap) for each in older.notices] == [("journal_taken", False)]
    assert (older.billed.is_complete, newer.notices) == (True, ())


@pytest.mark.parametrize("disturb", [ContextMonitor.save, lambda _, path: path.unlink()])
def test_the_newest_wins_the_file_back_from_an_older_monitor(path, disturb):
    older = fed(answers(1), journal=path)
    ContextMonitor(journal=path)
    newest = ContextMonitor(journal=path)
    disturb(older, path)
    for monitor, count in ((older, 5), (newest, 2), (older, 1)):
        feed(monitor, answers(count))
    assert (ctxwidget.load(path).billed.total, newest.notices) == (330, ())


def test_a_file_that_was_saved_over_the_journal_is_left_alone(path):
    monitor = fed(answers(1), journal=path)
    fed(answers(4)).save(path)
    feed(monitor, answers(1))
    assert ctxwidget.load(path).billed.total == 440
    assert [each.kind for each in monitor.notices] == ["journal_taken"]


def test_a_setting_that_is_given_wins_though_it_is_the_default(path):
    ContextMonitor(1000, (0.5,), name="first", params={"k": 3}, journal=path)
    again = ContextMonitor(None, (0.7, 0.85, 0.95), params={}, journal=path)
    assert (again.capacity, again.thresholds) == (None, (0.7, 0.85, 0.95))
    assert (again.params, again.name) == ({}, "first")


def test_a_followed_journal_does_not_override_the_followers_capacity(path):
    with ctxwidget.follow(path, capacity=500) as follower:
        writer = fed(answers(1), journal=path, capacity=1000)
        follower.refresh()
        writer.name = "renamed"
    assert (follower.capacity, follower.name) == (500, "renamed")


@pytest.mark.parametrize("disturb", [ContextMonitor.save, lambda _, path: path.unlink()])
def test_it_goes_on_after_its_file_is_saved_to_or_deleted(path, disturb, warnings):
    monitor = fed(stream(100, 10), journal=path)
    disturb(monitor, path)
    feed(monitor, answers(2))
    assert (ctxwidget.load(path).billed.total, warnings()) == (330, [])


def test_it_stays_where_it_began_and_a_copy_does_not_write(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    monitor = ContextMonitor(journal=path.name)
    monkeypatch.chdir(path.parent.parent)
    feed(pickle.loads(pickle.dumps(monitor)), answers(5))
    feed(monitor, answers(1))
    assert ctxwidget.load(path).billed.total == 110


def test_threads_leave_one_whole_file(path):
    monitor = ContextMonitor(journal=path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: feed(monitor, stream(100, 10)), range(100)))
    assert ctxwidget.load(path).billed.total == 11_000
