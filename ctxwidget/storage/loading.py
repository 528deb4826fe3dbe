"""Reading a file in any supported format into a meter."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from ..core.meter import Meter
from ..formats import registry
from ..formats.claude.transcript import ClaudeTranscriptDecoder
from ..formats.decoder import Decoder
from ..formats.source import Source
from . import saved
from .errors import FormatError
from .framing import END_OF_STREAM, UNFINISHED
from .transcripts import TranscriptReader
from .values import JsonFile

_ARCHIVES = (".gz", ".bz2", ".xz", ".zip", ".zst")


def read_into(meter: Meter, path: Path) -> list[Source]:
    """Fill an empty meter, and give the sources from which feeding can go on."""
    with path.open("rb") as opened:
        file = JsonFile(path, file=opened)
        log = Log(meter, file)
        try:
            log.read()
        except MemoryError as error:
            file.fault(error, None)
    if not log.is_recognised:
        raise FormatError(path, file.cut_off_at, _why_unrecognised(file))
    file.warn_of_skips()
    return log.finish()


class Log:
    """Recognises a file's format by its first known object, and records what the file says.

    A harness's log is in one format throughout. Responses of several APIs may share a file.
    """

    def __init__(self, meter: Meter, file: JsonFile, *, is_growing: bool = False) -> None:
        self._meter, self._file, self._is_growing = meter, file, is_growing
        self._is_live = False
        self._read_on: Callable[[], None] | None = None
        self._sources: dict[type[Decoder], Source] = {}
        self._latest: Source | None = None
        self._saved: saved.Reader | None = None
        self._transcript: TranscriptReader | None = None

    @property
    def is_recognised(self) -> bool:
        return self._read_on is not None

    def read(self) -> None:
        """Record what was not read yet. A file that has begun anew may be in another format."""
        if self._file.peek() and self._file.taken == 0:
            self._read_on = None
        self._read_on = self._read_on or self._recognise()
        if self._read_on is not None:
            self._read_on()

    def go_live(self) -> None:
        """From here on, what gives no time of its own happened when it was read."""
        self._is_live = True
        for source in self._sources.values():
            source.channel.is_live = True

    def finish(self) -> list[Source]:
        """Nothing more will be read, so requests in flight stay unfinished."""
        for source in self._sources.values():
            try:
                self._meter.record(source.channel, source.ending())
            except Exception as error:
                self._file.fault(error, None)
        if self._saved is not None:
            saved.settle(self._meter)
        return list(self._sources.values())

    def _recognise(self) -> Callable[[], None] | None:
        while value := self._file.peek():
            try:
                if value.data != END_OF_STREAM and (reader := self._reader_for(value.data)):
                    return reader
            except Exception as error:
                self._file.fault(error, value.line)
            self._file.pop()
        return None

    def _reader_for(self, data: bytes) -> Callable[[], None] | None:
        if saved.is_header(data):
            self._saved = self._saved or saved.Reader(self._meter)
            return partial(self._saved.read_file, self._file)
        if (decoder_type := registry.recognise(msgspec.json.decode(data))) is None:
            return None
        source = self._use(decoder_type)
        if decoder_type is ClaudeTranscriptDecoder:
            self._transcript = self._transcript or TranscriptReader(self._meter, source, self._file)
            return self._transcript.read
        record = partial(self._record_row, source) if source.is_harness else self._record_response
        return partial(self._read_each, record)

    def _read_each(self, record: Callable[[bytes], None]) -> None:
        while value := self._file.pop():
            try:
                record(value.data)
            except Exception as error:
                self._file.fault(error, value.line)

    def _record_row(self, source: Source, data: bytes) -> None:
        if data != END_OF_STREAM:
            self._meter.record(source.channel, source.decoder.decode_json(data))

    def _record_response(self, data: bytes) -> None:
        source = self._latest
        assert source is not None
        if data == END_OF_STREAM:
            self._meter.record(source.channel, source.ending())
            return
        event = msgspec.json.decode(data)
        if not source.decoder.recognises(event) and (decoder_type := registry.recognise(event)):
            source = self._use(decoder_type)
        self._meter.record(source.channel, source.decoder.decode(event))

    def _use(self, decoder_type: type[Decoder]) -> Source:
        if decoder_type not in self._sources:
            source = Source.open(decoder_type, is_live=self._is_growing)
            source.channel.is_live = self._is_live
            self._sources[decoder_type] = source
        self._latest = self._sources[decoder_type]
        return self._latest


def _why_unrecognised(file: JsonFile) -> str:
    if file.is_empty:
        return "it is empty"
    if file.path.suffix in _ARCHIVES:
        return "it is compressed; unpack it first"
    if file.cut_off_at is not None:
        return UNFINISHED
    if file.taken == 0:
        return "it holds no JSON object"
    known = ", ".join(sorted({decoder.format for decoder in registry.decoders()}))
    return f"it is in none of the known formats ({known})"
