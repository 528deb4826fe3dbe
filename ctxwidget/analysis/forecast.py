"""How many more requests fit, as a range.

The room left over the mean growth gives the middle. The range around it covers the scatter of the
requests to come, the doubt about the mean, and a drift that grows with the distance. Where the
latest requests or a trend point elsewhere, it stretches to cover that too.
"""

from bisect import bisect_right
from collections.abc import Sequence
from math import ceil, exp, log, sqrt
from typing import TYPE_CHECKING, Literal

import msgspec

from ..core.browser import require_pandas
from ..core.context import Context
from ..core.history import History
from ..core.ledger import Ledger
from ..core.records import UPPER_BOUNDS

if TYPE_CHECKING:
    import pandas as pd

CONFIDENCE = 0.75
# Fewer steps show no scatter. After a compaction, two must show that the growth has resumed before
# the earlier steps count.
_LEAST_STEPS, _LEAST_STEPS_SINCE_RESET = 4, 2
# An agent that turns from reading files to editing them changes its pace. The latest few steps show
# that, and steps from long ago say nothing of it.
_RECENT, _MEMORY = 8, 64
# As logarithms of a factor on the requests left: how far the pace may wander before a distant
# limit, and a cap for when one huge tool result dwarfs every other step.
_DRIFT, _WIDEST = 0.14, 3
# A clear trend's t statistic, given a long history, as when each result is longer than the last.
# A short history needs more.
_CLEAR = 1.4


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
        require_pandas()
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
    if count < _LEAST_STEPS or not (_is_growing(steps) and _is_growing(steps[-_RECENT:])):
        return None
    if room <= 0:
        return 0, 0
    mean, spread = _mean_and_spread(steps)
    middle = room / mean
    trend, certainty = _by_trend(steps, room, mean, spread)
    drift = _DRIFT * max(middle - 1, 0) / (middle + count / 4)
    # A faint trend moves the range a little. A clear one, or a change of pace, stretches it.
    lean = log(trend / middle) * min(certainty, 1) ** 2
    middles = [middle * exp(max(-drift, min(lean, drift)))]
    if certainty > _CLEAR + 8 / (count - 2):
        middles.append(trend)
    recent = sum(steps[-_RECENT:]) / _RECENT
    # The latest steps are two standard errors from the mean: the agent has begun other work.
    if count >= 2 * _RECENT and abs(recent - mean) > 2 * spread / sqrt(_RECENT):
        middles.append(room / recent)
    # Close to Student's t, so a short history gives a wide range.
    reach = 1.5 + 2.5 / (count - 1)
    scatter = spread / mean * sqrt(1 / count + 1 / max(middle, 1))
    factor = exp(min(reach * scatter, _WIDEST) + drift)
    return ceil(min(middles) / factor), ceil(max(middles) * factor)


def _is_growing(steps: Sequence[int]) -> bool:
    """Whether the gains outweigh the losses by more than chance, unlike in a sliding window."""
    mean, spread = _mean_and_spread(steps)
    return mean > 0 and (min(steps) >= 0 or mean * sqrt(len(steps)) > spread)


def _by_trend(steps: Sequence[int], room: int, mean: float, spread: float) -> tuple[float, float]:
    """The requests left if the pace goes on changing as it has, and that trend's t statistic."""
    count = len(steps)
    centre, leverage = (count - 1) / 2, count * (count**2 - 1) / 12
    slope = sum((index - centre) * step for index, step in enumerate(steps)) / leverage
    explained = slope**2 * leverage
    unexplained = max(1.0, (spread**2 * (count - 1) - explained) / (count - 2))
    # A falling trend must not reach a pace of zero, at which the window would never fill.
    pace = max(mean + slope * (centre + 0.5), mean / 4)
    final_pace = sqrt(max(pace**2 + 2 * slope * room, 0))
    return room / ((pace + final_pace) / 2), sqrt(explained / unexplained)


def _mean_and_spread(steps: Sequence[int]) -> tuple[float, float]:
    mean = sum(steps) / len(steps)
    return mean, sqrt(sum((step - mean) ** 2 for step in steps) / (len(steps) - 1))


def _growth_steps(ledger: Ledger, history: History, upto: int | None) -> list[int]:
    """How much each of the latest prompts grew, oldest first. It spans reported compactions."""
    seqs = history.requests
    stop = len(seqs) if upto is None else bisect_right(seqs, upto)
    boundary, reset = history.latest_reset(upto)
    steps: list[int] = []
    later = None
    for seq in reversed(seqs[max(0, stop - _MEMORY) : stop]):
        if seq < boundary:
            compaction = history.compactions.get(reset)
            if len(steps) < _LEAST_STEPS_SINCE_RESET or compaction is None or compaction.inferred:
                break
            later, (boundary, reset) = None, history.latest_reset(seq)
        request = ledger.request(seq)
        if request.reading is not None:
            prompt = None if request.source in UPPER_BOUNDS else request.reading.prompt
            if later is not None and prompt is not None:
                steps.append(later - prompt)
            later = prompt
    return steps[::-1]
