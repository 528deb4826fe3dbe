"""Views and a simulation that teach how context differs from the bill.

Nothing here does accounting of its own, so a lesson cannot disagree with the product. A simulated
`Agent` only makes up stream events, which a real monitor counts, and its cache and compaction are a
replay's (`simulation.py`). Its models and prices are made up, so that no lesson changes when a real
price does.

The views work on any monitor. `stops.py` turns its history into stops to step through. `columns.py`
draws each as a column, and `wrong_meters.py` shows what six common mistakes would read there. The
playground runs an agent beside a baseline (`experiment.py`). Each view is one frame, which the page
draws live, `still.py` draws for a saved notebook, and `text.py` puts in words.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .agent import Agent
from .simulation import simulate

if TYPE_CHECKING:
    from .playground import Playground
    from .views import Columns, WrongMeters

__all__ = ["Agent", "Columns", "Playground", "WrongMeters", "simulate"]

# Copying the course or simulating an agent should not wait for ipywidgets to be imported.
_WIDGETS = {"Columns": ".views", "WrongMeters": ".views", "Playground": ".playground"}


def __getattr__(name: str) -> Any:
    if name not in _WIDGETS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_WIDGETS[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
