"""The JSON values in a file, be it JSON Lines, server-sent events or whole documents."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..core.faults import warn
from .errors import FormatError

END_OF_STREAM = b"[DONE]"
_EVENT_FIELDS = (b"event:", b"id:", b"retry:", b":")
_OPENS_DOCUMENT = re.compile(rb'\{\s*("|$)|\[\s*(\{|\]|$)')
_SPACE = re.compile(r"\s*")


class Value(NamedTuple):
    """One value's JSON, not yet checked. An unfinished one is the file's last, with no newline."""

    path: Path
    line: int
    data: bytes
    may_be_cut_off: bool = False


def read_values(path: Path) -> Iterator[Value]:
    skipped: list[int] = []
    lines = enumerate(_lines(path), 1)
    is_first = True
    for number, line in lines:
        data = line.strip()
        if is_first and _OPENS_DOCUMENT.match(data) and not _is_object(data):
            rest = b"".join(itertools.chain([line], (line for _, line in lines)))
            yield from _documents(path, number, rest.decode(errors="replace"))
            break
        if data.startswith(b"data:"):
            data = data[5:].lstrip()
        elif not data.startswith(b"{"):
            if data and not data.startswith(_EVENT_FIELDS):
                skipped.append(number)
            continue
        if data:
            is_first = False
            yield Value(path, number, data, not line.endswith(b"\n"))
    if skipped and not is_first:
        warn(f"{path}: skipped {len(skipped)} line(s) that are not JSON, first line {skipped[0]}")


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.peek(4))
        if encoding == "utf-8":
            yield from file
        else:
            yield from map(str.encode, io.TextIOWrapper(file, encoding, errors="replace"))


def _is_object(data: bytes) -> bool:
    try:
        return data.startswith(b"{") and bool(msgspec.json.decode(data, type=msgspec.Raw))
    except ValueError:
        return False


def _documents(path: Path, line: int, text: str) -> Iterator[Value]:
    decoder, position = json.JSONDecoder(), 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise FormatError(path, line + error.lineno - 1, f"not JSON: {error.msg}") from None
        for value in document if isinstance(document, list) else [document]:
            yield Value(path, line, json.dumps(value, ensure_ascii=False).encode(errors="replace"))
