"""The meter that the extension puts in a cell."""

import contextvars
import os
from collections import deque
from typing import TYPE_CHECKING

from ..core.encoding import spelled_out
from ..core.faults import is_hidden
from ..core.forks import new_lock
from ..core.meter import Meter
from ..core.records import Request
from .cell_scope import CellScope
from .notebook import notebook_shell, publish
from .text import describe
from .words import checked_locale

if TYPE_CHECKING:
    from .widget import MonitorWidget

_ENDED_KEPT = 32


class CellView:
    """The meter of one cell's execution, whose bill begins at the ledger's seq `since`.

    Make it in that cell, before the cell's code runs.
    """

    def __init__(
        self,
        meter: Meter,
        since: int,
        *,
        locale: str = "en",
        compact: bool = False,
        name: str | None = None,
    ) -> None:
        self._meter, self._scope = meter, CellScope(meter, since, name)
        self._locale, self._is_compact = checked_locale(locale), compact
        # The kernel keeps the cell that output goes to in a context variable.
        self._cell = contextvars.copy_context()
        self._lock = new_lock()
        self._output: _CellOutput | None = None
        self._is_open = self._is_finished = False

    def open(self) -> None:
        """Show the live widget in the cell, once. Any thread or task may call this."""
        if self._is_open or is_hidden():
            return
        with self._lock:
            if self._is_open or self._is_finished:
                return
            self._is_open = True
            if notebook_shell() is not None:
                self._cell.run(self._show)

    def end_bill(self) -> int:
        """Leave later requests to a later cell, whose bill begins at the seq that this gives."""
        with self._meter.lock:
            self._scope.close()
            return self._scope.until

    def finish(self, *, is_shown: bool) -> None:
        """The cell has ended: leave the reading that it has now."""
        with self._meter.lock:
            has_traffic = self._scope.has_traffic
        if is_shown and has_traffic:
            # Calls from between cells, or from a fork, were not announced in this one.
            self.open()
        with self._lock:
            is_due, self._is_finished = self._is_open and not self._is_finished, True
            output, self._output = self._output, None
            ended = self._meter.attachment(_EndedCells)
            if output is not None:
                self._cell.run(output.finish)
                ended.add(output)
            elif is_due:
                print(describe(self._meter, locale=self._locale, cell=self._scope))
            ended.resend()

    def _show(self) -> None:
        from .widget import MonitorWidget

        meter, scope = self._meter, self._scope
        widget = MonitorWidget(meter, locale=self._locale, compact=self._is_compact, cell=scope)
        self._output = _CellOutput(meter, scope, widget)


class _CellOutput:
    """A cell's live and still views, and the text that follows them when the cell ends.

    Attributes:
        unfinished: The cell's requests that may yet change, as they were when it was last drawn.
    """

    def __init__(self, meter: Meter, scope: CellScope, widget: "MonitorWidget") -> None:
        from .output_area import OutputArea

        self._meter, self._scope, self._widget = meter, scope, widget
        self.unfinished: list[Request] = []
        self._text_id: str | None = None
        self._area = OutputArea(notebook_shell(), meter.faults, self._show)
        self._show()

    def finish(self) -> None:
        area, widget = self._area, self._widget
        area.release()
        with self._meter.lock:
            self.unfinished = self._scope.unfinished()
        widget.freeze()
        widget._outputs.update()
        if area.is_captured:
            area.publisher.publish(self._text() | {"text/html": spelled_out(widget._dated_still())})
        elif area.is_current and not area.is_clear_waiting:
            self._text_id = os.urandom(8).hex()
            publish(self._text(), display_id=self._text_id)

    def revise(self) -> bool:
        """Draw it again if one of its requests has changed since, and say whether one had."""
        with self._meter.lock:
            records = self._meter.ledger.records
            if all(records[each.seq] is each for each in self.unfinished):
                return False
            self.unfinished = self._scope.unfinished()
        self._widget._revise()
        self.update_still()
        return True

    def update_still(self) -> None:
        self._widget._outputs.update()
        if self._text_id is not None:
            publish(self._text(), display_id=self._text_id, update=True)

    def _show(self) -> None:
        if self._area.is_diverted:
            publish(self._widget._view_reference() | {"text/plain": ""})
        else:
            self._widget._outputs.forget()
            self._widget._show_pair(None)

    def _text(self) -> dict[str, str]:
        """nbval sees only an output's first form, so the text comes last. A page draws nothing."""
        with self._meter.lock:
            return {"text/plain": spelled_out(repr(self._widget)), "text/html": ""}


class _EndedCells:
    """The latest cells' meters, kept to survive a reload of the page and to see requests end."""

    def __init__(self, meter: Meter) -> None:
        self._outputs: deque[_CellOutput] = deque(maxlen=_ENDED_KEPT)
        self._awaiting: tuple[_CellOutput, ...] = ()
        self._revised: set[_CellOutput] = set()
        meter.listeners.append(self._revise)

    def add(self, output: _CellOutput) -> None:
        self._outputs.append(output)
        self._awaiting = tuple(each for each in self._outputs if each.unfinished)
        self._revise()

    def resend(self) -> None:
        """nbclient hears only what is sent in the name of the running cell."""
        while self._revised:
            self._revised.pop().update_still()

    def _revise(self) -> None:
        self._revised.update([each for each in self._awaiting if each.revise()])
