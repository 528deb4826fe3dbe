"""What a script tells the server to answer, and the script that is used when none is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Literal

from .request import Request, Schema, SimulatedCounts, compact_json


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
        names = [count.name for count in fields(SimulatedCounts)]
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


Responder = Callable[[Request], Reply]
Script = Sequence[Reply] | Responder

CLOSING = Reply("This is a simulated answer. The task is done.")


def responder_for(script: Script | None) -> Responder:
    if script is None:
        return _call_each_tool
    if callable(script):
        return script
    if not isinstance(script, Sequence) or not all(isinstance(each, Reply) for each in script):
        raise TypeError("script must be a sequence of Reply objects, or a function that gives one")
    replies = tuple(script)
    return lambda request: replies[request.step] if request.step < len(replies) else CLOSING


def _call_each_tool(request: Request) -> Reply:
    if request.step >= len(request.tools):
        return CLOSING
    name, schema = list(request.tools.items())[request.step]
    return Reply(
        f"I will call {name}.", [ToolCall(name, example_for({"type": "object", **schema}))]
    )


_MAX_DEPTH = 16


def example_for(schema: Schema) -> Any:
    """The plainest value that a JSON schema allows. Patterns and formats are not followed."""
    return _example(schema, root=schema, depth=0)


def _example(schema: Schema | bool, root: Schema, depth: int) -> Any:
    if isinstance(schema, bool) or depth > _MAX_DEPTH:
        return None

    def inner(part: Schema) -> Any:
        return _example(part, root, depth + 1)

    if "$ref" in schema:
        target = root
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        return inner(target)
    if "const" in schema:
        return schema["const"]
    if schema.get("enum"):
        return schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        # Null ends a recursive schema.
        return None if {"type": "null"} in options else inner(options[0])

    kind = schema.get("type", "object" if "properties" in schema else "string")
    # Gemini spells its types in capitals.
    match (kind if isinstance(kind, str) else kind[0]).lower():
        case "object":
            properties = schema.get("properties") or {}
            return {name: inner(properties.get(name, {})) for name in schema.get("required") or ()}
        case "array":
            leading = [inner(item) for item in schema.get("prefixItems", ())]
            missing = int(schema.get("minItems", 0)) - len(leading)
            return leading + [inner(schema.get("items", {})) for _ in range(missing)]
        case "integer":
            return int(_number(schema))
        case "number":
            return _number(schema)
        case "boolean":
            return False
        case "null":
            return None
        case _:
            return "example".ljust(int(schema.get("minLength", 0)), "x")[: schema.get("maxLength")]


def _number(schema: Schema) -> float:
    low: float | None = schema.get("minimum", schema.get("exclusiveMinimum"))
    high: float | None = schema.get("maximum", schema.get("exclusiveMaximum"))
    if low is not None and high is not None:
        return (low + high) / 2
    if low is not None:
        return low + 1
    return 1 if high is None else high - 1
