"""One run in a file of JSON objects: a saved monitor, a harness's log, or responses of any API."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from ..providers import fields, registry
from ..providers.claude_code.transcript import ClaudeTranscriptDecoder
from ..recording.recorder import Recorder
from ..storage import saved
from ..storage.errors import FormatError
from ..storage.json_file import JsonFile
from ..storage.objects import END_OF_STREAM, UNFINISHED
from .claude_transcripts import TranscriptFiles
from .reader import LoggedRun, Reader

SUFFIXES = (".jsonl", ".ndjson", ".json", ".sse")
_ARCHIVES = (".gz", ".bz2", ".xz", ".zip", ".zst")


class JsonLogReader(Reader):
    format = "json"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.name.lower().endswith(SUFFIXES) and not path.is_dir()

    def read(self, path: Path) -> Iterator[LoggedRun]:
        with path.open("rb") as opened:
            yield _JsonRun(JsonFile(path, file=opened))


class _JsonRun(LoggedRun):
    """It feeds its objects itself, so that an error can name the line."""

    def __init__(self, file: JsonFile) -> None:
        super().__init__(())
        self._file = file

    def record(self, recorder: Recorder) -> None:
        file, log = self._file, JsonLog(recorder, self._file)
        log.read()
        if not log.is_recognised:
            raise FormatError(file.path, file.cut_off_at, _why_unrecognised(file))
        file.warn_of_skips()
        log.finish()


class JsonLog:
    """Recognises a file by its first known object, and records what it has not yet recorded."""

    def __init__(self, recorder: Recorder, file: JsonFile) -> None:
        self.input = recorder.open("file")
        self._recorder, self._meter, self._file = recorder, recorder.meter, file
        # Objects before the first known one that may hold usage.
        self._unread = 0
        self._read_on: Callable[[], None] | None = None
        self._saved: saved.Restorer | None = None
        self._transcript: TranscriptFiles | None = None

    @property
    def is_recognised(self) -> bool:
        return self._read_on is not None

    def read(self) -> None:
        """A file that has begun anew may be in another format."""
        if self._file.peek() and self._file.taken == 0:
            self._read_on = None
        self._read_on = self._read_on or self._recognise()
        if self._read_on is not None:
            self._read_on()
            # Not sooner, since a saved file's records need an empty ledger.
            if self._unread:
                self._recorder.notice("unread_event", "dict", self._unread)
                self._unread = 0

    def finish(self) -> None:
        """Nothing more will be read, so requests in flight stay unfinished."""
        try:
            self.input.end()
        except Exception as error:
            self._file.fault(error, None)
        if self._saved is not None:
            saved.settle(self._meter)
        for path in self._transcript.empty_files() if self._transcript else ():
            self._recorder.notice("empty_log", path.name)
        self.input.hand_over()

    def _recognise(self) -> Callable[[], None] | None:
        while value := self._file.peek():
            try:
                if value.data != END_OF_STREAM and (read_on := self._way_to_read(value.data)):
                    return read_on
            except Exception as error:
                self._file.fault(error, value.line)
            self._file.pop()
        return None

    def _way_to_read(self, data: bytes) -> Callable[[], None] | None:
        if saved.is_header(data):
            self._saved = self._saved or saved.Restorer(self._meter)
            return partial(self._saved.read_file, self._file)
        first = msgspec.json.decode(data)
        kind = registry.recognise(first)
        if kind is None:
            if fields.is_exchange(first):
                return self._read_each
            self._unread += fields.may_hold_usage(first)
            return None
        self.input.expect(kind, None)
        if kind is ClaudeTranscriptDecoder:
            self._transcript = self._transcript or TranscriptFiles(self.input, self._file)
            return self._transcript.read
        return self._read_each

    def _read_each(self) -> None:
        while value := self._file.pop():
            try:
                if value.data != END_OF_STREAM:
                    self.input.feed_json(value.data)
                elif not self.input.is_harness:
                    self.input.end()
            except Exception as error:
                self._file.fault(error, value.line)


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
