"""A table as JSON or CSV."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ..analysis.dataframes import TIME
from ..core.context import as_datetime
from ..core.encoding import printable, to_json
from ..runs.tables import TypedTable

_LIKE_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_LAYOUT = re.compile(r"(\t|\r?\n)")
_NOT_ASCII = re.compile(r"[^\0-~]")


def as_json(table: TypedTable) -> bytes:
    objects = [dict(zip(table.columns, row, strict=True)) for row in _rows(table)]
    text = msgspec.json.format(to_json(objects)).decode()
    # JSON lets the controls above ASCII stand, and a terminal obeys them.
    return _NOT_ASCII.sub(_escaped_if_control, text).encode() + b"\n"


def as_csv(table: TypedTable, *, is_shown: bool) -> bytes:
    """A quoted cell keeps its tabs and line breaks, unless it `is_shown` in a terminal."""
    text = io.StringIO()
    rows = (table.columns, *_rows(table))
    csv.writer(text).writerows([_inert(cell, is_shown) for cell in row] for row in rows)
    return text.getvalue().encode()


def _escaped_if_control(match: re.Match[str]) -> str:
    return match[0] if printable(match[0]) == match[0] else json.dumps(match[0])[1:-1]


def _rows(table: TypedTable) -> Iterator[list[Any]]:
    is_time = [dtype == TIME for dtype in table.columns.values()]
    for row in table.rows:
        yield [_iso(cell) if timed else cell for cell, timed in zip(row, is_time, strict=True)]


def _iso(seconds: float | None) -> str | None:
    time = as_datetime(seconds)
    return time.isoformat(timespec="microseconds") if time else None


def _inert(cell: object, is_shown: bool) -> object:
    if not isinstance(cell, str):
        return cell
    # A spreadsheet runs text that begins like a formula. An apostrophe keeps it text.
    text = f"'{cell}" if _LIKE_FORMULA.match(cell) else cell
    pieces = [text] if is_shown else _LAYOUT.split(text)
    return "".join(each if place % 2 else printable(each) for place, each in enumerate(pieces))
