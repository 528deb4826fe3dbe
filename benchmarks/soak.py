"""A million requests through a displayed monitor, then 1,000 monitors made and dropped.

It runs in a real kernel, so frames are composed and sent as they are under a notebook.

python benchmarks/soak.py [REQUESTS]
"""

import gc
import sys
import threading
import time
from pathlib import Path
from statistics import median

import comm
import psutil
from feed import events, seconds_per_event
from IPython.display import display
from jupyter_client.manager import run_kernel

import ctxwidget

BATCH = 1000


def resident_bytes() -> int:
    gc.collect()
    return psutil.Process().memory_info().rss


def soak(requests: int) -> None:
    monitor = ctxwidget.ContextMonitor(capacity=2 * requests + 2000)
    display(monitor)
    costs, warm = [], 10 * BATCH
    for first in range(0, requests, BATCH):
        if first == warm:
            before = resident_bytes()
        costs.append(seconds_per_event(monitor, BATCH))
    # Request n is 5 fresh, 1000 + n from the cache and 300 out.
    assert monitor.billed.total == 1305 * requests + requests * (requests - 1) // 2
    assert monitor.widget().frame["now"]["row"]["billed_tokens"] == monitor.billed.total
    assert monitor.faults == 0
    tenth = len(costs) // 10
    early, late = median(costs[1 : tenth + 1]), median(costs[-tenth:])
    print(f"{requests:,} requests, and the bill is exact")
    print(f"an event, frames included: {early * 1e6:.0f} us in the first tenth, ", end="")
    print(f"{late * 1e6:.0f} us in the last, {late / early:.2f} x")
    print(f"kept: {(resident_bytes() - before) / (requests - warm):.0f} bytes a request")


def churn(monitors: int) -> None:
    for _ in range(monitors):
        monitor = ctxwidget.ContextMonitor()
        display(monitor)
        monitor.widget(compact=True)
        for event in events(0, 3):
            monitor.feed(event)


def census(when: str) -> None:
    for thread in threading.enumerate():
        if thread.name == "ctxwidget-frame":
            thread.join()
    # A collection that another thread has begun makes this one return at once.
    gc.collect()
    time.sleep(2)
    megabytes = resident_bytes() / 1e6
    print(
        f"{when}: {threading.active_count()} threads, {len(comm.get_comm_manager().comms)} comms, "
        f"{len(gc.get_objects()):,} objects, {megabytes:.0f} MB"
    )


def in_kernel(*cells: str) -> None:
    def relay(message: dict) -> None:
        if message["msg_type"] == "stream":
            print(message["content"]["text"], end="", flush=True)

    with run_kernel(cwd=Path(__file__).parent) as client:
        for cell in ("from soak import *", *cells):
            reply = client.execute_interactive(cell, output_hook=relay)["content"]
            if reply["status"] != "ok":
                raise SystemExit("\n".join(reply["traceback"]))


if __name__ == "__main__":
    in_kernel(
        "churn(1000)",
        "census('after 1,000 monitors')",
        "churn(1000)",
        "census('after 1,000 more')",
    )
    in_kernel(f"soak({int(sys.argv[1]) if sys.argv[1:] else 1_000_000})")
