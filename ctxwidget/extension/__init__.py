"""`%load_ext ctxwidget`: a monitor for the kernel, and a meter in each cell that calls a model."""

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
