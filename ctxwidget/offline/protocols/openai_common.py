"""What OpenAI's two APIs share."""

import json

from ..model import Served
from ..request import InputBlock, Role
from .base import Json

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


def content_blocks(role: Role, content: str | list[Json] | None) -> list[InputBlock]:
    if isinstance(content, str):
        return [InputBlock(role, content)] if content or role != "assistant" else []
    return [
        InputBlock(role, part["text"]) if "text" in part else InputBlock.attachment(role, part)
        for part in content or ()
    ]


def call_block(call: Json) -> InputBlock:
    # Parsed, so that the spacing of a framework that wrote the JSON again does not count.
    return InputBlock.tool_call(call["name"], json.loads(call["arguments"] or "{}"))


def prompt_details(served: Served) -> Json:
    return {"cached_tokens": served.cache_read, "cache_write_tokens": served.cache_write}


def error_body(
    status: int, message: str, code: str | None = None, param: str | None = None
) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}
