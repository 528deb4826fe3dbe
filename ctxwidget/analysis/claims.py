"""What is believed about a prompt's new items before its measured size is taken into account."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from ..core.usage import Usage
from .apportion import Claim
from .parts import PREAMBLE, REASONING, PartKey

# Role markers and delimiters, which a chat template puts around each item.
FRAMING_TOKENS = 4
_OWN_ERROR = 0.1
_TOKENIZER_ERROR = 0.2
# An old tokenizer takes three times the estimate for Chinese; anything more is something unseen.
_LEAST_RATIO, _GREATEST_RATIO = 0.2, 4.0
# A provider's markup for one tool call, which it counts as output.
_CALL_MARKUP_TOKENS = 60
_ANSWER: tuple[PartKey, ...] = (("assistant", None), ("tool_call", None))

# Measured tokens for each estimated one: by part, and under `None` for the conversation.
Ratios = Mapping[PartKey | None, float]


@dataclass(slots=True)
class Group:
    """The items of one part that came or went. `tokens` is what those that went had measured."""

    positions: list[int] = field(default_factory=list)
    estimates: list[int] = field(default_factory=list)
    tokens: int = 0


def claims_for(
    arrivals: Mapping[PartKey, Group],
    departures: Mapping[PartKey, Group],
    ratios: Ratios,
    last_answer: Usage | None,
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
            claims[key] = _estimated(estimate * ratios.get(key, ratios[None]), estimate)
    if last_answer is not None and last_answer.output:
        _use_output(claims, arrivals, last_answer.output, last_answer.reasoning)
    return claims


def has_answer(arrivals: Mapping[PartKey, Group]) -> bool:
    return any(key in arrivals for key in _ANSWER)


def learn(ratios: dict[PartKey | None, float], key: PartKey, estimate: int, measured: int) -> None:
    """Move the ratios towards a measurement, the further the more text it covers."""
    observed, overall = measured / estimate, ratios[None]
    known = ratios.get(key, overall)
    ratios[key] = known + (observed - known) * estimate / (estimate + 500)
    ratios[None] = overall + (observed - overall) * estimate / (estimate + 20_000)


def _estimated(expected: float, estimate: int) -> Claim:
    low, high = estimate * _LEAST_RATIO, estimate * _GREATEST_RATIO + _CALL_MARKUP_TOKENS
    expected = min(max(expected, low), high)
    doubt = expected * _OWN_ERROR + FRAMING_TOKENS
    return Claim(expected, doubt, low, high, expected * _TOKENIZER_ERROR)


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
