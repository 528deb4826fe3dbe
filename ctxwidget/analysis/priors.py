"""What is believed about a prompt's items before its measured size is taken into account."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from ..core.records import UPPER_BOUNDS, Request
from ..core.usage import NO_USAGE, Usage
from .apportion import Prior
from .parts import PREAMBLE, REASONING, UNATTRIBUTED, PartKey, PartSizes

# Role markers and delimiters, which a chat template puts around each item.
FRAMING_TOKENS = 4
# Standard deviations, as shares of an estimate: of one text, of a tokenizer that splits all text
# more or less finely than ours, and of how it treats scripts such as Chinese.
_OWN_ERROR, _TOKENIZER_ERROR, _SCRIPT_ERROR = 0.08, 0.12, 0.25
# A harness's rows are sized by their length alone.
_LENGTH_ERROR = 0.25
# An old tokenizer takes three times the estimate for Chinese; anything more is something unseen.
_LEAST_RATIO, _GREATEST_RATIO = 0.2, 4.0
# Definitions and calls are sized as compact JSON, and chat templates write them with spaces.
_SPACED_JSON = 1.12
# A provider's markup for one tool call, which it counts as output.
CALL_MARKUP_TOKENS = 60
# The scale of what is in a prompt and not in the items seen: a harness's reminders, a chat
# template's opening, and the instructions that Anthropic's API adds to a request with tools.
_HARNESS_EXTRAS, _TEMPLATE_EXTRAS, TOOL_USE_EXTRAS = 40, 3, 450
# An image or an encrypted block may take a thousand tokens, whatever its bytes suggest.
_OPAQUE_DOUBT = 1000
# How far the size of what stayed may move: by the error in what was dropped, and when another
# model's tokenizer counts it, or it was never measured.
_DROPPED_ERROR, _UNMEASURED_ERROR = 0.05, 0.3
# A ratio moves halfway for a text of this many tokens, so that one odd message does not set it.
# Other scripts are sized worst, and so are learnt soonest.
_HALFWAY_OTHER, _HALFWAY_PART, _HALFWAY_OVERALL = 500, 2000, 10_000
# Outside these multiples of its estimate, the answer that came back is not the one that was
# counted: the agent edited it, or the count includes reasoning that was not reported.
_LEAST_OUTPUT_RATIO, _GREATEST_OUTPUT_RATIO = 0.6, 3.5
# A counted answer differs as input only by the template's markup.
_OUTPUT_ERROR = 0.02
_ANSWER: tuple[PartKey, ...] = (("assistant", None), ("tool_call", None))

# Measured tokens for each estimated one: of Latin script by part and overall, and of other scripts.
Ratios = dict[PartKey | Literal["latin", "other"], float]


@dataclass(slots=True)
class ItemGroup:
    """The items of one part that came or went.

    Attributes:
        other_script: How much of the sum of `estimates` is for text that is not in Latin script.
        tokens: Their measured size, once it is known.
    """

    positions: list[int] = field(default_factory=list)
    estimates: list[int] = field(default_factory=list)
    other_script: int = 0
    tokens: int = 0


def priors_for(
    arrivals: Mapping[PartKey, ItemGroup],
    departures: Mapping[PartKey, ItemGroup],
    ratios: Ratios,
    last_answer: Usage | None,
    is_whole: bool,
) -> dict[PartKey, Prior]:
    priors = {}
    for key, group in arrivals.items():
        estimate = sum(group.estimates)
        # A summary or reasoning with no text to size: only the provider can read it.
        is_encrypted = key[0] in ("summary", "reasoning") and FRAMING_TOKENS in group.estimates
        if key[0] == "media" or is_encrypted:
            priors[key] = Prior(estimate, estimate + _OPAQUE_DOUBT, 0, inf)
        elif key[0] in PREAMBLE and key in departures:
            priors[key] = _rewritten(estimate, departures[key])
        else:
            priors[key] = _estimated(key, group, ratios, _OWN_ERROR if is_whole else _LENGTH_ERROR)
    if last_answer is not None and last_answer.output:
        _use_output(priors, arrivals, last_answer.output, last_answer.reasoning)
    return priors


def carried_priors(
    totals: PartSizes,
    last: Request | None,
    request: Request,
    arrivals: Mapping[PartKey, ItemGroup],
    departures: Mapping[PartKey, ItemGroup],
) -> tuple[Prior, Prior]:
    """What is believed of the items that stayed, and of what is not attributed, since `last`."""
    unseen = totals.get(UNATTRIBUTED, 0)
    kept = sum(totals.values()) - unseen
    # An error in the size of what left is the opposite error in what stayed.
    dropped = sum(group.tokens for key, group in departures.items() if key[0] not in PREAMBLE)
    kept_doubt = min(kept, dropped) * _DROPPED_ERROR
    unseen_doubt = unseen * dropped / (kept + dropped) if dropped else 0.0
    if last is None:
        kept_doubt = kept * _UNMEASURED_ERROR
        is_claude = request.venue == "api" and "claude" in (request.model or "")
        if is_claude and ("tools", None) in arrivals:
            unseen, unseen_doubt = TOOL_USE_EXTRAS, TOOL_USE_EXTRAS / 3
        unseen_doubt += _TEMPLATE_EXTRAS
    elif last.model != request.model or last.source in UPPER_BOUNDS:
        kept_doubt, unseen_doubt = (
            kept * _UNMEASURED_ERROR,
            unseen_doubt + unseen * _UNMEASURED_ERROR,
        )
    elif not (request.contents and request.contents.is_whole):
        unseen_doubt += _HARNESS_EXTRAS
    elif not departures and not any(key in arrivals for key in _ANSWER):
        # The server may hold the last answer, as it does for a chained response.
        unseen_doubt += (last.reading or NO_USAGE).output or 0
    return _around(kept, kept_doubt), _around(unseen, unseen_doubt)


def learn(ratios: Ratios, key: PartKey, group: ItemGroup) -> None:
    """Move the ratios towards a measurement, the further the more text it covers."""
    estimate = sum(group.estimates)
    surprise = group.tokens - sum(_expected(key, group, ratios))
    # Mixed text teaches the ratio of other scripts if it is mostly in them, and else nothing.
    if group.other_script * 2 > estimate:
        ratios["other"] = ratios.get("other", 1.0) + surprise / (estimate + _HALFWAY_OTHER)
    elif not group.other_script:
        overall = ratios.get("latin", 1.0)
        ratios[key] = ratios.get(key, overall) + surprise / (estimate + _HALFWAY_PART)
        ratios["latin"] = overall + (group.tokens - overall * estimate) / (
            estimate + _HALFWAY_OVERALL
        )


def _expected(key: PartKey, group: ItemGroup, ratios: Ratios) -> tuple[float, float]:
    """The tokens in Latin script, and in others."""
    latin: float = sum(group.estimates) - group.other_script
    if key[0] in ("tools", "tool_call"):
        latin *= _SPACED_JSON
    ratio = ratios.get(key) or ratios.get("latin", 1.0)
    return latin * ratio, group.other_script * ratios.get("other", 1.0)


def _estimated(key: PartKey, group: ItemGroup, ratios: Ratios, error: float) -> Prior:
    estimate = sum(group.estimates)
    latin, other = _expected(key, group, ratios)
    low, high = estimate * _LEAST_RATIO, estimate * _GREATEST_RATIO + CALL_MARKUP_TOKENS
    expected = min(max(latin + other, low), high)
    doubt = (expected + other / 2) * error + FRAMING_TOKENS
    return Prior(expected, doubt, low, high, expected * _TOKENIZER_ERROR, other * _SCRIPT_ERROR)


def _rewritten(estimate: int, old: ItemGroup) -> Prior:
    """A system prompt or tool that replaces one of much the same size is much the same text."""
    expected = old.tokens * estimate / sum(old.estimates)
    doubt = abs(expected - old.tokens) + 1
    return Prior(expected, doubt, expected * _LEAST_RATIO, expected * _GREATEST_RATIO + estimate)


def _use_output(
    priors: dict[PartKey, Prior],
    arrivals: Mapping[PartKey, ItemGroup],
    output: int,
    reasoning: int | None,
) -> None:
    """The last answer comes back as input, and the provider has already counted it as output."""
    keys = [key for key in _ANSWER if key in priors]
    expected = sum(priors[key].expected for key in keys)
    if REASONING in priors:
        # Its text may be a summary or encrypted, and a new turn may leave it out altogether.
        thought = reasoning or max(output - expected, priors[REASONING].expected)
        doubt = thought * (1.0 if ("user", None) in arrivals else _OWN_ERROR) + FRAMING_TOKENS
        priors[REASONING] = Prior(thought, doubt, 0, thought * 2 + CALL_MARKUP_TOKENS)
        if not reasoning:
            return
    count = sum(len(arrivals[key].positions) for key in keys)
    counted = output - (reasoning or 0) + count * FRAMING_TOKENS
    most = _GREATEST_OUTPUT_RATIO * expected + count * CALL_MARKUP_TOKENS
    if keys and _LEAST_OUTPUT_RATIO * expected <= counted <= most:
        for key in keys:
            size = priors[key].expected * counted / expected
            priors[key] = Prior(
                size, size * _OUTPUT_ERROR + FRAMING_TOKENS, priors[key].low, size * 2
            )


def _around(tokens: int, doubt: float) -> Prior:
    """Past three standard deviations, something that was not seen is the likelier cause."""
    return Prior(tokens, doubt, max(0, tokens - 3 * doubt), tokens + 3 * doubt)
