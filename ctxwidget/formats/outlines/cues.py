"""The few English phrases that tell what a text is for. Only its ends are looked at."""

import re
from typing import Literal

Errand = Literal["title", "judgement", "summary"]

_END_LENGTH = 240
_PAST = r"(?:conversation|chat|dialogue|discussion|session|transcript|history|messages|exchange)"
_ERRANDS: dict[Errand, re.Pattern[str]] = {
    "title": re.compile(
        r"\b(?:writ|generat|giv|creat|suggest|mak|produc|provid)\w* (?:[\w,-]+ ){0,7}titles?\b"
        rf"|\btitles? (?:generator|for th|of th\w+ {_PAST}|th(?:is|e) )|\bname th\w+ {_PAST}"
        r"|\b(?:short|brief|concise|word) titles?\b|^\W*title\W*$"
    ),
    "summary": re.compile(
        rf"\b(?:summari[sz]e|condense|compress|compact)s? (?:[\w'-]+ ){{0,4}}{_PAST}"
        r"|\b(?:write|create|give|provide|produce|generate) (?:[\w,-]+ ){0,4}summary"
        rf" (?:[\w'-]+ ){{0,4}}(?:{_PAST}|above|so far)|\bsummari[sz]e (?:[\w'-]+ ){{0,4}}so far"
    ),
    "judgement": re.compile(
        r"\byou are (?:[\w,-]+ ){1,4}(?:judge|grader|evaluator)\b"
        r"|\b(?:judge|grade|rate|score|evaluate)s? (?:[\w'-]+ ){0,4}"
        rf"(?:{_PAST}|answer|response|reply|trajectory|rollout)"
    ),
}
_ERRAND_WORDS = re.compile("title|name th|summar|condens|comp[ra]|judge|grade|rate|score|evaluat")
_SUMMARY_OF_PAST = re.compile(
    rf"summary of (?:[\w'-]+ ){{0,3}}(?:{_PAST}|earlier|previous|prior|so far)|{_PAST}[ _]summary"
    rf"|summary so far|continued from a previous {_PAST}"
)
_SUMMARY_HEADING = re.compile(r"\W*summary\b")


def errand_of(text: str) -> Errand | None:
    """The chore about another conversation that an instruction asks for, if any."""
    for end in (text[:_END_LENGTH].lower(), text[-_END_LENGTH:].lower()):
        if _ERRAND_WORDS.search(end):
            for errand, wording in _ERRANDS.items():
                if wording.search(end):
                    return errand
    return None


def is_summary(text: str, *, by_heading: bool) -> bool:
    """Whether a text says that it sums up the history. With `by_heading`, "Summary:" is enough."""
    start = text[:120].lower()
    if "summary" not in start and "previous" not in start:
        return False
    if by_heading and _SUMMARY_HEADING.match(start):
        return True
    return bool(_SUMMARY_OF_PAST.search(start)) and not _ERRANDS["summary"].search(start)
