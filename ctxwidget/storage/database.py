"""Reading an SQLite file that another program may be writing, without changing anything.

SQLite's own read-only mode is not enough for a database with a write-ahead log: it makes the
`-wal` and `-shm` files if they are missing, and writes to the second.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self, TypeVar

from .files import real_path
from .findings import remembered
from .growing import Stamp
from .lines import LARGEST_VALUE

_Result = TypeVar("_Result")
_MAGIC = b"SQLite format 3\0"
_WAL_MARK_AT, _ATTEMPTS = 18, 8


@remembered
def tables_in(path: Path) -> set[str]:
    """The tables in the file itself, whatever its log adds. None if it is no database."""
    with suppress(OSError, sqlite3.Error):
        if path.is_file() and _header(path).startswith(_MAGIC):
            with closing(_connect(real_path(path), "immutable=1")) as connection:
                return table_names(connection)
    return set()


def table_names(connection: sqlite3.Connection) -> set[str]:
    """Without views and virtual tables, which could run anything."""
    query = "select name from sqlite_master where type = 'table' and rootpage > 0"
    return {name for (name,) in connection.execute(query)}


class Database:
    """Holds no lock between one `read` and the next, so it never holds up the writer."""

    def __init__(self, path: Path) -> None:
        self._path = real_path(path)
        self._wal, self._shm = Path(f"{self._path}-wal"), Path(f"{self._path}-shm")
        self._handles = ExitStack()
        self._connection: sqlite3.Connection | None = None
        # Set while no lock protects what is read, so that the files must not change.
        self._stamps: tuple[Stamp, Stamp] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def read(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        """What `work` finds at one moment. It is run again if the files change under it."""
        cause = "it kept changing while it was read; try again"
        for _ in range(_ATTEMPTS):
            try:
                self._connection = self._connection or self._open()
                with self._connection:
                    self._connection.execute("begin")
                    result = work(self._connection)
                if self._is_unchanged():
                    return result
            except (sqlite3.Error, FileNotFoundError) as error:
                cause = f"SQLite cannot read it ({error})"
                if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                    break
            self._close()
        raise ValueError(cause)

    def _open(self) -> sqlite3.Connection:
        path, options, self._stamps = self._path, "mode=ro", self._stamp()
        if self._wal.exists() and self._shm.exists():
            options, self._stamps = "mode=ro&readonly_shm=1", None
        elif self._stamps[1].size:
            # A log without its index, as in a backup, can be read only where one may be made.
            path = Path(self._handles.enter_context(tempfile.TemporaryDirectory()), "copy")
            shutil.copyfile(self._path, path)
            shutil.copyfile(self._wal, f"{path}-wal")
        elif _header(path)[_WAL_MARK_AT:] == b"\2":
            options = "immutable=1"
        else:
            self._stamps = None
        return self._handles.enter_context(closing(_connect(path, options)))

    def _stamp(self) -> tuple[Stamp, Stamp]:
        return Stamp.of(self._path), Stamp.of(self._wal)

    def _is_unchanged(self) -> bool:
        return self._stamps is None or self._stamps == self._stamp()

    def _close(self) -> None:
        self._connection = None
        self._handles.close()


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_WAL_MARK_AT + 1)


def _connect(path: Path, options: str) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, isolation_level=None)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_VALUE)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection
