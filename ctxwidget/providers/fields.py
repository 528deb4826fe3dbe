"""Reading fields from dicts and SDK objects alike."""

import re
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
# A body that is compressed, or is read as it is sent, cannot be seen.
_TEXT = re.compile(rb"[\s -~]{2}")
# A key such as "usage" or "inputTokens" with a figure or more keys after it. A limit is no count.
_USAGE_KEY = re.compile(
    rb'"(?!max|budget)\w*(?:usage|tokens|token_?count)\w*":[{1-9]|-token-count":"[1-9]',
    re.IGNORECASE,
)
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


def as_json(value: object) -> bytes:
    """JSON as an SDK would send it. What is not JSON, such as an open file, is left out."""
    return value if isinstance(value, bytes) else msgspec.json.encode(value, enc_hook=_dumped)


def as_dict(event: object) -> dict[str, Any]:
    return event if isinstance(event, dict) else own_fields(msgspec.json.decode(as_json(event)))


def is_text(body: object) -> bool:
    return not isinstance(body, bytes) or _TEXT.match(body) is not None


def is_exchange(event: object) -> bool:
    """Whether it is a row with a response, and the request or the conversation that it is for."""
    return (
        isinstance(event, dict)
        and bool(event.get("response"))
        and ("request" in event or "conversation" in event)
    )


def may_hold_usage(event: object) -> bool:
    """Whether an event that no format knows looks as if it counts tokens."""
    whole = event if hasattr(event, "model_dump") else own_fields(event) or event
    return _USAGE_KEY.search(as_json(whole)) is not None


def _dumped(value: Any) -> object:
    return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else None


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
