"""The table of requests."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..core.bills import bill_of
from ..core.encoding import spelled_out
from ..core.meter import Meter
from ..core.records import Request

if TYPE_CHECKING:
    import pandas as pd

TIME = "datetime64[us, UTC]"
REQUEST_COLUMNS = {
    "request": "Int64",
    "conversation": "string",
    "turn": "Int64",
    "kind": "string",
    "status": "string",
    "model": "string",
    "context": "Int64",
    "capacity": "Int64",
    "fraction": "Float64",
    "source": "string",
    "input": "Int64",
    "cache_read": "Int64",
    "cache_write": "Int64",
    "output": "Int64",
    "reasoning": "Int64",
    "billed": "Int64",
    "cost": "Float64",
    "saved": "Float64",
    "calls_tool": "boolean",
    "started_at": TIME,
    "updated_at": TIME,
    "format": "string",
    "id": "string",
}


def requests_frame(meter: Meter) -> "pd.DataFrame":
    return typed_frame(request_rows(meter), REQUEST_COLUMNS)


def request_rows(meter: Meter) -> list[tuple[Any, ...]]:
    """A row of `REQUEST_COLUMNS` for each request, with times in seconds."""
    with meter.lock:
        requests = enumerate(meter.ledger.requests(), 1)
        return [_row(meter, number, request) for number, request in requests]


def typed_frame(rows: Iterable[Sequence[Any]], columns: Mapping[str, str]) -> "pd.DataFrame":
    """A table whose columns have these types even when it is empty or they hold only `None`."""
    import pandas as pd

    cells = list(zip(*rows, strict=True)) or [()] * len(columns)
    table = {}
    for (name, dtype), values in zip(columns.items(), cells, strict=True):
        if dtype == TIME:
            micros = [None if each is None else round(each * 10**6) for each in values]
            times = pd.to_datetime(pd.Series(micros, dtype="Int64"), unit="us", utc=True)
            table[name] = times.astype(pd.DatetimeTZDtype("us", "UTC"))
        elif dtype == "string":
            texts = [each and spelled_out(each) for each in values]
            table[name] = pd.Series(texts, dtype=dtype)
        else:
            table[name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(table)


def _row(meter: Meter, number: int, request: Request) -> tuple[Any, ...]:
    usage, bill = request.usage, bill_of(request, meter.prices)
    tokens = request.reading.total if request.reading else None
    capacity = meter.capacity_at(request).tokens
    return (
        number,
        meter.ledger.histories[request.conversation].declaration.name,
        request.turn,
        request.kind,
        request.status,
        request.model,
        tokens,
        capacity,
        tokens / capacity if tokens is not None and capacity else None,
        request.source,
        usage.input,
        usage.cache_read,
        usage.cache_write,
        usage.output,
        usage.reasoning,
        usage.total,
        None if bill.unpriced else bill.cost,
        bill.saved,
        request.calls_tool,
        request.started_at,
        request.updated_at,
        request.format,
        request.id,
    )
