"""What loading an Inspect log costs, against Inspect's own `read_eval_log`.

    python benchmarks/inspect_logs.py [--samples 1000] [--repeats 3]

A real eval of an agent with a tool and a judge runs against the offline server, and its samples
are copied under new ids. Each reading is a new process on one core. Times are the least CPU time,
after a first reading of the small log, so imports are left out. Memory is what the reading adds to
the process's peak: with every run kept, and with each dropped, which shows what the reader holds.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from inspect_cli import PYTHON, run_evals

# Importing Inspect teaches `zipfile` zstd.
MULTIPLY = r"""
import inspect_ai, json, sys, zipfile
source, target, count = zipfile.ZipFile(sys.argv[1]), sys.argv[2], int(sys.argv[3])
samples = [each for each in source.infolist() if each.filename.startswith("samples/")]
with zipfile.ZipFile(target, "w", samples[0].compress_type) as log:
    log.writestr("header.json", source.read("header.json"))
    for number in range(count):
        data = source.read(samples[number % len(samples)])
        sample = json.loads(data.replace(b'"uuid":"', b'"uuid":"%d' % number))
        sample.update(id=number, epoch=1)
        log.writestr(f"samples/{number}_epoch_1.json", json.dumps(sample, separators=(",", ":")))
    print(sum(each.file_size for each in log.infolist()))
"""
MEASURE = """
import sys, time
from pathlib import Path
{}
def peak():
    return next(int(each.split()[1]) for each in open("/proc/self/status") if "VmHWM" in each)
count(Path(sys.argv[1]))
before, start = peak(), time.process_time()
assert count(Path(sys.argv[2])) == int(sys.argv[3])
print(time.process_time() - start, (peak() - before) * 1024 / 1e6)
"""
THEIRS = """
from inspect_ai.log import read_eval_log
count = lambda path: len(read_eval_log(path).samples)
"""
OURS = """
from ctxwidget import load_runs
count = lambda path: len(load_runs(path, processes=1, progress=False))
"""
DROPPED = """
from ctxwidget.readers.registry import read_log
count = lambda path: sum(1 for _ in read_log(path))
"""


def measure(reading: str, small: Path, log: Path, samples: int, repeats: int) -> tuple[float, ...]:
    python = PYTHON if reading is THEIRS else sys.executable
    command = [python, "-c", MEASURE.format(reading), small, log, str(samples)]
    return min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    options, times = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        run_evals(Path(scratch), "judged")
        (small,), log = Path(scratch).rglob("*.eval"), Path(scratch, "large.eval")
        for samples in (options.samples, 10 * options.samples):
            size = int(subprocess.check_output([PYTHON, "-c", MULTIPLY, small, log, str(samples)]))
            seconds, kept = measure(OURS, small, log, samples, options.repeats)
            _, held = measure(DROPPED, small, log, samples, 1)
            print(f"{samples:,} samples, {size / 1e6:.0f} MB unpacked:")
            print(f"  load_runs: {seconds:.2f} s and {kept:.0f} MB; {held:.0f} MB if none is kept")
            if not times:
                theirs, memory = measure(THEIRS, small, log, samples, options.repeats)
                print(f"  read_eval_log: {theirs:.2f} s and {memory:.0f} MB")
                print(f"  ratio: {seconds / theirs:.2f} (goal 0.5)")
            times.append(seconds)
    print(f"Ten times the samples take {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
