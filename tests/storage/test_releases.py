"""What users stored with an earlier release opens whole. Never regenerate the fixtures.

The expected figures follow from the calls in `scripts/record_release.py`.
"""

import pickle
import re
import shutil
from pathlib import Path

import pytest
from storage.calls import ask, assistant, digests_in, post, requests_in, user
from traffic import body, feed, figures, usage

import ctxwidget
from ctxwidget.testing import assert_baseline

RELEASE = Path(__file__).parents[2] / "fixtures" / "releases" / "2513c82"
EVERY_RECORD = RELEASE / "every-record.jsonl"
BILLED = 33 + 620 + 3020 + 5020 + 1420

AGENT = {
    "system": "You look after the archive.",
    "tools": [{"name": "research", "input_schema": {"type": "object"}}],
}
HISTORY = [
    user("The code is 482913. Find the deed to the mill."),
    assistant([{"type": "tool_use", "id": "toolu_1", "name": "research", "input": {}}]),
    user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "Box 12. " * 200}]),
    assistant([{"type": "text", "text": "In box 12."}]),
]


def unpickled(name):
    return pickle.loads((RELEASE / name).read_bytes())


@pytest.fixture
def journal(tmp_path):
    return Path(shutil.copy(RELEASE / "journal.jsonl", tmp_path))


@pytest.fixture(params=["saved", "loaded journal", "kept journal", "pickle", "pickled runs"])
def mill(request, journal):
    """The one watched run, from each of the forms in which it was stored."""
    return {
        "saved": lambda: ctxwidget.load(RELEASE / "saved.jsonl"),
        "loaded journal": lambda: ctxwidget.load(journal),
        "kept journal": lambda: ctxwidget.ContextMonitor(journal=journal),
        "pickle": lambda: unpickled("monitor.pickle"),
        "pickled runs": lambda: unpickled("runs.pickle")["watched"],
    }[request.param]()


def test_a_run_opens_whole(mill, warnings):
    assert figures(mill) == {
        "tokens": 1420,
        "prompt": 1400,
        "capacity": 200_000,
        "state": "measured",
        "turn": 620 + 1420,
        "billed": BILLED,
        "compactions": 0,
    }
    assert (mill.name, mill.params, mill.main) == ("mill", {"seed": 7}, "conversation 2")
    # 10,000 tokens in at $1 a million, and 80 out at $5.
    assert (mill.billed.cost, mill.billed.unpriced) == (pytest.approx(0.0104), ("llama3",))
    assert (mill.notices, mill.billed.is_complete, warnings()) == ((), True, [])
    assert list(mill.to_frame()["context"]) == [33, 620, 3020, 5020, 1420]
    largest = mill.largest()
    assert dict(zip(largest["kind"], largest["added_by"], strict=True)) == {
        "tools": 2,
        "system": 2,
        "user": 2,
        "tool_call": 5,
        "tool_result": 5,
    }


def test_only_a_labelled_subagent_is_taken_as_stated(mill, saved):
    assert {name: (each.parent, each.is_guessed) for name, each in mill.conversations.items()} == {
        "conversation": (None, False),
        "conversation 2": (None, False),
        "research": ("conversation 2", True),
        "checker": ("conversation 2", False),
    }
    placed = [request["placed_by"] for request in requests_in(saved(mill))]
    assert placed == ["content", "content", "content", "label", "content"]


def test_saving_again_leaves_no_unkeyed_hash(mill, saved):
    old, new = digests_in((RELEASE / "saved.jsonl").read_bytes()), digests_in(saved(mill))
    assert len(old) == len(new) == 8
    # Neither the tag nor the hash of the content may stay.
    assert {each >> 36 for each in old}.isdisjoint(each >> 36 for each in new)
    assert {each % 2**36 for each in old}.isdisjoint(each % 2**36 for each in new)
    assert b"f9c6add5385a8f62" not in saved(mill)


def test_a_journal_loses_its_unkeyed_hashes_as_soon_as_it_is_kept(journal, saved):
    ctxwidget.ContextMonitor(journal=journal)
    kept = re.sub(rb'"writer":"\d+",', b"", journal.read_bytes())
    assert kept == saved(ctxwidget.load(RELEASE / "saved.jsonl"))


@pytest.mark.parametrize("restarts", [1, 2])
def test_a_journal_carries_on_in_the_same_conversation(journal, restarts):
    for _ in range(restarts):
        monitor = ctxwidget.ContextMonitor(journal=journal)
    with monitor.watch():
        ask([*HISTORY, user("Who signed it?")], 1440, **AGENT)
    for each in (monitor, ctxwidget.load(journal)):
        assert (each.main, each.tokens, each.compactions) == ("conversation 2", 1460, ())
        assert (len(each.conversations), each.billed.total, each.notices) == (4, BILLED + 1460, ())
        added_by = sorted(each.largest()["added_by"])
        assert added_by == [2, 2, 2, 5, 5, 6, 6]


def test_a_local_model_carries_on_from_the_tokens_that_it_handed_back(journal):
    monitor = ctxwidget.ContextMonitor(journal=journal)
    answer = {"model": "llama3", "response": "No.", "done": True, "context": [5, 6, 7, 8]}
    with monitor.watch():
        post(
            "/api/generate",
            {"model": "llama3", "prompt": "Hungry?", "context": [5, 6, 7]},
            answer | {"prompt_eval_count": 40, "eval_count": 2},
        )
    local = monitor.conversations["conversation"]
    assert (local.billed.total, local.compactions, len(monitor.conversations)) == (33 + 42, (), 4)


def test_a_baseline_keeps_its_figures_and_fails_a_dearer_run():
    monitor = ctxwidget.load(RELEASE / "saved.jsonl")
    # Its peak left out the guessed subagent, which a limit no longer does.
    with pytest.raises(AssertionError, match=r"(?s)research.*3,020.*peak_context is 1,420"):
        assert_baseline(monitor, RELEASE / "baseline.json")
    assert_baseline(monitor, RELEASE / "baseline.json", tolerance={"peak_context": None})
    with monitor.subagent():
        feed(monitor, body(usage(9000, out=0)))
    with pytest.raises(AssertionError, match=r"(?s)billed.*10,113"):
        assert_baseline(monitor, RELEASE / "baseline.json")


def test_pickled_runs():
    runs = unpickled("runs.pickle")
    summary = runs.summary()
    assert runs.names == ["manual-compaction", "watched"]
    assert list(summary["billed"]) == [154_845, BILLED]
    # The guessed subagent counts, and the stated one with its 5,020 tokens does not.
    assert list(summary["peak_context"]) == [50_305, 3020]
    assert (runs.billed.total, runs.billed.is_complete) == (154_845 + BILLED, True)
    [(path, error)] = runs.errors.items()
    assert (path.name, error.cause) == ("broken.jsonl", "it holds no JSON object")


def test_pickled_figures():
    billed, context, conversations, [compaction] = unpickled("figures.pickle")
    assert (billed.total, billed.requests, billed.is_complete) == (BILLED, 5, True)
    assert (billed.cost, billed.by_model["llama3"].total) == (pytest.approx(0.0104), 33)
    assert (context.tokens, context.capacity, context.state) == (1420, 200_000, "measured")
    assert [each.peak for each in conversations.values()] == [33, 1420, 3020, 5020]
    assert conversations["checker"].parent == "conversation 2"
    assert (compaction.trigger, compaction.pre_tokens) == ("manual", 50_305)


def test_the_figures_of_a_file_with_every_kind_of_record():
    monitor = ctxwidget.load(EVERY_RECORD)
    assert figures(monitor) == {
        "tokens": 1000 + 4000 + 300,
        "prompt": 5000,
        "capacity": 100_000,
        "state": "measured",
        "turn": 5200 + 750 + 5300,
        # The totals have a summary of 5,900 tokens that no request shows.
        "billed": 1100 + 5200 + 30_400 + 750 + 5300 + 5900,
        "compactions": 1,
        "compaction_status": "completed",
        "compaction_trigger": "auto",
        "compaction_pre_tokens": 5600,
    }
    assert (monitor.context.threshold, monitor.billed.cost) == (80_000, pytest.approx(0.06795))
    assert (monitor.name, monitor.thresholds) == ("every record", (0.8,))
    assert monitor.params == {"strategy": "summarise", "keep": 3}
    search = monitor.conversations["search"]
    assert (search.parent, search.outcome, search.handed_back) == ("main", "completed", 400)


def test_the_table_of_a_file_with_every_kind_of_record():
    frame = ctxwidget.load(EVERY_RECORD).to_frame()
    assert list(frame["conversation"]) == ["main", "main", "search", "main"]
    assert list(frame["turn"]) == [1, 2, 1, 2]
    assert list(frame["context"]) == [1100, 5200, 30_400, 5300]
    assert list(frame["cost"]) == pytest.approx([0.003, 0.012, 0.032, 0.00095 + 0.0058])
    assert str(frame["started_at"][0]) == "2026-03-01 10:00:20+00:00"


def test_the_contents_of_a_file_with_every_kind_of_record():
    largest = ctxwidget.load(EVERY_RECORD).largest().fillna({"tool": ""})
    assert list(largest["kind"]) == ["tool_result", "summary"]
    assert list(largest["tool"]) == ["Agent", ""]
    # Each item is 4 tokens of framing larger than its stored size.
    assert list(largest["tokens"]) == [404, 304]
