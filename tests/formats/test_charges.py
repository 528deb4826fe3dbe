"""What a response states beside its main counts is billed, or leaves the cost "at least"."""

import pytest
from formats import inputs as make
from formats.inputs import fed

import ctxwidget

PRICES = {"m": {"input": 1, "output": 10, "map_searches": 25, "storage_searches": 3}}
COUNTS = {"input_tokens": 1000, "output_tokens": 100}


def priced(*events):
    monitor = ctxwidget.ContextMonitor(prices=PRICES)
    for event in events:
        monitor.feed(event)
    assert monitor.notices == ()
    return monitor


def converse(**more):
    usage = {"inputTokens": 1000, "outputTokens": 100}
    return {"stopReason": "end_turn", "usage": usage, **more}


def test_the_tokens_of_a_drawing_are_billed_and_are_not_context():
    drawn = {"input_tokens": 40, "output_tokens": 4000, "total_tokens": 4040}
    items, tools = ("image_generation_call", "message"), {"image_gen": drawn}
    monitor = priced(make.response("a", 1000, 100, items, model="m", tool_usage=tools))
    assert (monitor.billed.total, monitor.billed.requests) == (5140, 1)
    assert make.reading(monitor) == (1100, "upper_bound")
    assert monitor.billed.cost == pytest.approx(0.002)
    assert list(monitor.billed.unpriced) == ["image_generation"]


@pytest.mark.parametrize(
    "event",
    [
        make.response("a", 1000, 100, ("code_interpreter_call", "message"), model="m"),
        {
            "type": "message",
            "model": "m",
            "content": [{"type": "bash_code_execution_tool_result"}],
            "usage": COUNTS,
        },
        converse(trace={"guardrail": {}, "promptRouter": {"invokedModelId": "m"}}),
        {
            "object": "interaction",
            "model": "m",
            "status": "completed",
            "usage": {f"total_{name}": n for name, n in COUNTS.items()}
            | {"total_audio_seconds": 30},
        },
    ],
    ids=["code interpreter", "code execution", "guardrail", "live audio"],
)
def test_a_charge_that_has_no_price_leaves_that_of_the_tokens_as_a_floor(event):
    billed = priced(event).billed
    assert (billed.cost, list(billed.unpriced)) == (pytest.approx(0.002), ["m"])


@pytest.mark.parametrize(
    ("grounding", "cost"),
    [
        ({"groundingChunks": [{"maps": {"placeId": "p"}}, {"maps": {"placeId": "q"}}]}, 0.027),
        ({"retrievalQueries": ["rivers"]}, 0.005),
        ({"groundingChunks": [{"retrievedContext": {}}]}, 0.002),
    ],
)
def test_geminis_other_groundings_have_fees(grounding, cost):
    event = make.gemini("a", "STOP", prompt=1000, candidates=100) | {"modelVersion": "m"}
    event["candidates"][0]["groundingMetadata"] = grounding
    assert priced(event).billed.cost == pytest.approx(cost)


@pytest.mark.parametrize(
    "event",
    [
        {"embeddings": [[0.5]], "meta": {"billed_units": {"input_tokens": 9, "image_tokens": 61}}},
        {"key": "a", "response": {"embedding": {"values": [0.5]}, "tokenCount": "70"}},
    ],
    ids=["Cohere's images", "Gemini's batch"],
)
def test_an_embeddings_other_counts(event):
    monitor = priced(event)
    assert (monitor.billed.total, monitor.context.tokens) == (70, None)


def test_boto3s_id_tells_a_repeat_from_a_like_answer():
    first, second = (converse(ResponseMetadata={"RequestId": name}) for name in "ab")
    assert fed(first, first, second).billed.total == 2200


@pytest.mark.parametrize("start", [[], [make.ollama(False)]], ids=["whole", "streamed"])
def test_so_does_ollamas_time(start):
    counts = {"prompt_eval_count": 1000, "eval_count": 100, "total_duration": 81_234_567}
    first, second = (
        [*start, make.ollama(True, **counts) | {"created_at": f"2026-03-01T10:00:00.{at}Z"}]
        for at in (123456789, 923456789)
    )
    monitor = fed(*first, *second, *first)
    assert (monitor.billed.total, monitor.billed.requests, monitor.notices) == (2200, 2, ())
    assert make.reading(monitor) == (1100, "measured")


def test_counts_in_the_headers_of_a_fed_response_are_a_gap():
    headers = {"x-amzn-bedrock-input-token-count": "410"}
    monitor = fed({"ResponseMetadata": {"HTTPHeaders": headers}, "contentType": "text/json"})
    assert [(each.kind, each.is_gap) for each in monitor.notices] == [("unread_event", True)]
