import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from ctxwidget.offline import Reply

HELLO = {"model": "gpt-5", "messages": [{"role": "user", "content": "Hello."}]}


def connect(server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="dummy", max_retries=0)
    return client.chat.completions


def counts(completion):
    usage = completion.usage
    return usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_tool_loop_reads_its_previous_prompt_from_the_cache(serve, task, is_streamed):
    completions = connect(serve(task.script))
    function = {"name": task.tool, "description": task.description, "parameters": task.schema}
    messages = [
        {"role": "system", "content": task.system},
        {"role": "user", "content": task.question},
    ]

    def send():
        tools = [{"type": "function", "function": function}]
        request = {"model": "gpt-5", "messages": messages, "tools": tools}
        if not is_streamed:
            return completions.create(**request)
        state = ChatCompletionStreamState()
        options = {"include_usage": True}
        for chunk in completions.create(**request, stream=True, stream_options=options):
            state.handle_chunk(chunk)
        return state.get_final_completion()

    first = send()
    [call] = first.choices[0].message.tool_calls
    messages.append(first.choices[0].message.to_dict())
    messages.append({"role": "tool", "tool_call_id": call.id, "content": task.result})
    second = send()

    assert (call.function.name, call.function.arguments) == ("read_file", '{"path":"a.py"}')
    assert [each.choices[0].finish_reason for each in (first, second)] == ["tool_calls", "stop"]
    assert second.choices[0].message.content == "It prints a word."
    assert [counts(first), counts(second)] == [(39, 0, 9), (148, 39, 5)]


def test_a_stream_has_no_usage_unless_asked(serve):
    chunks = connect(serve([Reply("Hi there.")])).create(**HELLO, stream=True)
    assert [chunk.usage for chunk in chunks] == [None] * 4


def test_a_prompt_over_the_window_is_refused(serve):
    with pytest.raises(openai.BadRequestError, match=r"is 1 tokens.*resulted in 2 tokens") as info:
        connect(serve(window=1)).create(**HELLO)
    assert info.value.code == "context_length_exceeded"


def test_an_error_ends_a_stream(serve):
    stream = connect(serve([Reply("Hi.", breaks="error")])).create(**HELLO, stream=True)
    with pytest.raises(openai.APIError, match="simulated failure"):
        list(stream)
