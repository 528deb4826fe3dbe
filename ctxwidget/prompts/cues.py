"""The few English phrases that tell what a text is for. Only its ends are looked at."""

import re
from typing import Literal

# What a call asks for that makes it a chore about another conversation.
SideCallKind = Literal["title", "judgement", "summary"]

# An instruction stands before or after the text that it is about.
_END_LENGTH = 240
_PAST = r"(?:conversation|chat|dialogue|discussion|session|transcript|history|messages|exchange)"
_SIDE_CALLS: dict[SideCallKind, re.Pattern[str]] = {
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
# A quick test that rules out most texts.
_SIDE_CALL_WORDS = re.compile(
    "title|name th|summar|condens|comp[ra]|judge|grade|rate|score|evaluat"
)
_SUMMARY_OF_PAST = re.compile(
    rf"summary of (?:[\w'-]+ ){{0,3}}(?:{_PAST}|earlier|previous|prior|so far)|{_PAST}[ _]summary"
    rf"|summary so far|continued from a previous {_PAST}"
)
_SUMMARY_HEADING = re.compile(r"\W*summary\b")
# How agents that call tools in prose, such as ReAct's and smolagents', hand back a result.
_RESULT_HEADING = re.compile(
    r"\s*(?:(?:observations?|call id|(?:tool|function)[ _](?:result|output|response)s?) ?\d*:"
    r"|<(?:observation|output|returncode|(?:tool|function)_(?:result|output|response)s?)\b)",
    re.IGNORECASE,
)
_NAMED_CALL = re.compile(
    r"""(?:^Action ?\d*: *|<function=|<invoke name="|["'](?:name|action|tool)["']: *["'])"""
    r"""([A-Za-z_][\w.-]{0,63})(?=["'>(\[]| *$)""",
    re.MULTILINE,
)
_UNNAMED_CALL = re.compile(r"```|<code>|<tool_call>|^Action ?\d*:", re.MULTILINE)


def side_call_of(text: str) -> SideCallKind | None:
    """The chore about another conversation that an instruction asks for, if any."""
    for end in (text[:_END_LENGTH].lower(), text[-_END_LENGTH:].lower()):
        if _SIDE_CALL_WORDS.search(end):
            for kind, wording in _SIDE_CALLS.items():
                if wording.search(end):
                    return kind
    return None


def tool_answered(text: str, reply: str) -> str | None:
    """If a user's text is the result of a call written in `reply`, the tool's name or else ""."""
    if not _RESULT_HEADING.match(text):
        return None
    # smolagents lists the calls after the code that makes them.
    if call := _NAMED_CALL.search(reply.rpartition("Calling tools:")[2]):
        return call[1]
    return "" if _UNNAMED_CALL.search(reply) else None


def is_summary(text: str, *, by_heading: bool) -> bool:
    """Whether a text says that it sums up the history. With `by_heading`, "Summary:" is enough."""
    start = text[:120].lower()
    if "summary" not in start and "previous" not in start:
        return False
    if by_heading and _SUMMARY_HEADING.match(start):
        return True
    return bool(_SUMMARY_OF_PAST.search(start)) and not _SIDE_CALLS["summary"].search(start)
