"""The saved file: a header, then the ledger's records, as JSON Lines."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ..core import requests
from ..core.meter import Meter
from ..core.records import Record
from ..core.settings import Settings

VERSION = 1


class _Version(msgspec.Struct):
    ctxwidget: int


class _Header(_Version):
    run: str
    settings: Settings


_records: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def is_header(value: object) -> bool:
    return isinstance(value, dict) and "ctxwidget" in value


def lines_of(meter: Meter) -> Iterator[bytes]:
    with meter.lock:
        rows = [_Header(VERSION, meter.run, meter.settings), *meter.ledger.records]
    encoder = msgspec.json.Encoder()
    for start in range(0, len(rows), 1000):
        yield encoder.encode_lines(rows[start : start + 1000])


def save(meter: Meter, path: Path) -> None:
    """Write a new file beside `path` and swap it in, so that a failure leaves the old one."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            file.writelines(lines_of(meter))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_header(meter: Meter, data: bytes) -> None:
    version = msgspec.json.decode(data, type=_Version).ctxwidget
    if version != VERSION:
        raise ValueError(f"it is in format version {version}; upgrade ctxwidget to read it")
    header = msgspec.json.decode(data, type=_Header)
    meter.run = header.run
    meter.configure(**msgspec.structs.asdict(header.settings))


def read_record(meter: Meter, data: bytes) -> None:
    meter.ledger.put(_records.decode(data))


def settle(meter: Meter) -> None:
    """Nothing will finish the requests that were in flight."""
    for request in list(meter.ledger.requests()):
        requests.end(meter.ledger, request, "incomplete")


def from_bytes(data: bytes) -> Meter:
    meter = Meter()
    header, *records = data.splitlines()
    read_header(meter, header)
    for record in records:
        read_record(meter, record)
    settle(meter)
    return meter
