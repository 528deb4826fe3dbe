"""Reading files on all cores.

`multiprocessing` either forks or runs the user's script again in each child, so the children here
are plain interpreters on pipes. This process reads files too, and never waits for one to start.
Forking a kernel that has threads is not safe, and this way a script needs no `__main__` guard.
A child imports this module, which must therefore stay clear of the monitor and the views.
"""

import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, cast

from ..core import catalogue
from ..core.faults import held_warnings, warn
from ..prompts.labelling import LabelCalls
from ..providers.registry import decoders
from ..readers.reader import Edition
from ..readers.registry import LoadedRun, read_log, readers
from ..storage import saved
from ..storage.errors import FormatError
from .finding import ReadFailure

# A child takes about as long to start as this much takes to read.
BYTES_PER_PROCESS = 8 * 2**20
# Enough to keep a child busy while this process reads a large file of its own.
_BYTES_AHEAD = 4 * 2**20
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; import ctxwidget.runs.pool as p; p.serve()"
_READY = b"ctxwidget\n"


class _ChildAnswer(NamedTuple):
    """A file's runs as `saved` would write them, with their marks, or why it cannot be read."""

    outcome: list[tuple[bytes, Hashable, Edition | None]] | ReadFailure
    warnings: list[str]


_Rotated = Mapping[Path, Sequence[Path]]
_Answers = queue.SimpleQueue[tuple[Path, _ChildAnswer | None]]


def process_count(work: Mapping[Path, int], wanted: int | None) -> int:
    """How many processes should read these files, this one included."""
    is_built_in = all(
        each.__module__.startswith("ctxwidget.") for each in (*decoders(), *readers())
    )
    if not is_built_in or getattr(sys, "frozen", False):
        # A child would not know the user's formats, and a frozen program is no interpreter.
        return 1
    worthwhile = min(_cores(), 1 + sum(work.values()) // BYTES_PER_PROCESS)
    return min(wanted or worthwhile, len(work))


def read_all(
    work: Mapping[Path, int],
    processes: int,
    earlier: _Rotated,
    label_calls: LabelCalls | None = None,
) -> Generator[tuple[Path, list[LoadedRun] | ReadFailure], None, None]:
    """Read each file of `work`, which gives their sizes, and yield them as they are done."""
    # The user's function cannot be sent to a child.
    processes = processes if label_calls is None else 1
    waiting = deque(sorted(work, key=work.__getitem__, reverse=True))
    answers: _Answers = queue.SimpleQueue()
    with contextlib.ExitStack() as children:
        for _ in range(processes - 1):
            with contextlib.suppress(OSError):
                children.callback(_Child(work, earlier, waiting, answers).stop)
        if processes > 1:
            # Any figure of a run needs the catalogue. Its import can overlap the children's work.
            catalogue.any_entry("")
        left = len(work)
        while left:
            if answers.empty() and (path := _take(waiting)):
                yield path, read_file(path, earlier.get(path, ()), label_calls)
            else:
                path, answer = answers.get()
                yield path, _unpack(answer) if answer else read_file(path, earlier.get(path, ()))
            left -= 1


class _Child:
    """A process, and the thread that keeps it supplied. `None` answers a file that it never saw."""

    def __init__(
        self,
        work: Mapping[Path, int],
        earlier: _Rotated,
        waiting: deque[Path],
        answers: _Answers,
        bytes_ahead: int = _BYTES_AHEAD,
    ) -> None:
        self._earlier, self._bytes_ahead, self._is_stopped = earlier, bytes_ahead, False
        self._work, self._waiting, self._answers = work, waiting, answers
        self._sent: deque[Path] = deque()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._input = cast("IO[bytes]", self._process.stdin)
        self._output = cast("IO[bytes]", self._process.stdout)
        self._thread = threading.Thread(target=self._run, name="ctxwidget-load", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_stopped = True
        self._waiting.clear()
        self._process.kill()
        self._thread.join()
        with contextlib.suppress(OSError), self._process:
            pass

    def _run(self) -> None:
        try:
            if self._output.read(len(_READY)) == _READY:
                while self._supply():
                    self._answers.put((self._sent[0], pickle.load(self._output)))
                    self._sent.popleft()
        except Exception:
            # The file that ended a child, by its size perhaps, must not end the notebook too.
            if len(self._sent) == 1:
                error = FormatError(self._sent[0], None, "the process that was reading it ended")
                self._answers.put((self._sent[0], _ChildAnswer(error, [])))
            else:
                self._retry_singly()

    def _retry_singly(self) -> None:
        """A child dies with answers unsent, so any of the files that it had may be the cause."""
        left = self._sent
        with contextlib.suppress(OSError):
            while left and not self._is_stopped:
                waiting = left.copy()
                child = _Child(self._work, self._earlier, waiting, self._answers, bytes_ahead=1)
                child._thread.join()
                has_read_none, left = len(waiting) == len(left), waiting.copy()
                child.stop()
                if has_read_none:
                    break
        for path in left:
            self._answers.put((path, None))

    def _supply(self) -> bool:
        """Send files ahead, several at a time, since this thread seldom gets its turn."""
        ahead = sum(self._work[path] for path in self._sent)
        if ahead < self._bytes_ahead / 2:
            while ahead < self._bytes_ahead and (path := _take(self._waiting)):
                self._sent.append(path)
                pickle.dump((path, self._earlier.get(path, ())), self._input)
                ahead += self._work[path]
                if len(self._sent) > len(self._waiting):
                    break
            self._input.flush()
        return bool(self._sent)


def _take(waiting: deque[Path]) -> Path | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _unpack(answer: _ChildAnswer) -> list[LoadedRun] | ReadFailure:
    for message in answer.warnings:
        warn(message)
    if not isinstance(answer.outcome, list):
        return answer.outcome
    meters = (
        (saved.from_bytes(data), revision, edition) for data, revision, edition in answer.outcome
    )
    return [
        LoadedRun(meter, meter.settings, revision, edition) for meter, revision, edition in meters
    ]


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def read_file(
    path: Path,
    earlier: Sequence[Path] = (),
    label_calls: LabelCalls | None = None,
    known: Iterable[LoadedRun] = (),
) -> list[LoadedRun] | ReadFailure:
    try:
        return list(read_log(path, earlier, label_calls, known))
    except (FormatError, OSError) as error:
        return error.with_traceback(None)


def serve() -> None:
    """Answer each path on standard input. Only the parent holds the other ends of the pipes."""
    answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    gc.freeze()
    # A parent that is busy with a file of its own must not hold this process up.
    threading.Thread(target=_write, args=(answers,), daemon=True).start()
    answers.put(_READY)
    while True:
        with held_warnings() as warnings:
            result = read_file(*pickle.load(sys.stdin.buffer))
        outcome = (
            [(b"".join(saved.lines_of(each.meter)), each.revision, each.edition) for each in result]
            if isinstance(result, list)
            else result
        )
        answers.put(pickle.dumps(_ChildAnswer(outcome, warnings)))


def _write(answers: "queue.SimpleQueue[bytes]") -> None:
    while True:
        sys.stdout.buffer.write(answers.get())
        sys.stdout.buffer.flush()
