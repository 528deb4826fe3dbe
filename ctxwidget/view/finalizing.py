"""Sending messages on behalf of a finalizer.

Garbage is collected in whichever thread happens to allocate. If that is the kernel's output thread,
and it sends many messages, it fills the pipe that only it empties, and the kernel hangs.
"""

import _thread
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

# The queue and the low-level thread take no lock that the interrupted code could be holding.
_waiting: SimpleQueue[Callable[[], None]] = SimpleQueue()


def run_from_finalizer(action: Callable[[], None]) -> None:
    """Run `action` now in the main thread, and from any other in a short-lived one."""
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
