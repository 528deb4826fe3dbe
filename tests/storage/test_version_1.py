"""A file that version 1 of the format wrote loads for ever. Never regenerate the fixture."""

import json
from pathlib import Path
from typing import get_args

import pytest
from traffic import figures

import ctxwidget
from ctxwidget.core.records import Record

PATH = Path(__file__).parents[2] / "fixtures" / "releases" / "2513c82" / "every-record.jsonl"


def test_it_has_every_kind_of_record():
    kinds = {json.loads(line)["record"] for line in PATH.read_bytes().splitlines()[1:]}
    assert kinds == {kind.__struct_config__.tag for kind in get_args(Record)} - {"notice"}


def test_its_figures():
    monitor = ctxwidget.load(PATH)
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


def test_its_table():
    frame = ctxwidget.load(PATH).to_frame()
    assert list(frame["conversation"]) == ["main", "main", "search", "main"]
    assert list(frame["turn"]) == [1, 2, 1, 2]
    assert list(frame["context"]) == [1100, 5200, 30_400, 5300]
    assert list(frame["cost"]) == pytest.approx([0.003, 0.012, 0.032, 0.00095 + 0.0058])
    assert str(frame["started_at"][0]) == "2026-03-01 10:00:20+00:00"


def test_its_contents():
    ledger = ctxwidget.load(PATH)._meter.ledger
    items = [ledger.main.items[at] for at in ledger.main.latest().contents.positions()]
    assert [item[:4] for item in items] == [
        ("summary", 300, None, 0),
        ("tool_result", 400, "Agent", 0),
    ]
