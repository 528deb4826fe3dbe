"""Real evals of Inspect, held to its own `read_eval_log` and to what the server answered."""

import pytest
from inspect_cli import PYTHON, WINDOW, run_evals

import ctxwidget

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON.exists(), reason="`make test` installs Inspect"),
]

EVALS = [
    "judged", "json", "summary", "trim", "native", "delegating", "set", "sharded", "forking",
    "failing", "overflowing",
]  # fmt: skip
COUNTS = {
    "input": "input_tokens",
    "cache_read": "input_tokens_cache_read",
    "cache_write": "input_tokens_cache_write",
    "output": "output_tokens",
}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def ran(logs):
    return run_evals(logs, *EVALS, "chunked")


@pytest.fixture
def load(logs, ran, caplog):
    yield lambda name: ctxwidget.load_runs(logs / name, processes=1)
    assert caplog.get_records("call") == []


@pytest.mark.parametrize("name", EVALS)
def test_each_sample_is_as_inspect_reads_it(name, load, ran):
    runs, samples = load(name), ran[0][name]
    by_sample = {(run.params["task"], run.params["epoch"]): run for run in runs}
    assert len(runs) == len(samples) > 0
    for sample in samples:
        run = by_sample[sample["task"], sample["epoch"]]
        answered = run.to_frame().query("status == 'completed'")
        assert answered[list(COUNTS)].fillna(0).to_numpy().tolist() == [
            [call[count] or 0 for count in COUNTS.values()] for call in sample["calls"]
        ]
        judging = sum(
            call["total_tokens"] for call in sample["calls"] if call["origin"] == "scorer"
        )
        assert (run.billed.total, run.overhead.total or 0) == (sample["billed"], judging)
        assert (run.score, len(run.compactions)) == (sample["score"], sample["compactions"])
        assert list(run.notices) == []
        if name not in ("failing", "overflowing", "forking"):
            last = [call for call in sample["calls"] if call["origin"] == "agent"][-1]
            assert run.context.tokens == last["total_tokens"]


def test_the_whole_folder_is_billed_what_the_server_answered(load, ran):
    """One of its logs is there twice, the second time in chunks."""
    runs = load("")
    assert (runs.billed.total, runs.errors) == (sum(each.total for each in ran[1]), {})


def test_a_judge_is_overhead_and_each_scorer_a_parameter(load):
    runs = load("judged")
    assert [(run.name, run.score) for run in runs] == [
        ("port-0/1", 1), ("port-0/2", 1), ("port-1/1", 0), ("port-1/2", 0),
    ]  # fmt: skip
    scores = {"includes": 1, "rubric.tidy": 0.5, "rubric.pages": 2, "rubric.sure": None}
    assert {name: runs[0].params[name] for name in scores} == scores
    assert runs[0].overhead.total > 0


@pytest.mark.parametrize("name", ["summary", "native"])
def test_a_summary_is_billed_and_then_a_part_of_the_prompt(name, load):
    (run,) = load(name)
    summaries = run.to_frame().query("kind == 'summary'")
    assert len(summaries) == len(run.compactions) > 0
    assert summaries.context.isna().all()
    assert {"summary", "user"} <= set(run.breakdown().kind)


def test_a_log_in_chunks_reads_as_the_log(load):
    (whole,), (chunked,) = load("summary"), load("chunked")
    assert chunked.to_frame().equals(whole.to_frame())
    assert chunked.breakdown().equals(whole.breakdown())
    assert chunked.params == whole.params


def test_tools_and_handoffs_have_subagents(load):
    (run,) = load("delegating")
    order = "main clerk clerk main pilot pilot pilot main"
    assert list(run.to_frame().conversation) == order.split()
    assert len(run.subagents()) == 2


def test_a_sample_that_failed_or_met_a_limit_says_so(load):
    _, failed, limited = load("failing")
    assert (failed.params["error"], failed.context.state) == (True, "stale")
    assert limited.params["limit"] == "token"


def test_a_refused_prompt_gives_the_window(load):
    (run,) = load("overflowing")
    assert run.context.capacity == WINDOW < run.context.tokens


@pytest.mark.parametrize("name", ["judged", "summary", "trim", "delegating"])
def test_a_replay_with_no_change_has_the_same_bill(name, load):
    run = load(name)[0]
    assert run.replay().billed.total == run.billed.total
    assert "page" in set(run.profile().tool.dropna())
