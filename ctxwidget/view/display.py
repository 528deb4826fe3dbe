"""Putting a meter under a notebook cell, or in a terminal.

A notebook gets two outputs: the live widget, and a still view for readers with no kernel, which the
widget hides. nbval compares an output's first form with its saved one, so an update of the still
view changes its HTML and never its text.
"""

import contextvars
import os
import threading
from collections import deque
from typing import TYPE_CHECKING

from ..core.faults import is_hidden
from ..core.meter import Meter
from .host import after_each_cell, notebook_shell, publish
from .text import describe
from .words import checked_locale

if TYPE_CHECKING:
    from .widget import MonitorWidget

_VIEWS_KEPT = 32
_Options = tuple[str, bool, int | None]
# Held until the cell ends, so that a monitor which was a local variable still gets its last word.
_outdated: dict["_Views", None] = {}


def show(
    meter: Meter, *, locale: str = "en", compact: bool = False, since: int | None = None
) -> None:
    """Display a meter, and keep it current."""
    if is_hidden():
        return
    if notebook_shell() is None:
        print(describe(meter, locale=locale, since=since))
    else:
        meter.attachment(_Views).show((locale, compact, since))


class CellView:
    """The meter of one cell's execution. Make it in that cell, before the cell's code runs."""

    def __init__(self, meter: Meter, *, locale: str = "en", compact: bool = False) -> None:
        self._meter = meter
        self._options = (checked_locale(locale), compact, meter.ledger.next_seq)
        # The kernel keeps the cell that output goes to in a context variable.
        self._cell = contextvars.copy_context()
        self._lock = threading.Lock()
        self._widget: MonitorWidget | None = None
        self._is_open = self._is_finished = False

    def open(self) -> None:
        """Show the live widget in the cell, once. Any thread or task may call this."""
        if self._is_open or is_hidden():
            return
        with self._lock:
            if not self._is_open and not self._is_finished:
                self._is_open = True
                if notebook_shell() is not None:
                    self._widget = self._cell.run(_display_widget, self._meter, self._options)

    def finish(self) -> None:
        """The cell has ended: if its view was opened, leave the reading that it has now."""
        with self._lock:
            is_due, self._is_finished = self._is_open and not self._is_finished, True
            widget, self._widget = self._widget, None
            if is_due and widget is None:
                print(_text(self._meter, self._options))
            elif is_due and widget is not None:
                widget.freeze()
                self._meter.attachment(_Views).frozen.append(widget)
                text = _text(self._meter, self._options)
                self._cell.run(_display, _still(self._meter, self._options, text))


class _Views:
    """A meter's latest outputs.

    Attributes:
        frozen: Earlier cells' widgets, kept so that they survive a reload of the page.
    """

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._widgets: dict[_Options, MonitorWidget] = {}
        self._stills: deque[tuple[str, _Options, str]] = deque(maxlen=_VIEWS_KEPT)
        self.frozen: deque[MonitorWidget] = deque(maxlen=_VIEWS_KEPT)
        meter.listeners.append(self._note_change)

    def show(self, options: _Options) -> None:
        self._widgets[options] = _display_widget(self._meter, options, self._widgets.get(options))
        text, display_id = _text(self._meter, options), os.urandom(8).hex()
        publish(_still(self._meter, options, text), display_id=display_id)
        self._stills.append((display_id, options, text))
        after_each_cell(_update_stills)

    def update_stills(self) -> None:
        drawn: dict[_Options, dict[str, str]] = {}
        with self._meter.faults:
            for display_id, options, text in tuple(self._stills):
                drawn[options] = drawn.get(options) or _still(self._meter, options, text)
                publish(drawn[options] | {"text/plain": text}, display_id=display_id, update=True)

    def _note_change(self) -> None:
        if self._stills and self not in _outdated:
            _outdated[self] = None
            if len(_outdated) > _VIEWS_KEPT:
                _update_oldest()


def _update_stills(_result: object) -> None:
    for _ in range(len(_outdated)):
        _update_oldest()


def _update_oldest() -> None:
    for views in list(_outdated)[:1]:
        _outdated.pop(views, None)
        views.update_stills()


def _display_widget(
    meter: Meter, options: _Options, widget: "MonitorWidget | None" = None
) -> "MonitorWidget":
    from .widget import MonitorWidget

    locale, compact, since = options
    if widget is None or widget.comm is None:
        widget = MonitorWidget(meter, locale=locale, compact=compact, since=since)
    # The still view speaks for the widget wherever that cannot be drawn.
    publish(widget._view_reference() | {"text/plain": ""})
    return widget


def _text(meter: Meter, options: _Options) -> str:
    return describe(meter, locale=options[0], since=options[2])


def _still(meter: Meter, options: _Options, text: str) -> dict[str, str]:
    from .still import still_html

    locale, compact, since = options
    html = still_html(meter, locale=locale, compact=compact, since=since)
    return {"text/plain": text, "text/html": html}
