"""What a refusal says about the window, and about the prompt that did not fit it."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

# Some servers quote the whole request after their message.
_SEARCHED_LENGTH = 8192
# A `{part}` is one of several figures that add up to the prompt.
_SLOT = re.compile(r"\{(window|prompt|part)\}")
_CONTEXT = r"context[ _-]?(?:length|window|size|limit)"
_EXCESS = r"(?:exceed|overflow|too[ _](?:long|large|big)|(?:longer|larger|greater) than)"
_PROMPT = r"(?:prompt|input|messages?|conversation)"
# The codes and plain words of servers whose wording is not known. They are not read for figures.
_PLAIN_WORDS = (
    rf"{_CONTEXT}[^.\"]{{0,60}}{_EXCESS}|{_EXCESS}[^.\"]{{0,60}}{_CONTEXT}|context[ _]?overflow"
    rf"|{_PROMPT}[ _](?:is |was |are )?too[ _]long|too[ _]many[ _](?:input[ _]|prompt[ _])?tokens"
    rf"|(?:prompt|input)[ _](?:tokens?|length)[^.\"]{{0,30}}exceed"
    rf"|{_PROMPT} exceed[^.\"]{{0,40}}(?:token limit|max\w* (?:number of )?tokens)"
    rf"|reduce the length of (?:the|your) {_PROMPT}"
)
# A limit on tokens a minute, on one field or on the reply is told in much the same words.
_OTHER_LIMIT = (
    r"rate[ _-]?limit|per[ _-](?:second|min|hour|day)|\bTP[MD]\b|quota|throttl|please wait"
    r"|string_above_max_length|max_\w*tokens\W+(?:\d+\W+)?(?:is |exceed|must |cannot )"
)


class Overflow(NamedTuple):
    """Tokens, or `None` for a figure that the error does not state."""

    window: int | None = None
    prompt: int | None = None


def read_overflow(error: str, wordings: Iterable[str]) -> Overflow | None:
    """`None` for another error, such as a rate limit or a limit on the output."""
    # Go and Google write these characters of a JSON string as escapes.
    text = error[:_SEARCHED_LENGTH].replace("\\u003e", ">").replace("\\u0027", "'")
    text = text.replace("\\u003c", "<")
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
        is_plain = compiled(_PLAIN_WORDS).search(text) and not compiled(_OTHER_LIMIT).search(text)
        return Overflow() if is_plain else None
    return Overflow(
        figures.get("window") or None, figures.get("prompt") or sum(parts.values()) or None
    )


@cache
def compiled(wording: str) -> re.Pattern[str]:
    return re.compile(_SLOT.sub(_count, wording), re.IGNORECASE)


def _count(slot: re.Match[str]) -> str:
    name = f"part{slot.start()}" if slot[1] == "part" else slot[1]
    return rf"\b(?P<{name}>\d{{1,3}}(?:,\d{{3}}){{1,2}}|\d{{1,9}})\b"
