import openai
import pytest
from openai.types.responses import Response
from websockets import ConnectionClosedError

from ctxwidget.offline import Reply

HELLO = {"model": "gpt-5", "input": "Hello."}


def connect(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="dummy", max_retries=0).responses


def counts(response):
    usage = response.usage
    return usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens


def settings(task):
    tool = {"name": task.tool, "description": task.description, "parameters": task.schema}
    return {"model": "gpt-5", "instructions": task.system, "tools": [{"type": "function", **tool}]}


def result_of(response, task):
    call_id = response.output[1].call_id
    return {"type": "function_call_output", "call_id": call_id, "output": task.result}


@pytest.fixture(params=["plain", "streamed", "websocket"])
def send(request, serve, task):
    responses = connect(serve(task.script))

    def through_helper(**options):
        with responses.stream(**options) as stream:
            return stream.get_final_response()

    def over_websocket(**options):
        connection.response.create(**options)
        return next(event for event in connection if event.type == "response.completed").response

    if request.param == "websocket":
        with responses.connect() as connection:
            yield over_websocket
    else:
        yield responses.create if request.param == "plain" else through_helper


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_tool_loop_counts_its_whole_history(send, task, is_linked):
    first = send(**settings(task), input=task.question)
    items = [result_of(first, task)]
    if is_linked:
        second = send(**settings(task), input=items, previous_response_id=first.id)
    else:
        said = [item.to_dict() for item in first.output]
        question = {"role": "user", "content": task.question}
        second = send(**settings(task), input=[question, *said, *items])
    assert (first.output[1].name, first.output[1].arguments) == ("read_file", '{"path":"a.py"}')
    assert second.output_text == "It prints a word."
    assert [counts(first), counts(second)] == [(39, 0, 9), (148, 39, 5)]


def test_a_body_has_every_field_that_the_sdk_requires(serve, task):
    raw = connect(serve(task.script)).with_raw_response.create(**HELLO)
    assert Response.model_validate(raw.http_response.json()).status == "completed"


def test_compaction_keeps_the_prompts_and_summarises_the_rest(serve, task):
    responses = connect(serve(task.script))
    first = responses.create(**settings(task), input=task.question)
    compacted = responses.compact(
        model="gpt-5", previous_response_id=first.id, input=[result_of(first, task)]
    )
    assert [item.type for item in compacted.output] == ["message", "compaction"]
    # Question 4, reply 9 and result 100; the summary has 40 bytes.
    assert (compacted.object, counts(compacted)) == ("response.compaction", (113, 0, 10))
    after = responses.create(**settings(task), input=[item.to_dict() for item in compacted.output])
    assert after.usage.input_tokens == 49


def test_counting_tokens_is_no_request(serve):
    server = serve()
    assert connect(server).input_tokens.count(**HELLO).input_tokens == 2
    assert server.served == []


def test_an_unknown_previous_response_is_refused(serve):
    with pytest.raises(openai.BadRequestError, match="'resp_1' not found"):
        connect(serve()).create(**HELLO, previous_response_id="resp_1")


def test_a_broken_stream_fails_without_usage(serve):
    *_, last = connect(serve([Reply("Hi.", breaks="error")])).create(**HELLO, stream=True)
    assert (last.type, last.response.usage) == ("response.failed", None)


def test_a_websocket_reports_a_refusal_and_goes_on(serve):
    with connect(serve(window=1)).connect() as connection:
        connection.response.create(**HELLO)
        refusal = connection.recv()
        connection.response.create(model="gpt-5", input="Hi.")
        assert connection.recv().type == "response.created"
        # A client that closes with events unread waits ten seconds for the server.
        while connection.recv().type != "response.completed":
            pass
    assert (refusal.type, refusal.error.code) == ("error", "context_length_exceeded")


def test_a_websocket_can_be_dropped(serve):
    with connect(serve([Reply("Hi.", breaks="drop")])).connect() as connection:
        connection.response.create(**HELLO)
        with pytest.raises(ConnectionClosedError):
            list(connection)
