"""What a folder holds at one moment, as far as that shows without opening a file."""

import os
from contextlib import suppress
from pathlib import Path

from ...readers.agent_folders import is_kept_beside_logs
from ...storage.growing import Stamp
from ..finding import walk

# By path. Text, since making a `Path` would take longer than the rest of a look.
Snapshot = dict[str, Stamp]
_NO_CONTENTS = Stamp()


def snapshot_of(top: Path) -> Snapshot:
    """Of all that a search would come to, and of the folders that it could not enter."""
    snapshot: Snapshot = {}
    for folder, folders, names in walk(
        top, lambda error: snapshot.update({error.filename: Stamp(-1)})
    ):
        snapshot[folder] = _NO_CONTENTS
        folders[:] = (each for each in folders if not is_kept_beside_logs(Path(folder, each)))
        for name in names:
            # To read an SQLite database is to touch its index, and to leave an empty WAL.
            if not name.endswith("-shm"):
                stamp = stamp_of(path := f"{folder}{os.sep}{name}")
                if stamp.size or not name.endswith("-wal"):
                    snapshot[path] = stamp
    return snapshot


def stamp_of(path: str) -> Stamp:
    with suppress(OSError):
        # As root, SQLite sets the owner of a WAL whenever it opens one.
        return Stamp.of(path, is_strict=not path.endswith("-wal"))
    return _NO_CONTENTS


def differences(before: Snapshot, after: Snapshot) -> set[str]:
    return set() if before == after else {path for path, _ in before.items() ^ after.items()}
