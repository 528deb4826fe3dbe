"""A mean over tasks, with an interval of 95%.

The plain bootstrap takes the tasks that were seen for all that there are. Five tasks that all
passed then give the interval [1, 1]. Here each resample gives the tasks random weights (the
Bayesian bootstrap), and adds one task that was not seen: a very low one for the lower end, and a
very high one for the upper. For scores of 0 and 1 that is Clopper and Pearson's exact interval.
`benchmarks/interval_coverage.py` measures how often it holds.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST_TASKS = 3
_RESAMPLES = 4000
_TAIL = _RESAMPLES // 40
_WEIGHT_BITS = 12
# Evenly spaced quantiles of the exponential distribution.
_WEIGHTS = -np.log((np.arange(2**_WEIGHT_BITS) + 0.5) / 2**_WEIGHT_BITS)
_UNSEEN_WEIGHTS = -np.log((np.arange(_RESAMPLES) + 0.5) / _RESAMPLES)


class Scale(NamedTuple):
    """What values a figure can take. With a `step`, equal values may well be chance."""

    least: float = 0
    most: float = math.inf
    step: float = 0

    def of_differences(self) -> "Scale":
        return Scale(self.least - self.most, self.most - self.least, self.step)


class Estimate(NamedTuple):
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def scale_of_scores(scores: Sequence[float]) -> Scale:
    """Scores from 0 to 1 are taken for shares, and whole or half ones for grades."""
    least = 0 if all(each >= 0 for each in scores) else -math.inf
    most = 1 if all(0 <= each <= 1 for each in scores) else math.inf
    return Scale(least, most, step=all(each % 0.5 == 0 for each in scores))


def estimate(by_task: Sequence[float], scale: Scale, seed: int = 0) -> Estimate:
    """The order of the tasks makes no difference."""
    if not by_task:
        return Estimate()
    values, mean = sorted(by_task), fmean(by_task)
    if len(values) < FEWEST_TASKS:
        return Estimate(mean)
    # The fewer the tasks, the less their extremes say. Chosen by simulation, for skewed costs.
    reach = 1 + 12 / (len(values) - 2)
    below = max(min(reach * (values[0] - mean), values[0] - scale.step - mean), scale.least - mean)
    above = min(max(reach * (values[-1] - mean), values[-1] + scale.step - mean), scale.most - mean)
    totals, sums = _UNSEEN_WEIGHTS.copy(), np.zeros(_RESAMPLES)
    for number, value in enumerate(values):
        weights = _weights(number, seed)
        sums += weights * (value - mean)
        totals += weights
    low = float(np.sort((sums + _UNSEEN_WEIGHTS * below) / totals)[_TAIL - 1])
    high = float(np.sort((sums + _UNSEEN_WEIGHTS * above) / totals)[-_TAIL])
    return Estimate(mean, mean + min(low, 0), mean + max(high, 0))


def _weights(task: int, seed: int) -> NDArray[np.float64]:
    """From a hash and not a generator, so that the page and every NumPy draw the same."""
    counters = np.arange(_RESAMPLES, dtype=np.uint32) + np.uint32(task * _RESAMPLES % 2**32)
    bits = _mixed(_mixed(counters) ^ np.uint32(seed))
    return np.asarray(_WEIGHTS[bits >> (32 - _WEIGHT_BITS)])


def _mixed(bits: NDArray[Any]) -> NDArray[Any]:
    """MurmurHash3's finaliser."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return np.asarray(bits ^ (bits >> 16))
