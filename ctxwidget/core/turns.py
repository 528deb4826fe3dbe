"""Where turns begin and end, and what a turn's result may say about context."""

from msgspec.structs import replace

from . import requests
from .channel import Channel
from .compactions import unfinished_compaction
from .events import RequestUpdated, SessionOpened, TurnEnded, TurnStarted
from .history import History
from .ledger import Ledger
from .records import Request, Source, TurnMark
from .usage import Usage


def start_turn(ledger: Ledger, history: History, channel: Channel, event: TurnStarted) -> None:
    requests.end(ledger, requests.current(ledger, history, channel), "incomplete")
    is_unused = history.has_turn_marks and not history.turn_end and not _latest_of_turn(history)
    turn = history.turn + (not is_unused)
    ledger.put(TurnMark(ledger.next_seq, history.key, turn, id=event.id))


def open_session(ledger: Ledger, history: History, channel: Channel, event: SessionOpened) -> None:
    requests.end(ledger, requests.current(ledger, history, channel), "incomplete")
    if history.turn_end is None and _latest_of_turn(history):
        ledger.put(TurnMark(ledger.next_seq, history.key, history.turn, is_end=True))
    channel.opened_at = ledger.next_seq


def end_turn(ledger: Ledger, history: History, channel: Channel, event: TurnEnded) -> None:
    if compaction := unfinished_compaction(history):
        ledger.put(replace(compaction, status="failed"))
    latest = _latest_of_turn(history)
    reading = history.latest_reading()
    has_reading = latest is not None and reading is not None and reading.turn == history.turn
    if event.outcome != "completed":
        _end_badly(ledger, history, channel, latest, event)
    elif event.last_pass is not None:
        _adopt(ledger, history, channel, event, event.last_pass, "iterations")
    elif not has_reading and event.total is not None and event.total.prompt:
        _adopt(ledger, history, channel, event, event.total, "turn_total")
    elif latest is None:
        _stand_in(ledger, history, channel, event)
    requests.end(ledger, requests.current(ledger, history, channel), "incomplete")
    ledger.put(TurnMark(ledger.next_seq, history.key, history.turn, True, event.total, event.id))


def _latest_of_turn(history: History) -> Request | None:
    """The latest request of a turn that has not ended."""
    latest = history.latest()
    return latest if latest and latest.turn == history.turn and not history.turn_end else None


def _end_badly(
    ledger: Ledger, history: History, channel: Channel, latest: Request | None, event: TurnEnded
) -> None:
    if latest is None:
        _stand_in(ledger, history, channel, event)
    elif latest.status != "completed" or event.outcome == "cancelled":
        ledger.put(replace(latest, status=event.outcome))
    else:
        _stand_in(ledger, history, channel, event)


def _adopt(
    ledger: Ledger,
    history: History,
    channel: Channel,
    event: TurnEnded,
    reading: Usage,
    source: Source,
) -> None:
    request = _latest_of_turn(history) or _stand_in(ledger, history, channel, event)
    is_same_pass = source == "iterations" and request.usage.prompt == reading.prompt
    usage = reading if is_same_pass else request.usage
    ledger.put(replace(request, status="completed", usage=usage, reading=reading, source=source))


def _stand_in(ledger: Ledger, history: History, channel: Channel, event: TurnEnded) -> Request:
    """A record for a request that only the turn's result tells of."""
    blank = requests.begin(ledger, history, channel, RequestUpdated(is_unbilled=True, at=event.at))
    request = replace(blank, status=event.outcome, model=history.stated_model)
    ledger.put(request)
    return request
