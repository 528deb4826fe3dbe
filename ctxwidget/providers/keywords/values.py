"""The objects that SDKs take as arguments, as the JSON that they send for them."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from os import PathLike, fspath
from typing import Any, get_args, get_origin

import msgspec

_SENTINELS = frozenset(("NoneType", "NotGiven", "Omit", "Unset", "ellipsis"))
_JSON_TYPES = {
    "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object",
}  # fmt: skip


def is_given(value: object) -> bool:
    return type(value).__name__ not in _SENTINELS


def as_listed(value: Any) -> Any:
    """A collection that can be read twice, such as a dict's values, as a list. Else `value`."""
    if isinstance(value, list | str | bytes | Mapping | Iterator) or hasattr(value, "to_dict"):
        return value
    return list(value) if isinstance(value, Sized) and isinstance(value, Iterable) else value


def plain(value: Any) -> Any:
    """One level of an object that is not JSON."""
    if isinstance(value, type):
        if hasattr(value, "model_json_schema"):
            return value.model_json_schema()
        raise TypeError(f"it holds the class {value.__name__}, which is no pydantic model")
    if (extra := getattr(value, "__pydantic_extra__", False)) is not False:
        # Several times quicker than `model_dump`, and a history has hundreds.
        own = value.__dict__ | extra if extra else value.__dict__
        return {name: each for name, each in own.items() if each is not None}
    if get_origin(value) is list:
        return {"type": "array", "items": get_args(value)[0]}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Sequence):
        return list(value)
    if isinstance(value, PathLike):
        return fspath(value)
    if not is_given(value):
        return None
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "getbands"):
        return {"type": "image", "size": value.size}
    if inspect.isroutine(value):
        return {"type": "function", "function": declaration_of(value)}
    if isinstance(members := as_listed(value), list):
        return members
    # Reading an iterator or a file would leave nothing of it for the call.
    raise TypeError(f"it holds a {type(value).__name__}, which is not JSON or an SDK's object")


_encode = msgspec.json.Encoder(enc_hook=plain).encode
_pack = msgspec.msgpack.Encoder(enc_hook=plain).encode


def as_json(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        # Text that was cut in the middle of an emoji.
        return _encode(_mended(msgspec.to_builtins(value, enc_hook=plain)))


def as_pieces(turns: Sequence[Any]) -> Sequence[bytes | msgspec.Raw]:
    """Each turn in a form that the outliner can hash and read."""
    try:
        return [*map(_pack, turns)]
    except (UnicodeEncodeError, OverflowError):
        return [msgspec.Raw(as_json(each)) for each in turns]


def _mended(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {_mended(name): _mended(each) for name, each in value.items()}
    return [*map(_mended, value)] if isinstance(value, list | tuple) else value


def declaration_of(function: Callable[..., object]) -> dict[str, Any]:
    """About what Gemini's and Ollama's SDKs make of a function that is given as a tool."""
    parameters = inspect.signature(function).parameters
    properties = {
        name: {"type": _JSON_TYPES.get(getattr(each.annotation, "__name__", ""), "string")}
        for name, each in parameters.items()
    }
    required = [name for name, each in parameters.items() if each.default is each.empty]
    return {
        "name": function.__name__,
        "description": inspect.getdoc(function) or "",
        "parameters": {"type": "object", "properties": properties, "required": required},
    }
