"""Several runs as one meter."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from ..core.bills import bill_of
from ..core.meter import Meter
from ..core.records import Compaction, Declaration, Incident, Record, Request, Simulation
from ..core.settings import Settings
from ..recording.recorder import recorder_of
from .members import NamedRun

_KEY_FIELDS = ("conversation", "key", "parent", "session", "origin")


def merge(entries: Sequence[NamedRun]) -> Meter:
    """Put the runs' own records one after another, each run with conversations of its own."""
    merged = Meter(_shared_settings([entry.run.meter.settings for entry in entries]))
    if first := next(filter(None, (entry.run.simulation for entry in entries)), None):
        # As in a replay, so that a file that is cut short has a mark.
        recorder_of(merged).restore([Simulation(0, first.call)])
    for entry in entries:
        is_all_copied = entry.run.corrections and not (
            entry.summary.requests
            or entry.summary.billed
            or any(type(each) is Incident and each.count for each in entry.run.own_records())
        )
        if not is_all_copied:
            recorder_of(merged).restore(_moved(entry, merged))
    if mark := _mark_of(entries, merged):
        recorder_of(merged).restore([mark])
    return merged


def _mark_of(entries: Sequence[NamedRun], merged: Meter) -> Simulation | None:
    """If any run is a replay, the mark that speaks for them all."""
    marks = [mark for entry in entries if (mark := entry.run.simulation)]
    if not marks:
        return None
    has_measured = len(marks) < len(entries) or any(each.has_measured for each in marks)
    savings = [each.saving for each in marks if each.saving is not None]
    outgrown = (each for each in merged.ledger.records if type(each) is Simulation)
    accepted: dict[str | None, int] = {}
    for entry in entries:
        for model, tokens in entry.run.meter.ledger.largest_prompts.items():
            accepted[model] = max(tokens, accepted.get(model, 0))
    return Simulation(
        merged.ledger.next_seq,
        ", ".join(dict.fromkeys(each.call for each in marks)),
        round(sum(savings), 12) if len(savings) == len(entries) else None,
        marks[0].margin if len(entries) == 1 else None,
        next(filter(None, (each.outgrown_at for each in outgrown)), None),
        tuple(accepted.items()),
        has_measured,
    )


def _moved(entry: NamedRun, merged: Meter) -> Iterator[Record]:
    meter, offset = entry.run.meter, merged.ledger.next_seq
    requests_before = len(merged.ledger.request_seqs)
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
        elif isinstance(record, Simulation) and record.outgrown_at:
            changes["outgrown_at"] = record.outgrown_at + requests_before
        elif (
            isinstance(record, Incident) and record.kind == "outgrown" and record.about.isdecimal()
        ):
            changes["about"] = str(int(record.about) + requests_before)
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
