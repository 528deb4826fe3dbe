"""A Claude Code session that is read on from where it was left, for as long as it only grows."""

from pathlib import Path

import msgspec

from ..core.meter import Meter
from ..prompts.labelling import LabelCalls
from ..providers import registry
from ..providers.claude_code.transcript import ClaudeTranscriptDecoder
from ..recording.recorder import recorder_of
from ..storage.growing import AppendedFile
from .json_log import JsonLog


class GrowingTranscript:
    """It raises `ValueError` or `OSError` for any file that must be read in the ordinary way."""

    def __init__(self, path: Path, label_calls: LabelCalls | None) -> None:
        self._file = AppendedFile(path)
        first = self._file.peek()
        kind = first and registry.recognise(msgspec.json.decode(first.data))
        if kind is not ClaudeTranscriptDecoder:
            raise ValueError(f"{path} does not begin as a transcript does")
        self.meter = Meter()
        recorder_of(self.meter).label_calls(label_calls)
        self._log = JsonLog(recorder_of(self.meter), self._file)

    def has_only_grown(self) -> bool:
        return self._file.has_only_grown()

    def read(self) -> None:
        self._log.read()
        self._file.warn_of_skips()
        self.meter.publish()

    def is_midway(self) -> bool:
        """Whether it waits for something that `load` would find missing."""
        return (
            self._log.input.is_in_flight
            or bool(self._file.half_written())
            or bool(self._log.transcript and self._log.transcript.silent_files())
        )

    def is_out_of_order(self) -> bool:
        """Whether its files were written so that `load` would put the requests in another order."""
        return bool(self._log.transcript and self._log.transcript.is_out_of_order)

    def finish(self) -> None:
        self._log.finish()
