"""Settling the streams that a notebook cell was reading when it raised or was interrupted.

The exception may come from the body of the user's loop, where no wrapper sees it.
"""

import sys
import weakref
from typing import Any, Protocol

from ..core.records import Outcome
from ..core.weak import WeakTable
from ..recording.recorder import outcome_of


class Breakable(Protocol):
    def break_off(self, outcome: Outcome) -> None: ...


_read_in_this_cell: WeakTable[Breakable, None] = WeakTable()
_shells: "weakref.WeakSet[Any]" = weakref.WeakSet()


def follow(reader: Breakable) -> None:
    """Break `reader` off if the running cell ends in an exception. Call it in the main thread."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell is not None:
        _read_in_this_cell.put(reader, None)
        if shell not in _shells:
            _shells.add(shell)
            shell.events.callbacks["post_run_cell"].insert(0, _settle)


def _settle(result: Any) -> None:
    readers = _read_in_this_cell.living()
    _read_in_this_cell.clear()
    # ipykernel passes no result for a cell that it cancelled.
    error = result.error_in_exec if result else KeyboardInterrupt()
    if error is not None:
        for reader in readers:
            reader.break_off(outcome_of(error))
