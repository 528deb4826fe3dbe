import pytest
from formats.inputs import (
    advice,
    chat,
    chat_chunk,
    chat_usage,
    fed,
    loaded,
    reading,
    split,
    tracked,
)

TEXT = {"content": "Hi."}
CALL = {"tool_calls": [{"index": 0, "function": {"name": "ls"}}]}


def cached(**counts):
    return {"prompt_tokens_details": counts}


def reasoned(count, total):
    return {"completion_tokens_details": {"reasoning_tokens": count}, "total_tokens": total}


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        pytest.param({}, (1000, None, None, 50), id="no details"),
        pytest.param(cached(cached_tokens=600, cache_write_tokens=300), (100, 600, 300, 50)),
        pytest.param({"prompt_cache_hit_tokens": 700}, (300, 700, None, 50), id="DeepSeek"),
        pytest.param(
            cached(cached_tokens=700) | {"prompt_cache_hit_tokens": 700},
            (300, 700, None, 50),
            id="both names",
        ),
        pytest.param({"cached_tokens": 200}, (800, 200, None, 50), id="Moonshot"),
        pytest.param(cached(cache_creation_tokens=900), (100, None, 900, 50), id="LiteLLM"),
        pytest.param(
            cached(cache_write_tokens=0) | {"cache_creation_input_tokens": 400},
            (600, None, 400, 50),
            id="LiteLLM's other name",
        ),
        pytest.param(
            cached(cached_tokens=900, cache_write_tokens=900),
            (0, 900, 100, 50),
            id="read and written",
        ),
        pytest.param(reasoned(30, 1050), (1000, None, None, 50), id="reasoning inside"),
        pytest.param(reasoned(30, 1080), (1000, None, None, 80), id="reasoning outside"),
    ],
)
def test_each_servers_counts(details, expected):
    monitor = fed(chat("a", chat_usage(1000, 50, **details)))
    assert split(monitor.context.usage) == split(monitor.billed) == expected


def test_reasoning_never_exceeds_the_output():
    assert fed(chat("a", chat_usage(10, 5, **reasoned(7, 15)))).billed.reasoning == 5


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 0.25}, 0.25),
        ({"cost": 0}, 0),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": -1}, None),
        ({"cost": "n/a"}, None),
    ],
)
def test_a_gateways_cost(stated, cost):
    monitor = fed(chat("a", chat_usage(10, 5, **stated)))
    assert (monitor.billed.cost, monitor.billed.total) == (cost, 15)


def test_a_stream_ends_once_it_has_shown_a_reason_and_usage():
    monitor = fed(chat_chunk("a", TEXT), chat_chunk("a", finish="stop"))
    assert reading(monitor) == (None, "updating")
    monitor.feed(chat_chunk("a", usage=chat_usage(70, 7)))
    assert reading(monitor) == (77, "measured")


def test_a_stream_without_usage_names_the_option():
    monitor = tracked(
        chat("a", chat_usage(70, 7)), chat_chunk("b", TEXT), chat_chunk("b", finish="stop")
    )
    assert (reading(monitor), "include_usage" in advice(monitor)) == ((77, "stale"), True)


def test_a_stream_without_usage_still_ends_its_turn():
    call = chat_chunk("a", CALL, "tool_calls", usage=chat_usage(10, 1))
    monitor = fed(call, chat_chunk("b", TEXT, "stop"), chat("c", chat_usage(30, 3)))
    assert (monitor.turn.total, monitor.billed.total) == (33, 44)


def test_running_usage_replaces_and_keeps_what_it_leaves_out():
    monitor = fed(
        chat_chunk("a", TEXT, usage=chat_usage(100, 1, **cached(cached_tokens=80))),
        chat_chunk("a", finish="stop", usage=chat_usage(100, 8)),
        chat_chunk("a", finish="stop", usage=chat_usage(100, 9)),
    )
    assert (split(monitor.billed), monitor.billed.requests) == ((20, 80, None, 9), 1)


def test_a_file_cut_off_amid_running_usage_is_stale(tmp_path):
    monitor = loaded(tmp_path, chat_chunk("a", TEXT, usage=chat_usage(100, 4)))
    assert (reading(monitor), "include_usage" in advice(monitor)) == ((104, "stale"), False)


def test_usage_alone_is_a_request():
    assert reading(fed(chat_chunk("a", usage=chat_usage(70, 7)))) == (77, "measured")


def test_a_call_in_any_chunk_keeps_the_turn_going():
    monitor = fed(
        chat_chunk("a", TEXT),
        chat_chunk("a", CALL),
        chat_chunk("a", finish="stop", usage=chat_usage(10, 1)),
        chat("b", chat_usage(20, 2)),
    )
    assert monitor.turn.total == 33


def test_interleaved_streams_are_each_billed_once():
    monitor = fed(
        *(chat_chunk(id, TEXT) for id in "abab"),
        *(chat_chunk(id, finish="stop") for id in "ab"),
        chat_chunk("a", usage=chat_usage(10, 1)),
        chat_chunk("b", usage=chat_usage(20, 2)),
    )
    assert (monitor.billed.total, monitor.billed.requests) == (33, 2)


def test_a_repeated_id_is_one_request():
    assert fed(*[chat("a", chat_usage(10, 1))] * 2).billed.total == 11


@pytest.mark.parametrize(
    ("id", "more"), [("chatcmpl-7", {"system_fingerprint": "fp_ollama"}), ("", {})]
)
def test_ids_that_tell_nothing_apart(id, more):
    stream = [
        chat_chunk(id, TEXT, **more),
        chat_chunk(id, finish="stop", **more),
        chat_chunk(id, usage=chat_usage(10, 1), **more),
    ]
    whole = chat(id, chat_usage(20, 2), **more)
    monitor = fed(*stream, *stream, whole, whole)
    assert (monitor.billed.total, monitor.billed.requests) == (66, 4)


def test_azures_first_chunk_is_no_request():
    monitor = fed({"id": "", "object": "", "choices": []}, chat("a", chat_usage(10, 1)))
    assert (monitor.billed.requests, monitor.faults) == (1, 0)


def test_a_chunk_that_also_has_a_message_is_no_whole_response():
    chunk = chat_chunk("a", TEXT, usage=chat_usage(10, 1))
    chunk["choices"][0]["message"] = TEXT
    assert reading(fed(chunk)) == (11, "updating")


@pytest.mark.parametrize(
    "ending",
    [
        {"error": {"message": "Overloaded"}},
        chat_chunk("a", TEXT, error={"code": 502}),
        chat_chunk("a", finish="error"),
    ],
)
def test_an_error_fails_the_request(ending):
    monitor = fed(chat_chunk("a", TEXT, usage=chat_usage(10, 1)), ending)
    assert reading(monitor) == (11, "stale")
    assert list(monitor.to_frame()["status"]) == ["failed"]


def test_usage_in_the_places_of_groq_and_moonshot():
    groq = chat_chunk("a", finish="stop", x_groq={"usage": chat_usage(10, 1)})
    moonshot = chat_chunk("b", finish="stop")
    moonshot["choices"][0]["usage"] = chat_usage(20, 2)
    assert fed(groq, moonshot).billed.total == 33


def test_llama_cpps_timings_stand_in_for_usage_and_never_add_to_it():
    timings = {"cache_n": 40, "prompt_n": 15, "predicted_n": 6}
    alone = fed(chat_chunk("a", finish="stop", timings=timings))
    beside = fed(chat("a", chat_usage(55, 6), timings=timings))
    assert split(alone.context.usage) == split(beside.context.usage) == (15, 40, None, 6)
    old_build = tracked(chat_chunk("a", finish="stop", timings={"prompt_n": 15, "predicted_n": 6}))
    assert reading(old_build) == (None, "unknown")


def test_the_servers_time_is_used_in_a_file_only(tmp_path):
    body = chat("a", chat_usage(10, 1), created=1_000_000_000)
    assert loaded(tmp_path, body).context.at.year == 2001
    assert fed(body).context.at.year > 2001


def test_usage_of_another_format_after_a_completion_is_a_gap():
    monitor = fed(chat("a", chat_usage(40, 2)), {"type": "meter", "usage": {"inputTokens": 900}})
    assert (monitor.billed.total, [each.kind for each in monitor.notices]) == (42, ["unread_event"])
