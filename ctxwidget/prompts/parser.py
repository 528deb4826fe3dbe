"""What a format provides so that its requests can be reduced to items."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .writer import PromptWriter, ReplyWriter

# Reads one piece of a body: a tool's definition, a system prompt or a message.
ReadPiece = Callable[[PromptWriter, Any], None]


@dataclass(slots=True)
class ParsedRequest:
    """A request body, with its long parts still unread.

    Attributes:
        sections: In the order in which the model reads them, a function and the pieces for it to
            read. A piece is any JSON value. Leaving it as `msgspec.Raw` is several times quicker.
        previous: The id of the response that it goes on from, whose history the server holds.
        inherits_tools: The server holds the tools of `previous` too, so they are not sent again.
        server_conversation: The id of a history that the server holds.
        threshold: The size at which the server is asked to compact.
        window: The window that the server is asked to use.
        output_limit: The most tokens that the reply may have.
        forces_tool: The reply must call one named tool, which is how structured output is got.
        has_hidden_part: The server adds content that the body only refers to.
        is_summary: The endpoint summarises the history.
        skips_to_summary: The server ignores what the body holds before a summary of its own.
        may_be_shortened: The server is allowed to clear, cut or summarise part of the body.
        cache_seconds: How long the cache is to last where a mark does not say.
        marks_end: The server is asked to put a cache mark at the end of the prompt.
        has_fixed_cache: Only what the request names or marks is cached, and nothing after it.
        seller: Whose shape of request it is, where that tells who is paid.
    """

    sections: Sequence[tuple[ReadPiece, Sequence[Any]]]
    model: str | None = None
    _: KW_ONLY
    previous: str | None = None
    inherits_tools: bool = False
    server_conversation: str | None = None
    threshold: int | None = None
    window: int | None = None
    output_limit: int | None = None
    forces_tool: bool = False
    has_hidden_part: bool = False
    is_summary: bool = False
    skips_to_summary: bool = False
    may_be_shortened: bool = False
    cache_seconds: int = 0
    marks_end: bool = False
    has_fixed_cache: bool = False
    seller: str | None = None

    def __post_init__(self) -> None:
        # Every request's record holds the name.
        self.model = self.model and sys.intern(self.model)


class RequestParser(ABC):
    """The request side of one format."""

    @abstractmethod
    def parse(self, body: bytes, path: str) -> ParsedRequest | None:
        """`None` if the body is no request of this format. `path` is empty if it is not known."""

    def read_reply(self, writer: ReplyWriter, event: dict[str, Any]) -> None:  # noqa: B027
        """Write what a response, or one event of it, will add to the history.

        Without this, conversations are told apart by their requests alone.
        """
