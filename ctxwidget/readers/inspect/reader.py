"""Which files are Inspect's, and a run for each of their samples."""

import re
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec

from ...core.faults import warn
from ...core.settings import Parameter
from ...prompts.digests import hash_of
from ...providers.fields import seconds
from ...recording.recorder import Recorder
from ...storage.documents import opening_text
from ...storage.unpacking import without_packing
from ..reader import Edition, LoggedRun, StoreReader
from . import eval_file, json_file, parameters
from .decoder import InspectDecoder
from .schema import Header, Sample

_BY_LOG = re.compile(r'\W*\{\s*(?:\}|"[^"]*\.(?:eval|json)"\s*:)')
# What an eval set and the viewer write beside the logs.
_INDEXES = {
    "logs.json": _BY_LOG,
    "listing.json": _BY_LOG,
    "eval-set.json": re.compile(r'\W*"eval_set_id"'),
}
_SECONDS_OF_SILENCE = 3600


class InspectReader(StoreReader):
    format = "inspect"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if _is_archive(path):
            return path.is_file()
        is_json = without_packing(path).suffix.lower() == ".json"
        return is_json and path.is_file() and json_file.is_json_log(path)

    @classmethod
    def companions(cls, found: Sequence[Path]) -> Iterator[Path]:
        for path in found:
            if (index := _INDEXES.get(path.name)) and index.match(opening_text(path)):
                yield path
        holders = {folder for path in found if path.suffix == ".eval" for folder in path.parents}
        for path in found:
            if (folder := path.with_suffix(".shards")) in holders:
                yield from _merged_shards(path, folder)

    def revisions(self, path: Path) -> Iterator[tuple[Hashable, Callable[[], LoggedRun]]]:
        container = eval_file if _is_archive(path) else json_file
        shared: dict[str, Parameter] = {}
        mark = None
        for header, revision, read in container.samples_in(path):
            if mark is None:
                shared = parameters.of_eval(header)
                mark = hash_of(msgspec.json.encode((header.eval, header.plan)))
            yield (mark, revision), partial(_run_of, header, shared, read)
        if mark is None:
            raise ValueError("it has no samples: none has finished, or `log_samples` was off")
        # An eval that was killed stays "started", as one is that still runs.
        is_running = time.time() - path.stat().st_mtime < _SECONDS_OF_SILENCE
        if header.status != "success" and not (header.status == "started" and is_running):
            warn(f"{path}: the eval did not finish ({header.status[:20]}), so it may lack samples")


def _merged_shards(merged: Path, folder: Path) -> list[Path]:
    """The logs of a sharded eval whose samples are all in its merged log too."""
    header = eval_file.header_of(merged)
    if header is None or header.status != "success" or header.eval.shards is None:
        return []
    return [folder / each.shard / each.log for each in header.eval.shards.ledger]


def _run_of(header: Header, shared: dict[str, Parameter], read: Callable[[], Sample]) -> LoggedRun:
    sample, epochs = read(), (header.eval.config or {}).get("epochs")
    has_epochs = sample.epoch != 1 or epochs not in (1, "1", None)
    run = _SampleRun(
        [sample],
        name=f"{sample.id}/{sample.epoch}" if has_epochs else str(sample.id),
        params=parameters.of_sample(header, shared, sample),
    )
    run._edition = _edition_of(header, sample)
    return run


def _edition_of(header: Header, sample: Sample) -> Edition | None:
    """A retry of an eval copies its finished samples, and scoring again adds events to a copy."""
    if not (events := sample.events):
        return None
    began = sample.uuid or events[0].timestamp
    which = repr((header.eval.task, header.eval.model, sample.id, sample.epoch, began))
    return Edition(which, seconds(events[-1].timestamp) or 0) if began else None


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
    """By its name, or by its contents if it was renamed to be looked into or attached."""
    suffix = path.suffix.lower()
    is_renamed = suffix in ("", ".zip") and path.is_file() and eval_file.header_of(path) is not None
    return suffix == ".eval" or is_renamed
