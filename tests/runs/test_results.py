"""Means, intervals and paired differences."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
from runs.sweeps import response, run, scored

from ctxwidget import Runs
from ctxwidget.runs.results.intervals import Scale, estimate, scale_of_scores

PASSES = Scale(0, 1, 1)


def rows(runs, *by, **options):
    table = Runs(runs).table(*by, **options)
    return table.astype(object).where(table.notna(), None).to_dict("records")


def test_each_task_weighs_the_same_and_the_judge_is_apart():
    runs = [scored("a", 1, 1, 1000, judge=50_000) for _ in range(3)]
    runs += [scored("a", 2, 0, 2000, 3000, judge=10_000), scored("b", 1, 1, 9000)]
    first, second = rows(runs, "strategy")
    wanted = {"runs": 4, "tasks": 2, "score": 0.5, "cost": 0.003, "billed": 3000}
    wanted |= {"peak_context": 2000, "compactions": 0, "overhead_cost": 0.03}
    assert {name: first[name] for name in wanted} == pytest.approx(wanted)
    assert (second["cost"], second["overhead_cost"]) == (0.009, 0)
    assert (first["score_low"], first["notices"]) == (None, "An interval needs 3 tasks.")


def test_more_epochs_and_another_order_change_nothing_and_another_seed_does():
    def sweep():
        return [scored("a", task, task % 2, 1000 * task) for task in range(1, 9)]

    (once,), (thrice,) = rows(sweep()), rows((sweep() + sweep() + sweep())[::-1])
    assert thrice == pytest.approx(once | {"runs": 24})
    assert once["notices"] is None
    assert rows(sweep(), seed=1)[0]["score_low"] != once["score_low"]


# Clopper and Pearson's limits solve P(X >= k) = 0.025 and its mirror: for 5 of 5, p^5 = 0.025.
@pytest.mark.parametrize(
    ("passes", "tasks", "limits"),
    [(5, 5, (0.478, 1)), (0, 10, (0, 0.308)), (5, 10, (0.187, 0.813))],
)
def test_passes_get_the_exact_binomial_interval(passes, tasks, limits):
    (row,) = rows([scored("a", task, task < passes) for task in range(tasks)])
    assert (row["score_low"], row["score_high"]) == pytest.approx(limits, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("tasks", [5, 20])
@pytest.mark.parametrize(
    ("figure", "truth", "scale"),
    [
        (lambda draw: draw.random() < 0.8, 0.8, PASSES),
        (lambda draw: draw.lognormvariate(0, 1), 1.6487, Scale()),
        (lambda draw: (draw.random() < 0.7) - (draw.random() < 0.5), 0.2, PASSES.of_differences()),
    ],
    ids=["passes", "costs", "differences"],
)
def test_intervals_hold_as_often_as_they_claim(figure, truth, scale, tasks):
    draw = random.Random(0)
    found = [estimate([figure(draw) for _ in range(tasks)], scale) for _ in range(500)]
    assert sum(each.low <= truth <= each.high for each in found) >= 465


def test_pairing_finds_a_saving_that_the_tasks_own_spread_hides():
    sizes = {task: 10_000 * (task + 1) for task in range(8)}
    runs = [scored("trim", task, 1, size - 1000 - task) for task, size in sizes.items()]
    runs += [scored("keep", str(task), 1, size) for task, size in sizes.items()]
    runs.append(scored("keep", "only here", 0))
    trim, keep = rows(runs, "strategy", baseline="keep")
    assert trim["billed_high"] > keep["billed_low"] + 10_000
    assert -1010 < trim["billed_diff_low"] < trim["billed_diff"] < trim["billed_diff_high"] < -997
    assert (trim["pairs"], trim["billed_diff"], trim["score_diff"]) == (8, -1003.5, 0)
    assert trim["score_diff_low"] < -0.2
    assert "leave out 1 task" in trim["notices"]
    assert (keep["is_baseline"], keep["score_diff"]) == (True, None)
    assert rows(runs, "strategy", pair="task")[1]["billed_diff"] == 1003.5


def test_what_a_mean_leaves_out_is_counted():
    runs = [scored("a", task, 1) for task in range(4)] + [scored("b", n, 0) for n in range(4)]
    runs[0].score = None
    runs[1].feed(response(500, model="mystery"))
    runs[2].feed(response(500) | {"usage": None})
    first, second = rows(runs, "strategy", pair="task")
    marks = [first[name] for name in ("runs", "no_score", "no_price", "with_gap", "is_complete")]
    assert marks == [4, 1, 1, 1, False]
    assert (first["score"], first["cost"]) == pytest.approx((1, 0.001))
    assert "The baseline has a gap" in second["notices"]
    assert "The difference in score is of 3 of 4 pairs." in second["notices"]


def test_replays_have_rows_of_their_own_and_no_score():
    runs = Runs([scored("a", task, 1) for task in range(3)])
    both = Runs([runs.replay(cache="1h"), runs, runs.replay(cache="off")])
    for by in (None, "strategy", "replay"):
        found = rows(both, by, pair="task")
        marks = [(each["runs"], each["is_simulated"], each["score"]) for each in found]
        assert marks == [(3, False, 1), (3, True, None), (3, True, None)]
        assert found[0]["is_baseline"]


def test_groups_by_several_parameters_keep_their_types_and_lose_no_run(tmp_path):
    sizes = [10, None, 9, float("nan"), 9.0]
    runs = Runs([scored("a", 1, 1, runs=size) for size in sizes])
    table = runs.table(["strategy", "runs"], baseline=("a", 10))
    assert table["param_runs"].tolist() == [9, 10, pd.NA]
    assert (table["runs"].tolist(), table["is_baseline"].tolist()) == ([2, 1, 2], [0, 1, 0])
    table.to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "table.parquet"), table)
    assert Runs().table("strategy", pair="task").empty


def test_runs_with_no_task_are_said_to_be_tasks_and_cannot_be_paired():
    runs = [run(100, params={"size": size}) for size in (1, 1, 2)]
    assert "No task is named in 3 of 3 runs" in rows(runs)[0]["notices"]
    with pytest.raises(ValueError, match="no run has a value for 'task'"):
        rows(runs, "size", baseline=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "stratgy"}, "no run has the parameter 'stratgy'; group by one of strategy"),
        ({"by": "strategy", "pair": "a"}, "pair by one of .* is baseline="),
        ({"by": "strategy", "baseline": "c"}, "no group is 'c'; the baseline is one of 'a'"),
        ({"baseline": "a"}, "needs by="),
        ({"by": "task", "pair": "task"}, "share no task"),
        ({"by": 3}, "takes a parameter's name"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_a_wrong_argument_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rows([scored("a", 1, 1)], **options)


def test_the_page_is_held_to_the_same_intervals():
    for case in json.loads((Path(__file__).parents[2] / "js/test/estimates.json").read_bytes()):
        found = estimate(case["scores"], scale_of_scores(case["scores"]))
        assert [found.low, found.high] == pytest.approx(case["interval"], abs=1e-8)


def test_evals_that_number_their_tasks_alike_are_noticed():
    runs = [scored("a", task, 1, eval=name) for name in "xy" for task in range(3)]
    assert "pair=['eval', 'task']" in rows(runs)[0]["notices"]
    (apart,) = rows(runs, pair=["eval", "task"])
    assert (apart["tasks"], apart["notices"]) == (6, None)


@pytest.mark.parametrize("unset", [None, pd.NA])
def test_the_group_that_lacks_the_parameter_can_be_the_baseline(unset):
    runs = [scored("a", 1, 1, 1000), scored(None, 1, 0, 3000)]
    treated, control = rows(runs, "strategy", baseline=unset)
    assert (control["is_baseline"], treated["billed_diff"]) == (True, -2000)
