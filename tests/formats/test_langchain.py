import pytest
from formats.inputs import advice, chat, chat_usage, fed, loaded, reading, split, tracked
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    message_to_dict,
)


def usage(prompt, output, **details):
    counts = {"input_tokens": prompt, "output_tokens": output, "total_tokens": prompt + output}
    return counts | {"input_token_details": details}


def chunk(id="lc_run--1", counts=None, **more):
    return AIMessageChunk("Hi", id=id, usage_metadata=counts, **more)


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"cache_read": 600, "cache_creation": 300}, (100, 600, 300, 5)),
        ({"priority_cache_read": 600, "priority": 400}, (400, 600, None, 5)),
        (
            {"cache_creation": 0, "ephemeral_5m_input_tokens": 70, "ephemeral_1h_input_tokens": 30},
            (900, None, 100, 5),
        ),
    ],
)
def test_each_integrations_details(details, expected):
    assert split(fed(AIMessage("Hi", usage_metadata=usage(1000, 5, **details))).billed) == expected


@pytest.mark.parametrize("write", [lambda each: each.model_dump(), message_to_dict, dumpd])
def test_a_saved_history(write, tmp_path):
    call = {"name": "ls", "args": {}, "id": "c"}
    history = [
        SystemMessage("Be brief."),
        AIMessage("An example, written by hand."),
        HumanMessage("Go."),
        AIMessage("", tool_calls=[call], usage_metadata=usage(10, 1)),
        ToolMessage("a.py", tool_call_id="c"),
        AIMessage("Done.", usage_metadata=usage(20, 2), response_metadata={"model_name": "m"}),
    ]
    monitor = loaded(tmp_path, *map(write, history))
    assert (reading(monitor), monitor.context.model) == ((22, "measured"), "m")
    assert (monitor.turn.total, monitor.billed.requests) == (33, 2)


def test_chunks_add_and_their_sum_is_the_same_request():
    chunks = [
        chunk(counts=usage(100, 1, cache_read=60)),
        chunk(),
        chunk(counts=usage(0, 4)),
        chunk(counts=usage(0, 2), chunk_position="last"),
    ]
    assert reading(fed(*chunks[:3])) == (105, "updating")
    monitor = fed(*chunks, chunks[0] + chunks[1:])
    assert (split(monitor.billed), monitor.context.state) == ((40, 60, None, 7), "measured")


def test_a_stream_with_two_kinds_of_id_is_one_request():
    last = chunk(counts=usage(10, 1), chunk_position="last")
    whole = AIMessage("Hi", id="resp_1", usage_metadata=usage(10, 1))
    billed = fed(chunk("resp_1"), chunk(), last, whole).billed
    assert (billed.total, billed.requests) == (11, 1)


def test_interleaved_streams():
    first, second = "lc_run--1", "lc_run--2"
    monitor = fed(
        chunk(first, usage(10, 0)),
        chunk(second, usage(20, 0)),
        chunk(first, usage(0, 1), chunk_position="last"),
        chunk(second, usage(0, 2), chunk_position="last"),
    )
    assert (reading(monitor), monitor.billed.total) == ((22, "measured"), 33)


def test_an_output_count_alone_is_billed_and_is_no_reading():
    monitor = fed(chunk(), chunk(counts=usage(0, 9), chunk_position="last"))
    assert (reading(monitor), monitor.billed.total) == ((None, "unknown"), 9)
    assert "output count alone" in advice(monitor)


def test_a_stream_without_usage_names_the_option():
    monitor = tracked(chunk(), chunk(response_metadata={"finish_reason": "stop"}))
    assert "stream_usage=True" in advice(monitor)


def test_a_message_is_the_providers_request():
    message = AIMessage("Hi", usage_metadata=usage(10, 1), response_metadata={"id": "a"})
    assert fed(chat("a", chat_usage(10, 1)), message).billed.total == 11


def test_a_server_tool_makes_an_upper_bound():
    message = AIMessage([{"type": "server_tool_use"}], usage_metadata=usage(10, 1))
    assert reading(fed(message)) == (11, "upper_bound")
