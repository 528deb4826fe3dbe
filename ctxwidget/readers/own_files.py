"""Telling the files that ctxwidget writes from the logs that it reads."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from ..providers import fields
from ..providers.registry import recognise
from ..storage import saved
from ..storage.errors import FormatError
from ..storage.findings import remembered
from ..storage.json_file import JsonFile
from ..storage.unpacking import beginning_of, open_log
from . import registry
from .json_log import JsonLogReader

_BYTES_TO_SAMPLE, _OBJECTS_TO_SAMPLE = 2**14, 200
# A baseline, a report, and a table that the command printed as JSON.
_OUTPUT = re.compile(
    rb'\W*"ctxwidget_baseline"|<!doctype html>.*<div id="view">'
    rb'|\W*\[\s*\{\s*"run":.*"is_(run_)?complete":',
    re.DOTALL,
)


@remembered
def is_own_output(path: Path) -> bool:
    """Whether ctxwidget wrote this file, and it is no log."""
    if path.suffix == ".jsonl" or not path.is_file():
        return False
    # The zeros are UTF-16's.
    return bool(_OUTPUT.match(beginning_of(path, _BYTES_TO_SAMPLE).replace(b"\0", b"")))


def is_saved(path: Path) -> bool:
    return beginning_of(path, _BYTES_TO_SAMPLE).startswith(b'{"ctxwidget":')


def protect_log(path: Path, *, may_replace_saved: bool = False) -> None:
    """Raise `FormatError` if writing to `path` would destroy a log."""
    with suppress(OSError):
        if path.is_file() and not is_own_output(path) and _is_log(path, may_replace_saved):
            raise FormatError(path, None, "it is a log, so it was not overwritten")


def _is_log(path: Path, may_replace_saved: bool) -> bool:
    with suppress(ValueError, RecursionError), open_log(path) as opened:
        file = JsonFile(path, lambda _: None, opened)
        for value in islice(iter(file.pop, None), _OBJECTS_TO_SAMPLE):
            if saved.is_header(value.data):
                return not may_replace_saved
            row = msgspec.json.decode(value.data)
            if recognise(row) or fields.is_exchange(row) or fields.may_hold_usage(row):
                return True
    return path.stat().st_size > 0 and registry.recognise(path) not in (JsonLogReader, None)
