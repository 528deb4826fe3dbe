"""The recordings of the real Claude Code CLI in `fixtures/recorded`."""

import json
from pathlib import Path

import pandas as pd
import pytest
from claude_agent_sdk._internal.message_parser import parse_message
from traffic import fed, figures

import ctxwidget

FOLDER = Path(__file__).parents[2] / "fixtures" / "recorded"
ENTRIES = json.loads((FOLDER / "expected.json").read_bytes())
STREAMS = [entry for entry in ENTRIES if entry["format"] == "claude-stream"]


def each_of(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry["file"])


def events_of(entry):
    return [json.loads(line) for line in (FOLDER / entry["file"]).read_bytes().splitlines()]


def assert_reads(monitor, expected):
    assert {name: figures(monitor)[name] for name in expected} == expected
    assert monitor.faults == 0


@each_of(ENTRIES)
def test_loaded(entry):
    assert_reads(ctxwidget.load(FOLDER / entry["file"]), entry["final"])


@each_of([entry for entry in ENTRIES if "after" in entry])
def test_on_the_way(entry):
    for count, expected in entry["after"].items():
        assert_reads(fed(events_of(entry)[: int(count)]), expected)


@each_of(STREAMS)
def test_as_sdk_objects(entry):
    assert_reads(fed([parse_message(event) for event in events_of(entry)]), entry["final"])


@each_of(STREAMS)
def test_every_line_twice(entry):
    assert_reads(
        fed([each for event in events_of(entry) for each in (event, event)]), entry["final"]
    )


@each_of(ENTRIES)
def test_the_whole_input_twice(entry):
    events = events_of(entry)

    assert figures(fed(events, events)) == figures(fed(events))


@each_of(ENTRIES)
def test_saved_and_loaded(entry, tmp_path):
    monitor = ctxwidget.load(FOLDER / entry["file"])
    monitor.save(tmp_path / "run.jsonl")
    loaded = ctxwidget.load(tmp_path / "run.jsonl")

    assert_reads(loaded, entry["final"])
    assert loaded.conversations == monitor.conversations
    pd.testing.assert_frame_equal(loaded.to_frame(), monitor.to_frame())
