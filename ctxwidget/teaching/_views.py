"""The two live views of a monitor."""

import os
import weakref
from typing import Any

from ..monitor import ContextMonitor
from ..view.framed import FrameWidget
from ..view.host import after_each_cell, notebook_shell, publish
from ..view.words import Words
from . import _still, _text
from ._columns import Picture, picture_of
from ._mistakes import Lineups, lineups_of

_outdated: weakref.WeakValueDictionary[int, "_MonitorView"] = weakref.WeakValueDictionary()


class _MonitorView(FrameWidget):
    """Displayed as a monitor is: live, and then still, for readers with no kernel."""

    def __init__(self, monitor: ContextMonitor, *, locale: str | None = None) -> None:
        if not isinstance(monitor, ContextMonitor):
            given = type(monitor).__name__
            advice = "; try simulate(agent)" if given == "Agent" else ""
            raise TypeError(f"{type(self).__name__} takes a ContextMonitor, not {given}{advice}")
        self._meter = monitor._meter
        self._words = Words(locale or monitor.locale, "teaching")
        self._stills: dict[str, str] = {}
        super().__init__("teaching", self._words, self._meter.faults)
        self._meter.listeners.append(self._follow)

    def close(self) -> None:
        """Remove the view from the page, and stop following the monitor."""
        if self.comm is not None and self._follow in self._meter.listeners:
            self._meter.listeners.remove(self._follow)
        super().close()

    def _html(self) -> str:
        raise NotImplementedError

    def _follow(self) -> None:
        self._refresh()
        if self._stills:
            _outdated[id(self)] = self

    def _ipython_display_(self) -> None:
        text, display_id = repr(self), os.urandom(8).hex()
        if notebook_shell() is None:
            print(text)
            return
        publish(self._view_reference() | {"text/plain": ""})
        publish({"text/plain": text, "text/html": self._html()}, display_id=display_id)
        self._stills[display_id] = text
        after_each_cell(_update_stills)


class Columns(_MonitorView):
    """Each request of a monitor as a column: context is one's height, and the bill their area.

    Args:
        monitor: Any monitor: live, loaded or simulated.
        locale: "en" or "zh-CN". By default it is the monitor's.
    """

    def __repr__(self) -> str:
        return _text.columns_text(self._compose(), self._words)

    def _compose(self) -> Picture:
        return picture_of(self._meter)

    def _html(self) -> str:
        return _still.columns_html(self._compose(), self._words)


class WrongMeters(_MonitorView):
    """A monitor's true gauge, beside what six classic wrong meters would show for its traffic.

    Args:
        monitor: Any monitor: live, loaded or simulated.
        locale: "en" or "zh-CN". By default it is the monitor's.
    """

    def __repr__(self) -> str:
        return _text.wrong_meters_text(self._compose(), self._words)

    def _compose(self) -> Lineups:
        return lineups_of(self._meter)

    def _html(self) -> str:
        return _still.wrong_meters_html(self._compose(), self._words)


def _update_stills(_result: Any) -> None:
    for key in list(_outdated):
        if view := _outdated.pop(key, None):
            with view._meter.faults:
                html = view._html()
                for display_id, text in view._stills.items():
                    still = {"text/plain": text, "text/html": html}
                    publish(still, display_id=display_id, update=True)
