"""Dividing a measured total among parts that are known more or less well."""

from collections.abc import Sequence
from typing import NamedTuple


class Claim(NamedTuple):
    """A belief about one part's size, in tokens.

    Attributes:
        expected: The best guess, within `low` and `high`, the sizes that can be believed.
        doubt: The standard deviation of its own error.
        shared_doubt: That of an error that all claims make together, as with a strange tokenizer.
        script_doubt: That of an error shared by all text that is not in Latin script.
    """

    expected: float
    doubt: float
    low: float
    high: float
    shared_doubt: float = 0.0
    script_doubt: float = 0.0


def apportion(total: int, claims: Sequence[Claim]) -> list[int] | None:
    """The likeliest sizes that add up to `total`, or `None` if no believable ones do.

    Each claim takes a share of the surprise in proportion to its covariance with the total.
    """
    sizes = [claim.expected for claim in claims]
    shared = sum(claim.shared_doubt for claim in claims)
    script = sum(claim.script_doubt for claim in claims)
    weights = [
        claim.doubt**2 + claim.shared_doubt * shared + claim.script_doubt * script
        for claim in claims
    ]
    while abs(surprise := total - sum(sizes)) > 0.5:
        weight = sum(weights)
        if not weight:
            return None
        is_settled = True
        for index, claim in enumerate(claims):
            size = sizes[index] + surprise * weights[index] / weight
            if not claim.low <= size <= claim.high:
                size, weights[index], is_settled = min(max(size, claim.low), claim.high), 0, False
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
