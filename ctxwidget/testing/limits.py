"""What a run may use."""

import math
import numbers

import msgspec

_WHOLE = ("max_context", "max_billed", "max_compactions", "max_requests")
_SHARES = ("max_fraction", "min_cache_share")


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """`None` is no limit. A figure that equals its limit is within it."""

    max_context: int | None = None
    max_fraction: float | None = None
    max_billed: int | None = None
    max_cost: float | None = None
    min_cache_share: float | None = None
    max_compactions: int | None = None
    max_requests: int | None = None

    def __post_init__(self) -> None:
        for name, limit in self.given().items():
            if not is_amount(limit):
                raise ValueError(f"{name} must be a number, 0 or more, not {limit!r}")
            if name in _SHARES and limit > 1:
                raise ValueError(f"{name} is a share from 0 to 1, such as 0.8, not {limit!r}")
            if name in _WHOLE:
                if limit != int(limit):
                    raise ValueError(f"{name} must be a whole number, not {limit!r}")
                msgspec.structs.force_setattr(self, name, int(limit))

    def given(self) -> dict[str, float]:
        limits = msgspec.structs.asdict(self)
        return {name: limit for name, limit in limits.items() if limit is not None}


def is_amount(value: object) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and 0 <= value < math.inf  # type: ignore[operator]
