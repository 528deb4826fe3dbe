"""Token counts, normalised to fields that do not overlap."""

from typing import Self

import msgspec
from msgspec.structs import astuple

_LARGEST_COUNT = 10**15


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Token counts. `None` is a count that was not reported; 0 is a measurement.

    Attributes:
        input: Prompt tokens that were neither read from nor written to the cache.
        cache_read: Prompt tokens read from the cache.
        cache_write: Prompt tokens written to the cache.
        output: Generated tokens, reasoning included.
        reasoning: The part of `output` that is reasoning.
        cache_write_1h: The part of `cache_write` that is kept for an hour, which costs more.
    """

    input: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    output: int | None = None
    reasoning: int | None = None
    cache_write_1h: int | None = None

    def __post_init__(self) -> None:
        for count in astuple(self):
            if count is not None and (type(count) is not int or not 0 <= count <= _LARGEST_COUNT):
                raise ValueError(f"{count!r} is not a token count")

    @classmethod
    def from_inclusive(
        cls,
        *,
        prompt: int | None,
        cache_read: int | None = None,
        cache_write: int | None = None,
        output: int | None = None,
        reasoning: int | None = None,
        total: int | None = None,
    ) -> Self:
        """Usage from a prompt count that includes the cache, unless the counts show otherwise.

        A gateway may pass on a prompt count that leaves the cache out. That shows in a cache count
        above it, or in a `total` that has the cache on top. Any other excess in the `total` is
        output: xAI and Gemini's OpenAI endpoint leave thinking out of their output count.
        """
        if prompt is None:
            return cls(output=output, reasoning=reasoning and min(reasoning, output or 0))
        cached = (cache_read or 0, cache_write or 0)
        excess = (total or 0) - prompt - (output or 0)
        if max(cached) > prompt or (excess == sum(cached) and excess != reasoning):
            prompt, excess = prompt + sum(cached), excess - sum(cached)
        if prompt and excess > 0:
            output = (output or 0) + excess
        reasoning = reasoning and min(reasoning, output or 0)
        # The two cache counts can overlap, and then the prompt count stands.
        read = cache_read and min(cache_read, prompt)
        written = cache_write and min(cache_write, prompt - (read or 0))
        return cls(prompt - (read or 0) - (written or 0), read, written, output, reasoning)

    @property
    def prompt(self) -> int | None:
        """Input and cache together."""
        if self.input is None and self.cache_read is None and self.cache_write is None:
            return None
        return (self.input or 0) + (self.cache_read or 0) + (self.cache_write or 0)

    @property
    def total(self) -> int | None:
        """Prompt and output together."""
        return add_counts(self.prompt, self.output)


NO_USAGE = Usage()


def add_counts(first: int | None, second: int | None) -> int | None:
    return second if first is None else first + (second or 0)


def add(first: Usage, second: Usage) -> Usage:
    return Usage(*map(add_counts, astuple(first), astuple(second)))


def increase(earlier: Usage, later: Usage) -> Usage:
    """How much each count grew. A count that fell grew by 0."""
    pairs = zip(astuple(earlier), astuple(later), strict=True)
    return Usage(*(now and max(0, now - (before or 0)) for before, now in pairs))


def is_at_least(usage: Usage, floor: Usage) -> bool:
    pairs = zip(astuple(usage)[:4], astuple(floor)[:4], strict=True)
    return all((count or 0) >= (least or 0) for count, least in pairs)


def merge(earlier: Usage, later: Usage) -> Usage:
    """One request's usage after a partial update. Counts are cumulative, so they replace."""
    if earlier is NO_USAGE:
        return later
    if later.prompt == 0 and earlier.prompt:
        later = Usage(output=later.output, reasoning=later.reasoning)
    pairs = zip(astuple(earlier), astuple(later), strict=True)
    return Usage(*(before if now is None else now for before, now in pairs))
