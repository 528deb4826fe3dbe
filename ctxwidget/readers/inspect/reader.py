"""Which files are Inspect's, and a run for each of their samples."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...core.settings import Parameter
from ...recording.recorder import Recorder
from ...storage.unpacking import without_packing
from ..reader import LoggedRun, Reader
from . import eval_file, json_file, parameters
from .decoder import InspectDecoder
from .schema import Sample


class InspectReader(Reader):
    format = "inspect"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if _is_archive(path):
            return path.is_file()
        is_json = without_packing(path).suffix.lower() == ".json"
        return is_json and path.is_file() and json_file.is_json_log(path)

    def read(self, path: Path) -> Iterator[LoggedRun]:
        is_empty = True
        for run in self.read_changed(path, {}):
            is_empty = False
            yield run
        if is_empty:
            raise ValueError("it has no samples: none has finished, or `log_samples` was off")

    def read_changed(self, path: Path, known: Mapping[str, Hashable]) -> Iterator[LoggedRun]:
        """The samples but for those whose revision is `known`, by key."""
        container = eval_file if _is_archive(path) else json_file
        shared: dict[str, Parameter] = {}
        for header, sample, revision in container.samples_in(path, known):
            shared = shared or parameters.of_eval(header)
            has_epochs = sample.epoch != 1 or (header.eval.config or {}).get("epochs") not in (
                1,
                None,
            )
            yield _SampleRun(
                [sample],
                name=f"{sample.id}/{sample.epoch}" if has_epochs else str(sample.id),
                params=parameters.of_sample(header, shared, sample),
                key=f"{sample.id}_epoch_{sample.epoch}",
                revision=revision,
            )


@dataclass(kw_only=True)
class _SampleRun(LoggedRun):
    """`key` is the sample's own within its log, and `revision` changes when the sample does."""

    key: str
    revision: Hashable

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
