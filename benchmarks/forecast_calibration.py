"""How often the range of `monitor.forecast()` holds, on simulated runs of several shapes.

Each run is fed to a monitor, response by response, until it reaches the compaction threshold.
Every forecast on the way is compared with the requests that truly remained. Exits with an error
if a shape's ranges hold less often than they claim, or are too wide on steady growth.
The shapes were used for tuning, and the default seed was not.
"""

import argparse
import random
from collections.abc import Callable, Iterator
from itertools import count

import pandas as pd

import ctxwidget
from ctxwidget.analysis.forecast import Forecast

THRESHOLD, START, OUTPUT = 167_000, 12_000, 150
WIDEST = 0.5

# A shape gives a request's growth as a multiple of the run's pace. `done` goes from 0 to about 1.
Shape = Callable[[random.Random, int, float], float]
STEADY: dict[str, Shape] = {
    "constant": lambda rng, step, done: 1,
    "steady (±10%)": lambda rng, step, done: rng.uniform(0.9, 1.1),
}
SHAPES: dict[str, Shape] = STEADY | {
    "noisy (±50%)": lambda rng, step, done: rng.uniform(0.5, 1.5),
    "long-tailed": lambda rng, step, done: rng.lognormvariate(-0.5, 1),
    "bursts": lambda rng, step, done: rng.uniform(0.7, 1.3) * (5 if rng.random() < 0.15 else 0.3),
    "in turns": lambda rng, step, done: rng.uniform(0.8, 1.2) * (0.2, 1, 1, 2.6, 0.2)[step % 5],
    "drops reasoning": lambda rng, step, done: (
        rng.uniform(0.8, 1.2) * (1.5 if step % 6 < 5 else -1.5)
    ),
    "speeding up": lambda rng, step, done: rng.uniform(0.8, 1.2) * (0.5 + done),
    "slowing down": lambda rng, step, done: rng.uniform(0.8, 1.2) * max(1.5 - done, 0.3),
}
# No history foretells these. They are reported, and not held to the claim.
UNFORESEEABLE: dict[str, Shape] = {
    "doubles halfway": lambda rng, step, done: rng.uniform(0.8, 1.2) * (0.67, 1.33)[done > 0.5],
}


def forecasts(shape: Shape, rng: random.Random) -> Iterator[tuple[Forecast | None, int]]:
    """One run's forecasts, each with the requests that truly remained."""
    length = rng.randint(15, 150)
    monitor, made, prompt = ctxwidget.ContextMonitor(compacts_at=THRESHOLD), [], START
    for step in count():
        if prompt + OUTPUT >= THRESHOLD:
            break
        usage = {"input_tokens": prompt, "output_tokens": OUTPUT}
        monitor.feed({"type": "message", "id": f"msg_{step}", "role": "assistant", "usage": usage})
        made.append(monitor.forecast())
        prompt += round(shape(rng, step, step / length) * (THRESHOLD - START) / length)
    return zip(made, range(len(made), 0, -1), strict=True)


def measure(name: str, shape: Shape, runs: int, seed: str) -> dict[str, object]:
    rng = random.Random(f"{seed} {name}")
    pairs = [pair for _ in range(runs) for pair in forecasts(shape, rng)]
    made = [(forecast, left) for forecast, left in pairs if forecast]
    widths = pd.Series([(forecast.high - forecast.low) / left for forecast, left in made])
    return {
        "shape": name,
        "forecasts": len(made),
        "given": len(made) / len(pairs),
        "claimed": made[0][0].confidence,
        "held": sum(each.low <= left <= each.high for each, left in made) / len(made),
        "median_width": widths.median(),
        "narrow": (widths <= WIDEST).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300, help="for each shape")
    parser.add_argument("--seed", default="held out")
    options = parser.parse_args()
    shapes = (SHAPES | UNFORESEEABLE).items()
    rows = [measure(name, shape, options.runs, options.seed) for name, shape in shapes]
    table = pd.DataFrame(rows).set_index("shape")
    print(table.round(3).to_string())
    if (table.held < table.claimed)[list(SHAPES)].any():
        raise SystemExit("a range holds less often than it claims")
    if (table.narrow[list(STEADY)] < 0.99).any():
        raise SystemExit("ranges on steady growth are wider than half of what remains")


if __name__ == "__main__":
    main()
