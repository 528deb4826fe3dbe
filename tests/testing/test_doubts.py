"""What fails a run that is within its limits, and what does not."""

import itertools
import json
import shutil
import threading

import httpx
import pytest
from runs.sweeps import RECORDED, response, run, write_lines
from traffic import HAIKU, answer_row, body, fed, prompt_row, usage

import ctxwidget
from ctxwidget.testing import BudgetError, assert_baseline, assert_budget

ROOMY = {
    "max_context": 10**9,
    "max_fraction": 1,
    "max_billed": 10**9,
    "max_cost": 10**9,
    "min_cache_share": 0,
    "max_compactions": 9,
    "max_requests": 99,
}
GAPS = [
    "unread_call", "unwatched_call", "unread_event", "unread_line", "hook", "fault",
    "broken_report", "empty_log",
]  # fmt: skip


def failure(runs, **limits):
    with pytest.raises(BudgetError) as caught:
        assert_budget(runs, **limits)
    return str(caught.value)


def post(answer, *texts, status=200, **fields):
    roles = itertools.cycle(["user", "assistant"])
    messages = [{"role": next(roles), "content": text} for text in texts]
    transport = httpx.MockTransport(lambda _: httpx.Response(status, json=answer))
    with httpx.Client(transport=transport, base_url="http://127.0.0.1:9") as client:
        client.post("/v1/messages", json={"model": HAIKU, "messages": messages, **fields})


def refusal(message):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


@pytest.fixture
def noticed(tmp_path):
    """A saved run of 100 tokens, with a notice of some kind."""

    def load(kind, about="somewhere"):
        path = tmp_path / f"{kind}.jsonl"
        run(90).save(path)
        rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        seq = 1 + max(row.get("seq", 0) for row in rows)
        notice = {"record": "notice", "seq": seq, "kind": kind, "about": about}
        return ctxwidget.load(write_lines(path, [*rows, notice]))

    return load


@pytest.mark.parametrize("kind", GAPS)
def test_a_gap_fails_every_limit_until_its_kind_is_allowed(noticed, kind, monkeypatch):
    monkeypatch.setenv("CTXWIDGET_HIDE", "1")
    monitor = noticed(kind)
    for name, limit in ROOMY.items():
        message = failure([run(5), monitor], allow="no_usage", **{name: limit})
        assert monitor.notices[0].message in message
        assert f'allow="{kind}"' in message
    assert_budget(monitor, allow=[kind], **ROOMY)
    assert "Context passed 99" in failure(monitor, allow=[kind], max_context=99)


def test_a_bill_with_a_gap_is_at_least(noticed):
    limits = {"max_billed": 99, "max_cost": 0, "max_requests": 0}
    message = failure(noticed("hook"), allow="hook", **limits)
    for figure in ("came to at least 100.", "came to at least $", "made at least 1 "):
        assert figure in message
    assert "at least" not in failure(run(90), **limits)


def test_a_cost_that_leaves_out_a_model_is_at_least():
    monitor = fed(
        body(counts := usage(90, out=9)), body(counts) | {"id": "other", "model": "home-made"}
    )
    message = failure(monitor, max_cost=0, max_billed=1)
    assert (message.count("at least"), "came to at least $" in message) == (1, True)


def test_a_followed_log_is_read_to_its_end_before_the_verdict(tmp_path):
    path = write_lines(tmp_path / "log.jsonl", [response(90)])
    with ctxwidget.follow(path) as followed, path.open("a", buffering=1) as log:
        assert_budget(followed, max_context=100)
        print(json.dumps(response(900)), file=log)
        assert "with 910 tokens" in failure(followed, max_context=100)


@pytest.mark.parametrize("name", ["subagent.jsonl", "agent-*.jsonl"])
def test_half_a_line_of_a_followed_session_fails(tmp_path, name):
    folder = shutil.copytree(RECORDED / "claude-transcript", tmp_path / "logs")
    with ctxwidget.follow(folder / "subagent.jsonl") as followed:
        assert_budget(followed, max_billed=10**9)
        with (path := next(folder.rglob(name))).open("a") as log:
            log.write('{"type": "assistant", "message": {')
        assert f"{path.name} ends in the middle" in failure(followed, max_billed=10**9)
        assert_budget(followed, max_billed=10**9, allow="unread_line")


def test_a_kind_from_a_later_release_is_a_gap(noticed):
    assert "Upgrade ctxwidget" in failure(noticed("novel"), max_requests=9)


@pytest.mark.parametrize("kind", ["unknown_event", "unread_request"])
def test_a_doubt_that_leaves_the_figures_standing_passes(noticed, kind):
    assert_budget(noticed(kind), **ROOMY)


def test_a_count_that_is_too_small_fails_the_limits_on_counts(noticed):
    monitor = noticed("small_count")
    for name in ("max_context", "max_fraction", "max_billed", "max_cost"):
        assert 'allow="small_count"' in failure(monitor, **{name: ROOMY[name]})
    assert_budget(monitor, max_requests=1)
    assert_budget(monitor, allow="small_count", **ROOMY)


def test_a_baseline_is_neither_written_nor_met_over_a_gap(noticed, tmp_path):
    path, monitor = tmp_path / "baseline.json", noticed("hook")
    with pytest.raises(BudgetError, match=r"(?s)was not updated.*somewhere"):
        assert_baseline(monitor, path, update=True)
    assert not path.exists()
    assert_baseline(monitor, path, update=True, allow="hook")
    with pytest.raises(BudgetError, match="somewhere") as caught:
        assert_baseline(monitor, path)
    assert "UPDATE_BASELINES" not in str(caught.value)
    assert_baseline(monitor, path, allow="hook")


@pytest.mark.parametrize("allow", ["nousage", ["hook", "all"], True, None, ""])
def test_a_kind_that_does_not_exist_cannot_be_allowed(allow, tmp_path):
    with pytest.raises(ValueError, match=r"cannot allow .* no_usage"):
        assert_budget(run(90), max_context=100, allow=allow)
    with pytest.raises(ValueError, match="cannot allow"):
        assert_baseline(run(90), tmp_path / "baseline.json", update=True, allow=allow)


def test_allowing_a_gap_does_not_allow_a_missing_price():
    monitor = fed(response(90), body(None), body(usage(5, out=5), model="my-model"))
    assert "no price for my-model" in failure(monitor, max_cost=1, allow="no_usage")


def test_allowing_a_gap_does_not_pass_a_run_of_which_nothing_is_known():
    assert "no request gave" in failure(fed(body(None)), max_context=100, allow="no_usage")
    assert "No run was seen" in failure(fed(), max_context=100, allow="empty_log")


def test_a_call_outside_a_block_that_is_still_open_fails():
    is_watching = threading.Event()
    thread = threading.Thread(target=lambda: is_watching.wait() and post(response(50), "Other"))
    thread.start()
    with (monitor := ctxwidget.ContextMonitor()).watch():
        post(response(50), "Hello")
        assert_budget(monitor, max_billed=1000)
        is_watching.set()
        thread.join()
        assert 'allow="unwatched_call"' in failure(monitor, max_billed=1000)


def test_a_hook_that_is_displaced_fails_before_the_block_ends():
    with (monitor := ctxwidget.ContextMonitor()).watch(), pytest.MonkeyPatch.context() as patch:
        post(response(50), "Hello")
        for name in ("send", "_send_single_request"):
            patch.setattr(httpx.Client, name, lambda *_, **__: None)
        assert 'allow="hook"' in failure(monitor, max_billed=1000)


@pytest.mark.parametrize("is_last", [False, True])
def test_a_refused_overflow_fails_until_it_is_allowed(is_last, tmp_path):
    too_long = refusal("prompt is too long")
    with (monitor := ctxwidget.ContextMonitor()).watch():
        post(response(50), "Hello")
        post(too_long, "Hello", "Hi", "A long log", status=400)
        if not is_last:
            post(response(60), "Hello", "Hi", "A log")
    for limit in ("max_context", "max_billed"):
        assert "was refused as too long" in failure(monitor, **{limit: 1000})
    with pytest.raises(BudgetError, match="prompt of request 2 "):
        assert_baseline(monitor, tmp_path / "baseline.json", update=True)
    assert_budget(monitor, max_context=1000, max_billed=1000, allow="overflow")


def test_a_refusal_that_was_retried_passes():
    with (monitor := ctxwidget.ContextMonitor()).watch():
        post(refusal("Slow down"), "Hello", status=429)
        post(response(50), "Hello")
    assert_budget(monitor, max_context=60, max_billed=60, max_cost=0.001)


def test_a_guessed_window_passes_no_fraction_until_it_is_stated(tmp_path):
    path = write_lines(tmp_path / "log.jsonl", [prompt_row(), answer_row(usage(900, out=100))])
    monitor = ctxwidget.load(path)
    assert_budget(monitor, max_context=1000)
    assert "is only a guess, of " in failure(monitor, max_fraction=0.5)
    assert_budget(path, max_fraction=0.5, capacity=2000)
    assert "50% of the window of 1,999" in failure(monitor, max_fraction=0.5, capacity=1999)
    assert monitor.capacity is None
    monitor.capacity = 2000
    assert_budget(monitor, max_fraction=0.5)
    with pytest.raises(ValueError, match="capacity must be"):
        assert_budget(monitor, max_fraction=0.5, capacity=0)


def test_a_stated_window_does_not_enlarge_that_of_another_model():
    monitor = fed(body(usage(90, out=10), model="my-model"))
    with monitor.subagent():
        monitor.feed(response(150_000))
    message = failure(monitor, max_fraction=0.5, capacity=10**6, subagents=True)
    assert "the window of 200,000 at request 2" in message


def test_a_guessed_subagent_is_held_to_the_main_limits(tmp_path):
    call = {"type": "tool_use", "id": "t1", "name": "research", "input": {}}
    planner = {"system": "You plan.", "tools": [{"name": "research", "input_schema": {}}]}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "Found."}
    with (monitor := ctxwidget.ContextMonitor()).watch():
        post(response(90, stop="tool_use", content=[call]), "Plan a trip", **planner)
        post(response(990), "Which trains go north?", system="You research.")
        post(response(190), "Plan a trip", [call], [result], **planner)
    assert [each.is_guessed for each in monitor.conversations.values()] == [False, True]
    assert "Context passed 999 tokens at request 2" in failure(monitor, max_context=999)
    assert_baseline(monitor, path := tmp_path / "baseline.json", update=True)
    assert json.loads(path.read_bytes())["runs"]["run 1"]["peak_context"] == 1000


def test_names_stay_text(noticed, tmp_path):
    name, path = "a\x1b[2J\nforged", tmp_path / "baseline.json"
    odd = fed(body(usage(90, out=10), model=name), name=name)
    messages = [failure([odd, noticed("hook", name)], max_context=1, max_cost=1)]
    assert_baseline({name: run(90), "b": run(90)}, path, update=True)
    for runs, file in (({name + "2": run(90), "b": run(90)}, path), (odd, tmp_path / name)):
        with pytest.raises(BudgetError) as caught:
            assert_baseline(runs, file)
        messages.append(str(caught.value))
    for message in messages:
        assert "a\\x1b[2J\\nforged" in message
        assert ("\x1b" in message, "\nforged" in message) == (False, False)


@pytest.mark.parametrize("folder", ["claude-stream", "claude-transcript"])
@pytest.mark.parametrize("name", ["multi-step", "subagent", "manual-compaction", "model-change"])
def test_an_ordinary_session_passes(folder, name, tmp_path):
    log, path = RECORDED / folder / f"{name}.jsonl", tmp_path / "baseline.json"
    assert_budget(log, capacity=200_000, **ROOMY)
    assert_baseline(log, path, update=True)
    assert_baseline(log, path, tolerance=0)
