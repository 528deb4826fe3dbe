"""Counts whose prompt includes the cache, as every provider but Anthropic and Bedrock has them."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple

from ..core.usage import Usage
from .fields import Count, dollars, field

_TICKS_PER_DOLLAR = 10**10
_Counts = TypeVar("_Counts", bound=msgspec.Struct)


class Inclusive(msgspec.Struct, frozen=True, gc=False):
    """`prompt` includes both cache counts, and `output` includes `reasoning`."""

    prompt: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    output: Count | None = None
    reasoning: Count | None = None

    def usage(self) -> Usage | None:
        if self.prompt is None and self.output is None:
            return None
        return Usage.from_inclusive(
            prompt=self.prompt,
            cache_read=self.cache_read,
            cache_write=self.cache_write,
            output=self.output,
            reasoning=self.reasoning and min(self.reasoning, self.output or 0),
        )


def overlay(earlier: _Counts, later: _Counts) -> _Counts:
    """`later`, with what it leaves out taken from `earlier`.

    This comes before the cache is subtracted. Afterwards, a chunk that repeats the prompt count
    without the cache count would have the cached tokens in it twice.
    """
    pairs = zip(astuple(earlier), astuple(later), strict=True)
    return type(later)(*(before if now is None else now for before, now in pairs))


def with_reasoning(
    prompt: int | None, output: int | None, reasoning: int | None, total: int | None
) -> int | None:
    """The output count, reasoning included. xAI counts it apart, which only the total shows."""
    if reasoning and (prompt or 0) + (output or 0) + reasoning == total:
        return (output or 0) + reasoning
    return output


def gateway_cost(usage: Any) -> float | None:
    """What OpenRouter, Perplexity or xAI says in `usage` that the request cost, in US dollars."""
    ticks = field(usage, "cost_in_usd_ticks")
    if isinstance(ticks, int) and abs(ticks) < _TICKS_PER_DOLLAR**2:
        return dollars(ticks / _TICKS_PER_DOLLAR)
    stated = field(usage, "cost")
    itemised = field(stated, "total_cost")
    cost = dollars(stated if itemised is None else itemised)
    if cost is not None and field(usage, "is_byok") is True:
        # With the user's own key, `cost` is only OpenRouter's fee.
        upstream = dollars(field(field(usage, "cost_details"), "upstream_inference_cost"))
        return None if upstream is None else cost + upstream
    return cost
