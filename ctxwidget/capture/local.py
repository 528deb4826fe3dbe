"""Recording a request to a model that runs in this process, from counts and not from a response."""

from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

import msgspec

from ..core import events as ev
from ..core.encoding import spelled_out
from ..core.meter import Meter
from ..core.usage import Usage
from ..providers import fields
from ..providers.local import Body, LocalDecoder, chat_json
from ..recording.labels import current_label
from ..recording.recorder import Input, recorder_of

_LARGEST_COUNT = 10**9


def start(
    call: Input,
    kind: type[LocalDecoder],
    started: ev.RequestStarted,
    chat: bytes | None,
    window: int | None,
) -> None:
    """Record a request's start, and the window that its model runs with."""
    started.asked_model = started.model
    if chat is not None:
        started.request = fields.as_json(
            Body(msgspec.Raw(chat), started.model, started.asked_window)
        )
    call.expect(kind, call.label.conversation)
    stated = [ev.CapacityStated(model=started.model, tokens=window)] if window else []
    call.state(started, *stated)


def record(
    meter: Meter,
    prompt: int,
    output: int,
    model: str | None,
    messages: Sequence[object] | None,
    tools: Sequence[object] | None,
    capacity: int | None,
) -> None:
    """The work of `ContextMonitor.record`. Nothing is recorded unless every argument is right."""
    usage = Usage(input=_count("prompt", prompt, least=1), output=_count("output", output, least=0))
    window = None if capacity is None else _count("capacity", capacity, least=1)
    if model is not None and not isinstance(model, str):
        raise TypeError(f"model must be the model's name, not a {type(model).__name__}")
    if window and not model:
        raise ValueError("capacity is a model's window: give model too, or set monitor.capacity")
    chat = _chat(messages, tools)
    started = ev.RequestStarted(
        model=spelled_out(model) if model else None, usage=usage, outcome="completed"
    )
    start(recorder_of(meter).open("fed", current_label(meter)), LocalDecoder, started, chat, window)


def _count(name: str, value: object, *, least: int) -> int:
    """NumPy's integers will do. The value is not quoted, since it may be the prompt's text."""
    # Every tensor has `__index__`, and one of a single token's id must not pass for a count.
    has_rows = getattr(value, "ndim", 0) != 0
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or has_rows:
        raise TypeError(
            f"{name} must be a number of tokens, such as len(token_ids), "
            f"not a {type(value).__name__}"
        )
    if not least <= (count := value.__index__()) <= _LARGEST_COUNT:
        raise ValueError(f"{name} must be from {least} to a billion tokens, not {count}")
    return count


def _chat(messages: Sequence[object] | None, tools: Sequence[object] | None) -> bytes | None:
    if messages is None:
        if tools:
            raise ValueError("tools are part of a chat: give messages too")
        return None
    turns = _objects("messages", messages)
    if not turns:
        raise ValueError("messages is empty: leave it out if there is no chat")
    for place, message in enumerate(turns):
        if not fields.text(message.get("role")):
            raise ValueError(f"messages[{place}] needs a 'role', such as 'user'")
    offered = None if tools is None else _objects("tools", tools)
    try:
        return chat_json(turns, offered)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"the chat cannot be written as JSON ({type(error).__name__})") from error


def _objects(name: str, values: object) -> list[dict[str, Any]]:
    """A list of dicts, or of an SDK's objects."""
    if not isinstance(values, list | tuple):
        raise TypeError(f"{name} must be a list of dicts, not a {type(values).__name__}")
    for place, value in enumerate(values):
        if not (isinstance(value, Mapping) or hasattr(value, "model_dump")):
            raise TypeError(f"{name}[{place}] must be a dict, not a {type(value).__name__}")
    return [dict(each) if isinstance(each, Mapping) else fields.as_dict(each) for each in values]
