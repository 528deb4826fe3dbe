"""What the user set. It is saved with the records."""

import math
import numbers
import operator
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from .alarms import DEFAULT_THRESHOLDS
from .encoding import spelled_out
from .prices import PriceList

Parameter = str | int | float | bool | None


class Settings(msgspec.Struct, frozen=True, omit_defaults=True):
    capacity: int | None = None
    thresholds: tuple[float, ...] = DEFAULT_THRESHOLDS
    compacts_at: int | None = None
    prices: dict[str, dict[str, float]] = {}
    name: str | None = None
    params: dict[str, Parameter] = {}

    def __post_init__(self) -> None:
        checked = {
            "capacity": _tokens("capacity", self.capacity),
            "thresholds": _fractions(self.thresholds),
            "compacts_at": _tokens("compacts_at", self.compacts_at),
            "prices": PriceList(self.prices).overrides,
            "name": None if self.name is None else str(self.name),
            "params": _parameters(self.params),
        }
        for name, value in checked.items():
            msgspec.structs.force_setattr(self, name, value)


def score_of(params: Mapping[str, Parameter]) -> float | None:
    """The parameter `score`, if it is a finite number or a bool."""
    return finite_number(params.get("score"))


def finite_number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e308 else None


def checked_score(value: object) -> float | None:
    value = _unboxed(value)
    if value is None:
        return None
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"a score must be a finite number, a bool or None, not {value!r}")
    return float(value)


def _tokens(name: str, value: Any) -> int | None:
    if value is None:
        return None
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not 0 < value <= 10**12 or value != int(value):
        raise ValueError(f"{name} must be a whole number of tokens above 0, not {value!r}")
    return int(value)


def _fractions(values: Any) -> tuple[float, ...]:
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not all(isinstance(each, numbers.Real) and 0 < float(each) <= 1 for each in listed):
        raise ValueError(
            f"thresholds must be fractions of the window above 0 and up to 1, "
            f"such as (0.7, 0.9), not {values!r}"
        )
    return tuple(sorted(set(map(float, listed))))


def _parameters(values: Any) -> dict[str, Parameter]:
    if values is not None and not isinstance(values, Mapping):
        raise TypeError(f"params must map names to values, not {values!r}")
    pairs = (values or {}).items()
    return {spelled_out(str(name)): _parameter(name, value) for name, value in pairs}


def _parameter(name: object, value: object) -> Parameter:
    value = _unboxed(value)
    if isinstance(value, str):
        return spelled_out(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return operator.index(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"the parameter {name!r} must be text, a number, a bool or None, not {value!r}")


def _unboxed(value: Any) -> object:
    """A scalar of NumPy or pandas as Python's. A time is text, and a missing value is `None`."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and isinstance(value, numpy.generic | numpy.ndarray) and value.ndim == 0:
        if value.dtype.kind in "mM":
            return None if numpy.isnat(value) else str(value)
        return value.item()
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    spans = pandas and (pandas.Timestamp, pandas.Timedelta, pandas.Period, pandas.Interval)
    return str(value) if spans and isinstance(value, spans) else value
