"""The window that a server really runs, from its lists of models and from what it is asked for."""

import httpx
import pytest

import ctxwidget

HELLO = [{"role": "user", "content": "Good morning."}]


class Server:
    def __init__(self, origin="http://127.0.0.1:9"):
        self.monitor, self._origin = ctxwidget.ContextMonitor(), origin

    def call(self, method, path, answer, body=None):
        transport = httpx.MockTransport(lambda _: httpx.Response(200, json=answer))
        with self.monitor.watch():
            httpx.Client(transport=transport).request(method, self._origin + path, json=body)
        context = self.monitor.context
        return context.capacity, context.capacity_is_guess

    def ollama(self, model="gemma", **options):
        answer = {"model": model, "done": True, "message": {}, "prompt_eval_count": 9}
        body = {"model": model, "messages": HELLO, "options": options}
        return self.call("POST", "/api/chat", answer, body)

    def ps(self, tokens):
        loaded = {"model": "gemma:latest", "context_length": tokens}
        return self.call("GET", "/api/ps", {"models": [loaded]})

    def chat(self, model):
        answer = {
            "object": "chat.completion",
            "model": model,
            "choices": [],
            "usage": {"prompt_tokens": 9, "completion_tokens": 1},
        }
        body = {"model": model, "messages": HELLO}
        return self.call("POST", "/v1/chat/completions", answer, body)


def test_a_name_without_a_tag_is_the_latest():
    server = Server()
    server.ps(2048)
    assert server.ollama("gemma") == server.chat("gemma") == (2048, False)
    assert server.ollama("gemma:27b") == (None, False)


def test_num_ctx_holds_for_its_own_request(tmp_path):
    server = Server()
    server.ollama()
    server.ps(2048)
    assert server.ollama(num_ctx=16_000) == server.ps(16_000) == (16_000, False)
    assert server.ollama() == (2048, False)

    server.monitor.save(tmp_path / "run.jsonl")
    assert list(ctxwidget.load(tmp_path / "run.jsonl").to_frame().capacity) == [2048, 16_000, 2048]


def test_a_large_num_ctx_is_a_guess_until_the_server_shows_where_it_cuts():
    server = Server()
    assert server.ollama(num_ctx=100_000) == (100_000, True)
    assert server.ps(50_000) == server.ollama(num_ctx=100_000) == (50_000, False)
    assert server.ollama(num_ctx=80_000) == (50_000, False)
    assert server.ollama(num_ctx=40_000) == (40_000, False)


TRAINED = {"id": "m", "max_context_length": 90_000}
INSTANCE = {"id": "m", "config": {"context_length": 6000}}


@pytest.mark.parametrize(
    ("path", "entry", "tokens"),
    [
        ("/api/v0/models", {**TRAINED, "loaded_context_length": 6000}, 6000),
        ("/api/v0/models", TRAINED, None),
        ("/api/v1/models", {"key": "m", "loaded_instances": [INSTANCE]}, 6000),
        ("/api/v1/models", {**TRAINED, "loaded_instances": []}, None),
        ("/v1/models", TRAINED, 90_000),
        ("/openai/v1/models", {"id": "m", "context_window": 7000}, 7000),
    ],
)
def test_a_list_gives_the_loaded_window_and_not_the_trained_one(path, entry, tokens):
    server = Server()
    server.call("GET", path, {"data": [entry]})
    assert server.chat("m") == (tokens, False)


@pytest.mark.parametrize(
    ("host", "model", "window"),
    [
        ("api.openai.com", "gpt-5.1", (272_000, False)),
        ("api.openai.com", "gpt-5.1-chat-latest", (128_000, True)),
        ("api.openai.com", "gpt-5.6-unheard-of", (922_000, True)),
        ("api.openai.com", "gpt-4o-audio-preview", (128_000, True)),
        ("api.deepseek.com", "deepseek-chat", (131_072, False)),
        ("team.openai.azure.com", "gpt-4o", (128_000, False)),
        ("team.openai.azure.com", "grok-4.3", (1_000_000, True)),
        ("api.x.ai", "grok-4.3", (1_000_000, False)),
    ],
)
def test_a_window_that_a_seller_or_a_variant_may_cut_is_a_guess(host, model, window):
    assert Server(f"https://{host}").chat(model) == window
