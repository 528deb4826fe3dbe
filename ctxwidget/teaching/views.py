"""The two live views of a monitor."""

from msgspec.structs import replace

from ..monitor import ContextMonitor
from ..view.base_widget import FrameWidget
from ..view.notices import advice, assumptions
from ..view.words import Words
from .columns import Picture, picture_of
from .still import columns_html, wrong_meters_html
from .text import columns_text, wrong_meters_text
from .wrong_meters import Lineups, lineups_of


class _MonitorView(FrameWidget):
    def __init__(self, monitor: ContextMonitor, *, locale: str | None = None) -> None:
        if not isinstance(monitor, ContextMonitor):
            given = type(monitor).__name__
            advice = "; try simulate(agent)" if given == "Agent" else ""
            raise TypeError(f"{type(self).__name__} takes a ContextMonitor, not {given}{advice}")
        self._meter = monitor._meter
        self._words = Words(locale or monitor.locale, "teaching")
        super().__init__("teaching", self._words, self._meter.faults)
        self._meter.listeners.append(self._refresh)

    def close(self) -> None:
        """Remove the view from the page, and stop following the monitor."""
        if self.comm is not None and self._refresh in self._meter.listeners:
            self._meter.listeners.remove(self._refresh)
        super().close()

    def _ipython_display_(self) -> None:
        self._show()

    def _advice(self) -> list[str]:
        with self._meter.lock:
            ledger, words = self._meter.ledger, self._words
            return assumptions([ledger.simulation], words) + advice(ledger.notices, words)


class Columns(_MonitorView):
    """Each request of a monitor as a column: context is one's height, and the bill their area.

    Args:
        monitor: Any monitor: live, loaded or simulated.
        locale: "en" or "zh-CN". By default it is the monitor's.
    """

    def __repr__(self) -> str:
        return columns_text(self._compose(), self._words)

    def _compose(self) -> Picture:
        return replace(picture_of(self._meter), advice=self._advice())

    def _still(self) -> str:
        return columns_html(self._compose(), self._words)


class WrongMeters(_MonitorView):
    """A monitor's true gauge, beside what six classic wrong meters would show for its traffic.

    Args:
        monitor: Any monitor: live, loaded or simulated.
        locale: "en" or "zh-CN". By default it is the monitor's.
    """

    def __repr__(self) -> str:
        return wrong_meters_text(self._compose(), self._words)

    def _compose(self) -> Lineups:
        return replace(lineups_of(self._meter), advice=self._advice())

    def _still(self) -> str:
        return wrong_meters_html(self._compose(), self._words)
