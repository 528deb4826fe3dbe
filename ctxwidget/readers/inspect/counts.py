"""Inspect's counts and its names for models, in the core's terms."""

from functools import lru_cache

from ...core import catalogue
from ...core.usage import Usage
from .schema import Counts

# Their clients reach a cloud under a second prefix, as in "anthropic/bedrock/…".
_MAKERS = ("openai", "anthropic", "google", "mistral")
_CLOUDS = {"azure": "azure", "azureai": "azure", "bedrock": "aws", "vertex": "google"}
# The catalogue would take these for sellers with similar names.
_SELF_HOSTED = ("hf", "vllm", "sglang", "ollama", "llama-cpp-python", "mockllm", "openai-api")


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


@lru_cache(maxsize=256)
def model_and_seller(name: str) -> tuple[str, str | None]:
    """A name keeps a prefix that is no known seller's, so that it gets nobody else's price."""
    provider, _, model = name.partition("/")
    cloud, _, hosted = model.partition("/")
    if not model or provider in _SELF_HOSTED:
        return name, None
    if provider in _MAKERS and cloud in _CLOUDS and hosted:
        return hosted, _CLOUDS[cloud]
    if provider in ("openai", "anthropic"):
        # These clients are pointed at all kinds of servers.
        return model, None
    seller = _CLOUDS.get(provider) or catalogue.seller_named(provider)
    return (model, seller) if seller else (name, None)
