"""A replay never passes for a measurement."""

import copy
import csv
import io
import json
import pickle
import random

import pytest
from replay.agents import agent, answer

import ctxwidget
from ctxwidget import policies, teaching
from ctxwidget.cli import main
from ctxwidget.runs.reporting.pieces import Inbox, Outbox
from ctxwidget.view.still import still_html
from ctxwidget.view.words import Words

CALL = "replay(policies.TruncateToolResults(500))"
ASSUMPTION = "It assumes that the agent takes the same steps and writes the same answers."
SENTENCE = f"Simulated by {CALL}. {ASSUMPTION}"
TABLES = ("to_frame", "breakdown", "changes", "largest", "profile", "cache_misses", "subagents")


def real(**options):
    return agent(1000, 1000, cached=True, missed=[3], **options)


def what_if(**options):
    return real(**options).replay(policies.TruncateToolResults(500))


def saved(monitor, path):
    monitor.save(path)
    return ctxwidget.load(path)


def in_folder(monitor, path):
    path.mkdir()
    monitor.save(path / "run.jsonl")
    return ctxwidget.load_runs(path)[0]


def followed(monitor, path):
    monitor.save(path)
    with ctxwidget.follow(path) as follower:
        return follower


def cut_short(monitor, path):
    monitor.save(path)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:-2]))
    return ctxwidget.load(path)


def reported(monitor, _):
    runs = ctxwidget.Runs()
    Outbox(monitor._meter, Inbox(runs._set.welcome).receive)()
    return runs[0]


WAYS = [
    saved,
    in_folder,
    followed,
    cut_short,
    reported,
    lambda monitor, _: pickle.loads(pickle.dumps(monitor)),
    lambda monitor, _: copy.deepcopy(monitor),
    lambda monitor, _: pickle.loads(pickle.dumps(ctxwidget.Runs([monitor])))[0],
    lambda monitor, _: ctxwidget.Runs([real(), monitor])[1:][0],
    lambda monitor, _: ctxwidget.Runs([monitor]).merge(),
    lambda monitor, _: ctxwidget.Runs([monitor, real()]).merge(),
    lambda monitor, _: ctxwidget.Runs([real(), monitor]).merge(),
    lambda monitor, _: ctxwidget.Runs([monitor, copy.copy(monitor)]).merge(),
]


@pytest.mark.parametrize("seed", range(2 * len(WAYS)))
def test_no_way_of_saving_merging_or_exporting_loses_the_mark(seed, tmp_path, capsys):
    monitor = what_if()
    ways = [WAYS[seed % len(WAYS)], *random.Random(seed).sample(WAYS, seed // len(WAYS) * 3)]
    for number, way in enumerate(ways):
        monitor = way(monitor, tmp_path / f"{number}.jsonl")
    runs = ctxwidget.Runs([monitor])
    assert (monitor.is_simulated, runs.is_simulated, runs[:].is_simulated) == (True, True, True)

    tables = [getattr(monitor, name)() for name in TABLES] + [runs.summary(), runs.to_frame()]
    assert all(table["is_simulated"].all() for table in tables)

    monitor.to_html(tmp_path / "one.html")
    runs.to_html(tmp_path / "all.html")
    views = [teaching.Columns(monitor), teaching.WrongMeters(monitor), ctxwidget.compare(runs)]
    texts = [
        *map(repr, [monitor, runs, *views]),
        *(view._still() for view in views),
        *(still_html(monitor._meter, Words("en"), compact=each) for each in (False, True)),
        *(str(monitor.widget(compact=each).frame) for each in (False, True)),
    ]
    for text in texts:
        assert SENTENCE in text
        assert "measured" not in text.replace("not yet measured", "")
        assert "Total processed" not in text
    assert all(SENTENCE in (tmp_path / name).read_text() for name in ("one.html", "all.html"))

    monitor.save(path := str(tmp_path / "last.jsonl"))

    def printed(*options):
        assert main([path, *options]) == 0
        return capsys.readouterr().out

    assert SENTENCE in printed()
    assert [row["is_simulated"] for row in json.loads(printed("--json"))] == [True]
    rows = csv.DictReader(io.StringIO(printed("--csv", "--requests")))
    assert {row["is_simulated"] for row in rows} == {"True"}


def test_a_measured_run_has_no_mark():
    monitor = real()
    runs = ctxwidget.Runs([monitor])
    monitor.replay()
    assert not any(each.is_simulated for each in (monitor, runs, runs.merge()))
    assert not monitor.to_frame()["is_simulated"].any()
    assert "replay" not in runs.summary()
    assert "imulated" not in repr(monitor) + repr(runs)


def test_the_mark_is_in_both_languages():
    first, *_, last = repr(what_if(locale="zh-CN")).splitlines()
    assert "(模拟" in first
    assert last.startswith(f"由 {CALL} 模拟。")


def test_a_merge_with_measured_runs_says_that_its_totals_are_of_both():
    merged = ctxwidget.Runs([real(), what_if()]).merge()
    assert "its totals are not what was processed" in repr(merged)
    assert "its totals are not what was processed" in repr(merged.replay())
    assert merged.simulation.saving is None


def test_merged_replays_add_their_savings_and_renumber_where_one_outgrew():
    # Without a cache, 500 tokens fewer in the second prompt and 1,000 in the third, at $10.
    cut = policies.TruncateToolResults(500)
    fits, outgrown = agent(1000, 1000).replay(cut), agent(1000, 1000).replay(cut, capacity=3200)
    merged = ctxwidget.Runs([fits, outgrown]).merge()
    assert merged.simulation.saving == pytest.approx(0.03, rel=0.1)
    assert (outgrown.simulation.outgrown_at, merged.simulation.outgrown_at) == (2, 5)
    assert "at request 5," in merged.notices[0].message


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("feed", [answer(5)]),
        ("track", [answer(5)]),
        ("conversation", ["other"]),
        *((name, []) for name in ("watch", "span_processor", "subagent", "compacting")),
        *((name, []) for name in ("mark_compaction", "mark_turn", "mark_cleared")),
    ],
)
def test_nothing_is_recorded_into_a_replay(method, arguments, tmp_path):
    for monitor in (what_if(), saved(what_if(), tmp_path / "run.jsonl")):
        with pytest.raises(ValueError, match=rf"{method}\(\) cannot add to a replay"):
            getattr(monitor, method)(*arguments)
        assert monitor.billed.requests == 3


def test_a_replay_is_no_journal(tmp_path):
    what_if().save(path := tmp_path / "run.jsonl")
    before = path.read_bytes()
    with pytest.raises(ctxwidget.FormatError, match=r"holds a replay.*cannot be a journal"):
        ctxwidget.ContextMonitor(journal=path)
    assert path.read_bytes() == before
