"""Inspect's counts in the core's terms."""

from ...core.usage import Usage
from .schema import Counts


def usage_of(counts: Counts) -> Usage:
    """Releases differ in whether input includes the cache and output the thinking. Sums tell."""
    fresh, output = counts.input_tokens, counts.output_tokens
    read, written = counts.input_tokens_cache_read, counts.input_tokens_cache_write
    reasoning, total = counts.reasoning_tokens, counts.total_tokens
    cached = (read or 0) + (written or 0)
    excess = total - (fresh or 0) - (output or 0) if total else cached
    is_thinking = excess == reasoning and (excess != cached or excess > (output or 0))
    if excess < cached or is_thinking:
        return Usage.from_inclusive(
            prompt=fresh, cache_read=read, cache_write=written, output=output,
            reasoning=reasoning, total=total,
        )  # fmt: skip
    if excess > cached:
        output = (output or 0) + excess - cached
    return Usage(fresh, read, written, output, reasoning and min(reasoning, output or 0))
