"""Counts whose prompt includes the cache, as every provider but Anthropic and Bedrock has them."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple, replace

from ..core.usage import Usage
from .fields import Count, dollars, field

_TICKS_PER_DOLLAR = 10**10
_Counts = TypeVar("_Counts", bound=msgspec.Struct)


class Inclusive(msgspec.Struct, frozen=True, gc=False):
    """Counts as stated. `prompt` should include the cache, and `output` the `reasoning`."""

    prompt: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    output: Count | None = None
    reasoning: Count | None = None
    total: Count | None = None
    cache_write_1h: Count | None = None

    def usage(self) -> Usage | None:
        if self.prompt is None and self.output is None:
            return None
        usage = Usage.from_inclusive(
            prompt=self.prompt,
            cache_read=self.cache_read,
            cache_write=self.cache_write,
            output=self.output,
            reasoning=self.reasoning,
            total=self.total,
        )
        for_an_hour = min(self.cache_write_1h or 0, usage.cache_write or 0)
        return replace(usage, cache_write_1h=for_an_hour) if for_an_hour else usage


def overlay(earlier: _Counts, later: _Counts) -> _Counts:
    """`later`, with what it leaves out taken from `earlier`.

    This comes before the cache is subtracted. Afterwards, a chunk that repeats the prompt count
    without the cache count would have the cached tokens in it twice.
    """
    pairs = zip(astuple(earlier), astuple(later), strict=True)
    return type(later)(*(before if now is None else now for before, now in pairs))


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
