"""Choosing the reply to a request."""

from collections.abc import Callable, Sequence

from ._reply import Reply, ToolCall
from ._request import Request
from ._schema import example_for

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
