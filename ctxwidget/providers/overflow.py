"""What a refusal says about the window, and about the prompt that did not fit it."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

# Some servers quote the whole request after their message.
_SEARCHED_LENGTH = 8192
# A `{part}` is one of several figures that add up to the prompt.
_SLOT = re.compile(r"\{(window|prompt|part)\}")


class Overflow(NamedTuple):
    """Tokens, or `None` for a figure that the error does not state."""

    window: int | None = None
    prompt: int | None = None


def read_overflow(error: str, wordings: Iterable[str]) -> Overflow | None:
    """`None` for another error, such as a rate limit or a limit on the output."""
    # Go and Google write these characters of a JSON string as escapes.
    text = error[:_SEARCHED_LENGTH].replace("\\u003e", ">").replace("\\u0027", "'")
    figures: dict[str, int] = {}
    # By their words, since a gateway may repeat the message that it passes on.
    parts: dict[str, int] = {}
    is_overflow = False
    for wording in wordings:
        for found in compiled(wording).finditer(text):
            stated = {name: int(n.replace(",", "")) for name, n in found.groupdict().items() if n}
            named = {name: stated.pop(name) for name in ("window", "prompt") if name in stated}
            if stated:
                parts[found[0]] = sum(stated.values())
            if named or not stated:
                figures, is_overflow = named | figures, True
    if not is_overflow:
        return None
    return Overflow(
        figures.get("window") or None, figures.get("prompt") or sum(parts.values()) or None
    )


@cache
def compiled(wording: str) -> re.Pattern[str]:
    return re.compile(_SLOT.sub(_count, wording), re.IGNORECASE)


def _count(slot: re.Match[str]) -> str:
    name = f"part{slot.start()}" if slot[1] == "part" else slot[1]
    return rf"\b(?P<{name}>\d{{1,3}}(?:,\d{{3}}){{1,2}}|\d{{1,9}})\b"
