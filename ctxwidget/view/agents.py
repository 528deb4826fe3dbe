"""Subagents and side conversations as a tree, now or as of a request."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from ..analysis.answers import SubagentNode
from ..core.bills import Tally, request_entries
from ..core.history import History
from ..core.meter import Meter
from ..core.roster import Conversation
from .figures import Level, level_of, shown_state, trimmed

MOST_AGENTS = 100


class ConversationRow(msgspec.Struct):
    """One conversation. `returned` is what it handed back, as a share of its peak."""

    name: str
    depth: int
    is_subagent: bool
    is_guessed: bool
    state: str
    model: str | None
    tokens: int | None
    is_bound: bool
    capacity: int | None
    fraction: float | None
    level: Level
    peak: int | None
    billed: int | None
    requests: int
    cost: float | None
    is_partly_priced: bool
    is_complete: bool
    handed_back: int | None
    returned: float | None


def agents_beside(
    meter: Meter, main: History, upto: int | None, most: int
) -> tuple[list[ConversationRow], int]:
    """The latest conversations other than `main`, in tree order, and how many there are in all."""
    histories = meter.ledger.histories
    begun = (each for each in reversed(histories.values()) if _had_begun(each, upto))
    shown = {each.key: each for each in islice(begun, most + 1)}
    count = len(histories) if upto is None else len(shown) + sum(1 for _ in begun)
    for history in list(shown.values()):
        while (parent := history.declaration.parent) is not None and parent not in shown:
            shown[parent] = history = histories[parent]

    children: dict[str | None, list[History]] = {}
    for history in sorted(shown.values(), key=lambda each: each.declaration.seq):
        if history is not main:
            children.setdefault(history.declaration.parent, []).append(history)
    tree = _in_tree_order(children, children.get(main.key, []) + children.get(None, []))
    branches = (SubagentNode(_as_of(meter, history, upto), depth) for history, depth in tree)
    return [_agent(meter, branch) for branch in branches], count - 1


def _had_begun(history: History, upto: int | None) -> bool:
    return upto is None or history.declaration.seq <= upto


def _in_tree_order(
    children: dict[str | None, list[History]], roots: list[History]
) -> Iterator[tuple[History, int]]:
    waiting = [(root, 0) for root in reversed(roots)]
    while waiting:
        history, depth = waiting.pop()
        yield history, depth
        waiting += [(child, depth + 1) for child in reversed(children.get(history.key, []))]


def _as_of(meter: Meter, history: History, upto: int | None) -> Conversation:
    now = meter.conversation(history)
    if upto is None or not history.requests or history.requests[-1] <= upto:
        return now
    seqs = history.requests[: bisect_right(history.requests, upto)]
    requests = [meter.ledger.request(seq) for seq in seqs]
    entries = (entry for each in requests for entry in request_entries(each, meter.prices))
    return replace(
        now,
        context=meter.context(history, upto),
        peak=max((each.reading.total or 0 for each in requests if each.reading), default=None),
        billed=Tally(entries).bill(),
        outcome=None,
        handed_back=None,
    )


def _agent(meter: Meter, branch: SubagentNode) -> ConversationRow:
    conversation = branch.conversation
    context, bill = conversation.context, conversation.billed
    is_subagent = conversation.parent is not None
    return ConversationRow(
        name=conversation.name,
        depth=branch.depth,
        is_subagent=is_subagent,
        is_guessed=conversation.is_guessed,
        state=branch.state
        if is_subagent
        else shown_state(context, meter.ledger.simulation is not None),
        model=context.model,
        tokens=context.tokens,
        is_bound=context.is_upper_bound,
        capacity=context.capacity,
        fraction=trimmed(context.fraction),
        level=level_of(context.fraction, meter.settings.thresholds),
        peak=conversation.peak,
        billed=bill.total,
        requests=bill.requests,
        cost=trimmed(bill.cost),
        is_partly_priced=bool(bill.unpriced),
        is_complete=bill.is_complete,
        handed_back=conversation.handed_back,
        returned=trimmed(branch.returned_share),
    )
