"""Reading fields from dicts and SDK objects alike."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec

# No request comes near a billion tokens; a running total can.
Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Total = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=10**9)]

# Searching bytes for one number is several times as quick as for other bytes.
LINE_END = ord("\n")

_LAST_SECOND = 10**10
_NO_FIELDS: dict[str, Any] = {}
_Schema = TypeVar("_Schema")


def field(event: object, name: str) -> Any:
    """A dict's item or an object's attribute, or `None`."""
    return event.get(name) if isinstance(event, dict) else getattr(event, name, None)


def own_fields(event: object) -> dict[str, Any]:
    """A dict, or an object's declared fields. Asking pydantic for one that it lacks takes 2 µs."""
    return event if isinstance(event, dict) else getattr(event, "__dict__", _NO_FIELDS)


def listed(value: object) -> Sequence[Any]:
    """`value` if it is a list, else no items."""
    return value if isinstance(value, list | tuple) else ()


def text(value: object) -> str | None:
    """`value` if it is a string that is not empty."""
    return value if isinstance(value, str) and value else None


def first_count(*spellings: int | None) -> int | None:
    """One count that has several names. A gateway may leave 0 under those that it does not use."""
    return next(filter(None, spellings), 0 if 0 in spellings else None)


def dollars(value: object) -> float | None:
    """A cost. One that cannot be read is unknown, and does not spoil the counts beside it."""
    try:
        return None if value is None else convert(value, Dollars)
    except ValueError:
        return None


def window(value: object) -> int | None:
    """The size of a window. One that cannot be read is unknown."""
    try:
        return convert(value, Count) or None
    except ValueError:
        return None


def convert(event: object, schema: type[_Schema]) -> _Schema:
    """The fields that `schema` names. Raises a `ValueError` that names a field that is wrong."""
    return msgspec.convert(event, schema, strict=False, from_attributes=True)


def seconds(timestamp: object) -> float | None:
    """An ISO 8601 or Unix time as seconds since the epoch. One that cannot be read is unknown."""
    try:
        if isinstance(timestamp, str):
            timestamp = datetime.fromisoformat(timestamp)
        if isinstance(timestamp, datetime):
            timestamp = timestamp.timestamp()
    except (ValueError, OverflowError, OSError):
        return None
    if isinstance(timestamp, int | float) and 1 < timestamp < _LAST_SECOND:
        return float(timestamp)
    return None
