"""Names that UTF-8 cannot hold.

Python text can have half a surrogate pair, as the name of an undecodable file does. Wherever such
a name is written, that half is spelled out as its escape, which keeps different names apart.
"""

import unicodedata
from typing import Any

import msgspec


def spelled_out(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Control characters are spelled out too, so that a name cannot steer a terminal."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs") else each for each in text
    )


def to_json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # The hook opens a `msgspec.Raw`.
        builtins = msgspec.to_builtins(value, enc_hook=msgspec.json.decode)
        return msgspec.json.encode(_spelled_out_within(builtins))


def _spelled_out_within(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(map(_spelled_out_within, value.items()))
    if isinstance(value, list | tuple):
        return list(map(_spelled_out_within, value))
    return spelled_out(value) if isinstance(value, str) else value
