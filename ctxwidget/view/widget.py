"""The live gauge and timeline."""

from typing import Any

import msgspec
import traitlets

from ..core.meter import Meter
from .base_widget import FrameWidget
from .cell_scope import CellScope
from .frame import Frame, FrameBuilder, ProfileQuestion, Question, WhatIfQuestion
from .notebook import notebook_shell, publish
from .still import still_html
from .text import describe
from .words import Words


class MonitorWidget(FrameWidget):
    """A live view of a monitor. `monitor.widget()` makes one.

    Attributes:
        selected: The number of the request that the view is showing, as in the `request` column of
            `to_frame()`, or `None` while it shows the present. Read, set or observe it.
    """

    selected = traitlets.CInt(None, allow_none=True).tag(sync=True)

    def __init__(
        self,
        meter: Meter,
        *,
        locale: str = "en",
        compact: bool = False,
        cell: CellScope | None = None,
    ) -> None:
        self._meter, self._frame_builder = meter, meter.attachment(FrameBuilder)
        self._words, self._is_compact, self._cell = Words(locale), bool(compact), cell
        self._frozen: tuple[Frame, str] | None = None
        self._frozen_still = ""
        self._frozen_at: int | None = None
        self._panel: Any = None
        super().__init__("monitor", self._words, meter.faults)
        meter.listeners.append(self._refresh)

    def freeze(self) -> None:
        """Keep the present reading, and stop following the monitor."""
        with self._meter.lock:
            if self._frozen is None:
                self._keep_present()
        self._unfollow()
        self._redraw()

    def pin(self, title: str | None = None) -> None:
        """Show the widget in JupyterLab's side panel, until `close()`."""
        try:
            from sidecar import Sidecar
        except ImportError:
            raise ImportError("pin() needs: pip install 'ctxwidget[sidecar]'") from None
        if self._panel is not None:
            self._panel.close()
        title = title or self._meter.settings.name or self._words("gauge.context")
        self._panel = Sidecar(title=title, anchor="right")
        with self._panel:
            publish(self._view_reference())

    def close(self) -> None:
        """Remove the widget from the page and release it."""
        if self.comm is not None:
            self._unfollow()
            if self._panel is not None:
                self._panel.close()
        super().close()

    def __repr__(self) -> str:
        if self._frozen:
            return self._frozen[1]
        return describe(self._meter, locale=self._words.locale, cell=self._cell)

    def _revise(self) -> None:
        """Freeze again, after a change to what a cell's meter shows."""
        with self._meter.lock:
            self._keep_present()
        self._redraw()

    def _keep_present(self) -> None:
        self._frozen, self._frozen_still = None, ""
        self._frozen, self._frozen_still = (self._present(), repr(self)), self._still()
        ledger = self._meter.ledger
        upto = self._cell.standing()[1] if self._cell else None
        self._frozen_at = len(ledger.request_seqs) if upto is None else ledger.number_of(upto)
        self._is_final = not (self._cell and self._cell.unfinished())

    def _ipython_display_(self) -> None:
        if notebook_shell() is None:
            print(repr(self))
        else:
            self._await_page()
            self._show_pair(None, repr(self))

    def _compose(self) -> Frame:
        with self._meter.lock:
            frame = self._frozen[0] if self._frozen else self._present()
            chosen = self._frame_builder.moment(frame.conversation, self.selected)
            frame.then = [chosen] if chosen else []
            return frame

    def _present(self) -> Frame:
        return self._frame_builder.frame(self._words, compact=self._is_compact, cell=self._cell)

    def _still(self) -> str:
        return self._frozen_still or still_html(
            self._meter, self._words.at_rest(), compact=self._is_compact, cell=self._cell
        )

    def _answer(self, question: Any) -> object:
        asked = msgspec.convert(question, Question)
        if isinstance(asked, ProfileQuestion | WhatIfQuestion):
            asked.request = asked.request or self._frozen_at
        return self._frame_builder.answer(asked)

    def _unfollow(self) -> None:
        if self._refresh in self._meter.listeners:
            self._meter.listeners.remove(self._refresh)

    def _redraw(self) -> None:
        self._refresh()
        self._pacer.flush()

    @traitlets.validate("selected")
    def _check_selected(self, proposal: Any) -> int | None:
        number: int | None = proposal["value"]
        # A choice in the page may have waited for a cell in which the main conversation changed.
        is_from_page = "selected" in self._property_lock
        if (
            number is None
            or is_from_page
            or self._frame_builder.moment(self.frame["conversation"], number)
        ):
            return number
        raise traitlets.TraitError(f"request {number} is not in the conversation on view")

    @traitlets.observe("selected")
    def _show_selected(self, _change: object) -> None:
        self._refresh()
