"""The request and response that OpenInference and MLflow copy onto a span, in the API's format."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from ...prompts.parser import RequestParser
from ..anthropic.parser import AnthropicParser
from ..fields import as_json, text
from ..openai.parsers import OpenAIChatParser, OpenAIResponsesParser
from . import mlflow, openinference

PARSERS: dict[str, RequestParser] = {
    "anthropic": AnthropicParser(),
    "chat": OpenAIChatParser(),
    "responses": OpenAIResponsesParser(),
}
_INPUTS, _OUTPUTS = ("input.value", mlflow.INPUTS), ("output.value", mlflow.OUTPUTS)
ATTRIBUTES = (*_INPUTS, *_OUTPUTS)
RAN_SERVER_TOOL = "ctxwidget.ran_server_tool"
_OF_ANTHROPIC = re.compile(rb'"input_schema": ?\{|"type": ?"(?:tool_use|tool_result|thinking)"')
_CALLS_TOOL = re.compile(
    rb'"(?:finish_reason|stop_reason|type)": ?"(?:tool_calls?|tool_use|function_call)"'
)
_SERVER_TOOL = re.compile(
    rb'"type": ?"(?:server_tool_use|mcp_tool_use|'
    rb'(?:web_search|file_search|code_interpreter|mcp)_call)"'
)


class _Message(msgspec.Struct, gc=False):
    role: str


class _Request(msgspec.Struct, gc=False):
    model: str
    messages: list[_Message] | None = None
    system: Any = None
    input: msgspec.Raw = msgspec.Raw()


class _Response(msgspec.Struct, gc=False):
    id: Any = None
    type: Any = None
    object: Any = None

    @property
    def parser(self) -> str | None:
        if self.type == "message":
            return "anthropic"
        return {"chat.completion": "chat", "response": "responses"}.get(str(self.object))


def request_in(texts: Mapping[str, Any]) -> tuple[str, bytes] | None:
    """The name of its parser, and the body. A framework's own arguments are none."""
    body = _first(texts, _INPUTS)
    try:
        request = msgspec.json.decode(body, type=_Request)
    except ValueError:
        return None
    if openinference.HIDDEN.encode() in body:
        return None
    if request.messages:
        return "anthropic" if request.system or _OF_ANTHROPIC.search(body) else "chat", body
    return ("responses", body) if request.input else None


def response_in(texts: Mapping[str, Any]) -> tuple[str, bytes] | None:
    body = _first(texts, _OUTPUTS)
    parser = _response(body).parser
    return (parser, body) if parser else None


def implied(texts: Mapping[str, Any]) -> dict[str, Any]:
    """The standard attributes that the response stands for."""
    body, standard = _first(texts, _OUTPUTS), {}
    if not body:
        return {}
    response = _response(body)
    if response.parser and (name := text(response.id)):
        standard["gen_ai.response.id"] = name
    if _CALLS_TOOL.search(body):
        standard["gen_ai.response.finish_reasons"] = "tool_call"
    if _SERVER_TOOL.search(body):
        standard[RAN_SERVER_TOOL] = "true"
    return standard


def _response(body: bytes) -> _Response:
    try:
        return msgspec.json.decode(body, type=_Response)
    except ValueError:
        return _Response()


def _first(texts: Mapping[str, Any], names: tuple[str, ...]) -> bytes:
    value = next((texts[name] for name in names if name in texts), "")
    return value.encode(errors="replace") if isinstance(value, str) else as_json(value)
