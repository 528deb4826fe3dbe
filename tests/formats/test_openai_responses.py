import pytest
from formats.inputs import (
    fed,
    loaded,
    reading,
    response,
    response_created,
    response_event,
    response_item,
    split,
)


def statuses(monitor):
    return [compaction.status for compaction in monitor.compactions]


def test_cache_and_reasoning_are_parts():
    usage = {
        "input_tokens": 1000,
        "input_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200},
        "output_tokens": 90,
        "output_tokens_details": {"reasoning_tokens": 60},
        "cost": 0.5,
    }
    billed = fed(response("a", usage=usage)).billed
    assert (split(billed), billed.reasoning, billed.cost) == ((100, 700, 200, 90), 60, 0.5)


@pytest.mark.parametrize(
    ("stage", "prompt", "expected"),
    [
        ("completed", 50, (55, "measured")),
        ("incomplete", 50, (55, "measured")),
        ("done", 50, (55, "measured")),
        ("failed", 50, (55, "stale")),
        ("failed", None, (11, "stale")),
        ("completed", None, (11, "stale")),
    ],
)
def test_each_ending(stage, prompt, expected):
    monitor = fed(response("a", 10, 1), response_created("b"))
    assert reading(monitor) == (11, "updating")
    monitor.feed(response_event(stage, response("b", prompt, 5)))
    assert (reading(monitor), monitor.billed.requests) == (expected, 2)


def test_an_error_and_the_failure_after_it_are_one_request():
    error = {"type": "error", "code": "server_error", "param": None, "sequence_number": 4}
    monitor = fed(response_created("a"), error, response_event("failed", response("z")))
    assert list(monitor.to_frame()["status"]) == ["failed"]


def test_an_id_that_changes_is_one_request_under_either_name():
    monitor = fed(
        response_created("a"),
        response_event("in_progress", response("b", status="in_progress")),
        response_event("completed", response("c", 10, 1)),
        response("c", 10, 1),
    )
    assert (reading(monitor), monitor.billed.requests) == ((11, "measured"), 1)


def test_interleaved_streams_keep_their_own_ids():
    monitor = fed(
        response_created("a"),
        response_created("b"),
        response_event("completed", response("a", 10, 1)),
        response_event("completed", response("b", 20, 2)),
    )
    assert (reading(monitor), monitor.billed.total) == ((22, "measured"), 33)


def test_streams_with_no_usable_id_are_separate_requests():
    stream = [
        response_created("__fake_id__"),
        response_event("completed", response("__fake_id__", 10, 1)),
    ]
    assert fed(*stream, *stream).billed.total == 22


def test_a_background_response_is_polled_and_counted_once():
    monitor = fed(response("a", status="queued"), response("a", status="in_progress"))
    assert reading(monitor) == (None, "unknown")
    assert not monitor.billed.is_complete
    for _ in range(2):
        monitor.feed(response("a", 10, 1))
    assert (monitor.billed.total, monitor.billed.requests) == (11, 1)


def test_a_file_that_stops_in_a_stream_is_stale(tmp_path):
    assert reading(loaded(tmp_path, response("a", 10, 1), response_created("b"))) == (11, "stale")


@pytest.mark.parametrize(
    ("items", "turn", "state"),
    [
        (["function_call"], 33, "measured"),
        (["shell_call"], 33, "measured"),
        (["mcp_approval_request"], 33, "measured"),
        (["web_search_call", "message"], 22, "upper_bound"),
        (["shell_call", "shell_call_output", "message"], 22, "upper_bound"),
        (["reasoning", "message"], 22, "measured"),
    ],
)
def test_the_clients_tools_go_on_and_the_servers_make_a_bound(items, turn, state):
    monitor = fed(response("a", 10, 1, items))
    assert monitor.context.state == state
    monitor.feed(response("b", 20, 2))
    assert monitor.turn.total == turn


def test_a_call_that_was_only_streamed_keeps_the_turn_going():
    monitor = fed(
        response_created("a"),
        response_item("done", "function_call"),
        response_event("completed", response("a", 10, 1, items=())),
        response("b", 20, 2),
    )
    assert monitor.turn.total == 33


@pytest.mark.parametrize("kind", ["response.compaction", "response"])
def test_a_compacting_request_is_billed_and_is_not_context(kind):
    compaction = response("b", 900, 40, ["compaction"], object=kind)
    monitor = fed(response("a", 800, 8), compaction, compaction)
    assert (reading(monitor), monitor.context.last_known) == ((None, "unknown"), 808)
    assert (monitor.billed.total, statuses(monitor)) == (1748, ["completed"])


def test_a_compaction_inside_a_request():
    monitor = fed(
        response("a", 800, 8), response_created("b"), response_item("added", "compaction")
    )
    assert statuses(monitor) == ["in_progress"]
    final = response("b", 90, 9, ["compaction", "message"])
    monitor.feed(response_event("completed", final))
    monitor.feed(final)
    assert (reading(monitor), statuses(monitor)) == ((99, "upper_bound"), ["completed"])


def test_a_compaction_after_the_answer_leaves_the_context_unknown():
    monitor = fed(response("a", 800, 8, ["message", "compaction"]))
    assert (reading(monitor), monitor.billed.total) == ((None, "unknown"), 808)


def test_a_compaction_fails_with_its_request():
    monitor = fed(
        response("a", 800, 8),
        response_created("b"),
        response_item("added", "compaction"),
        response_event("failed", response("b", items=())),
    )
    assert (reading(monitor), statuses(monitor)) == ((808, "stale"), ["failed"])
