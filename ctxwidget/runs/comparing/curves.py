"""A run's context, request by request, in few enough points to send."""

import msgspec

from ...core.meter import Meter
from ..summary import context_of, main_requests

_POINTS_IN_ALL = 24_000
_FEWEST_POINTS, _MOST_POINTS = 16, 512


class Curve(msgspec.Struct):
    """`x` counts the main conversation's requests from 1. A `y` of `None` was not measured."""

    x: list[int]
    y: list[int | None]


def points_for(runs: int) -> int:
    """A power of two, so that one more run seldom changes it."""
    share = max(_POINTS_IN_ALL // max(runs, 1), _FEWEST_POINTS)
    return min(1 << (share.bit_length() - 1), _MOST_POINTS)


def curve_of(meter: Meter, points: int) -> Curve:
    requests = main_requests(meter)
    if requests and requests[-1].status == "in_flight" and not requests[-1].reading:
        requests.pop()
    return reduced([context_of(each) if each.reading else None for each in requests], points)


def reduced(tokens: list[int | None], points: int) -> Curve:
    """Keep both ends, and each stretch's highest and lowest, so that peaks and drops survive."""
    count, stretches = len(tokens), points // 2
    kept = set(range(count)) if count <= points else {0, count - 1}
    for stretch in range(stretches if count > points else 0):
        start, stop = stretch * count // stretches, (stretch + 1) * count // stretches
        known = [
            (each, at) for at, each in enumerate(tokens[start:stop], start) if each is not None
        ]
        kept.update((min(known)[1], max(known)[1]) if known else (start,))
    positions = sorted(kept)
    return Curve([at + 1 for at in positions], [tokens[at] for at in positions])
