"""What the spans of Anthropic's own SDK say beside OpenTelemetry's standard attributes."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from ...core.events import Pass, RequestUpdated
from ...core.usage import Usage
from ..charges import unusual
from ..fields import Count, convert
from .usage import TURN_GOES_ON

_STOP_REASON = "anthropic.message.stop_reason"
_WRITTEN_FOR_AN_HOUR = "anthropic.usage.cache_creation.ephemeral_1h_input_tokens"
_SUMMARY_PROMPT = "anthropic.usage.compaction.input_tokens"
_SUMMARY_OUTPUT = "anthropic.usage.compaction.output_tokens"
_TIER = "anthropic.response.service_tier"
ATTRIBUTES = (_TIER, _STOP_REASON, _WRITTEN_FOR_AN_HOUR, _SUMMARY_PROMPT, _SUMMARY_OUTPUT)


def describe(ending: RequestUpdated, attributes: Mapping[str, Any], *, shows_reply: bool) -> None:
    """Add them to what the standard attributes gave. A bad count raises `ValueError`."""
    stop, usage = attributes.get(_STOP_REASON), ending.usage
    if stop is None or usage is None:
        return
    for_an_hour, prompt, output = (
        convert(attributes.get(name, 0), Count)
        for name in (_WRITTEN_FOR_AN_HOUR, _SUMMARY_PROMPT, _SUMMARY_OUTPUT)
    )
    if for_an_hour := min(for_an_hour, usage.cache_write or 0):
        ending.usage = usage = replace(usage, cache_write_1h=for_an_hour)
    ending.calls_tool |= stop in TURN_GOES_ON
    ending.is_summary = stop == "compaction"
    # The SDK adds up the answering passes, and does not say how many. Only the reply itself shows
    # that no tool of the server's ran between them.
    ending.is_sum |= stop == "pause_turn" or not shows_reply
    ending.tier = ending.tier or unusual(attributes.get(_TIER))
    if prompt:
        answer = [] if ending.is_summary else [Pass("answer", usage, is_sum=ending.is_sum)]
        ending.passes = [Pass("summary", Usage(input=prompt, output=output)), *answer]
