"""The requests and the answers as DataFrames. Users know a request by its `request` column."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ..core.bills import bill_of
from ..core.browser import require_pandas
from ..core.encoding import spelled_out
from ..core.meter import Meter
from ..core.records import Request
from . import profile as profiles
from .answers import SubagentNode, answers_for, subagent_tree
from .forecast import Forecast
from .inventory import calls_in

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
    "is_guessed": "boolean",
    "is_overhead": "boolean",
    "is_complete": "boolean",
    "is_run_complete": "boolean",
    "is_simulated": "boolean",
}


def requests(meter: Meter) -> "pd.DataFrame":
    return typed_dataframe(request_rows(meter), REQUEST_COLUMNS)


def request_rows(meter: Meter) -> list[tuple[Any, ...]]:
    """A row of `REQUEST_COLUMNS` for each request, with times in seconds."""
    with meter.lock:
        numbered = enumerate(meter.ledger.requests(), 1)
        marks = meter.billed().is_complete, meter.ledger.simulation is not None
        return [(*_row(meter, number, request), *marks) for number, request in numbered]


def typed_dataframe(rows: Iterable[Sequence[Any]], columns: Mapping[str, str]) -> "pd.DataFrame":
    """A table whose columns have these types even when it is empty or they hold only `None`."""
    require_pandas()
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


def _table(
    meter: Meter, rows: Iterable[Sequence[Any]], columns: Mapping[str, str]
) -> "pd.DataFrame":
    """A replay's has one more column, since no other mark survives an export."""
    if meter.ledger.simulation is None:
        return typed_dataframe(rows, columns)
    return typed_dataframe([(*row, True) for row in rows], {**columns, "is_simulated": "boolean"})


def _row(meter: Meter, number: int, request: Request) -> tuple[Any, ...]:
    usage, bill = request.usage, bill_of(request, meter.prices)
    tokens = request.reading.total if request.reading else None
    capacity = meter.capacity_at(request).tokens
    declaration = meter.ledger.histories[request.conversation].declaration
    return (
        number,
        declaration.name,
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
        declaration.is_guess,
        declaration.is_overhead,
        bill.is_complete,
    )


_PART = {"kind": "string", "tool": "string"}
_SIZE = {"tokens": "Int64", "share": "Float64"}
_BREAKDOWN = _PART | _SIZE | {"basis": "string"}
_CHANGES = {"change": "string"} | _PART | {"items": "Int64", "tokens": "Int64"}
_CALL = {"call_id": "string", "label": "string"}
_LARGEST = _PART | _SIZE | {"added_by": "Int64"} | _CALL
_PROFILE = {
    "conversation": "string",
    **_PART,
    **_CALL,
    "tokens": "Int64",
    "added_by": "Int64",
    "dropped_by": "Int64",
    "requests": "Int64",
    "billed": "Int64",
    "cost": "Float64",
    "copy_of": "Int64",
    "is_complete": "boolean",
}
_CACHE_MISSES = {
    "request": "Int64",
    "conversation": "string",
    "cause": "string",
    "tokens": "Int64",
    "cost": "Float64",
    "model": "string",
    "started_at": TIME,
}
_SUBAGENTS = {
    "name": "string",
    "parent": "string",
    "depth": "Int64",
    "state": "string",
    "model": "string",
    "context": "Int64",
    "capacity": "Int64",
    "fraction": "Float64",
    "peak": "Int64",
    "requests": "Int64",
    "billed": "Int64",
    "cost": "Float64",
    "handed_back": "Int64",
    "returned_share": "Float64",
    "is_guessed": "boolean",
    "is_complete": "boolean",
    "is_run_complete": "boolean",
}


def breakdown(meter: Meter, request: int | None = None) -> "pd.DataFrame":
    """What fills a request's prompt, largest part first. The `tokens` add up to the prompt."""
    with meter.lock:
        seq = _seq_of(meter, request)
        split = None if seq is None else answers_for(meter).split(seq)
    if split is None:
        return _table(meter, (), _BREAKDOWN)
    basis = "harness" if split.is_stated else "estimate"
    return _table(meter, [(*part, split.share(part), basis) for part in split.parts], _BREAKDOWN)


def changes(meter: Meter, request: int | None = None) -> "pd.DataFrame":
    """What was added and dropped since the request before it in its conversation."""
    with meter.lock:
        seq = _seq_of(meter, request)
        rows = () if seq is None else answers_for(meter).changes(seq)
    return _table(meter, rows, _CHANGES)


def largest(meter: Meter, request: int | None = None, *, count: int = 10) -> "pd.DataFrame":
    """The `count` largest items in a request's prompt, and the request that added each."""
    if _whole_number("count", count) < 1:
        raise ValueError(f"count must be 1 or more, not {count}")
    rows: list[Sequence[Any]] = []
    with meter.lock:
        ledger, seq = meter.ledger, _seq_of(meter, request)
        if seq is not None and (reading := ledger.request(seq).reading) and reading.prompt:
            sent = ledger.request(seq)
            calls = calls_in(ledger.histories[sent.conversation].items, sent)
            rows = [
                (kind, tool, tokens, tokens / reading.prompt, ledger.number_of(since), *calls[at])
                for kind, tool, tokens, since, at in answers_for(meter).largest(seq, int(count))
            ]
    return _table(meter, rows, _LARGEST)


def profile(meter: Meter) -> "pd.DataFrame":
    """A row for each item that any prompt held. `billed` and `cost` add up to the bill."""
    with meter.lock:
        ledger, lives = meter.ledger, profiles.profile(meter)
        row_of = {life: row for row, life in enumerate(lives)}
        is_complete = meter.billed().is_complete
        rows = [
            (
                ledger.histories[life.conversation].declaration.name,
                life.item.kind,
                life.item.tool,
                life.item.call_id,
                life.label,
                life.item.tokens,
                None if life.added_by is None else ledger.number_of(life.added_by),
                None if life.dropped_by is None else ledger.number_of(life.dropped_by),
                life.requests,
                life.billed,
                life.cost,
                row_of[life.copy_of] if life.copy_of else None,
                is_complete,
            )
            for life in lives
        ]
    return _table(meter, rows, _PROFILE)


def forecast(meter: Meter) -> Forecast | None:
    """How many more requests the main conversation has, or `None` if that cannot be said."""
    with meter.lock:
        main = meter.ledger.main
        return None if main is None else answers_for(meter).forecast(main)


def cache_misses(meter: Meter) -> "pd.DataFrame":
    """Every request that paid again for a prefix: how many tokens, the extra cost and the cause."""
    rows: list[tuple[Any, ...]] = []
    with meter.lock:
        ledger, answers = meter.ledger, answers_for(meter)
        for history in ledger.histories.values():
            for miss in filter(None, map(answers.cache_miss, answers.miss_seqs(history))):
                request, number = ledger.request(miss.seq), ledger.number_of(miss.seq)
                figures = miss.cause, miss.tokens, miss.cost, request.model, request.started_at
                rows.append((number, history.declaration.name, *figures))
    return _table(meter, sorted(rows), _CACHE_MISSES)


def subagents(meter: Meter) -> "pd.DataFrame":
    """Every subagent in tree order: its state, window, peak, bill and what it handed back."""
    with meter.lock:
        is_complete = meter.billed().is_complete
        rows = [(*_subagent_row(each), is_complete) for each in subagent_tree(meter)]
    return _table(meter, rows, _SUBAGENTS)


def _subagent_row(subagent: SubagentNode) -> tuple[Any, ...]:
    conversation = subagent.conversation
    context, bill = conversation.context, conversation.billed
    return (
        conversation.name,
        conversation.parent,
        subagent.depth,
        subagent.state,
        context.model,
        context.tokens,
        context.capacity,
        context.fraction,
        conversation.peak,
        bill.requests,
        bill.total,
        None if bill.unpriced else bill.cost,
        conversation.handed_back,
        subagent.returned_share,
        conversation.is_guessed,
        bill.is_complete,
    )


def _seq_of(meter: Meter, request: int | None) -> int | None:
    """The seq of a numbered request, by default of the one that the gauge shows, if any."""
    ledger = meter.ledger
    if request is None:
        main = ledger.main
        latest = main.latest_reading() if main else None
        return latest.seq if main and latest and latest.seq >= main.latest_reset()[0] else None
    number, count = _whole_number("request", request), len(ledger.request_seqs)
    if not 1 <= number <= count:
        known = f"they are numbered from 1 to {count}" if count else "none has been seen yet"
        raise ValueError(f"there is no request {number}: {known}")
    return ledger.request_seqs[number - 1]


def _whole_number(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    return int(value)
