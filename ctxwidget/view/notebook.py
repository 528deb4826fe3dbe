"""The notebook that the code runs in, if any, and a widget's pair of outputs there.

The pair is the live view and a still one, which the live view hides. The still one is for readers
with no kernel, and is brought up to date soon after each change and when a cell ends. nbval
compares an output's first form with its saved one, so an update changes only the HTML.
"""

import os
import sys
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ..core.encoding import spelled_out
from ..core.faults import Faults
from ..core.forks import new_lock
from .pacing import Timer, busy_time, call_later


def notebook_shell() -> Any:
    """The shell of a Jupyter kernel, or `None` in a terminal or a script."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def name_in_notebook(meter: object) -> str:
    """What code to paste should call the monitor of this meter: the variable that holds it."""
    shell = notebook_shell()
    names = [
        name
        for name, value in (shell.user_ns.copy() if shell else {}).items()
        if str(type(value).__module__).startswith("ctxwidget.")
        and hasattr(value, "replay")
        and getattr(value, "_meter", None) is meter
        and not name.startswith("_")
    ]
    return names[0] if names else "monitor"


def before_each_cell(callback: Callable[[object], None]) -> None:
    _register_once("pre_run_cell", callback)


def after_each_cell(callback: Callable[[object], None]) -> None:
    _register_once("post_run_cell", callback)


def publish(bundle: dict[str, Any], **where: Any) -> None:
    """Display data by its media types. `where` may give `metadata`, `display_id`, `update`."""
    from IPython.display import display

    display(bundle, raw=True, **where)  # type: ignore[no-untyped-call]


def _register_once(event: str, callback: Callable[[object], None]) -> None:
    shell = notebook_shell()
    if shell and callback not in shell.events.callbacks[event]:
        shell.events.register(event, callback)


_KEPT = 32
_UPDATE_SECONDS = 1
# Updates in the middle of a cell may take this much of the kernel.
_BUSY_SHARE = 0.02
# Held until their update, so that a monitor which was a local variable still has its last word.
_outdated: dict["OutputPair", None] = {}
# Held until the next cell, which gives the page time to draw them.
_just_shown: deque["OutputPair"] = deque(maxlen=_KEPT)
_updating = new_lock()


class _Display(NamedTuple):
    id: str
    cell_id: str | None
    live: dict[str, Any]
    text: str | None

    def still(self, html: str) -> dict[str, Any]:
        text = {} if self.text is None else {"text/plain": spelled_out(self.text)}
        # The page finds the output by this mark after a reload, which loses its display id.
        mark = {"ctxwidget": {"still": self.id}}
        return {"data": text | {"text/html": spelled_out(html)}, "metadata": mark}


class OutputPair:
    def __init__(self, still: Callable[[], str], faults: Faults) -> None:
        self._still, self._faults = still, faults
        self._displays: deque[_Display] = deque(maxlen=_KEPT)
        self._html, self._is_updated = "", False
        self._cleared_id: str | None = None
        self._timer: Timer | None = None
        self._rest: float = _UPDATE_SECONDS

    def show(self, view: dict[str, Any], text: str | None) -> None:
        """`text` is the still view's plain form, which never changes."""
        shown = _Display(self._cleared_id or os.urandom(8).hex(), running_cell_id(), view, text)
        self._cleared_id = None
        self._displays.append(shown)
        # An update from before this display would take it back in time.
        self._html, self._is_updated = self._still(), False
        publish(shown.live)
        _publish_still(shown, self._html)
        _just_shown.append(self)
        after_each_cell(_update_all)
        before_each_cell(_release)

    def forget(self) -> None:
        """The earlier displays have been cleared.

        A reloaded page hears of no clearing and keeps its still view, so the next takes that id.
        """
        self._cleared_id = self._displays[-1].id if self._displays else None
        self._displays.clear()

    def latest(self) -> list[dict[str, Any]]:
        """The outputs of the last display, if there was one, as they are now."""
        return [
            {
                "cell_id": shown.cell_id,
                "live": {"data": shown.live, "metadata": {}},
                "still": shown.still(self._html),
            }
            for shown in tuple(self._displays)[-1:]
        ]

    def outdate(self) -> None:
        if self._displays and self not in _outdated:
            _outdated[self] = None
            self._timer = call_later(self._rest, self._update_if_due)
            for oldest in list(_outdated)[:-_KEPT]:
                oldest.update()

    def update(self) -> None:
        with _updating, self._faults:
            timer, self._timer = self._timer, None
            if timer is not None:
                timer.cancel()
            _outdated.pop(self, None)
            began = busy_time()
            self._html, self._is_updated = self._still(), True
            self.resend()
            self._rest = max(_UPDATE_SECONDS, (busy_time() - began) / _BUSY_SHARE)

    def resend(self) -> None:
        """Send the latest update, if there was one."""
        with _updating:
            for shown in tuple(self._displays) if self._is_updated and not is_captured() else ():
                _publish_still(shown, self._html, update=True)

    def _update_if_due(self) -> None:
        if self in _outdated and not is_captured():
            self.update()


def _publish_still(shown: _Display, html: str, **where: Any) -> None:
    still = shown.still(html)
    publish(still["data"], metadata=still["metadata"], display_id=shown.id, **where)


def running_cell_id() -> str | None:
    """A page names the cell that it runs. nbclient and nbval do not."""
    request = getattr(notebook_shell(), "parent_header", None) or {}
    cell_id: str | None = request.get("metadata", {}).get("cellId")
    return cell_id


def is_captured() -> bool:
    """Under `%%capture` an update would become one of the captured outputs."""
    from IPython.core.displaypub import CapturingDisplayPublisher

    return isinstance(getattr(notebook_shell(), "display_pub", None), CapturingDisplayPublisher)


def _update_all(_result: object) -> None:
    with _updating:
        for outputs in () if is_captured() else list(_outdated):
            outputs.update()


def _release(_cell: object) -> None:
    _just_shown.clear()
