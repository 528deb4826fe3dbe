"""Several runs as one meter."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from ..core.bills import bill_of
from ..core.meter import Meter
from ..core.records import Compaction, Declaration, Incident, Record, Request
from ..core.settings import Settings
from ..recording.recorder import recorder_of
from .members import NamedRun

_KEY_FIELDS = ("conversation", "key", "parent", "session", "origin")


def merge(entries: Sequence[NamedRun]) -> Meter:
    """Put the runs' own records one after another, each run with conversations of its own."""
    merged = Meter(_shared_settings([entry.run.meter.settings for entry in entries]))
    for entry in entries:
        is_all_copied = entry.run.corrections and not (
            entry.summary.requests
            or entry.summary.billed
            or any(type(each) is Incident and each.count for each in entry.run.own_records())
        )
        if not is_all_copied:
            recorder_of(merged).restore(_moved(entry, merged))
    return merged


def _moved(entry: NamedRun, merged: Meter) -> Iterator[Record]:
    meter, offset = entry.run.meter, merged.ledger.next_seq
    keeps_prices = meter.settings.prices == merged.settings.prices
    for record in entry.run.own_records():
        keys = {name: getattr(record, name, None) for name in _KEY_FIELDS}
        changes: dict[str, Any] = {
            name: f"{offset}/{key}" for name, key in keys.items() if key is not None
        }
        if isinstance(record, Declaration):
            name = entry.name if record.name == "main" else f"{entry.name}/{record.name}"
            changes["name"] = name if name not in merged.ledger.names else f"{name} ({offset})"
        elif isinstance(record, Compaction):
            changes["boundary"] = record.boundary + offset
        elif isinstance(record, Request) and not keeps_prices:
            changes["cost"] = bill_of(record, meter.prices).cost
        yield replace(record, seq=record.seq + offset, **changes)


def _shared_settings(every: Sequence[Settings]) -> Settings:
    """What all the runs agree on."""
    if not every:
        return Settings()
    first, *others = map(asdict, every)
    shared = {name: value for name, value in first.items() if all(o[name] == value for o in others)}
    params = every[0].params.items()
    shared["params"] = dict(pair for pair in params if all(pair in o.params.items() for o in every))
    return Settings(**shared)
