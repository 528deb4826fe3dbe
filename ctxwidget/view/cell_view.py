"""The meter that the extension puts in a cell."""

import contextvars
from collections import deque
from typing import TYPE_CHECKING

from ..core.faults import is_hidden
from ..core.forks import new_lock
from ..core.meter import Meter
from ..core.records import Incident
from .notebook import notebook_shell, show_live, show_still
from .text import describe
from .words import checked_locale

if TYPE_CHECKING:
    from .widget import MonitorWidget

_FROZEN_KEPT = 32


class CellView:
    """The meter of one cell's execution. Make it in that cell, before the cell's code runs."""

    def __init__(self, meter: Meter, *, locale: str = "en", compact: bool = False) -> None:
        self._meter, self._since = meter, meter.ledger.next_seq
        self._locale, self._is_compact = checked_locale(locale), compact
        # The kernel keeps the cell that output goes to in a context variable.
        self._cell = contextvars.copy_context()
        self._lock = new_lock()
        self._widget: MonitorWidget | None = None
        self._is_open = self._is_finished = False

    @property
    def has_notice(self) -> bool:
        """Whether something was missed in this cell that left no request behind."""
        return Incident in map(type, self._meter.ledger.records[self._since :])

    def open(self) -> None:
        """Show the live widget in the cell, once. Any thread or task may call this."""
        if self._is_open or is_hidden():
            return
        with self._lock:
            if self._is_open or self._is_finished:
                return
            self._is_open = True
            if notebook_shell() is not None:
                self._cell.run(self._show_widget)

    def finish(self) -> None:
        """The cell has ended: if its view was opened, leave the reading that it has now."""
        with self._lock:
            is_due, self._is_finished = self._is_open and not self._is_finished, True
            widget, self._widget = self._widget, None
            if widget is not None:
                widget.freeze()
                self._meter.attachment(_frozen_widgets).append(widget)
                self._cell.run(show_still, repr(widget), widget._still())
            elif is_due:
                print(describe(self._meter, locale=self._locale, since=self._since))

    def _show_widget(self) -> None:
        from .widget import MonitorWidget

        self._widget = MonitorWidget(
            self._meter, locale=self._locale, compact=self._is_compact, since=self._since
        )
        show_live(self._widget._view_reference())


def _frozen_widgets(_meter: Meter) -> "deque[MonitorWidget]":
    """Those of the latest cells, kept so that they survive a reload of the page."""
    return deque(maxlen=_FROZEN_KEPT)
