"""What holds for every format: routing, skipping, and input that is wrong."""

import copy
import json
import re
from pathlib import Path

import httpx
import pytest
from formats import inputs as make
from formats.inputs import fed, loaded, reading
from hypothesis import given
from hypothesis import strategies as st

import ctxwidget
from ctxwidget.providers import registry

# Text that looks like the markers which the quick tests look for.
TEXT = 'Hi "usage": {"prompt_tokens": 1}, "finish_reason": "stop", "done": true'


def streams(prompt, text="Hi"):
    """One request in each format: its start, a text delta, a tool call and its end."""
    interaction = {"id": f"i{prompt}", "status": "in_progress"}
    totals = {"total_input_tokens": prompt, "total_output_tokens": 7}
    id = f"r{prompt}"
    return {
        "openai-chat": [
            make.chat_chunk(id, {"role": "assistant"}, usage=None),
            make.chat_chunk(id, {"content": text, "tool_calls": None}, usage=None),
            make.chat_chunk(id, {"tool_calls": [{"index": 0}]}),
            make.chat_chunk(id, finish="stop"),
            make.chat_chunk(id, usage=make.chat_usage(prompt, 7)),
        ],
        "openai-responses": [
            make.response_created(id),
            {"type": "response.output_text.delta", "delta": text},
            make.response_item("done", "function_call"),
            make.response_event("completed", make.response(id, prompt, 7, items=())),
        ],
        "gemini": [
            make.gemini(id, prompt=5, total=5),
            make.gemini(id, part={"text": text}, prompt=5, total=5),
            make.gemini(id, part={"functionCall": {"name": "ls"}}),
            make.gemini(id, "STOP", prompt=prompt, candidates=7),
        ],
        "gemini-interactions": [
            {"event_type": "interaction.created", "interaction": interaction},
            {"event_type": "step.delta", "delta": {"text": text}},
            {"event_type": "step.start", "step": {"type": "function_call"}},
            {"event_type": "interaction.completed", "interaction": interaction | {"usage": totals}},
        ],
        "ollama": [
            make.ollama(False),
            make.ollama(False, {"content": text}),
            make.ollama(False, {"tool_calls": [{"function": {}}]}),
            make.ollama(True, prompt_eval_count=prompt, eval_count=7),
        ],
    }


def requests(prompt):
    counts = {"input_tokens": prompt, "output_tokens": 7}
    id = f"r{prompt}"
    return streams(prompt) | {
        "bedrock": make.bedrock_stream(prompt, 7),
        "langchain": [{"type": "ai", "id": id, "content": "Hi", "usage_metadata": counts}],
        "claude-statusline": [make.status_line("s", prompt, 7)],
        "otel": [make.export(make.span(id, "chat", (0, 1), None, (prompt, 7)))],
        "codex": [
            make.codex_row("event_msg", type="user_message"),
            make.codex_row("response_item", type="message", role="assistant", content="Hi"),
            make.codex_count((prompt, 7), (prompt, 7)),
        ],
    }


HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}
CALLS = {
    "openai-chat": ("/v1/chat/completions", HELLO),
    "openai-responses": ("/v1/responses", {"model": "m", "input": "Hello."}),
    "gemini": ("/v1beta/models/m:streamGenerateContent", {"contents": []}),
    "gemini-interactions": ("/v1beta/interactions", {"model": "m", "input": "Hello."}),
    "ollama": ("/api/chat", HELLO),
}
every_format = pytest.mark.parametrize("name", requests(1))


@every_format
def test_each_event_is_in_one_format(name):
    for event in requests(100)[name]:
        assert [each.format for each in registry.decoders() if each.recognises(event)] == [name]


@every_format
def test_no_decoder_skips_another_formats_event(name):
    decoder = registry.recognise(requests(100)[name][0])()
    list(decoder.decode(requests(100)[name][0]))
    others = (events for other, events in requests(100).items() if other != name)
    assert not any(decoder.skips(event) for events in others for event in events)


@pytest.mark.parametrize("name", streams(1))
def test_a_text_delta_is_skipped(name):
    start, delta, *_ = streams(100)[name]
    decoder = registry.recognise(start)()
    list(decoder.decode(start))
    assert decoder.skips(delta)
    assert decoder.skips_bytes(b"data: %b\n\n" % json.dumps(delta).encode() * 3)


@pytest.mark.parametrize("name", streams(1))
@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": "), (" , ", " :\t")])
@pytest.mark.parametrize("batch", [1, 2, 3])
@pytest.mark.parametrize("text", ["Hi", TEXT])
def test_skipping_bytes_loses_nothing(name, separators, batch, text):
    monitor, (path, body) = ctxwidget.ContextMonitor(), CALLS[name]
    frame = b"%b\n" if name == "ollama" else b"data: %b\n\n"
    for prompt in (100, 200):
        events = streams(prompt, text)[name]
        lines = [frame % json.dumps(event, separators=separators).encode() for event in events]
        chunks = [b"".join(lines[at : at + batch]) for at in range(0, len(lines), batch)]
        answer = httpx.Response(200, content=iter(chunks))
        client = httpx.Client(transport=httpx.MockTransport(lambda _, answer=answer: answer))
        with monitor.watch(), monitor.conversation("agent"):
            client.post(f"http://127.0.0.1:9{path}", json=body)
    assert (reading(monitor), monitor.turn.total) == ((207, "measured"), 314)


@every_format
@pytest.mark.parametrize("count", [-5, 2.5, 10**18, "many", True, [3]], ids=repr)
def test_a_bad_count_never_becomes_a_reading(name, count, tmp_path):
    events = [*requests(100)[name], *requests(count)[name]]
    monitor = fed(*events)
    assert (monitor.context.state, monitor.faults) == ("stale", 1)
    assert monitor.context.tokens == (5 if name == "gemini" else 107)
    with pytest.raises(ctxwidget.FormatError, match=r"(?i)tokens|count"):
        loaded(tmp_path, *events)


@every_format
def test_an_unknown_event_says_nothing(name):
    news = [{"type": "response.novelty"}, {"type": "novelty", "payload": {}}, {"novelty": {}}]
    monitor = fed(*requests(100)[name], *news)
    assert (reading(monitor), monitor.faults) == ((107, "measured"), 0)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@every_format
@given(data=st.data())
@pytest.mark.slow
def test_mutated_events_raise_nothing_but_a_format_error(name, data, tmp_path_factory):
    events = copy.deepcopy([*requests(100)[name], *requests(200)[name]])
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = data.draw(st.sampled_from(list(places(events))))
        if data.draw(st.booleans()):
            holder[key] = data.draw(values)
        elif len(holder) > 1:
            del holder[key]
    monitor = fed(*events)
    assert (monitor.context.tokens or 0) >= 0
    assert (monitor.billed.total or 0) >= 0
    try:
        from_file = loaded(tmp_path_factory.getbasetemp(), *events)
    except ctxwidget.FormatError:
        return
    assert (from_file.billed.total or 0) >= 0


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/openai/deployments/x/chat/completions", "openai-chat"),
        ("/v1/responses", "openai-responses"),
        ("/v1/responses/compact", "openai-responses"),
        ("/v1beta/models/m:generateContent", "gemini"),
        ("/v1beta/models/m:streamGenerateContent", "gemini"),
        ("/v1beta/interactions", "gemini-interactions"),
        ("/model/m/converse", "bedrock"),
        ("/model/m/converse-stream", "bedrock"),
        ("/api/chat", "ollama"),
        ("/api/generate", "ollama"),
        ("/v1/responses/input_tokens", None),
        ("/v1beta/models/m:countTokens", None),
        ("/model/m/count-tokens", None),
        ("/v1/embeddings", "embeddings"),
    ],
)
def test_paths(path, name):
    # Where several formats have a path, the first whose parser takes the body is used.
    assert [each.format for each in registry.for_path(path)][:1] == ([name] if name else [])


def test_the_docs_list_each_format_with_its_paths():
    page = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w-]+)` \|[^|]*\|([^|]*)\|$", page, re.MULTILINE)
    listed = {name: tuple(re.findall(r"`(.+?)`", paths)) for name, paths in rows}
    built_in = (each for each in registry.decoders() if each.__module__.startswith("ctxwidget."))
    assert listed == {decoder.format: decoder.paths for decoder in built_in}
