"""Amazon Bedrock: its own Converse API, and Anthropic's JSON through InvokeModel."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Iterator
from urllib.parse import unquote

from ..model import CountedReply
from ..request import InputBlock, ModelInput, Role, compact_json, mark_breakpoint
from .anthropic import Anthropic
from .base import BROKEN, HttpCall, Json, WholeResponse, WireProtocol

_ERROR_TYPES = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


class _Bedrock(WireProtocol):
    """The envelope that both APIs share. An event is a dict with one key, its name."""

    caching = "explicit"
    stream_type = "application/vnd.amazon.eventstream"

    def model_name(self, call: HttpCall) -> str:
        return unquote(call.path.partition("/model/")[2].rpartition("/")[0])

    def is_streamed(self, call: HttpCall) -> bool:
        return call.path.endswith("-stream")

    def encode(self, event: Json) -> bytes:
        [(name, payload)] = event.items()
        return _encode_event(name, payload)

    def error_event(self, call: HttpCall, answer: CountedReply) -> Json:
        return {"modelStreamErrorException": {"message": BROKEN}}

    def error(self, status: int, message: str) -> WholeResponse:
        kind = _ERROR_TYPES.get(status, "InternalServerException")
        return WholeResponse(
            self.error_body(status, message), status, (("x-amzn-ErrorType", kind),)
        )

    def error_body(self, status: int, message: str) -> Json:
        return {"message": message}


class BedrockInvoke(_Bedrock, Anthropic):
    name = "bedrock-invoke"
    paths = re.compile(r"/model/.+/invoke(-with-response-stream)?$")

    def encode(self, event: Json) -> bytes:
        if "type" in event:
            event = {"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}}
        return super().encode(event)


class BedrockConverse(_Bedrock):
    name = "bedrock"
    paths = re.compile(r"/model/.+/converse(-stream)?$")
    call_prefix = "tooluse_"

    def read(self, call: HttpCall) -> ModelInput:
        prompt = ModelInput(self.model_name(call))
        for tool in call.body.get("toolConfig", {}).get("tools", ()):
            if spec := tool.get("toolSpec"):
                schema = spec["inputSchema"]["json"]
                prompt.define_tool(spec["name"], spec.get("description"), schema)
            elif "cachePoint" in tool:
                mark_breakpoint(prompt.blocks)
        _read_content(prompt.blocks, "system", call.body.get("system", []))
        for message in call.body["messages"]:
            _read_content(prompt.blocks, _role_of(message), message["content"])
        return prompt

    def body(self, call: HttpCall, answer: CountedReply) -> Json:
        text = [{"text": answer.reply.text}] if answer.reply.text else []
        calls = [
            {"toolUse": {"toolUseId": each.id, "name": each.name, "input": each.arguments}}
            for each in answer.calls
        ]
        message = {"role": "assistant", "content": [*text, *calls]}
        return {"output": {"message": message}, **_stop(answer), **_metadata(answer)}

    def content_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield {"messageStart": {"role": "assistant"}}
        for index, block in enumerate(self.body(call, answer)["output"]["message"]["content"]):
            place = {"contentBlockIndex": index}
            if use := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
                delta = {"toolUse": {"input": compact_json(use["input"])}}
                yield {"contentBlockStart": {"start": start, **place}}
                yield {"contentBlockDelta": {"delta": delta, **place}}
            else:
                for word in answer.words:
                    yield {"contentBlockDelta": {"delta": {"text": word}, **place}}
            yield {"contentBlockStop": place}

    def closing_events(self, call: HttpCall, answer: CountedReply) -> Iterator[Json]:
        yield {"messageStop": _stop(answer)}
        yield {"metadata": _metadata(answer)}

    def too_long(self, tokens: int, window: int) -> WholeResponse:
        return self.error(400, "Input is too long for requested model.")


def _role_of(message: Json) -> Role:
    if message["role"] == "assistant":
        return "assistant"
    return "tool" if any("toolResult" in part for part in message["content"]) else "user"


def _read_content(blocks: list[InputBlock], role: Role, content: list[Json]) -> None:
    for part in content:
        match part:
            case {"text": text}:
                blocks.append(InputBlock(role, text))
            case {"toolUse": use}:
                blocks.append(InputBlock.tool_call(use["name"], use["input"]))
            case {"toolResult": result}:
                _read_content(blocks, role, result["content"] or [{"text": ""}])
            case {"cachePoint": _}:
                mark_breakpoint(blocks)
            case {"image": source} | {"document": source} | {"video": source}:
                blocks.append(InputBlock.attachment(role, source))
            case _:
                blocks.append(InputBlock(role, compact_json(part.get("json", part))))


def _stop(answer: CountedReply) -> Json:
    return {"stopReason": "tool_use" if answer.calls else "end_turn"}


def _metadata(answer: CountedReply) -> Json:
    served = answer.served
    metadata: Json = {"metrics": {"latencyMs": 0}}
    if not answer.reply.omit_usage:
        metadata["usage"] = {
            "inputTokens": served.input,
            "cacheReadInputTokens": served.cache_read,
            "cacheWriteInputTokens": served.cache_write,
            "outputTokens": served.output,
            "totalTokens": served.total,
        }
    return metadata


_STRING_HEADER = 7


def _encode_event(name: str, payload: Json) -> bytes:
    """One message of AWS's binary event stream, which botocore can only decode."""
    kind = "exception" if name.endswith("Exception") else "event"
    headers = (
        _header(f":{kind}-type", name)
        + _header(":content-type", "application/json")
        + _header(":message-type", kind)
    )
    body = json.dumps(payload).encode()
    # The total covers the two lengths and the two checksums, of four bytes each.
    prelude = _with_checksum(struct.pack(">II", 16 + len(headers) + len(body), len(headers)))
    return _with_checksum(prelude + headers + body)


def _header(name: str, value: str) -> bytes:
    layout = f">B{len(name)}sBH{len(value)}s"
    return struct.pack(layout, len(name), name.encode(), _STRING_HEADER, len(value), value.encode())


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
