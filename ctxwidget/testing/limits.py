"""What a run may use, and the rules by which it is judged."""

from collections.abc import Iterable
from typing import Self

import msgspec

from ..core.limits import checked_limit
from ..core.notices import NOTICE_KINDS
from ..core.settings import Settings

Kinds = str | Iterable[str]
OVERFLOW, SIMULATED, SMALL_COUNT = "overflow", "simulated", "small_count"
_ALLOWABLE = sorted({*NOTICE_KINDS, OVERFLOW, SIMULATED})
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
            checked = checked_limit(name, limit, is_whole=name in _WHOLE)
            if name in _SHARES and limit > 1:
                raise ValueError(f"{name} is a share from 0 to 1, such as 0.8, not {limit!r}")
            if name in _WHOLE:
                msgspec.structs.force_setattr(self, name, checked)

    def given(self) -> dict[str, float]:
        limits = msgspec.structs.asdict(self)
        return {name: limit for name, limit in limits.items() if limit is not None}


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """What the user says beside the limits.

    Attributes:
        subagents: The limits on context and compactions hold for stated subagents too.
        allow: The kinds of notice that do not fail a run.
        capacity: The window, in place of the one that the run has.
    """

    subagents: bool
    allow: frozenset[str]
    capacity: int | None

    @classmethod
    def of(cls, *, subagents: bool, allow: Kinds, capacity: int | None = None) -> Self:
        is_several = isinstance(allow, Iterable) and not isinstance(allow, str)
        kinds = list(allow) if is_several else [str(allow)]
        for kind in kinds:
            if kind not in _ALLOWABLE:
                raise ValueError(f"cannot allow {kind!r}; the kinds are {', '.join(_ALLOWABLE)}")
        if "unread_line" in kinds:
            # It is what remains of such a line once totals have covered it.
            kinds.append("unread_context")
        window = Settings(capacity=capacity).capacity
        return cls(subagents=subagents, allow=frozenset(kinds), capacity=window)
