"""Which files are Inspect's, and a run for each of their samples."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from ...core.settings import Parameter
from ...prompts.digests import hash_of
from ...recording.recorder import Recorder
from ...storage.unpacking import without_packing
from ..reader import LoggedRun, Reader
from . import eval_file, json_file, parameters
from .decoder import InspectDecoder
from .schema import Header, Sample


class InspectReader(Reader):
    format = "inspect"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if _is_archive(path):
            return path.is_file()
        is_json = without_packing(path).suffix.lower() == ".json"
        return is_json and path.is_file() and json_file.is_json_log(path)

    @classmethod
    def sources(cls, path: Path) -> list[Path]:
        return []

    def read(self, path: Path) -> Iterator[LoggedRun]:
        return (read() for _, read in self.revisions(path))

    def revisions(self, path: Path) -> Iterator[tuple[Hashable, Callable[[], LoggedRun]]]:
        container = eval_file if _is_archive(path) else json_file
        shared: dict[str, Parameter] = {}
        mark = None
        for header, revision, read in container.samples_in(path):
            if mark is None:
                shared, mark = parameters.of_eval(header), hash_of(msgspec.json.encode(header))
            yield (mark, revision), partial(_run_of, header, shared, read)
        if mark is None:
            raise ValueError("it has no samples: none has finished, or `log_samples` was off")


def _run_of(header: Header, shared: dict[str, Parameter], read: Callable[[], Sample]) -> LoggedRun:
    sample, epochs = read(), (header.eval.config or {}).get("epochs")
    has_epochs = sample.epoch != 1 or epochs not in (1, None)
    return _SampleRun(
        [sample],
        name=f"{sample.id}/{sample.epoch}" if has_epochs else str(sample.id),
        params=parameters.of_sample(header, shared, sample),
    )


class _SampleRun(LoggedRun):
    def record(self, recorder: Recorder) -> None:
        # The sample is let go before the next is read.
        samples: list[Sample] = self.events  # type: ignore[assignment]
        sample, log = samples.pop(), recorder.open("file")
        log.expect(InspectDecoder, None)
        try:
            log.feed(sample)
        except ValueError as error:
            raise ValueError(f"the sample {self.name!r}: {error}") from None
        finally:
            sample.events = sample.events_data = sample.attachments = sample.transcript = None
        log.hand_over()


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".eval"
