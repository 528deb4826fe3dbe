"""Views and a simulation that teach how context differs from the bill."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._agent import Agent
from ._simulation import simulate

if TYPE_CHECKING:
    from ._playground import Playground
    from ._views import Columns, WrongMeters

__all__ = ["Agent", "Columns", "Playground", "WrongMeters", "simulate"]

# Copying the course or simulating an agent should not wait for ipywidgets to be imported.
_WIDGETS = {"Columns": "._views", "WrongMeters": "._views", "Playground": "._playground"}


def __getattr__(name: str) -> Any:
    if name not in _WIDGETS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_WIDGETS[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
