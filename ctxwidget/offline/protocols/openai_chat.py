"""OpenAI's Chat Completions API."""

import re
import time
from collections.abc import Iterator

from ..model import CountedReply, IssuedCall
from ..request import ModelInput
from .base import HttpCall, Json, WholeResponse, WireProtocol
from .openai_common import ROLES, call_block, content_blocks, error_body, prompt_details


class OpenAIChat(WireProtocol):
    name = "openai-chat"
    paths = re.compile(r"/chat/completions$")
    caching = "implicit"
    id_prefix = "chatcmpl-"
    stream_trailer = b"data: [DONE]\n\n"

    def read(self, call: HttpCall) -> ModelInput:
        prompt = ModelInput(call.body["model"])
        for tool in call.body.get("tools") or ():
            spec = tool[tool["type"]]
            prompt.define_tool(spec["name"], spec.get("description"), spec.get("parameters"))
        for message in call.body["messages"]:
            prompt.blocks += content_blocks(ROLES[message["role"]], message.get("content"))
            prompt.blocks += [call_block(c["function"]) for c in message.get("tool_calls") or ()]
        return prompt

    def body(self, call: HttpCall, answer: CountedReply) -> Json:
        message: Json = {"role": "assistant", "content": answer.reply.text}
        if answer.calls:
            message["content"] = answer.reply.text or None
            message["tool_calls"] = [_tool_call(each) for each in answer.calls]
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
        return _envelope(answer, "chat.completion", [choice]) | _usage(answer)

    def content_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield _chunk(answer, {"role": "assistant", "content": ""})
        for word in answer.words:
            yield _chunk(answer, {"content": word})
        for index, each in enumerate(answer.calls):
            yield _chunk(answer, {"tool_calls": [{"index": index, **_tool_call(each)}]})

    def closing_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield _chunk(answer, {}, _finish_reason(answer))
        is_wanted = (call.body.get("stream_options") or {}).get("include_usage")
        if is_wanted and (usage := _usage(answer)):
            yield _envelope(answer, "chat.completion.chunk", []) | usage

    def error_body(self, status: int, message: str) -> Json:
        return error_body(status, message)

    def too_long(self, tokens: int, window: int) -> WholeResponse:
        message = (
            f"This model's maximum context length is {window} tokens. However, your messages "
            f"resulted in {tokens} tokens. Please reduce the length of the messages."
        )
        return WholeResponse(error_body(400, message, "context_length_exceeded", "messages"), 400)


def _tool_call(call: IssuedCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments_json}
    return {"id": call.id, "type": "function", "function": function}


def _finish_reason(answer: CountedReply) -> str:
    return "tool_calls" if answer.calls else "stop"


def _chunk(answer: CountedReply, delta: Json, finish_reason: str | None = None) -> Json:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return _envelope(answer, "chat.completion.chunk", [choice])


def _envelope(answer: CountedReply, kind: str, choices: list[Json]) -> Json:
    return {
        "id": answer.served.id,
        "object": kind,
        "created": int(time.time()),
        "model": answer.served.model,
        "choices": choices,
    }


def _usage(answer: CountedReply) -> Json:
    if answer.reply.omit_usage:
        return {}
    served = answer.served
    return {
        "usage": {
            "prompt_tokens": served.prompt,
            "completion_tokens": served.output,
            "total_tokens": served.total,
            "prompt_tokens_details": prompt_details(served),
            "completion_tokens_details": {"reasoning_tokens": 0},
        }
    }
