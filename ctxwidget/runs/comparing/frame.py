"""One snapshot of a collection, holding all that the page shows."""

from collections.abc import Mapping, Sequence

import msgspec

from ...core.encoding import printable, to_json
from ...core.meter import Meter
from ...core.settings import Parameter
from ...view.frame import Frame
from ...view.notices import advice
from ...view.words import Words
from ..finding import describe_failure
from ..members import Member, NamedRun, RunSummary, context_of, main_requests
from ..run_set import RunSet
from ..tables import parameter_names
from .groups import Grouping, groupings

# The curves share these, so that a sweep of a thousand runs still makes a frame that can be sent.
_POINTS_IN_ALL = 24_000
# Fewer would lose a curve's shape, and more would be finer than the chart's pixels.
_FEWEST_POINTS, _MOST_POINTS = 16, 512


class Curve(msgspec.Struct):
    """`x` counts the main conversation's requests from 1. A `y` of `None` was not measured."""

    x: list[int]
    y: list[int | None]


def points_for(runs: int) -> int:
    """A power of two, so that one more run seldom changes it."""
    share = max(_POINTS_IN_ALL // max(runs, 1), _FEWEST_POINTS)
    return min(1 << (share.bit_length() - 1), _MOST_POINTS)


def curve_of(meter: Meter, points: int) -> Curve:
    requests = main_requests(meter)
    if requests and requests[-1].status == "in_flight" and not requests[-1].reading:
        requests.pop()
    return reduced([context_of(each) if each.reading else None for each in requests], points)


def reduced(tokens: list[int | None], points: int) -> Curve:
    """Keep both ends, and each stretch's highest and lowest, so that peaks and drops survive."""
    count, stretches = len(tokens), points // 2
    kept = set(range(count)) if count <= points else {0, count - 1}
    for stretch in range(stretches if count > points else 0):
        start, stop = stretch * count // stretches, (stretch + 1) * count // stretches
        known = [
            (each, at) for at, each in enumerate(tokens[start:stop], start) if each is not None
        ]
        kept.update((min(known)[1], max(known)[1]) if known else (start,))
    positions = sorted(kept)
    return Curve([at + 1 for at in positions], [tokens[at] for at in positions])


# A folder of unreadable files must not push the charts off the page.
_ERRORS_SHOWN = 8


class _RunRow(msgspec.Struct):
    name: str
    params: Mapping[str, Parameter]
    figures: RunSummary
    curve: Curve
    advice: list[str]


class OverallBill(msgspec.Struct):
    billed: int | None
    requests: int
    cost: float | None
    unpriced: tuple[str, ...]
    cached: float | None
    is_complete: bool


class ComparisonFrame(msgspec.Struct, kw_only=True):
    """
    Attributes:
        runs: A `_RunRow` for each run, already encoded.
        errors: Why the first of `error_count` files could not be read.
        details: By name, the full view of the runs that can be opened.
    """

    runs: list[msgspec.Raw]
    parameters: list[str]
    groupings: list[Grouping]
    whole: OverallBill
    advice: list[str]
    errors: list[str]
    error_count: int
    details: dict[str, Frame | msgspec.Raw] = {}


class ComparisonBuilder:
    """Composes frames, encoding again only the runs that changed."""

    def __init__(self, runs: RunSet, words: Words) -> None:
        self._runs, self._words = runs, words
        self._rows: dict[Member, tuple[object, msgspec.Raw]] = {}

    def compose(self, entries: Sequence[NamedRun], group_by: str | None) -> ComparisonFrame:
        bill, points = self._runs.billed(), points_for(len(entries))
        errors = list(self._runs.errors.items())
        return ComparisonFrame(
            runs=[self._row(entry, points) for entry in entries],
            parameters=parameter_names(entries),
            groupings=groupings(entries, group_by),
            whole=OverallBill(
                bill.total,
                bill.requests,
                bill.cost,
                bill.unpriced,
                bill.cache_share,
                bill.is_complete,
            ),
            advice=advice(self._runs.notices(), self._words),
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
            encoded = to_json(_RunRow(entry.name, entry.params, entry.summary, curve, sentences))
            row = msgspec.Raw(encoded)
            self._rows[entry.run] = version, row
        return row
