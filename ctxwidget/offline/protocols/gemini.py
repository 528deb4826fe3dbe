"""Google's Gemini API."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..model import CountedReply, Refusal
from ..request import InputBlock, ModelInput, Role, compact_json
from .base import HttpCall, Json, Response, WholeResponse, WireProtocol

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


class Gemini(WireProtocol):
    name = "gemini"
    paths = re.compile(r"/models/[^/]+:(generateContent|streamGenerateContent|countTokens)$")
    caching = "implicit"

    def respond_to(self, call: HttpCall, prompt: ModelInput) -> Response:
        if call.path.endswith(":countTokens"):
            return WholeResponse({"totalTokens": prompt.tokens})
        if self.is_streamed(call) and "alt=sse" not in call.query:
            raise Refusal(400, "The offline server streams Gemini only with ?alt=sse.")
        return super().respond_to(call, prompt)

    def is_streamed(self, call: HttpCall) -> bool:
        return call.path.endswith(":streamGenerateContent")

    def read(self, call: HttpCall) -> ModelInput:
        prompt = ModelInput(call.path.rpartition("/")[2].rpartition(":")[0])
        for tool in call.body.get("tools") or ():
            for function in _field(tool, "functionDeclarations") or ():
                schema = _field(function, "parametersJsonSchema") or function.get("parameters")
                prompt.define_tool(function["name"], function.get("description"), schema)
        if instruction := _field(call.body, "systemInstruction"):
            prompt.blocks += [_block("system", part) for part in instruction["parts"]]
        parts = [
            (content.get("role"), part)
            for content in call.body["contents"]
            for part in content["parts"]
        ]
        for (role, is_text), run in groupby(parts, lambda each: (each[0], "text" in each[1])):
            if role != "model":
                prompt.blocks += [_block("user", part) for _, part in run]
            elif not is_text:
                prompt.blocks += [_block("assistant", part) for _, part in run]
            # Clients send a streamed answer back in its pieces, which count as one text.
            elif text := "".join(part["text"] for _, part in run):
                prompt.blocks.append(InputBlock("assistant", text))
        return prompt

    def body(self, call: HttpCall, answer: CountedReply) -> Json:
        text = [{"text": answer.reply.text}] if answer.reply.text else []
        return _response(answer, [*text, *_call_parts(answer)], is_last=True)

    def content_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        for part in [*({"text": word} for word in answer.words), *_call_parts(answer)]:
            yield _response(answer, [part], is_last=False)

    def closing_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield _response(answer, [{"text": ""}], is_last=True)

    def error_body(self, status: int, message: str) -> Json:
        name = _STATUSES.get(status, "INTERNAL")
        return {"error": {"code": status, "message": message, "status": name}}

    def too_long(self, tokens: int, window: int) -> WholeResponse:
        return self.error(
            400,
            f"The input token count ({tokens}) exceeds the maximum number of tokens "
            f"allowed ({window}).",
        )


def _field(message: Json, name: str) -> Any:
    """Protobuf's JSON allows a field's name in camel case or in snake case."""
    return message.get(name) or message.get(re.sub("([A-Z])", r"_\1", name).lower())


def _block(role: Role, part: Json) -> InputBlock:
    if "text" in part:
        return InputBlock(role, part["text"])
    if function_call := _field(part, "functionCall"):
        return InputBlock.tool_call(function_call["name"], function_call.get("args") or {})
    if result := _field(part, "functionResponse"):
        return InputBlock("tool", compact_json(result["response"]))
    return InputBlock.attachment(role, part)


def _call_parts(answer: CountedReply) -> list[Json]:
    return [{"functionCall": {"name": each.name, "args": each.arguments}} for each in answer.calls]


def _response(answer: CountedReply, parts: list[Json], *, is_last: bool) -> Json:
    served = answer.served
    candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
    counts = {"promptTokenCount": served.prompt, "totalTokenCount": served.prompt}
    if is_last:
        candidate["finishReason"] = "STOP"
        counts["cachedContentTokenCount"] = served.cache_read
        counts["candidatesTokenCount"] = served.output
        counts["totalTokenCount"] = served.total
    response: Json = {
        "candidates": [candidate],
        "modelVersion": served.model,
        "responseId": served.id,
    }
    if not answer.reply.omit_usage:
        response["usageMetadata"] = {name: count for name, count in counts.items() if count}
    return response
