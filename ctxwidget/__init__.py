"""A context meter for LLM agents that lives in the notebook."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.limits import LimitReached
    from .following import follow
    from .monitor import ContextMonitor, load
    from .runs.collection import Runs
    from .runs.following.collection import follow_runs
    from .runs.loading import compare, load_runs
    from .storage.errors import FormatError

__version__ = "0.1.0"
__all__ = [
    "ContextMonitor",
    "FormatError",
    "LimitReached",
    "Runs",
    "compare",
    "follow",
    "follow_runs",
    "load",
    "load_runs",
]

# Each name is imported on first use, so that pytest's plugin and workers start quickly.
_HOMES = {
    "ContextMonitor": ".monitor",
    "FormatError": ".storage.errors",
    "LimitReached": ".core.limits",
    "Runs": ".runs.collection",
    "compare": ".runs.loading",
    "follow": ".following",
    "follow_runs": ".runs.following.collection",
    "load": ".monitor",
    "load_runs": ".runs.loading",
}
_PUBLIC_MODULES = ("formats", "offline", "policies", "teaching", "testing")


def __getattr__(name: str) -> object:
    if name in _PUBLIC_MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, *_PUBLIC_MODULES, "__version__"])


def load_ipython_extension(ipython: Any) -> None:
    import_module(".extension", __name__).load(ipython)


def unload_ipython_extension(ipython: Any) -> None:
    import_module(".extension", __name__).unload(ipython)
