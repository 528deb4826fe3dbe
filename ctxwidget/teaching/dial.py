"""A slider with a box to type its number in. The two always show the value that is in use.

ipywidgets' own readouts can be typed in too, but one kind ignores the text and goes on showing it,
and the other reads "60k" as 60.
"""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
import traitlets

from .answers import Amount, read

# A slider cannot hold None.
NEVER = 0


class Dial(widgets.HBox):  # type: ignore[misc]
    """`stops` is a range, or the values that dragging gives. `never` is a last stop's label."""

    value = traitlets.Int(help="To observe. It changes once for each move, however that was made.")

    def __init__(self, label: str, stops: Sequence[int], never: str | None = None) -> None:
        self._stops, self._never, self._is_moving = stops, never, False
        if isinstance(stops, range):
            self.slider = widgets.IntSlider(min=stops[0], max=stops[-1])
        else:
            self.slider = widgets.SelectionSlider(options=self._options(stops[0]))
        self.slider.description, self.slider.readout = label, False
        self.box = widgets.Text(self._text(self.slider.value), continuous_update=False)
        super().__init__([self.slider, self.box], value=self.slider.value)
        self.add_class("ctxwidget-dial")
        self.slider.observe(self._follow_slider, "value")
        self.box.observe(self._take_typed, "value")

    def set(self, value: int) -> None:
        """Go to `value`, or to the end that it is beyond."""
        if not (self._never and value == NEVER):
            value = min(max(value, self._stops[0]), self._stops[-1])
        with self.slider.hold_sync():
            # New options move a slider to its first, which is no value that anyone chose.
            self._is_moving = True
            if not isinstance(self._stops, range):
                self.slider.options = self._options(value)
            self.slider.value = value
            self._is_moving = False
        self._follow_slider()

    def _options(self, value: int) -> list[tuple[str, int]]:
        """A typed value takes the nearest stop's place, as the page keeps a slider's length."""
        values = list(self._stops)
        if value != NEVER:
            values[min(range(len(values)), key=lambda at: abs(values[at] - value))] = value
        return [(self._text(each), each) for each in values + [NEVER] * bool(self._never)]

    def _text(self, value: int) -> str:
        return self._never if self._never and value == NEVER else f"{value:,}"

    def _follow_slider(self, _change: object = None) -> None:
        if not self._is_moving:
            self.box.value = self._text(self.slider.value)
            self.value = self.slider.value

    def _take_typed(self, change: Any) -> None:
        if change["new"] == self._text(self.slider.value):
            return
        typed = read(change["new"], is_count=True)
        if isinstance(typed, Amount) and typed.unit in (None, "tokens"):
            self.set(round(typed.value))
        elif self._never and typed in (self._never, "never", "off", "unknown"):
            self.set(NEVER)
        else:
            self._follow_slider()
