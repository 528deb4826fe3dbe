"""The one door through which events change the ledger."""

from . import compactions, conversations, requests, steps, totals, turns
from . import events as ev
from .channel import Channel
from .history import History
from .ledger import Ledger
from .records import (
    Clearing,
    Compaction,
    ModelChoice,
    StatedParts,
    Threshold,
    Totals,
    TurnMark,
    Window,
)

# A mark's id is kept under the type of its record, so that a saved file remembers it too.
_MARKS: dict[type[ev.Event], type] = {
    ev.TurnStarted: TurnMark,
    ev.TurnEnded: TurnMark,
    ev.TotalsReported: Totals,
    ev.CompactionSeen: Compaction,
    ev.ConversationCleared: Clearing,
    ev.SessionOpened: ev.SessionOpened,
    ev.ItemsAppended: ev.ItemsAppended,
}


def apply(ledger: Ledger, channel: Channel, event: ev.Event) -> None:
    if isinstance(event, ev.RequestUpdated):
        requests.record_request(ledger, _history_of(ledger, channel, event), channel, event)
    elif isinstance(event, ev.StepsTaken):
        steps.record_steps(ledger, _history_of(ledger, channel, event), channel, event.steps)
    elif isinstance(event, ev.InputEnded):
        for seq in channel.current.values():
            requests.end(ledger, ledger.request(seq), event.outcome)
    elif isinstance(event, ev.CapacityStated):
        _record_window(ledger, event)
    elif isinstance(event, ev.ConversationEntered):
        conversations.enter(ledger, channel, event)
    else:
        history = _history_of(ledger, channel, event)
        if not _is_repeat(ledger, event):
            _apply_mark(ledger, history, channel, event)


def _history_of(ledger: Ledger, channel: Channel, event: ev.Event) -> History:
    key = channel.entered or channel.conversation
    root = ledger.histories.get(key) or conversations.declare(ledger, key, key)
    if event.agent is None:
        return root
    introduction = event if isinstance(event, ev.SubagentSeen) else None
    return conversations.subagent(ledger, root, event.agent, introduction)


def _record_window(ledger: Ledger, event: ev.CapacityStated) -> None:
    stated = ledger.windows.get(event.model)
    if event.tokens > 0 and (not stated or stated[-1].tokens != event.tokens):
        ledger.put(Window(ledger.next_seq, event.model, event.tokens))


def _is_repeat(ledger: Ledger, event: ev.Event) -> bool:
    mark_id = getattr(event, "id", None)
    if mark_id is None:
        return False
    key = (_MARKS[type(event)], mark_id)
    if key in ledger.mark_ids:
        return True
    ledger.mark_ids.add(key)
    return False


def _apply_mark(ledger: Ledger, history: History, channel: Channel, event: ev.Event) -> None:
    match event:
        case ev.ItemsAppended():
            channel.items.setdefault(history.key, []).extend(event.items)
        case ev.TurnStarted():
            turns.start_turn(ledger, history, channel, event)
        case ev.TurnEnded():
            turns.end_turn(ledger, history, channel, event)
        case ev.SessionOpened():
            turns.open_session(ledger, history, channel, event)
        case ev.TotalsReported() if event.ends_turn:
            event.new, total = totals.increase_of_session(ledger, event)
            turns.end_turn(ledger, history, channel, ev.TurnEnded(total=total, at=event.at))
            totals.record_totals(ledger, history, channel, event)
        case ev.TotalsReported():
            totals.record_totals(ledger, history, channel, event)
        case ev.CompactionSeen():
            compactions.record_compaction(ledger, history, channel, event)
        case ev.ConversationCleared():
            compactions.record_clearing(ledger, history, channel, event)
        case ev.SubagentSeen():
            conversations.revise_subagent(ledger, history, event)
            if event.outcome is not None:
                requests.end(ledger, history.latest(), "incomplete")
        case ev.ModelStated() if event.model != history.stated_model:
            if history.models and history.threshold is not None:
                # A threshold belongs to the model for which it was stated.
                ledger.put(Threshold(ledger.next_seq, history.key, None))
            ledger.put(ModelChoice(ledger.next_seq, history.key, event.model))
        case ev.ThresholdStated() if event.tokens != history.threshold:
            ledger.put(Threshold(ledger.next_seq, history.key, event.tokens))
        case ev.PartsStated():
            ledger.put(StatedParts(ledger.next_seq, history.key, tuple(event.parts)))
