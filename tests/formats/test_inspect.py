"""Inspect's logs as recorded, and edited into what its other releases and providers write."""

import gzip
import json
import os
import shutil
import weakref
import zipfile
from pathlib import Path

import pytest
from traffic import kinds

import ctxwidget
from ctxwidget.readers.inspect import eval_file

RECORDED = Path(__file__).parents[2] / "fixtures" / "recorded" / "inspect"


@pytest.fixture
def log():
    """One sample: two requests of the agent (273 and 568 tokens), and a judge's (385)."""
    return json.loads((RECORDED / "graded.json").read_text())


@pytest.fixture
def sample(log):
    return log["samples"][0]


@pytest.fixture
def calls(sample):
    del sample["model_usage"]
    return [each for each in sample["events"] if each["event"] == "model"]


@pytest.fixture
def load(log, tmp_path):
    """Loads the edited log as JSON and as an archive, which must agree."""

    def load():
        (tmp_path / "log.json").write_text(json.dumps(log))
        plain, packed = map(ctxwidget.load, (tmp_path / "log.json", pack(log, tmp_path / "a.eval")))
        assert (figures(plain), plain.params) == (figures(packed), packed.params)
        return packed

    return load


def pack(log, path, header="header.json"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(header, json.dumps({**log, "samples": None}))
        for each in log["samples"]:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
    return path


def figures(run):
    return run.context.tokens, run.billed.total, run.overhead.total, run.score


def test_each_sample_of_each_epoch_is_a_run():
    runs = ctxwidget.load_runs(RECORDED / "judged.eval")
    assert runs.names == ["port-0/1", "port-0/2", "port-1/1", "port-1/2"]
    assert list(map(figures, runs)) == [(861, 2085, 385, 1)] * 2 + [(1740, 6420, 385, 0)] * 2
    assert (runs[3].params["task"], runs[3].params["epoch"]) == ("port-1", 2)
    with pytest.raises(ctxwidget.FormatError, match="use load_runs"):
        ctxwidget.load(RECORDED / "judged.eval")


def test_a_summary_is_no_context_and_the_task_stays_the_users():
    run = ctxwidget.load(RECORDED / "summary.eval")
    assert (run.billed.total, run.to_frame().context.max()) == (8462, 1445)
    assert [(each.status, each.trigger) for each in run.compactions] == [("completed", "threshold")]
    parts = run.breakdown().groupby("kind").tokens.sum()
    assert 0 < parts["user"] < parts["summary"]


def test_calls_can_be_labelled():
    run = ctxwidget.load(RECORDED / "graded.json", label_calls=lambda name, given: f"{given}")
    assert "{'number': 1}" in run.largest().to_string()


def test_no_text_is_kept(log, sample, load, tmp_path):
    log["eval"]["task_args"] = {"api_key": "tide-key", "prompt": "tide", "notes": "a tide " * 20}
    sample["metadata"] = {"question": "tide?", "level": "easy"}
    log["eval"]["task"] = "ports"
    (run := load()).save(tmp_path / "saved")
    assert "tide" not in (tmp_path / "saved").read_text()
    assert run.params["level"] == "easy"


def test_a_setting_never_takes_the_place_of_the_task_or_the_score(log, sample, load):
    log["eval"]["task_args"] = {"task": "sums", "score": 7}
    sample["metadata"] = {"epoch": 9}
    params = load().params
    assert (params["task"], params["score"], params["epoch"]) == ("port-0", 1, 1)
    assert (params["task_args.task"], params["metadata.epoch"]) == ("sums", 9)


@pytest.mark.parametrize(
    ("value", "score"),
    [
        ("C", 1), ("P", 0.5), ("I", 0), ("N", 0), ("Yes", 1), ("no", 0), (True, 1), ("0.25", 0.25),
        (7, 7), ("superb", None), (float("nan"), None), (float("-inf"), None), ([1], None),
        ({"a": 1}, None),
    ],
)  # fmt: skip
def test_scores(value, score, sample, load):
    sample["scores"]["model_graded_qa"]["value"] = value
    assert load().score == score


def test_another_scorer_does_not_stand_in_for_the_first(log, load):
    log["eval"]["scorers"].insert(0, {"name": "exact"})
    run = load()
    assert (run.score, run.params["model_graded_qa"]) == (None, 1)


def test_what_python_writes_and_is_no_json_is_read(sample, load):
    sample["metadata"] = {"a": "\\", "b": '"NaN', "c": float("inf"), "d": "\ud83d NaN"}
    params = load().params
    assert [params.get(name) for name in "abcd"] == ["\\", '"NaN', None, "\ufffd NaN"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        pytest.param((100, 60, 10, 0, 170), (100, 60, 10), id="cache apart"),
        pytest.param((100, 60, 10, 0, 110), (40, 60, 10), id="cache within"),
        pytest.param((100, 0, 10, 30, 140), (100, 0, 40), id="thinking apart"),
        pytest.param((100, 20, 10, 30, 140), (80, 20, 40), id="thinking apart, cache within"),
        pytest.param((100, 20, 10, 30, 160), (100, 20, 40), id="both apart"),
        pytest.param((100, 30, 50, 30, 180), (100, 30, 50), id="cache as large as thinking"),
    ],
)
def test_the_total_tells_what_a_count_includes(counts, expected, calls, load):
    names = ("input_tokens", "input_tokens_cache_read", "output_tokens", "reasoning_tokens")
    calls[1]["output"]["usage"] = dict(zip((*names, "total_tokens"), counts, strict=True))
    row = load().to_frame().iloc[1]
    assert (row.input, row.cache_read, row.output) == expected


def test_an_answer_from_inspects_cache_is_context_and_no_bill(calls, load):
    calls[1]["cache"] = "read"
    assert figures(load()) == (568, 273 + 385, 385, 1)


def test_a_grader_is_found_in_a_log_without_spans(sample, calls, load):
    for call in calls:
        del call["span_id"], call["origin"]
    step = {"event": "step", "type": "scorer", "name": "judge"}
    sample["events"] = [*calls[:2], step | {"action": "begin"}, calls[2], step | {"action": "end"}]
    assert figures(load()) == (568, 1226, 385, 1)


def test_a_summariser_is_found_in_a_log_that_does_not_link_it(sample, calls, load):
    del calls[1]["origin"], calls[1]["output"]["choices"][0]["message"]["tool_calls"]
    compaction = {"event": "compaction", "type": "summary", "span_id": calls[1]["span_id"]}
    sample["events"].insert(sample["events"].index(calls[1]) + 1, compaction)
    assert list(load().to_frame().kind) == ["request", "summary", "request"]


def test_a_call_of_an_unknown_origin_does_not_move_the_gauge(calls, load):
    calls[1]["origin"] = "oracle"
    assert figures(load()) == (273, 1226, 385, 1)


def test_a_call_that_broke_off_is_a_gap(calls, load):
    calls[1] |= {"error": "Connection reset", "output": {"model": "", "choices": []}}
    run = load()
    assert (kinds(run), run.context.state, run.billed.total) == (["no_usage"], "stale", 658)


def test_a_retried_sample_has_a_gap(sample, load):
    sample["error_retries"] = [{"message": "The sandbox died."}]
    run = load()
    assert (kinds(run), run.billed.is_complete) == (["abandoned_attempt"], False)


def test_totals_beyond_the_events_are_billed(sample, load):
    sample["events"] = []
    run = load()
    assert (kinds(run), run.billed.total, run.context.tokens) == (["unlisted_requests"], 1226, None)


def test_an_unknown_event_with_usage_is_a_gap(sample, load):
    sample["events"].append({"event": "dream", "output": {"usage": {"input_tokens": 5}}})
    sample["events"].append({"event": "yawn", "output": "aah"})
    assert kinds(load()) == ["unread_event"]


def test_an_impossible_count_names_its_sample(calls, load):
    calls[0]["output"]["usage"]["input_tokens"] = -1
    with pytest.raises(ctxwidget.FormatError, match=r"port-0.*input_tokens"):
        load()


def test_an_eval_that_did_not_finish_says_so_once_it_is_over(log, tmp_path, caplog):
    del log["status"]
    path = pack(log, tmp_path / "a.eval", "_journal/start.json")
    assert (ctxwidget.load(path).billed.total, caplog.text) == (1226, "")
    os.utime(path, (0, 0))
    ctxwidget.load(path)
    assert "did not finish (started)" in caplog.text
    ctxwidget.load(pack(log | {"status": "cancelled"}, path))
    assert "did not finish (cancelled)" in caplog.text


def test_a_log_with_no_samples_is_an_error(log, load):
    log["samples"] = []
    with pytest.raises(ctxwidget.FormatError, match="no samples"):
        load()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("save", [bytes, gzip.compress])
def test_a_log_saved_another_way_reads_the_same(encoding, save, log, sample, tmp_path):
    sample["id"] = "港口"
    # Its samples are then longer than what is read at a time.
    sample["store"] = {"notes": "潮" * 600_000}
    text = json.dumps(log, indent=1, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    (path := tmp_path / "log.json").write_bytes(save(text.encode(encoding)))
    run = ctxwidget.load(path)
    assert (run.name, figures(run)) == ("港口", (568, 1226, 385, 1))


def test_the_order_of_a_logs_keys_does_not_matter(log, load):
    params = load().params
    for name in reversed(list(log)):
        log[name] = log.pop(name)
    assert next(iter(log)) != "version"
    assert load().params == params


@pytest.mark.parametrize("name", ["log.zip", "log", "LOG.EVAL"])
def test_a_renamed_archive_is_read(name, tmp_path):
    shutil.copy(RECORDED / "summary.eval", tmp_path / name)
    assert ctxwidget.load_runs(tmp_path).billed.total == 8462


@pytest.mark.parametrize(("name", "cause"), [("graded.json", "cut off"), ("summary.eval", "whole")])
def test_a_log_that_is_cut_off_is_an_error(name, cause, tmp_path):
    (path := tmp_path / name).write_bytes((RECORDED / name).read_bytes()[:-300].rpartition(b",")[0])
    with pytest.raises(ctxwidget.FormatError, match=cause):
        ctxwidget.load(path)


def test_one_sample_is_held_at_a_time(monkeypatch):
    class Member(bytearray):
        pass

    held, read = weakref.WeakValueDictionary(), eval_file.Archive.read

    def watched(archive, name):
        assert not held
        held[name] = member = Member(read(archive, name))
        return member

    monkeypatch.setattr(eval_file.Archive, "read", watched)
    assert len(ctxwidget.load_runs(RECORDED / "judged.eval", processes=1)) == 4


def score_again(sample, value):
    """As `inspect score --action overwrite` leaves it, with a scorer that calls no model."""
    at = next(n for n, each in enumerate(sample["events"]) if each.get("type") == "scorers")
    begun = sample["events"][at] | {"timestamp": "2030-01-01T00:00:00+00:00"}
    sample["events"][at:] = [begun]
    sample["scores"]["model_graded_qa"]["value"] = value


def test_a_judge_whose_scores_were_overwritten_is_still_overhead(sample, load):
    score_again(sample, "I")
    run = load()
    assert (figures(run), kinds(run)) == ((568, 1226, 385, 0), [])


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.parametrize("name", ["a-scored.eval", "z-scored.eval"])
def test_a_sample_in_several_logs_is_one_run(name, processes, log, sample, tmp_path, caplog):
    pack(log, tmp_path / "first.eval")
    pack(log, tmp_path / "retry.eval")
    assert (len(ctxwidget.load_runs(tmp_path)), caplog.messages) == (1, [])
    with ctxwidget.follow_runs(tmp_path) as followed:
        score_again(sample, "P")
        pack(log, tmp_path / name)
    for runs in (followed, ctxwidget.load_runs(tmp_path, processes=processes)):
        assert list(map(figures, runs)) == [(568, 1226, 385, 0.5)]
        assert runs.table()[["runs", "score", "billed"]].to_numpy().tolist() == [[1, 0.5, 841]]
    assert f"first.eval: its runs were scored again in {tmp_path / name}" in caplog.text


def test_another_attempt_at_a_sample_is_another_run(log, sample, tmp_path):
    pack(log, tmp_path / "first.eval")
    sample["uuid"] = "another"
    pack(log, tmp_path / "retry.eval")
    assert len(ctxwidget.load_runs(tmp_path)) == 2


def test_a_table_says_that_the_eval_does_not_average_its_epochs(log, load):
    assert "epochs_reducer" not in load().params
    log["eval"]["config"]["epochs_reducer"] = ["pass_at_2"]
    assert "reduces epochs by pass_at_2" in ctxwidget.Runs([load()]).table().notices[0]


def test_metadata_does_not_mark_a_sample_as_failed(sample, load):
    sample["metadata"] = {"error": "typo"}
    params = load().params
    assert (params.get("error"), params["metadata.error"]) == (None, "typo")


@pytest.mark.parametrize(("goes_on", "contexts"), [(True, [273, 568]), (False, [273, 30])])
def test_a_call_that_starts_afresh_is_aside_if_the_history_goes_on(
    goes_on, contexts, sample, calls, load
):
    critique = calls[0] | {
        "uuid": "critique",
        "input_refs": None,
        "input": [{"role": "user", "content": "Find fault with this."}],
        "output": calls[0]["output"]
        | {"usage": {"input_tokens": 25, "output_tokens": 5, "total_tokens": 30}},
    }
    at = sample["events"].index(calls[1])
    sample["events"][at : at + 1] = [critique, *[calls[1]] * goes_on]
    frame = load().to_frame()
    assert frame[frame.conversation == "main"].context.tolist() == contexts
