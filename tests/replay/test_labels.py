import json
import pickle

import pytest
from replay.agents import MODEL, agent, answer, words

import ctxwidget
from ctxwidget import policies


def by_page(name, arguments):
    return f"{name} page {arguments['page']}"


def labels(monitor, kind="tool_result"):
    profile = monitor.profile()
    return list(profile[profile["kind"] == kind]["label"].fillna("-"))


PAGES = ["read page 1", "read page 2", "read page 3"]


def test_a_call_and_its_result_have_the_label_and_nothing_else_does():
    run = agent(500, 4000, 500, label_calls=by_page)
    assert labels(run) == labels(run, "tool_call") == PAGES
    assert run.profile()["label"].count() == 6
    top = run.largest().iloc[0]
    assert (top.kind, top.call_id, top.label) == ("tool_result", "c2", "read page 2")
    assert run._meter.ledger.call_labels() == dict(zip(["c1", "c2", "c3"], PAGES, strict=True))


def test_by_default_there_is_an_id_and_no_text(tmp_path):
    run = agent(500, 4000)
    assert run.largest().iloc[0].call_id == "c2"
    assert run.largest()["label"].count() == run.profile()["label"].count() == 0
    run.save(tmp_path / "run.jsonl")
    assert "labels" not in (tmp_path / "run.jsonl").read_text()


def test_labels_go_with_the_run(tmp_path):
    run = agent(500, 500, 500, label_calls=lambda name, arguments: by_page(name, arguments))
    run.save(tmp_path / "run.jsonl")
    assert labels(ctxwidget.load(tmp_path / "run.jsonl")) == PAGES
    assert labels(pickle.loads(pickle.dumps(run))) == PAGES
    assert labels(run.replay(policies.SlidingWindow(1)).replay(cache="5m")) == PAGES
    assert sorted(labels(run.replay(policies.ClearToolResults(1)))) == sorted(PAGES + PAGES[:2])


def test_an_error_in_the_function_costs_only_that_label(caplog):
    run = agent(500, 500, 500, label_calls=lambda _, given: f"{6 // (given['page'] - 2)}")
    assert labels(run) == ["-6", "-", "6"]
    assert run.faults > 0
    assert (run.notices, run.billed.total) == ((), 3000 + 3500 + 4000 + 4500 + 4 * 20)
    assert "label_calls raised ZeroDivisionError" in caplog.text


def test_a_label_is_one_short_line_of_text():
    given = {1: "a\nb\x1b[2J\ud800", 2: "x" * 10_000, 3: None}
    run = agent(500, 500, 500, label_calls=lambda _, arguments: given[arguments["page"]])
    assert labels(run) == ["a b\\x1b[2J\\ud800", "x" * 119 + "…", "-"]


def test_what_is_no_function_is_refused(tmp_path):
    for make in (ctxwidget.ContextMonitor, ctxwidget.load, ctxwidget.load_runs):
        source = () if make is ctxwidget.ContextMonitor else (tmp_path,)
        with pytest.raises(TypeError, match="label_calls must be a function"):
            make(*source, label_calls="path")


@pytest.mark.parametrize("call_id", [None, "call_0"])
def test_calls_with_no_id_or_always_the_same_are_paired_by_order(call_id):
    monitor = ctxwidget.ContextMonitor(label_calls=by_page)
    contents = [{"role": "user", "parts": [{"text": "Find the deed."}]}]
    for number, pages in enumerate([(1,), (2, 3), ()]):
        usage = {"promptTokenCount": 10 + 400 * number, "candidatesTokenCount": 9}
        response = {"usageMetadata": usage, "candidates": [{"finishReason": "STOP"}]}
        monitor.feed(response, request={"model": "gemini-2.5-pro", "contents": contents})
        named = {"name": "read", "id": call_id}
        calls = [{"functionCall": named | {"args": {"page": each}}} for each in pages]
        results = [{"functionResponse": named | {"response": words(99 + each)}} for each in pages]
        contents = [
            *contents,
            {"role": "model", "parts": calls},
            {"role": "user", "parts": results},
        ]
    assert labels(monitor) == PAGES


# Harness logs, in which the third result repeats the first

RESULTS = [words(800), words(800, "pond"), words(800)]


def claude_rows(is_stream):
    def row(kind, message):
        if is_stream:
            return {"type": kind, "message": message, "session_id": "s", "parent_tool_use_id": None}
        stamp = "2026-01-05T10:00:00Z"
        return {"type": kind, "message": message, "sessionId": "s", "timestamp": stamp}

    rows = [row("user", {"role": "user", "content": "Find the deed."})]
    for page, text in enumerate([*RESULTS, None], 1):
        call = {"type": "tool_use", "id": f"c{page}", "name": "read", "input": {"page": page}}
        rows.append(row("assistant", answer(2000 + 1010 * page) | {"content": [call]}))
        result = {"type": "tool_result", "tool_use_id": f"c{page}", "content": text}
        rows += [row("user", {"role": "user", "content": [result]})] if text else []
    init = {"type": "system", "subtype": "init", "session_id": "s", "model": MODEL}
    return [init] * is_stream + [each | {"uuid": f"u{at}"} for at, each in enumerate(rows)]


def codex_rows():
    rows, total = [("session_meta", {"id": "t"}), ("turn_context", {"model": "gpt-5"})], 0
    rows += [("event_msg", {"type": "task_started"})]
    rows += [("response_item", {"type": "message", "role": "user", "content": "Find the deed."})]
    for page, text in enumerate([*RESULTS, ""], 1):
        call = {"type": "function_call", "call_id": f"c{page}", "name": "read"}
        total += (prompt := 2000 + 820 * page)
        info = {
            "last_token_usage": {"input_tokens": prompt, "output_tokens": 20},
            "total_token_usage": {"input_tokens": total, "output_tokens": 20 * page},
        }
        output = f"Chunk ID: a{page}\nWall time: 0.{page} seconds\nOutput:\n{text}"
        result = {"type": "function_call_output", "call_id": f"c{page}", "output": output}
        rows += [("response_item", call | {"arguments": json.dumps({"page": page})})]
        rows += [("event_msg", {"type": "token_count", "info": info}), ("response_item", result)]
    return [{"timestamp": "2026-01-05T10:00:00Z", "type": a, "payload": b} for a, b in rows]


@pytest.fixture(params=["transcript", "stream", "rollout"])
def log(request, tmp_path):
    rows = codex_rows() if request.param == "rollout" else claude_rows(request.param == "stream")
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_a_harness_log_is_labelled(log):
    run = ctxwidget.load(log, label_calls=by_page)
    assert labels(run) == labels(run.replay(policies.SlidingWindow(1))) == PAGES
    assert set(run.largest(count=3)["label"]) == set(PAGES)
    log.with_name("other.jsonl").write_text(json.dumps(answer(10)))
    runs = ctxwidget.load_runs(log.parent, processes=2, label_calls=by_page)
    assert labels(runs["log"]) == PAGES


def test_a_harness_log_shows_its_repeats(log):
    run = ctxwidget.load(log)
    profile = run.profile()
    results = profile[profile["kind"] == "tool_result"]
    assert list(results["call_id"]) == ["c1", "c2", "c3"]
    assert list(results["copy_of"].fillna(-1)) == [-1, -1, results.index[0]]
    saved = run.billed.total - run.replay(policies.DropDuplicates()).billed.total
    assert saved == pytest.approx(results["tokens"].iloc[2] - 5, abs=3)
    run.save(log.with_name("saved.jsonl"))
    assert "mill" not in log.with_name("saved.jsonl").read_text()
