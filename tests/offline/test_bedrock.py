import json

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import EventStreamError

from ctxwidget.offline import Reply

MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
HELLO = {"modelId": MODEL, "messages": [{"role": "user", "content": [{"text": "Hello."}]}]}
INVOKE = {
    "modelId": MODEL,
    "body": json.dumps({"messages": [{"role": "user", "content": "Hello."}]}),
}
CACHE_POINT = {"cachePoint": {"type": "default"}}


def connect(server):
    return boto3.client(
        "bedrock-runtime",
        endpoint_url=server.url,
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=Config(retries={"total_max_attempts": 1}, defaults_mode="legacy"),
    )


def counts(usage):
    names = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens")
    return tuple(usage[name] for name in names)


def opening(task):
    spec = {
        "name": task.tool,
        "description": task.description,
        "inputSchema": {"json": task.schema},
    }
    return {
        "modelId": MODEL,
        "system": [{"text": task.system}, CACHE_POINT],
        "toolConfig": {"tools": [{"toolSpec": spec}]},
        "messages": [{"role": "user", "content": [{"text": task.question}]}],
    }


def test_a_tool_loop_caches_up_to_its_cache_point(serve, task):
    server = serve(task.script)
    client, request = connect(server), opening(task)
    first = client.converse(**request)
    use = first["output"]["message"]["content"][1]["toolUse"]
    result = {"toolUseId": use["toolUseId"], "content": [{"text": task.result}]}
    request["messages"] += [
        first["output"]["message"],
        {"role": "user", "content": [{"toolResult": result}]},
    ]
    second = client.converse(**request)

    assert (use["name"], use["input"]) == ("read_file", {"path": "a.py"})
    assert (first["stopReason"], second["stopReason"]) == ("tool_use", "end_turn")
    assert [counts(first["usage"]), counts(second["usage"])] == [(4, 0, 35, 9), (113, 35, 0, 5)]
    assert server.served[0].model == MODEL


def test_a_stream_has_its_usage_after_the_stop(serve, task):
    events = list(connect(serve(task.script)).converse_stream(**opening(task))["stream"])
    deltas = [each["contentBlockDelta"]["delta"] for each in events if "contentBlockDelta" in each]
    assert deltas == [
        {"text": "Let"},
        {"text": " me"},
        {"text": " look."},
        {"toolUse": {"input": '{"path":"a.py"}'}},
    ]
    assert events[-2] == {"messageStop": {"stopReason": "tool_use"}}
    assert counts(events[-1]["metadata"]["usage"]) == (4, 0, 35, 9)


def test_invoke_answers_in_anthropics_json(serve, task):
    message = json.load(connect(serve(task.script)).invoke_model(**INVOKE)["body"])
    assert message["content"][1]["input"] == {"path": "a.py"}
    assert (message["usage"]["input_tokens"], message["usage"]["output_tokens"]) == (2, 9)


def test_an_invoke_stream_wraps_anthropics_events(serve, task):
    stream = connect(serve(task.script)).invoke_model_with_response_stream(**INVOKE)["body"]
    events = [json.loads(event["chunk"]["bytes"]) for event in stream]
    assert events[0]["message"]["usage"]["input_tokens"] == 2
    assert events[-2]["usage"] == {"output_tokens": 9}


def test_a_prompt_over_the_window_is_refused(serve):
    client = connect(serve(window=1))
    with pytest.raises(client.exceptions.ValidationException, match="Input is too long"):
        client.converse(**HELLO)
    with pytest.raises(client.exceptions.ValidationException, match="2 tokens > 1 maximum"):
        client.invoke_model(**INVOKE)


def test_an_error_ends_a_stream(serve):
    client = connect(serve([Reply("Hi.", breaks="error")]))
    with pytest.raises(EventStreamError, match="simulated failure"):
        list(client.converse_stream(**HELLO)["stream"])
    with pytest.raises(EventStreamError, match="simulated failure"):
        list(client.invoke_model_with_response_stream(**INVOKE)["body"])
