import asyncio

import pytest
from google import genai
from google.genai import errors

from ctxwidget.offline import Reply

MODEL = "gemini-2.5-flash"


def connect(server):
    return genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": server.url})


def counts(response):
    usage = response.usage_metadata
    return usage.prompt_token_count, usage.cached_content_token_count, usage.candidates_token_count


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_tool_loop_reads_its_previous_prompt_from_the_cache(serve, task, is_streamed):
    client = connect(serve(task.script))
    function = {
        "name": task.tool,
        "description": task.description,
        "parameters_json_schema": task.schema,
    }
    config = {"system_instruction": task.system, "tools": [{"function_declarations": [function]}]}
    chat = client.chats.create(model=MODEL, config=config)

    def send(message):
        return [*chat.send_message_stream(message)] if is_streamed else [chat.send_message(message)]

    first = send(task.question)
    second = send(
        genai.types.Part.from_function_response(name=task.tool, response={"r": task.result})
    )

    [call] = (call for chunk in first for call in chunk.function_calls or ())
    assert (call.name, call.args) == ("read_file", {"path": "a.py"})
    assert "".join(chunk.text for chunk in second) == "It prints a word."
    # The result is an object here, and `{"r":""}` adds 2 tokens. A count of 0 is left out.
    assert [counts(first[-1]), counts(second[-1])] == [(39, None, 9), (150, 39, 5)]


def test_early_chunks_of_an_async_stream_have_only_the_prompt(serve):
    async def main():
        async with connect(serve([Reply("Hi there.")])).aio as client:
            stream = await client.models.generate_content_stream(model=MODEL, contents="Hello.")
            return [counts(chunk) async for chunk in stream]

    assert asyncio.run(main()) == [(2, None, None), (2, None, None), (2, None, 3)]


def test_counting_tokens_is_no_request(serve):
    server = serve()
    with connect(server) as client:
        assert client.models.count_tokens(model=MODEL, contents="Hello.").total_tokens == 2
    assert server.served == []


def test_a_prompt_over_the_window_is_refused(serve):
    refused = pytest.raises(errors.ClientError, match=r"count \(2\) exceeds .* allowed \(1\)")
    with connect(serve(window=1)) as client, refused:
        client.models.generate_content(model=MODEL, contents="Hello.")


def test_an_error_ends_a_stream(serve):
    failed = pytest.raises(errors.ServerError, match="simulated failure")
    with connect(serve([Reply("Hi.", breaks="error")])) as client, failed:
        list(client.models.generate_content_stream(model=MODEL, contents="Hello."))
