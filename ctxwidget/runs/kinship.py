"""Which runs have something in common. Most have nothing, and then cost nothing more."""

from collections.abc import Hashable, Iterator

from ..core.ledger import Cursor
from ..core.records import Compaction, Record, Request, Share, Totals
from .run import Run


def identity(run: Run, request: Request) -> Hashable:
    """What a request and its copies share.

    A harness rewrites times and counts as it copies. Elsewhere a copy is exact, and an id alone
    proves nothing: mock and local servers give the same ones in every run.
    """
    if request.id is None:
        return run.meter.run, request.seq, request.started_at, request.usage
    if request.venue == "harness":
        return request.id
    return request.id, request.started_at, request.usage


class Kinship:
    """Sorts runs into families, reading each record once."""

    def __init__(self) -> None:
        self._cursors: dict[Run, Cursor] = {}
        self._holders: dict[Hashable, Run] = {}
        self._ends: dict[Hashable, Run] = {}
        self._heirs: dict[Hashable, list[Run]] = {}
        self._families: dict[Run, list[Run]] = {}

    def family_of(self, run: Run) -> list[Run]:
        return self._families[run]

    def catch_up(self, run: Run) -> None:
        with run.meter.lock:
            if run not in self._cursors:
                self._cursors[run], self._families[run] = run.meter.ledger.cursor(), [run]
            changes = self._cursors[run].changes()
        records = [record for _, record in changes]
        for trait in _traits(run, records):
            if (holder := self._holders.setdefault(trait, run)) is not run:
                self._unite(holder, run)
        for record in records:
            if type(record) is Totals:
                self._match_totals(run, record)

    def _match_totals(self, run: Run, totals: Totals) -> None:
        """A fork's stream has a new session and no copies. Its totals begin where others end."""
        end = _counts(totals.stated)
        self._ends.setdefault(end, run)
        for heir in self._heirs.pop(end, ()):
            self._unite(heir, run)
        if start := _counts(totals.carried):
            if origin := self._ends.get(start):
                self._unite(origin, run)
            else:
                self._heirs.setdefault(start, []).append(run)

    def _unite(self, one: Run, other: Run) -> None:
        first, second = self._families[one], self._families[other]
        if first is not second:
            smaller, larger = sorted((first, second), key=len)
            larger += smaller
            self._families.update(dict.fromkeys(smaller, larger))


def _traits(run: Run, records: list[Record]) -> Iterator[Hashable]:
    """What marks two runs as kin if both have it."""
    for record in records:
        if type(record) is Request:
            if record.status != "in_flight" and record.kind != "void":
                yield identity(run, record)
        elif type(record) is Compaction and record.id:
            # A fork copies nothing from before the last compaction.
            yield record.id
        elif type(record) is Totals and record.session:
            yield record.session


def _counts(table: tuple[Share, ...]) -> Hashable:
    return frozenset((each.model, each.usage.total) for each in table if each.usage.total)
