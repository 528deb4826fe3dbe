"""One run in a file of JSON objects: a saved monitor, a harness's log, or responses of any API."""

import errno
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import msgspec

from ..providers import fields, registry
from ..providers.claude_code.transcript import ClaudeTranscriptDecoder
from ..providers.gemini.cli import GeminiCliDecoder
from ..recording.recorder import Recorder
from ..storage import saved
from ..storage.errors import FormatError
from ..storage.findings import remembered
from ..storage.json_file import JoinedFiles, JsonFile
from ..storage.objects import CUT_OFF, END_OF_STREAM
from ..storage.rotation import ROTATION_MARK
from ..storage.unpacking import beginning_of, without_packing
from .claude_transcripts import TranscriptFiles, subagents_folder
from .gemini_chats import ChatFiles, gemini_subagents, subagents_folders
from .reader import LoggedRun, Reader
from .unread_lines import UnreadLines

SUFFIXES = (".jsonl", ".ndjson", ".json", ".sse")
_LOG_NAME = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})({ROTATION_MARK})?$", re.IGNORECASE)
_BYTES_TO_SAMPLE, _LINES_TO_SAMPLE = 2**16, 5


class JsonLogReader(Reader):
    """`earlier` has the files that the log was rotated into, oldest first."""

    format = "json"

    def __init__(self, earlier: Sequence[Path] = ()) -> None:
        self._earlier = earlier

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(_LOG_NAME.search(without_packing(path).name)) and not path.is_dir()

    @classmethod
    def sources(cls, path: Path) -> list[Path]:
        return [subagents_folder(path), *subagents_folders(path)]

    @classmethod
    def companions(cls, found: Sequence[Path]) -> set[Path]:
        return gemini_subagents(found)

    def read(self, path: Path) -> Iterator[LoggedRun]:
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, "It is a folder; use load_runs", str(path))
        with ExitStack() as handles:
            yield _JsonRun(JoinedFiles([*self._earlier, path], handles))


@remembered
def begins_like_log(path: Path) -> bool:
    """Whether one of a file's first lines is in a known format, whatever its name."""
    for line in beginning_of(path, _BYTES_TO_SAMPLE).splitlines()[:_LINES_TO_SAMPLE]:
        with suppress(ValueError, RecursionError):
            row = msgspec.json.decode(line.removeprefix(b"data:"), type=dict)
            if "ctxwidget" in row or registry.recognise(row) or fields.is_exchange(row):
                return True
    return False


class _JsonRun(LoggedRun):
    """It feeds its objects itself, so that an error can name the line."""

    def __init__(self, file: JsonFile) -> None:
        super().__init__(())
        self._file = file

    def record(self, recorder: Recorder) -> None:
        file, log = self._file, JsonLog(recorder, self._file)
        log.read()
        if not log.is_recognised:
            raise log.first_damage or _refusal(file, has_gap=bool(recorder.meter.ledger.notices))
        file.warn_of_skips()
        log.finish()


class JsonLog:
    """Recognises a file by its first known object, and records what it has not yet recorded.

    Attributes:
        first_damage: The first text that may hold usage and could not be read.
    """

    def __init__(self, recorder: Recorder, file: JsonFile) -> None:
        self.input = recorder.open("file")
        self._recorder, self._meter, self._file = recorder, recorder.meter, file
        self.first_damage: FormatError | None = None
        file.on_damage = self._note_damage
        self._read_on: Callable[[], None] | None = None
        self._saved: saved.Restorer | None = None
        self.transcript: TranscriptFiles | None = None
        self._chats: ChatFiles | None = None

    @property
    def is_recognised(self) -> bool:
        return self._read_on is not None

    def read(self) -> None:
        """A file that has begun anew may be in another format."""
        if self._file.peek() and self._file.taken == 0 and not self._file.is_sequel:
            self._read_on = None
        self._read_on = self._read_on or self._recognise()
        if self._read_on is not None:
            self._read_on()

    def finish(self) -> None:
        """Nothing more will be read, so requests in flight stay unfinished."""
        if self.transcript is not None:
            self.transcript.finish()
        if self._chats is not None:
            self._chats.finish()
        try:
            self.input.end()
        except Exception as error:
            self._file.fault(error, None)
        if self._saved is not None:
            saved.settle(self._meter)
        self.input.hand_over()

    def _note_damage(self, error: FormatError) -> None:
        """A saved file's records stand on one another, so only its last may be missing."""
        self.first_damage = self.first_damage or error
        if self._saved is not None and error.cause != CUT_OFF:
            self._file.on_fault(error)
        else:
            self._meter.attachment(UnreadLines).note(error)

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
            if fields.may_hold_usage(first):
                self._recorder.notice("unread_event", "dict")
            return None
        self.input.expect(kind, None)
        if kind is ClaudeTranscriptDecoder:
            self.transcript = self.transcript or TranscriptFiles(
                self._recorder, self.input, self._file
            )
            return self.transcript.read
        if kind is GeminiCliDecoder:
            self._chats = self._chats or ChatFiles(self._recorder, self.input, self._file)
            return self._chats.read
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


def _refusal(file: JsonFile, *, has_gap: bool) -> FormatError:
    if file.is_empty:
        return FormatError(file.path, None, "it is empty")
    if file.taken == 0:
        return FormatError(file.path, None, "it holds no JSON object")
    known = ", ".join(sorted({decoder.format for decoder in registry.decoders()}))
    error = FormatError(file.path, None, f"it is in none of the known formats ({known})")
    error._may_hold_usage = has_gap
    return error
