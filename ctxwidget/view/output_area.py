"""Where a display went, and putting it back when the user's code clears that place."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from ipywidgets import Output

from ..core.faults import Faults
from .base_widget import _instances
from .notebook import is_captured


class OutputArea:
    """The place to which displays go just now: the cell, an `Output` widget, or a capture.

    No event tells of `clear_output`, so the shell's publisher is wrapped until `release`.

    Attributes:
        is_diverted: It is not the cell, and takes no updates.
        is_clear_waiting: The next output will empty the place.
    """

    def __init__(self, shell: Any, faults: Faults, show: Callable[[], None]) -> None:
        """`show` is called when the place has been emptied."""
        self._shell, self._faults, self._show = shell, faults, show
        self.publisher, self._outputs = shell.display_pub, _capturing_outputs()
        self.is_captured = is_captured()
        self.is_diverted = self.is_captured or bool(self._outputs)
        self.is_clear_waiting = False
        self._until_release, self._until_output = ExitStack(), ExitStack()
        _wrap(self._until_release, self.publisher, "clear_output", self._clear)

    @property
    def is_current(self) -> bool:
        return self._shell.display_pub is self.publisher and _capturing_outputs() == self._outputs

    def release(self) -> None:
        self._until_release.close()
        self._until_output.close()

    def _clear(self, clear: Callable[[bool], object], wait: bool = False) -> None:
        is_here = False
        with self._faults:
            is_here = self.is_current
        clear(wait)
        with self._faults:
            if is_here and not wait:
                self._refill()
            elif is_here and not self.is_clear_waiting:
                self._await_output()

    def _await_output(self) -> None:
        """To show again now would take the user's output away before its successor is ready."""
        self.is_clear_waiting = True
        shell, streams = self._shell, (sys.stdout, sys.stderr)
        sources = [(stream, "write") for stream in streams if hasattr(stream, "pub_thread")]
        sources += [(self.publisher, "publish"), (shell, "showtraceback")]
        for owner, name in (*sources, (shell.displayhook, "start_displayhook")):
            _wrap(self._until_output, owner, name, self._precede)

    def _precede(self, output: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        with self._faults:
            is_new = not options.get("update") and not (arguments and arguments[0] == "")
            if is_new and self.is_clear_waiting and self.is_current:
                self._refill()
        return output(*arguments, **options)

    def _refill(self) -> None:
        self.is_clear_waiting = False
        self._until_output.close()
        self._show()


def _capturing_outputs() -> set[str]:
    """The ids of the `Output` widgets whose `with` blocks are open."""
    widgets = _instances.copy().items()
    return {key for key, each in widgets if issubclass(type(each), Output) and each.msg_id}


def _wrap(until: ExitStack, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Send one object's method through `wrapper(method, ...)`, until the stack is closed."""
    method, own = getattr(owner, name), vars(owner)
    before, is_on = own.get(name), True

    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(method, *arguments, **options) if is_on else method(*arguments, **options)

    def restore() -> None:
        nonlocal is_on
        is_on = False
        # Whoever has wrapped it since keeps theirs.
        if own.get(name) is wrapped:
            del own[name]
            own.update({name: before} if before else {})

    own[name] = wrapped
    until.callback(restore)
