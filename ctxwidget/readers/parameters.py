"""A log's settings as parameters, without the keys and prompts that may be among them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ..prompts import digests

# What reads as a name or a label. Any other text may be a prompt's.
_LABEL = re.compile(r"[^\n]{0,40}|\S{0,120}")
_PROMPT = re.compile(
    r"prompt|message|template|instruction|question|answer|solution|input|text\b", re.IGNORECASE
)
SECRET = re.compile(
    r"key$|token$|secret|passw|credential|auth|headers|url$|api_base", re.IGNORECASE
)


def settings_in(values: object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """What may hold a prompt is given as a keyed hash, which still tells two settings apart."""
    for key, value in values.items() if isinstance(values, dict) else ():
        name = prefix + key
        if value is None or SECRET.search(key):
            continue
        if isinstance(value, dict) and not prefix:
            yield from settings_in(value, f"{name}.")
        elif isinstance(value, int | float) or is_label(name, value):
            yield name, value
        else:
            digest = digests.keyed_hash(digests.hash_of(msgspec.json.encode(value)))
            yield name, f"#{digest >> 32:08x}"


def is_label(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(_LABEL.fullmatch(value)) and not _PROMPT.search(name)
