"""Reading a file in any supported format into a meter."""

import itertools
import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import msgspec

from ..core.faults import warn
from ..core.meter import Meter
from ..formats import registry
from ..formats.claude.transcript import ClaudeTranscriptDecoder
from ..formats.decoder import Decoder
from ..formats.source import Source
from . import saved
from .errors import FormatError
from .subagents import with_subagents
from .values import END_OF_STREAM, Value, read_values


def read_into(meter: Meter, path: Path) -> list[Source]:
    """Fill an empty meter, and give the sources from which feeding can go on."""
    values = read_values(path)
    log = _Log(meter)
    is_empty = True
    for value in values:
        is_empty = False
        first = _attempt(_parse, value)
        rest = itertools.chain([value], values)
        if saved.is_header(first):
            _attempt(partial(saved.read_header, meter), value)
            _read_all(partial(saved.read_record, meter), values)
            saved.settle(meter)
            return []
        if decoder_type := registry.recognise(first):
            if decoder_type is ClaudeTranscriptDecoder:
                rest = itertools.chain(with_subagents(path, rest))
            _read_all(log.reader_for(decoder_type), rest)
            return log.finish()
    known = ", ".join(sorted({decoder.format for decoder in registry.decoders()}))
    cause = "it holds no JSON" if is_empty else f"it is in none of the known formats ({known})"
    raise FormatError(path, None, cause)


class _Log:
    """A harness's log is in one format throughout. Responses of several APIs may share a file."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._sources: dict[type[Decoder], Source] = {}
        self._latest: Source | None = None

    def reader_for(self, decoder_type: type[Decoder]) -> Callable[[bytes], None]:
        source = self._use(decoder_type)
        if not source.is_harness:
            return self._read_response
        record, decode = self._meter.record, source.decoder.decode_json
        return lambda data: record(source.channel, decode(data))

    def finish(self) -> list[Source]:
        for source in self._sources.values():
            self._meter.record(source.channel, source.ending())
        return list(self._sources.values())

    def _read_response(self, data: bytes) -> None:
        source = self._latest
        if source and data == END_OF_STREAM:
            self._meter.record(source.channel, source.ending())
            return
        event = msgspec.json.decode(data)
        if source is None or not source.decoder.recognises(event):
            decoder_type = registry.recognise(event)
            source = self._use(decoder_type) if decoder_type else source
        if source is not None:
            self._meter.record(source.channel, source.decoder.decode(event))

    def _use(self, decoder_type: type[Decoder]) -> Source:
        if decoder_type not in self._sources:
            self._sources[decoder_type] = Source.open(decoder_type, is_live=False)
        self._latest = self._sources[decoder_type]
        return self._latest


def _parse(data: bytes) -> object:
    return None if data == END_OF_STREAM else msgspec.json.decode(data)


def _read_all(read: Callable[[bytes], object], values: Iterable[Value]) -> None:
    for value in values:
        _attempt(read, value)


def _attempt(read: Callable[[bytes], object], value: Value) -> object:
    try:
        try:
            return read(value.data)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeError):
            # JavaScript cuts text between the halves of a surrogate pair, which msgspec refuses.
            parsed = json.loads(value.data.decode(errors="replace"))
            return read(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        if not value.may_be_cut_off:
            raise FormatError(value.path, value.line, f"not JSON: {error.msg}") from None
        warn(f"{value.path}: skipped line {value.line}, which is cut off")
        return None
    except (ValueError, RecursionError) as error:
        raise FormatError(value.path, value.line, str(error)) from None
