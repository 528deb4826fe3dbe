"""Calls beyond a plain chat, made by the real SDKs to a server with set answers."""

import base64
import json
import tracemalloc
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import anthropic
import boto3
import cohere
import httpx
import ollama
import openai
import pytest
from botocore.config import Config
from google import genai
from websockets.sync.client import connect
from websockets.sync.server import serve

import ctxwidget
from ctxwidget import ContextMonitor
from ctxwidget.offline.protocols.bedrock import _encode_event

QUESTION = [{"role": "user", "content": "Name a river."}]
HAIKU, MINI, FLASH = "claude-haiku-4-5", "gpt-4o-mini", "gemini-2.5-flash"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        answer, headers = self.server.answers.pop(0)
        data = json.dumps(answer) if isinstance(answer, dict) else answer
        data = data.encode() if isinstance(data, str) else data
        is_stream = data.startswith((b"data:", b"event:"))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        for name, value in {"content-length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Api(ThreadingHTTPServer):
    """Gives its answers in order, whatever is asked."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.url = [], f"http://127.0.0.1:{self.server_port}"

    def will_give(self, *answers, headers=None):
        self.answers += [(each, headers or {}) for each in answers]

    def openai(self):
        return openai.OpenAI(api_key="dummy", base_url=f"{self.url}/v1", max_retries=0)

    def anthropic(self):
        return anthropic.Anthropic(api_key="dummy", base_url=self.url, max_retries=0)

    def gemini(self):
        return genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": self.url})

    def bedrock(self):
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        config = Config(proxies={}, defaults_mode="legacy")
        return boto3.client(
            "bedrock-runtime", "us-east-1", endpoint_url=self.url, config=config, **keys
        )


@pytest.fixture
def api():
    with Api() as api:
        Thread(target=api.serve_forever, args=(0.01,), daemon=True).start()
        yield api
        api.shutdown()
    assert api.answers == []


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def events(*rows):
    return "".join(f"data: {json.dumps(row)}\n\n" for row in rows)


def bill(monitor):
    """The total, the number of requests, and the kinds of notice."""
    return monitor.billed.total, monitor.billed.requests, [each.kind for each in monitor.notices]


def response(status, prompt=None, output=None, id="resp_a"):
    usage = prompt and {"input_tokens": prompt, "output_tokens": output}
    body = {"id": id, "object": "response", "model": MINI, "output": []}
    return body | {"status": status, "usage": usage}


def stage(name, *details, **more):
    return {"type": f"response.{name}", "response": response(*details, **more)}


def chat(id, prompt, output):
    choice = {"message": {"role": "assistant", "content": "Nile."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": prompt, "completion_tokens": output}
    return {"id": id, "object": "chat.completion", "model": MINI, "choices": [choice]} | {
        "usage": usage
    }


def generated(id, prompt, output, part=None):
    content = {"role": "model", "parts": [part or {"text": "Nile."}]}
    return {
        "responseId": id,
        "modelVersion": FLASH,
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": prompt, "candidatesTokenCount": output},
    }


class TestBackground:
    def test_it_is_a_gap_until_it_is_fetched_and_then_counts_once(self, api, monitor):
        done = response("completed", 4000, 250)
        api.will_give(response("queued"), response("in_progress"), done, done)
        responses = api.openai().responses
        with monitor.watch():
            responses.create(model=MINI, input="Name a river.", background=True)
            responses.retrieve("resp_a")
        assert bill(monitor) == (None, 1, ["no_usage"])
        assert "never fetched" in monitor.notices[0].message
        with monitor.watch():
            responses.retrieve("resp_a")
            monitor.feed(responses.retrieve("resp_a"))
        assert bill(monitor) == (4250, 1, [])
        assert (monitor.context.tokens, monitor.context.state) == (4250, "measured")

    def test_it_is_streamed_later(self, api, monitor):
        api.will_give(response("queued"), events(stage("completed", "completed", 700, 30)))
        responses = api.openai().responses
        with monitor.watch():
            responses.create(model=MINI, input="Name a river.", background=True)
            list(responses.retrieve("resp_a", stream=True, starting_after=3))
        assert bill(monitor) == (730, 1, [])

    def test_an_old_response_that_is_looked_up_is_not_billed(self, api, monitor):
        api.will_give(response("completed", 4000, 250))
        with monitor.watch():
            api.openai().responses.retrieve("resp_a")
        assert bill(monitor) == (None, 0, [])


def test_the_response_that_follows_a_steer_is_billed(monitor):
    def answer(socket):
        socket.recv()
        socket.send(json.dumps(stage("created", "in_progress")))
        socket.recv()
        successor = stage("created", "in_progress", id="resp_b")
        successor["response"]["previous_response_id"] = "resp_a"
        last = stage("completed", "completed", 860, 40, id="resp_b")
        for event in (stage("incomplete", "incomplete", 800, 15), successor, last):
            socket.send(json.dumps(event))

    with serve(answer, "127.0.0.1", 0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"://127.0.0.1:{server.socket.getsockname()[1]}/v1"
        client = openai.OpenAI(api_key="x", base_url=f"http{url}", websocket_base_url=f"ws{url}")
        with monitor.watch(), client.responses.connect() as connection:
            connection.response.create(model=MINI, input="Name a river.")
            connection.recv()
            connection.response.steer(input="In Asia.", previous_response_id="resp_a")
            assert [connection.recv().type for _ in range(3)][-1] == "response.completed"
    assert bill(monitor) == (1715, 2, [])
    assert (monitor.context.tokens, len(monitor.conversations)) == (900, 1)


def test_a_websocket_answer_that_outlasts_the_block_is_a_gap(server, monitor):
    url = server.url.removeprefix("http") + "/v1"
    client = openai.OpenAI(api_key="x", base_url=f"http{url}", websocket_base_url=f"ws{url}")
    with client.responses.connect() as connection:
        with monitor.watch():
            connection.response.create(model=MINI, input="Name a river.")
        assert bill(monitor) == (None, 1, ["no_usage"])


@pytest.mark.parametrize(("path", "kinds"), [("/v1/realtime", ["unread_call"]), ("/ticker", [])])
def test_a_realtime_session_is_noticed(path, kinds, monitor):
    with serve(list, "127.0.0.1", 0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}{path}"
        with monitor.watch(), connect(url, proxy=None) as socket:
            socket.send("{}")
    assert bill(monitor) == (None, 0, kinds)


def test_a_decision_is_billed_and_is_never_context(api, monitor):
    api.will_give({"answers": [], "usage": {"input_tokens": 80, "output_tokens": 2}})
    with monitor.watch():
        asked = {"model": MINI, "input": "The Nile.", "questions": [{"name": "is_river"}]}
        httpx.post(f"{api.url}/v1/decisions", json=asked, trust_env=False)
    assert (bill(monitor), monitor.context.tokens) == ((82, 1, []), None)


def claude_row(name, prompt):
    usage = {"input_tokens": prompt, "output_tokens": 1000}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": HAIKU}
    message |= {"content": [], "stop_reason": "end_turn", "usage": usage}
    return {"custom_id": name, "result": {"type": "succeeded", "message": message}}


CLAUDE_ROWS = [
    claude_row("a", 10_000),
    {"custom_id": "b", "result": {"type": "expired"}},
    claude_row("c", 20_000),
]
OPENAI_ROWS = [
    {"custom_id": name, "response": {"status_code": 200, "body": chat(name, prompt, 1000)}}
    for name, prompt in (("a", 10_000), ("c", 20_000))
]
GEMINI_ROWS = [
    {"key": name, "response": generated(name, prompt, 1000)}
    for name, prompt in (("a", 10_000), ("c", 20_000))
]


class TestBatches:
    def claude_job(self, api, status, **counts):
        job = {"id": "msgbatch_1", "type": "message_batch", "processing_status": status}
        results = f"{api.url}/v1/messages/batches/msgbatch_1/results"
        return job | {"request_counts": counts, "results_url": results}

    def begin_claudes(self, api, monitor):
        api.will_give(self.claude_job(api, "in_progress", processing=3))
        params = {"model": HAIKU, "max_tokens": 1000, "messages": QUESTION}
        with monitor.watch():
            api.anthropic().messages.batches.create(
                requests=[{"custom_id": name, "params": params} for name in "abc"]
            )
        assert "Batch jobs" in monitor.notices[0].message
        assert not monitor.billed.is_complete
        api.will_give(self.claude_job(api, "ended", succeeded=2, expired=1), lines(*CLAUDE_ROWS))

    @pytest.mark.parametrize("routes", [{"watch"}, {"feed"}, {"watch", "feed"}])
    def test_claudes_results_close_the_gap(self, routes, api, monitor):
        self.begin_claudes(api, monitor)
        with (monitor if "watch" in routes else ContextMonitor()).watch():
            for row in api.anthropic().messages.batches.results("msgbatch_1"):
                if "feed" in routes:
                    monitor.feed(row)
        assert bill(monitor) == (32_000, 2, [])
        # Half of $1 and $5 a million.
        assert monitor.billed.cost == pytest.approx(0.02)

    def test_some_of_the_results_leave_the_gap(self, api, monitor):
        self.begin_claudes(api, monitor)
        monitor.feed(next(iter(api.anthropic().messages.batches.results("msgbatch_1"))))
        assert (monitor.billed.total, monitor.billed.is_complete) == (11_000, False)

    def test_openais_file_counts_once_however_often_it_is_downloaded(self, api, monitor):
        job = {"id": "batch_1", "object": "batch", "status": "validating"}
        done = job | {"status": "completed", "output_file_id": "file-9"}
        api.will_give(job, done, lines(*OPENAI_ROWS), lines(*OPENAI_ROWS), done)
        client = api.openai()
        with monitor.watch():
            client.batches.create(
                input_file_id="file-1", endpoint="/v1/chat/completions", completion_window="24h"
            )
            client.batches.retrieve("batch_1")
            assert not monitor.billed.is_complete
            for _ in range(2):
                client.files.content("file-9").read()
            client.batches.retrieve("batch_1")
        assert bill(monitor) == (32_000, 2, [])

    def test_geminis_results_in_the_job_itself(self, api, monitor):
        job = {"name": "batches/j1", "metadata": {"state": "BATCH_STATE_PENDING"}}
        rows = [{"response": row["response"]} for row in GEMINI_ROWS]
        output = {"inlinedResponses": {"inlinedResponses": rows}}
        done = job | {"metadata": {"state": "BATCH_STATE_SUCCEEDED", "output": output}}
        api.will_give(job, done)
        client = api.gemini()
        with monitor.watch():
            client.batches.create(model=FLASH, src=[{"contents": "One."}, {"contents": "Two."}])
            assert not monitor.billed.is_complete
            result = client.batches.get(name="batches/j1")
        (alone := ContextMonitor()).feed(result)
        monitor.feed(result)
        assert bill(monitor) == bill(alone) == (32_000, 2, [])

    @pytest.mark.parametrize(
        ("rows", "cost"), [(CLAUDE_ROWS, 0.02), (OPENAI_ROWS, 0.00285), (GEMINI_ROWS, 0.007)]
    )
    def test_a_file_of_results_loads_at_half_price(self, rows, cost, tmp_path):
        (path := tmp_path / "results.jsonl").write_text(lines(*rows))
        ctxwidget.load(path).save(tmp_path / "saved.json")
        for monitor in (ctxwidget.load(path), ctxwidget.load(tmp_path / "saved.json")):
            assert bill(monitor) == (32_000, 2, [])
            assert monitor.billed.cost == pytest.approx(cost)

    def test_geminis_results_in_a_file(self, api, monitor):
        job = {"name": "batches/j1", "metadata": {"state": "BATCH_STATE_PENDING"}}
        output = {"responsesFile": "files/out1"}
        done = job | {"metadata": {"state": "BATCH_STATE_SUCCEEDED", "output": output}}
        api.will_give(job, done, lines(*GEMINI_ROWS))
        client = api.gemini()
        with monitor.watch():
            client.batches.create(model=FLASH, src="files/in1")
            client.files.download(file=client.batches.get(name="batches/j1").dest.file_name)
        assert bill(monitor) == (32_000, 2, [])

    @pytest.mark.parametrize(
        "row",
        [
            {"recordId": "a", "modelInput": {}, "modelOutput": CLAUDE_ROWS[0]["result"]["message"]},
            {"status": "", "processed_time": "", "request": {}, **GEMINI_ROWS[0]},
        ],
        ids=["Bedrock", "Vertex AI"],
    )
    def test_a_clouds_row_counts_once(self, row, monitor):
        monitor.feed(row)
        monitor.feed(row)
        assert bill(monitor) == (11_000, 1, [])

    @pytest.mark.parametrize("content", ["river,km\nNile,6650\n", lines({"custom_id": "a"})])
    def test_another_file_is_no_batch(self, content, api, monitor):
        api.will_give(content)
        with monitor.watch():
            assert api.openai().files.content("file-2").text == content
        assert bill(monitor) == (None, 0, [])

    def test_a_large_file_that_begins_like_a_row_is_not_kept(self, monitor):
        answer = httpx.Response(200, content=iter([b'{"key": "', *[b"x" * 2**20] * 100]))
        client = httpx.Client(transport=httpx.MockTransport(lambda _: answer))
        with monitor.watch(), client.stream("GET", "http://127.0.0.1/v1/files/f/content") as file:
            tracemalloc.start()
            size = sum(map(len, file.iter_raw()))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert (size // 2**20, bill(monitor)) == (100, (None, 0, []))
        assert peak < 50 * 2**20


class TestAutomaticFunctionCalls:
    """Gemini's SDK makes three requests, of 110, 160 and 205 tokens."""

    def ask(self, api, method, *, is_chat=False):
        def length(river: str) -> int:
            return 6650

        call = {"functionCall": {"name": "length", "args": {"river": "Nile"}}}
        answers = generated("a", 100, 10, call), generated("b", 150, 10, call)
        answers += (generated("c", 200, 5),)
        api.will_give(*(map(events, answers) if "stream" in method else answers))
        self.client, config = api.gemini(), {"tools": [length]}
        if is_chat:
            return getattr(self.client.chats.create(model=FLASH, config=config), method)("Nile?")
        return getattr(self.client.models, method)(model=FLASH, contents="Nile?", config=config)

    @pytest.mark.parametrize("method", ["generate_content", "send_message"])
    def test_watching_counts_them_all(self, method, api, monitor):
        with monitor.watch():
            monitor.feed(self.ask(api, method, is_chat=method == "send_message"))
        assert bill(monitor) == (475, 3, [])

    @pytest.mark.parametrize("method", ["generate_content_stream", "send_message_stream"])
    def test_so_does_tracking_a_stream(self, method, api, monitor):
        list(monitor.track(self.ask(api, method, is_chat=method == "send_message_stream")))
        assert bill(monitor) == (475, 3, [])

    @pytest.mark.parametrize("by_alias", [False, True])
    def test_the_last_response_alone_is_a_gap(self, by_alias, api, monitor, tmp_path):
        monitor.feed(last := self.ask(api, "generate_content"))
        (log := tmp_path / "log.jsonl").write_text(last.model_dump_json(by_alias=by_alias))
        for each in (monitor, ctxwidget.load(log)):
            assert (bill(each), each.context.tokens) == ((205, 1, ["no_usage"]), 205)
            assert "called functions itself" in each.notices[0].message


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("stream", [False, True])
def test_a_text_completion(stream, api, monitor):
    head = {"id": "cmpl-1", "object": "text_completion", "model": "base-7b"}
    end = head | {"choices": [{"text": "le.", "finish_reason": "stop"}]}
    usage = {"usage": {"prompt_tokens": 90, "completion_tokens": 4}}
    chunks = events(head | {"choices": [{"text": "Ni"}]}, end, head | {"choices": []} | usage)
    api.will_give(chunks if stream else end | usage)
    with monitor.watch():
        answer = api.openai().completions.create(model="base-7b", prompt="A river:", stream=stream)
        for each in answer if stream else [answer]:
            monitor.feed(each)
    assert (bill(monitor), monitor.context.tokens) == ((94, 1, []), 94)


EMBEDDINGS = {
    "openai": (
        lambda api: api.openai().embeddings.create(model="text-embedding-3-small", input="Nile"),
        {"object": "list", "data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 5000}},
    ),
    "ollama": (
        lambda api: ollama.Client(host=api.url).embed(model="nomic-embed-text", input="Nile"),
        {"model": "nomic-embed-text", "embeddings": [[0.5]], "prompt_eval_count": 5000},
    ),
    "cohere": (
        lambda api: cohere.ClientV2(api_key="dummy", base_url=api.url).embed(
            model="embed-v4.0", texts=["Nile"], input_type="search_query"
        ),
        {
            "id": "e1",
            "embeddings": {"float": [[0.5]]},
            "meta": {"billed_units": {"input_tokens": 5000}},
        },
    ),
}


@pytest.mark.parametrize("maker", EMBEDDINGS)
def test_an_embedding_is_billed_and_is_never_context(maker, api, monitor):
    embed, answer = EMBEDDINGS[maker]
    api.will_give(answer, chat("c1", 300, 20), answer | {"id": "e2"})
    with monitor.watch():
        monitor.feed(embed(api))
        assert monitor.context.tokens is None
        api.openai().chat.completions.create(model=MINI, messages=QUESTION)
        embed(api)
    assert bill(monitor) == (10_320, 3, [])
    assert (monitor.context.tokens, monitor.turn.total) == (320, 320)


def test_an_embedding_under_the_agents_label_leaves_its_reading(api, monitor):
    embed, answer = EMBEDDINGS["openai"]
    api.will_give(chat("c1", 300, 20), answer)
    with monitor.watch(), monitor.conversation("agent"):
        api.openai().chat.completions.create(model=MINI, messages=QUESTION)
        embed(api)
    assert (monitor.context.tokens, monitor.context.state) == (320, "measured")
    assert (monitor.turn.total, monitor.billed.total) == (320, 5320)


@pytest.mark.parametrize("stream", [False, True])
def test_cohere_charges_for_less_than_the_model_read(stream, api):
    usage = {
        "tokens": {"input_tokens": 1200, "output_tokens": 60},
        "billed_units": {"input_tokens": 1000, "output_tokens": 50},
    }
    end = {"finish_reason": "COMPLETE", "usage": usage}
    chunks = events({"type": "message-start", "id": "k1"}, {"type": "message-end", "delta": end})
    api.will_give(chunks if stream else end | {"id": "k1", "message": {"role": "assistant"}})
    client = cohere.ClientV2(api_key="dummy", base_url=api.url)
    monitor = ContextMonitor(prices={"command-x": {"input": 2, "output": 10}})
    with monitor.watch():
        answer = (client.chat_stream if stream else client.chat)(
            model="command-x", messages=QUESTION
        )
        for each in answer if stream else [answer]:
            monitor.feed(each)
    assert (bill(monitor), monitor.context.tokens) == ((1260, 1, []), 1260)
    assert monitor.billed.cost == pytest.approx(0.0025)


class TestInvokeModel:
    def invoke(self, api, monitor, model):
        with monitor.watch():
            answer = api.bedrock().invoke_model(modelId=model, body=json.dumps({"prompt": "Hi"}))
            answer["body"].read()

    def test_counts_in_the_body(self, api, monitor):
        counts = {"prompt_token_count": 410, "generation_token_count": 7}
        api.will_give({"generation": "Nile.", "stop_reason": "stop", **counts})
        self.invoke(api, monitor, "meta.llama3-8b-instruct-v1:0")
        assert (bill(monitor), monitor.context.tokens) == ((417, 1, []), 417)

    @pytest.mark.parametrize(("tier", "has_price"), [("default", True), ("reserved", False)])
    def test_counts_and_tier_in_the_headers(self, tier, has_price, api, monitor):
        stated = {"input-token-count": 410, "output-token-count": 7, "service-tier": tier}
        headers = {f"X-Amzn-Bedrock-{name}": value for name, value in stated.items()}
        api.will_give({"outputs": [{"text": "Nile.", "stop_reason": "stop"}]}, headers=headers)
        self.invoke(api, monitor, "mistral.mistral-7b-instruct-v0:2")
        assert bill(monitor) == (417, 1, [])
        assert (monitor.billed.cost is not None) == has_price

    @pytest.mark.parametrize("routes", [{"watch"}, {"track"}, {"watch", "track"}])
    @pytest.mark.parametrize(
        "chunks",
        [
            [
                {"generation": "Ni", "prompt_token_count": 410, "generation_token_count": 1},
                {"generation": "le.", "generation_token_count": 7, "stop_reason": "stop"},
            ],
            [{"outputs": [{"text": "Ni"}]}, {"outputs": [{"text": "le.", "stop_reason": "stop"}]}],
            [
                {"messageStart": {"role": "assistant"}},
                {"messageStop": {"stopReason": "end_turn"}},
                {"metadata": {"usage": {"inputTokens": 410, "outputTokens": 7}}},
            ],
        ],
        ids=["Llama", "Mistral", "Nova"],
    )
    def test_a_stream(self, chunks, routes, api, monitor):
        counts = {"inputTokenCount": 410, "outputTokenCount": 7}
        chunks = [*chunks[:-1], chunks[-1] | {"amazon-bedrock-invocationMetrics": counts}]
        encoded = [base64.b64encode(json.dumps(each).encode()).decode() for each in chunks]
        api.will_give(b"".join(_encode_event("chunk", {"bytes": each}) for each in encoded))
        with (monitor if "watch" in routes else ContextMonitor()).watch():
            stream = api.bedrock().invoke_model_with_response_stream(
                modelId="maker.model-v1", body=json.dumps({"prompt": "Hi"})
            )["body"]
            list(monitor.track(stream) if "track" in routes else stream)
        assert (bill(monitor), monitor.context.tokens) == ((417, 1, []), 417)

    def test_no_counts_anywhere(self, api, monitor):
        api.will_give({"outputs": [{"text": "Nile."}]})
        self.invoke(api, monitor, "mistral.mistral-7b-instruct-v0:2")
        assert bill(monitor) == (None, 1, ["no_usage"])


def test_another_makers_model_on_vertex(api, monitor):
    api.will_give(chat("c1", 300, 20))
    path = "/v1/projects/p/locations/l/publishers/mistralai/models/mistral-small:rawPredict"
    with monitor.watch():
        httpx.post(api.url + path, json={"messages": QUESTION}, trust_env=False)
    assert bill(monitor) == (320, 1, [])


@pytest.mark.parametrize(
    ("path", "request_body", "kinds"),
    [
        ("/v1/audio/transcriptions", {}, ["unread_call"]),
        ("/v1/threads/thread_1/runs", {"assistant_id": "a"}, ["unread_call"]),
        ("/v2/rerank", {"model": "rerank-v3.5", "query": "Nile"}, ["unread_call"]),
        ("/generate", {"text": "Nile", "sampling_params": {}}, ["unread_call"]),
        ("/generate", {"report": "monthly"}, []),
        ("/v1/batches", {"parcels": [1, 2]}, []),
        ("/v1/chat", {"message": "Lunch?"}, []),
        ("/tasks/completions", {"task": 7}, []),
        ("/loans/decisions", {"applicant": 7}, []),
        ("/functions/resize/invoke", {"width": 7}, []),
        ("/v1/embeddings", {"page": 7}, []),
    ],
)
def test_only_a_models_call_is_noticed(path, request_body, kinds, api, monitor):
    api.will_give({"id": "x1", "status": "queued"})
    with monitor.watch():
        httpx.post(api.url + path, json=request_body, trust_env=False)
    assert bill(monitor) == (None, 0, kinds)
