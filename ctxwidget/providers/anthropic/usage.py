"""Anthropic's `usage` object, which Claude Code passes on as it is."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import msgspec

from ...core.events import CompactionSeen, Pass, RequestUpdated
from ...core.usage import Usage
from ..charges import itemised, unusual
from ..fields import Count, convert

_ROLES: dict[str | None, Literal["answer", "summary", "aside"]] = {
    None: "answer",
    "message": "answer",
    "fallback_message": "answer",
    "compaction": "summary",
}

_SELLERS_BY_ID = {"msg_bdrk_": "aws", "msg_vrtx_": "google"}


class _OutputDetails(msgspec.Struct, gc=False):
    thinking_tokens: Count | None = None


class _CacheCreation(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class _ServerTools(msgspec.Struct, gc=False):
    web_search_requests: Count | None = None
    web_fetch_requests: Count | None = None
    code_execution_requests: Count | None = None
    tool_search_requests: Count | None = None


class PassCounts(msgspec.Struct, gc=False):
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    output_tokens: Count | None = None
    output_tokens_details: _OutputDetails | None = None
    cache_creation: _CacheCreation | None = None

    def counts(self) -> Usage:
        details, lifetimes = self.output_tokens_details, self.cache_creation
        return Usage(
            self.input_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.output_tokens,
            details.thinking_tokens if details else None,
            lifetimes.ephemeral_1h_input_tokens if lifetimes else None,
        )


class _Iteration(PassCounts, gc=False):
    type: str | None = None
    model: str | None = None


class AnthropicUsage(PassCounts, gc=False):
    iterations: list[_Iteration] | None = None
    server_tool_use: _ServerTools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None

    def passes(self, waived: Container[str | None] = ()) -> list[Pass]:
        """`waived` has the models whose refusal is free if it came before any output."""
        return [
            Pass(
                _ROLES.get(each.type, "aside"),
                each.counts(),
                each.model,
                is_free=each.model in waived and not each.output_tokens,
            )
            for each in self.iterations or ()
        ]

    def add_charges(self, update: RequestUpdated) -> None:
        update.tier, update.speed, update.region = map(
            unusual, (self.service_tier, self.speed, self.inference_geo)
        )
        if tools := self.server_tool_use:
            update.itemised = itemised(
                web_searches=tools.web_search_requests, side_charges=tools.code_execution_requests
            )

    def only_pass(self) -> PassCounts | None:
        """The counts of a request that was one pass over a prompt of known size, at plain rates."""
        if self._has_charges():
            return None
        counts: PassCounts = self
        if self.iterations:
            counts = first = self.iterations[0]
            if len(self.iterations) > 1 or _ROLES.get(first.type) != "answer":
                return None
        elif self.server_tool_use is not None and self.ran_server_tools():
            return None
        return counts if counts.cache_read_input_tokens or counts.input_tokens else None

    def _has_charges(self) -> bool:
        tools = self.server_tool_use
        if tools is not None and (tools.web_search_requests or tools.code_execution_requests):
            return True
        return _is_unusual(self.service_tier, self.speed, self.inference_geo)

    def ran_server_tools(self) -> bool:
        tools = self.server_tool_use
        return tools is not None and any(msgspec.structs.astuple(tools))

    def only_outgrows(self, earlier: "AnthropicUsage") -> bool:
        """Whether this is `earlier` with more output, and no other change."""
        output = earlier.output_tokens
        return (
            (self.output_tokens or 0) > (output or 0)
            and not self.iterations
            and msgspec.structs.replace(self, output_tokens=output) == earlier
        )

    def is_made_up(self) -> bool:
        """Whether this is the row of zeros that a harness writes where it has no counts."""
        return not (
            self.input_tokens
            or self.cache_read_input_tokens
            or self.cache_creation_input_tokens
            or self.output_tokens
            or self.iterations
        )


def seller_of(message_id: str | None) -> str | None:
    return _SELLERS_BY_ID.get(message_id[:9]) if message_id else None


# Every row of a transcript is asked.
@lru_cache(maxsize=64)
def _is_unusual(*terms: str | None) -> bool:
    return any(map(unusual, terms))


def passed_on(usage: object) -> AnthropicUsage:
    """Claude's own counts in what a framework or gateway gives as usage, if it has kept any."""
    with suppress(ValueError):
        return convert(usage or {}, AnthropicUsage)
    return AnthropicUsage()


def compactions_in(passes: Sequence[Pass], message_id: str | None) -> Iterator[CompactionSeen]:
    """The compactions that a response's passes show, for a route that has no content blocks."""
    for number in range(sum(each.role == "summary" for each in passes)):
        mark = compaction_mark(message_id, number, "ended")
        yield CompactionSeen(status="completed", is_inline=True, id=mark)


def compaction_mark(message_id: str | None, number: int, step: str) -> str | None:
    """The same on every route, so that a compaction counts once."""
    return message_id and f"{message_id}/{number}/{step}"


SERVER_TOOL_BLOCKS = frozenset({"server_tool_use", "mcp_tool_use"})
# Each comes of a pass whose tokens are in `iterations` alone.
SIDE_PASS_BLOCKS = frozenset({"compaction", "advisor_tool_result"})
# The stop reasons after which the caller sends the conversation again.
TURN_GOES_ON = ("tool_use", "pause_turn", "compaction", "server_timeout")
