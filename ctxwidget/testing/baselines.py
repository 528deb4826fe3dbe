"""A stored baseline: the figures of known good runs, and the limits that follow from them."""

import json
import math
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from ..core.encoding import to_json
from ..storage.errors import FormatError
from ..storage.files import write_file
from .inspection import Inspection
from .limits import Limits, is_amount

Tolerance = float | Mapping[str, float | None]
DEFAULT_TOLERANCE = 0.05
LIMIT_OF = {
    "peak_context": "max_context",
    "billed": "max_billed",
    "cost": "max_cost",
    "cache_share": "min_cache_share",
    "compactions": "max_compactions",
}
_Count = Annotated[int, msgspec.Meta(ge=0)]


class BaselineFigures(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One run's figures. One that is `None` is not checked."""

    peak_context: _Count | None
    billed: _Count | None
    cost: Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None
    cache_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None
    compactions: _Count | None
    is_simulated: bool = False

    @classmethod
    def of(cls, run: Inspection) -> Self:
        bill = run.bill
        cost = None if bill.unpriced else bill.cost
        return cls(
            run.peak, bill.total, cost, bill.cache_share, len(run.compactions), run.is_simulated
        )

    def limits(self, tolerances: Mapping[str, float]) -> Limits:
        limits: dict[str, float] = {}
        for figure, tolerance in tolerances.items():
            stored, name = getattr(self, figure), LIMIT_OF[figure]
            if stored is not None:
                # As decimals, so that 15% above 100 is 115 and not 114.999….
                slack = Fraction(str(tolerance)) * (-1 if name.startswith("min") else 1)
                limit = max(Fraction(str(stored)) * (1 + slack), Fraction(0))
                limits[name] = math.floor(limit) if isinstance(stored, int) else float(limit)
        if not limits:
            raise ValueError("the baseline and the tolerance leave no figure to check")
        return Limits(**limits)  # type: ignore[arg-type]


class _BaselineFile(msgspec.Struct):
    ctxwidget_baseline: Literal[1]
    runs: dict[str, BaselineFigures]


def tolerances_of(tolerance: Tolerance) -> dict[str, float]:
    """The tolerance of each figure that is to be checked."""
    given = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(LIMIT_OF, tolerance)
    for figure, share in given.items():
        if figure not in LIMIT_OF:
            raise ValueError(f"a baseline has no {figure!r}, only {', '.join(LIMIT_OF)}")
        if share is not None and not is_amount(share):
            raise ValueError(f"a tolerance is a share, such as 0.05 for 5%, not {share!r}")
    every = {**dict.fromkeys(LIMIT_OF, DEFAULT_TOLERANCE), **given}
    return {figure: float(share) for figure, share in every.items() if share is not None}


def read(path: Path) -> dict[str, BaselineFigures]:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), _BaselineFile).runs
    except (ValueError, RecursionError) as error:
        raise FormatError(path, None, f"not a baseline: {error}") from None


def write(path: Path, runs: Mapping[str, BaselineFigures]) -> None:
    # One that a merge has left in conflict may be replaced. The zeros are UTF-16's.
    if path.exists() and b"ctxwidget_baseline" not in path.read_bytes().replace(b"\0", b""):
        raise FormatError(path, None, "not a baseline, so it was not overwritten")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, [msgspec.json.format(to_json(_BaselineFile(1, dict(runs)))), b"\n"])
