"""A transcript with its subagents' files."""

import json
import os
import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from traffic import (
    SONNET,
    answer_row,
    bucket,
    fed,
    feed,
    figures,
    prompt_row,
    reading,
    result,
    row,
    usage,
)

import ctxwidget


def subagent_rows(name, *seconds, size=1000, **fields):
    own = {"isSidechain": True, "agentId": name}
    return [answer_row(usage(size, 0, 0, 0), second=at, **fields | own) for at in seconds]


def order(monitor):
    return list(monitor.to_frame()["conversation"])


def test_rows_are_merged_by_their_own_time_not_by_one_nested_in_them(write):
    decoy = [{"type": "tool_use", "name": "Log", "input": {"timestamp": "2099-01-01T00:00:00Z"}}]
    rows = subagent_rows("a", 2, 4, content=decoy)
    write([{"message": None} | each for each in rows], "s/subagents/agent-a.jsonl")
    path = write([answer_row(usage(5, 0, 0, 1), second=at) for at in (1, 3, 5)], "s.jsonl")
    assert order(ctxwidget.load(path)) == ["main", "subagent", "main", "subagent", "main"]


def test_times_in_other_zones_are_compared_as_instants(write):
    rows = subagent_rows("a", 0, timestamp="2026-03-01T15:30:02+05:30")
    write(rows, "s/subagents/agent-a.jsonl")
    path = write([answer_row(usage(5, 0, 0, 1), second=at) for at in (1, 3)], "s.jsonl")
    assert order(ctxwidget.load(path)) == ["main", "subagent", "main"]


def test_totals_include_the_subagent_rows_before_them_and_not_those_after(write):
    write(subagent_rows("a", 2, 9), "s/subagents/agent-a.jsonl")
    totals = {"type": "cost-state", "sessionId": "s1", "modelUsage": {SONNET: bucket(1050, 0)}}
    path = write([answer_row(usage(50, 0, 0, 0), second=3), totals], "s.jsonl")
    assert ctxwidget.load(path).billed.total == 2050


def test_a_subagents_file_by_itself_is_the_main_conversation(recorded):
    [path] = (recorded / "claude-transcript/subagent/subagents").glob("*.jsonl")
    monitor = ctxwidget.load(path)
    assert (*reading(monitor), monitor.billed.total) == (37_339, "measured", 68_418)
    assert (list(monitor.conversations), monitor.turn.total) == (["main"], 68_418)


def test_the_meta_file_names_the_subagent_however_it_was_saved(write):
    write(subagent_rows("a", 2), "s/subagents/deeper/agent-a.jsonl")
    meta = json.dumps({"agentType": "Explore", "finished": True}, indent=2)
    write(meta.encode("utf-16"), "s/subagents/deeper/agent-a.meta.json")
    monitor = ctxwidget.load(write([prompt_row()], "s.jsonl"))
    assert monitor.conversations["Explore"].outcome == "completed"


def test_a_broken_meta_file_costs_only_the_name(write, warnings):
    write(subagent_rows("a", 2), "s/subagents/agent-a.jsonl")
    meta = write(b'{"agentType": 7}', "s/subagents/agent-a.meta.json")
    monitor = ctxwidget.load(write([prompt_row()], "s.jsonl"))
    assert monitor.conversations["subagent"].context.tokens == 1000
    assert warnings()[0].startswith(f"{meta}: skipped")


def test_a_fault_in_a_subagents_file_names_that_file(write):
    broken = write(
        [*subagent_rows("a", 2), *subagent_rows("a", 3, size=-1)], "s/subagents/agent-a.jsonl"
    )
    with pytest.raises(ctxwidget.FormatError) as caught:
        ctxwidget.load(write([prompt_row()], "s.jsonl"))
    assert (caught.value.path, caught.value.line) == (broken, 2)


def long_text_with_a_fault_on_line_1502():
    good = json.dumps(prompt_row("x" * 2000))
    return f"{good}\n\n\n" * 500 + f"{good}\n{json.dumps(answer_row(usage(-1)))}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_fault_far_into_a_file_has_its_line_with_blank_lines_counted(write, encoding):
    with pytest.raises(ctxwidget.FormatError) as caught:
        ctxwidget.load(write(long_text_with_a_fault_on_line_1502().encode(encoding)))
    assert caught.value.line == 1502


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe")
def test_a_fault_far_into_a_pipe_has_its_line(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    text = long_text_with_a_fault_on_line_1502()
    threading.Thread(target=path.write_text, args=(text,), daemon=True).start()
    with pytest.raises(ctxwidget.FormatError) as caught:
        ctxwidget.load(path)
    assert caught.value.line == 1502


@pytest.mark.skipif(sys.platform == "win32", reason="it limits open files as POSIX does")
@pytest.mark.slow
def test_300_subagents_at_once_need_no_more_than_30_open_files(write):
    for number in range(300):
        rows = subagent_rows(f"a{number}", 1, 2, 3, note="x" * 3000)
        write(rows, f"s/subagents/agent-a{number}.jsonl")
    code = (
        "import resource, sys, ctxwidget; resource.setrlimit(resource.RLIMIT_NOFILE, (30, 30));"
        "print(ctxwidget.load(sys.argv[1]).billed.total)"
    )
    command = [sys.executable, "-c", code, write([prompt_row()], "s.jsonl")]
    assert subprocess.check_output(command).strip() == b"900000"


def records(monitor, saved):
    """Without the header, which names the run."""
    return saved(monitor).splitlines()[1:]


def tables(monitor):
    frames = (monitor.to_frame(), monitor.subagents(), monitor.breakdown(), monitor.largest())
    return figures(monitor), monitor.conversations, [frame.to_csv() for frame in frames]


def test_recorded_rows_load_to_the_records_that_feeding_them_gives(recorded, write, saved):
    for path in sorted((recorded / "claude-transcript").glob("*.jsonl")):
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        # A row with no time of its own would be given the clock's when it is fed.
        rows = [{"timestamp": "2026-12-26T02:00:00Z"} | each for each in rows]
        assert records(ctxwidget.load(write(rows)), saved) == records(fed(rows), saved)


CALL = {"type": "tool_use", "id": "t", "name": "Read", "input": {}}
BLOCKS = [{"type": "text", "text": "Hello"}, CALL, {"type": "server_tool_use", "name": "search"}]


ONE_PASS = usage(5, 9, 0, 7, iterations=[usage(4, 9, 0, 7, type="message")])
UNUSUAL_COUNTS = [
    usage(5, 9, 0, 7, iterations=[usage(90, out=3, type="compaction"), usage(5, 9, 0, 7)]),
    usage(5, 9, 0, 7, iterations=[usage(0, 0, 0, 0)]),
    usage(5, 9, 0, 7, server_tool_use={"web_search_requests": 1}),
]


@st.composite
def sessions(draw):
    """Rows in any order that a harness might write them, each with a time of its own."""
    rows, message, agent = [prompt_row()], 0, {}
    steps = ["block"] * 7 + ["next", "announce", "result", "prompt", "switch", "compact", "model"]
    # A long row ends a batch of lines.
    steps += ["next", "announce", "long", "again"]
    for second, step in enumerate(draw(st.lists(st.sampled_from(steps), max_size=30)), 1):
        message += step in ("next", "announce", "switch")
        if step == "block":
            odd = usage(*(draw(st.sampled_from([5, 5, 5, 0, None, 9])) for _ in range(4)))
            usual = [usage(5, 9, 0, 1), usage(5, 9, 0, 7), ONE_PASS]
            counts = draw(st.sampled_from([*usual * 3, odd, *UNUSUAL_COUNTS]))
            fields = {"isAbortedMidStream": draw(st.integers(0, 9)) == 9, **agent}
            block = draw(st.sampled_from(BLOCKS))
            rows.append(
                answer_row(counts, id=f"m{message}", content=[block], second=second, **fields)
            )
        elif step == "announce":
            rows.append(row("api-request", second, id=f"r{second}", **agent))
        elif step == "switch":
            agent = {} if agent else {"agentId": "a"}
        elif step == "compact":
            rows.append(row("system", second, subtype="compact_boundary", **agent))
        elif step == "model":
            identity = {"identity": {"modelId": f"{SONNET}[1m]"}}
            rows.append(row("attachment", second, attachment=identity, **agent))
        elif step == "again":
            rows.append(draw(st.sampled_from(rows)))
        elif step == "long":
            rows.append(row("progress", second, text="x" * 300_000))
        elif step != "next":
            content = [{"tool_use_id": "t", "content": "x" * 40}] if step == "result" else "Go."
            rows.append(prompt_row(content, second=second, **agent))
    return rows


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(rows=sessions())
@pytest.mark.slow
def test_any_rows_load_to_the_records_that_feeding_them_gives(write, saved, rows):
    loaded, live = ctxwidget.load(write(rows)), fed(rows)
    reopened = ctxwidget.load(write(saved(live), "saved"))
    assert records(loaded, saved) == records(reopened, saved)
    assert tables(loaded) == tables(reopened)
    # Totals, and a request seen again, find the requests before them in the same way.
    again = answer_row(usage(5, 9, 0, 70), id="m1", second=59)
    totals = result(usage(5, 9, 0, 7), {SONNET: bucket(5000, 700)})
    assert feed(loaded, totals, again).billed == feed(reopened, totals, again).billed
