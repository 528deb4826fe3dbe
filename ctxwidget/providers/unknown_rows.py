"""A harness's rows of a type that its decoder was not taught."""

from ..core.events import Noticed
from .fields import may_hold_usage

_LONGEST_NAME = 60


def notices_of_unknown(row: object, kind: object, session: str | None) -> list[Noticed]:
    """New versions add many types, so only a row that looks as if it counts tokens is a gap."""
    return [unknown_row(kind, session)] if may_hold_usage(row) else []


def unknown_row(kind: object, session: str | None) -> Noticed:
    name = kind[:_LONGEST_NAME] if isinstance(kind, str) else "no type"
    return Noticed(kind="unknown_row", about=name, session=session)
