import json

import pytest
from runs.sweeps import PRICES, response, run
from traffic import body, fed, usage

import ctxwidget
from ctxwidget.testing import BudgetError, assert_baseline


@pytest.fixture
def path(tmp_path, monkeypatch):
    """The baseline of one request with a context of 100."""
    monkeypatch.delenv("CTXWIDGET_UPDATE_BASELINES", raising=False)
    path = tmp_path / "baselines" / "agent.json"
    assert_baseline(run(90), path, update=True)
    return path


def test_the_file(path):
    figures = {
        "peak_context": 100,
        "billed": 100,
        "cost": 0.00014,
        "cache_share": 0,
        "compactions": 0,
    }
    assert json.loads(path.read_bytes()) == {"ctxwidget_baseline": 1, "runs": {"run 1": figures}}


@pytest.mark.parametrize(
    ("options", "most"), [({}, 105), ({"tolerance": 0.15}, 115), ({"tolerance": 0}, 100)]
)
def test_growth_passes_up_to_the_tolerance(path, options, most):
    assert_baseline(run(most - 10), path, **options)
    with pytest.raises(
        BudgetError, match=f"passed {most} tokens at request 1 .*\n.*peak_context is 100"
    ):
        assert_baseline(run(most - 9), path, **options)


def test_an_improvement_passes_and_leaves_the_file(path):
    before = path.read_bytes()
    assert_baseline(run(5, name="renamed"), path)
    assert path.read_bytes() == before


def test_a_tolerance_for_each_figure(path):
    assert_baseline(run(90, 90), path, tolerance={"billed": 1, "cost": None})
    with pytest.raises(BudgetError, match="The cost passed"):
        assert_baseline(run(90, 90), path, tolerance={"billed": 1})


def test_a_cache_share_may_not_fall_nor_compactions_rise(path):
    assert_baseline(fed(response(100, read=80), prices=PRICES), path, update=True)
    worse = fed(response(100, read=75), prices=PRICES)
    worse.mark_compaction()
    with pytest.raises(BudgetError, match=r"(?s)75% .* less than 76%.*compacted once"):
        assert_baseline(worse, path)


def test_a_missing_baseline_fails_until_it_is_written(path, monkeypatch):
    path.unlink()
    with pytest.raises(BudgetError, match=r"(?s)no baseline at .*CTXWIDGET_UPDATE_BASELINES=1"):
        assert_baseline(run(90), path)
    assert not path.exists()
    monkeypatch.setenv("CTXWIDGET_UPDATE_BASELINES", "1")
    assert_baseline(run(90), path)
    assert path.exists()


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("events", [[], [response(1), body(None)]])
def test_an_unmeasured_run_neither_passes_nor_becomes_the_baseline(path, update, events):
    before = path.read_bytes()
    with pytest.raises(BudgetError, match=r"No request was seen|not fully measured"):
        assert_baseline(fed(events), path, update=update)
    assert path.read_bytes() == before


def test_a_cost_is_checked_only_if_the_baseline_has_one(path):
    local = fed(body(usage(90, 0, 0, 10), model="my-model"))
    with pytest.raises(BudgetError, match="no price for my-model"):
        assert_baseline(local, path)
    assert_baseline(local, path, update=True)
    assert_baseline(local, path)


def test_many_runs_are_matched_by_name(path):
    assert_baseline({"a": run(90), "b": run(990)}, path, update=True)
    assert_baseline({"b": run(990), "a": run(90)}, path)
    with pytest.raises(BudgetError, match=r"c is not in the baseline\.\nb is in the baseline, and"):
        assert_baseline({"a": run(90), "c": run(990)}, path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_by_an_editor(path, encoding):
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert_baseline(run(90), path)
    assert_baseline(run(900), path, update=True)


@pytest.mark.parametrize(
    ("old", "new"), [("{", "<<<<<<< HEAD\n{"), ("100", "-1"), ("100", "NaN"), ("billed", "biled")]
)
def test_a_damaged_baseline_is_named(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    with pytest.raises(ctxwidget.FormatError, match=r"agent\.json: not a baseline"):
        assert_baseline(run(90), path)
    assert_baseline(run(90), path, update=True)


def test_an_endless_cost_is_no_baseline(path):
    stored = json.loads(path.read_bytes())
    for figures in stored["runs"].values():
        figures["cost"] = float("inf")
    path.write_text(json.dumps(stored), "utf-8")
    with pytest.raises(ctxwidget.FormatError, match=r"not a baseline.*cost"):
        assert_baseline(run(90), path)


def test_another_file_is_not_overwritten(path):
    path.write_text("{}", "utf-8")
    with pytest.raises(ctxwidget.FormatError, match="not overwritten"):
        assert_baseline(run(90), path, update=True)


@pytest.mark.parametrize("tolerance", [-0.1, float("nan"), "5%", {"peak": 0.1}, None])
def test_a_tolerance_that_cannot_be_meant_is_refused(path, tolerance):
    with pytest.raises(ValueError, match=r"tolerance|no 'peak'"):
        assert_baseline(run(90), path, tolerance=tolerance)
