"""One conversation's requests as rows, each worked out once and kept until it changes."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from heapq import nlargest, nsmallest
from typing import Literal

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ..analysis.answers import answers_for
from ..analysis.parts import Split
from ..core.bills import Bill, bill_of
from ..core.context import Context
from ..core.encoding import to_json
from ..core.history import History
from ..core.ledger import Change
from ..core.meter import Meter
from ..core.records import Request, StatedParts, Threshold, Window
from .bill_history import BillHistory
from .figures import Setup, TimelineBucket, TimelineRow, level_of, segments_of, trimmed
from .series import Series, TurnSoFar

RECENT_ROWS = 200
_CACHED_ROWS = 4000
_TOOLS = 4
# Where most of a prompt cannot be seen, the largest part that can may be to blame for nothing.
_CULPRIT_FROM = 0.1
# Records that change what earlier requests show.
_REACH_BACK = (Window, Threshold, StatedParts)

SortKey = Literal["number", "size", "growth", "processed", "cost"]


class Stretch(msgspec.Struct):
    """Consecutive requests: the older in `buckets`, the rest in `rows`. `fields` names a row's."""

    buckets: Sequence[Raw] = ()
    rows: Sequence[Raw] = ()
    setups: dict[int, Setup] = {}
    fields: tuple[str, ...] = TimelineRow.__struct_fields__


class Timeline:
    """Hold the meter's lock, and call `catch_up` before reading."""

    def __init__(self, meter: Meter, history: History) -> None:
        self._meter, self._answers = meter, answers_for(meter)
        self._revisions = meter.ledger.cursor()
        self._setups: dict[Setup, int] = {}
        # By (start, stop) for a bucket, and (~position, stop) for a row.
        self._encoded: dict[tuple[int, int], tuple[Raw, Setup]] = {}
        self._basis: object = None
        self.series = Series(meter.ledger, history)

    def catch_up(self) -> None:
        self._revisions.catch_up(self._apply, self._start_over)
        meter = self._meter
        basis = (meter.settings, meter.context(self.series.history).capacity, meter.ledger.main)
        if basis != self._basis:
            self._encoded, self._basis = {}, basis

    def _start_over(self) -> None:
        ledger = self._meter.ledger
        self._encoded, self.series = {}, Series(ledger, ledger.histories[self.series.history.key])

    def _apply(self, changes: list[Change]) -> None:
        series = self.series
        if any(type(record) in _REACH_BACK for _, record in changes):
            self._encoded = {}
        seq = min(record.seq for _, record in changes)
        if resets := series.history.resets:
            # A compaction within a request is recorded after it.
            seq = min(seq, resets[-1][0]) if resets[-1][1] >= seq else seq
        kept = bisect_left(series.seqs, seq)
        series.revise_from(seq)
        self._encoded = {span: each for span, each in self._encoded.items() if span[1] <= kept}

    def stretch(self, start: int, stop: int, *, recent: int, buckets: int | None = None) -> Stretch:
        """The positions from `start` to `stop`, of which at least the last `recent` are rows."""
        # A longer run has longer figures, and so fewer buckets: a frame never grows with it.
        count = buckets or max(420 - 12 * len(self.series).bit_length(), 100)
        split = start if stop - start <= recent + count else stop - recent
        if len(self._encoded) > _CACHED_ROWS:
            self._encoded, self._setups = {}, {}
        spans = self.series.buckets(start, split, count) if split > start else []
        older = [self._encoded.get(span[:2]) or self._bucket(*span) for span in spans]
        return self._assemble(older, range(split, stop))

    def ranked(self, key: SortKey, stop: int, *, descending: bool) -> Stretch:
        """The rows that come first when the positions before `stop` are sorted by `key`."""
        series, prices = self.series, self._meter.prices
        values: dict[SortKey, Callable[[int], float | None]] = {
            "number": float,
            "size": series.size,
            "growth": series.growth,
            "processed": lambda position: series.request(position).usage.total,
            "cost": lambda position: bill_of(series.request(position), prices).cost,
        }
        known = ((value, at) for at in range(stop) if (value := values[key](at)) is not None)
        best = (nlargest if descending else nsmallest)(RECENT_ROWS, known)
        return self._assemble([], sorted(position for _, position in best))

    def row(self, position: int) -> tuple[TimelineRow, Setup]:
        meter, series = self._meter, self.series
        request = series.request(position)
        context = meter.context(series.history, request.seq)
        billed = meter.attachment(BillHistory).through(request.seq)
        row, setup = gauge_row(meter, context, request, series.turn_so_far(position), billed)
        row.setup = self._setups.setdefault(setup, len(self._setups))
        row.position, row.number = position, meter.ledger.number_of(request.seq)
        row.turn = request.turn
        row.at = trimmed(request.started_at, 2)
        row.size, row.growth = series.size(position), series.growth(position)
        row.segments = segments_of(request.reading or request.usage)
        row.processed = request.usage.total
        row.cost = trimmed(bill_of(request, meter.prices).cost)
        [row.stack] = self._answers.stacks([request.seq])
        if miss := self._answers.cache_miss(request.seq):
            row.miss = (miss.cause, miss.tokens, trimmed(miss.cost))
        row.drop = series.drop(position)
        return row, setup

    def _assemble(self, buckets: list[tuple[Raw, Setup]], positions: Iterable[int]) -> Stretch:
        rows = [self._encoded.get((~at, at + 1)) or self._encode_row(at) for at in positions]
        return Stretch(
            [raw for raw, _ in buckets],
            [raw for raw, _ in rows],
            {self._setups[setup]: setup for _, setup in buckets + rows},
        )

    def _encode_row(self, position: int) -> tuple[Raw, Setup]:
        row, setup = self.row(position)
        return self._encoded.setdefault((~position, position + 1), (_raw(row), setup))

    def _bucket(self, start: int, stop: int, peak: int) -> tuple[Raw, Setup]:
        meter, series = self._meter, self.series
        first, last = series.seqs[start], series.seqs[stop - 1]
        row, setup = self.row(peak)
        resets = series.resets(start, stop)
        misses = self._answers.miss_seqs(series.history)
        bucket = TimelineBucket(
            start=start,
            stop=stop,
            first=meter.ledger.number_of(first),
            last=meter.ledger.number_of(last),
            started_at=trimmed(series.request(start).started_at, 2),
            resets=len(resets),
            falls=_count(series.falls, start, stop - 1),
            misses=_count(misses, first, last),
            drop=series.reset_drop(resets[-1]) if resets else series.latest_fall(start, stop),
            peak=row,
        )
        return self._encoded.setdefault((start, stop), (_raw(bucket), setup))


def gauge_row(
    meter: Meter,
    context: Context,
    request: Request | None,
    turn: TurnSoFar,
    billed: Bill,
) -> tuple[TimelineRow, Setup]:
    """What the gauge and the bills show, with `request` as the latest."""
    level = level_of(context.fraction, meter.settings.thresholds)
    row = TimelineRow(
        setup=0,
        size=context.tokens,
        tokens=context.tokens,
        last_known=context.last_known if context.tokens is None else None,
        fraction=context.fraction and _not_rounded_across(context.fraction),
        segments=segments_of(context.usage),
        turn_tokens=turn.tokens,
        turn_requests=turn.requests,
        billed_tokens=billed.total,
        billed_requests=billed.requests,
        billed_cost=trimmed(billed.cost),
        cached=billed.cache_share and _not_rounded_across(billed.cache_share),
    )
    setup = Setup.of(
        context,
        level,
        request,
        billed,
        is_turn_complete=turn.is_complete,
        is_simulated=meter.ledger.simulation is not None,
    )
    split = _split_behind(meter, context, request)
    if split and (culprit := split.culprit):
        if (share := split.share(culprit)) >= _CULPRIT_FROM:
            row.culprit = (culprit.kind, culprit.tool, _not_rounded_across(share))
        largest = sorted([(each.tool, each.tokens) for each in split.parts if each.tool][:_TOOLS])
        row.by_tool = tuple(tokens for _, tokens in largest)
        setup = replace(setup, tools=tuple(tool for tool, _ in largest))
    return row, setup


def _split_behind(meter: Meter, context: Context, request: Request | None) -> Split | None:
    if request is None or context.tokens is None:
        return None
    measured = meter.ledger.histories[request.conversation].latest_reading(request.seq)
    return answers_for(meter).split(measured.seq) if measured else None


def _not_rounded_across(fraction: float) -> float:
    """Four digits, cut rather than rounded, so that it gives the same percentage."""
    return int(fraction * 10_000) / 10_000 or fraction


def _count(ordered: Sequence[int], first: int, last: int) -> int:
    return bisect_right(ordered, last) - bisect_left(ordered, first)


def _raw(value: object) -> Raw:
    return Raw(to_json(value))
