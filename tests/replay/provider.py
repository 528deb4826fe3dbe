"""A provider on loopback with a tokenizer, a cache and a clock of its own.

It imports nothing of ctxwidget. The offline server will not do here: so that notebooks repeat, its
cache never expires, has no minimum, and is not shared between conversations.
"""

import functools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

TOKENIZERS = {
    "pieces": r" ?[A-Za-z]{1,5}|\d{1,2}|\s+|.",
    "words": r"\s*\w+|\s*[^\w\s]+|\s+",
    "triples": r"(?s).{1,3}",
}
MINIMUM, BLOCK, LOOKBACK = 1024, 128, 20
SECONDS = {"5m": 300, "1h": 3600}


@functools.lru_cache(maxsize=4096)
def split(tokenizer, text):
    return tuple(re.findall(TOKENIZERS[tokenizer], text))


class Block(NamedTuple):
    role: str
    text: str
    id: str = ""
    ttl: str | None = None


class Answer(NamedTuple):
    """What the model says next. A call is an id and its arguments."""

    text: str
    calls: tuple = ()
    thinking: str = ""


class Provider(ThreadingHTTPServer):
    """Set `answer` before each request. `now` is the time, which only the caller moves."""

    def __init__(self, tokenizer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.tokenizer, self.answer, self.now = tokenizer, Answer(""), 1_780_000_000.0
        self._entries, self._chains, self._served = {}, {}, 0
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def split(self, text):
        return split(self.tokenizer, text)

    def count(self, path, body):
        return sum(len(self._tokens(block)) for block in self._blocks(path, body))

    def _tokens(self, block):
        return (block.role, block.id, *self.split(block.text))

    def _blocks(self, path, body):
        if path.endswith("/messages"):
            return _anthropic_blocks(body)
        tools = [Block("tool", json.dumps(tool)) for tool in body.get("tools", ())]
        if path.endswith("/completions"):
            return [*tools, *_chat_blocks(body["messages"])]
        earlier = self._chains.get(body.get("previous_response_id"), ())
        items = _response_blocks([*earlier, *body["input"]])
        return [*tools, Block("system", body["instructions"]), *items]

    def _is_cached(self, key):
        """A read renews an entry."""
        used, seconds = self._entries.get(key, (0, 0))
        if is_live := self.now - used <= seconds:
            self._entries[key] = self.now, seconds
        return is_live

    def _marked(self, model, blocks):
        keys, ends = [hash(model)], [0]
        for block in blocks:
            keys.append(hash((keys[-1], block[:3])))
            ends.append(ends[-1] + len(self._tokens(block)))
        marks = [at for at, each in enumerate(blocks, 1) if each.ttl and ends[at] >= MINIMUM]
        hits = [
            next((at for at in range(mark, 0, -1)[:LOOKBACK] if self._is_cached(keys[at])), 0)
            for mark in marks
        ]
        read = cached = ends[max(hits, default=0)]
        written = dict.fromkeys(SECONDS, 0)
        for mark, hit in zip(marks, hits, strict=True):
            ttl = blocks[mark - 1].ttl
            if hit != mark:
                self._entries[keys[mark]] = self.now, SECONDS[ttl]
            written[ttl] += max(ends[mark] - cached, 0)
            cached = max(ends[mark], cached)
        return {
            "input_tokens": ends[-1] - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": written[ttl] for ttl in SECONDS},
        }

    def _automatic(self, model, blocks):
        tokens = [token for block in blocks for token in self._tokens(block)]
        key, read = hash(model), 0
        for end in range(BLOCK, len(tokens) + 1, BLOCK):
            key = hash((key, *tokens[end - BLOCK : end]))
            read = end if self._is_cached(key) else read
            self._entries[key] = self.now, SECONDS["5m"]
        return len(tokens), read if read >= MINIMUM else 0

    def respond(self, path, body):
        self._served += 1
        text, calls, thinking = self.answer
        blocks, model = self._blocks(path, body), body["model"]
        said = filter(None, [thinking, text, *("read" + json.dumps(each) for _, each in calls)])
        output = sum(len(self.split(each)) for each in said)
        common = {"id": f"r{self._served}", "model": model}
        if path.endswith("/messages"):
            usage = self._marked(model, blocks) | {"output_tokens": output}
            stop = "tool_use" if calls else "end_turn"
            message = {"type": "message", "stop_reason": stop, "usage": usage}
            return common | anthropic_message(self.answer) | message
        prompt, read = self._automatic(model, blocks)
        names = ("prompt", "completion") if path.endswith("/completions") else ("input", "output")
        common["usage"] = {
            f"{names[0]}_tokens": prompt,
            f"{names[0]}_tokens_details": {"cached_tokens": read},
            f"{names[1]}_tokens": output,
            "total_tokens": prompt + output,
        }
        if path.endswith("/completions"):
            stop = "tool_calls" if calls else "stop"
            choice = {"index": 0, "message": chat_message(self.answer), "finish_reason": stop}
            return common | {"object": "chat.completion", "choices": [choice]}
        items = response_items(self.answer)
        earlier = self._chains.get(body.get("previous_response_id"), ())
        self._chains[common["id"]] = [*earlier, *body["input"], *items]
        return common | {"object": "response", "status": "completed", "output": items}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        payload = json.dumps(self.server.respond(self.path, body)).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


def anthropic_message(answer):
    text, calls, thinking = answer
    content = [{"type": "thinking", "thinking": thinking, "signature": "s"}] if thinking else []
    content.append({"type": "text", "text": text})
    content += [{"type": "tool_use", "id": id, "name": "read", "input": each} for id, each in calls]
    return {"role": "assistant", "content": content}


def chat_message(answer):
    calls = [
        {"id": id, "type": "function", "function": {"name": "read", "arguments": json.dumps(each)}}
        for id, each in answer.calls
    ]
    return {"role": "assistant", "content": answer.text} | ({"tool_calls": calls} if calls else {})


def response_items(answer):
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    return [{"type": "message", "role": "assistant", "content": content}] + [
        {"type": "function_call", "call_id": id, "name": "read", "arguments": json.dumps(each)}
        for id, each in answer.calls
    ]


def _anthropic_blocks(body):
    blocks = [Block("tool", json.dumps(tool)) for tool in body.get("tools", ())]
    messages = [{"role": "system", "content": body["system"]}, *body["messages"]]
    kinds = [(each["role"], each["content"][-1]["type"]) for each in messages]
    turn = max(at for at, kind in enumerate(kinds) if kind == ("user", "text"))
    for at, message in enumerate(messages):
        for part in message["content"]:
            if part["type"] == "thinking" and at < turn:
                continue  # Earlier turns' thinking is not read.
            text = part.get("text") or part.get("thinking") or part.get("content")
            text = text or part["name"] + json.dumps(part["input"])
            id, ttl = part.get("id") or part.get("tool_use_id", ""), part.get("cache_control", {})
            blocks.append(Block(message["role"], text, id, ttl.get("ttl")))
    return blocks


def _chat_blocks(messages):
    for message in messages:
        yield Block(message["role"], message["content"], message.get("tool_call_id", ""))
        for call in message.get("tool_calls", ()):
            yield Block("assistant", "read" + call["function"]["arguments"], call["id"])


def _response_blocks(items):
    for item in items:
        if "content" in item:
            yield Block(item["role"], item["content"][0]["text"])
        else:
            text = item.get("output") or "read" + item["arguments"]
            yield Block(item["type"], text, item["call_id"])
