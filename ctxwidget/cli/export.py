"""A table as JSON or CSV."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ..analysis.dataframes import TIME
from ..core.context import as_datetime
from ..core.encoding import spelled_out, to_json
from ..runs.tables import TypedTable

_LIKE_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


def as_json(table: TypedTable) -> bytes:
    objects = [dict(zip(table.columns, row, strict=True)) for row in _rows(table)]
    return msgspec.json.format(to_json(objects)) + b"\n"


def as_csv(table: TypedTable) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in (table.columns, *_rows(table)))
    return spelled_out(text.getvalue()).encode()


def _rows(table: TypedTable) -> Iterator[list[Any]]:
    is_time = [dtype == TIME for dtype in table.columns.values()]
    for row in table.rows:
        yield [_iso(cell) if timed else cell for cell, timed in zip(row, is_time, strict=True)]


def _iso(seconds: float | None) -> str | None:
    time = as_datetime(seconds)
    return time.isoformat(timespec="microseconds") if time else None


def _inert(cell: object) -> object:
    """A spreadsheet runs text that begins like a formula. An apostrophe keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and _LIKE_FORMULA.match(cell) else cell
