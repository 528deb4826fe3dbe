"""How far replays are from real re-runs, and how long they take.

python benchmarks/replay.py [error] [speed]

The error is that of each pair in `tests/replay/reruns.py`, on every agent below. The server
is simulated, with three tokenizers, a cache and a clock of its own. Pairs in which `KeepAll` would
have to restore what no request held are left out. Its two misses undo the summaries of a model
whose earlier reasoning the server leaves out.

A speed is the median of seven rounds, since one round can be half as much again. Times are the
least CPU time of several tries, each on a monitor that was just loaded and has worked nothing out.
"""

import gc
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import ctxwidget
from ctxwidget import ContextMonitor, policies

SHORT, LONG = 200, 2000
TIMED: dict[str, Callable[[ContextMonitor], object]] = {
    "`replay()`": lambda run: run.replay(),
    '`cache="1h"`': lambda run: run.replay(cache="1h"),
    "`ClearToolResults(10)`": lambda run: run.replay(policies.ClearToolResults(10)),
    "`SlidingWindow(20)`": lambda run: run.replay(policies.SlidingWindow(20)),
    "`Compact(15_000)`": lambda run: run.replay(policies.Compact(15_000)),
    "`profile()`": lambda run: run.profile(),
    "`suggestions()`": lambda run: run.suggestions(),
}


def print_errors() -> None:
    # In place of this folder, where this script would hide the tests' folder of the same name.
    sys.path[0] = str(Path(__file__).parents[1] / "tests")
    from replay.reruns import AGENTS, PAIRS  # type: ignore[import-not-found]

    worst: dict[str, list[float | None]] = defaultdict(lambda: [None] * 6)
    count = 0
    for kind, agent in AGENTS.items():
        for name, pair in PAIRS.items():
            if not pair.suits(agent):
                continue
            row, errors, count = worst[name.partition(",")[0]], pair.errors(agent), count + 1
            for at, error in enumerate(errors, 0 if agent.api == "messages" else 3):
                row[at] = max(row[at] or 0, abs(error))
            if max(map(abs, errors)) > 0.02:
                print(f"Over 2%: {name} ({kind}):", *(f"{error:+.2%}" for error in errors))
    print(f"The largest error in {count} pairs\n")
    print("| | Marked: peak | tokens | cost | Automatic: peak | tokens | cost |")
    for name, row in worst.items():
        print(f"| {name} |", " | ".join("" if each is None else f"{each:.1%}" for each in row), "|")


def save_run(path: Path, requests: int, *, has_timestamp: bool) -> None:
    """An agent with a marked cache, whose every step adds 150 tokens."""
    monitor, mark = ContextMonitor(), {"cache_control": {"type": "ephemeral"}}
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("read", "idle")]
    messages: list[Any] = [{"role": "user", "content": "Find the deed."}]
    for number in range(requests):
        prompt = 2100 + 150 * number
        read = prompt - 150 if number and not has_timestamp else 0
        usage = {"input_tokens": 0, "output_tokens": 20, "cache_read_input_tokens": read}
        usage["cache_creation_input_tokens"] = prompt - read
        call = {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {"page": number}}
        reply = {"role": "assistant", "content": [call]}
        text = f"It is {number if has_timestamp else 0}. " + "mill " * 2000
        body = {"model": "claude-sonnet-4-6", "system": [{"type": "text", "text": text, **mark}]}
        answer = {"id": f"m{number}", "type": "message", "model": body["model"], "usage": usage}
        request = body | {"tools": tools, "messages": messages, **mark}
        monitor.feed(answer | reply | {"stop_reason": "tool_use"}, request=request)
        result = {"type": "tool_result", "tool_use_id": call["id"]}
        result["content"] = f"{number} " + "deed " * 120
        messages = [*messages, reply, {"role": "user", "content": [result]}]
    monitor.save(path)


def seconds(path: Path, work: Callable[[ContextMonitor], object] | None, tries: int) -> float:
    """With no work, it times loading and `breakdown()`."""
    times = []
    for _ in range(tries):
        run = ctxwidget.load(path)
        gc.collect()
        start = time.process_time()
        _result = work(run) if work else ctxwidget.load(path).breakdown()
        times.append(time.process_time() - start)
    return min(times)


def print_speed() -> None:
    for has_timestamp in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            short, long = Path(folder, "short.json"), Path(folder, "long.json")
            save_run(short, SHORT, has_timestamp=has_timestamp)
            save_run(long, LONG, has_timestamp=has_timestamp)
            peer = seconds(short, None, 15)
            print(f"\nTimestamp: {has_timestamp}. Loading and breakdown(): {peer * 1000:.1f} ms\n")
            print(f"| | Over loading, at {SHORT} requests | {LONG} requests over {SHORT} |")
            for name, work in TIMED.items():
                # A shared machine's speed drifts, so each ratio is of times taken together.
                rounds = [
                    (seconds(short, None, 3), seconds(short, work, 3), seconds(long, work, 1))
                    for _ in range(7)
                ]
                ratio = median(taken / loading for loading, taken, _ in rounds)
                growth = median(longer / taken for _, taken, longer in rounds)
                print(f"| {name} | {ratio:.1f} | {growth:.1f} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("error", "speed"):
        {"error": print_errors, "speed": print_speed}[part]()
