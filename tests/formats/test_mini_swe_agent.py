"""mini-swe-agent. The recorded figures are those that the offline server answered with."""

import json
import shutil

import pytest
from formats.inputs import reading

import ctxwidget


@pytest.fixture
def logs(recorded):
    return recorded / "mini-swe-agent"


@pytest.fixture
def edited(logs, tmp_path):
    def edited(name, edit):
        log = json.loads((logs / name / f"{name}.traj.json").read_text())
        edit(log)
        (path := tmp_path / "edited.traj.json").write_text(json.dumps(log))
        return ctxwidget.load(path)

    return edited


def test_a_batch(logs, tmp_path):
    batch = shutil.copytree(logs, tmp_path / "batch")
    (batch / "preds.json").write_text('{"prose": {"model_name_or_path": "m", "model_patch": ""}}')
    runs = ctxwidget.load_runs(batch)
    assert {run.params["task"]: (*reading(run), run.billed.total) for run in runs} == {
        # None of its replies could be parsed, so their counts are on the user's messages.
        "stumble": (99, "measured", 55 + 77 + 99),
        "responses": (355, "measured", 59 + 153 + 355),
        "prose": (319, "measured", 20 + 115 + 319),
        # The server refused its second prompt, of 9,000 tokens, as too long.
        "crash": (9000, "stale", 58),
    }
    assert not runs.errors
    assert {(run.score, run.notices) for run in runs} == {(None, ())}


@pytest.mark.parametrize("name", ["prose", "responses"])
def test_a_commands_output_is_a_tools_result(logs, name):
    parts = ctxwidget.load(logs / name / f"{name}.traj.json").breakdown()
    assert (parts.kind[0], parts.tool[0]) == ("tool_result", "bash")


def test_no_key_or_prompt_is_a_parameter(logs):
    params = ctxwidget.load(logs / "prose/prose.traj.json").params
    assert (params["model"], params["exit_status"]) == ("anthropic/claude-haiku-4-5", "Submitted")
    assert not any(each in str(dict(params)) for each in ("offline", "You count"))


def test_a_request_that_timed_out_is_a_gap(edited):
    def time_out(log):
        log["info"]["exit_status"] = "Timeout"
        log["messages"][-1]["extra"]["exception_str"] = "Timed out."

    run = edited("crash", time_out)
    assert (reading(run), run.billed.total, run.billed.is_complete) == ((58, "stale"), 58, False)


def test_an_error_of_the_environment_is_no_failed_request(edited):
    run = edited("prose", lambda log: log["info"].update(exit_status="OSError", traceback="…"))
    assert (reading(run), run.notices) == ((319, "measured"), ())


def test_calls_that_left_no_response_are_a_gap(edited):
    run = edited("prose", lambda log: log["info"]["model_stats"].update(api_calls=5))
    assert [(each.kind, each.count) for each in run.notices] == [("no_usage", 2)]


def test_version_1_states_only_the_cost_of_the_whole_run(edited):
    def as_version_1(log):
        log["trajectory_format"] = "mini-swe-agent-1"
        log["info"]["model_stats"]["instance_cost"] = 0.25
        for message in log["messages"]:
            message.get("extra", {}).pop("cost", None)

    bill = edited("prose", as_version_1).billed
    assert (bill.total, bill.cost) == (454, 0.25)


def test_a_bad_count_is_refused_with_its_message(edited):
    def spoil(log):
        log["messages"][2]["extra"]["response"]["usage"]["prompt_tokens"] = -1

    with pytest.raises(ctxwidget.FormatError, match=r"message 3: .*prompt_tokens"):
        edited("prose", spoil)
