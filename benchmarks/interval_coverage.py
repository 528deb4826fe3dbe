"""How often the 95% intervals of `runs.table()` hold the true mean, in simulated sweeps.

python benchmarks/interval_coverage.py [SWEEPS]
"""

import math
import random
import sys
from collections.abc import Callable

from ctxwidget.runs.results.intervals import Scale, estimate

PASSES, SHARES = Scale(0, 1, 1), Scale(0, 1)
TASKS = (3, 5, 10, 30, 100)


def epochs(draw: random.Random) -> float:
    """Four tries at a task that has a difficulty of its own."""
    ease = draw.betavariate(1.4, 0.6)
    return sum(draw.random() < ease for _ in range(4)) / 4


# For each, one task's figure, the true mean and the scale.
CASES: dict[str, tuple[Callable[[random.Random], float], float, Scale]] = {
    "0/1 scores, half pass": (lambda draw: draw.random() < 0.5, 0.5, PASSES),
    "0/1 scores, 80% pass": (lambda draw: draw.random() < 0.8, 0.8, PASSES),
    "0/1 scores, 95% pass": (lambda draw: draw.random() < 0.95, 0.95, PASSES),
    "0/1 scores, four epochs": (epochs, 0.7, PASSES),
    "scores from 0 to 1": (lambda draw: draw.betavariate(5, 1), 5 / 6, SHARES),
    "log-normal costs": (lambda draw: draw.lognormvariate(0, 1), math.exp(0.5), Scale()),
    "rare compactions": (lambda draw: int(draw.expovariate(math.log(6))), 0.2, Scale(step=1)),
    "paired 0/1 scores": (
        lambda draw: (draw.random() < 0.7) - (draw.random() < 0.5),
        0.2,
        PASSES.of_differences(),
    ),
    "paired costs": (
        lambda draw: draw.lognormvariate(0, 1) * draw.gauss(0.3, 0.3),
        0.3 * math.exp(0.5),
        Scale().of_differences(),
    ),
}


def coverage(case: str, tasks: int, sweeps: int) -> float:
    (figure, truth, scale), draw = CASES[case], random.Random(f"{case} {tasks}")
    found = (estimate([figure(draw) for _ in range(tasks)], scale) for _ in range(sweeps))
    return sum(each.low <= truth <= each.high for each in found) / sweeps


if __name__ == "__main__":
    sweeps = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"{'tasks':24}", *(f"{tasks:6}" for tasks in TASKS))
    for case in CASES:
        print(f"{case:24}", *(f"{coverage(case, tasks, sweeps):6.1%}" for tasks in TASKS))
