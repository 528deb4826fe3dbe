"""The CPU time of `monitor.estimate()`, beside that of watching the same request.

    python benchmarks/estimate_cost.py

An agent's next step is estimated and then sent by the real anthropic SDK, to a transport in memory.
What watching costs is timed directly, as the time that a watched call takes beyond an unwatched one
next to it. Each figure is a median. "Objects" has the SDK's own blocks in the history, and
"sliding" drops the oldest exchange at each step.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from anthropic.types import TextBlock
from lineage import CLIENT, SYSTEM, Messages, new_messages

from ctxwidget import ContextMonitor

STEPS = 41
# Messages, and characters in each.
HISTORIES = ((3, 500), (21, 2000), (201, 2000), (201, 20_000), (2001, 2000))


def seconds(work: Callable[[], object]) -> float:
    gc.collect(0)
    start = time.process_time()
    work()
    return time.process_time() - start


def with_objects(messages: Messages) -> Messages:
    for message in messages:
        if message["role"] == "assistant":
            message["content"] = [TextBlock(type="text", text=message["content"])]
    return messages


def race(length: int, characters: int, habit: str) -> tuple[float, float]:
    """The seconds of an estimate, and those that watching adds."""
    written = with_objects if habit == "objects" else list
    monitor, history = ContextMonitor(10**8), written(new_messages(length, characters))
    request: Any = {"model": "claude-sonnet-4-6", "max_tokens": 99, "system": SYSTEM}
    estimating, watching = [], []
    for _ in range(STEPS):
        send = partial(CLIENT.messages.create, **request, messages=history)
        send()
        alone = seconds(send)
        with monitor.watch():
            estimating.append(seconds(partial(monitor.estimate, **request, messages=history)))
            watching.append(seconds(send) - alone)
        history += written(new_messages(2, min(characters, 2000), first_role=1))
        if habit == "sliding":
            del history[1:3]
    return statistics.median(estimating), statistics.median(watching)


def main() -> None:
    print(f"{'':<9}{'messages':>9}{'KB':>7}{'estimate, ms':>14}{'watching, ms':>14}{'ratio':>7}")
    worst = 0.0
    for habit in ("dicts", "objects", "sliding"):
        for length, characters in HISTORIES:
            ours, peer = race(length, characters, habit)
            size = length * characters // 1000
            print(
                f"{habit:<9}{length:>9,}{size:>7,}{ours * 1e3:>14.2f}{peer * 1e3:>14.2f}"
                f"{ours / peer:>7.2f}"
            )
            worst = max(worst, ours / peer)
    sys.exit(worst > 1)


if __name__ == "__main__":
    main()
