"""One snapshot of a meter, holding all that any view of it shows."""

from typing import Annotated

import msgspec
from msgspec.structs import asdict

from ..analysis.parts import KINDS
from ..core.bills import RunningBill
from ..core.history import History
from ..core.meter import Meter
from .bill_history import BillHistory
from .details import Details, details_of
from .figures import Charge, NamedRow, Setup
from .notices import advice
from .series import TurnSoFar
from .timeline import RECENT_ROWS, SortKey, Stretch, Timeline, gauge_row
from .words import Words

_TIMELINES_KEPT = 4
_Position = Annotated[int, msgspec.Meta(ge=0)]


class FrameMoment(msgspec.Struct):
    """The gauge, the bills and what unfolds under them, at one time."""

    row: NamedRow
    setup: Setup
    details: Details | None = None


class Frame(msgspec.Struct, kw_only=True):
    """All that a view shows.

    Attributes:
        conversation: The key of the main conversation, which has `count` requests.
        then: Earlier moments: the chosen request's, or in a report many.
        compaction: The status of a compaction that is under way or has just failed.
    """

    name: str | None
    is_compact: bool
    thresholds: tuple[float, ...]
    kinds: tuple[str, ...] = KINDS
    conversation: str | None = None
    count: int = 0
    now: FrameMoment
    then: list[FrameMoment] = []
    turn: Charge
    cell: Charge | None = None
    compaction: str | None = None
    timeline: Stretch = msgspec.field(default_factory=Stretch)
    advice: list[str]
    faults: int


class StretchQuestion(msgspec.Struct, tag="stretch"):
    """The positions from `start` to `stop`; `is_whole` asks for a row for every one."""

    conversation: str
    start: _Position
    stop: _Position
    is_whole: bool = False


class RankingQuestion(msgspec.Struct, tag="ranking"):
    conversation: str
    stop: _Position
    key: SortKey
    descending: bool


class FrameBuilder:
    """Composes a meter's frames. All its views share one: `meter.attachment(FrameBuilder)`."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._timelines: dict[str, Timeline] = {}

    def frame(
        self,
        words: Words,
        *,
        compact: bool = False,
        cell: RunningBill | None = None,
        recent: int = RECENT_ROWS,
        buckets: int | None = None,
    ) -> Frame:
        meter = self._meter
        with meter.lock:
            main, turn, billed = meter.ledger.main, meter.turn(), meter.billed()
            latest = main.latest() if main else None
            row, setup = gauge_row(
                meter,
                meter.context(),
                latest,
                TurnSoFar(turn.total, turn.requests, turn.is_complete),
                billed,
            )
            frame = Frame(
                name=meter.settings.name,
                is_compact=compact,
                thresholds=meter.settings.thresholds,
                now=FrameMoment(
                    NamedRow(**asdict(row)),
                    setup,
                    None if compact else Details(billed=Charge.of(billed)),
                ),
                turn=Charge.of(turn),
                cell=Charge.of(cell.read()) if cell else None,
                compaction=_unsettled_compaction(main) if main else None,
                advice=advice(meter.ledger.notices, words),
                faults=meter.faults.count,
            )
            if main and (measured := main.latest_reading()):
                frame.now.row.at = measured.updated_at
            if main and not compact:
                self._add_history(frame, main, recent, buckets)
                frame.now.details = details_of(meter, main, billed, None)
            return frame

    def moment(self, conversation: str | None, number: int | None) -> FrameMoment | None:
        """The view as of the request with this number, if it is one of the conversation's."""
        meter = self._meter
        with meter.lock:
            seqs = meter.ledger.request_seqs
            if conversation is None or number is None or not 1 <= number <= len(seqs):
                return None
            seq, timeline = seqs[number - 1], self._timeline(conversation)
            position = timeline.series.position_of(seq)
            if position is None:
                return None
            row, setup = timeline.row(position)
            billed = meter.attachment(BillHistory).through(seq)
            details = details_of(meter, timeline.series.history, billed, seq)
            return FrameMoment(NamedRow(**asdict(row)), setup, details)

    def answer(self, question: StretchQuestion | RankingQuestion) -> Stretch:
        with self._meter.lock:
            timeline = self._timeline(question.conversation)
            stop = min(question.stop, len(timeline.series))
            if isinstance(question, RankingQuestion):
                return timeline.ranked(question.key, stop, descending=question.descending)
            return timeline.stretch(question.start, stop, recent=stop if question.is_whole else 0)

    def _add_history(self, frame: Frame, main: History, recent: int, buckets: int | None) -> None:
        timeline = self._timeline(main.key)
        series, now = timeline.series, frame.now.row
        frame.conversation, frame.count = main.key, len(series)
        frame.timeline = timeline.stretch(0, len(series), recent=recent, buckets=buckets)
        now.drop = series.drop(len(series))
        if now.drop:
            now.position = len(series)
        elif series:
            now.position = len(series) - 1
            now.drop = series.drop(now.position)

    def _timeline(self, key: str) -> Timeline:
        timeline = self._timelines.pop(key, None)
        timeline = timeline or Timeline(self._meter, self._meter.ledger.histories[key])
        self._timelines[key] = timeline
        if len(self._timelines) > _TIMELINES_KEPT:
            del self._timelines[next(iter(self._timelines))]
        timeline.catch_up()
        return timeline


def _unsettled_compaction(history: History) -> str | None:
    compaction = next(reversed(history.compactions.values()), None)
    if compaction is None or compaction.status == "completed":
        return None
    latest = history.latest()
    is_news = compaction.status == "in_progress" or latest is None or latest.seq < compaction.seq
    return compaction.status if is_news else None
