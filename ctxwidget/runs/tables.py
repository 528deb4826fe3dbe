"""The table of runs and the table of their requests."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import astuple

from ..analysis.dataframes import REQUEST_COLUMNS, TIME, request_rows, typed_dataframe
from ..core.encoding import printable
from ..core.notices import Subject
from ..core.settings import Parameter
from ..view.notices import advice
from ..view.words import Words
from .members import NamedRun, RunSummary
from .run_set import REPLAY

if TYPE_CHECKING:
    import pandas as pd

_TYPES = {
    "model": "string",
    "state": "string",
    "is_upper_bound": "boolean",
    "is_complete": "boolean",
    "is_simulated": "boolean",
    "cost": "Float64",
    "overhead_cost": "Float64",
    "cache_share": "Float64",
    "started_at": TIME,
    "updated_at": TIME,
}
RUN_COLUMNS = {name: _TYPES.get(name, "Int64") for name in RunSummary.__struct_fields__} | {
    "notices": "string",
    "path": "string",
}
_TAKEN = {"run", *RUN_COLUMNS, *REQUEST_COLUMNS}


class TypedTable(NamedTuple):
    """Each column's name and pandas type, and the rows, with times in seconds."""

    columns: dict[str, str]
    rows: list[tuple[Any, ...]]

    def to_frame(self) -> "pd.DataFrame":
        return typed_dataframe(self.rows, self.columns)


def runs_table(entries: Sequence[NamedRun]) -> TypedTable:
    labels, words = label_table(entries), Words("en")
    rows = [
        (
            *label,
            *astuple(entry.summary),
            " ".join(advice(entry.run.notices(), words)) or None,
            entry.run.path and printable(str(entry.run.path)),
        )
        for label, entry in zip(labels.rows, entries, strict=True)
    ]
    return TypedTable(labels.columns | RUN_COLUMNS, rows)


def with_unread(table: TypedTable, logs: Sequence[Path]) -> TypedTable:
    """A table of runs, with a row for each log that could not be read."""
    rows = []
    for path in logs:
        name = printable(path.name)
        notices = advice({Subject("empty_log", name, "empty_log"): 1}, Words("en"))
        cells = {
            "run": name,
            "is_complete": False,
            "notices": " ".join(notices),
            "path": printable(str(path)),
        }
        rows.append(tuple(map(cells.get, table.columns)))
    return TypedTable(table.columns, table.rows + rows)


def requests_table(entries: Sequence[NamedRun]) -> TypedTable:
    labels = label_table(entries)
    rows = []
    for label, entry in zip(labels.rows, entries, strict=True):
        run = entry.run
        with run.meter.lock:
            numbered = zip(run.meter.ledger.request_seqs, request_rows(run.meter), strict=True)
            rows += [label + row for seq, row in numbered if seq not in run.corrections]
    return TypedTable(labels.columns | REQUEST_COLUMNS, rows)


def label_table(entries: Sequence[NamedRun]) -> TypedTable:
    """`run`, and a column for each parameter."""
    columns = {"run": "string"}
    cells: list[Sequence[Parameter]] = [[entry.name for entry in entries]]
    for name in parameter_names(entries):
        values = [entry.params.get(name) for entry in entries]
        column, dtype, typed = parameter_column(name, values, {*_TAKEN, *columns})
        columns[column] = dtype
        cells.append(typed)
    return TypedTable(columns, list(zip(*cells, strict=True)))


def parameter_column(
    name: str, values: Sequence[Parameter], taken: Container[str]
) -> tuple[str, str, list[Parameter]]:
    """Its name, type and cells."""
    while name in taken:
        name = f"param_{name}"
    dtype = _type_of(values)
    is_text = dtype == "string"
    return name, dtype, [str(each) if is_text and each is not None else each for each in values]


def parameter_names(entries: Sequence[NamedRun]) -> list[str]:
    names = dict.fromkeys(name for entry in entries for name in entry.params)
    has_replays = any(entry.summary.is_simulated for entry in entries)
    return sorted(names, key=lambda name: not (has_replays and name == REPLAY))


def _type_of(values: Sequence[Parameter]) -> str:
    kinds = {type(each) for each in values if each is not None}
    if any(isinstance(each, int) and not -(2**63) <= each < 2**63 for each in values):
        return "string"
    if kinds == {bool}:
        return "boolean"
    if kinds == {int}:
        return "Int64"
    return "Float64" if kinds and kinds <= {int, float} else "string"
