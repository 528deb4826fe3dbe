"""The samples of an `.eval` log, which is a zip archive."""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Raw

from ...storage.archive import Archive
from .schema import Event, Header, Pool, Sample, parse

_Schema = TypeVar("_Schema")
# The first is written last.
_HEADERS = ("header.json", "_journal/start.json")
# A sample is one member, or a folder of chunks. Its id may have slashes in it.
_SAMPLE = re.compile(
    r"samples/(.*_epoch_\d+)(?:|/sample|/metadata|/(?:events|messages|attachments)/\d+)\.json",
    re.DOTALL,
)
_NUMBER = re.compile(r"\d+")


def samples_in(path: Path) -> Iterator[tuple[Header, Hashable, Callable[[], Sample]]]:
    """For each sample, its revision and a function that reads it."""
    with Archive(path) as archive:
        header, samples = _header(archive), _members_by_sample(archive)
        # They are stored as they finish, which differs from one eval to the next.
        for key in sorted(samples, key=lambda key: _NUMBER.sub(lambda n: n[0].zfill(20), key)):
            names = samples[key]
            members = map(archive.members.__getitem__, names)
            revision = tuple((each.CRC, each.file_size) for each in members)
            yield header, (key, revision), partial(_sample, archive, f"samples/{key}", names)


def header_of(path: Path) -> Header | None:
    """`None` for what is no log, or a damaged one."""
    with suppress(OSError, ValueError, RecursionError), Archive(path) as archive:
        return _header(archive)
    return None


def _header(archive: Archive) -> Header:
    name = next((each for each in _HEADERS if each in archive.members), None)
    if name is None:
        raise ValueError(f"it is no log of Inspect: it has neither {' nor '.join(_HEADERS)}")
    return parse(archive.read(name), Header, name)


def _members_by_sample(archive: Archive) -> dict[str, list[str]]:
    samples: dict[str, list[str]] = {}
    for name in archive.members:
        if found := _SAMPLE.fullmatch(name):
            samples.setdefault(found[1], []).append(name)
    return samples


def _sample(archive: Archive, folder: str, names: list[str]) -> Sample:
    def read(name: str, schema: type[_Schema]) -> _Schema:
        return parse(archive.read(name), schema, name)

    def joined(sequence: str, schema: Any) -> list[Any]:
        prefix, items = f"{folder}/{sequence}/", list[Any]()
        chunks = {int(Path(each).stem): each for each in names if each.startswith(prefix)}
        for start, name in sorted(chunks.items()):
            if start != len(items):
                raise ValueError(f"the chunk before {name} is missing")
            items += read(name, schema)
        return items

    if f"{folder}.json" in names:
        return read(f"{folder}.json", Sample)
    if f"{folder}/sample.json" not in names:
        raise ValueError(f"{folder}/sample.json is missing")
    archive.check_size(names, folder)
    sample = read(f"{folder}/sample.json", Sample)
    if f"{folder}/metadata.json" in names:
        sample.metadata = read(f"{folder}/metadata.json", dict[str, Any])
    sample.events = joined("events", list[Event])
    sample.events_data = Pool(joined("messages", list[Raw]))
    sample.attachments = {str(at): text for at, text in enumerate(joined("attachments", list[str]))}
    return sample
