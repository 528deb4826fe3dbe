"""Whose price applies, on what terms, and with which fees. Rates are dollars a million tokens."""

import httpx
import pytest
from traffic import HAIKU, STOP, body, delta, fed, line, start, usage

import ctxwidget

MILLION = 1_000_000


def chat(model, prompt=100_000, output=0, counts=None, **more):
    choice = {"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}
    stated = {"prompt_tokens": prompt, "completion_tokens": output, **(counts or {})}
    whole = {"object": "chat.completion", "id": "c", "model": model, "choices": [choice]}
    return whole | {"usage": stated} | more


def response(output=(), details=None, **more):
    """100,000 tokens into gpt-5.5, at $5."""
    counts = {"input_tokens": 100_000, "output_tokens": 0, "input_tokens_details": details}
    whole = {"object": "response", "id": "r", "model": "gpt-5.5", "status": "completed"}
    return whole | {"usage": counts, "output": list(output)} | more


def gemini(model, queries=(), **counts):
    candidate = {"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": list(queries)}}
    stated = {"promptTokenCount": 100_000, **counts}
    return {"modelVersion": model, "candidates": [candidate], "usageMetadata": stated}


def converse(**more):
    router = {"promptRouter": {"invokedModelId": "us.anthropic.claude-sonnet-4-6"}}
    counts = {"inputTokens": 100_000, "outputTokens": 0}
    return {"stopReason": "end_turn", "usage": counts, "trace": router, **more}


def langchain(model, **metadata):
    counts = {"input_tokens": 100_000, "output_tokens": 0}
    metadata = {"model_name": model, **metadata}
    return {"type": "ai", "content": "Hi", "usage_metadata": counts, "response_metadata": metadata}


def span(model, **more):
    texts = {"gen_ai.operation.name": "chat", "gen_ai.response.model": model, **more}
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]
    attributes.append({"key": "gen_ai.usage.input_tokens", "value": {"intValue": 100_000}})
    spans = [{"traceId": "t", "spanId": "s", "attributes": attributes}]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def claude(model=HAIKU, id=None, **more):
    return body(usage(100_000, out=0, **more), model=model, id=id)


def refused(category, output=0):
    details = {"type": "refusal", "category": category}
    return body(usage(100_000, out=output), model=HAIKU, stop="refusal") | {"stop_details": details}


def searched(action="search"):
    return {"type": "web_search_call", "status": "completed", "action": {"type": action}}


def audio(tokens):
    return [{"modality": "AUDIO", "tokenCount": tokens}]


def watched(url, model, answer):
    """The transport answers in memory, so no host is called."""
    monitor = ctxwidget.ContextMonitor()
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=answer)))
    request = {"messages": [{"role": "user", "content": "Hello"}]}
    request |= {"model": model} if model else {"anthropic_version": "1"}
    with monitor.watch():
        client.post(url, json=request)
    assert monitor.billed.input == 100_000
    return monitor


SEARCHES = {"server_tool_use": {"web_search_requests": 3}}
COSTS = {
    "a closed model, with its maker's prefix": (chat("anthropic/claude-haiku-4.5"), 0.1),
    "an open model from nobody known": (chat("gpt-oss-120b"), None),
    "an open model that its maker sells too": (chat("kimi-k2.5"), None),
    "a name that only its maker has": (chat("moonshot-v1-8k"), 0.02),
    "a fine-tuned model": (chat("ft:gpt-4o-mini-2024-07-18:acme::x1"), 0.03),
    "a variant of a closed model": (chat("google/gemini-2.0-flash-exp:free"), None),
    "Groq's mark": (chat("openai/gpt-oss-120b", x_groq={"id": "q"}), 0.033),
    "Cerebras's mark": (chat("gpt-oss-120b", time_info={}), 0.035),
    "a model that the seller does not list": (chat("gpt-4o", x_groq={"id": "q"}), None),
    "Ollama's mark": (chat("gpt-4o", system_fingerprint="fp_ollama"), None),
    "a free model at OpenRouter": (chat("deepseek/deepseek-r1:free", id="gen-1"), 0),
    "Bedrock's mark": (claude("claude-sonnet-4-6", id="msg_bdrk_1"), 0.33),
    "Bedrock's usual tier": (converse(serviceTier={"type": "default"}), 0.33),
    "a tier that Bedrock does not list": (converse(serviceTier={"type": "priority"}), None),
    "usual terms": (claude(service_tier="standard", inference_geo="not_available"), 0.1),
    "a batch": (claude(service_tier="batch"), 0.05),
    "fast mode": (claude("claude-opus-5", speed="fast"), 1.0),
    "fast mode with no rate": (claude(speed="fast"), None),
    "a region with no rate": (claude(inference_geo="us"), None),
    "flex": (response(service_tier="flex"), 0.25),
    "a tier that is new": (chat("gpt-5.5", service_tier="leisurely"), None),
    "the maker's tier at a reseller": (response(service_tier="flex", content_filters=[]), None),
    "Vertex's off-peak tier": (gemini("gemini-3.5-flash", trafficType="ON_DEMAND_OFFPEAK"), None),
    "a lifetime with no rate": (
        response(details={"cache_write_tokens_details": {"ttl_12h_tokens": 9}}),
        None,
    ),
    "an hour's cache with no rate": (
        body(usage(1, 0, 9, 1, cache_creation={"ephemeral_1h_input_tokens": 9}), model="gpt-5.5"),
        None,
    ),
    "Claude's searches": (claude(**SEARCHES), 0.13),
    "searches with no fee listed": (claude("claude-sonnet-4-6", "msg_bdrk_1", **SEARCHES), None),
    "searches in a stream": (
        [start(usage(100_000, out=0), model=HAIKU), delta(usage(out=0, **SEARCHES)), STOP],
        0.13,
    ),
    "searches in Claude Code": (line("assistant", message=claude(**SEARCHES)), 0.13),
    "a search, a page and a file search": (
        response([searched(), searched("open_page"), {"type": "file_search_call"}]),
        0.5125,
    ),
    "the searches that OpenAI counts": (
        response([searched()], tool_usage={"web_search": {"num_requests": 4}}),
        0.54,
    ),
    "a drawing": (response([{"type": "image_generation_call"}]), None),
    "Gemini 3, by the query": (gemini("gemini-3.5-flash", ["a", "b", "a", ""]), 0.178),
    "Gemini 2, by the prompt": (gemini("gemini-2.0-flash", ["a", "b"]), 0.045),
    # $0.10, and $0.70 for audio, which is $0.175 from the cache.
    "cached audio": (
        gemini(
            "gemini-2.0-flash",
            cachedContentTokenCount=20_000,
            promptTokensDetails=audio(60_000),
            cacheTokensDetails=audio(20_000),
        ),
        0.004 + 0.028 + 0.0035,
    ),
    "too much audio": (gemini("gemini-2.0-flash", promptTokensDetails=audio(MILLION)), None),
    "audio at the rate of text": (gemini("gemini-3.5-flash", promptTokensDetails=audio(9)), 0.15),
    "an interaction's searches": (
        {
            "object": "interaction",
            "status": "completed",
            "model": "gemini-3.5-flash",
            "usage": {
                "total_input_tokens": 100_000,
                "grounding_tool_count": [{"type": "google_search", "count": 2}],
            },
        },
        0.178,
    ),
    "a free refusal": (refused("cyber"), 0),
    "a refusal that is charged": (refused("bio"), 0.1),
    "a refusal after some output": (refused("cyber", output=2000), 0.11),
    "LangChain's seller": (langchain("openai/gpt-oss-120b", model_provider="groq"), 0.033),
    "LangChain's client": (langchain("gpt-oss-120b", model_provider="openai"), None),
    "LangChain's tier": (langchain("gpt-5.5", service_tier="flex"), 0.25),
    "LangChain's searches": (langchain(HAIKU, usage=SEARCHES), 0.13),
    "a span's host": (span("gpt-oss-120b", **{"server.address": "api.cerebras.ai"}), 0.035),
    "a span's seller": (span("claude-sonnet-4-6", **{"gen_ai.provider.name": "aws.bedrock"}), 0.33),
}  # fmt: skip


@pytest.mark.parametrize("case", COSTS)
def test_the_cost_follows_the_traffic_and_survives_saving(case, tmp_path):
    events, cost = COSTS[case]
    monitor = fed(events)
    monitor.save(tmp_path / "run.jsonl")

    for each in (monitor, ctxwidget.load(tmp_path / "run.jsonl")):
        assert each.billed.total
        assert (each.billed.cost, bool(each.billed.unpriced)) == (pytest.approx(cost), cost is None)


BEDROCK = (
    "https://bedrock-runtime.us-east-1.amazonaws.com/model/{}.anthropic.claude-sonnet-4-6/invoke"
)
VERTEX = (
    "https://aiplatform.googleapis.com/v1/projects/p/locations/{}/publishers/anthropic/models/"
    "claude-sonnet-4-6:rawPredict"
)


@pytest.mark.parametrize(
    ("url", "model", "answer", "cost"),
    [
        ("https://api.cerebras.ai/v1/chat/completions", "m", chat("gpt-oss-120b"), 0.035),
        ("https://api.groq.com/openai/v1/chat/completions", "m", chat("gpt-4o"), None),
        ("https://api.perplexity.ai/chat/completions", "m", chat("sonar"), 0.1 + 0.012),
        ("https://gateway.example/v1/chat/completions", "m", chat("gpt-4o"), 0.25),
        ("https://eu.api.openai.com/v1/chat/completions", "m", chat("gpt-5.5"), None),
        (BEDROCK.format("global"), None, claude("claude-sonnet-4-6"), 0.3),
        (BEDROCK.format("eu"), None, claude("claude-sonnet-4-6"), 0.33),
        (VERTEX.format("global"), None, claude("claude-sonnet-4-6"), 0.3),
        (VERTEX.format("europe-west1"), None, claude("claude-sonnet-4-6"), None),
    ],
)
def test_the_url_names_the_seller_and_the_region(url, model, answer, cost):
    assert watched(url, model, answer).billed.cost == pytest.approx(cost)


@pytest.mark.parametrize(("category", "cost"), [("cyber", 0.1), ("bio", 0.6)])
def test_an_attempt_that_was_declined_is_charged_by_its_category(category, cost):
    attempts = [
        usage(100_000, out=0, type="message", model="claude-opus-5"),
        usage(100_000, out=0, type="fallback_message", model=HAIKU),
    ]
    trigger = {"type": "refusal", "category": category}
    block = {"type": "fallback", "from": {"model": "claude-opus-5"}, "trigger": trigger}
    billed = fed(claude(iterations=attempts) | {"content": [block]}).billed

    assert (billed.total, billed.cost) == (200_000, pytest.approx(cost))


@pytest.mark.parametrize(
    ("model", "fees", "cost", "unpriced"),
    [
        (HAIKU, {}, 0.73, ()),
        ("home-made", {}, 0.7, ("home-made",)),
        ("home-made", {"web_searches": 20}, 0.76, ()),
    ],
)
def test_the_users_prices_leave_no_fee_out_in_silence(model, fees, cost, unpriced):
    prices = {model: {"input": 7, "output": 7, **fees}}
    billed = fed(claude(model, **SEARCHES), prices=prices).billed

    assert (billed.cost, billed.unpriced) == (pytest.approx(cost), unpriced)


def test_a_turn_that_the_harness_restates_keeps_its_terms_and_fees():
    answer = line("assistant", message=claude("claude-opus-5", speed="fast", **SEARCHES))
    result = line("result", subtype="success", usage=usage(100_000, out=1000))

    assert fed(answer, result).turn.cost == pytest.approx(1.0 + 0.05 + 0.03)


def test_an_open_models_window_is_its_sellers_or_else_a_guess():
    at_groq = fed(chat("openai/gpt-oss-120b", 9, x_groq={"id": "q"})).context
    elsewhere = fed(chat("openai/gpt-oss-120b", 9)).context

    assert (at_groq.capacity, at_groq.capacity_is_guess) == (131_072, False)
    assert elsewhere.capacity_is_guess
