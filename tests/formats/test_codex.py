import json
from pathlib import Path

import pytest
from formats.inputs import codex_count, codex_row, fed, loaded, reading

import ctxwidget

FIXTURES = Path(__file__).parents[2] / "fixtures" / "codex"
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())

PROMPT = codex_row("event_msg", type="user_message")
ANSWER = codex_row("response_item", type="message", role="assistant", content="Done.")
CALL = codex_row("response_item", type="function_call", name="ls", call_id="c", arguments="{}")
RESULT = codex_row("response_item", type="function_call_output", call_id="c", output="a.py")


def session(id):
    return codex_row("session_meta", id=id)


def rows_of(name):
    return [json.loads(line) for line in (FIXTURES / name).read_bytes().splitlines()]


def figures(monitor):
    context = monitor.context
    return {name: getattr(context, name) for name in ("tokens", "prompt", "state", "capacity")} | {
        "turn": monitor.turn.total,
        "billed": monitor.billed.total,
        "compactions": len(monitor.compactions),
    }


@pytest.mark.parametrize("entry", EXPECTED, ids=lambda entry: entry["file"])
def test_recordings_of_the_real_cli(entry):
    for monitor in (ctxwidget.load(FIXTURES / entry["file"]), fed(*rows_of(entry["file"]))):
        assert entry["final"].items() <= figures(monitor).items()
        assert monitor.faults == 0


@pytest.mark.parametrize(
    "entry", [each for each in EXPECTED if "rollout" in each["file"]], ids=lambda e: e["file"]
)
def test_rollouts_without_usage_records_give_the_same(entry):
    rows = [row for row in rows_of(entry["file"]) if row["type"] != "token_usage_record"]
    assert entry["final"].items() <= figures(fed(*rows)).items()


@pytest.mark.parametrize("dropped", [None, "token_usage_record"])
@pytest.mark.parametrize("is_named", [True, False])
def test_the_summarising_request_is_never_context(dropped, is_named):
    rows = [row for row in rows_of("compaction-rollout.jsonl") if row["type"] != dropped]
    at = [row["type"] for row in rows].index("compacted")
    if not is_named:
        del rows[at]["payload"]["compaction_response_id"]
    monitor = fed(*rows[: at + 1])
    assert (reading(monitor), monitor.context.last_known) == ((None, "unknown"), 250_100)


def test_a_compaction_with_no_request_of_its_own_leaves_the_last_one_as_it_was():
    monitor = fed(PROMPT, ANSWER, codex_count((90, 9), (90, 9)), codex_row("compacted", message=""))
    assert (reading(monitor), monitor.context.last_known) == ((None, "unknown"), 99)


def test_a_request_is_in_flight_from_its_first_item(tmp_path):
    rows = [PROMPT, CALL, RESULT, codex_count((10, 1), (10, 1)), ANSWER]
    assert reading(fed(*rows)) == (11, "updating")
    assert reading(loaded(tmp_path, *rows)) == (11, "stale")


def test_items_written_after_their_counts_begin_no_request(tmp_path):
    first, second = codex_count((10, 1), (10, 1)), codex_count((20, 2), (30, 3))
    rows = [PROMPT, first, CALL, RESULT, CALL, RESULT, second]
    monitor = loaded(tmp_path, *rows, ANSWER)
    assert (reading(monitor), monitor.billed.requests) == ((22, "measured"), 2)


def test_a_response_without_usage_is_a_request_of_its_own():
    first, last = codex_count((10, 1), (10, 1)), codex_count((30, 3), (40, 4))
    monitor = fed(PROMPT, CALL, RESULT, first, CALL, RESULT, first, ANSWER, last)
    assert (monitor.billed.requests, monitor.turn.total) == (3, 44)


def test_equal_requests_are_told_from_repeats_by_the_total():
    first, second = codex_count((10, 1), (10, 1)), codex_count((10, 1), (20, 2))
    assert fed(PROMPT, first, first, second, second).billed.total == 22


def test_the_first_total_counts_in_full():
    monitor = fed(session("a"), PROMPT, codex_count((10, 1), (510, 51)))
    assert (reading(monitor), monitor.turn.total, monitor.billed.total) == (
        (11, "measured"),
        11,
        561,
    )


@pytest.mark.parametrize(
    ("thread", "last", "total", "billed"),
    [
        pytest.param("b", (500, 5), (500, 5), 538, id="a new thread, larger"),
        pytest.param("b", (30, 3), (30, 3), 66, id="a new thread, equal"),
        pytest.param("b", (40, 4), (70, 7), 77, id="a fork"),
        pytest.param("b", (20, 2), (30, 3), 33, id="a fork repeats the last row"),
        pytest.param("a", (5, 1), (5, 1), 39, id="a resume that restarts"),
    ],
)
def test_totals_that_restart_add_up_and_those_that_carry_on_do_not(thread, last, total, billed):
    before = [session("a"), PROMPT, codex_count((10, 1), (10, 1)), codex_count((20, 2), (30, 3))]
    assert fed(*before, session(thread), PROMPT, codex_count(last, total)).billed.total == billed


def test_the_row_after_an_overflow_is_no_request():
    rows = [codex_count((10, 1), (10, 1)), codex_count((0, 0), (0, 0)), codex_count((7, 1), (7, 1))]
    assert fed(PROMPT, *rows).billed.total == 19


def test_a_repeat_does_not_give_a_new_model_the_old_window():
    def turn(model, window):
        started = codex_row("event_msg", type="task_started", model_context_window=window)
        return [started, codex_row("turn_context", model=model)]

    count = codex_count((10, 1), (10, 1), window=100_000)
    assert fed(*turn("a", 100_000), count, *turn("b", 8000), count).context.capacity == 8000


@pytest.mark.parametrize("entry", EXPECTED, ids=lambda entry: entry["file"])
def test_rows_that_come_twice_change_nothing(entry):
    rows = rows_of(entry["file"])
    inputs = [[twin for row in rows for twin in (row, row)]]
    if "rollout" in entry["file"]:
        inputs += [rows + rows, rows[:15] + rows]
    for each in inputs:
        monitor = fed(*each)
        assert entry["final"].items() <= figures(monitor).items()
        assert monitor.billed.requests == fed(*rows).billed.requests


def test_items_are_kept_as_kinds_and_sizes_with_the_request_that_reads_them(tmp_path):
    monitor = ctxwidget.load(FIXTURES / "multi-step-rollout.jsonl")
    ledger = monitor._meter.ledger
    first, second, _ = (
        [ledger.main.items[at] for at in request.contents.positions()]
        for request in ledger.requests()
    )
    assert first[-1].kind == "user"
    assert [(item.kind, item.tool) for item in second[len(first) :]] == [
        ("assistant", None),
        ("tool_call", "exec_command"),
        ("tool_result", "exec_command"),
    ]
    assert all(item.size > 0 for item in second)
    monitor.save(tmp_path / "saved.jsonl")
    assert b"notes" not in (tmp_path / "saved.jsonl").read_bytes()


@pytest.mark.parametrize(("stated", "tokens"), [(8000.0, 8000), ("8000", 8000), (-1, None)])
def test_a_window_is_read_as_a_count_is(stated, tokens):
    monitor = fed(PROMPT, codex_count((10, 1), (10, 1), window=stated))
    assert (monitor.context.capacity, monitor.billed.total) == (tokens, 11)


def exec_run(thread, prompt, output):
    return [
        {"type": "thread.started", "thread_id": thread},
        {"type": "turn.started"},
        {"type": "turn.completed", "usage": {"input_tokens": prompt, "output_tokens": output}},
    ]


def test_exec_is_in_flight_for_the_whole_turn():
    assert reading(fed(*exec_run("a", 10, 1), *exec_run("a", 30, 3)[:2])) == (11, "updating")


def test_exec_runs_that_are_tracked_one_by_one_share_the_threads_total():
    monitor = ctxwidget.ContextMonitor()
    for run in (exec_run("a", 10, 1), exec_run("b", 500, 5), exec_run("a", 30, 3)):
        list(monitor.track(iter(run)))
    assert (reading(monitor), monitor.billed.total) == ((22, "upper_bound"), 538)


def test_an_exec_total_that_did_not_grow_is_no_reading():
    monitor = fed(*exec_run("a", 10, 1), *exec_run("a", 10, 1))
    assert (reading(monitor), monitor.billed.total) == ((11, "stale"), 11)
