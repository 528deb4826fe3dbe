"""Putting a meter under a notebook cell, or in a terminal."""

from typing import TYPE_CHECKING

from ..core.faults import is_hidden
from ..core.meter import Meter
from .notebook import notebook_shell
from .text import describe

if TYPE_CHECKING:
    from .widget import MonitorWidget


def show(meter: Meter, *, locale: str = "en", compact: bool = False) -> None:
    """Display a meter, and keep it current."""
    if is_hidden():
        return
    if notebook_shell() is None:
        print(describe(meter, locale=locale))
        return
    widgets, options = meter.attachment(_Widgets).live, (locale, compact)
    if options not in widgets or widgets[options].comm is None:
        widgets[options] = _new_widget(meter, *options)
    widgets[options]._show()


class _Widgets:
    """A meter's displayed widgets: one for each set of options, however often it is displayed."""

    def __init__(self, _meter: Meter) -> None:
        self.live: dict[tuple[str, bool], MonitorWidget] = {}


def _new_widget(meter: Meter, locale: str, compact: bool) -> "MonitorWidget":
    from .widget import MonitorWidget

    return MonitorWidget(meter, locale=locale, compact=compact)
