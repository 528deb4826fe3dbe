"""Remembering objects for as long as they live, with no code run when one dies.

The standard library's weak collections run a callback then, and Python drops a Ctrl-C that lands
in one. This table forgets the dead when it has doubled.
"""

import weakref
from typing import Generic, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_FIRST_SWEEP = 32


class WeakTable(Generic[_Key, _Value]):
    """Keys are told apart by identity."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[_Key], _Value]] = {}
        self._sweep_at = _FIRST_SWEEP

    def get(self, key: _Key) -> _Value | None:
        entry = self._entries.get(id(key))
        return entry[1] if entry and entry[0]() is key else None

    def put(self, key: _Key, value: _Value) -> _Value:
        if len(self._entries) >= self._sweep_at:
            for place, (reference, _) in self._entries.copy().items():
                if reference() is None:
                    self._entries.pop(place, None)
            self._sweep_at = 2 * len(self._entries) + _FIRST_SWEEP
        self._entries[id(key)] = weakref.ref(key), value
        return value

    def living(self) -> list[_Key]:
        keys = (reference() for reference, _ in self._entries.copy().values())
        return [key for key in keys if key is not None]

    def clear(self) -> None:
        self._entries.clear()
