"""What a wire format provides so that its requests can be outlined."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import unquote

import msgspec

from .items import ASSISTANT, SYSTEM, USER
from .replies import ReplyWriter
from .writer import Writer

Json = Mapping[str, Any]
Piece = msgspec.Raw | bytes
# Reads one decoded piece: a tool's definition, a system prompt or a message.
Read = Callable[[Writer, Any], None]

ABSENT = msgspec.Raw(b"null")
_ROLES = {"system": SYSTEM, "developer": SYSTEM, "assistant": ASSISTANT, "model": ASSISTANT}
_MODEL_IN_PATH = re.compile(
    r"/models?/(.+)(?::[A-Za-z]+|/(?:converse|invoke)[a-z-]*)$|/deployments/([^/]+)/"
)


@dataclass(slots=True)
class Envelope:
    """A request body, with its long parts still unread.

    Attributes:
        sections: The pieces in the order in which the model reads them, with a reader for each run.
        previous: The id of the response that it goes on from, whose history the server holds.
        server_conversation: The id of a history that the server holds.
        threshold: The size at which the server is asked to compact.
        window: The window that the server is asked to use.
        output_limit: The most tokens that the reply may have.
        forces_tool: The reply must call one named tool, which is how structured output is got.
        has_hidden_part: The server adds content that the body only refers to.
        is_summary: The endpoint summarises the history.
    """

    sections: Sequence[tuple[Read, Sequence[Piece]]]
    model: str | None = None
    previous: str | None = None
    server_conversation: str | None = None
    threshold: int | None = None
    window: int | None = None
    output_limit: int | None = None
    forces_tool: bool = False
    has_hidden_part: bool = False
    is_summary: bool = False

    def __post_init__(self) -> None:
        # Every request's record holds the name.
        self.model = self.model and sys.intern(self.model)


class Dialect(ABC):
    """The request side of one format.

    Attributes:
        reply_marker: Bytes that every stream event holds which `read_reply` has a use for.
        summary_replaces_history: The server ignores what a request holds before its own summary.
    """

    reply_marker: ClassVar[bytes] = b'"name"'
    summary_replaces_history: ClassVar[bool] = False

    @abstractmethod
    def open(self, body: bytes, path: str) -> Envelope | None:
        """`None` if the body is no request to a model."""

    @abstractmethod
    def read_reply(self, writer: ReplyWriter, event: Json) -> None:
        """Write what a response, or one event of it, will add to the history."""

    def link_of(self, event: Json) -> str | None:
        """The `previous` by which a request can go on from this response, if that is not its id."""
        return None


def role_of(message: Json) -> int:
    return _ROLES.get(message.get("role") or "", USER)


def present(piece: msgspec.Raw) -> tuple[Piece, ...]:
    return () if piece == ABSENT else (piece,)


def model_in(path: str) -> str | None:
    """The model that a URL path names. Of an ARN, only the last part is kept."""
    found = _MODEL_IN_PATH.search(unquote(path))
    return without_arn(found[1] or found[2]) if found else None


def without_arn(model: str) -> str:
    return model.rpartition("/")[2] if model.startswith("arn:") else model


def without_cache_control(block: Json) -> Json:
    return {name: value for name, value in block.items() if name != "cache_control"}


def count(value: object) -> int | None:
    """A setting that is a number of tokens. Anything else is the server's to refuse."""
    return value if type(value) is int and 0 < value <= 10**9 else None


def dig(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value
