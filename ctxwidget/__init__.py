"""A context meter for LLM agents that lives in the notebook."""

from typing import Any

from .monitor import ContextMonitor, load
from .storage.errors import FormatError

__version__ = "0.1.0"
__all__ = ["ContextMonitor", "FormatError", "load"]


def load_ipython_extension(ipython: Any) -> None:
    from . import extension

    extension.load(ipython)


def unload_ipython_extension(ipython: Any) -> None:
    from . import extension

    extension.unload(ipython)
