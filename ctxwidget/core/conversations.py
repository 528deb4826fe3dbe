"""Declaring conversations, and choosing the main one."""

from msgspec.structs import replace

from .channel import DEFAULT_CONVERSATION, Channel
from .events import ConversationEntered, SubagentSeen
from .history import History
from .ledger import Ledger
from .records import Declaration, MainChoice

_UNNAMED_SUBAGENT = "subagent"


def declare(ledger: Ledger, key: str, name: str, parent: str | None = None) -> History:
    """The conversation `key`, begun if it is new. The first that is no subagent is the main one."""
    if history := ledger.histories.get(key):
        return history
    ledger.put(Declaration(ledger.next_seq, key, unique_name(ledger, name), parent))
    if parent is None and (ledger.main_choice is None or key == DEFAULT_CONVERSATION):
        choose_main(ledger, key)
    return ledger.histories[key]


def enter(ledger: Ledger, channel: Channel, event: ConversationEntered) -> None:
    """Follow an input that names its conversations, unless the user has labelled it."""
    if channel.conversation != DEFAULT_CONVERSATION:
        return
    channel.entered = event.name
    if event.is_main:
        key = event.name or DEFAULT_CONVERSATION
        choose_main(ledger, declare(ledger, key, key).key)


def subagent(ledger: Ledger, root: History, key: str, event: SubagentSeen | None = None) -> History:
    """The subagent `key` under `root`, begun if it is new."""
    if history := ledger.histories.get(key):
        return history
    name = event.name if event and event.name else _UNNAMED_SUBAGENT
    parent = event.parent if event and event.parent in ledger.histories else root.key
    return declare(ledger, key, name, parent)


def revise_subagent(ledger: Ledger, history: History, event: SubagentSeen) -> None:
    known = history.declaration
    revised = replace(
        known,
        outcome=event.outcome or known.outcome,
        handed_back=known.handed_back if event.handed_back is None else event.handed_back,
    )
    if revised != known:
        ledger.put(revised)


def choose_main(ledger: Ledger, key: str, *, by_user: bool = False) -> None:
    choice = ledger.main_choice
    if by_user or choice is None or (not choice.by_user and choice.conversation != key):
        ledger.put(MainChoice(ledger.next_seq, key, by_user))


def unique_name(ledger: Ledger, name: str) -> str:
    """`name`, or the first free one of "name 2", "name 3"…, found in logarithmic time."""
    if name not in ledger.names:
        return name
    taken, free = 1, 2
    while f"{name} {free}" in ledger.names:
        taken, free = free, free * 2
    while free - taken > 1:
        middle = (taken + free) // 2
        taken, free = (middle, free) if f"{name} {middle}" in ledger.names else (taken, middle)
    return f"{name} {free}"
