"""Bringing views back to a page that was reloaded while a cell is busy.

Such a page asks the kernel for its widgets, and the kernel cannot hear it until the cell ends. But
a page does take a new widget. So a busy kernel now and then opens one that holds the state of the
views that are changing, and `js/src/entries/beacon.tsx` makes those that the page lacks.
"""

import os
import weakref
from time import monotonic
from typing import Any, Protocol

import anywidget
import ipywidgets
import traitlets

from ..core.faults import Faults
from ..core.forks import new_lock
from .markup import bundle
from .notebook import after_each_cell, before_each_cell, running_cell_id
from .pacing import call_later

_VIEWS_KEPT = 8
# The server stores what is sent while no page is open, so a long run is announced less often.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 2, 20
_SHARE_OF_RUN, _SHARE_OF_QUIET = 1 / 60, 1 / 4


class Announced(Protocol):
    def _parts(self) -> list[Any]:
        """The widgets that the page needs for this view, each after those that it refers to."""

    def _displays(self) -> list[dict[str, Any]]: ...


class _Signal(ipywidgets.Widget):  # type: ignore[misc]
    """An anywidget with no layout, which a reloaded page would lack."""

    _model_name = traitlets.Unicode("AnyModel").tag(sync=True)
    _model_module = traitlets.Unicode("anywidget").tag(sync=True)
    _model_module_version = traitlets.Unicode(
        anywidget.AnyWidget._model_module_version.default_value
    ).tag(sync=True)
    _esm = traitlets.Unicode().tag(sync=True)
    states: Any = traitlets.List().tag(sync=True)
    displays: Any = traitlets.List().tag(sync=True)


class Beacon:
    def __init__(self) -> None:
        self._process = os.getpid()
        self._views: weakref.WeakValueDictionary[int, Announced] = weakref.WeakValueDictionary()
        self._signal: _Signal | None = None
        self._lock, self._faults = new_lock(), Faults()
        self._is_following = self._is_busy = self._is_on = False
        self._began_at = self._changed_at = self._sent_at = monotonic()

    def follow_cells(self) -> None:
        if not self._is_following:
            self._is_following = True
            self._begin_cell(None)
        before_each_cell(self._begin_cell)
        after_each_cell(self._end_cell)

    def note(self, view: Announced) -> None:
        """The view has changed, or was displayed."""
        if not self._is_busy or os.getpid() != self._process:
            return
        with self._lock:
            self._views.pop(id(view), None)
            self._views[id(view)] = view
            self._changed_at = monotonic()
            if not self._is_on:
                self._is_on = call_later(_SHORTEST_SECONDS, self._tick) is not None

    def _tick(self) -> None:
        with self._lock, self._faults:
            self._is_on = self._is_busy and call_later(_SHORTEST_SECONDS, self._tick) is not None
            if not (self._is_on and self._views):
                return
            now = monotonic()
            of_run = min((now - self._began_at) * _SHARE_OF_RUN, _LONGEST_SECONDS)
            if now - self._sent_at >= max(of_run, (now - self._changed_at) * _SHARE_OF_QUIET):
                self._sent_at = now
                self._announce(list(self._views.values())[-_VIEWS_KEPT:])

    def _announce(self, views: list[Announced]) -> None:
        parts = {part.model_id: part for view in views for part in view._parts() if part.comm}
        if self._signal is not None:
            self._signal.close()
        self._signal = _Signal(
            _esm=bundle("beacon"),
            states=[(model_id, part.get_state()) for model_id, part in parts.items()],
            displays=[each for view in views for each in view._displays()],
        )

    def _begin_cell(self, _cell: object) -> None:
        # With no page behind the cell, there is none to reload.
        self._is_busy, self._began_at = running_cell_id() is not None, monotonic()

    def _end_cell(self, _result: object) -> None:
        with self._lock, self._faults:
            self._is_busy = False
            self._views.clear()
            signal, self._signal = self._signal, None
            if signal is not None:
                signal.close()


BEACON = Beacon()
