"""The counts of a Chat Completions response, under each server's names for them."""

from collections.abc import Sequence

import msgspec

from ..counts import Inclusive
from ..fields import Count, convert, field, first_count, listed, own_fields


class _PromptDetails(msgspec.Struct):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_creation_tokens: Count | None = None  # LiteLLM
    cache_creation_input_tokens: Count | None = None  # Alibaba


class _CompletionDetails(msgspec.Struct):
    reasoning_tokens: Count | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_tokens_details: _PromptDetails | None = None
    completion_tokens_details: _CompletionDetails | None = None
    prompt_cache_hit_tokens: Count | None = None  # DeepSeek
    cached_tokens: Count | None = None  # Moonshot
    num_cached_tokens: Count | None = None  # Mistral
    reasoning_tokens: Count | None = None  # SGLang
    cache_read_input_tokens: Count | None = None  # LiteLLM
    cache_creation_input_tokens: Count | None = None  # LiteLLM


class _Timings(msgspec.Struct):
    """llama.cpp's, which it sends even when it was not asked for usage."""

    cache_n: Count | None = None
    prompt_n: Count | None = None
    predicted_n: Count | None = None


def usage_in(event: object, choices: Sequence[object]) -> object:
    """Groq and Moonshot each have a place of their own for a stream's usage."""
    places = (event, field(event, "x_groq"), *choices[:1])
    return next(filter(None, (field(place, "usage") for place in places)), None)


def chat_counts(stated: object, stated_timings: object = None) -> Inclusive:
    timings = convert(stated_timings or {}, _Timings)
    if stated is None:
        # Without `cache_n`, as in old builds, `prompt_n` may be only a part of the prompt.
        if timings.cache_n is None or timings.prompt_n is None:
            return Inclusive()
        prompt = timings.cache_n + timings.prompt_n
        return Inclusive(prompt, timings.cache_n, output=timings.predicted_n)
    usage = convert(stated, _Usage)
    details = usage.prompt_tokens_details or _PromptDetails()
    reasoning = (usage.completion_tokens_details or _CompletionDetails()).reasoning_tokens
    return Inclusive(
        usage.prompt_tokens,
        first_count(
            details.cached_tokens,
            usage.prompt_cache_hit_tokens,
            usage.cached_tokens,
            usage.num_cached_tokens,
            usage.cache_read_input_tokens,
            timings.cache_n,
        ),
        first_count(
            details.cache_write_tokens,
            details.cache_creation_tokens,
            details.cache_creation_input_tokens,
            usage.cache_creation_input_tokens,
        ),
        usage.completion_tokens,
        first_count(reasoning, usage.reasoning_tokens),
        usage.total_tokens,
    )


def is_sum(event: object, usage: object, choices: Sequence[object]) -> bool:
    """Whether the counts add up several choices, or the passes around a server's own tools."""
    if len(choices) > 1 or any(field(choice, "index") for choice in choices):
        return True
    # Groq's compound models.
    breakdown = field(event, "usage_breakdown") or field(field(event, "x_groq"), "usage_breakdown")
    if len(listed(field(breakdown, "models"))) > 1:
        return True
    if any(field(field(choice, "message"), "executed_tools") for choice in choices):
        return True
    # LiteLLM and OpenRouter pass on Anthropic's count of searches.
    return any(own_fields(field(usage, "server_tool_use")).values())
