"""The base of every widget: Python composes a whole frame, and the page draws it.

A busy kernel cannot answer the page, so a frame holds all that a view needs at once. What is too
large for a frame the page asks for, and gets when the kernel is free. `js/src/shared/widget.ts` is
the other half, and `docs/ui-contract.md` says what a view does when its page or its kernel goes.
"""

import _thread
import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import anywidget
import msgspec
import traitlets
from ipywidgets.widgets import widget as base

from ..core.encoding import to_json
from ..core.faults import Faults, is_hidden
from .beacon import BEACON
from .library import Library, library_of
from .markup import bundle, with_footer
from .notebook import OutputPair, after_each_cell, notebook_shell
from .pacing import Pacer, call_later
from .words import Words

# Every open widget, by id. Colab has ipywidgets 7, which keeps them on the class.
_instances = base._instances if hasattr(base, "_instances") else base.Widget.widgets
_RESEND_SECONDS = 0.5
_UNSEEN_KEPT = 256
# Displayed, and kept until the page has drawn them: it cannot draw a widget that has closed.
_unseen: dict[int, "FrameWidget"] = {}
_drawn_in_cell: weakref.WeakValueDictionary[int, "FrameWidget"] = weakref.WeakValueDictionary()


class FrameWidget(anywidget.AnyWidget):
    """A subclass gives `_compose`, and calls `_refresh` whenever that would give a new frame.

    Unlike other widgets it closes once nothing refers to it. The page then keeps its last frame.
    """

    _frame = traitlets.Unicode().tag(sync=True)
    _locale = traitlets.Unicode().tag(sync=True)
    _id = traitlets.Unicode().tag(sync=True)
    # Jupyter's widgets share a library. Other hosts, as marimo, get the script and labels in each.
    _library = traitlets.Instance(Library, allow_none=True).tag(
        sync=True, **base.widget_serialization
    )
    _labels = traitlets.Dict().tag(sync=True)
    # Set once the figures can no longer change, so that no copy of them can fall behind.
    _is_final = False

    def __init__(
        self, entry: str, words: Words, faults: Faults | None = None, **state: Any
    ) -> None:
        """`entry` names the bundle. `_compose` is called from here, for the first frame."""
        if notebook_shell() is None:
            self._esm, state["_labels"] = bundle(entry), dict(words.labels)
        else:
            self._esm, state["_library"] = bundle("loader"), library_of(entry, words)
            state["_id"] = state["model_id"] = os.urandom(16).hex()
        self._words, self._drawn_at = words, time.time()
        self._faults = faults or Faults()
        self._pacer = Pacer(self._draw)
        self._outputs = OutputPair(self._dated_still, self._faults)
        super().__init__(_frame=self._encode(), _locale=words.locale, **state)
        self._own_layout = self.layout
        self.on_msg(type(self)._reply)
        self._register_weakly()
        after_each_cell(_resend_soon)
        BEACON.follow_cells()

    @property
    def frame(self) -> dict[str, Any]:
        """The state that is synced to the page. Its layout may change between releases."""
        self._pacer.flush()
        return msgspec.json.decode(self._frame, type=dict[str, Any])

    def close(self) -> None:
        """Remove the widget from the page and release it."""
        if self.comm is not None:
            _unseen.pop(id(self), None)
            self._pacer.stop()
            self._own_layout.close()
            super().close()

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> dict[str, Any]:
        """The synced state. A frame's time goes in the same message as the frame."""
        state: dict[str, Any] = super().get_state(key, drop_defaults)
        return state | {"_at": self._drawn_at} if "_frame" in state else state

    def __del__(self) -> None:
        if self.comm is not None:
            _instances.pop(self.model_id, None)
            _run_from_finalizer(self._leave)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        self._await_page()
        return super()._repr_mimebundle_(**options)

    def _await_page(self) -> None:
        _unseen[id(self)] = self
        if len(_unseen) > _UNSEEN_KEPT:
            _unseen.pop(next(iter(_unseen)), None)

    def _compose(self) -> object:
        """The frame, as anything that msgspec can encode."""
        raise NotImplementedError

    def _answer(self, question: Any) -> object:
        """The answer to the page's `ask(question)`."""
        return None

    def _still(self) -> str:
        """The view as HTML with no script, which `_show` needs."""
        raise NotImplementedError

    def _show(self) -> None:
        """Display the widget with its still view, or in a terminal its `repr`."""
        if is_hidden():
            return
        if notebook_shell() is None:
            print(repr(self))
        else:
            self._show_pair(repr(self))

    def _show_pair(self, text: str | None, live_text: str = "") -> None:
        # An untrusted notebook draws no widget, and would show the text, which is never updated.
        forms = {"text/plain": live_text} | ({"text/html": ""} if live_text else {})
        self._outputs.show(self._view_reference() | forms, text)
        BEACON.note(self)

    def _dated_still(self) -> str:
        if self._is_final:
            return self._still()
        now = time.strftime("%Y-%m-%d %H:%M:%S %z")
        return with_footer(self._still(), self._words("life.still", time=now))

    def _parts(self) -> list[Any]:
        return [self._library, self.layout, self] if self.comm is not None else []

    def _displays(self) -> list[dict[str, Any]]:
        return [each | {"model_id": self._id} for each in self._outputs.latest()]

    def _refresh(self) -> None:
        self._outputs.outdate()
        self._pacer.request()

    def _view_reference(self) -> dict[str, Any]:
        """The part of a display's data that names this widget."""
        reference = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        return {"application/vnd.jupyter.widget-view+json": reference}

    def _leave(self) -> None:
        self.send({"is_leaving": True, "is_final": self._is_final})
        self.close()

    def _encode(self) -> str:
        return to_json(self._compose()).decode()

    def _draw(self) -> None:
        with self._faults:
            frame = self._encode()
            if frame != self._frame:
                self._drawn_at, self._frame = time.time(), frame
            _drawn_in_cell[id(self)] = self
            if self._library is not None:
                BEACON.note(self)

    def _reply(self, message: dict[str, Any], _buffers: object) -> None:
        if "is_drawn" in message:
            _unseen.pop(id(self), None)
        elif "has_frame_of" in message:
            self._catch_up(message["has_frame_of"])
        elif "lacks_library" in message and self._library:
            self.send({"library": self._library.contents})
        elif "question" in message:
            answer = b"null"
            with self._faults:
                answer = to_json(self._answer(message["question"]))
            self.send({"id": message.get("id"), "answer": answer.decode()})

    def _catch_up(self, drawn_at: object) -> None:
        """A page has loaded the widget or connected again, and may have missed messages."""
        if drawn_at != self._drawn_at:
            self.send_state("_frame")
        self._outputs.resend()
        self.send({"is_there": True})

    def _register_weakly(self) -> None:
        # ipywidgets and the comm would each keep the widget, and so its monitor, for ever.
        _instances[self.model_id] = weakref.proxy(self)
        handler = weakref.WeakMethod(self._handle_msg)
        self.comm.on_msg(lambda message: (handle := handler()) and handle(message))


def _resend_soon(_result: object) -> None:
    """The server drops messages while a cell prints very fast, and the last may be among them."""
    references = _drawn_in_cell.valuerefs()
    _drawn_in_cell.clear()

    def resend() -> None:
        for reference in references:
            if widget := reference():
                widget.send_state("_frame")
                widget._outputs.resend()

    if references:
        call_later(_RESEND_SECONDS, resend)


# The queue and the low-level thread take no lock that the interrupted code could be holding.
_waiting: SimpleQueue[Callable[[], None]] = SimpleQueue()


def _run_from_finalizer(action: Callable[[], None]) -> None:
    """Run `action` now in the main thread, and from any other in a short-lived one.

    Garbage is collected in whichever thread happens to allocate. If that is the kernel's output
    thread, and it sends many messages, it fills the pipe that only it empties, and all hangs.
    """
    if threading.get_ident() == threading.main_thread().ident:
        action()
        return
    _waiting.put(action)
    if _waiting.qsize() == 1:
        _thread.start_new_thread(_drain, ())


def _drain() -> None:
    with suppress(Empty):
        while True:
            _waiting.get_nowait()()
