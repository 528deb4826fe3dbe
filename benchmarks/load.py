"""What loading Claude Code transcripts costs, against a bare `json.loads` loop and `ccusage`.

    python benchmarks/load.py [--ccusage PATH_OF_ITS_BINARY]

`load_corpus.py` writes the transcripts and says what they are like. On one core, times are CPU
time: each session is read by the loop and by `load` in turn, and a ratio is the median of the
repeats. The loop reads text, which is quicker than bytes. On all cores, times are the least wall
time. Imports and the catalogue of windows are left out, except where a new process is timed.

A second process takes about 0.15 s to start, as it is a new interpreter. Leaving out the sizes of
blocks would save about an eighth of `load`, which is too little to match ccusage.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from load_corpus import LAYOUTS, write_corpus

import ctxwidget

LOAD_AND_KEEP = """
import sys, time, ctxwidget
ctxwidget.load(sys.argv[1])
start = time.process_time()
monitors = [ctxwidget.load(path) for path in sys.argv[2:]]
print(time.process_time() - start)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
LOAD_RUNS = "import sys, ctxwidget; ctxwidget.load_runs(sys.argv[1], progress=False).billed"


def sessions(folder: Path) -> list[Path]:
    return sorted(folder.glob("projects/*/*.jsonl"))


def parse_only(session: Path) -> None:
    for path in (session, *session.with_suffix("").rglob("*.jsonl")):
        with path.open(encoding="utf-8") as lines:
            for line in lines:
                json.loads(line)


def one_core(folder: Path, billed: int, repeats: int) -> None:
    paths, rounds = sessions(folder), []
    assert sum(ctxwidget.load(path).billed.total or 0 for path in paths) == billed
    for _ in range(repeats):
        seconds: dict[tuple[str, str], float] = defaultdict(float)
        for path in paths:
            times = [time.process_time()]
            parse_only(path)
            times.append(time.process_time())
            monitor = ctxwidget.load(path)
            times.append(time.process_time())
            _ = monitor.billed
            times.append(time.process_time())
            for layout in (path.parent.name, "all"):
                seconds[layout, "loop"] += times[1] - times[0]
                seconds[layout, "load"] += times[2] - times[1]
                seconds[layout, "bill"] += times[3] - times[1]
        rounds.append(seconds)
    print(f"One core, {len(paths)} sessions:")
    for layout in ("all", *LAYOUTS):
        loop = statistics.median(each[layout, "loop"] for each in rounds)
        load, bill = (
            statistics.median(each[layout, step] / each[layout, "loop"] for each in rounds)
            for step in ("load", "bill")
        )
        print(
            f"  {layout}: load is {load:.2f} of the loop's {loop:.2f} s, {bill:.2f} with the bill"
        )


def in_new_process(paths: list[Path], warm_up: Path) -> tuple[float, float]:
    """The CPU seconds that loading takes, and the whole process's peak memory in MB."""
    command = [sys.executable, "-c", LOAD_AND_KEEP, str(warm_up), *map(str, paths)]
    seconds, kilobytes = subprocess.check_output(command).split()
    return float(seconds), int(kilobytes) * 1024 / 1e6


def as_one_file(folder: Path) -> Path:
    """All sessions' own rows as one long transcript, where a cost that grows would show."""
    path = folder / "joined"
    with path.open("wb") as joined:
        for session in sessions(folder):
            joined.write(session.read_bytes())
    shutil.rmtree(folder / "projects")
    return path


def growth(scratch: Path, megabytes: int, warm_up: Path) -> None:
    print("One long transcript:")
    for size in (megabytes, 10 * megabytes):
        write_corpus(scratch / str(size), size)
        path = as_one_file(scratch / str(size))
        seconds, memory = min(in_new_process([path], warm_up) for _ in range(3))
        size_read = path.stat().st_size / 1e6
        rate = 1000 * seconds / size_read
        print(f"  {size_read:,.0f} MB: {rate:.2f} ms a MB, peak memory {memory:.0f} MB")


def ccusage_total(ccusage: Path, folder: Path) -> int:
    (home := folder / "home").mkdir(exist_ok=True)
    environment = {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(folder)}
    command = [str(ccusage), "claude", "daily", "--json", "--offline"]
    report = json.loads(subprocess.check_output(command, env=environment))
    return int(report["totals"]["totalTokens"])


def all_cores(folder: Path, billed: int, repeats: int, ccusage: Path) -> None:
    def peer() -> int:
        return ccusage_total(ccusage, folder)

    def in_notebook() -> int | None:
        return ctxwidget.load_runs(folder, progress=False).billed.total

    rivals: dict[str, Callable[[], object]] = {
        "ccusage": peer,
        "load_runs": in_notebook,
        "load_runs in a new process": lambda: subprocess.check_call(
            [sys.executable, "-c", LOAD_RUNS, str(folder)]
        ),
    }
    assert in_notebook() == billed
    print(f"All cores ({billed:,} tokens; ccusage counts {peer():,}):")
    best = dict.fromkeys(rivals, float("inf"))
    for _ in range(repeats):
        for name, run in rivals.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    for name, seconds in best.items():
        print(f"  {name}: {seconds:.2f} s, {seconds / best['ccusage']:.2f} of ccusage")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--ccusage", type=Path, help="from `npm install ccusage@20.0.24`")
    parser.add_argument("--skip-growth", action="store_true", help="it needs 4 GB of disk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "corpus"
        billed = write_corpus(folder, options.megabytes)
        one_core(folder, billed, options.repeats)
        warm_up = min(sessions(folder), key=lambda path: path.stat().st_size)
        _, memory = in_new_process(sessions(folder), warm_up)
        print(f"  peak memory of a process that keeps every monitor: {memory:.0f} MB")
        if options.ccusage:
            all_cores(folder, billed, options.repeats, options.ccusage)
        if not options.skip_growth:
            growth(Path(name), options.megabytes, warm_up)


if __name__ == "__main__":
    main()
