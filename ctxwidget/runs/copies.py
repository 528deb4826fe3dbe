"""Billing once what runs share, as a forked or resumed session does with its origin.

Runs that have anything in common form a family. Most have nothing, and then cost nothing more.
Within a family, a request belongs to the run that made it first, and is void in the others. A
harness's running totals are billed for what they add to the totals that they carried on from, in
whichever run.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from ..core.ledger import Cursor
from ..core.records import Compaction, Incident, Record, Request, Share, Totals
from ..core.totals import Table, carries_on, growth
from ..core.usage import NO_USAGE, Usage, add
from .members import Member


def identity(run: Member, request: Request) -> Hashable:
    """What a request and its copies share.

    A harness rewrites times and counts as it copies. Elsewhere a copy is exact, and an id alone
    proves nothing: mock and local servers give the same ones in every run.
    """
    if request.id is None:
        return run.meter.run, request.seq, request.started_at, request.usage
    if request.venue == "harness":
        return request.id
    return request.id, request.started_at, request.usage


class Families:
    """Sorts runs into families, reading each record once."""

    def __init__(self) -> None:
        self._cursors: dict[Member, Cursor] = {}
        self._holders: dict[Hashable, Member] = {}
        self._ends: dict[Hashable, Member] = {}
        self._forks: dict[Hashable, list[Member]] = {}
        self._families: dict[Member, list[Member]] = {}

    def family_of(self, run: Member) -> list[Member]:
        return self._families[run]

    def catch_up(self, run: Member) -> None:
        with run.meter.lock:
            if run not in self._cursors:
                self._cursors[run], self._families[run] = run.meter.ledger.cursor(), [run]
            changes = self._cursors[run].changes()
        records = [record for _, record in changes]
        for key in _shared_keys(run, records):
            if (holder := self._holders.setdefault(key, run)) is not run:
                self._unite(holder, run)
        for record in records:
            if type(record) is Totals:
                self._match_totals(run, record)

    def _match_totals(self, run: Member, totals: Totals) -> None:
        """A fork's stream has a new session and no copies. Its totals begin where others end."""
        end = _counts(totals.stated)
        self._ends.setdefault(end, run)
        for fork in self._forks.pop(end, ()):
            self._unite(fork, run)
        if start := _counts(totals.carried):
            if origin := self._ends.get(start):
                self._unite(origin, run)
            else:
                self._forks.setdefault(start, []).append(run)

    def _unite(self, one: Member, other: Member) -> None:
        first, second = self._families[one], self._families[other]
        if first is not second:
            smaller, larger = sorted((first, second), key=len)
            larger += smaller
            self._families.update(dict.fromkeys(smaller, larger))


def _shared_keys(run: Member, records: list[Record]) -> Iterator[Hashable]:
    """Two runs that have any of these in common are of one family."""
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


class _RunRecords:
    """A run's records as of one moment.

    Attributes:
        originals: By seq, the request in another run that each copy was made from.
    """

    def __init__(self, run: Member) -> None:
        self.run, self.records = run, run.records()
        self.requests = {
            identity(run, each): each
            for each in self.records
            if isinstance(each, Request) and each.kind != "void"
        }
        self.originals: dict[int, Request] = {}
        self.corrections: dict[int, Record] = {}

    def seniority(self) -> list[float]:
        """A fork's times begin later than its origin's, or go on from them."""
        return [each.started_at or math.inf for each in self.requests.values()]


class _TotalsReport(NamedTuple):
    """Running totals, with the completed requests that they stand in for."""

    size: int
    member: _RunRecords
    totals: Totals
    requests: dict[Hashable, Request]


def find_corrections(family: Sequence[Member]) -> dict[Member, dict[int, Record]]:
    """For each run, by seq, what replaces the records that another run is billed for."""
    members = sorted(map(_RunRecords, family), key=_RunRecords.seniority)
    _void_copies(members)
    _discount_copied_notices(members)
    holders = Counter(key for member in members for key in member.requests)
    reports = sorted((each for one in members for each in _reports(one)), key=_size_of_report)
    firsts: dict[tuple[str, int], _TotalsReport] = {}
    for position, report in enumerate(reports):
        first = firsts.setdefault((report.totals.session, report.size), report)
        if first.member is not report.member and first.member.requests.keys() & report.requests:
            # A stream and a transcript of one session, which need not show the same requests.
            report.member.corrections[report.totals.seq] = replace(
                report.totals, added=(), carried=()
            )
            continue
        # Totals that these carried on from cannot include a request that only this run holds.
        unshared = _sum(each for key, each in report.requests.items() if holders[key] == 1)
        most = report.size - (unshared.total or 0)
        count = bisect_right(reports, most, hi=position, key=_size_of_report)
        _trim(report, (reports[earlier] for earlier in reversed(range(count))))
    return {member.run: member.corrections for member in members}


def _void_copies(members: Sequence[_RunRecords]) -> None:
    firsts: dict[Hashable, list[Request]] = {}
    # A fork zeroes the counts of a message that a compaction kept, so those yield to any other.
    for is_counted in (True, False):
        for member in members:
            for key, request in member.requests.items():
                if (request.usage.prompt is not None) != is_counted:
                    continue
                known = firsts.setdefault(key, [])
                alike = (
                    each for each in known if request.usage.prompt in (None, each.usage.prompt)
                )
                if original := next(alike, None):
                    member.originals[request.seq] = original
                    member.corrections[request.seq] = _voided(request)
                else:
                    known.append(request)


def _discount_copied_notices(members: Sequence[_RunRecords]) -> None:
    """A saved or pickled copy has its origin's notices, and may have counted on from them."""
    counted: Counter[Hashable] = Counter()
    for member in members:
        for record in member.records:
            if type(record) is Incident:
                key = member.run.meter.run, record.seq, record.kind, record.about
                own = max(record.count - counted[key], 0)
                counted[key] += own
                if own < record.count:
                    member.corrections[record.seq] = replace(record, count=own)


def _voided(request: Request) -> Request:
    nothing = {"reading": None, "source": None, "cost": None, "session": None, "id": None}
    return replace(request, kind="void", usage=NO_USAGE, shares=(), **nothing)


def _reports(member: _RunRecords) -> Iterator[_TotalsReport]:
    pending: dict[str | None, dict[Hashable, Request]] = {}
    for record in member.records:
        if isinstance(record, Request) and record.is_reported and record.status == "completed":
            pending.setdefault(record.session, {})[identity(member.run, record)] = record
        elif isinstance(record, Totals):
            yield _TotalsReport(
                _size(record.stated), member, record, pending.pop(record.session, {})
            )


def _trim(report: _TotalsReport, smaller: Iterable[_TotalsReport]) -> None:
    """Take from a report what other runs are billed for. `smaller` has the largest first."""
    totals, member = report.totals, report.member
    whole = _size(totals.added + totals.carried)
    added, carried = totals.added, totals.carried
    for other in smaller:
        if other.size <= report.size - whole:
            break
        if other.member is not member and _follows(report, other):
            added, carried = growth(other.totals.stated, totals.stated), ()
            break
    # The origin may have ended with no report, and be billed request by request.
    originals = (member.originals.get(each.seq) for each in report.requests.values())
    unreported = [each for each in originals if each and not each.is_reported]
    own = _sum(each for each in report.requests.values() if each.seq not in member.originals)
    if unreported and carries_on(table := _table_of(unreported), added, own):
        added = growth(table, added)
    if _size(added + carried) < whole:
        member.corrections[totals.seq] = replace(totals, added=added, carried=carried)


def _follows(report: _TotalsReport, other: _TotalsReport) -> bool:
    def is_new(key: Hashable, request: Request) -> bool:
        known = other.member.requests.get(key)
        return known is None or known.usage.prompt != request.usage.prompt

    new = [each for key, each in report.requests.items() if is_new(key, each)]
    if report.totals.carried and other.size > _size(report.totals.carried) and new:
        # The harness said how much came before this run, and this is more.
        return False
    return carries_on(other.totals.stated, report.totals.stated, _sum(new))


def _table_of(requests: Sequence[Request]) -> Table:
    models = dict.fromkeys(each.model for each in requests)
    return tuple(
        Share(model, _sum(each for each in requests if each.model == model)) for model in models
    )


def _sum(requests: Iterable[Request]) -> Usage:
    return reduce(add, (each.usage for each in requests), NO_USAGE)


def _size(table: Table) -> int:
    return sum(share.usage.total or 0 for share in table)


def _size_of_report(report: _TotalsReport) -> int:
    return report.size
