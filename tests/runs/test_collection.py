import gc
import pickle
import re
import weakref
from pathlib import Path

import pandas as pd
import pytest
from runs.sweeps import PRICES, RECORDED, response, run
from traffic import HAIKU, fed

import ctxwidget


@pytest.fixture
def runs():
    first = fed(response(1000), response(3000, read=1000), prices=PRICES, name="first")
    first.params = {"strategy": "keep", "size": 8}
    first.mark_compaction()
    first.feed(response(500))
    with first.subagent():
        first.feed(response(9000))
    return ctxwidget.Runs([first, ctxwidget.ContextMonitor(params={"strategy": "slide"})])


def test_the_summary_of_a_run(runs):
    row = runs.summary().drop(columns=["started_at", "updated_at", "path", "turns"]).iloc[0]
    assert row.to_dict() == {
        "run": "first",
        "strategy": "keep",
        "size": 8,
        "model": HAIKU,
        "state": "measured",
        "requests": 4,
        "peak_context": 3010,
        "final_context": 510,
        "capacity": 200_000,
        "is_upper_bound": False,
        "input": 12_500,
        "cache_read": 1000,
        "cache_write": 0,
        "output": 40,
        "billed": 13_540,
        "inherited": 0,
        "cost": 0.0128,
        "cache_share": 1000 / 13_500,
        "compactions": 1,
        "subagents": 1,
        "guessed_subagents": 0,
        "is_complete": True,
        "is_simulated": False,
        "overhead_billed": 0,
        "overhead_cost": 0.0,
        "notices": None,
    }


def test_what_is_unknown_is_missing_and_never_zero(runs):
    row = runs.summary().iloc[1]
    assert row[["size", "peak_context", "final_context", "billed", "cost"]].isna().all()
    partly_priced = fed(response(100), response(100, model="my-model"))
    assert ctxwidget.Runs([partly_priced]).summary().cost.isna().all()


def test_requests_carry_their_run_and_its_parameters(runs):
    frame = runs.to_frame()
    assert list(frame) == ["run", "strategy", "size", *runs[0].to_frame()]
    assert frame.groupby("strategy").billed.sum().to_dict() == {"keep": 13_540}


@pytest.mark.parametrize("table", ["summary", "to_frame"])
def test_tables_survive_parquet_with_the_same_types_whatever_they_hold(runs, table, tmp_path):
    every = [runs, ctxwidget.Runs(), ctxwidget.load_runs(RECORDED / "claude-transcript")]
    frames = [getattr(each, table)() for each in every]
    for frame in frames:
        frame.to_parquet(tmp_path / "table.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "table.parquet"), frame)
    assert frames[0].dtypes.drop(["strategy", "size"]).equals(frames[1].dtypes)
    assert frames[2].dtypes.equals(frames[1].dtypes)
    assert frames[1].dtypes["billed"] == "Int64"


def test_the_docs_list_each_column_of_the_summary():
    page = (Path(__file__).parents[2] / "docs" / "runs.md").read_text(encoding="utf-8")
    table = page.partition("### Columns")[2].partition("\n## ")[0]
    listed = [
        name for cell in re.findall(r"^\| (`.*?) \|", table, re.M) for name in cell.split(", ")
    ]
    assert listed == [f"`{name}`" for name in ctxwidget.Runs().summary()]


def test_a_parameter_gets_a_type_that_holds_all_its_values_and_a_free_name():
    values = {"flag": (True, None), "rate": (1, 0.5), "mixed": (1, "all"), "huge": (2**70, 1)}
    values |= {"model": ("a", "b"), "turn": (1, 2)}
    monitors = [run(1, params={name: pair[at] for name, pair in values.items()}) for at in (0, 1)]
    frame = ctxwidget.Runs(monitors).summary().iloc[:, 1:7]
    assert frame.dtypes.astype(str).to_dict() == {
        "flag": "boolean",
        "rate": "Float64",
        "mixed": "string",
        "huge": "string",
        "param_model": "string",
        "param_turn": "Int64",
    }
    assert frame.mixed.tolist() == ["1", "all"]


def test_names_are_unique_and_find_their_runs():
    monitors = [run(1, name="a"), run(2, name="a"), run(3), run(4, name="a (2)")]
    runs = ctxwidget.Runs([*monitors, monitors[0]])
    assert runs.names == ["a", "a (2)", "run 3", "a (2) (2)"]
    assert runs["a (2)"] is runs[1] is monitors[1]
    assert list(runs[2:]) == monitors[2:]
    assert ("a" in runs, monitors[2] in runs, "b" in runs, run(1) in runs) == (
        True,
        True,
        False,
        False,
    )
    with pytest.raises(KeyError, match="no run is named 'b'"):
        runs["b"]
    with pytest.raises(TypeError, match="a run is a ContextMonitor"):
        runs.add("logs")


def test_it_follows_its_monitors(runs):
    assert runs.billed.total == 13_540
    runs[1].feed(response(90))
    runs[1].name = "second"
    assert runs.summary().set_index("run").billed.to_dict() == {"first": 13_540, "second": 100}
    assert runs.billed.by_model[HAIKU].requests == 5


def test_a_monitor_does_not_keep_a_collection():
    monitor = run(1)
    reference = weakref.ref(ctxwidget.Runs([monitor]))
    gc.collect()
    monitor.feed(response(2))
    assert (reference(), monitor.faults) == (None, 0)


def test_it_pickles(runs):
    runs.add(run(5), name="labelled")
    assert pickle.loads(pickle.dumps(runs)).summary().equals(runs.summary())


def test_its_text(runs):
    assert repr(runs).splitlines() == [
        "2 runs: 13,540 tokens in 4 requests, $0.0128, 7% from cache",
        "Run    strategy  size  Requests  Peak context  Final context  Processed     Cost  From cache  Compactions",  # noqa: E501
        "first  keep      8            4         3,010            510     13,540  $0.0128          7%            1",  # noqa: E501
        "run 2  slide     -            0       unknown        unknown    unknown        -           -            0",  # noqa: E501
    ]
    assert repr(ctxwidget.Runs(run(1) for _ in range(23))).endswith("\nand 3 more")


def test_merging_keeps_each_conversation_and_adds_the_bills(runs, tmp_path):
    dear = run(1000, name="dear", prices={HAIKU: {"input": 100, "output": 0}})
    dear.params = {"strategy": "keep", "size": 9}
    ctxwidget.Runs([dear, runs[0]]).merge().save(tmp_path / "merged.jsonl")
    merged = ctxwidget.load(tmp_path / "merged.jsonl")
    seen = {name: (each.context.tokens, each.parent) for name, each in merged.conversations.items()}
    assert seen == {"dear": (1010, None), "first": (510, None), "first/subagent": (9010, "first")}
    assert (merged.billed.total, merged.billed.cost) == (14_550, 0.1128)
    assert (merged.main, len(merged.compactions), merged.params) == (
        "first",
        1,
        {"strategy": "keep"},
    )


def test_a_compaction_stays_in_its_place_when_merged():
    compacted = run(100, 200)
    compacted.mark_compaction()
    context = ctxwidget.Runs([run(1, 2, 3, 4, 5), compacted]).merge().context
    assert (context.state, context.last_known) == ("unknown", 210)


def test_merging_the_same_run_twice_changes_nothing(runs):
    merged = ctxwidget.Runs([runs[0], pickle.loads(pickle.dumps(runs[0]))]).merge()
    assert (merged.billed.total, len(merged.to_frame()), merged.main) == (13_540, 4, "first")


def test_scalars_of_numpy_and_pandas_are_parameters():
    import numpy as np
    import pandas as pd

    given = {
        "passed": pd.Series([1, 2]).gt(0).all(),
        "seed": np.uint8(3),
        "score": np.array(0.5),
        "label": np.str_("a"),
        "missing": pd.NA,
        "never": np.datetime64("NaT", "s"),
        "day": np.datetime64("2026-01-02"),
        "at": pd.Timestamp("2026-01-02 03:04"),
    }
    taken = ctxwidget.ContextMonitor(params=given).params
    expected = [True, 3, 0.5, "a", None, None, "2026-01-02", "2026-01-02 03:04:00"]
    assert [(type(each), each) for each in taken.values()] == [(type(e), e) for e in expected]
    with pytest.raises(TypeError, match="'scores' must be"):
        ctxwidget.ContextMonitor(params={"scores": np.array([1, 2])})
