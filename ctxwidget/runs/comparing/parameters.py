"""Parameters, spelled and ordered here: JSON and JavaScript lose large integers, inf and nan."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

import msgspec

from ...core.settings import Parameter
from ..members import NamedRun

Kind = Literal["number", "bool", "text", "nan", "none"]
_KINDS_IN_ORDER: tuple[Kind, ...] = ("number", "bool", "text", "nan", "none")
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")


class ParameterColumn(msgspec.Struct):
    """
    Attributes:
        values: The kind and the text of each different value, in ascending order.
        places: For each run, the place of its value among those, or `None` if it has none.
    """

    name: str
    values: list[tuple[Kind, str]]
    places: list[int | None]


def column_of(entries: Sequence[NamedRun], name: str) -> ParameterColumn:
    given = [each.params[name] for each in entries if name in each.params]
    # Their reprs tell apart what Python holds equal, as 1 and True, and join one nan to another.
    values = sorted({repr(each): each for each in given}.values(), key=_order)
    places = {repr(each): place for place, each in enumerate(values)}
    # Text that would be invisible, or pass for another of the values, keeps its quotes.
    quoted = {"", *(str(each) for each in values if not isinstance(each, str))}
    return ParameterColumn(
        name,
        [(_kind(each), repr(each) if each in quoted else str(each)) for each in values],
        [places[repr(each.params[name])] if name in each.params else None for each in entries],
    )


def _kind(value: Parameter) -> Kind:
    if value is None:
        return "none"
    if isinstance(value, str | bool):
        return "text" if isinstance(value, str) else "bool"
    return "number" if value == value else "nan"


def _order(value: Parameter) -> tuple[int, object]:
    """Numbers go by size, also within text: "top 0.85" is before "top 0.9" and "top 10"."""
    kind = _KINDS_IN_ORDER.index(_kind(value))
    if not isinstance(value, str):
        return kind, value
    pieces = enumerate(_NUMBER.split(value.casefold()))
    return kind, [Decimal(piece) if place % 2 else piece for place, piece in pieces]
