"""What is believed about a prompt's items before its measured size is taken into account."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from ..core.records import UPPER_BOUNDS, Request
from ..core.usage import NO_USAGE, Usage
from .apportion import Claim
from .parts import PREAMBLE, REASONING, UNATTRIBUTED, PartKey, PartSizes

# Role markers and delimiters, which a chat template puts around each item.
FRAMING_TOKENS = 4
_OWN_ERROR, _TOKENIZER_ERROR, _SCRIPT_ERROR = 0.08, 0.12, 0.25
# A harness's rows are sized by their length alone.
_LENGTH_ERROR = 0.25
# An old tokenizer takes three times the estimate for Chinese; anything more is something unseen.
_LEAST_RATIO, _GREATEST_RATIO = 0.2, 4.0
# Definitions and calls are sized as compact JSON, and chat templates write them with spaces.
_SPACED_JSON = 1.12
# A provider's markup for one tool call, which it counts as output.
_CALL_MARKUP_TOKENS = 60
# The scale of what is in a prompt and not in the items seen: a harness's reminders, a chat
# template's opening, and the instructions that Anthropic's API adds to a request with tools.
_HARNESS_EXTRAS, _TEMPLATE_EXTRAS, _TOOL_USE_EXTRAS = 40, 3, 450
_ANSWER: tuple[PartKey, ...] = (("assistant", None), ("tool_call", None))

# Measured tokens for each estimated one: of Latin script by part and overall, and of other scripts.
Ratios = dict[PartKey | Literal["latin", "other"], float]


@dataclass(slots=True)
class Group:
    """The items of one part that came or went.

    Attributes:
        other_script: How much of the sum of `estimates` is for text that is not in Latin script.
        tokens: Their measured size, once it is known.
    """

    positions: list[int] = field(default_factory=list)
    estimates: list[int] = field(default_factory=list)
    other_script: int = 0
    tokens: int = 0


def claims_for(
    arrivals: Mapping[PartKey, Group],
    departures: Mapping[PartKey, Group],
    ratios: Ratios,
    last_answer: Usage | None,
    is_whole: bool,
) -> dict[PartKey, Claim]:
    claims = {}
    for key, group in arrivals.items():
        estimate = sum(group.estimates)
        is_encrypted = key[0] in ("summary", "reasoning") and FRAMING_TOKENS in group.estimates
        if key[0] == "media" or is_encrypted:
            claims[key] = Claim(estimate, estimate + 1000, 0, inf)
        elif key[0] in PREAMBLE and key in departures:
            claims[key] = _rewritten(estimate, departures[key])
        else:
            claims[key] = _estimated(key, group, ratios, _OWN_ERROR if is_whole else _LENGTH_ERROR)
    if last_answer is not None and last_answer.output:
        _use_output(claims, arrivals, last_answer.output, last_answer.reasoning)
    return claims


def carried_claims(
    totals: PartSizes,
    last: Request | None,
    request: Request,
    arrivals: Mapping[PartKey, Group],
    departures: Mapping[PartKey, Group],
) -> tuple[Claim, Claim]:
    """What is believed of the items that stayed, and of what is not attributed, since `last`."""
    unseen = totals.get(UNATTRIBUTED, 0)
    kept = sum(totals.values()) - unseen
    # An error in the size of what left is the opposite error in what stayed.
    dropped = sum(group.tokens for key, group in departures.items() if key[0] not in PREAMBLE)
    kept_doubt = min(kept, dropped) * 0.05
    unseen_doubt = unseen * dropped / (kept + dropped) if dropped else 0.0
    if last is None:
        kept_doubt = kept * 0.3
        is_claude = request.venue == "api" and "claude" in (request.model or "")
        if is_claude and ("tools", None) in arrivals:
            unseen, unseen_doubt = _TOOL_USE_EXTRAS, _TOOL_USE_EXTRAS / 3
        unseen_doubt += _TEMPLATE_EXTRAS
    elif last.model != request.model or last.source in UPPER_BOUNDS:
        kept_doubt, unseen_doubt = kept * 0.3, unseen_doubt + unseen * 0.3
    elif not (request.contents and request.contents.is_whole):
        unseen_doubt += _HARNESS_EXTRAS
    elif not departures and not any(key in arrivals for key in _ANSWER):
        # The server may hold the last answer, as it does for a chained response.
        unseen_doubt += (last.reading or NO_USAGE).output or 0
    return _around(kept, kept_doubt), _around(unseen, unseen_doubt)


def learn(ratios: Ratios, key: PartKey, group: Group) -> None:
    """Move the ratios towards a measurement, the further the more text it covers."""
    estimate = sum(group.estimates)
    surprise = group.tokens - sum(_expected(key, group, ratios))
    if group.other_script * 2 > estimate:
        ratios["other"] = ratios.get("other", 1.0) + surprise / (estimate + 500)
    elif not group.other_script:
        overall = ratios.get("latin", 1.0)
        ratios[key] = ratios.get(key, overall) + surprise / (estimate + 2000)
        ratios["latin"] = overall + (group.tokens - overall * estimate) / (estimate + 10_000)


def _expected(key: PartKey, group: Group, ratios: Ratios) -> tuple[float, float]:
    """The tokens in Latin script, and in others."""
    latin: float = sum(group.estimates) - group.other_script
    if key[0] in ("tools", "tool_call"):
        latin *= _SPACED_JSON
    ratio = ratios.get(key) or ratios.get("latin", 1.0)
    return latin * ratio, group.other_script * ratios.get("other", 1.0)


def _estimated(key: PartKey, group: Group, ratios: Ratios, error: float) -> Claim:
    estimate = sum(group.estimates)
    latin, other = _expected(key, group, ratios)
    low, high = estimate * _LEAST_RATIO, estimate * _GREATEST_RATIO + _CALL_MARKUP_TOKENS
    expected = min(max(latin + other, low), high)
    doubt = (expected + other / 2) * error + FRAMING_TOKENS
    return Claim(expected, doubt, low, high, expected * _TOKENIZER_ERROR, other * _SCRIPT_ERROR)


def _rewritten(estimate: int, old: Group) -> Claim:
    """A system prompt or tool that replaces one of much the same size is much the same text."""
    expected = old.tokens * estimate / sum(old.estimates)
    doubt = abs(expected - old.tokens) + 1
    return Claim(expected, doubt, expected * _LEAST_RATIO, expected * _GREATEST_RATIO + estimate)


def _use_output(
    claims: dict[PartKey, Claim],
    arrivals: Mapping[PartKey, Group],
    output: int,
    reasoning: int | None,
) -> None:
    """The last answer comes back as input, and the provider has already counted it as output."""
    keys = [key for key in _ANSWER if key in claims]
    expected = sum(claims[key].expected for key in keys)
    if REASONING in claims:
        # Its text may be a summary or encrypted, and a new turn may leave it out altogether.
        thought = reasoning or max(output - expected, claims[REASONING].expected)
        doubt = thought * (1.0 if ("user", None) in arrivals else _OWN_ERROR) + FRAMING_TOKENS
        claims[REASONING] = Claim(thought, doubt, 0, thought * 2 + _CALL_MARKUP_TOKENS)
        if not reasoning:
            return
    count = sum(len(arrivals[key].positions) for key in keys)
    counted = output - (reasoning or 0) + count * FRAMING_TOKENS
    if keys and 0.6 * expected <= counted <= 3.5 * expected + count * _CALL_MARKUP_TOKENS:
        for key in keys:
            size = claims[key].expected * counted / expected
            claims[key] = Claim(size, size * 0.02 + FRAMING_TOKENS, claims[key].low, size * 2)


def _around(tokens: int, doubt: float) -> Claim:
    return Claim(tokens, doubt, max(0, tokens - 3 * doubt), tokens + 3 * doubt)
