"""Putting a meter under a notebook cell, or in a terminal."""

from typing import TYPE_CHECKING

from ..core.faults import is_hidden
from ..core.meter import Meter
from .notebook import notebook_shell
from .text import describe

if TYPE_CHECKING:
    from .widget import MonitorWidget


def show(meter: Meter, *, locale: str = "en", is_latest: bool = False) -> None:
    """Display a meter, and keep it current. If it `is_latest`, only until it is superseded."""
    if is_hidden():
        return
    if notebook_shell() is None:
        print(describe(meter, locale=locale))
        return
    widgets, options = meter.attachment(_Widgets).live, (locale, is_latest)
    if options not in widgets or widgets[options].comm is None:
        widgets[options] = _new_widget(meter, locale)
    widgets[options]._show()


def supersede(meter: Meter) -> None:
    """Views that showed this meter as the latest now say that they are not live."""
    for (_, is_latest), widget in meter.attachment(_Widgets).live.items():
        if is_latest and widget.comm is not None:
            widget._redraw()
            widget._outputs.update()
            widget._leave()


class _Widgets:
    """A meter's displayed widgets: one for each set of options, however often it is displayed."""

    def __init__(self, _meter: Meter) -> None:
        self.live: dict[tuple[str, bool], MonitorWidget] = {}


def _new_widget(meter: Meter, locale: str) -> "MonitorWidget":
    from .widget import MonitorWidget

    return MonitorWidget(meter, locale=locale)
