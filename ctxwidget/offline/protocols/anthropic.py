"""Anthropic's Messages API."""

import re
from collections.abc import Iterator

from ..model import CountedReply
from ..request import InputBlock, ModelInput, Role, compact_json, mark_breakpoint
from .base import HttpCall, Json, Response, WholeResponse, WireProtocol

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(WireProtocol):
    name = "anthropic"
    paths = re.compile(r"/v1/messages(/count_tokens)?$")
    caching = "explicit"
    id_prefix = "msg_"
    call_prefix = "toolu_"

    def respond_to(self, call: HttpCall, prompt: ModelInput) -> Response:
        if call.path.endswith("/count_tokens"):
            return WholeResponse({"input_tokens": prompt.tokens})
        return super().respond_to(call, prompt)

    def model_name(self, call: HttpCall) -> str:
        return str(call.body["model"])

    def read(self, call: HttpCall) -> ModelInput:
        prompt = ModelInput(self.model_name(call))
        for tool in call.body.get("tools") or ():
            prompt.define_tool(tool["name"], tool.get("description"), tool.get("input_schema"))
            if tool.get("cache_control"):
                mark_breakpoint(prompt.blocks)
        _read_content(prompt.blocks, "system", call.body.get("system"))
        for message in call.body["messages"]:
            _read_content(prompt.blocks, _role_of(message), message["content"])
        if call.body.get("cache_control"):
            mark_breakpoint(prompt.blocks)
        return prompt

    def body(self, call: HttpCall, answer: CountedReply) -> Json:
        text = [{"type": "text", "text": answer.reply.text}] if answer.reply.text else []
        calls = [
            {"type": "tool_use", "id": each.id, "name": each.name, "input": each.arguments}
            for each in answer.calls
        ]
        return _message(answer, [*text, *calls], _stop_reason(answer), answer.served.output)

    def content_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        provisional_output = min(1, answer.served.output)
        yield {"type": "message_start", "message": _message(answer, [], None, provisional_output)}
        for index, block in enumerate(self.body(call, answer)["content"]):
            if block["type"] == "text":
                empty = {**block, "text": ""}
                deltas = [{"type": "text_delta", "text": word} for word in answer.words]
            else:
                empty = {**block, "input": {}}
                deltas = [
                    {"type": "input_json_delta", "partial_json": compact_json(block["input"])}
                ]
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}

    def closing_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        event: Json = {
            "type": "message_delta",
            "delta": {"stop_reason": _stop_reason(answer), "stop_sequence": None},
        }
        if not answer.reply.omit_usage:
            event["usage"] = {"output_tokens": answer.served.output}
        yield event
        yield {"type": "message_stop"}

    def error_body(self, status: int, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def too_long(self, tokens: int, window: int) -> WholeResponse:
        return self.error(400, f"prompt is too long: {tokens} tokens > {window} maximum")


def _role_of(message: Json) -> Role:
    if message["role"] == "assistant":
        return "assistant"
    if message["role"] == "system":
        return "system"
    # Text beside a tool result is a harness's reminder, not a new prompt.
    content = message["content"]
    has_result = isinstance(content, list) and any(p["type"] == "tool_result" for p in content)
    return "tool" if has_result else "user"


def _read_content(blocks: list[InputBlock], role: Role, content: str | list[Json] | None) -> None:
    if isinstance(content, str):
        blocks.append(InputBlock(role, content))
        return
    for part in content or ():
        match part["type"]:
            case "text":
                blocks.append(InputBlock(role, part["text"]))
            case "tool_use":
                blocks.append(InputBlock.tool_call(part["name"], part["input"]))
            case "tool_result":
                _read_content(blocks, role, part.get("content") or "")
            case "image" | "document":
                blocks.append(InputBlock.attachment(role, part["source"]))
            case _:
                rest = {key: value for key, value in part.items() if key != "cache_control"}
                blocks.append(InputBlock(role, compact_json(rest)))
        if part.get("cache_control"):
            mark_breakpoint(blocks)


def _stop_reason(answer: CountedReply) -> str:
    return "tool_use" if answer.calls else "end_turn"


def _message(
    answer: CountedReply, content: list[Json], stop_reason: str | None, output: int
) -> Json:
    served = answer.served
    message: Json = {
        "id": served.id,
        "type": "message",
        "role": "assistant",
        "model": served.model,
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": None,
    }
    if not answer.reply.omit_usage:
        message["usage"] = {
            "input_tokens": served.input,
            "cache_read_input_tokens": served.cache_read,
            "cache_creation_input_tokens": served.cache_write,
            "output_tokens": output,
        }
    return message
