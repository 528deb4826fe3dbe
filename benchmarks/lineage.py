"""What it costs to outline a request's body and to find its conversation.

    python benchmarks/lineage.py

CPU: the real anthropic SDK sends a body of a million tokens (4 MB) to a transport in memory, so
the baseline has no socket or TLS in it. Watched and unwatched calls alternate, and the figure is
the median ratio of neighbouring calls. "Next step" is a history that was sent before, with two
more messages. "All new" has never been seen, so all of it is parsed and sized: that is paid once
in a conversation. The peer is OpenLLMetry's instrumentation.

Evals: each item is one call, with a tool of its own that is never run or with none. The figures are
the median cost of a watched call among the first 300 items, and among the last 300.

Memory: what tracemalloc finds still allocated after a run of requests.
"""

import copy
import gc
import json
import random
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from typing import Any

import anthropic
import httpx2
from watch_stream import traced

from ctxwidget import ContextMonitor

CPU_LIMIT = 1.25
BYTES_PER_REQUEST, BYTES_PER_MESSAGE = 1024, 100
BODY_CHARACTERS = 4_000_000
REPEATS = 11
EVAL_ITEMS, EVAL_SAMPLE, EVAL_GROWTH_LIMIT = 5000, 300, 1.2
WORDS = ["the", "window", "fills", "with", "tokens,", "and", "a", '"meter"', "shows", "it.\n"]
PROSE = " ".join(random.Random(0).choices(WORDS, k=BODY_CHARACTERS // 4))
SYSTEM = "You are a careful engineer. " * 100
FIXED_JOB = [{"words": list(WORDS)} for _ in range(200)]

Messages = list[Any]
_numbers = count()


def answer(request: httpx2.Request) -> httpx2.Response:
    number = next(_numbers)
    message = {
        "id": f"msg_{number:024}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-6",
        "content": [{"type": "text", "text": f"This is the answer that has the number {number}."}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": len(request.content) // 4, "output_tokens": 12},
    }
    if request.url.params.get("tool"):
        call = {"id": f"toolu_{number}", "name": request.url.params["tool"], "input": {}}
        message |= {"content": [{"type": "tool_use", **call}], "stop_reason": "tool_use"}
    headers = {"content-type": "application/json"}
    return httpx2.Response(200, headers=headers, content=iter([json.dumps(message).encode()]))


CLIENT = anthropic.Anthropic(
    api_key="dummy",
    base_url="http://127.0.0.1",
    http_client=httpx2.Client(transport=httpx2.MockTransport(answer)),
)


def send(messages: Messages, system: str = SYSTEM) -> None:
    CLIENT.messages.create(
        model="claude-sonnet-4-6", max_tokens=99, system=system, messages=messages
    )


def new_messages(number: int, characters: int, first_role: int = 0) -> Messages:
    roles = ("user", "assistant")
    return [
        {"role": roles[(first_role + at) % 2], "content": f"{next(_numbers)} {PROSE[:characters]}"}
        for at in range(number)
    ]


def next_steps(length: int) -> Iterator[Messages]:
    history = new_messages(length, BODY_CHARACTERS // length)
    while True:
        yield history
        history = history + new_messages(2, 200, first_role=1)


def all_new(length: int) -> Iterator[Messages]:
    while True:
        yield new_messages(length, BODY_CHARACTERS // length)


def seconds(messages: Messages) -> float:
    start = time.process_time()
    send(messages)
    return time.process_time() - start


def ratio(
    bodies: Iterator[Messages],
    observer: Callable[[], AbstractContextManager[object]],
    repeats: int = REPEATS,
) -> tuple[float, float]:
    """The seconds of an unobserved call, and the observer's ratio to that."""
    pairs = []
    for _ in range(repeats + 1):
        messages = next(bodies)
        alone = seconds(messages)
        with observer():
            pairs.append((alone, seconds(messages)))
    ratios = (observed / alone for alone, observed in pairs[1:])
    return statistics.median(alone for alone, _ in pairs), statistics.median(ratios)


def report_cpu() -> bool:
    print(f"{'1M tokens':<12}{'messages':>9}{'SDK, ms':>9}{'ctxwidget':>11}{'OpenTelemetry':>15}")
    is_kept = True
    for name, bodies in (("next step", next_steps), ("all new", all_new)):
        for length in (1, 21, 201, 2001):
            monitor = ContextMonitor()
            alone, ours = ratio(bodies(length), monitor.watch)
            check(monitor, conversations=1 if bodies is next_steps else REPEATS + 1)
            peer = ratio(bodies(length), traced)[1]
            print(f"{name:<12}{length:>9,}{alone * 1e3:>9.1f}{ours:>11.2f}{peer:>15.2f}")
            is_kept &= ours <= CPU_LIMIT
    return is_kept


def check(monitor: ContextMonitor, *, conversations: int) -> None:
    if (len(monitor.conversations), monitor.faults) != (conversations, 0):
        raise RuntimeError(f"expected {conversations}, found {len(monitor.conversations)}")


def report_memory() -> bool:
    print(f"\n{'kept':<36}{'requests':>9}{'new messages':>14}{'bytes':>8}{'limit':>8}")
    is_kept = True
    cases = {
        "short history": (1, 200, 2, 300, False),
        "1M-token history": (201, 20_000, 2, 100, False),
        "many messages a step": (1, 200, 50, 60, False),
        "timestamp in the system prompt": (1, 200, 2, 100, True),
        "the same, in a long run": (1, 200, 2, 1500, True),
    }
    for name, (length, characters, step, requests, has_timestamp) in cases.items():
        history = new_messages(length, characters)
        history += new_messages(step * (requests + 1), 200, first_role=1)
        monitor = ContextMonitor()
        with monitor.watch():
            send(history[:length])
            send(history[: length + step])
            with Kept() as kept:
                for at in range(2, requests + 2):
                    send(history[: length + step * at], SYSTEM + str(at) * has_timestamp)
        check(monitor, conversations=1)
        step += has_timestamp
        each, limit = kept.bytes // requests, BYTES_PER_REQUEST + BYTES_PER_MESSAGE * step
        print(f"{name:<36}{requests:>9,}{step:>14}{each:>8,}{limit:>8,}")
        is_kept &= each <= limit
    return is_kept


class Kept:
    def __enter__(self) -> "Kept":
        gc.collect()
        tracemalloc.start()
        return self

    def __exit__(self, *_: object) -> None:
        gc.collect()
        # The interpreter's own cache of attribute names, which has a fixed size.
        sys._clear_type_cache()
        self.bytes = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()


def report_many() -> None:
    print(f"\n{'conversations':>13}{'SDK, µs':>9}{'µs added':>10}")
    for number in (100, 1000, 5000):
        histories = [new_messages(3, 200) for _ in range(number)]
        monitor = ContextMonitor()
        with monitor.watch():
            for history in histories:
                send(history[:1])
        sample = iter(random.Random(0).sample(histories, 100))
        alone, ours = ratio(sample, monitor.watch, repeats=99)
        check(monitor, conversations=number)
        print(f"{number:>13,}{alone * 1e6:>9.0f}{alone * (ours - 1) * 1e6:>10.0f}")
    with monitor.watch(), Kept() as kept:
        for _ in range(200):
            send(new_messages(1, 200))
    print(f"A call that begins a conversation keeps {kept.bytes // 200:,} bytes.")


def item_cost(number: int, *, has_tool: bool, has_own_system: bool) -> float:
    """The call's CPU time over that of a fixed job, which a busy machine slows as much."""
    tools: Any = [{"name": f"tool_{number}", "input_schema": {"type": "object"}}] * has_tool
    start = time.process_time()
    CLIENT.messages.create(
        model="claude-sonnet-4-6",
        max_tokens=99,
        system=f"Item {number}. {SYSTEM}" if has_own_system else SYSTEM,
        messages=new_messages(1, 200),
        tools=tools,
        extra_query={"tool": f"tool_{number}"} if has_tool else None,
    )
    middle = time.process_time()
    copy.deepcopy(FIXED_JOB)
    return (middle - start) / (time.process_time() - middle)


def report_evals() -> bool:
    print(f"\n{f'{EVAL_ITEMS:,} one-call items':<36}{'first':>8}{'last':>8}{'growth':>8}")
    is_kept = True
    cases = {
        "no tools": (False, False),
        "a tool each": (True, False),
        "a tool and a system prompt each": (True, True),
    }
    for name, (has_tool, has_own_system) in cases.items():
        item = partial(item_cost, has_tool=has_tool, has_own_system=has_own_system)
        monitor = ContextMonitor()
        with monitor.watch():
            times = list(map(item, range(EVAL_ITEMS)))
        check(monitor, conversations=EVAL_ITEMS)
        if len(monitor.subagents()):
            raise RuntimeError("an item was taken for a subagent")
        first, last = map(statistics.median, (times[:EVAL_SAMPLE], times[-EVAL_SAMPLE:]))
        print(f"{name:<36}{first:>8.2f}{last:>8.2f}{last / first:>8.2f}")
        is_kept &= last / first <= EVAL_GROWTH_LIMIT
    return is_kept


def main() -> int:
    is_kept = report_cpu() & report_memory() & report_evals()
    report_many()
    print(f"\nThe limits are {'kept' if is_kept else 'exceeded'}.")
    return not is_kept


if __name__ == "__main__":
    sys.exit(main())
