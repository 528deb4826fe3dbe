"""Runs to test with, and tasks that other processes can import."""

import json
import os
import random
import signal
from pathlib import Path

from traffic import HAIKU, body, fed, usage

import ctxwidget

RECORDED = Path(__file__).parents[2] / "fixtures" / "recorded"
STRATEGIES = {"keep all": 10**9, "sliding window": 60_000, "summarise": 110_000}
PRICES = {HAIKU: {"input": 1.0, "output": 5.0, "cache_read": 0.1}}


def response(prompt, out=10, read=0, **options):
    """A whole response with a context of `prompt + out`, of which `read` came from the cache."""
    return body(usage(prompt - read, read, 0, out), **{"model": HAIKU} | options)


def run(*prompts, **settings):
    return fed([response(prompt) for prompt in prompts], **{"prices": PRICES} | settings)


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def sweep(count, requests=30):
    """Runs that take turns at three strategies."""
    runs = ctxwidget.Runs()
    for number in range(count):
        strategy, limit = list(STRATEGIES.items())[number % 3]
        params = {"strategy": strategy, "seed": number // 3}
        monitor = runs.add(
            ctxwidget.ContextMonitor(thresholds=(), name=f"run-{number}", params=params)
        )
        sizes, prompt = random.Random(number), 3000
        for _ in range(requests):
            read, prompt = prompt, prompt + sizes.randint(10_000, 280_000) // requests
            if prompt > limit and strategy == "summarise":
                monitor.mark_compaction()
                read, prompt = 0, 12_000
            elif prompt > limit:
                read, prompt = 0, limit - sizes.randint(0, 6000)
            monitor.feed(response(prompt, read=read))
    return runs


def report(reporter, size, requests=3):
    """Report requests with contexts of `size + 10`, `2 * size + 10` and so on."""
    monitor = reporter.monitor(name=f"size {size}", params={"size": size})
    for number in range(1, requests + 1):
        monitor.feed(response(number * size))
    return monitor


def watch_and_report(reporter, dies=False):
    monitor = reporter.monitor()
    with monitor.watch():
        monitor.feed(response(100))
        if dies:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def die_once(reporter, marker):
    """Report 20 requests and start another. The first process to do so is then killed."""
    monitor = report(reporter, 100, requests=20)
    if not marker.exists():
        marker.touch()
        monitor.feed({"type": "message_start", "message": response(5000, out=1, stop=None)})
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def scored(strategy, task, score, *prompts, judge=0, **params):
    """A run that costs $1 for a million of `prompts`, and so does its judge."""
    monitor = ctxwidget.ContextMonitor(
        thresholds=(), prices=PRICES, params={"strategy": strategy, "task": task, **params}
    )
    for prompt in prompts or [1000]:
        monitor.feed(response(prompt, out=0))
    if judge:
        with monitor.conversation("judge", overhead=True):
            monitor.feed(response(judge, out=0))
    monitor.score = score
    return monitor
