"""ATIF and Harbor. The recorded figures are those that the offline server answered with."""

import gzip
import json
import shutil

import pytest
from formats.inputs import reading, split

import ctxwidget
from ctxwidget.policies import ClearToolResults

USER = {"source": "user", "message": "Read the table."}


def step(prompt, output=10, *, cached=None, cost=None, counts=None, **more):
    metrics = {"prompt_tokens": prompt, "completion_tokens": output, "cached_tokens": cached}
    metrics |= {"cost_usd": cost, "extra": counts}
    return {"source": "agent", "message": "Done.", "metrics": metrics, **more}


def refers(**reference):
    return {"observation": {"results": [{"subagent_trajectory_ref": [reference]}]}}


def totals(prompt, output, cost=None):
    return {
        "total_prompt_tokens": prompt,
        "total_completion_tokens": output,
        "total_cost_usd": cost,
    }


def trajectory(*steps, name="pilot", **more):
    agent = {"name": name, "model_name": "openai/gpt-4o"}
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "s",
        "agent": agent,
        "steps": steps,
        **more,
    }


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))
    return path


def notices(monitor):
    return [(each.kind, each.count) for each in monitor.notices]


@pytest.fixture
def load(tmp_path):
    return lambda *steps, **more: ctxwidget.load(
        write(tmp_path / "logs/run.json", trajectory(USER, *steps, **more))
    )


@pytest.fixture
def trial(recorded, tmp_path):
    """A copy of the short trial, whose three requests come to 2,884 tokens."""
    shutil.copytree(recorded / "atif/short", tmp_path / "job")
    return next((tmp_path / "job").glob("short__*"))


def revise(path, **changes):
    write(path, json.loads(path.read_text()) | changes)


# Recorded jobs


@pytest.mark.parametrize("pattern", ["", "*/*"])
def test_each_trial_is_one_run_however_it_is_found(recorded, pattern):
    runs = ctxwidget.load_runs(recorded / "atif" / pattern)
    found = {
        run.params["task"]: (run.context.tokens, run.billed.total, len(run.compactions), run.score)
        for run in runs
    }
    assert (len(runs), dict(runs.errors)) == (3, {})
    assert found == {
        "short": (1088 + 20, 766 + 1010 + 1108, 0, 1.0),
        "long": (1804 + 20, 17_881 + 238, 2, 0.0),
        "staged": (840 + 20, 2884 + 762 + 860, 0, 0.5),
    }
    assert not any(run.notices for run in runs)
    assert runs.billed.total == 2884 + 18_119 + 4506


def test_a_glob_of_files_gives_a_run_for_each_step_and_no_error(recorded):
    runs = ctxwidget.load_runs(recorded / "atif/**/*.json")
    found = {
        (run.params["task"], run.params.get("step"), run.billed.total, run.score) for run in runs
    }
    assert (len(runs), dict(runs.errors)) == (4, {})
    assert found == {
        ("short", None, 2884, 1.0),
        ("long", None, 18_119, 0.0),
        ("staged", "morning", 2884, 0.5),
        ("staged", "evening", 1622, 0.5),
    }


def test_summarisers_are_billed_and_are_no_context_or_subagent(recorded):
    run = ctxwidget.load(next(recorded.glob("atif/long/*/agent/trajectory.json")))
    # A summariser's 2,094 + 11 is the largest request.
    assert [each.peak for each in run.conversations.values()] == [1824]
    assert (run.billed.requests, run.score) == (12, 0.0)
    assert "summary" in list(run.breakdown().kind)


def test_a_run_can_be_replayed_and_its_calls_labelled(trial):
    run = ctxwidget.load(trial, label_calls=lambda name, arguments: arguments.get("keystrokes"))
    assert run.replay().billed.total == 2884
    assert run.replay(ClearToolResults(keep=0)).billed.total < 2884 - 400
    assert "cat tides.txt" in run.largest().to_csv()


def test_no_prompt_or_address_is_kept(trial, tmp_path):
    ctxwidget.load(trial).save(saved := tmp_path / "saved.jsonl")
    assert not any(each in saved.read_text() for each in ("Read the table", "127.0.0.1"))


# Trials


@pytest.mark.parametrize(
    ("rewards", "is_valid", "score"),
    [({"style": 0.2, "reward": 0.9}, True, 0.9), ({"tests": 3, "style": 0.2}, True, 3.0),
     (None, False, None), ({"reward": 0}, False, None), ({"reward": float("nan")}, True, None)],
)  # fmt: skip
def test_the_score(trial, rewards, is_valid, score):
    revise(trial / "result.json", verifier_result={"rewards": rewards}, reward_valid=is_valid)
    run = ctxwidget.load(trial)
    assert run.score == score
    assert set(rewards or ()) <= set(run.params)


def test_a_trial_with_no_trajectory_is_still_a_run(trial):
    shutil.rmtree(trial / "agent")
    [run] = ctxwidget.load_runs(trial.parent)
    assert (reading(run), run.billed.total, run.score) == ((None, "unknown"), 2884, 1.0)
    assert notices(run) == [("unlisted_requests", 1)]
    revise(trial / "result.json", agent_result=None, exception_info={"exception_type": "Oops"})
    run = ctxwidget.load(trial)
    assert (notices(run), run.params["error"]) == ([("missing_file", 1)], "Oops")


def test_a_followed_trial_gains_its_score_and_survives_half_a_file(trial):
    result, log = trial / "result.json", trial / "agent/trajectory.json"
    ending, whole = result.read_text(), log.read_text()
    result.unlink()
    with ctxwidget.follow_runs(trial.parent) as runs:
        assert [(run.params["task"], run.score) for run in runs] == [("short", None)]
        log.write_text(whole[:3000])
        runs.refresh()
        assert [run.billed.total for run in runs] == [2884]
        log.write_text(whole)
        result.write_text(ending)
        runs.refresh()
        assert ([run.score for run in runs], dict(runs.errors)) == ([1.0], {})


def test_a_simulated_user_and_a_judge_are_overhead(trial):
    write(trial / "user-agent/trajectory.json", trajectory(USER, step(5000)))
    write(trial / "verifier/judge.json", trajectory(USER, step(7000)))
    run = ctxwidget.load(trial)
    assert (run.context.tokens, run.overhead.total, run.billed.total) == (1108, 12_020, 14_904)


def test_a_resumed_step_that_repeats_the_one_before_is_billed_once(trial):
    first = step(100, timestamp="2026-01-01T00:00:00Z")
    write(trial / "steps/a/agent/trajectory.json", trajectory(USER, first))
    write(trial / "steps/b/agent/trajectory.json", trajectory(USER, first, USER, step(200)))
    revise(trial / "result.json", step_results=[{"step_name": "a"}, {"step_name": "b"}])
    assert ctxwidget.load(trial).billed.total == 320


def test_one_damaged_trial_spoils_no_other(trial):
    other = shutil.copytree(trial, trial.with_name("other"))
    (other / "agent/trajectory.json").write_text('{"schema_version": "ATIF-v1.8", "steps": [')
    runs = ctxwidget.load_runs(trial.parent)
    assert (len(runs), list(runs.errors)) == (1, [other])
    assert "cut off" in str(runs.errors[other])


# Steps


@pytest.mark.parametrize(
    ("counts", "expected"),
    [({"cache_creation_input_tokens": 30}, (10, 60, 30, 10)),
     ({"prompt_tokens_details": {"cache_creation_tokens": 30}}, (10, 60, 30, 10)),
     ({"cache_write_tokens": 500, "reasoning_tokens": 70}, (40, 60, 500, 80))],
)  # fmt: skip
def test_counts_in_extra(load, counts, expected):
    assert split(load(step(100, cached=60, counts=counts)).billed) == expected


def test_a_step_of_several_calls_is_an_upper_bound_and_one_of_none_is_no_request(load):
    run = load(step(300, llm_call_count=2), {"source": "agent", "llm_call_count": 0})
    assert (reading(run), run.billed.requests, notices(run)) == ((310, "upper_bound"), 1, [])


def test_copied_steps_are_not_billed(load):
    assert load(step(100, is_copied_context=True), step(200)).billed.total == 210


@pytest.mark.parametrize(
    ("stated", "total", "noticed"),
    [((90, 10), 110, []), ((150, 5), 155, [("unlisted_requests", 1)])],
)
def test_the_bill_is_the_larger_of_the_steps_and_the_totals(load, stated, total, noticed):
    run = load(step(100), final_metrics=totals(*stated))
    assert (run.context.tokens, run.billed.total, notices(run)) == (110, total, noticed)


def test_a_cost_that_only_the_totals_state_wins(load):
    run = load(step(100), step(200), final_metrics=totals(300, 20, 1.5))
    assert (run.billed.total, run.billed.cost, run.billed.requests) == (320, 1.5, 2)


def test_replies_with_no_counts_are_a_gap_unless_totals_cover_them(load):
    reply = {"source": "agent", "message": "Done."}
    assert notices(load(reply)) == [("no_usage", 1)]
    covered = load(reply, final_metrics=totals(100, 10))
    assert (covered.billed.total, covered.billed.is_complete) == (110, True)


def test_a_step_from_an_unknown_source_is_billed_and_noticed(load):
    run = load(step(100, source="oracle"))
    assert (run.billed.total, notices(run)) == (110, [("unknown_event", 1)])


@pytest.mark.parametrize(("kind", "count"), [("compaction", 1), ("pruning", 1), ("injection", 0)])
def test_context_management(load, kind, count):
    run = load(step(900), {"source": "system", "extra": {"context_management": {"type": kind}}})
    assert (len(run.compactions), run.context.state) == (count, "unknown" if count else "measured")


def test_a_summary_before_a_smaller_prompt_is_a_compaction_whose_request_is_missing(load):
    summary = USER | {"message": "This session is being continued from a previous conversation."}
    run = load(step(9000), summary, step(800))
    assert ([each.inferred for each in run.compactions], run.context.tokens) == ([True], 810)
    assert notices(run) == [("no_usage", 1)]
    assert not load(step(900), summary, step(1000)).compactions


# Subagents and other files


def test_subagents_in_a_file_embedded_and_inline(load, tmp_path):
    write(tmp_path / "logs/sub/clerk.json", trajectory(USER, step(1000), name="clerk"))
    scout = trajectory(step(2000), name="scout", trajectory_id="t")
    side = {"is_sidechain": True, "agent_id": "a"}
    run = load(
        step(100, **refers(trajectory_path="sub/clerk.json")),
        step(200, **refers(trajectory_id="t")),
        step(300, **refers(trajectory_id="t")),
        step(4000, extra=side),
        subagent_trajectories=[scout],
    )
    peaks = {name: each.peak for name, each in run.conversations.items()}
    assert peaks == {"main": 310, "clerk": 1010, "scout": 2010, "subagent": 4010}
    assert (run.context.tokens, run.billed.total, notices(run)) == (310, 7660, [])
    assert len(ctxwidget.load_runs(tmp_path / "logs")) == 1


@pytest.mark.parametrize(
    "way", ["../outside.json", "{}/outside.json", "link.json", "gone.json", "\0"]
)
def test_a_reference_never_leads_outside_the_folder(load, tmp_path, way):
    outside = write(tmp_path / "outside.json", trajectory(step(5000)))
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/link.json").symlink_to(outside)
    way = way.format(tmp_path)
    run = load(step(100, **refers(trajectory_path=way)), continued_trajectory_ref=way)
    assert (run.billed.total, run.billed.is_complete) == (110, False)
    assert notices(run) == [("missing_file", 2)]


def test_files_that_continue_each_other_are_one_run(tmp_path):
    write(tmp_path / "a.json", trajectory(USER, step(100), continued_trajectory_ref="b.json"))
    write(tmp_path / "b.json", trajectory(step(200), continued_trajectory_ref="a.json"))
    assert [run.billed.total for run in ctxwidget.load_runs(tmp_path)] == [320]


def test_subagents_nested_past_the_limit_are_refused(load):
    inner = trajectory(step(1))
    for _ in range(60):
        inner = trajectory(subagent_trajectories=[inner])
    with pytest.raises(ctxwidget.FormatError, match="nested over 50 deep"):
        load(subagent_trajectories=[inner])


# Files


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gzip"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    text = json.dumps(trajectory(USER, step(100)), indent=2, sort_keys=True).replace("\n", "\r\n")
    data = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    (path := tmp_path / "run.json").write_bytes(data)
    assert ctxwidget.load(path).billed.total == 110


def test_a_trajectory_on_each_line_is_a_run_each(tmp_path):
    lines = (json.dumps(trajectory(USER, step(size))) for size in (100, 200))
    (path := tmp_path / "runs.jsonl").write_text("\n".join(lines))
    assert ctxwidget.load_runs(path).billed.total == 320
    with pytest.raises(ctxwidget.FormatError, match="use load_runs"):
        ctxwidget.load(path)


def test_bad_input_is_refused_with_its_cause(load):
    with pytest.raises(ctxwidget.FormatError, match=r"steps\[1\].metrics.prompt_tokens"):
        load(step(-1))
    with pytest.raises(ctxwidget.FormatError, match=r"ATIF-v2\.0"):
        load(schema_version="ATIF-v2.0")
