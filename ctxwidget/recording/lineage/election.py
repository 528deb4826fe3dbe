"""Which conversation the main gauge shows: the cell's own agent."""

import re

from ...core.ledger import Ledger
from ...prompts import digests
from ...prompts.dialogue import Dialogue
from .heads import Head

_SIDE_LABEL = re.compile(r"title|judge|grader|summar|\bside\b", re.IGNORECASE)


def takes_gauge(ledger: Ledger, head: Head, incumbent: Head | None, start: int) -> bool:
    """`head` was just sent, in the cell that began at the seq `start`.

    `incumbent` is the main conversation's head, if it has one; a harness's has none.
    """
    main = ledger.main
    declared = head.history.declaration
    if main is head.history or declared.parent is not None or declared.is_overhead:
        return False
    latest = main.latest() if main else None
    if latest is None or latest.seq < start:
        return not _is_side(head) or (incumbent is not None and _is_side(incumbent))
    return incumbent is not None and (_relieves(head, incumbent) or _outranks(head, incumbent))


def _relieves(head: Head, incumbent: Head) -> bool:
    """Whether the incumbent has handed the work on, or turned out to be a subagent."""
    if incumbent.is_adopted_late:
        return True
    is_same_work = head.opening == incumbent.opening or head.sender is incumbent.sender
    is_relay = incumbent.has_handed_off or (head.is_back and not incumbent.is_busy)
    return is_same_work and is_relay and not (_is_side(head) or incumbent.is_labelled)


def _outranks(head: Head, incumbent: Head) -> bool:
    if _is_side(head) != _is_side(incumbent):
        return _is_side(incumbent)
    if head.is_labelled and incumbent.is_labelled:
        return False
    if not head.is_labelled and _is_rerun(head, incumbent):
        return True
    if _agency(head) != _agency(incumbent):
        return _agency(head) > _agency(incumbent)
    if head.steps > 1:
        # One agent after another: the gauge moves on once the first has finished.
        return not incumbent.is_busy and incumbent.seq < head.history.declaration.seq
    if incumbent.steps > 1 or head.is_labelled or _is_alike_call(head, incumbent):
        return False
    return _weight(head, incumbent) > _weight(incumbent, head)


def _is_side(head: Head) -> bool:
    return bool(head.side_call or (head.is_labelled and _SIDE_LABEL.search(head.history.key)))


def _agency(head: Head) -> int:
    return head.has_free_tools + (head.steps > 1)


def _is_rerun(head: Head, incumbent: Head) -> bool:
    if head.steps > 1 or incumbent.is_in_flight:
        return False
    if incumbent.is_waiting:
        is_restart = head.opening == incumbent.opening and head.sender is incumbent.sender
        return is_restart and _is_alike_call(head, incumbent)
    return _is_alike_call(head, incumbent)


def _is_alike_call(head: Head, other: Head) -> bool:
    """Whether the same code seems to have sent both."""
    mine, theirs = head.preamble, other.preamble
    is_marked = bool(mine.tools or mine.system) or head.opening == other.opening
    is_set_alike = (mine.model, head.output_limit) == (theirs.model, other.output_limit)
    return is_marked and is_set_alike and mine.is_same_agent(theirs)


def _weight(head: Head, other: Head) -> tuple[float, ...]:
    """Of two single calls, the side call quotes the other, is allowed less, or is the smaller."""
    has_limits = head.output_limit and other.output_limit
    allowed = (head.output_limit or 0) if has_limits else head.output_limit is None
    return (not _quotes(head, other), allowed, sum(head.items.sizes))


def _quotes(head: Head, other: Head) -> bool:
    mine, theirs = Dialogue(head.items), Dialogue(other.items)
    if not (mine and theirs) or mine.size <= min(theirs.sizes[-1:]):
        return False
    said = [theirs.digests[-1], *(item.digest for item in other.reply.items)]
    return theirs.digests[-1] in mine.known or any(
        digests.end_alike(mine.digests[-1], digest) for digest in said
    )
