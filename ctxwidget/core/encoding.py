"""Names that UTF-8 cannot hold, or that a terminal would obey.

Python text can have half a surrogate pair, as the name of an undecodable file does. Wherever such
a name is written, that half is spelled out as its escape, which keeps different names apart.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

# Controls, the line and paragraph separators, what reorders the rest of a line, and surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def spelled_out(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """One line, with controls spelled out too, so that a name cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(lines: Iterable[str]) -> str:
    """Text that has these lines and no others, whatever names they hold."""
    return "\n".join(map(printable, lines))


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
