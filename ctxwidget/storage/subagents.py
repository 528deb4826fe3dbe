"""A Claude Code transcript together with its subagents' files, in the order of time."""

import heapq
import json
import re
from collections.abc import Iterator
from pathlib import Path

from ..core.faults import warn
from ..formats.claude.transcript import SUBAGENT_META
from .values import Value, read_values

_TIMESTAMP = re.compile(rb'"timestamp":\s*"([^"]*)"')


def with_subagents(path: Path, rows: Iterator[Value]) -> Iterator[Value]:
    files = sorted((path.with_suffix("") / "subagents").rglob("agent-*.jsonl"))
    if not files:
        return rows
    inputs = [_timed(rows), *map(_subagent_rows, files)]
    return (row for _, row in heapq.merge(*inputs, key=lambda timed: timed[0]))


def _subagent_rows(path: Path) -> Iterator[tuple[bytes, Value]]:
    meta, time = _meta(path), None
    for time_of_row, row in _timed(read_values(path)):
        if time is None and time_of_row:
            yield time_of_row, _as_row(path, meta | {"finished": False})
        time = time_of_row or None
        yield time_of_row, row
    if time is not None:
        yield time, _as_row(path, meta)


def _timed(rows: Iterator[Value]) -> Iterator[tuple[bytes, Value]]:
    """Each row with its time, or that of the row before it."""
    time = b""
    for row in rows:
        if stamp := _TIMESTAMP.search(row.data):
            time = stamp[1]
        yield time, row


def _meta(path: Path) -> dict[str, object]:
    meta_path = path.with_suffix(".meta.json")
    try:
        return dict(json.loads(meta_path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        warn(f"{meta_path}: skipped, as it cannot be read: {error}")
        return {}


def _as_row(path: Path, meta: dict[str, object]) -> Value:
    row = {name: meta.get(name) for name in ("agentType", "toolUseId", "finished")}
    row |= {"type": SUBAGENT_META, "agentId": path.stem.removeprefix("agent-")}
    return Value(path.with_suffix(".meta.json"), 1, json.dumps(row).encode())
