"""`%load_ext ctxwidget`: a monitor for the kernel, and a meter in each cell that calls a model.

`kernel.py` watches the whole process, and follows IPython's events to know which cell is running. A
cell gets its meter at its first call, so other cells stay as they are. When the cell ends, it
freezes at its last reading. `magics.py` has the commands that set this up and read it.

The switch is process-wide, and is no context variable as `watch()` is. A task that began in an
earlier cell would not see a later variable, and one set in a cell with a top-level `await` is gone
in the next. The state is kept on the shell, so that it outlives `%reload_ext`.
"""

from typing import Any

from .kernel import KernelWatch
from .magics import Magics

_ATTRIBUTE = "_ctxwidget_magics"


def load(ipython: Any) -> None:
    """Watch the kernel. After an unload, as in `%reload_ext`, the same monitor goes on."""
    if not hasattr(ipython, _ATTRIBUTE):
        setattr(ipython, _ATTRIBUTE, Magics(ipython, KernelWatch(ipython)))
    magics: Magics = getattr(ipython, _ATTRIBUTE)
    if not magics.kernel.is_on:
        magics.kernel.start()
        magics.register()


def unload(ipython: Any) -> None:
    magics: Magics | None = getattr(ipython, _ATTRIBUTE, None)
    if magics is not None and magics.kernel.is_on:
        magics.unregister()
        magics.kernel.stop()
