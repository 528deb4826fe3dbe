"""The saved file: a header, then the ledger's records, as JSON Lines.

A file of a later version is refused. Half a surrogate pair in a name, which UTF-8 cannot hold, is
spelled out as its six-character escape.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import asdict

from ..core import events as ev
from ..core.encoding import to_json
from ..core.meter import Meter
from ..core.records import Record
from ..core.settings import Settings
from ..recording.recorder import recorder_of
from .checks import check
from .files import write_file
from .json_file import JsonFile
from .migration import from_version_1

VERSION = 2
_RECORDS_A_WRITE = 1000


class _Header(msgspec.Struct):
    ctxwidget: int
    run: str
    settings: Settings


class _Kind(msgspec.Struct):
    ctxwidget: Any = msgspec.UNSET
    record: Any = None


_records: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record, strict=False)
_RECORD_TAGS = [kind.__struct_config__.tag for kind in get_args(Record)]


def is_header(data: bytes) -> bool:
    try:
        return msgspec.json.decode(data, type=_Kind).ctxwidget is not msgspec.UNSET
    except ValueError:
        return False


def lines_of(meter: Meter) -> Iterator[bytes]:
    """The whole file, in pieces."""
    with meter.lock:
        rows = [_Header(VERSION, meter.run, meter.settings), *meter.ledger.records]
    for start in range(0, len(rows), _RECORDS_A_WRITE):
        yield _encoded(rows[start : start + _RECORDS_A_WRITE])


def _encoded(rows: Sequence[object]) -> bytes:
    try:
        return msgspec.json.Encoder().encode_lines(rows)
    except UnicodeEncodeError:
        return b"".join(to_json(row) + b"\n" for row in rows)


def save(meter: Meter, path: Path) -> None:
    write_file(path, lines_of(meter))


class Feed:
    """A meter's file as it grows: each `take` gives the lines to append."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._settings: Settings | None = None
        with meter.lock:
            self._cursor = meter.ledger.cursor()

    def take(self) -> bytes:
        with self._meter.lock:
            return _encoded(self._rows())

    def skip(self) -> None:
        """Give nothing that a file saved now would hold."""
        with self._meter.lock:
            self._rows()

    def _rows(self) -> list[_Header | Record]:
        meter = self._meter
        rows: list[_Header | Record] = [record for _, record in self._cursor.changes()]
        if meter.settings is not self._settings:
            self._settings = meter.settings
            rows.insert(0, _Header(VERSION, meter.run, meter.settings))
        return rows


class Restorer:
    """Puts a saved file's lines into a meter. A line that is read again changes nothing."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._is_other_run = False
        self._version = VERSION
        self._settings = Settings()
        self._users_own: set[str] = set()

    def read(self, data: bytes) -> None:
        """Take lines that `lines_of` or a `Feed` gave."""
        with self._meter.lock:
            for row in map(_parse, data.splitlines()):
                self._put(row)

    def read_file(self, file: JsonFile) -> None:
        while batch := file.read(_parse):
            with self._meter.lock:
                for line, row in zip(batch.lines, batch.items, strict=True):
                    try:
                        if isinstance(row, _Header) or not self._is_other_run:
                            self._put(row, check_first=True)
                    except Exception as error:
                        file.fault(error, line)

    def _put(self, row: _Header | Record | None, *, check_first: bool = False) -> None:
        ledger = self._meter.ledger
        if isinstance(row, _Header):
            self._begin(row)
            return
        record = self._current(row) if row else None
        if record and not (record.seq < ledger.next_seq and ledger.records[record.seq] == record):
            if check_first:
                check(ledger, record)
            recorder_of(self._meter).restore([record])

    def read_whole(self, data: bytes) -> None:
        """Quickly take what `lines_of` gave: one header, and each record once."""
        header, _, lines = data.partition(b"\n")
        self.read(header)
        recorder_of(self._meter).restore(map(self._current, _records.decode_lines(lines)))

    def _current(self, record: Record) -> Record:
        return record if self._version == VERSION else from_version_1(record)

    def _begin(self, header: _Header) -> None:
        meter = self._meter
        self._is_other_run = header.run != meter.run and bool(meter.ledger.records)
        if self._is_other_run:
            raise ValueError("another run begins here, and a monitor holds only one")
        meter.run, self._version = header.run, header.ctxwidget
        # What the user has set on this meter stays.
        now, last, new = map(asdict, (meter.settings, self._settings, header.settings))
        self._users_own.update(name for name in now if now[name] != last[name])
        if taken := {
            name: new[name] for name in now.keys() - self._users_own if new[name] != now[name]
        }:
            meter.configure(**taken)
        self._settings = meter.settings


def _parse(data: bytes) -> _Header | Record | None:
    """A record, a header, or `None` for an object that is neither."""
    try:
        return _records.decode(data)
    except msgspec.ValidationError:
        kind = msgspec.json.decode(data, type=_Kind)
        if kind.record in _RECORD_TAGS:
            raise
    if kind.ctxwidget is msgspec.UNSET:
        return None
    if isinstance(kind.ctxwidget, int) and kind.ctxwidget > VERSION:
        raise ValueError(f"it is in format version {kind.ctxwidget}; upgrade ctxwidget to read it")
    if kind.ctxwidget not in range(1, VERSION + 1):
        raise ValueError("its header has no valid format version")
    return msgspec.json.decode(data, type=_Header, strict=False)


def settle(meter: Meter) -> None:
    """Nothing will finish the requests that were in flight."""
    recorder_of(meter).state(ev.RecordingStopped())


def from_bytes(data: bytes) -> Meter:
    """A new meter from what `lines_of` gave, in this release or an earlier one."""
    meter = Meter()
    Restorer(meter).read_whole(data)
    settle(meter)
    return meter
