from prompts import Talk, rows

from ctxwidget.core.events import SubagentSeen
from ctxwidget.core.usage import Usage


def test_the_tree_gives_each_ones_state_peak_bill_and_return():
    talk = Talk(capacity=100_000)
    talk.send(None, 1000)
    talk.tell(
        SubagentSeen(agent="a", name="search"),
        SubagentSeen(agent="b", name="review"),
        SubagentSeen(agent="c", name="grep", parent="a"),
    )
    talk.send(None, Usage(39_000, output=1000), agent="a")
    talk.send(None, Usage(9000, output=1000), agent="a")
    talk.tell(
        SubagentSeen(agent="a", outcome="completed", handed_back=400),
        SubagentSeen(agent="c", outcome="failed"),
    )
    table = talk.monitor.subagents()
    assert rows(table, "name", "parent", "depth", "state") == [
        ("search", "main", 1, "completed"),
        ("grep", "search", 2, "failed"),
        ("review", "main", 1, "running"),
    ]
    figures = rows(table, "context", "fraction", "peak", "billed", "cost", "returned_share")
    assert figures[0] == (10_000, 0.1, 40_000, 50_000, 0.112, 0.01)
    assert figures[2] == (None,) * 6


def test_a_deep_chain_needs_no_recursion():
    talk = Talk()
    talk.tell(*(SubagentSeen(agent=f"{n}", parent=f"{n - 1}") for n in range(1500)))
    assert list(talk.monitor.subagents().depth) == list(range(1, 1501))
