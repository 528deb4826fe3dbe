"""Telling when a rollout is being read again."""

from array import array

import msgspec


class Repeats:
    """A row is a repeat if it equals the one before it, or retraces a session from its start.

    Equal rows elsewhere are not repeats, since old versions give a row nothing but its time.
    """

    def __init__(self) -> None:
        self._rows = array("q")
        self._session_starts: dict[int, int] = {}
        self._retraced = -1

    def holds(self, row: dict[str, object]) -> bool:
        """Whether `row` is a repeat. If not, it is remembered."""
        digest, rows, at = _digest(row), self._rows, self._retraced
        if rows and rows[at] == digest:
            return True
        is_retracing = 0 <= at < len(rows) - 1 and rows[at + 1] == digest
        self._retraced = at + 1 if is_retracing else self._session_starts.get(digest, -1)
        if self._retraced >= 0:
            return True
        if row.get("type") == "session_meta":
            self._session_starts[digest] = len(rows)
        rows.append(digest)
        return False


def _digest(row: dict[str, object]) -> int:
    try:
        return hash(msgspec.json.encode(row))
    except UnicodeError:  # Half of a surrogate pair.
        return hash(repr(row))
