"""What a script tells the server to answer."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Literal

from ._counting import Counts, compact_json


@dataclass(frozen=True)
class ToolCall:
    """A call of the tool `name`. The server gives it a new id each time it is sent."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Arguments that are not JSON fail here, where the script is written, not in a request.
        compact_json(dict(self.arguments))


@dataclass(frozen=True)
class Reply:
    """One answer of the simulated model.

    Attributes:
        text: What the model says, or the message of an HTTP error.
        tool_calls: The tools that it calls after the text.
        usage: Figures that replace the counted ones, by name: `input`, `cache_read`,
            `cache_write` and `output`.
        omit_usage: Leave the counts out of the response, as some gateways do.
        status: An HTTP error (400 to 599) to answer with instead.
        breaks: Stop after the content and before the final counts, with the provider's error
            event (`"error"`) or by dropping the connection (`"drop"`).
    """

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    _: KW_ONLY
    usage: Mapping[str, int] = field(default_factory=dict)
    omit_usage: bool = False
    status: int = 200
    breaks: Literal["error", "drop"] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"text must be a string, not {type(self.text).__name__}")
        names = [count.name for count in fields(Counts)]
        for name, count in self.usage.items():
            if name not in names:
                raise ValueError(f"usage has no count {name!r}; expected one of {names}")
            if not isinstance(count, int) or count < 0:
                raise ValueError(f"usage[{name!r}] must be a whole number from 0, not {count!r}")
        if self.status != 200 and not 400 <= self.status <= 599:
            raise ValueError(f"status must be 200 or from 400 to 599, not {self.status!r}")
        if self.breaks not in ("error", "drop", None):
            raise ValueError(f"breaks must be 'error', 'drop' or None, not {self.breaks!r}")
        if not all(isinstance(call, ToolCall) for call in self.tool_calls):
            raise TypeError("tool_calls must hold ToolCall objects")
