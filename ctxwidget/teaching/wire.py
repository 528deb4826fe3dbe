"""A request's counts as its provider spelt them, rebuilt: the monitor keeps no events."""

from typing import NamedTuple

import msgspec

from ..core.records import Request
from ..core.usage import Usage


class FieldSpelling(NamedTuple):
    """Where a format puts its counts. A dot in a name is a nested object.

    Attributes:
        carrier: The object that holds them.
        is_inclusive: Its `input` field counts cached tokens too.
        reasoning: A field for reasoning, where that is left out of `output`.
    """

    carrier: str
    input: str
    cache_read: str
    cache_write: str | None
    output: str
    is_inclusive: bool = True
    reasoning: str | None = None


_ANTHROPIC = FieldSpelling(
    "usage",
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
    is_inclusive=False,
)
_SPELLINGS = {
    "anthropic": _ANTHROPIC,
    "claude-stream": _ANTHROPIC,
    "claude-transcript": _ANTHROPIC,
    "claude-statusline": _ANTHROPIC._replace(carrier="current_usage"),
    "openai-chat": FieldSpelling(
        "usage",
        "prompt_tokens",
        "prompt_tokens_details.cached_tokens",
        "prompt_tokens_details.cache_write_tokens",
        "completion_tokens",
    ),
    "openai-responses": FieldSpelling(
        "usage",
        "input_tokens",
        "input_tokens_details.cached_tokens",
        "input_tokens_details.cache_write_tokens",
        "output_tokens",
    ),
    "gemini": FieldSpelling(
        "usageMetadata",
        "promptTokenCount",
        "cachedContentTokenCount",
        None,
        "candidatesTokenCount",
        reasoning="thoughtsTokenCount",
    ),
    "bedrock": FieldSpelling(
        "usage",
        "inputTokens",
        "cacheReadInputTokens",
        "cacheWriteInputTokens",
        "outputTokens",
        is_inclusive=False,
    ),
    "codex": FieldSpelling(
        "last_token_usage",
        "input_tokens",
        "cached_input_tokens",
        "cache_write_input_tokens",
        "output_tokens",
    ),
    "langchain": FieldSpelling(
        "usage_metadata",
        "input_tokens",
        "input_token_details.cache_read",
        "input_token_details.cache_creation",
        "output_tokens",
    ),
    "otel": FieldSpelling(
        "gen_ai.usage",
        "input_tokens",
        "cache_read.input_tokens",
        "cache_creation.input_tokens",
        "output_tokens",
    ),
    "ollama": FieldSpelling(
        "done", "prompt_eval_count", "prompt_eval_cached_count", None, "eval_count"
    ),
}
# A format with no spelling here is shown in the monitor's own words.
_NEUTRAL = FieldSpelling(
    "Usage", "input", "cache_read", "cache_write", "output", is_inclusive=False
)


class WireEvent(msgspec.Struct, frozen=True):
    """`effect` is the code of a sentence on what it did to the reading."""

    name: str
    counts: dict[str, int]
    effect: str


def spelling_of(request: Request) -> FieldSpelling:
    return _SPELLINGS.get(request.format, _NEUTRAL)


def wire_events(request: Request, effect: str) -> list[WireEvent]:
    """The events that carried the request's counts. The last one had this `effect`."""
    spelling, usage = spelling_of(request), request.reading or request.usage
    if usage.total is None:
        return []
    if not request.is_merged or request.shares:
        name = "usage.iterations[-1]" if request.shares and request.reading else spelling.carrier
        if request.source == "turn_total":
            name = "usage"
        return [WireEvent(name, _spell(usage, spelling), effect)]
    first, last = (
        ("message_start", "message_delta") if spelling is _ANTHROPIC else (spelling.carrier,) * 2
    )
    prompt = Usage(usage.input, usage.cache_read, usage.cache_write)
    output = Usage(output=usage.output, reasoning=usage.reasoning)
    return [
        WireEvent(first, _spell(prompt, spelling), "prompt"),
        WireEvent(last, _spell(output, spelling), effect),
    ]


def _spell(usage: Usage, spelling: FieldSpelling) -> dict[str, int]:
    apart = usage.reasoning if spelling.reasoning else None
    fields = (
        (spelling.input, usage.prompt if spelling.is_inclusive else usage.input),
        (spelling.cache_read, usage.cache_read),
        (spelling.cache_write, usage.cache_write),
        (spelling.output, usage.output and usage.output - (apart or 0)),
        (spelling.reasoning, apart),
    )
    return {name: count for name, count in fields if name and count is not None}
