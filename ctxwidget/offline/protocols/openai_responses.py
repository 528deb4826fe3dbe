"""OpenAI's Responses API, over HTTP or a WebSocket."""

import re
import time
from collections.abc import Iterator

from ..model import CountedReply, Refusal, SimulatedModel, new_id
from ..request import InputBlock, ModelInput, compact_json
from ..script import Reply
from .base import BROKEN, HttpCall, Json, Response, WholeResponse, WireProtocol
from .openai_common import ROLES, call_block, content_blocks, error_body, prompt_details

_SUMMARY = Reply("A simulated summary of the conversation.")


class OpenAIResponses(WireProtocol):
    name = "openai-responses"
    paths = re.compile(r"/responses(/compact|/input_tokens)?$")
    caching = "implicit"
    id_prefix = "resp_"
    has_websocket_mode = True

    def __init__(self, model: SimulatedModel) -> None:
        super().__init__(model)
        self._histories: dict[str, list[InputBlock]] = {}

    def read(self, call: HttpCall) -> ModelInput:
        prompt = ModelInput(call.body["model"])
        for tool in call.body.get("tools") or ():
            if tool["type"] == "function":
                prompt.define_tool(tool["name"], tool.get("description"), tool.get("parameters"))
        prompt.blocks += content_blocks("system", call.body.get("instructions"))
        if previous := call.body.get("previous_response_id"):
            if previous not in self._histories:
                raise Refusal(400, f"Previous response with id '{previous}' not found.")
            prompt.blocks += self._histories[previous]
        for item in _input_items(call):
            prompt.blocks += _item_blocks(item)
        return prompt

    def respond_to(self, call: HttpCall, prompt: ModelInput) -> Response:
        if call.path.endswith("/input_tokens"):
            return WholeResponse({"object": "response.input_tokens", "input_tokens": prompt.tokens})
        if call.path.endswith("/compact"):
            return WholeResponse(self._compact(prompt))
        answer = self.answer(prompt)
        # Tools and instructions do not carry over to a response that follows this one.
        instructions = content_blocks("system", call.body.get("instructions"))
        messages = [block for block in prompt.blocks if block.role != "definition"]
        self._histories[answer.served.id] = messages[len(instructions) :] + answer.blocks
        return self.deliver(call, answer)

    def _compact(self, prompt: ModelInput) -> Json:
        answer = self.answer(prompt, instead=_SUMMARY)
        kept = [
            {
                "id": new_id("msg_"),
                "type": "message",
                "role": "user",
                "status": "completed",
                "content": [{"type": "input_text", "text": block.text}],
            }
            for block in prompt.blocks
            if block.role == "user" and not block.is_attachment
        ]
        summary = {"id": new_id("cmp_"), "type": "compaction", "encrypted_content": _SUMMARY.text}
        return {
            "id": answer.served.id,
            "object": "response.compaction",
            "created_at": int(time.time()),
            "output": [*kept, summary],
            "usage": _usage(answer),
        }

    def body(self, call: HttpCall, answer: CountedReply) -> Json:
        output = _output_items(answer)
        return _response(call, answer, "completed") | {"output": output, "usage": _usage(answer)}

    def events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        for number, event in enumerate(super().events(call, answer)):
            yield event | {"sequence_number": number}

    def content_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        for kind in ("response.created", "response.in_progress"):
            yield {"type": kind, "response": _response(call, answer, "in_progress")}
        for index, item in enumerate(_output_items(answer)):
            is_text = item["type"] == "message"
            emptied: Json = {"content": []} if is_text else {"arguments": ""}
            begun = item | emptied | {"status": "in_progress"}
            yield {"type": "response.output_item.added", "output_index": index, "item": begun}
            for event in _text_events(item, answer) if is_text else _call_events(item):
                yield event | {"item_id": item["id"], "output_index": index}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}

    def closing_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield {"type": "response.completed", "response": self.body(call, answer)}

    def error_event(self, call: HttpCall, answer: CountedReply) -> Json:
        error = {"error": {"code": "server_error", "message": BROKEN}}
        return {"type": "response.failed", "response": _response(call, answer, "failed") | error}

    def error_body(self, status: int, message: str) -> Json:
        return error_body(status, message)

    def too_long(self, tokens: int, window: int) -> WholeResponse:
        message = (
            "Your input exceeds the context window of this model. "
            "Please adjust your input and try again."
        )
        return WholeResponse(error_body(400, message, "context_length_exceeded", "input"), 400)


def _input_items(call: HttpCall) -> list[Json]:
    items = call.body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _item_blocks(item: Json) -> list[InputBlock]:
    match item.get("type", "message"):
        case "message":
            return content_blocks(ROLES[item["role"]], item["content"])
        case "function_call":
            return [call_block(item)]
        case "function_call_output":
            return content_blocks("tool", item["output"])
        case "compaction":
            return [InputBlock("system", item["encrypted_content"])]
        case kind:
            rest = {key: value for key, value in item.items() if key not in ("id", "call_id")}
            return [
                InputBlock("tool" if kind.endswith("_output") else "assistant", compact_json(rest))
            ]


def _output_items(answer: CountedReply) -> list[Json]:
    message = {
        "id": answer.served.id.replace("resp_", "msg_"),
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": answer.reply.text, "annotations": []}],
    }
    calls = [
        {
            "id": each.id.replace("call_", "fc_"),
            "type": "function_call",
            "status": "completed",
            "call_id": each.id,
            "name": each.name,
            "arguments": each.arguments_json,
        }
        for each in answer.calls
    ]
    return [message, *calls] if answer.reply.text else [*calls]


def _text_events(item: Json, answer: CountedReply) -> Iterator[Json]:
    [part] = item["content"]
    place = {"content_index": 0}
    yield {"type": "response.content_part.added", "part": part | {"text": ""}, **place}
    for word in answer.words:
        yield {"type": "response.output_text.delta", "delta": word, "logprobs": [], **place}
    yield {"type": "response.output_text.done", "text": part["text"], "logprobs": [], **place}
    yield {"type": "response.content_part.done", "part": part, **place}


def _call_events(item: Json) -> Iterator[Json]:
    name, arguments = item["name"], item["arguments"]
    yield {"type": "response.function_call_arguments.delta", "delta": arguments}
    yield {"type": "response.function_call_arguments.done", "name": name, "arguments": arguments}


def _response(call: HttpCall, answer: CountedReply, status: str) -> Json:
    return {
        "id": answer.served.id,
        "object": "response",
        "created_at": int(time.time()),
        "status": status,
        "model": answer.served.model,
        "previous_response_id": call.body.get("previous_response_id"),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": call.body.get("tools") or [],
        "error": None,
        "output": [],
        "usage": None,
    }


def _usage(answer: CountedReply) -> Json | None:
    if answer.reply.omit_usage:
        return None
    served = answer.served
    return {
        "input_tokens": served.prompt,
        "input_tokens_details": prompt_details(served),
        "output_tokens": served.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": served.total,
    }
