"""Reading what bears on a price besides the counts. What cannot be read does not spoil those."""

from .fields import Count, convert, text

# The ways in which providers say that a request had the usual tier, speed or region.
_USUAL = frozenset(
    ("standard", "default", "auto", "on_demand", "global", "not_available", "unspecified",
     "traffic_type_unspecified")
)  # fmt: skip


def unusual(term: object) -> str | None:
    """A tier, speed or region in lower case, or `None` for the usual one."""
    if term is None:
        return None
    # Google's SDK has enums.
    name = (text(getattr(term, "value", term)) or "").lower()
    return name if name and name not in _USUAL else None


def amount(stated: object) -> int:
    try:
        return int(convert(stated, Count)) if stated else 0
    except ValueError:
        return 0


def itemised(**stated: object) -> dict[str, int]:
    """The counts that are above 0, by the price catalogue's names for them."""
    return {name: count for name, value in stated.items() if value and (count := amount(value))}
