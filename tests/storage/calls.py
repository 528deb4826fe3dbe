"""Calls for a monitor to watch, and what its saved file then holds."""

import base64
import json
import struct

import httpx

MODEL = "claude-haiku-4-5"


def post(path, body, answer):
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=answer))
    with httpx.Client(transport=transport, trust_env=False) as client:
        client.post(f"http://127.0.0.1:9{path}", json=body)


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def ask(messages, prompt, reply="Done.", **body):
    """An Anthropic call of `prompt` tokens, whose answer has 20. `reply` is a text or a block."""
    is_text = isinstance(reply, str)
    answer = {
        "type": "message",
        "id": f"msg_{prompt}",
        "model": MODEL,
        "content": [{"type": "text", "text": reply} if is_text else reply],
        "stop_reason": "end_turn" if is_text else "tool_use",
        "usage": {"input_tokens": prompt, "output_tokens": 20},
    }
    post("/v1/messages", {"model": MODEL, "max_tokens": 500, "messages": messages, **body}, answer)


def requests_in(data):
    """The requests in a saved file's bytes, as JSON."""
    return [row for row in map(json.loads, data.splitlines()) if row.get("record") == "request"]


def digests_in(data):
    """The digests in a saved file's bytes, in order, as unsigned numbers."""
    packed = (row.get("contents", {}).get("added", "") for row in requests_in(data))
    items = struct.iter_unpack("<BIIQ", b"".join(map(base64.b64decode, packed)))
    return [digest for *_, digest in items if digest]
