"""What feeding costs, against tqdm and pandas, and whether it stays flat.

python benchmarks/feed.py
"""

import io
import subprocess
import sys
import time
import timeit
import tracemalloc
from collections.abc import Iterator
from statistics import median
from typing import Any

from anthropic.types import RawContentBlockDeltaEvent
from google.genai.types import GenerateContentResponse
from openai.types.chat import ChatCompletionChunk
from tqdm import tqdm

import ctxwidget

Event = dict[str, Any]
TEXT = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}}
CHAT_TEXT = {
    "id": "c",
    "object": "chat.completion.chunk",
    "created": 0,
    "model": "gpt-4.1",
    "choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": None}],
}
GEMINI_TEXT = {
    "responseId": "g",
    "candidates": [{"content": {"parts": [{"text": "Hi"}], "role": "model"}}],
    "usageMetadata": {"promptTokenCount": 9, "totalTokenCount": 9},
}
REPEATS = 15


def request(number: int) -> list[Event]:
    usage = {"input_tokens": 5, "cache_read_input_tokens": 1000 + number, "output_tokens": 1}
    message = {"id": f"msg_{number:024}", "model": "claude-haiku-4-5", "usage": usage}
    stop = {"stop_reason": "tool_use" if number % 10 else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 300}},
        {"type": "message_stop"},
    ]


def text_deltas() -> None:
    start = request(0)[0]
    cases = {
        "Anthropic, dict": (start, TEXT),
        "Anthropic, SDK object": (start, RawContentBlockDeltaEvent.model_validate(TEXT)),
        "Claude Code, dict": tuple(
            {"type": "stream_event", "event": each} for each in (start, TEXT)
        ),
        "OpenAI chat, dict": (CHAT_TEXT, CHAT_TEXT),
        "OpenAI chat, SDK object": (ChatCompletionChunk.model_validate(CHAT_TEXT),) * 2,
        "Gemini, dict": (GEMINI_TEXT, GEMINI_TEXT),
        "Gemini, SDK object": (GenerateContentResponse.model_validate(GEMINI_TEXT),) * 2,
    }
    for name, (first, event) in cases.items():
        monitor = ctxwidget.ContextMonitor()
        monitor.feed(first)
        names = {"monitor": monitor, "event": event, "bar": tqdm(file=io.StringIO())}
        timers = [
            timeit.Timer(statement, timer=time.process_time, globals=names)
            for statement in ("monitor.feed(event)", "bar.update(1)")
        ]
        rounds = [[timer.timeit(100_000) for timer in timers] for _ in range(REPEATS)]
        ours, peer = map(min, zip(*rounds, strict=True))
        print(f"text delta ({name}): {ours * 1e4:.0f} ns, {ours / peer:.2f} x tqdm.update")


def seconds_to_run(statement: str) -> float:
    program = f"import time; t = time.process_time(); {statement}; print(time.process_time() - t)"
    return float(subprocess.check_output([sys.executable, "-c", program]))


def imports() -> None:
    statements = [
        "import pandas",
        "import ctxwidget",
        "import ctxwidget; ctxwidget.ContextMonitor()",
    ]
    rounds = [[seconds_to_run(each) for each in statements] for _ in range(7)]
    peer, *ours = map(min, zip(*rounds, strict=True))
    for statement, seconds in zip(statements[1:], ours, strict=True):
        print(f"{statement}: {seconds * 1e3:.0f} ms, {seconds / peer:.2f} x import pandas")


def events(first: int, count: int) -> Iterator[Event]:
    return (event for number in range(first, first + count) for event in request(number))


def seconds_per_event(monitor: ctxwidget.ContextMonitor, requests: int) -> float:
    ready = list(events(monitor.billed.requests, requests))
    began = time.process_time()
    for event in ready:
        monitor.feed(event)
    return (time.process_time() - began) / len(ready)


def flatness() -> None:
    young, old = ctxwidget.ContextMonitor(), ctxwidget.ContextMonitor()
    for _ in range(100):
        seconds_per_event(old, 1000)
    # They take turns, so that a busy machine slows both alike.
    rounds = [[seconds_per_event(each, 200) for each in (young, old)] for _ in range(REPEATS)]
    early, late = map(median, zip(*rounds, strict=True))
    print(f"an event with counts: {early * 1e6:.0f} us in a new monitor, ", end="")
    print(f"{late * 1e6:.0f} us after 100,000 requests, {late / early:.2f} x")

    monitor = ctxwidget.ContextMonitor()
    tracemalloc.start()
    for event in events(0, 10_000):
        monitor.feed(event)
    print(f"kept: {tracemalloc.get_traced_memory()[0] / 10_000:.0f} bytes a request")


if __name__ == "__main__":
    text_deltas()
    imports()
    flatness()
