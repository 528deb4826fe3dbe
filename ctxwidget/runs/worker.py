"""Reading one file, here or in a child process that `pool` starts."""

import gc
import logging
import pickle
import queue
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from ..core.faults import logger
from ..core.meter import Meter
from ..storage import saved
from ..storage.errors import FormatError
from ..storage.loading import read_into

READY = b"ctxwidget\n"


class Answer(NamedTuple):
    """A file as `saved` would write it, or why it cannot be read."""

    outcome: bytes | FormatError | OSError
    warnings: list[str]


def read(path: Path) -> Meter | FormatError | OSError:
    meter = Meter()
    try:
        read_into(meter, path)
    except (FormatError, OSError) as error:
        return error.with_traceback(None)
    except Exception as error:
        # Whatever went wrong, the other files are still wanted.
        return FormatError(path, None, f"{type(error).__name__}: {error}")
    return meter


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def serve() -> None:
    """Answer each path on standard input. Only the parent holds the other ends of the pipes."""
    answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    warnings = _Warnings()
    logger.addHandler(warnings)
    gc.freeze()
    # A parent that is busy with a file of its own must not hold this process up.
    threading.Thread(target=_write, args=(answers,), daemon=True).start()
    answers.put(READY)
    while True:
        result = read(pickle.load(sys.stdin.buffer))
        outcome = b"".join(saved.lines_of(result)) if isinstance(result, Meter) else result
        answers.put(pickle.dumps(Answer(outcome, warnings.messages)))
        warnings.messages.clear()


def _write(answers: "queue.SimpleQueue[bytes]") -> None:
    while True:
        sys.stdout.buffer.write(answers.get())
        sys.stdout.buffer.flush()
