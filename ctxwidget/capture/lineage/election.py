"""Which conversation the main gauge shows: the cell's own agent."""

import re

from ...core.conversations import choose_main
from ...core.ledger import Ledger
from ...formats.outlines import digests
from .line import Line
from .prompt import Dialogue

_SIDE_LABEL = re.compile(r"title|judge|grader|summar|\bside\b", re.IGNORECASE)


def elect(ledger: Ledger, line: Line, incumbent: Line | None, start: int) -> None:
    """`line` has sent a request in the cell that began at the seq `start`. It may take the gauge.

    `incumbent` is the main conversation's line, if it has one; a harness's has none.
    """
    main = ledger.main
    if main is line.history or line.history.declaration.parent is not None:
        return
    latest = main.latest() if main else None
    if latest is None or latest.seq < start:
        takes_over = not _is_side(line) or (incumbent is not None and _is_side(incumbent))
    else:
        takes_over = incumbent is not None and _outranks(line, incumbent)
    if takes_over:
        choose_main(ledger, line.history.key)


def _outranks(line: Line, incumbent: Line) -> bool:
    if _is_side(line) != _is_side(incumbent):
        return _is_side(incumbent)
    if line.is_labelled and incumbent.is_labelled:
        return False
    if not line.is_labelled and _is_rerun(line, incumbent):
        return True
    if _agency(line) != _agency(incumbent):
        return _agency(line) > _agency(incumbent)
    if line.steps > 1:
        # One agent after another: the gauge moves on once the first has finished.
        return not incumbent.is_busy and incumbent.seq < line.history.declaration.seq
    if incumbent.steps > 1 or line.is_labelled or _is_alike_call(line, incumbent):
        return False
    return _weight(line, incumbent) > _weight(incumbent, line)


def _is_side(line: Line) -> bool:
    return bool(line.errand or (line.is_labelled and _SIDE_LABEL.search(line.history.key)))


def _agency(line: Line) -> int:
    return line.has_free_tools + (line.steps > 1)


def _is_rerun(line: Line, incumbent: Line) -> bool:
    if line.steps > 1 or incumbent.is_in_flight:
        return False
    if incumbent.is_waiting:
        is_restart = line.opening == incumbent.opening and line.worker is incumbent.worker
        return is_restart and _is_alike_call(line, incumbent)
    return _is_alike_call(line, incumbent)


def _is_alike_call(line: Line, other: Line) -> bool:
    """Whether the same code seems to have sent both."""
    mine, theirs = line.preamble, other.preamble
    is_marked = bool(mine.tools or mine.system) or line.opening == other.opening
    is_set_alike = (mine.model, line.output_limit) == (theirs.model, other.output_limit)
    return is_marked and is_set_alike and mine.is_same_agent(theirs)


def _weight(line: Line, other: Line) -> tuple[float, ...]:
    """Of two single calls, the side call quotes the other, is allowed less, or is the smaller."""
    has_limits = line.output_limit and other.output_limit
    allowed = (line.output_limit or 0) if has_limits else line.output_limit is None
    return (not _quotes(line, other), allowed, sum(line.items.sizes))


def _quotes(line: Line, other: Line) -> bool:
    mine, theirs = Dialogue(line.items), Dialogue(other.items)
    if not (mine and theirs) or mine.size <= min(theirs.sizes[-1:]):
        return False
    said = [theirs.digests[-1], *(item.digest for item in other.reply.items)]
    return theirs.digests[-1] in mine.known or any(
        digests.end_alike(mine.digests[-1], digest) for digest in said
    )
