# ruff: noqa: E501
import json

import httpx
import pytest

import ctxwidget


def read_overflow(error):
    """The window and the prompt's size that a monitor learns from this answer to a call."""
    monitor = ctxwidget.ContextMonitor()
    client = httpx.Client(
        transport=httpx.MockTransport(lambda _: httpx.Response(400, content=error))
    )
    with monitor.watch():
        client.post("http://127.0.0.1:9/v1/chat/completions", json={"model": "m", "messages": []})
    return monitor.context.capacity, monitor.context.tokens


LENGTH = "This model's maximum context length is 8192 tokens"
ROUTER = "This endpoint's maximum context length is 8192 tokens. However, you requested about"
WORDINGS = [
    ("prompt is too long: 9000 tokens > 8192 maximum", 8192, 9000),
    ("The model returned the following errors: prompt is too long: 9000 tokens > 8192 maximum", 8192, 9000),
    ("input length and `max_tokens` exceed context limit: 7000 + 4096 > 8192, decrease", 8192, 7000),
    (f"{LENGTH}. However, your messages resulted in 9000 tokens.", 8192, 9000),
    (f"{LENGTH}. However, you requested 9100 tokens (9000 in the messages, 100 in the completion).", 8192, 9000),
    (f"{LENGTH}. However, you requested 9100 tokens (8000 in the messages, 1000 in the functions, and 100 in the completion).", 8192, 9000),
    (f"{LENGTH}. However, you requested 9100 tokens.", 8192, None),
    (f"{LENGTH} and your request has 7000 input tokens (2000 > 8192 - 7000).", 8192, 7000),
    (f"{LENGTH}. However, your prompt contains at least 8193 input tokens.", 8192, None),
    ("The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8192, 9000),
    ("The prompt (total length 9000) is too long to fit into the model (context length 8192).", 8192, 9000),
    ("Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300,500 tokens.", 272000, 300500),
    (f"{ROUTER} 9100 tokens (8000 of text input, 1000 of tool input, 100 in the output).", 8192, 9000),
    ("The input token count (9000) exceeds the maximum number of tokens allowed (8192).", 8192, 9000),
    ("The input token count exceeds the maximum number of tokens allowed 8192.", 8192, None),
    ("request (9000 tokens) exceeds the available context size (8192 tokens)", 8192, 9000),
    ("This model's maximum prompt length is 8192 but the request contains 9000 tokens.", 8192, 9000),
    ("prompt token count of 9000 exceeds the limit of 8192", 8192, 9000),
    ("Prompt contains 9000 tokens, too large for model with 8192 maximum context length", 8192, 9000),
    ("Invalid request: Your request exceeded model token limit: 8192", 8192, None),
    ("Please reduce the length. Current length is 9000 while limit is 8192", 8192, 9000),
    ("The model is loaded with context length of only 8192 tokens, which is not enough.", 8192, None),
    ("`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens", 8192, 9000),
    ("Range of input length should be [1, 8192]", 8192, None),
    ("Input is too long for requested model.", None, None),
    ("The maximum tokens you requested exceeds the model limit of 2048.", None, None),
    ("max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens", None, None),
    ("Request too large on tokens per min (TPM): Limit 30000, Requested 40000.", None, None),
    ("This model's maximum context length is 99999999999999 tokens", None, None),
]  # fmt: skip


@pytest.mark.parametrize(("message", "window", "prompt"), WORDINGS)
def test_wordings(message, window, prompt):
    assert read_overflow(json.dumps({"error": {"message": message}}).encode()) == (window, prompt)


@pytest.mark.parametrize(
    ("error", "is_overflow"),
    [
        ("the input length exceeds the context length", True),
        ('{"code": "model_context_window_exceeded"}', True),
        ('{"type": "exceed_context_size_error"}', True),
        ("ContextWindowExceededError", True),
        ("Prompt is too long", True),
        ("Too many input tokens. Max input tokens: 8192", True),
        ("Your conversation is longer than this model's context window.", True),
        ("Too many tokens, please wait before trying again.", False),
        ("Your input tokens exceed the rate limit of 30,000 per minute.", False),
        ("max_tokens (99999) exceeds the context window", False),
        ("context deadline exceeded", False),
        ("Invalid 'user': string too long.", False),
        ("The context length must be a number. Retries exceeded.", False),
    ],
)
def test_an_unknown_wording_is_known_by_its_code_or_plain_words(
    plain, tmp_path, error, is_overflow
):
    plain.send([{"role": "user", "content": "Hi."}]).refuse(error.encode())
    plain.monitor.save(tmp_path / "run.jsonl")
    assert ('"hint":"overflow"' in (tmp_path / "run.jsonl").read_text()) == is_overflow
    assert plain.monitor.context.capacity_source == "catalogue"


def test_llama_cpp_states_both_in_fields():
    body = b'{"error":{"type":"exceed_context_size_error","n_prompt_tokens":2500,"n_ctx":2048}}'
    assert read_overflow(body) == (2048, 2500)


def test_escapes_and_a_repeated_message():
    assert read_overflow(rb'"prompt is too long: 90 tokens \u003e 80 maximum"') == (80, 90)
    twice = f"{ROUTER} 9100 tokens (9000 of text input). " * 2
    assert read_overflow(twice.encode()) == (8192, 9000)


def test_a_refusal_teaches_both_figures_and_is_billed_nothing(plain):
    history = plain.chat([], tokens=500)
    call = plain.send([*history, {"role": "user", "content": "More."}])
    call.refuse(f"{LENGTH}. However, your messages resulted in 9000 tokens.".encode())
    context = plain.monitor.context
    assert (context.tokens, context.capacity, context.state) == (9000, 8192, "stale")
    assert (context.capacity_source, plain.monitor.billed.total) == ("reported", 500)


def test_any_other_refusal_leaves_the_last_figure(plain):
    history = plain.chat([], tokens=500)
    plain.send([*history, {"role": "user", "content": "More."}]).refuse(b"\xff<html>")
    assert (plain.monitor.context.tokens, plain.monitor.context.state) == (500, "stale")


def test_an_error_inside_a_stream_teaches_too(plain):
    call = plain.send([{"role": "user", "content": "Hi."}])
    call.feed({"error": {"code": 400, "message": f"{ROUTER} 9100 tokens (9000 of text input)."}})
    assert (plain.monitor.context.tokens, plain.monitor.context.capacity) == (9000, 8192)
    assert not plain.monitor.billed.total
