"""One snapshot of a collection, holding all that the page shows."""

from collections.abc import Sequence
from typing import Self

import msgspec

from ...core.bills import Bill
from ...core.encoding import printable, to_json
from ...core.meter import Meter
from ...core.records import UPPER_BOUNDS
from ...view.frame import Frame
from ...view.notices import advice
from ...view.suggestions import Listing
from ...view.words import Words
from ..finding import describe_failure
from ..members import Member, NamedRun, RunSummary, context_of, main_requests
from ..run_set import RunSet
from ..tables import parameter_names
from ..text import assumed, awaited
from .groups import TASK, Grouping, folder_of, groupings, key_problem, value_of
from .parameters import ParameterColumn, column_of

# The curves share these, so that a sweep of a thousand runs still makes a frame that can be sent.
_POINTS_IN_ALL = 24_000
# Fewer would lose a curve's shape, and more would be finer than the chart's pixels.
_FEWEST_POINTS, _MOST_POINTS = 16, 512


class Curve(msgspec.Struct):
    """
    Attributes:
        x: The main conversation's requests, as `to_frame()` numbers them.
        y: Their contexts. `None` was not measured.
        bounds: Those of `x` whose context is an upper bound.
    """

    x: list[int]
    y: list[int | None]
    bounds: list[int]


def points_for(runs: int) -> int:
    """A power of two, so that one more run seldom changes it."""
    share = max(_POINTS_IN_ALL // max(runs, 1), _FEWEST_POINTS)
    return min(1 << (share.bit_length() - 1), _MOST_POINTS)


def curve_of(meter: Meter, points: int) -> Curve:
    requests = main_requests(meter)
    if requests and requests[-1].status == "in_flight" and not requests[-1].reading:
        requests.pop()
    tokens = [context_of(each) if each.reading else None for each in requests]
    kept = thinned(tokens, points)
    with meter.lock:
        numbers = {at: meter.ledger.number_of(requests[at].seq) for at in kept}
    bounds = [numbers[at] for at in kept if requests[at].source in UPPER_BOUNDS]
    return Curve([*numbers.values()], [tokens[at] for at in kept], bounds)


def thinned(tokens: list[int | None], points: int) -> list[int]:
    """The places to keep: both ends, and each stretch's highest, lowest and first unknown.

    So peaks, drops and breaks survive.
    """
    count, stretches = len(tokens), points // 2
    kept = set(range(count)) if count <= points else {0, count - 1}
    for stretch in range(stretches if count > points else 0):
        start, stop = stretch * count // stretches, (stretch + 1) * count // stretches
        known = [
            (each, at) for at, each in enumerate(tokens[start:stop], start) if each is not None
        ]
        kept.update((min(known)[1], max(known)[1]) if known else ())
        if len(known) < stop - start:
            kept.add(tokens.index(None, start, stop))
    return sorted(kept)


# A folder of unreadable files must not push the charts off the page.
_ERRORS_SHOWN = 8


class _RunRow(msgspec.Struct):
    name: str
    folder: str | None
    task: str | None
    score: float | None
    figures: RunSummary
    unpriced: tuple[str, ...]
    curve: Curve
    advice: list[str]


class OverallBill(msgspec.Struct):
    billed: int | None
    requests: int
    cost: float | None
    unpriced: tuple[str, ...]
    cached: float | None
    is_complete: bool

    @classmethod
    def of(cls, bill: Bill) -> Self:
        return cls(
            bill.total, bill.requests, bill.cost, bill.unpriced, bill.cache_share, bill.is_complete
        )


class ComparisonFrame(msgspec.Struct, kw_only=True):
    """
    Attributes:
        runs: A `_RunRow` for each run, already encoded.
        errors: Why the first of `error_count` files could not be read.
        details: By name, the full view of the runs that can be opened.
        suggestions: In a report, what would have helped all the runs.
    """

    runs: list[msgspec.Raw]
    parameters: list[ParameterColumn]
    groupings: list[Grouping]
    whole: OverallBill
    overhead: OverallBill | None
    advice: list[str]
    errors: list[str]
    error_count: int
    details: dict[str, Frame] = {}
    suggestions: Listing | None = None


class ComparisonBuilder:
    """Composes frames, encoding again only the runs that changed."""

    def __init__(self, runs: RunSet, words: Words) -> None:
        self._runs, self._words = runs, words
        self._rows: dict[Member, tuple[object, msgspec.Raw]] = {}

    def compose(self, entries: Sequence[NamedRun], group_by: str | None) -> ComparisonFrame:
        bill, points = self._runs.billed(), points_for(len(entries))
        overhead, errors = self._runs.overhead(), list(self._runs.errors.items())
        self._rows = {each.run: self._rows[each.run] for each in entries if each.run in self._rows}
        return ComparisonFrame(
            runs=[self._row(entry, points) for entry in entries],
            parameters=[column_of(entries, name) for name in parameter_names(entries)],
            groupings=groupings(entries, group_by),
            whole=OverallBill.of(bill),
            overhead=OverallBill.of(overhead) if overhead.requests or overhead.total else None,
            advice=awaited(self._runs, self._words)
            + assumed(entries, self._words)
            + key_problem(entries, group_by, self._words)
            + advice(self._runs.notices(), self._words),
            errors=[printable(describe_failure(*each)) for each in errors[:_ERRORS_SHOWN]],
            error_count=len(errors),
        )

    def _row(self, entry: NamedRun, points: int) -> msgspec.Raw:
        notices = entry.run.notices()
        version = entry, points, notices
        known, row = self._rows.get(entry.run, (None, msgspec.Raw()))
        if known != version:
            curve = curve_of(entry.run.meter, points)
            sentences = advice(notices, self._words)
            unpriced = entry.run.own.agent_billed().unpriced
            task = value_of(entry, TASK)
            shown = _RunRow(
                entry.name,
                folder_of(entry),
                None if task is None else str(task),
                entry.score,
                entry.summary,
                unpriced,
                curve,
                sentences,
            )
            row = msgspec.Raw(to_json(shown))
            self._rows[entry.run] = version, row
        return row
