"""What the parsers of request bodies share."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import msgspec

from ..prompts.writer import PromptWriter, Role

Json = Mapping[str, Any]

ABSENT = msgspec.Raw(b"null")
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
}
_MODEL_IN_PATH = re.compile(
    r"/models?/(.+)(?::[A-Za-z]+|/(?:converse|invoke)[a-z-]*)$|/deployments/([^/]+)/"
    r"|/serving-endpoints/([^/]+)/invocations$|/(?:ai/run|workers-ai)/(@.+)"
)
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_turns_of = msgspec.json.Decoder(list[dict[str, msgspec.Raw]]).decode
_LIFETIME = re.compile(r"(\d{1,6})([smh])")
_SECONDS = {"s": 1, "m": 60, "h": 3600}
# Anthropic's name, which gateways take in other formats too, and OpenAI's.
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")


def role_of(message: Json) -> Role:
    return _ROLES.get(message.get("role") or "", "user")


def present(piece: msgspec.Raw) -> tuple[msgspec.Raw, ...]:
    return () if piece == ABSENT else (piece,)


def as_list(value: Any) -> list[Any]:
    """Several APIs take a single text or object in place of a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def model_in(path: str) -> str | None:
    """The model that a URL path names. Of an ARN, only the last part is kept."""
    found = _MODEL_IN_PATH.search(unquote(path))
    return without_arn(found[found.lastindex or 0]) if found else None


def has_turns(body: bytes, name: str) -> bool:
    """Whether the body has a list with this name, of turns that each have a role."""
    try:
        turns = _turns_of(_fields_of(body).get(name, b"[]"))
    except (ValueError, RecursionError):
        return False
    return bool(turns) and all("role" in each for each in turns)


def without_arn(model: str) -> str:
    return model.rpartition("/")[2] if model.startswith("arn:") else model


def without_cache_mark(block: Json) -> Json:
    """A mark moves on with each request, and must not make its block look changed."""
    return {name: value for name, value in block.items() if name not in _CACHE_MARKS}


def read_cache_mark(writer: PromptWriter, block: Json) -> None:
    """Note the mark on a block that was just written, if it has one."""
    if mark := block.get("cache_control") or block.get("prompt_cache_breakpoint"):
        writer.cache_mark(lifetime(mark))


def lifetime(setting: object) -> int:
    """The seconds in a cache setting's `ttl`, such as "1h", or 0 if it states none."""
    found = _LIFETIME.fullmatch(str(dig(setting, "ttl")))
    return int(found[1]) * _SECONDS[found[2]] if found else 0


def count(value: object) -> int | None:
    """A setting that is a number of tokens. Anything else is the server's to refuse."""
    return value if type(value) is int and 0 < value <= 10**9 else None


def dig(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value
