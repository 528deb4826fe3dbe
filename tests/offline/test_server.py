"""What does not depend on a provider: scripts, bad input and the server's life."""

import json
from contextlib import closing
from http.client import HTTPConnection, RemoteDisconnected
from typing import Annotated, Literal

import pydantic
import pytest

from ctxwidget.offline import OfflineServer, Reply, ToolCall

HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}


def connect(server):
    return closing(HTTPConnection(server.url.removeprefix("http://")))


def exchange(connection, body=HELLO, path="/v1/messages"):
    connection.request("POST", path, body if isinstance(body, str) else json.dumps(body))
    response = connection.getresponse()
    return response.status, json.load(response)


def post(server, *args):
    with connect(server) as connection:
        return exchange(connection, *args)


def conversation(*roles):
    messages = [{"role": role, "content": f"{role} {n}"} for n, role in enumerate(roles)]
    return {"model": "m", "messages": messages}


def test_a_function_sees_the_request_in_neutral_terms(serve):
    seen = []
    server = serve(lambda request: seen.append(request) or Reply("Hi."))
    body = conversation("system", "user", "assistant", "user", "assistant", "tool")
    body["tools"] = [{"type": "function", "function": {"name": "look"}}]
    post(server, body, "/v1/chat/completions")

    [request] = seen
    assert (request.protocol, request.model, request.system) == ("openai-chat", "m", "system 0")
    assert (request.prompt, request.step, list(request.tools)) == ("user 3", 1, ["look"])
    assert (request.messages[-1].role, request.messages[-1].text) == ("tool", "tool 5")


@pytest.mark.parametrize(
    ("roles", "text"),
    [
        (["user", "assistant", "tool"], "Second."),
        (["user", "assistant", "user"], "First."),
        (["user", *["assistant", "tool"] * 2], "This is a simulated answer. The task is done."),
    ],
)
def test_a_sequence_starts_again_at_each_prompt(serve, roles, text):
    server = serve([Reply("First."), Reply("Second.")])
    _, body = post(server, conversation(*roles), "/v1/chat/completions")
    assert body["choices"][0]["message"]["content"] == text


def test_a_token_is_four_bytes(serve):
    server = serve([Reply("上下文窗口")])
    post(server)
    assert (server.served[0].input, server.served[0].output) == (2, 4)


def test_default_arguments_satisfy_the_schema(serve):
    class Node(pydantic.BaseModel):
        name: Annotated[str, pydantic.Field(min_length=10)]
        parent: "Node | None"

    class Arguments(pydantic.BaseModel):
        model_config = pydantic.ConfigDict(strict=True)
        nodes: Annotated[list[Node], pydantic.Field(min_length=2)]
        unit: Literal["cm", "in"]
        code: Annotated[str, pydantic.Field(max_length=2)]
        count: Annotated[int, pydantic.Field(gt=5)]
        share: Annotated[float, pydantic.Field(gt=0, lt=1)]
        point: tuple[int, bool]

    tool = {"name": "plot", "input_schema": Arguments.model_json_schema()}
    _, body = post(serve(), HELLO | {"tools": [tool]})
    assert Arguments.model_validate_json(json.dumps(body["content"][1]["input"])).unit == "cm"


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        {},
        HELLO | {"messages": [3]},
        HELLO | {"system": [{"type": "text", "text": 3}]},
    ],
)
def test_a_malformed_request_is_refused_and_the_connection_lives(serve, body):
    with connect(serve()) as connection:
        status, refusal = exchange(connection, body)
        assert (status, refusal["error"]["type"]) == (400, "invalid_request_error")
        assert exchange(connection)[0] == 200


def test_an_unknown_path_is_named(serve):
    status, body = post(serve(), HELLO, "/v1/embeddings")
    assert status == 404
    assert "POST /v1/embeddings" in body["error"]["message"]


@pytest.mark.parametrize(
    ("script", "cause"), [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: "Hi.", "got str")]
)
def test_a_faulty_script_is_reported_to_the_client(serve, script, cause):
    status, body = post(serve(script))
    assert status == 400
    assert cause in body["error"]["message"]


def test_a_response_that_is_not_streamed_breaks_too(serve):
    assert post(serve([Reply(breaks="error")]))[0] == 500
    with pytest.raises(RemoteDisconnected):
        post(serve([Reply(breaks="drop")]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OfflineServer(["Hi."]), "sequence of Reply"),
        (lambda: OfflineServer(delay=-1), "delay"),
        (lambda: OfflineServer(window=0), "window"),
        (lambda: Reply([ToolCall("look")]), "text must be a string"),
        (lambda: Reply(usage={"input_tokens": 1}), "no count 'input_tokens'"),
        (lambda: Reply(usage={"input": -1}), "whole number"),
        (lambda: Reply(status=302), "status"),
        (lambda: Reply(breaks=True), "breaks"),
        (lambda: Reply(tool_calls=["look"]), "ToolCall"),
        (lambda: ToolCall("look", {"at": {1}}), "not JSON serializable"),
    ],
)
def test_a_mistake_fails_where_it_is_made(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_a_delay_holds_a_stream_back_until_the_server_closes(serve, capfd):
    server = serve(delay=3600)
    with connect(server) as connection:
        connection.request("POST", "/v1/messages", json.dumps(HELLO | {"stream": True}))
        response = connection.getresponse()
        assert response.readline() == b"event: message_start\n"
        server.close()
        assert b"content_block_start" not in b"".join(iter(response.fp.readline, b""))
    assert capfd.readouterr().err == ""


def test_closing_ends_kept_alive_connections(serve):
    server = serve()
    with connect(server) as connection:
        exchange(connection)
        server.close()
        with pytest.raises(ConnectionError):
            exchange(connection)
    assert len(server.served) == 1


def test_the_repr_is_the_same_on_every_port(serve):
    assert repr(serve()) == "<OfflineServer: a simulated model on loopback>"
