"""The simulated model: it picks a reply, counts it and keeps the record, in no wire format."""

import logging
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from .cache import Caching, PromptCache
from .request import InputBlock, ModelInput, Request, SimulatedCounts, compact_json, describe
from .script import Reply, Responder

_log = logging.getLogger("ctxwidget.offline")


class Refusal(Exception):
    """The request is answered with an HTTP error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


class PromptTooLong(Exception):
    def __init__(self, tokens: int, window: int) -> None:
        super().__init__(tokens, window)
        self.tokens = tokens
        self.window = window


@dataclass(frozen=True, kw_only=True)
class Served(SimulatedCounts):
    """The record of one answered request."""

    protocol: str
    model: str
    id: str


@dataclass(frozen=True)
class IssuedCall:
    id: str
    name: str
    arguments: Mapping[str, Any]

    @property
    def arguments_json(self) -> str:
        return compact_json(self.arguments)


@dataclass(frozen=True)
class CountedReply:
    """A reply with its ids and counts, ready for a protocol to spell out."""

    reply: Reply
    calls: list[IssuedCall]
    blocks: list[InputBlock]
    served: Served

    @property
    def words(self) -> list[str]:
        """The text in the pieces in which it is streamed."""
        return re.findall(r"\s*\S+|\s+", self.reply.text)


def new_id(prefix: str) -> str:
    # Random, so that two servers never seem to repeat each other's messages.
    return prefix + uuid4().hex[:24]


class SimulatedModel:
    def __init__(self, responder: Responder, window: int | None) -> None:
        self.served: list[Served] = []
        self._responder = responder
        self._window = window
        self._cache = PromptCache()
        self._lock = threading.Lock()

    def answer(
        self,
        prompt: ModelInput,
        *,
        protocol: str,
        caching: Caching,
        id_prefix: str,
        call_prefix: str,
        instead: Reply | None = None,
    ) -> CountedReply:
        """Answer from the script, or with `instead` for a request that no script foresees."""
        tokens = prompt.tokens
        if self._window is not None and tokens > self._window:
            raise PromptTooLong(tokens, self._window)
        reply = instead or self._consult_script(describe(protocol, prompt))
        if reply.status != 200:
            raise Refusal(reply.status, reply.text or "A simulated error.")
        blocks = [InputBlock("assistant", reply.text)] if reply.text else []
        blocks += [InputBlock.tool_call(call.name, call.arguments) for call in reply.tool_calls]
        with self._lock:
            read, written = self._cache.use(prompt, caching)
            counted = {
                "input": tokens - read - written,
                "cache_read": read,
                "cache_write": written,
                "output": sum(block.tokens for block in blocks),
            }
            served = Served(
                protocol=protocol,
                model=prompt.model,
                id=new_id(id_prefix),
                **{**counted, **reply.usage},
            )
            self.served.append(served)
        calls = [
            IssuedCall(new_id(call_prefix), call.name, dict(call.arguments))
            for call in reply.tool_calls
        ]
        return CountedReply(reply, calls, blocks, served)

    def _consult_script(self, request: Request) -> Reply:
        try:
            reply = self._responder(request)
            if not isinstance(reply, Reply):
                raise TypeError(f"expected a Reply, got {type(reply).__name__}")
        except Exception as error:
            _log.exception("The offline server's script failed")
            # Not a 500, which SDKs would retry before they showed the cause.
            raise Refusal(400, f"The offline server's script failed: {error!r}") from error
        return reply
