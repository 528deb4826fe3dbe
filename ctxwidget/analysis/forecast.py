"""How many more requests fit, as a range.

The room left over the mean growth gives the middle. The range around it covers the scatter of the
requests to come, the doubt about the mean, and a drift that grows with the distance. Where the
latest requests or a trend point elsewhere, it stretches to cover that too.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from math import ceil, exp, sqrt
from typing import TYPE_CHECKING, Literal

import msgspec

from ..core.context import Context
from ..core.history import History
from ..core.ledger import Ledger
from ..core.records import UPPER_BOUNDS

if TYPE_CHECKING:
    import pandas as pd

CONFIDENCE = 0.8
_LEAST_STEPS, _LEAST_STEPS_SINCE_RESET = 4, 2
_RECENT, _MEMORY = 8, 64
_DRIFT = 0.12
_LONGEST = 10**9


class Forecast(msgspec.Struct, frozen=True, kw_only=True):
    """How many more requests it takes to reach a limit, if the conversation grows as it has.

    Attributes:
        low: The fewest. The request that reaches the limit is counted, so 0 means it was reached.
        high: The most.
        until: "compaction" where a threshold was stated, else "window".
        limit: That threshold or window, in tokens.
        growth: The mean growth of late, in tokens a request.
        confidence: The least share of runs in which such a range holds.
    """

    low: int
    high: int
    until: Literal["compaction", "window"]
    limit: int
    growth: int
    confidence: float = CONFIDENCE

    def to_frame(self) -> "pd.DataFrame":
        """The same figures as one row."""
        import pandas as pd

        return pd.DataFrame([msgspec.structs.asdict(self)])


def forecast(
    ledger: Ledger, history: History, context: Context, upto: int | None = None
) -> Forecast | None:
    """`None` with no limit, no exact reading, too little history or no growth."""
    limit = context.threshold or context.capacity
    if not limit or context.tokens is None or context.is_upper_bound:
        return None
    steps = _growth_steps(ledger, history, upto)
    span = requests_left(steps, limit - context.tokens)
    if span is None:
        return None
    return Forecast(
        low=span[0],
        high=span[1],
        until="compaction" if context.threshold else "window",
        limit=limit,
        growth=round(sum(steps) / len(steps)),
    )


def requests_left(steps: Sequence[int], room: int) -> tuple[int, int] | None:
    """The range of requests in which `room` is used up, given each past request's growth."""
    count = len(steps)
    if count < _LEAST_STEPS or sum(steps[-_RECENT:]) <= 0:
        return None
    mean, spread = _mean_and_spread(steps)
    if mean <= 0 or (min(steps) < 0 and mean * sqrt(count) < spread):
        return None
    if room <= 0:
        return 0, 0
    # Student's t, so a short history gives a wide range.
    reach = 1.5 + 2.5 / (count - 1)
    ends = []
    for middle, basis in _middles(steps, room, mean, spread):
        scatter = (spread / mean) ** 2 * (1 / basis + 1 / max(middle, 1))
        drift = _DRIFT * max(middle - 1, 0) / (middle + count / 4)
        factor = exp(min(reach * sqrt(scatter), 3) + drift)
        ends += [middle / factor, middle * factor]
    return ceil(min(*ends, _LONGEST)), ceil(min(max(ends), _LONGEST))


def _middles(
    steps: Sequence[int], room: int, mean: float, spread: float
) -> Iterator[tuple[float, int]]:
    """The requests left under each reading of the history, and how many steps support it."""
    count = len(steps)
    yield room / mean, count
    if count >= 2 * _RECENT:
        recent = sum(steps[-_RECENT:]) / _RECENT
        if abs(recent - mean) > 2 * spread / sqrt(_RECENT):
            yield room / recent, count
    centre = (count - 1) / 2
    leverage = count * (count**2 - 1) / 12
    slope = sum((index - centre) * step for index, step in enumerate(steps)) / leverage
    unexplained = max(0.0, spread**2 * (count - 1) - slope**2 * leverage) / (count - 2)
    if slope**2 * leverage > (2 + 6 / (count - 2)) ** 2 * unexplained:
        pace = max(mean + slope * (centre + 0.5), mean / 4)
        # A slowing run is taken to level off at a quarter of its pace, not to stop.
        final_pace = sqrt(max(pace**2 + 2 * slope * room, 0))
        yield room / ((pace + final_pace) / 2 if final_pace else pace / 4), count


def _mean_and_spread(steps: Sequence[int]) -> tuple[float, float]:
    mean = sum(steps) / len(steps)
    return mean, sqrt(sum((step - mean) ** 2 for step in steps) / (len(steps) - 1))


def _growth_steps(ledger: Ledger, history: History, upto: int | None) -> list[int]:
    """How much each of the latest prompts grew, oldest first. It reaches back over compactions."""
    seqs = history.requests
    stop = len(seqs) if upto is None else bisect_right(seqs, upto)
    boundary, reset = history.latest_reset(upto)
    steps: list[int] = []
    later = None
    for seq in reversed(seqs[max(0, stop - _MEMORY) : stop]):
        if seq < boundary:
            if len(steps) < _LEAST_STEPS_SINCE_RESET or reset not in history.compactions:
                break
            later, (boundary, reset) = None, history.latest_reset(seq)
        request = ledger.request(seq)
        if request.reading is not None:
            prompt = None if request.source in UPPER_BOUNDS else request.reading.prompt
            if later is not None and prompt is not None:
                steps.append(later - prompt)
            later = prompt
    return steps[::-1]
