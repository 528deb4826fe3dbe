"""How much of each limit is spent, in words."""

import msgspec

from ..core.encoding import printable
from ..core.limits import ShownAllowances, Spend
from ..core.meter import Meter
from .notices import advice
from .words import Words, money


class LimitRow(msgspec.Struct):
    """`share` is of the limit. It can pass 1, and with `is_floor` more may have been spent."""

    label: str
    text: str
    share: float
    is_floor: bool


def limit_rows(meter: Meter, words: Words) -> list[LimitRow]:
    """Of the open blocks, or else of the last one."""
    return [
        LimitRow(
            words(f"limit.{spend.limit}"),
            _progress(spend, words),
            spend.spent / spend.allowed if spend.allowed else 1.0,
            not spend.is_known,
        )
        for allowance in meter.attachment(ShownAllowances).allowances
        for spend in allowance.spends()
    ]


def why_stopped(spend: Spend, words: Words) -> str:
    setting = f"{spend.limit}={spend.allowed!r}"
    if spend.is_known or spend.spent >= spend.allowed:
        key = "limit.reached" if spend.spent >= spend.allowed else "limit.no_room"
        return words(key, setting=setting, progress=_progress(spend, words))
    causes = advice(spend.gaps, words)
    if spend.unpriced:
        causes.append(words("limit.unpriced", models=", ".join(spend.unpriced)))
    return printable(words("limit.unjudged", setting=setting, causes=" ".join(causes)))


def _progress(spend: Spend, words: Words) -> str:
    if spend.limit == "max_cost":
        spent, allowed = money(spend.spent, spend.is_known), money(spend.allowed)
    else:
        spent, allowed = f"{spend.spent:,}", f"{spend.allowed:,}"
    if not (spend.is_known or spend.spent):
        spent = words("text.unknown")
    elif not spend.is_known:
        spent = words.floor(spent, False)
    return words("limit.progress", spent=spent, allowed=allowed)
