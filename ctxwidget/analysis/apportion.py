"""Making parts, whose sizes are known more or less well, add up to a measured total."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from ..core.records import StatedParts
from .parts import KINDS, PREAMBLE, UNATTRIBUTED, Kind, PartKey, PartSizes, part_key


class Prior(NamedTuple):
    """A belief about one part's size, in tokens.

    Attributes:
        expected: The best guess, within `low` and `high`, the sizes that can be believed.
        doubt: The standard deviation of its own error.
        shared_doubt: That of an error that all priors make together, as with a strange tokenizer.
        script_doubt: That of an error shared by all text that is not in Latin script.
    """

    expected: float
    doubt: float
    low: float
    high: float
    shared_doubt: float = 0.0
    script_doubt: float = 0.0


def apportion(total: int, priors: Sequence[Prior]) -> list[int] | None:
    """The likeliest sizes that add up to `total`, or `None` if no believable ones do.

    Each prior takes a share of the surprise in proportion to its covariance with the total.
    """
    sizes = [prior.expected for prior in priors]
    shared = sum(prior.shared_doubt for prior in priors)
    script = sum(prior.script_doubt for prior in priors)
    weights = [
        prior.doubt**2 + prior.shared_doubt * shared + prior.script_doubt * script
        for prior in priors
    ]
    while abs(surprise := total - sum(sizes)) > 0.5:
        weight = sum(weights)
        if not weight:
            return None
        is_settled = True
        for index, prior in enumerate(priors):
            size = sizes[index] + surprise * weights[index] / weight
            if not prior.low <= size <= prior.high:
                size, weights[index], is_settled = min(max(size, prior.low), prior.high), 0, False
            sizes[index] = size
        if is_settled:
            break
    return divide(total, sizes)


def divide(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in proportion to `weights` that add up to `total`."""
    if len(weights) == 1:
        return [total]
    whole = sum(weights)
    if not whole:
        weights, whole = [1] * len(weights), len(weights)
    shares, reached, given = [], 0.0, 0
    for weight in weights[:-1]:
        reached += weight
        share = min(total, round(total * reached / whole)) - given
        shares.append(share)
        given += share
    return [*shares, total - given]


def fit(totals: PartSizes, prompt: int, *, keeps_unseen: bool) -> None:
    """Make `totals` add up to `prompt`.

    A prompt that shrank out of sight lost history, as when a server clears old tool results.
    `keeps_unseen` says that what is not attributed is a harness's preamble, which stays.
    """
    excess = sum(totals.values()) - prompt
    unseen = totals.get(UNATTRIBUTED, 0)
    if excess < 0 or (excess and not keeps_unseen):
        totals[UNATTRIBUTED] = max(0, unseen - excess)
        excess -= unseen - totals[UNATTRIBUTED]
    if excess:
        history = [key for key in totals if key[0] not in PREAMBLE and key != UNATTRIBUTED]
        held = sum(totals[key] for key in history)
        if excess < held:
            rescale(totals, history, held - excess)
        else:
            rescale(totals, list(totals), prompt)


def restate(totals: PartSizes, stated: StatedParts, *, is_current: bool) -> None:
    """Take a harness's figures: all if they are about this prompt, else its preamble's."""
    prompt = sum(totals.values())
    figures: PartSizes = {}
    for name, tool, tokens in stated.parts:
        if tokens > 0 and name in (KINDS[:-1] if is_current else PREAMBLE):
            key = part_key(cast("Kind", name), tool)
            figures[key] = figures.get(key, 0) + tokens
    replaced = {kind for kind, _ in figures} | {"unattributed"}
    for key in [key for key in totals if key[0] in replaced]:
        del totals[key]
    room = prompt - sum(figures.values())
    if 0 <= room < sum(totals.values()):
        rescale(totals, list(totals), room)
    totals.update(figures)
    fit(totals, prompt, keeps_unseen=False)


def rescale(totals: PartSizes, keys: list[PartKey], tokens: int) -> None:
    totals.update(zip(keys, divide(tokens, [totals[key] for key in keys]), strict=True))
