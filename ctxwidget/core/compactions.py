"""The life of a compaction."""

from msgspec.structs import replace

from . import requests
from .channel import Channel
from .events import CompactionSeen, ConversationCleared
from .history import History
from .ledger import Ledger
from .records import Clearing, Compaction, TurnMark


def unfinished_compaction(history: History) -> Compaction | None:
    latest = next(reversed(history.compactions.values()), None)
    return latest if latest and latest.status == "in_progress" else None


def record_compaction(
    ledger: Ledger, history: History, channel: Channel, event: CompactionSeen
) -> None:
    boundary = 0
    if event.status == "completed":
        boundary = _cut_history(ledger, history, channel, is_inline=event.is_inline)
    begun = unfinished_compaction(history)
    ledger.put(
        Compaction(
            begun.seq if begun else ledger.next_seq,
            history.key,
            event.status,
            trigger=event.trigger or (begun.trigger if begun else None),
            pre_tokens=begun.pre_tokens if begun and event.pre_tokens is None else event.pre_tokens,
            post_tokens=event.post_tokens,
            inferred=event.inferred,
            at=channel.time_of(event.at),
            boundary=boundary,
            id=event.id,
        )
    )


def record_clearing(
    ledger: Ledger, history: History, channel: Channel, event: ConversationCleared
) -> None:
    _cut_history(ledger, history, channel, is_inline=False)
    ledger.put(Clearing(ledger.next_seq, history.key, channel.time_of(event.at), event.id))
    latest = history.latest()
    if history.has_turn_marks and history.turn_end is None and latest:
        ledger.put(TurnMark(ledger.next_seq, history.key, history.turn, is_end=True))


def _cut_history(ledger: Ledger, history: History, channel: Channel, *, is_inline: bool) -> int:
    """Part what came before from what follows, and give the first seq of what follows."""
    channel.items.pop(history.key, None)
    request = requests.current(ledger, history, channel)
    if request is not None and is_inline:
        if request.source != "iterations" and request.status == "in_flight":
            # Its counts so far describe the history that was just replaced.
            ledger.put(replace(request, reading=None, source=None))
        return request.seq
    if request is not None and requests.is_only_announced(request):
        requests.void(ledger, channel, request)
    return ledger.next_seq
