"""Logs in which one JSON object is a whole run, so that a part of it is of no use."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from .errors import FormatError
from .json_file import JsonFile
from .lines import LARGEST_VALUE
from .unpacking import beginning_of, open_log

_BYTES_TO_SAMPLE = 2**16
_Schema = TypeVar("_Schema")


def documents_in(path: Path, schema: type[_Schema]) -> Iterator[_Schema]:
    """Each object of a file, of which there is at least one. Any damage is a `FormatError`."""
    decode = msgspec.json.Decoder(schema, strict=False).decode
    if (only := _clean_document(path, decode)) is not None:
        yield only
        return
    with open_log(path) as opened:
        file = JsonFile(path, file=opened)
        while value := file.pop():
            try:
                document = decode(value.data)
            except (ValueError, RecursionError) as error:
                file.fault(error, value.line)
            else:
                yield document
        file.warn_of_skips()
    if not file.taken:
        raise FormatError(path, None, "it is empty" if file.is_empty else "it holds no JSON object")


def opening_text(path: Path, size: int = _BYTES_TO_SAMPLE) -> str:
    """How a file begins, in whichever encoding and compression."""
    data = beginning_of(path, size) if path.is_file() else b""
    return data.decode(json.detect_encoding(data), "replace")


def _clean_document(path: Path, decode: Callable[[bytes], _Schema]) -> _Schema | None:
    """A short cut for the usual file, which has one object in plain UTF-8."""
    if path.stat().st_size > LARGEST_VALUE:
        return None
    try:
        return decode(path.read_bytes())
    except (ValueError, RecursionError):
        return None
