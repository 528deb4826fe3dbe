"""One snapshot of a meter, holding all that any view of it shows."""

from bisect import bisect_right
from typing import Annotated

import msgspec
from msgspec.structs import asdict

from ..analysis.parts import KINDS
from ..core.history import History
from ..core.meter import Meter
from .agents import MOST_AGENTS
from .bands import Profile, profile_of
from .bill_history import BillHistory
from .cell_scope import CellScope, present_standing
from .details import Details, details_of
from .figures import Charge, NamedRow, Setup
from .limits import LimitRow, limit_rows
from .notebook import name_in_notebook
from .notices import advice_for
from .series import TurnSoFar
from .timeline import RECENT_ROWS, SortKey, Stretch, Timeline, gauge_row
from .what_if import WhatIf, what_if
from .words import Words

_TIMELINES_KEPT = 4
# What a cell's frame holds beyond the cell's own requests. Every cell stores one.
_EARLIER_COLUMNS = 16
_EARLIER_AGENTS = 4
_Position = Annotated[int, msgspec.Meta(ge=0)]


class FrameMoment(msgspec.Struct):
    """The gauge, the bills and what unfolds under them, at one time."""

    row: NamedRow
    setup: Setup
    details: Details | None = None


class Frame(msgspec.Struct, kw_only=True):
    """All that a view shows.

    Attributes:
        is_brief: It is shown as one line that unfolds.
        conversation: The key of the main conversation, which has `count` requests.
        then: Earlier moments: the chosen request's, or in a report many.
        compaction: The status of a compaction that is under way or has just failed.
        profile: Where the bill went, for a page that cannot ask.
        what_if: The replays, for such a page. `None` says that the run is too long for them.
    """

    name: str | None
    is_compact: bool
    is_brief: bool = False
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
    limits: list[LimitRow] = []
    advice: list[str]
    faults: int
    profile: Profile | msgspec.UnsetType | None = msgspec.UNSET
    what_if: WhatIf | msgspec.UnsetType | None = msgspec.UNSET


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


class ProfileQuestion(msgspec.Struct, tag="profile"):
    """Where the bill went, as of the request with this number, or of now."""

    conversation: str
    request: Annotated[int, msgspec.Meta(ge=1)] | None = None


class WhatIfQuestion(msgspec.Struct, tag="what_if"):
    """The replays of the run up to the request with this number, or up to now."""

    locale: str
    request: Annotated[int, msgspec.Meta(ge=1)] | None = None


Question = StretchQuestion | RankingQuestion | ProfileQuestion | WhatIfQuestion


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
        cell: CellScope | None = None,
        recent: int = RECENT_ROWS,
        buckets: int | None = None,
    ) -> Frame:
        meter = self._meter
        with meter.lock:
            standing = cell.standing() if cell else present_standing(meter)
            main, upto, context, turn, billed = standing
            latest = main.latest(upto) if main else None
            row, setup = gauge_row(
                meter,
                context,
                latest,
                TurnSoFar(turn.total, turn.requests, turn.is_complete),
                billed,
            )
            frame = Frame(
                name=(cell and cell.name) or meter.settings.name,
                is_compact=compact,
                is_brief=cell is not None and not compact and cell.is_brief(standing),
                thresholds=meter.settings.thresholds,
                now=FrameMoment(
                    NamedRow(**asdict(row)),
                    setup,
                    None if compact else Details(billed=Charge.of(billed)),
                ),
                turn=Charge.of(turn),
                cell=Charge.of(cell.bill.read()) if cell else None,
                compaction=_unsettled_compaction(main) if main and upto is None else None,
                limits=limit_rows(meter, words),
                advice=advice_for(meter, words),
                faults=meter.faults.count,
            )
            if main and (measured := main.latest_reading(upto)):
                frame.now.row.at = measured.updated_at
            if main and not compact:
                agents = MOST_AGENTS
                if cell:
                    own = len(cell.request_seqs)
                    agents = min(agents, own + _EARLIER_AGENTS)
                    if own <= (buckets or recent):
                        recent, buckets = own, _EARLIER_COLUMNS
                self._add_history(frame, main, upto, recent, buckets)
                frame.now.details = details_of(meter, main, billed, upto, agents)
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

    def answer(self, question: Question) -> Stretch | Profile | WhatIf | None:
        if isinstance(question, WhatIfQuestion):
            owner = name_in_notebook(self._meter)
            return what_if(self._meter, Words(question.locale), question.request, owner=owner)
        if isinstance(question, ProfileQuestion):
            return profile_of(self._meter, question.conversation, question.request)
        with self._meter.lock:
            timeline = self._timeline(question.conversation)
            stop = min(question.stop, len(timeline.series))
            if isinstance(question, RankingQuestion):
                return timeline.ranked(question.key, stop, descending=question.descending)
            return timeline.stretch(question.start, stop, recent=stop if question.is_whole else 0)

    def _add_history(
        self, frame: Frame, main: History, upto: int | None, recent: int, buckets: int | None
    ) -> None:
        timeline = self._timeline(main.key)
        series, now = timeline.series, frame.now.row
        count = len(series) if upto is None else bisect_right(series.seqs, upto)
        frame.conversation, frame.count = main.key, count
        frame.timeline = timeline.stretch(0, count, recent=recent, buckets=buckets)
        now.drop = series.drop(count) if upto is None else None
        if now.drop:
            now.position = count
        elif count:
            now.position = count - 1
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
