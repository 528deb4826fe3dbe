"""The tree of subagents."""

from typing import Literal, NamedTuple

from ..core.meter import Meter
from ..core.records import Outcome
from ..core.roster import Conversation


class Subagent(NamedTuple):
    """`depth` is 1 for a child of a conversation that is no subagent."""

    conversation: Conversation
    depth: int

    @property
    def state(self) -> Outcome | Literal["running"]:
        return self.conversation.outcome or "running"

    @property
    def returned_share(self) -> float | None:
        """What it handed back, as a share of the largest context that it built up."""
        handed_back, peak = self.conversation.handed_back, self.conversation.peak
        return handed_back / peak if handed_back is not None and peak else None


def subagent_tree(meter: Meter) -> list[Subagent]:
    """Every subagent, each followed by its own, and siblings in the order in which they began."""
    with meter.lock:
        histories = meter.ledger.histories
        children: dict[str | None, list[str]] = {}
        for key, history in histories.items():
            children.setdefault(history.declaration.parent, []).append(key)
        tree = []
        pending = [(key, 0) for key in reversed(children.get(None, ()))]
        while pending:
            key, depth = pending.pop()
            if depth:
                tree.append(Subagent(meter.conversation(histories[key]), depth))
            pending += [(child, depth + 1) for child in reversed(children.get(key, ()))]
        return tree
