"""A stored baseline: the figures of known good runs, and the limits that follow from them."""

import json
import math
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Self

import msgspec

from ..core.encoding import to_json
from ..core.limits import is_amount
from ..storage.errors import FormatError
from ..storage.files import write_file
from .inspection import Inspection
from .limits import Limits
from .sizes import Count, Sizes

Tolerance = float | Mapping[str, float | None]
DEFAULT_TOLERANCE = 0.05
LIMIT_OF = {
    "peak_context": "max_context",
    "billed": "max_billed",
    "cost": "max_cost",
    "cache_share": "min_cache_share",
    "compactions": "max_compactions",
}
# Each size varies as much as the count beside it, whose tolerance it takes unless it has its own.
SIZE_FIGURES = {"sent": "billed", "peak_sent": "peak_context", "sent_media": "billed"}
_FORMAT = 2


class BaselineFigures(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One run's figures. One that is `None` is not checked."""

    peak_context: Count | None
    billed: Count | None
    cost: Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None
    cache_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None
    compactions: Count | None
    is_simulated: bool = False
    sizes: Sizes | None = None

    @classmethod
    def of(cls, run: Inspection) -> Self:
        bill = run.bill
        cost = None if bill.unpriced else bill.cost
        counts = run.peak, bill.total, cost, bill.cache_share, len(run.compactions)
        return cls(*counts, run.is_simulated, run.sizes())

    def limits(self, tolerances: Mapping[str, float]) -> Limits:
        limits: dict[str, float] = {}
        for figure, name in LIMIT_OF.items():
            stored = getattr(self, figure)
            if stored is not None and figure in tolerances:
                sign = -1 if name.startswith("min") else 1
                limits[name] = limit_from(stored, sign * tolerances[figure])
        if not limits and not (self.sizes and tolerances.keys() & SIZE_FIGURES.keys()):
            raise ValueError("the baseline and the tolerance leave no figure to check")
        return Limits(**limits)  # type: ignore[arg-type]


def limit_from(stored: float, slack: float) -> float:
    # As decimals, so that 15% above 100 is 115 and not 114.999….
    limit = max(Fraction(str(stored)) * (1 + Fraction(str(slack))), Fraction(0))
    return math.floor(limit) if isinstance(stored, int) else float(limit)


class _Header(msgspec.Struct):
    ctxwidget_baseline: Annotated[int, msgspec.Meta(ge=1)]


class _BaselineFile(_Header):
    runs: dict[str, BaselineFigures]


def tolerances_of(tolerance: Tolerance) -> dict[str, float]:
    """The tolerance of each figure that is to be checked."""
    given = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(LIMIT_OF, tolerance)
    for figure, share in given.items():
        if figure not in (known := [*LIMIT_OF, *SIZE_FIGURES]):
            raise ValueError(f"a baseline has no {figure!r}, only {', '.join(known)}")
        if share is not None and not is_amount(share):
            raise ValueError(f"a tolerance is a share, such as 0.05 for 5%, not {share!r}")
    every = {**dict.fromkeys(LIMIT_OF, DEFAULT_TOLERANCE), **given}
    every = {size: every[count] for size, count in SIZE_FIGURES.items()} | every
    return {figure: float(share) for figure, share in every.items() if share is not None}


def read(path: Path) -> dict[str, BaselineFigures]:
    try:
        stored = json.loads(path.read_bytes())
        version = msgspec.convert(stored, _Header).ctxwidget_baseline
        if version <= _FORMAT:
            return msgspec.convert(stored, _BaselineFile).runs
    except (ValueError, RecursionError) as error:
        raise FormatError(path, None, f"not a baseline: {error}") from None
    raise FormatError(path, None, f"a baseline of the later format {version}; upgrade ctxwidget")


def write(path: Path, runs: Mapping[str, BaselineFigures]) -> None:
    # One that a merge has left in conflict may be replaced. The zeros are UTF-16's.
    if path.exists() and b"ctxwidget_baseline" not in path.read_bytes().replace(b"\0", b""):
        raise FormatError(path, None, "not a baseline, so it was not overwritten")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Format 2 adds only the sizes, and the first release refuses it.
    version = _FORMAT if any(each.sizes for each in runs.values()) else 1
    write_file(path, [msgspec.json.format(to_json(_BaselineFile(version, dict(runs)))), b"\n"])
