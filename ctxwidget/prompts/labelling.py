"""The user's own names for tool calls. They are the only text of a prompt that is ever kept."""

from collections.abc import Callable
from typing import Any

import msgspec

from ..core.contents import LONGEST_LABEL, LabelledId
from ..core.encoding import printable
from ..core.faults import Faults

LabelCalls = Callable[[str, dict[str, Any]], object]


def check_label_calls(function: LabelCalls | None) -> None:
    if function is not None and not callable(function):
        raise TypeError(
            f"label_calls must be a function of a call's name and arguments, not {function!r}"
        )


class Labeller:
    """Runs the user's function, whose errors are faults."""

    def __init__(self, function: LabelCalls, faults: Faults) -> None:
        self._function, self._faults = function, faults

    def labelled(self, call_id: str, name: str | None, arguments: bytes) -> str:
        """The call's id, which carries its label if it has one."""
        try:
            given = self._function(name or "", _parsed(arguments))
            label = "" if given is None else str(given)[: LONGEST_LABEL + 1]
        except Exception as error:
            self._faults.record(_LabelError(f"label_calls raised {error!r} for {name!r}"))
            return call_id
        label = printable(" ".join(label.splitlines()))
        if len(label) > LONGEST_LABEL:
            label = label[: LONGEST_LABEL - 1] + "…"
        return LabelledId(call_id, label) if label else call_id


class _LabelError(Exception):
    """A kind of fault of its own, since only the first of each kind is logged."""


def _parsed(arguments: bytes) -> dict[str, Any]:
    try:
        value = msgspec.json.decode(arguments or b"{}")
    except (ValueError, RecursionError):
        value = arguments.decode(errors="replace")
    return value if isinstance(value, dict) else {} if value is None else {"input": value}
