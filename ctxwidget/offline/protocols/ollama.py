"""Ollama's chat and generate APIs."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from ..model import CountedReply
from ..request import InputBlock, ModelInput
from .base import HttpCall, Json, WholeResponse, WireProtocol
from .openai_common import ROLES, content_blocks


class Ollama(WireProtocol):
    name = "ollama"
    paths = re.compile(r"/api/(chat|generate)$")
    caching = "implicit"
    stream_type = "application/x-ndjson"

    def is_streamed(self, call: HttpCall) -> bool:
        return call.body.get("stream") is not False

    def encode(self, event: Json) -> bytes:
        return json.dumps(event).encode() + b"\n"

    def read(self, call: HttpCall) -> ModelInput:
        prompt = ModelInput(call.body["model"])
        for tool in call.body.get("tools") or ():
            spec = tool["function"]
            prompt.define_tool(spec["name"], spec.get("description"), spec.get("parameters"))
        for message in _messages(call):
            role = ROLES[message["role"]]
            prompt.blocks += content_blocks(role, message.get("content"))
            prompt.blocks += [
                InputBlock.attachment(role, each) for each in message.get("images") or ()
            ]
            for each in message.get("tool_calls") or ():
                function = each["function"]
                prompt.blocks.append(InputBlock.tool_call(function["name"], function["arguments"]))
        return prompt

    def body(self, call: HttpCall, answer: CountedReply) -> Json:
        return _line(call, answer, answer.reply.text, has_calls=True) | _ending(answer)

    def content_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        for word in answer.words:
            yield _line(call, answer, word)
        if answer.calls:
            yield _line(call, answer, "", has_calls=True)

    def closing_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield _line(call, answer, "") | _ending(answer)

    def error_body(self, status: int, message: str) -> Json:
        return {"error": message}

    def too_long(self, tokens: int, window: int) -> WholeResponse:
        return self.error(400, "the input length exceeds the context length")


def _is_chat(call: HttpCall) -> bool:
    return call.path.endswith("/chat")


def _messages(call: HttpCall) -> list[Json]:
    if _is_chat(call):
        return list(call.body["messages"])
    return [
        {"role": "system", "content": call.body.get("system")},
        {"role": "user", "content": call.body["prompt"], "images": call.body.get("images")},
    ]


def _line(call: HttpCall, answer: CountedReply, text: str, *, has_calls: bool = False) -> Json:
    message: Json = {"role": "assistant", "content": text}
    if has_calls and answer.calls:
        message["tool_calls"] = [
            {"function": {"name": each.name, "arguments": each.arguments}} for each in answer.calls
        ]
    return {
        "model": answer.served.model,
        "created_at": datetime.now(UTC).isoformat(),
        **({"message": message} if _is_chat(call) else {"response": text}),
        "done": False,
    }


def _ending(answer: CountedReply) -> Json:
    ending: Json = {"done": True, "done_reason": "stop"}
    if not answer.reply.omit_usage:
        ending["prompt_eval_count"] = answer.served.prompt
        ending["prompt_eval_cached_count"] = answer.served.cache_read
        ending["eval_count"] = answer.served.output
    return ending
