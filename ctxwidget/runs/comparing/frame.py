"""One snapshot of a collection, holding all that the page shows."""

from collections.abc import Mapping, Sequence

import msgspec

from ...core.encoding import to_json
from ...core.settings import Parameter
from ...view.frame import Frame
from ..collection import Runs
from ..loading import describe_failure
from ..printable import printable
from ..run import Run
from ..summary import Summary
from ..tables import Entry, parameter_names
from .curves import Curve, curve_of, points_for
from .groups import Grouping, groupings

_ERRORS_SHOWN = 8


class _Row(msgspec.Struct):
    name: str
    params: Mapping[str, Parameter]
    figures: Summary
    curve: Curve


class Whole(msgspec.Struct):
    billed: int | None
    requests: int
    cost: float | None
    unpriced: tuple[str, ...]
    cached: float | None


class Comparison(msgspec.Struct, kw_only=True):
    """
    Attributes:
        runs: A `_Row` for each run, already encoded.
        errors: Why the first of `error_count` files could not be read.
        details: By name, the full view of the runs that can be opened.
    """

    runs: list[msgspec.Raw]
    parameters: list[str]
    groupings: list[Grouping]
    whole: Whole
    errors: list[str]
    error_count: int
    details: dict[str, Frame | msgspec.Raw] = {}


class Composer:
    """Composes frames, encoding again only the runs that changed."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._rows: dict[Run, tuple[object, msgspec.Raw]] = {}

    def compose(self, entries: Sequence[Entry], group_by: str | None) -> Comparison:
        bill, points = self._runs.billed, points_for(len(entries))
        errors = list(self._runs.errors.items())
        return Comparison(
            runs=[self._row(entry, points) for entry in entries],
            parameters=parameter_names(entries),
            groupings=groupings(entries, group_by),
            whole=Whole(bill.total, bill.requests, bill.cost, bill.unpriced, bill.cache_share),
            errors=[printable(describe_failure(*each)) for each in errors[:_ERRORS_SHOWN]],
            error_count=len(errors),
        )

    def _row(self, entry: Entry, points: int) -> msgspec.Raw:
        version = entry, points
        known, row = self._rows.get(entry.run, (None, msgspec.Raw()))
        if known != version:
            curve = curve_of(entry.run.meter, points)
            encoded = to_json(_Row(entry.name, entry.params, entry.summary, curve))
            row = msgspec.Raw(encoded)
            self._rows[entry.run] = version, row
        return row
