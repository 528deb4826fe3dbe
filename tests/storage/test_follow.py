"""A monitor that follows a file."""

import asyncio
import gc
import json
import threading
import time

import pandas as pd
import pytest
from claude_agent_sdk import query
from claude_cli import isolated
from claude_cli import usage as served
from traffic import answer_row, body, fed, feed, prompt_row, reading, row, stream, usage

import ctxwidget
from ctxwidget.offline import Reply, ToolCall


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def monitor(tmp_path):
    """It follows log.jsonl, which does not exist yet."""
    with ctxwidget.follow(tmp_path / "log.jsonl") as following:
        yield following


def now(monitor):
    monitor.refresh()
    return monitor.context.tokens, monitor.billed.total


def answer(size, **fields):
    return answer_row(usage(size, 0, 0, 0), **fields)


def test_it_notices_a_file_in_a_folder_that_is_made_later(tmp_path, write):
    crossed = []
    with ctxwidget.follow(tmp_path / "later" / "log.jsonl", capacity=1000) as monitor:
        monitor.on_warning(lambda crossing: crossed.append(crossing.threshold))
        assert reading(monitor) == (None, "unknown")
        write([answer(750)], "later/log.jsonl")
        wait_until(lambda: crossed)
    assert (crossed, monitor.context.fraction) == ([0.7], 0.75)


def test_what_is_there_already_is_read_at_once_and_stays_in_flight(write):
    with ctxwidget.follow(write(stream(100, 20)[:2])) as monitor:
        assert reading(monitor) == (101, "updating")
    assert (reading(monitor), monitor.is_following) == ((101, "stale"), False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_file_written_byte_by_byte_counts_each_whole_object(
    monitor, write, warnings, encoding, indent
):
    rows = [answer(size, note='é}\\"}') for size in (100, 200)]
    text = "".join(json.dumps(row, indent=indent, ensure_ascii=False) + "\r\n" for row in rows)
    seen = []
    for byte in text.encode(encoding):
        write(bytes([byte]), mode="ab")
        seen.append(now(monitor))
    assert list(dict.fromkeys(seen)) == [(None, None), (100, 100), (200, 300)]
    assert (warnings(), monitor.faults) == ([], 0)


def test_a_last_object_with_no_line_break_is_read(monitor, write):
    write(json.dumps(body(usage(100, 0, 0, 1))).encode())
    assert now(monitor) == (101, 101)


def test_a_bad_line_is_a_notice_and_reading_goes_on(monitor, write, warnings):
    path = write([answer(100), answer(-1)])
    write(b'{"type": "assis\nKilled\n', mode="ab")
    write([answer(200)], mode="ab")
    assert now(monitor) == (200, 300)
    assert [(each.kind, each.count) for each in monitor.notices] == [("unread_line", 2)]
    assert any(f"{path}, line" in warning for warning in warnings())


@pytest.mark.parametrize("strange", [[{"hello": 1}], b"plain words\n"])
def test_its_views_say_what_it_waits_for(monitor, write, tmp_path, strange):
    widget, path = monitor.widget(), tmp_path / "log.jsonl"

    def advice():
        monitor.refresh()
        assert all(line in repr(monitor) for line in widget.frame["advice"])
        return " ".join(widget.frame["advice"])

    assert advice().startswith(f"Waiting for {path}, which does not exist.")
    write(b"")
    assert advice() == ""
    write(strange)
    assert advice().startswith(f"Nothing in {path} so far is in a known format.")
    write([answer(100)])
    assert (advice(), monitor.notices) == ("", ())


def test_an_unknown_format_is_named_once(monitor, write, warnings):
    for _ in range(2):
        path = write([{"hello": 1}], mode="ab")
        monitor.refresh()
    assert warnings() == [f"{path}: nothing in it so far is in a known format"]


@pytest.mark.parametrize("size", [1, 2, 3], ids=["shorter", "as long", "longer"])
@pytest.mark.parametrize("how", ["in place", "renamed over", "deleted first"])
def test_a_file_that_begins_anew_adds_to_the_same_bill(monitor, write, size, how):
    path = write([answer(100, id="old1", uuid="o1"), answer(200, id="old2", uuid="o2")])
    assert now(monitor) == (200, 300)
    rows = [answer(900, id=f"new{number}", uuid=f"n{number}") for number in range(size)]
    if how == "deleted first":
        path.unlink()
        assert now(monitor) == (200, 300)
    write(rows, "draft").replace(path) if how == "renamed over" else write(rows)
    assert now(monitor) == (900, 300 + 900 * size)


def test_what_a_rewritten_file_still_holds_counts_once(monitor, write):
    # Without ids, nothing but its place tells a response from its copy.
    rows = [body(usage(size, 0, 0, 0)) | {"id": None} for size in (100, 200, 400)]
    path = write(rows[:2])
    assert now(monitor) == (200, 300)
    write(b"")
    assert now(monitor) == (200, 300)
    write(rows[:1])
    assert now(monitor) == (200, 300)
    write(rows, "draft").replace(path)
    assert now(monitor) == (400, 700)


def test_a_replacement_may_be_in_another_format(monitor, write):
    write([answer(100)])
    monitor.refresh()
    write(stream(500, 5))
    assert now(monitor) == (505, 605)


def test_a_status_line_that_is_overwritten_gives_a_timeline(monitor, write):
    for size in (1000, 1000, 25_000, 3):
        window = {"context_window_size": 50_000, "current_usage": usage(size, 0, 0, 0)}
        status = {"session_id": "s", "model": {"id": "m"}, "context_window": window}
        write(json.dumps(status, indent=2).encode())
        monitor.refresh()
    assert list(monitor.to_frame()["context"]) == [1000, 25_000, 3]


def test_a_new_subagent_appears_and_ends(monitor, write):
    write([prompt_row(), answer(100)])
    monitor.refresh()
    write([{"agentType": "Explore"}], "log/subagents/agent-a.meta.json")
    write([answer(5000, agentId="a", isSidechain=True)], "log/subagents/agent-a.jsonl")
    assert now(monitor) == (100, 5100)
    assert monitor.conversations["Explore"].outcome is None
    write([{"agentType": "Explore", "finished": True}], "log/subagents/agent-a.meta.json")
    wait_until(lambda: monitor.conversations["Explore"].outcome == "completed")


def test_a_subagents_answer_may_be_written_after_its_end(monitor, write):
    rows, meta = "log/subagents/agent-a.jsonl", "log/subagents/agent-a.meta.json"
    write([prompt_row(), answer(100)])
    write([{"agentType": "Explore"}], meta)
    write([row("api-request", id="r1", agentId="a")], rows)
    monitor.refresh()
    write([{"agentType": "Explore", "finished": True}], meta)
    wait_until(lambda: monitor.conversations["Explore"].outcome == "completed")
    write([answer(5000, agentId="a")], rows, mode="ab")
    assert now(monitor) == (100, 5100)
    assert list(monitor.to_frame().status) == ["completed", "completed"]


def test_another_monitors_journal_is_followed_through_a_restart(monitor, tmp_path):
    writer = fed(stream(100, 20)[:1], journal=tmp_path / "log.jsonl", capacity=1000)
    assert (now(monitor), monitor.context.state) == ((101, 101), "updating")
    feed(writer, stream(100, 20)[2:])
    fed(stream(500, 0), journal=tmp_path / "log.jsonl")
    assert (now(monitor), monitor.context.fraction, monitor.faults) == ((500, 620), 0.5, 0)


def test_a_saved_file_of_another_run_is_not_mixed_in(monitor, tmp_path, warnings):
    fed(stream(100, 0)).save(tmp_path / "log.jsonl")
    monitor.refresh()
    fed(stream(7, 0), stream(8, 0)).save(tmp_path / "log.jsonl")
    assert now(monitor) == (100, 100)
    assert "another run begins here" in warnings()[0]


def test_after_stop_nothing_is_read_and_feeding_goes_on(monitor, write):
    write([answer(100)])
    monitor.stop()
    write([answer(200)], mode="ab")
    assert now(monitor) == (100, 100)
    assert now(feed(monitor, answer(400))) == (400, 500)


def test_a_callback_can_stop_it(write):
    monitor = ctxwidget.follow(write(b""), capacity=100)
    monitor.on_warning(lambda _: monitor.stop())
    write([answer(90)])
    wait_until(lambda: not monitor.is_following)
    assert monitor.faults == 0


def test_observers_hear_nothing_while_the_file_is_idle(monitor, write):
    write([answer(100)])
    monitor.refresh()
    calls = []
    monitor.observe(calls.append, "tokens")
    monitor.refresh()
    assert calls == []
    write([answer(300)], mode="ab")
    monitor.refresh()
    assert [change["new"] for change in calls] == [300]


@pytest.mark.parametrize("is_stopped", [True, False])
def test_its_thread_ends_when_it_is_stopped_or_dropped(write, is_stopped):
    before = set(threading.enumerate())
    monitor = ctxwidget.follow(write([answer(100)]))
    [thread] = set(threading.enumerate()) - before
    if is_stopped:
        monitor.stop()
    else:
        del monitor
    wait_until(lambda: gc.collect() >= 0 and not thread.is_alive())


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError, match="Only a regular file"):
        ctxwidget.follow(tmp_path)


@pytest.mark.slow
def test_it_keeps_up_with_the_real_cli(serve, tmp_path):
    """Each reply is held back until the monitor shows the one before it."""
    session = "11111111-2222-4333-8444-555555555555"
    task = {"description": "Look", "prompt": "SUBTASK", "subagent_type": "general-purpose"}
    delegate = ToolCall("Agent", task | {"run_in_background": False})
    seen = []

    def contexts():
        return [each.context.tokens for each in monitor.conversations.values()]

    def script(request):
        is_subagent = "SUBTASK" in request.messages[0].text
        if not is_subagent and request.step == 0:
            return Reply("Delegating.", [delegate], usage=served(5, 0, 12_000, 60))
        expected = [12_065, None if is_subagent else 3030]
        wait_until(lambda: contexts() == expected and monitor.billed.requests == 3 - is_subagent)
        seen.append((monitor.context.state, *expected))
        counts = served(10, 0, 3000, 20) if is_subagent else served(5, 12_000, 400, 40)
        return Reply("Done.", usage=counts)

    async def ask(options):
        async for _ in query(prompt="Have it looked at.", options=options):
            pass

    with isolated(tmp_path, serve(script).url, extra_args={"session-id": session}) as options:
        project = "".join(each if each.isalnum() else "-" for each in str(options.cwd))
        path = tmp_path / "home/.claude/projects" / project / f"{session}.jsonl"
        with ctxwidget.follow(path) as monitor:
            asyncio.run(ask(options))

    assert seen == [("measured", 12_065, None), ("updating", 12_065, 3030)]
    assert (contexts(), monitor.billed.total) == ([12_445, 3030], 12_065 + 3030 + 12_445)
    assert monitor.conversations["general-purpose"].outcome == "completed"
    pd.testing.assert_frame_equal(monitor.to_frame(), ctxwidget.load(path).to_frame())
