from pathlib import Path

import pytest
from replay.agents import agent
from traffic import answer_row, body, fed, usage

import ctxwidget
from ctxwidget import policies

RECORDED = Path(__file__).parents[2] / "fixtures/recorded"


def sweep():
    """They bill 3,020 + 4,020 and 3,020 + 5,020 tokens."""
    short, long = agent(1000, params={"size": 1}), agent(2000, params={"size": 2})
    return ctxwidget.Runs({"short": short, "long": long})


def groups(view, key):
    (grouping,) = [each for each in view.frame["groupings"] if each["key"] == key]
    return [(each["label"], each["members"], each["is_simulated"]) for each in grouping["groups"]]


def test_replays_keep_their_names_and_parameters():
    replays = sweep().replay(cache="5m")
    assert replays.names == ["short", "long"]
    assert [each.params for each in replays] == [{"size": 1}, {"size": 2}]
    assert list(replays.summary()["replay"]) == ["replay(cache='5m')"] * 2
    assert repr(replays).startswith("2 replays, simulated: 15,080 tokens in 4 requests")


def test_what_runs_share_is_replayed_once_and_no_replay_is_a_copy():
    shared, own = (answer_row(usage(size, out=0), id=f"m{size}") for size in (100, 200))
    origin = fed([shared | {"sessionId": "origin"}])
    fork = fed([row | {"sessionId": "fork"} for row in (shared, own)])
    runs = ctxwidget.Runs([origin, fork])
    assert list(runs.summary()["inherited"]) == [0, 100]
    together = ctxwidget.Runs([runs.replay(), runs, runs.replay()])
    assert list(together.summary()["billed"]) == [100, 200] * 3
    assert together.billed.total == runs.replay().billed.total == 300


@pytest.mark.parametrize("folder", ["claude-transcript", "claude-stream"])
def test_a_folder_replayed_with_no_change_keeps_its_bill(folder):
    runs = ctxwidget.load_runs(RECORDED / folder, processes=1)
    replays = runs.replay()
    assert replays.summary()["billed"].equals(runs.summary()["billed"])
    assert replays.billed.cost == pytest.approx(runs.billed.cost)


def test_a_file_that_was_not_read_stays_a_gap(tmp_path):
    agent(1000).save(tmp_path / "whole.jsonl")
    (tmp_path / "broken.jsonl").write_text('{"usage": {"input_tokens": 5')
    runs = ctxwidget.load_runs(tmp_path)
    replays = runs.replay(cache="5m")
    assert (list(replays.errors), replays.billed.is_complete) == (list(runs.errors), False)
    assert not runs.suggestions()["is_complete"].any()
    assert [each.count for each in ctxwidget.Runs([runs, replays]).notices] == [1]


def test_a_policy_is_checked_against_all_the_runs():
    with pytest.raises(ValueError, match="read"):
        ctxwidget.Runs([agent(), agent(1000)]).replay(policies.DropTools(["read"]))
    with pytest.raises(ValueError, match="only their sizes were seen"):
        ctxwidget.Runs([agent(1000), fed(body(usage(5, out=5)))]).replay(policies.SlidingWindow(1))


def test_a_grid_is_a_loop():
    runs = sweep()
    grid = [runs.replay(policies.TruncateToolResults(size)) for size in (800, 90)]
    view = ctxwidget.compare([*grid, runs])
    wide, narrow = (f"replay(policies.TruncateToolResults({size}))" for size in (800, 90))
    assert view.runs.names[::2] == [f"short: {wide}", f"short: {narrow}", "short"]
    assert view.frame["groupings"][0]["key"] == "replay"
    assert groups(view, "replay") == [
        (None, [4, 5], False),
        (wide, [0, 1], True),
        (narrow, [2, 3], True),
    ]
    # No median, and no total, is of both kinds.
    assert groups(view, "size")[:2] == [("1", [4], False), ("1", [0, 2], True)]
    assert view.frame["whole"]["billed"] == 15_080
    headline = repr(view).splitlines()[0]
    assert headline.startswith("2 runs: 15,080 tokens in 4 requests")
    assert headline.endswith("and 4 replays, not in this total")


def test_a_parameter_named_replay_makes_way():
    monitor = agent(1000, params={"replay": "buffer"})
    summary = ctxwidget.Runs([monitor, monitor.replay()]).summary()
    assert list(summary["param_replay"]) == ["buffer", "buffer"]
    assert list(summary["replay"].fillna("")) == ["", "replay()"]


def test_each_suggestion_is_the_replay_that_it_names():
    runs = ctxwidget.Runs([agent(*[3000] * 4), agent(*[900] * 5)])
    rows = runs.suggestions()
    assert rows["replay"][0] == "runs.replay(cache='5m')"
    for row in rows.itertuples():
        replays = eval(row.replay, {"runs": runs, "policies": policies})
        assert row.cost == pytest.approx(replays.billed.cost)
    assert ctxwidget.Runs([runs, runs.replay()]).suggestions().equals(rows)
    assert ctxwidget.Runs().suggestions().empty


def test_a_model_with_an_unknown_cache_does_not_stop_the_suggestions():
    local = fed(*[body(usage(size, out=5), model="house-blend") for size in (4000, 5000)])
    rows = ctxwidget.Runs([agent(900, 900, 900), local]).suggestions()
    assert list(rows["replay"]) == ["runs.replay(cache='5m')"]


@pytest.mark.parametrize("name", ["subagent", "multi-step", "auto-compaction"])
def test_a_session_in_two_forms_is_replayed_once(name):
    runs = ctxwidget.load_runs(sorted(RECORDED.glob(f"claude-*/{name}.jsonl")))
    assert len(runs) == 2
    for replayed in (runs.replay(), runs.replay().replay(), runs.merge().replay()):
        assert replayed.billed.total == runs.billed.total
        assert replayed.billed.cost == pytest.approx(runs.billed.cost)


def test_a_run_that_a_change_leaves_alone_does_not_take_its_margin():
    wasteful, lean = agent(*[1000] * 6), agent(*[1000] * 6, cached=True)
    alone = wasteful.suggestions().iloc[0]
    assert ctxwidget.Runs([wasteful, lean]).suggestions().iloc[0]["margin"] == alone["margin"] > 0
