"""Opening a student's own log. What goes wrong is explained, and a sample stands in."""

import os
from itertools import count, islice
from pathlib import Path

from ...core.browser import IS_BROWSER
from ...core.encoding import printable
from ...monitor import ContextMonitor
from ...readers.registry import read_log
from ...storage.errors import FormatError
from ...storage.files import user_path
from . import practice

_SUFFIXES = (".jsonl", ".json", ".eval", ".gz")
_NAMES_LISTED = 5


def open_log(path: object = ...) -> ContextMonitor:
    """The first run with a bill in the log at `path`. If there is none, it is a sample run."""
    if not isinstance(path, str | os.PathLike) or not str(path).strip():
        return _sample("No log was named, and that is fine.", Path())
    file = user_path(str(path).strip())
    try:
        if file.is_dir():
            return _sample(f"{file} is a folder. Name one file in it.", file)
        runs = list(islice((run for run in read_log(file) if run.meter.billed().total), 2))
    except FileNotFoundError:
        # JupyterLite mounts the list of files here, which takes a service worker.
        if IS_BROWSER and not Path("/drive").exists():
            return _sample("Python can read an upload only if the site is on https.", None)
        return _sample(f"There is no file {file}. In a browser, upload it first.", file.parent)
    except FormatError as error:
        return _sample(f"That is no log that can be read. {error}", None)
    except (OSError, ValueError) as error:
        return _sample(f"That file cannot be opened: {error}", None)
    if not runs:
        reason = (
            f"{file.name} has no request with a token count, so there is no bill to look at. "
            "The session may have ended before the model answered. Try a longer one."
        )
        return _sample(reason, None)
    several = " It has several runs, and this is the first with a bill." if runs[1:] else ""
    print(printable(f"This is your log, {file.name}.{several}"))
    return ContextMonitor._of(runs[0].meter)


def _sample(reason: str, folder: Path | None) -> ContextMonitor:
    print(printable(reason))
    if folder and (logs := _logs_in(folder)):
        print(printable(f"These may be logs: {', '.join(logs[:_NAMES_LISTED])}"))
    print("Here is a sample instead: a simulated agent with one costly habit. Can you find it?")
    seconds = count()

    def system() -> str:
        clock = f"It is 09:00:{next(seconds):02}. "
        return clock + practice.SYSTEM[len(clock) :]

    monitor = ContextMonitor(capacity=50_000, prices=practice.PRICES, name="sample")
    practice.run_agent(monitor, "Read 12 pages.", caching=True, system=system)
    return monitor


def _logs_in(folder: Path) -> list[str]:
    try:
        return sorted(str(each) for each in folder.iterdir() if each.suffix in _SUFFIXES)
    except OSError:
        return []
