"""What the monitor knows that it missed or doubts.

A notice has one of two origins. An `Incident` records something that left no request behind, such
as a call in an unknown format. The others are read off the requests themselves, so they go away
when late usage or a harness's totals arrive. `view/locales` has each one's cause and remedy.
"""

from typing import Literal, NamedTuple, get_args

from .records import Incident, Record, Request

# Tokens may have been processed and not counted.
GapKind = Literal[
    "no_usage", "unread_call", "unwatched_call", "unread_event", "unread_line", "hook", "fault",
    "broken_report", "empty_log", "unknown_row", "guessed_fork", "no_result", "abandoned_attempt",
    "missing_file", "unlogged_requests", "uncounted_generation",
]  # fmt: skip
# The bill stands, and something else is in doubt.
DoubtKind = Literal[
    "joined_late", "journal_taken", "journal_unwritten", "small_count", "unknown_event",
    "unread_request", "other_secret", "unread_context", "outgrown", "not_replayed",
    "unlisted_requests", "limit_reached",
]  # fmt: skip
NoticeKind = Literal[GapKind, DoubtKind]

GAP_KINDS: tuple[str, ...] = get_args(GapKind)
NOTICE_KINDS: tuple[str, ...] = get_args(NoticeKind)
_DOUBT_KINDS = frozenset(get_args(DoubtKind))
# A mock's made-up count for a short prompt misleads nobody.
_LEAST_SHORTFALL = 1000


class Subject(NamedTuple):
    """What one notice is about. `cause` picks its wording, where a kind has several."""

    kind: str
    about: str
    cause: str

    @property
    def is_gap(self) -> bool:
        """A kind that this release does not know is taken for a gap."""
        return self.kind not in _DOUBT_KINDS


BROKEN_REPORT = Subject("broken_report", "", "broken_report")


def subject_of(record: Record) -> Subject | None:
    """The notice that a record counts towards, if any."""
    if type(record) is Incident and record.count:
        return Subject(record.kind, record.about, record.kind)
    if type(record) is Request and _lacks_usage(record):
        cause = record.hint or ("no_usage" if record.status == "completed" else record.status)
        return Subject("no_usage", record.format, cause)
    if type(record) is Request and has_small_count(record):
        return Subject(
            "small_count", record.format, "cut_prompt" if record.venue == "local" else "small_count"
        )
    return None


def is_gap(record: Record) -> bool:
    subject = subject_of(record)
    return subject is not None and subject.is_gap


def has_small_count(request: Request) -> bool:
    """Whether the prompt's count is far too small for the body that was sent."""
    if request.least_prompt < _LEAST_SHORTFALL or request.status != "completed":
        return False
    prompt = request.reading.prompt if request.reading else None
    if prompt is None or request.hint == "context_edited":
        return False
    # Ollama cuts as a matter of course, to half of its window or more, so less is a sign there.
    share = 0.8 if request.venue == "local" else 0.5
    return prompt < min(request.least_prompt * share, request.least_prompt - _LEAST_SHORTFALL)


def is_withdrawn(record: Record) -> bool:
    """Whether it said that a report broke off, and the report went on after all."""
    return type(record) is Incident and not record.count and record.kind == BROKEN_REPORT.kind


def _lacks_usage(request: Request) -> bool:
    if request.status == "in_flight" or request.is_reported:
        return False
    if request.kind not in ("request", "summary", "aside"):
        return False
    # Its own counts are whole, and those of other passes were not handed over.
    if request.hint in ("passes_lost", "automatic_calls"):
        return True
    if request.has_final_usage:
        return False
    usage = request.usage
    # No answer comes from an empty prompt: LangChain gives 0 where it lost the count.
    has_prompt = usage.prompt is not None and (usage.prompt > 0 or not usage.output)
    return request.status != "completed" or not has_prompt or usage.output is None
