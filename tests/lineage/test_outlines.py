"""Request bodies of every format, as items."""

import base64
import json
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwidget.prompts.alignment import align
from ctxwidget.prompts.outliner import Outliner
from ctxwidget.providers.registry import decoders

PARSERS = {decoder.format: decoder.parser for decoder in decoders()}
IMAGE = base64.b64encode(bytes(range(256)) * 1000).decode()
URL = f"data:image/png;base64,{IMAGE}"
RESULT = "one two three four " * 500
CACHE = {"cache_control": {"type": "ephemeral"}}
FUNCTION = {"name": "read", "parameters": {"type": "object"}}


def said(role, *content):
    return {"role": role, "content": list(content)}


ANTHROPIC = {
    "system": "Be brief.",
    "tools": [{"name": "read", "input_schema": {}}, {"name": "later", "defer_loading": True}],
    "messages": [
        said("user", {"type": "image", "source": {"type": "base64", "data": IMAGE}},
             {"type": "text", "text": "What is it?"}),
        said("assistant", {"type": "thinking", "thinking": "Hm.", "signature": IMAGE},
             {"type": "text", "text": "Wait."},
             {"type": "tool_use", "id": "t1", "name": "read", "input": {}}),
        said("user", {"type": "tool_result", "tool_use_id": "t1", "content": RESULT}),
    ],
}  # fmt: skip
ON_CLOUD = {**ANTHROPIC, "anthropic_version": "2023"}
CHAT = {
    "tools": [{"type": "function", "function": FUNCTION}],
    "messages": [
        {"role": "developer", "content": "Be brief."},
        said("user", {"type": "image_url", "image_url": {"url": URL}},
             {"type": "text", "text": "What is it?"}),
        {"role": "assistant", "reasoning_content": "Hm.", "content": "Wait.",
         "tool_calls": [{"id": "t1", "function": {"name": "read", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "t1", "content": RESULT},
    ],
}  # fmt: skip
RESPONSES = {
    "model": "m",
    "instructions": "Be brief.",
    "tools": [{"type": "function", **FUNCTION}],
    "input": [
        said("user", {"type": "input_image", "image_url": URL},
             {"type": "input_text", "text": "What is it?"}),
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": IMAGE},
        {"type": "message", **said("assistant", {"type": "output_text", "text": "Wait."})},
        {"type": "function_call", "call_id": "t1", "name": "read", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "t1", "output": RESULT},
    ],
}  # fmt: skip
GEMINI = {
    "systemInstruction": {"parts": [{"text": "Be brief."}], "role": "user"},
    "tools": [{"functionDeclarations": [FUNCTION]}],
    "contents": [
        {"role": "user", "parts": [{"inline_data": {"data": IMAGE}}, {"text": "What is it?"}]},
        {"role": "model", "parts": [
            {"text": "Hm.", "thought": True}, {"text": "Wait."},
            {"functionCall": {"name": "read", "args": {}}, "thoughtSignature": IMAGE}]},
        {"parts": [{"functionResponse": {"name": "read", "response": {"r": RESULT}}}]},
    ],
}  # fmt: skip
BEDROCK = {
    "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
    "toolConfig": {"tools": [{"toolSpec": {"name": "read"}}, {"cachePoint": {"type": "default"}}]},
    "messages": [
        said("user", {"image": {"source": {"bytes": IMAGE}}}, {"text": "What is it?"}),
        said("assistant", {"reasoningContent": {"reasoningText": {"text": "Hm."}}},
             {"text": "Wait."}, {"toolUse": {"toolUseId": "t1", "name": "read", "input": {}}}),
        said("user", {"toolResult": {"toolUseId": "t1", "content": [{"text": RESULT}]}}),
    ],
}  # fmt: skip
OLLAMA = {
    "model": "m",
    "tools": [{"type": "function", "function": FUNCTION}],
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "What is it?", "images": [IMAGE]},
        {"role": "assistant", "thinking": "Hm.", "content": "Wait.",
         "tool_calls": [{"function": {"name": "read", "arguments": {}}}]},
        {"role": "tool", "tool_name": "read", "content": RESULT},
    ],
}  # fmt: skip
ARN = "arn%3Aaws%3Abedrock%3Aus-east-1%3A123%3Ainference-profile%2Fus.m-v1%3A0"


def outline(body, format="anthropic", path="/v1/messages", outliner=None):
    return (outliner or Outliner()).outline(PARSERS[format], json.dumps(body).encode(), path)


def rows(*messages, outliner=None, **fields):
    body = {"model": "m", "messages": messages, **fields}
    return list(outline(body, outliner=outliner).items.rows())


@pytest.mark.parametrize(
    ("format", "path", "body", "model"),
    [
        ("anthropic", "/v1/messages", {**ANTHROPIC, "model": "m"}, "m"),
        (
            "anthropic",
            "/v1/publishers/anthropic/models/m@2025:streamRawPredict",
            ON_CLOUD,
            "m@2025",
        ),
        ("anthropic", "/model/us.m-v1:0/invoke-with-response-stream", ON_CLOUD, "us.m-v1:0"),
        ("openai-chat", "/openai/deployments/mine/chat/completions", CHAT, "mine"),
        ("openai-responses", "/v1/responses", RESPONSES, "m"),
        ("gemini", "/v1beta/models/m-2.5:generateContent", GEMINI, "m-2.5"),
        ("bedrock", f"/model/{ARN}/converse-stream", BEDROCK, "us.m-v1:0"),
        ("bedrock", "/converse", {**BEDROCK, "modelId": "m"}, "m"),
        ("ollama", "/api/chat", OLLAMA, "m"),
    ],
)
def test_one_conversation_in_every_format(format, path, body, model):
    found = outline(body, format, path)
    items = list(found.items.rows())
    assert found.request.model == model
    assert [(item.kind, item.tool) for item in items] == [
        ("tools", "read"), ("system", None), ("media", None), ("user", None), ("reasoning", None),
        ("assistant", None), ("tool_call", "read"), ("tool_result", "read"),
    ]  # fmt: skip
    sizes = {item.kind: item.size for item in items}
    assert sizes.pop("media") == 1500
    assert 1500 < sizes.pop("tool_result") < 3000
    assert max(sizes.values()) < 60


def test_a_string_equals_its_one_block_with_or_without_a_cache_marker():
    result = {"type": "tool_result", "tool_use_id": "t"}
    as_strings = rows(
        {"role": "user", "content": "Hi."},
        said("user", {**result, "content": "x"}),
        system="Be brief.",
        tools=[{"name": "read"}],
    )
    as_blocks = rows(
        said("user", {"type": "text", "text": "Hi.", **CACHE}),
        said("user", {**result, "content": [{"type": "text", "text": "x", **CACHE}], **CACHE}),
        system=[{"type": "text", "text": "Be brief.", **CACHE}],
        tools=[{"name": "read", **CACHE}],
    )
    assert as_strings == as_blocks


def test_texts_that_differ_only_in_digits_or_role_have_their_own_digests():
    texts = [("user", "Task 1"), ("user", "Task 2"), ("assistant", "Task 1")]
    assert len({item.digest for item in rows(*({"role": r, "content": t} for r, t in texts))}) == 3


def test_an_image_in_a_result_is_media_and_a_text_document_is_sized_as_text():
    image = {"type": "image", "source": {"type": "base64", "data": IMAGE}}
    items = rows(
        said("assistant", {"type": "tool_use", "id": "t", "name": "look", "input": {}}),
        said("user", {"type": "tool_result", "tool_use_id": "t", "content": [image]}),
        said("user", {"type": "document", "source": {"type": "text", "data": RESULT * 10}}),
    )
    assert [item[:3] for item in items[1:3]] == [
        ("tool_result", 0, "look"),
        ("media", 1500, "look"),
    ]
    assert items[3].size > 15_000


def test_what_a_compaction_block_replaces_is_left_out():
    items = rows(
        {"role": "user", "content": RESULT},
        said("assistant", {"type": "compaction", "content": "Short."}),
        {"role": "user", "content": "Next."},
        system="Be brief.",
    )
    assert [item.kind for item in items] == ["system", "summary", "user"]


def test_an_odd_message_does_not_hide_the_others():
    items = rows(7, said("user", {"type": "new", "data": IMAGE}), {"role": "user", "content": "Hi"})
    assert len(items) == 3
    assert sum(item.size for item in items) < 30


@pytest.mark.parametrize(
    ("format", "path", "body"),
    [
        ("anthropic", "/model/amazon.titan-embed/invoke", {"inputText": "x"}),
        ("anthropic", "/model/amazon.nova/invoke", {"messages": []}),
        ("anthropic", "/v1/messages", {"to": "+1555", "messages": []}),
        ("openai-responses", "/survey/responses", {"answers": [1]}),
        ("openai-chat", "/chat/completions", [1]),
        ("ollama", "/api/chat", {"text": "hello"}),
        ("ollama", "/api/generate", {"model": "m", "prompt": "", "keep_alive": 0}),
    ],
)
def test_other_traffic_is_no_request(format, path, body):
    assert outline(body, format, path) is None


MESSAGES = st.sampled_from(
    [{"role": "user", "content": f"{n} {RESULT[:900]}"} for n in range(5)]
    + [said("user"), said("assistant", *[{"type": "text", "text": "Two blocks."}] * 2)]
)


@given(st.lists(st.lists(MESSAGES, max_size=12), max_size=6))
@pytest.mark.slow
def test_remembering_never_changes_an_outline(bodies):
    outliner = Outliner()
    for messages in bodies:
        assert rows(*messages, outliner=outliner) == rows(*messages)


@given(*[st.lists(st.integers(0, 5), max_size=30)] * 2)
def test_an_alignment_rebuilds_the_new_list(new, old):
    rebuilt, used = [], []
    for start, length, source in align(array("q", new), array("q", old)):
        rebuilt += new[start : start + length] if source is None else old[source : source + length]
        used += [] if source is None else range(source, source + length)
    assert rebuilt == new
    assert used == sorted(set(used))
