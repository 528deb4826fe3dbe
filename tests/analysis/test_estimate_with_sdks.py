"""The very keywords that each real SDK is called with are estimated first."""

import inspect
import json
from functools import partial

import anthropic
import cohere
import ollama
import openai
import pytest
from google import genai
from google.genai import types
from sdk_runs import BEDROCK_CLAUDE, CLAUDE, GEMINI, GPT, bedrock_client, read_file

from ctxwidget import ContextMonitor
from ctxwidget.offline import Reply, ToolCall

pytestmark = pytest.mark.slow

TASK, SYSTEM = "Read all the files.", "You are a careful engineer. " * 60
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOL = {"name": "read_file", "description": "Read a file."}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def reads(request):
    return Reply("Let me look.", [ToolCall("read_file", {"path": "a.py"})])


def file(step):
    return f"File {step} says that the window fills with each request of an agent. " * 50


# Each gives the call, and its keywords. It is sent the response and the tool's result.


def with_anthropic(url):
    client = anthropic.Anthropic(base_url=url, api_key="dummy")
    messages = [{"role": "user", "content": TASK}]
    request = {"model": CLAUDE, "max_tokens": 77, "system": SYSTEM, "messages": messages}
    request |= {"tools": [TOOL | {"input_schema": SCHEMA}], "thinking": anthropic.omit}
    while True:
        reply, text = yield client.messages.create, request | {"timeout": anthropic.NOT_GIVEN}
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": text}
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [result]})


def with_chat(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy")
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": TASK}]
    tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    request = {"model": GPT, "messages": messages, "tools": tools, "max_tokens": openai.omit}
    while True:
        reply, text = yield client.chat.completions.create, request | {"max_completion_tokens": 77}
        message = reply.choices[0].message
        messages.append(message)
        messages.append({"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": text})


def with_responses(url, is_chained=False):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy")
    request = {"model": GPT, "instructions": SYSTEM, "max_output_tokens": 77}
    request["tools"] = [{"type": "function", **TOOL, "parameters": SCHEMA}]
    request["input"] = TASK if is_chained else [{"role": "user", "content": TASK}]
    while True:
        reply, text = yield client.responses.create, request
        result = {"type": "function_call_output", "call_id": reply.output[-1].call_id}
        if is_chained:
            request |= {"previous_response_id": reply.id, "input": [result | {"output": text}]}
        else:
            request["input"] += [*reply.output, result | {"output": text}]


def with_gemini(url, picture=False):
    client = genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": url})
    config = types.GenerateContentConfig(
        system_instruction=SYSTEM,
        max_output_tokens=77,
        tools=[read_file],
        automatic_function_calling={"disable": True},
    )
    contents = [TASK, *[types.Part.from_bytes(data=PNG, mime_type="image/png")] * picture]
    request = {"model": GEMINI, "contents": contents, "config": config}
    while True:
        reply, text = yield client.models.generate_content, request
        result = types.Part.from_function_response(name="read_file", response={"text": text})
        contents += [reply.candidates[0].content, result]


def with_converse(url, picture=False):
    image = {"image": {"format": "png", "source": {"bytes": PNG}}}
    messages = [{"role": "user", "content": [{"text": TASK}, *[image] * picture]}]
    request = {"modelId": BEDROCK_CLAUDE, "system": [{"text": SYSTEM}], "messages": messages}
    request["toolConfig"] = {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]}
    request["inferenceConfig"] = {"maxTokens": 77}
    client = bedrock_client(url)
    while True:
        reply, text = yield client.converse, request
        message = reply["output"]["message"]
        result = {"toolUseId": message["content"][-1]["toolUse"]["toolUseId"]}
        result["content"] = [{"text": text}]
        messages += [message, {"role": "user", "content": [{"toolResult": result}]}]


def with_invoke(url):
    client, messages = bedrock_client(url), [{"role": "user", "content": TASK}]
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 77, "system": SYSTEM}
    while True:
        data = json.dumps(body | {"messages": messages}).encode()
        reply, text = yield client.invoke_model, {"modelId": BEDROCK_CLAUDE, "body": data}
        content = json.load(reply["body"])["content"]
        result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": text}
        messages.append({"role": "assistant", "content": content})
        messages.append({"role": "user", "content": [result]})


def with_ollama(url, picture=False):
    task = ollama.Message(role="user", content=TASK, images=[ollama.Image(value=PNG)] * picture)
    messages = [{"role": "system", "content": SYSTEM}, task]
    request = {"model": "llama3.2", "messages": messages, "tools": [read_file]}
    request["options"] = ollama.Options(num_ctx=16_000, num_predict=77)
    client = ollama.Client(host=url)
    while True:
        reply, text = yield client.chat, request
        messages += [reply.message, {"role": "tool", "tool_name": "read_file", "content": text}]


AGENTS = {
    "anthropic": with_anthropic,
    "chat": with_chat,
    "responses": with_responses,
    "responses, chained": partial(with_responses, is_chained=True),
    "gemini": with_gemini,
    "gemini, with a picture": partial(with_gemini, picture=True),
    "converse": with_converse,
    "converse, with a picture": partial(with_converse, picture=True),
    "invoke": with_invoke,
    "ollama": with_ollama,
    "ollama, with a picture": partial(with_ollama, picture=True),
}


@pytest.mark.parametrize("name", AGENTS)
def test_later_requests_are_close_to_the_servers_count(name, serve):
    server, monitor, estimates = serve(reads), ContextMonitor(16_000), []
    agent = AGENTS[name](server.url)
    send, request = next(agent)
    with monitor.watch():
        for step in range(6):
            estimates.append(monitor.estimate(**request))
            send, request = agent.send((send(**request), file(step)))

    assert estimates[0].unsized == (("image",) if "picture" in name else ())
    for estimate, before, served in zip(
        estimates[1:], server.served, server.served[1:], strict=False
    ):
        assert (estimate.fits, estimate.output) == (True, 77)
        assert before.prompt <= estimate.measured
        assert served.prompt <= estimate.high
    assert estimates[-1].tokens == pytest.approx(server.served[-1].prompt, rel=0.015)
    assert monitor.notices == ()


def test_a_loop_that_compacts_on_it_never_overflows(serve):
    server, monitor = serve(reads, window=6000), ContextMonitor(6000)
    agent = with_anthropic(server.url)
    send, request = next(agent)
    with monitor.watch():
        for step, files in enumerate([1, 1, 4, 1, 1, 1, 1, 3, 4, 1]):
            while monitor.estimate(**request).fits is False:
                assert len(request["messages"]) > 3
                del request["messages"][1:3]
            send, request = agent.send((send(**request), file(step) * files))

    assert 5000 < max(each.prompt for each in server.served) <= 6000 - 77


def test_a_refusal_that_states_the_size_is_a_measurement(serve):
    server, monitor = serve(reads, window=3000), ContextMonitor()
    agent = with_anthropic(server.url)
    send, request = next(agent)
    with monitor.watch():
        send, request = agent.send((send(**request), "x" * 20_000))
        with pytest.raises(anthropic.BadRequestError) as refusal:
            send(**request)

    estimate = monitor.estimate(**request)

    assert f"{estimate.tokens} tokens" in str(refusal.value)
    assert (estimate.high, estimate.capacity, estimate.fits) == (estimate.tokens, 3000, False)


def test_a_chain_is_estimated_alike_whatever_was_estimated_before(serve):
    def last_estimate(*, estimates):
        agent, monitor = with_responses(serve(reads).url, is_chained=True), ContextMonitor()
        send, request = next(agent)
        with monitor.watch():
            for step in range(4):
                if estimates:
                    monitor.estimate(**request)
                send, request = agent.send((send(**request), file(step)))
        return monitor.estimate(**request)

    assert last_estimate(estimates=True) == last_estimate(estimates=False)


@pytest.mark.parametrize(
    "request_",
    [
        {"message": "Hi.", "preamble": SYSTEM, "max_tokens": 77},
        {"messages": [cohere.UserChatMessageV2(content=SYSTEM)], "max_tokens": 77, "tools": ...},
        {"messages": [], "documents": [cohere.Document(data={"text": SYSTEM})], "max_tokens": 77},
        {"prompt": SYSTEM, "max_tokens": 77},
        {"prompt": "Hi.", "system": SYSTEM, "options": {"num_predict": 77}},
        {"input": SYSTEM, "generation_config": {"max_output_tokens": 77}},
        {"messages": [], "extra_body": {"system": SYSTEM, "max_tokens": 77}},
    ],
)  # fmt: skip
def test_other_calls_have_their_text_and_their_limit_read(request_):
    estimate = ContextMonitor().estimate(model="any", **request_)

    # The text is 300 words and 60 full stops.
    assert estimate.tokens == pytest.approx(370, rel=0.25)
    assert (estimate.output, estimate.unsized) == (77, ())


@pytest.mark.parametrize(
    "body",
    [
        {"prompt": "Hi.", "max_gen_len": 77},
        {"inputText": "Hi.", "textGenerationConfig": {"maxTokenCount": 77}},
    ],
)
def test_each_maker_on_bedrock_has_its_limit_read(body):
    assert ContextMonitor().estimate(modelId="any", body=json.dumps(body)).output == 77


def test_a_schema_may_be_a_type():
    def estimate(schema):
        return ContextMonitor().estimate(contents="Hi.", config={"response_schema": schema})

    assert 20 < estimate(list[ollama.Image]).tokens < 200
    assert estimate(types.Modality).unsized == ("response_schema=",)


def test_no_keyword_of_an_sdk_is_taken_for_a_misspelling():
    calls = (
        anthropic.resources.beta.Messages.create,
        anthropic.resources.Messages.stream,
        openai.resources.chat.Completions.create,
        openai.resources.Completions.create,
        openai.OpenAI(base_url="http://127.0.0.1:9", api_key="dummy").responses.parse,
        ollama.Client.chat,
        ollama.Client.generate,
        cohere.ClientV2.chat,
        cohere.Client.chat,
    )
    names = {name for call in calls for name in inspect.signature(call).parameters}
    names |= {*types.GenerateContentConfig.model_fields}
    refused = []
    for name in sorted(names):
        try:
            ContextMonitor().estimate(**{name: 1} | {"messages": []})
        except TypeError as error:
            refused += [name] * ("did you mean" in str(error))

    assert len(names) > 100
    assert refused == []
