"""One call gives the same counts in each dialect, and by each route."""

import anthropic
import httpx2
import pytest
from formats import inputs as make
from formats.inputs import chat, chat_chunk, chat_usage, export, fed, reading, span, split
from langchain_core.messages import AIMessage, AIMessageChunk
from opentelemetry.sdk.trace import TracerProvider

import ctxwidget

TEXT = {"content": "Hi."}


@pytest.fixture(params=["fed", "tracked", "loaded"])
def read(request, tmp_path):
    if request.param == "loaded":
        return lambda *events: make.loaded(tmp_path, *events)
    return getattr(make, request.param)


def in_each_dialect(prompt, cached, output, total):
    details = {"cached_tokens": cached}
    plain = {"input_tokens": prompt, "output_tokens": output, "total_tokens": total}
    interaction = {"total_input_tokens": prompt, "total_cached_tokens": cached}
    interaction |= {"total_output_tokens": output, "total_tokens": total}
    traced = {"usage__cache_read__input_tokens": cached, "usage__total_tokens": total}
    metadata = plain | {"input_token_details": {"cache_read": cached}}
    return [
        chat("a", chat_usage(prompt, output, total_tokens=total, prompt_tokens_details=details)),
        chat("a", chat_usage(prompt, output, total_tokens=total, num_cached_tokens=cached)),
        make.response("a", usage=plain | {"input_tokens_details": details}),
        make.gemini(
            "a", "STOP", prompt=prompt, cachedContent=cached, candidates=output, total=total
        ),
        {"object": "interaction", "status": "completed", "usage": interaction},
        {"type": "ai", "content": "Hi.", "usage_metadata": metadata},
        export(span("a", "chat", (0, 1), None, (prompt, output), **traced)),
    ]


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        pytest.param((500, 200, 30, 530), (300, 200, None, 30), id="as the format says"),
        pytest.param((500, 200, 30, 940), (300, 200, None, 440), id="thinking only in the total"),
        pytest.param((8, 200, 30, 38), (8, 200, None, 30), id="more cache than prompt"),
        pytest.param((8, 200, 30, 238), (8, 200, None, 30), id="and in the total"),
        pytest.param((500, 200, 30, 730), (500, 200, None, 30), id="cache on top in the total"),
        pytest.param((500, 200, 30, 0), (300, 200, None, 30), id="a total that says nothing"),
    ],
)
def test_arithmetic_decides(stated, expected):
    assert [split(fed(event).billed) for event in in_each_dialect(*stated)] == [expected] * 7


def test_sglangs_reasoning():
    assert fed(chat("a", chat_usage(60, 40, reasoning_tokens=25))).billed.reasoning == 25


def numbered(chunk, index):
    chunk["choices"][0]["index"] = index
    return chunk


STOPPED = {"finishReason": "STOP"}
SUMS = {
    "choices": [chat("a", chat_usage(70, 7), choices=chat("a", None)["choices"] * 2)],
    "streamed choices": [
        *(numbered(chat_chunk("a", TEXT), index) for index in (0, 1)),
        *(numbered(chat_chunk("a", finish="stop"), index) for index in (1, 0)),
        chat_chunk("a", usage=chat_usage(70, 7)),
    ],
    "candidates": [make.gemini("a", prompt=70, candidates=7) | {"candidates": [STOPPED] * 2}],
    "traced": [export(span("a", "chat", (0, 1), None, (70, 7), request__choice__count=3))],
    "Groq": [chat("a", chat_usage(70, 7), usage_breakdown={"models": [{}, {}]})],
    "a search": [chat("a", chat_usage(70, 7, server_tool_use={"web_search_requests": 1}))],
    "a hosted call": [
        make.response("a", 70, 7)
        | {"output": [{"type": "tool_search_call", "execution": "server"}]}
    ],
}


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_is_an_upper_bound(read, name):
    monitor = read(*SUMS[name])
    assert (reading(monitor), monitor.billed.total) == ((77, "upper_bound"), 77)


def test_a_call_for_the_client_to_run_keeps_the_turn_going(read):
    call = {"type": "video_metadata_call", "execution": "client"}
    first = make.response("a", 70, 7) | {"output": [call]}
    assert reading(read(first)) == (77, "measured")
    assert read(first, make.response("b", 90, 9)).turn.total == 176


@pytest.mark.parametrize("delta", [TEXT, TEXT | {"role": "assistant"}])
def test_a_stream_is_one_request_whatever_its_ids(read, delta):
    def stream(name, prompt):
        yield from (chat_chunk(f"{name}{number}", delta) for number in range(4))
        yield chat_chunk(f"{name}4", finish="stop")
        yield chat_chunk(f"{name}5", usage=chat_usage(prompt, 5))

    monitor = read(*stream("a", 100), *stream("b", 200))
    assert (monitor.billed.requests, monitor.billed.total) == (2, 310)
    assert not monitor.notices


def test_a_stream_after_one_that_broke_off_is_a_request_of_its_own(read):
    whole = chat_chunk("b", TEXT | {"role": "assistant"}, "stop", usage=chat_usage(20, 2))
    assert list(read(chat_chunk("a", TEXT), whole).to_frame()["status"]) == [
        "incomplete",
        "completed",
    ]


def transcript_rows(prompt):
    message = {"id": "one", "model": "claude-x", "content": [{"type": "text", "text": "Hi."}]}
    return [
        {"type": "assistant", "sessionId": "s", "timestamp": "2026-03-01T10:00:00Z"}
        | {"message": message | {"stop_reason": stop, "usage": usage | {"input_tokens": prompt}}}
        for stop, usage in ((None, {"output_tokens": 1}), ("end_turn", {"output_tokens": 5}))
    ]


ALL_WITH_ONE_ID = {
    "no id or message": lambda prompt: [
        chat(None, chat_usage(prompt, 5), choices=[{"finish_reason": "stop"}])
    ],
    "chat": lambda prompt: [chat("one", chat_usage(prompt, 5))],
    "chat stream": lambda prompt: [
        chat_chunk("one", TEXT),
        chat_chunk("one", finish="stop"),
        chat_chunk("one", usage=chat_usage(prompt, 5)),
    ],
    "responses": lambda prompt: [make.response("one", prompt, 5)],
    "responses stream": lambda prompt: [
        make.response_created("one"),
        make.response_event("completed", make.response("one", prompt, 5)),
    ],
    "gemini": lambda prompt: [
        make.gemini("one"),
        make.gemini("one", "STOP", prompt=prompt, candidates=5),
    ],
    "transcript": transcript_rows,
    "claude stream": lambda prompt: [
        {"type": "assistant", "message": row["message"] | {"stop_reason": None}}
        for row in transcript_rows(prompt)
    ],
}


@pytest.mark.parametrize("name", ALL_WITH_ONE_ID)
def test_answers_with_one_id_and_other_prompts_are_each_billed(read, name):
    monitor = read(*(each for prompt in (100, 200, 300) for each in ALL_WITH_ONE_ID[name](prompt)))
    assert (monitor.billed.requests, monitor.billed.total) == (3, 615)
    assert reading(monitor) == (305, "measured")


@pytest.mark.parametrize("operation", ["acompletion", "aresponses", "anthropic_messages"])
def test_litellms_names_for_a_request(operation):
    assert fed(export(span("a", operation, (0, 1), None, (70, 7)))).billed.total == 77


def test_a_langchain_message_keeps_its_servers_cache_count():
    counts = {"input_tokens": 90, "output_tokens": 9, "total_tokens": 99}
    metadata = {"token_usage": chat_usage(90, 9, prompt_cache_hit_tokens=64)}
    message = AIMessage("Hi.", usage_metadata=counts, response_metadata=metadata)
    assert split(fed(message).billed) == (26, 64, None, 9)


def claude(prompt, stop="end_turn", content=(), **usage):
    usage |= {"input_tokens": prompt, "output_tokens": 40}
    message = {"type": "message", "role": "assistant", "model": "claude-sonnet-4-6"}
    return message | {"id": f"m{prompt}", "stop_reason": stop, "content": content, "usage": usage}


COMPACTED = claude(
    2000,
    content=[{"type": "compaction", "content": "We began."}],
    iterations=[
        {"type": "compaction", "input_tokens": 90_000, "output_tokens": 700},
        {"type": "message", "input_tokens": 2000, "output_tokens": 40},
    ],
)


LAST_PASS = {"input_tokens": 2000, "output_tokens": 40, "total_tokens": 2040}


@pytest.mark.parametrize(
    "answer",
    [
        AIMessage(COMPACTED["content"], usage_metadata=LAST_PASS, response_metadata=COMPACTED),
        chat("a", chat_usage(92_000, 740, iterations=COMPACTED["usage"]["iterations"])),
    ],
    ids=["LangChain", "LiteLLM"],
)
def test_claudes_passes_are_read_where_they_are_passed_on(answer):
    monitor = fed(answer)
    assert not monitor.notices
    assert (reading(monitor), monitor.billed.total) == ((2040, "measured"), 92_740)
    assert [each.status for each in monitor.compactions] == ["completed"]


def test_passes_that_a_langchain_stream_drops_are_a_gap():
    monitor = make.tracked(
        AIMessageChunk("", id="a"),
        AIMessageChunk(COMPACTED["content"], id="a"),
        AIMessageChunk("Hi.", id="a", usage_metadata=LAST_PASS, chunk_position="last"),
    )
    assert (reading(monitor), monitor.billed.is_complete) == ((2040, "measured"), False)
    assert "compaction" in make.advice(monitor)


def traced(*answers, content_mode="metadata_only"):
    monitor, provider, waiting = ctxwidget.ContextMonitor(), TracerProvider(), iter(answers)
    provider.add_span_processor(monitor.span_processor())
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=next(waiting)))
    client = anthropic.Anthropic(
        api_key="dummy",
        base_url="http://127.0.0.1",
        http_client=httpx2.Client(transport=transport),
        open_telemetry={"tracer_provider": provider, "traces": {"content_mode": content_mode}},
    )
    for _ in answers:
        client.beta.messages.create(
            model="claude-sonnet-4-6", max_tokens=99, messages=[{"role": "user", "content": "Hi."}]
        )
    return monitor


def test_the_spans_of_anthropics_sdk_give_turns_and_cache_lifetimes():
    hour = {
        "cache_creation_input_tokens": 500,
        "cache_creation": {"ephemeral_1h_input_tokens": 500},
    }
    monitor = traced(claude(100, "tool_use", **hour), claude(700))
    # Without the reply, nothing shows that no tool of the server's ran.
    assert (reading(monitor), monitor.turn.total) == ((740, "upper_bound"), 1380)
    assert monitor.billed.cost == pytest.approx((800 * 3 + 500 * 6 + 80 * 15) / 1e6)


SEARCH = [
    {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "tides"}},
    {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
]


@pytest.mark.parametrize(("content", "state"), [([], "measured"), (SEARCH, "upper_bound")])
def test_its_spans_hold_a_compaction(content, state):
    monitor = traced(
        COMPACTED | {"content": COMPACTED["content"] + content}, content_mode="content"
    )
    assert (reading(monitor), monitor.billed.total) == ((2040, state), 92_740)
    assert [each.status for each in monitor.compactions] == ["completed"]


def test_its_span_of_a_paused_turn_is_a_sum():
    assert reading(traced(claude(700, "pause_turn"))) == (740, "upper_bound")
