"""The keywords of google-genai's `generate_content`, laid out as its request is."""

import inspect
from collections.abc import Mapping
from typing import Any

from .values import as_listed, declaration_of, plain


def body_of(keywords: dict[str, Any]) -> dict[str, Any]:
    """What `config` holds comes to the top, where a misspelt name is noticed like any other."""
    body = dict(keywords)
    for name in ("generationConfig", "generation_config", "config"):
        body |= {key: each for key, each in _fields(body.pop(name, {})).items() if each is not None}
    if isinstance(model := body.get("model"), str):
        body["model"] = model.rpartition("models/")[2]
    contents = body["contents"]
    if not isinstance(contents, tuple):
        contents = as_listed(contents)
    body["contents"] = [*map(_content, contents if isinstance(contents, list) else [contents])]
    for name in body.keys() & {"system_instruction", "systemInstruction"}:
        body[name] = _content(body[name])
    if isinstance(tools := as_listed(body.get("tools")), list):
        body["tools"] = [
            {"function_declarations": [declaration_of(each)]} if inspect.isroutine(each) else each
            for each in tools
        ]
    return body


def _fields(value: Any) -> Mapping[str, Any]:
    found = value if isinstance(value, dict) else plain(value)
    if not isinstance(found, dict):
        raise TypeError(f"it has a {type(value).__name__} where an object belongs")
    return found


def _content(given: Any) -> Any:
    """A turn, from a turn, a part or a list of parts."""
    if isinstance(given, list | tuple):
        return {"role": "user", "parts": [*map(_part, given)]}
    if hasattr(given, "parts") or (isinstance(given, dict) and "parts" in given):
        return given
    return {"role": "user", "parts": [_part(given)]}


def _part(given: Any) -> Any:
    if isinstance(given, str):
        return {"text": given}
    part = _fields(given)
    if part.get("type") == "image":
        return {"inline_data": {"mime_type": "image/png", "size": part["size"]}}
    if uri := part.get("uri") or part.get("file_uri"):
        return {"file_data": {"file_uri": uri, "mime_type": part.get("mime_type")}}
    if "role" in part or "content" in part:
        raise TypeError("a turn of `contents` has no `parts`")
    return part
