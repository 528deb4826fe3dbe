"""OpenCode's store: an SQLite database, or in old versions a folder with a file for each record.

The database also holds accounts and keys. Only the tables of sessions are ever selected from.
"""

import json
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..providers.fields import convert
from ..providers.opencode import records
from ..providers.opencode.records import Family, Message, MessageInfo, Part, Session, SessionInfo
from ..storage.database import Database, table_names, tables_in
from ..storage.files import real_path
from ..storage.growing import Stamp
from ..storage.json_file import JsonFile
from .reader import LoggedRun, StoreReader

_Record = TypeVar("_Record")
_TABLES = {"session", "message", "part"}
_SUMS = ("input", "output", "reasoning", "cache_read", "cache_write")


class OpenCodeReader(StoreReader):
    """A run is a session that is no subagent, with all that are below it."""

    format = "opencode"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.suffix in (".json", ".jsonl"):
            return False
        if path.is_dir():
            return path.name == "storage" and any(path.glob("message/ses_*"))
        return path.match("opencode*.db") or tables_in(path) >= _TABLES

    def revisions(self, path: Path) -> Iterator[tuple[Hashable, Callable[[], LoggedRun]]]:
        with Database(path) as database:
            store = _Folder(real_path(path)) if path.is_dir() else _Tables(database)
            for ids in _families(store.sessions()):
                # OpenCode stores a session before its first prompt.
                if revision := store.revision(ids):
                    yield revision, partial(_run, store, ids)


def _run(store: "_Tables | _Folder", ids: list[str]) -> LoggedRun:
    family = store.family(ids)
    # Its title is made from the prompt.
    return LoggedRun([family], name=family.sessions[0].info.id)


def _families(sessions: list[SessionInfo]) -> Iterator[list[str]]:
    """Oldest first. A session whose parent is gone is a run of its own."""
    known = {each.id for each in sessions}
    children: dict[str | None, list[str]] = {None: []}
    for each in sorted(sessions, key=lambda each: each.time.created or 0):
        children.setdefault(each.parent if each.parent in known else None, []).append(each.id)
    for root in [*children[None], *sorted(known)]:
        if root in known:
            known.remove(root)
            family = [root]
            for member in family:
                below = [each for each in children.get(member, ()) if each in known]
                known.difference_update(below)
                family += below
            yield family


def _decoded(data: str | bytes, kind: type[_Record]) -> _Record:
    try:
        return msgspec.json.decode(data, type=kind, strict=False)
    except msgspec.DecodeError:
        # JavaScript cuts text between the halves of a surrogate pair, which msgspec refuses.
        whole = json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(whole, type=kind, strict=False)


def _each_read(
    rows: Iterable[Any], read: Callable[..., _Record], unread: list[str]
) -> Iterator[_Record]:
    """Each row begins with its name. One that is damaged must not cost the whole store."""
    for row in rows:
        try:
            yield read(*row)
        except (ValueError, TypeError, RecursionError):
            unread.append(str(row[0])[:60])


def _message(key: str, data: str | bytes) -> MessageInfo:
    info = _decoded(data, MessageInfo)
    info.id = str(key)
    return info


# The database


class _Tables:
    """Each family is read at one moment, and no lock is held between them."""

    def __init__(self, database: Database) -> None:
        self._read = database.read

    def sessions(self) -> list[SessionInfo]:
        return self._read(_sessions_in)

    def revision(self, ids: list[str]) -> Hashable:
        return self._read(partial(_revision_in, ids))

    def family(self, ids: list[str]) -> Family:
        return self._read(partial(_family_in, ids))


def _sessions_in(connection: sqlite3.Connection) -> list[SessionInfo]:
    if missing := _TABLES - table_names(connection):
        raise ValueError(f"it is no store of OpenCode's: it has no table {min(missing)!r}")
    rows = connection.execute("select id, parent_id, time_created from session")
    return [
        convert({"id": key, "parentID": parent, "time": {"created": created}}, SessionInfo)
        for key, parent, created in rows
    ]


def _revision_in(ids: list[str], connection: sqlite3.Connection) -> Hashable:
    """Rows change in place, and each has the time of its last change. Empty with no rows."""
    tables = sorted(table_names(connection) & {"message", "part", "session_message"})
    query = "select session_id, count(*), total(time_updated) from {} where session_id = ?"
    rows = (connection.execute(query.format(table), (id,)) for id in ids for table in tables)
    return tuple(row for (row,) in rows if row[1])


def _family_in(ids: list[str], connection: sqlite3.Connection) -> Family:
    family, has_newer_table = Family([]), "session_message" in table_names(connection)
    for session in ids:
        messages = _messages(connection, session, family.unread)
        if has_newer_table:
            messages += _newer_messages(connection, session, messages, family.unread)
        family.sessions.append(Session(_session_info(connection, session), messages))
    return family


def _session_info(connection: sqlite3.Connection, session: str) -> SessionInfo:
    """It may have been deleted meanwhile. Old versions have fewer columns."""
    cursor = connection.execute("select * from session where id = ?", (session,))
    cursor.row_factory = sqlite3.Row
    if not (row := dict(cursor.fetchone() or {})):
        return SessionInfo(session)
    fresh, output, reasoning, read, write = (row.get(f"tokens_{name}") for name in _SUMS)
    sums = {"input": fresh, "output": output, "reasoning": reasoning}
    row["tokens"] = sums | {"cache": {"read": read, "write": write}}
    row |= {"parentID": row["parent_id"], "time": {"created": row["time_created"]}}
    return convert(row, SessionInfo)


def _messages(connection: sqlite3.Connection, session: str, unread: list[str]) -> list[Message]:
    query = "select id, data from message where session_id = ? order by time_created, id"
    rows = connection.execute(query, (session,))
    messages = {each.id: Message(each) for each in _each_read(rows, _message, unread)}
    query = "select id, message_id, data from part where session_id = ? order by id"
    rows = connection.execute(query, (session,))
    for key, part in _each_read(rows, lambda _, key, data: (key, _decoded(data, Part)), unread):
        if key in messages:
            messages[key].parts.append(part)
    return [*messages.values()]


def _newer_messages(
    connection: sqlite3.Connection, session: str, earlier: list[Message], unread: list[str]
) -> list[Message]:
    """Those of `session_message`. Some versions write each message to both tables."""
    since = earlier[-1].info.time.completed if earlier else -1
    query = (
        "select id, type, data from session_message where session_id = ? and time_created > ?"
        " order by time_created, id"
    )
    groups = _each_read(
        connection.execute(query, (session, since)),
        lambda key, kind, data: records.from_session_message(key, kind, _decoded(data, dict)),
        unread,
    )
    return [message for group in groups for message in group]


# The folder


class _Folder:
    """`session/<project>/<id>.json`, `message/<session>/<id>.json`, `part/<message>/<id>.json`."""

    def __init__(self, top: Path) -> None:
        self._top = top
        named = sorted(each.name for each in top.glob("message/ses_*"))
        self._sessions = {name: SessionInfo(name) for name in named}
        # Without its own file, a session is read as one that has no parent.
        for info in self._read(top.glob("session/*/ses_*.json"), SessionInfo, []):
            if info.id in self._sessions:
                self._sessions[info.id] = info

    def sessions(self) -> list[SessionInfo]:
        return [*self._sessions.values()]

    def revision(self, ids: list[str]) -> Hashable:
        """A message is written again when its parts are whole."""
        files = (file for each in ids for file in (self._top / "message" / each).glob("*.json"))
        return frozenset((file, Stamp.of(file)) for file in files)

    def family(self, ids: list[str]) -> Family:
        family = Family([])
        for session in ids:
            files = (self._top / "message" / session).glob("*.json")
            messages = []
            for info in self._read(files, MessageInfo, family.unread):
                parts = (self._top / "part" / Path(info.id).name).glob("*.json")
                messages.append(Message(info, self._read(parts, Part, family.unread)))
            messages.sort(key=lambda each: each.info.time.created or 0)
            family.sessions.append(Session(self._sessions[session], messages))
        return family

    def _read(self, files: Iterable[Path], kind: type[_Record], unread: list[str]) -> list[_Record]:
        def read(_: str, path: Path) -> _Record:
            is_inside = path.is_file() and real_path(path).is_relative_to(self._top)
            value = JsonFile(path).pop() if is_inside else None
            return _decoded(value.data if value else b"", kind)

        return [*_each_read(((each.name, each) for each in sorted(files)), read, unread)]
