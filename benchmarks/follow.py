"""What it costs to refresh a followed folder after one session grew, against `ccusage`.

    python benchmarks/follow.py --ccusage PATH_OF_ITS_BINARY

Each session of the corpus of `load.py` is written without its last rows. Then one session at a time
gets half of them, and later the rest. A refresh is timed with the new bill, and ccusage on the same
folder. The folder is followed twice: as if it was last written a week ago, when a session's first
growth means reading it whole, and as if just now, when long sessions are ready to be read on.
"""

import argparse
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from load import ccusage_total, sessions
from load_corpus import write_corpus

import ctxwidget
from ctxwidget.storage.polling import Poller

ROWS_HELD_BACK = 40
WEEK_SECONDS = 7 * 24 * 3600


def processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(clock: Callable[[], float], work: Callable[[], object]) -> float:
    start = clock()
    work()
    return clock() - start


def hold_back(session: Path, age: float) -> list[bytes]:
    """Cut off its last rows, and give them in two parts."""
    rows = session.read_bytes().splitlines(keepends=True)
    count = min(ROWS_HELD_BACK, len(rows) // 2)
    session.write_bytes(b"".join(rows[:-count]))
    os.utime(session, (time.time() - age,) * 2)
    return [b"".join(rows[-count : -count // 2]), b"".join(rows[-count // 2 :])]


def measure(folder: Path, billed: int, age: float, peer: float, clock: Callable[[], float]) -> None:
    held = {session: hold_back(session, age) for session in sessions(folder)}
    start = clock()
    # A look in the background would do the work before it is timed.
    with mock.patch.object(Poller, "start"), ctxwidget.follow_runs(folder, progress=False) as runs:
        _ = runs.billed
        print(f"  first reading: {(clock() - start) / peer:.2f} of ccusage")

        def refresh() -> object:
            runs.refresh()
            return runs.billed

        for name, part in (("no change", None), ("first growth", 0), ("later growth", 1)):
            seconds = []
            for session, parts in held.items():
                if part is not None:
                    with session.open("ab") as file:
                        file.write(parts[part])
                seconds.append(timed(clock, refresh))
            median, worst = statistics.median(seconds), max(seconds)
            print(
                f"  {name}: {1000 * median:.1f} ms, {median / peer:.3f} of ccusage; "
                f"the worst session {worst / peer:.3f}"
            )
    assert runs.billed.total == billed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--ccusage", type=Path, required=True, help="`npm install ccusage@20.0.24`")
    parser.add_argument("--processor-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    clock = processor_seconds if options.processor_time else time.perf_counter
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        billed = write_corpus(folder, options.megabytes)
        assert ccusage_total(options.ccusage, folder) == billed
        peer = min(timed(clock, lambda: ccusage_total(options.ccusage, folder)) for _ in range(5))
        print(f"ccusage: {peer:.2f} s for {len(sessions(folder))} sessions")
        for title, age in (("Written a week ago", WEEK_SECONDS), ("Written just now", 0)):
            print(f"{title}:")
            measure(folder, billed, age, peer, clock)


if __name__ == "__main__":
    main()
