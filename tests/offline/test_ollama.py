import ollama
import pytest

from ctxwidget.offline import Reply


def connect(server):
    return ollama.Client(host=server.url, headers={"authorization": "Bearer dummy"})


def counts(response):
    return response.prompt_eval_count, response.eval_count


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_tool_loop(serve, task, is_streamed):
    client = connect(serve(task.script))
    function = {"name": task.tool, "description": task.description, "parameters": task.schema}
    tools = [{"type": "function", "function": function}]
    messages = [
        {"role": "system", "content": task.system},
        {"role": "user", "content": task.question},
    ]

    def send():
        response = client.chat("llama3.2", messages, tools=tools, stream=is_streamed)
        lines = list(response) if is_streamed else [response]
        text = "".join(line.message.content for line in lines)
        calls = [call for line in lines for call in line.message.tool_calls or ()]
        messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        return lines[-1]

    first = send()
    messages.append({"role": "tool", "content": task.result})
    second = send()

    [call] = messages[2]["tool_calls"]
    assert (call.function.name, call.function.arguments) == ("read_file", {"path": "a.py"})
    assert messages[-1]["content"] == "It prints a word."
    assert [counts(first), counts(second)] == [(39, 9), (148, 5)]


def test_generate_has_its_counts_on_the_last_line(serve, task):
    client = connect(serve([Reply("Hi there.")]))
    lines = list(client.generate("llama3.2", "Hello.", system=task.system, stream=True))
    assert [line.response for line in lines] == ["Hi", " there.", ""]
    assert [counts(line) for line in lines] == [(None, None), (None, None), (12, 3)]


def test_a_prompt_over_the_window_is_refused(serve):
    with pytest.raises(ollama.ResponseError, match="exceeds the context length"):
        connect(serve(window=1)).generate("llama3.2", "Hello.")


def test_an_error_ends_a_stream(serve):
    client = connect(serve([Reply("Hi.", breaks="error")]))
    with pytest.raises(ollama.ResponseError, match="simulated failure"):
        list(client.generate("llama3.2", "Hello.", stream=True))
