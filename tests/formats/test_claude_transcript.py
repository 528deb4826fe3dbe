import json
from datetime import UTC, datetime

import pytest
from traffic import (
    HAIKU,
    SONNET,
    answer_row,
    bucket,
    fed,
    feed,
    init,
    partial,
    prompt_row,
    reading,
    row,
    stream,
    usage,
)

import ctxwidget


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


def test_rows_of_one_message_are_one_request_whose_output_may_grow():
    rows = [answer_row(usage(900, out=out), id="m") for out in (2, 2, 75)]
    monitor = fed(prompt_row(), rows, rows[0])

    assert (reading(monitor), monitor.billed.total, monitor.billed.requests) == (
        (975, "measured"),
        975,
        1,
    )


def test_a_reading_has_the_time_of_its_row():
    context = fed(answer_row(usage(9, out=1), second=42)).context

    assert context.at == datetime(2026, 3, 1, 10, 0, 42, tzinfo=UTC)


@pytest.mark.parametrize(
    ("between", "turn"),
    [
        (prompt_row(), 220),
        (prompt_row([{"type": "text", "text": "Look."}, {"type": "image"}]), 220),
        (prompt_row("<command-message>review</command-message>"), 220),
        (prompt_row([{"type": "tool_result", "tool_use_id": "t", "content": "x"}]), 330),
        (prompt_row(isMeta=True), 330),
        (prompt_row(isCompactSummary=True), 330),
        (prompt_row(interruptedByCancel=True), 330),
        (prompt_row("<command-name>/cost</command-name>"), 330),
        (prompt_row([{"type": "text", "text": "<local-command-stdout>ok"}]), 330),
    ],
)
def test_which_user_rows_begin_a_turn(between, turn):
    rows = [prompt_row(), answer_row(usage(100, out=10)), between, answer_row(usage(200, out=20))]

    assert fed(rows).turn.total == turn


def test_the_requested_model_keeps_its_suffix():
    context = fed(answer_row(usage(300_000, out=1), requestedModel=f"{SONNET}[1m]")).context

    assert (context.capacity, context.capacity_source) == (1_000_000, "suffix")


@pytest.mark.parametrize("passes", [[], [usage(530_000, out=1, type="message")]])
def test_a_catalogue_window_is_a_guess_that_the_traffic_can_refute(passes):
    monitor = fed(answer_row(usage(100_000, out=1), model=HAIKU))
    assert (monitor.context.capacity, monitor.context.capacity_is_guess) == (200_000, True)

    larger = answer_row(usage(530_000, out=1, iterations=passes), model=HAIKU)
    assert feed(monitor, larger).context.capacity is None


def test_a_file_that_stops_in_mid_request_is_stale(tmp_path):
    rows = [prompt_row(), answer_row(usage(100, out=10)), row("api-request", querySource="sdk")]

    assert reading(ctxwidget.load(write(tmp_path / "s.jsonl", rows))) == (110, "stale")


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (answer_row(usage(300, out=1), isAbortedMidStream=True), (301, "stale")),
        (answer_row(usage(0, out=0), model="<synthetic>", isApiErrorMessage=True), (110, "stale")),
        (answer_row(usage(0, out=0), model="<synthetic>"), (110, "measured")),
        (answer_row(usage(0, 0, 0, 0)), (110, "stale")),
        (row("system", subtype="compact_boundary"), (None, "unknown")),
        (prompt_row("<command-name>/clear</command-name>"), (None, "unknown")),
    ],
)
def test_endings(last, expected):
    assert reading(fed(prompt_row(), answer_row(usage(100, out=10)), last)) == expected


def test_version_one_keeps_subagents_in_the_main_file():
    chains = [
        prompt_row(isSidechain=True, uuid="a", parentUuid=None),
        prompt_row(isSidechain=True, uuid="b", parentUuid=None),
        answer_row(usage(5000, out=1), isSidechain=True, parentUuid="a"),
        answer_row(usage(7000, out=1), isSidechain=True, parentUuid="b"),
    ]
    monitor = fed(prompt_row(), answer_row(usage(100, out=10)), chains)

    assert [each.context.tokens for each in monitor.conversations.values()] == [110, 5001, 7001]
    assert (monitor.turn.total, monitor.billed.total) == (110, 12_112)


@pytest.mark.parametrize(
    ("ending", "billed"),
    [
        ([], 5330),
        (
            [{"type": "cost-state", "sessionId": "s1", "modelUsage": {SONNET: bucket(5400, 40)}}],
            5440,
        ),
    ],
    ids=["live", "cleanly ended"],
)
def test_subagent_files_are_billed_once(tmp_path, ending, billed):
    parent = [
        prompt_row(),
        answer_row(usage(100, out=10), second=1),
        answer_row(usage(200, out=15), second=9),
    ]
    child = [answer_row(usage(5000, out=5), second=5, isSidechain=True, agentId="a1")]
    folder = write(tmp_path / "s" / "subagents" / "agent-a1.jsonl", child).parent
    (folder / "agent-a1.meta.json").write_text('{"agentType": "Plan", "description": "secret"}')

    monitor = ctxwidget.load(write(tmp_path / "s.jsonl", parent + ending))

    assert (monitor.context.tokens, monitor.billed.total) == (215, billed)
    assert list(monitor.to_frame().conversation) == ["main", "Plan", "main"]


def test_feeding_goes_on_from_a_loaded_transcript(tmp_path):
    rows = [prompt_row(), answer_row(usage(40_000, out=100))]
    monitor = ctxwidget.load(write(tmp_path / "s.jsonl", rows))
    assert reading(monitor) == (40_100, "measured")

    feed(monitor, rows, init(), partial(stream(41_000, 50)))
    assert (monitor.context.tokens, monitor.turn.total, monitor.billed.total) == (
        41_050,
        41_050,
        81_150,
    )


def test_text_cut_inside_a_surrogate_pair(tmp_path):
    rows = [prompt_row("cut \ud83d"), answer_row(usage(100, out=10), content=[{"text": "\ud83d"}])]

    assert ctxwidget.load(write(tmp_path / "s.jsonl", rows)).context.tokens == 110
    assert (fed(rows).context.tokens, fed(rows).faults) == (110, 0)


@pytest.mark.parametrize("name", ["subtype", "compactMetadata", "modelUsage", "agentType"])
def test_a_field_of_another_type_of_row_may_have_any_shape_on_an_answer(name):
    assert fed(answer_row(usage(700, 0, 0, 5), **{name: [7]})).context.tokens == 705
