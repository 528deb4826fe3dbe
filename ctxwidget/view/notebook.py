"""The notebook that the code runs in, if any, and a widget's pair of outputs there.

The pair is the live view and a still one, which the live view hides. The still one is for readers
with no kernel, and is brought up to date when a cell ends. nbval compares an output's first form
with its saved one, so an update changes only the HTML.
"""

import os
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

from ..core.encoding import spelled_out
from ..core.faults import Faults
from ..core.forks import new_lock


def notebook_shell() -> Any:
    """The shell of a Jupyter kernel, or `None` in a terminal or a script."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def before_each_cell(callback: Callable[[object], None]) -> None:
    _register_once("pre_run_cell", callback)


def after_each_cell(callback: Callable[[object], None]) -> None:
    _register_once("post_run_cell", callback)


def publish(bundle: dict[str, Any], **where: Any) -> None:
    """Display data by its media types. `where` may give a `display_id`, and `update`."""
    from IPython.display import display

    display(bundle, raw=True, **where)  # type: ignore[no-untyped-call]


def _register_once(event: str, callback: Callable[[object], None]) -> None:
    shell = notebook_shell()
    if shell and callback not in shell.events.callbacks[event]:
        shell.events.register(event, callback)


_KEPT = 32
# Held until the cell ends, so that a monitor which was a local variable still has its last word.
_outdated: dict["OutputPair", None] = {}
# Held until the next cell, which gives the page time to draw them.
_just_shown: deque["OutputPair"] = deque(maxlen=_KEPT)


class OutputPair:
    def __init__(self, still: Callable[[], str], faults: Faults) -> None:
        self._still, self._faults = still, faults
        self._texts: deque[tuple[str, str]] = deque(maxlen=_KEPT)
        self._html, self._sending = "", new_lock()

    def show(self, view: dict[str, Any], text: str) -> None:
        display_id = os.urandom(8).hex()
        show_live(view)
        show_still(text, self._still(), display_id=display_id)
        # An update from before this display would take it back in time.
        self._html = ""
        self._texts.append((display_id, text))
        _just_shown.append(self)
        after_each_cell(_update_all)
        before_each_cell(_release)

    def outdate(self) -> None:
        if self._texts and self not in _outdated:
            _outdated[self] = None
            if len(_outdated) > _KEPT:
                _update_oldest()

    def update(self) -> None:
        with self._faults:
            self._html = self._still()
            self.resend()

    def resend(self) -> None:
        """Send the latest update, if there was one."""
        with self._sending:
            for display_id, text in tuple(self._texts) if self._html else ():
                show_still(text, self._html, display_id=display_id, update=True)


def show_live(view: dict[str, Any]) -> None:
    # The still view speaks for the widget wherever that cannot be drawn.
    publish(view | {"text/plain": ""})


def show_still(text: str, html: str, **where: Any) -> None:
    publish({"text/plain": spelled_out(text), "text/html": spelled_out(html)}, **where)


def _update_all(_result: object) -> None:
    for _ in range(len(_outdated)):
        _update_oldest()


def _update_oldest() -> None:
    for outputs in list(_outdated)[:1]:
        _outdated.pop(outputs, None)
        outputs.update()


def _release(_cell: object) -> None:
    _just_shown.clear()
