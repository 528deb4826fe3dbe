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
from ..core.notices import BROKEN_REPORT, subject_of
from ..core.records import Compaction, Declaration, Fork, Incident, Record, Request, Share, Totals
from ..core.totals import Table, carries_on, growth, has_room_for
from ..core.usage import NO_USAGE, Usage, add
from ..providers.opencode.decoder import RENAMED_COPY, OpenCodeDecoder
from .members import Member
from .threads import copied_requests, settled_totals


def identity(run: Member, request: Request) -> Hashable:
    """What a request and its copies share.

    A harness rewrites times and counts as it copies. Elsewhere a copy is exact, and an id alone
    proves nothing: mock and local servers give the same ones in every run.
    """
    if request.id is None:
        return run.meter.run, request.seq, request.started_at, request.usage
    if request.venue == "harness":
        return _likeness(request) if request.id.startswith(RENAMED_COPY) else request.id
    return request.id, request.started_at, request.usage


def _likeness(request: Request) -> Hashable:
    return request.started_at, request.model, request.usage


class Families:
    """Sorts runs into families, reading each record once."""

    def __init__(self) -> None:
        self._cursors: dict[Member, Cursor] = {}
        self._holders: dict[Hashable, Member] = {}
        self._held: dict[Member, list[Hashable]] = {}
        self._ends: dict[Hashable, list[Member]] = {}
        self._forks: dict[Hashable, list[Member]] = {}
        self._reporters: set[Member] = set()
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
            if (holder := self._holders.get(key)) is None:
                self._holders[key] = run
                self._held.setdefault(run, []).append(key)
            elif holder is not run:
                self._unite(holder, run)
        for record in records:
            if type(record) is Totals and record.role == "cover":
                self._match_totals(run, record)

    def dissolve(self, run: Member) -> list[Member]:
        """Forget a run and its family, and return them. Those that stay must catch up anew."""
        family = self._families.get(run, [])
        for each in family:
            del self._cursors[each], self._families[each]
            for key in self._held.pop(each, ()):
                del self._holders[key]
        if not self._reporters.isdisjoint(family):
            self._reporters.difference_update(family)
            for table in (self._ends, self._forks):
                for key, runs in list(table.items()):
                    runs[:] = filter(self._reporters.__contains__, runs)
                    if not runs:
                        del table[key]
        return family

    def _match_totals(self, run: Member, totals: Totals) -> None:
        """A fork's stream has a new session and no copies. Its totals begin where others end."""
        is_first = run not in self._reporters
        self._reporters.add(run)
        for end in _counts(totals.stated):
            self._ends.setdefault(end, []).append(run)
            for fork in self._forks.pop(end, ()):
                self._unite(fork, run)
        for start in _counts(totals.carried or (_unexplained(run, totals) if is_first else ())):
            if origins := self._ends.get(start):
                self._unite(origins[0], run)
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
                if record.format == OpenCodeDecoder.format:
                    yield _likeness(record)
            if record.session:
                yield record.session
        elif type(record) is Fork:
            yield from (record.session, record.origin)
        elif type(record) is Compaction and record.id:
            # A fork copies nothing from before the last compaction.
            yield record.id
        elif type(record) is Totals and record.session:
            yield record.session


def _counts(table: Table) -> list[Hashable]:
    """Of prompts alone, since a stream's output counts may be provisional."""
    return [(each.model, each.usage.prompt) for each in table if each.usage.prompt]


def _unexplained(run: Member, first: Totals) -> Table:
    """Where a run's first totals began, if it showed all its requests. The SDK does not say."""
    earlier = run.records()[: first.seq]
    seen = [each for each in earlier if type(each) is Request and each.is_reported]
    return growth(_table_of(seen), first.stated) if seen else ()


class _RunRecords:
    """A run's records as of one moment.

    Attributes:
        originals: By seq, the request in another run that each copy was made from.
        reported: By session and size, the seq of each of its totals.
    """

    def __init__(self, run: Member) -> None:
        self.run, self.records = run, run.records()
        self.requests = {
            identity(run, each): each
            for each in self.records
            if isinstance(each, Request) and each.kind != "void"
        }
        totals = (each for each in self.records if isinstance(each, Totals))
        self.reported = {(each.session, _size(each.stated)): each.seq for each in totals}
        forks = (each for each in self.records if isinstance(each, Fork))
        self.forks = {each.session: each for each in forks if each.last_copy}
        declared = (each for each in self.records if isinstance(each, Declaration))
        self.subagents = {each.key for each in declared if each.parent}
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
    _cover_by_other_forms(members)
    _void_copies(members)
    _void_unnamed_copies(members)
    _void_renamed_copies(members)
    records = [member.records for member in members]
    for position, request in copied_requests(records):
        members[position].corrections[request.seq] = _voided(request)
    for position, totals in settled_totals(records):
        members[position].corrections[totals.seq] = totals
    _discount_copied_notices(members)
    holders = Counter(key for member in members for key in member.requests)
    reports = sorted((each for one in members for each in _reports(one)), key=_size_of_report)
    firsts: dict[tuple[str, int], _TotalsReport] = {}
    for position, report in enumerate(reports):
        first = firsts.setdefault((report.totals.session, report.size), report)
        if first.member is not report.member and _is_same_report(first, report):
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
    _trim_forks(reports)
    return {member.run: member.corrections for member in members}


def as_limited(run: Member, family: Sequence[Member]) -> Member:
    """The run as a limit sees it: all that its log shows, less what came before it began.

    Which of two copies is billed for a request says nothing of who processed it.
    """
    if not run.corrections:
        return run
    records = run.records()
    changes = [(records[seq], new) for seq, new in run.corrections.items()]
    is_resumed = all(
        type(old) is Totals and type(new) is Totals and _size(old.added) == _size(new.added)
        for old, new in changes
    )
    is_made_good = any(subject_of(old) == BROKEN_REPORT for old, _ in changes)
    if is_resumed or is_made_good or _is_only_log_of_fork(run, family):
        return run
    return Member(run.monitor, label=run.label, path=run.path)


def _is_only_log_of_fork(run: Member, family: Sequence[Member]) -> bool:
    forks = [each.session for each in run.records() if type(each) is Fork]
    others = (
        key for each in family if each is not run for key in _shared_keys(each, each.records())
    )
    return bool(forks) and forks[-1] not in others


def _is_same_report(first: _TotalsReport, report: _TotalsReport) -> bool:
    """For equal totals of one session. A mock's differ in nothing but their requests."""
    is_bare = not (first.requests and report.requests)
    return is_bare or not first.member.requests.keys().isdisjoint(report.requests)


def _cover_by_other_forms(members: Sequence[_RunRecords]) -> None:
    """A stream's totals stand in for the requests in a transcript that has none of its own yet.

    They cover those between the ones that the stream shows, and earlier ones if they have room.
    """
    reporters = {
        (key, each.session): member
        for member in members
        for key, each in member.requests.items()
        if each.is_reported
    }
    resumers = {
        each.session: member
        for member in members
        for each in member.records
        if type(each) is Totals and each.carried
    }
    for member in members:
        waiting: dict[str, dict[Hashable, Request]] = {}
        covered: dict[Hashable, Request] = {}
        begun: dict[str, _RunRecords] = {}
        for key, request in member.requests.items():
            if request.is_reported or (session := request.session) is None:
                continue
            if (reporter := reporters.get((key, session))) is None:
                waiting.setdefault(session, {})[key] = request
                continue
            earlier = waiting.pop(session, {})
            if session in begun or has_room_for(earlier.values(), reporter.records, session):
                covered |= earlier
            covered[key] = request
            begun[session] = reporter
        for session, rest in waiting.items():
            # It broke off while a subagent worked, or before the other run resumed the session.
            reporter = begun.get(session) or (None if member.reported else resumers.get(session))
            is_aside = {each.conversation for each in rest.values()} <= member.subagents
            if reporter and reporter is not member and (is_aside or session not in begun):
                covered |= rest if has_room_for(rest.values(), reporter.records, session) else {}
        for key, request in covered.items():
            reported = replace(request, is_reported=True)
            member.requests[key] = member.corrections[request.seq] = reported


def _void_unnamed_copies(members: Sequence[_RunRecords]) -> None:
    """A stream gives no id for a subagent's last request, which the transcript has too."""
    named = {
        (each.session, each.usage.prompt): member
        for member in members
        for each in member.requests.values()
        if each.id and each.session
    }
    for member in members:
        for each in member.requests.values():
            if each.id is not None or not (each.is_reported and each.usage.prompt):
                continue
            key = each.session or "", each.usage.prompt
            # With no transcript, it belongs to the first of a stream's copies.
            holder = named.setdefault(key, member) if each.session else member
            if holder is not member:
                member.corrections[each.seq] = _voided(each)


def _void_renamed_copies(members: Sequence[_RunRecords]) -> None:
    """OpenCode's forks give their copies new ids, and do not name their origin."""
    requests = [(member, each) for member in members for each in member.requests.values()]
    copies = [pair for pair in requests if (pair[1].id or "").startswith(RENAMED_COPY)]
    if not copies:
        return
    originals = {
        _likeness(each) for _, each in requests if not (each.id or "").startswith(RENAMED_COPY)
    }
    for member, copy in copies:
        if _likeness(copy) in originals:
            member.corrections[copy.seq] = _voided(copy)


def _void_copies(members: Sequence[_RunRecords]) -> None:
    firsts: dict[Hashable, list[tuple[_RunRecords, Request]]] = {}
    # A fork zeroes the counts of a message that a compaction kept, so those yield to any other.
    for is_counted in (True, False):
        for member in members:
            for key, request in member.requests.items():
                if (request.usage.prompt is not None) != is_counted:
                    continue
                known = firsts.setdefault(key, [])
                alike = (
                    each for each in known if request.usage.prompt in (None, each[1].usage.prompt)
                )
                if (found := next(alike, None)) is None:
                    known.append((member, request))
                    continue
                original, copy = request, (member, request)
                if _is_fuller(request, found[1]):
                    known[known.index(found)], copy = copy, found
                else:
                    original = found[1]
                copy[0].originals[copy[1].seq] = original
                copy[0].corrections[copy[1].seq] = _voided(copy[1])


def _is_fuller(request: Request, other: Request) -> bool:
    """Of a session's forms, a stream's output counts are provisional, and either can break off."""
    return request.format != other.format and (request.usage.total or 0) > (other.usage.total or 0)


def _discount_copied_notices(members: Sequence[_RunRecords]) -> None:
    """A saved or pickled copy has its origin's notices, and may have counted on from them.

    A report that broke off misses nothing once the task's own monitor has come, with the rest.
    """
    reach: Counter[str] = Counter()
    for member in members:
        if BROKEN_REPORT not in map(subject_of, member.records):
            run = member.run.meter.run
            reach[run] = max(reach[run], len(member.records))
    counted: Counter[Hashable] = Counter()
    for member in members:
        for record in member.records:
            if type(record) is Incident:
                key = member.run.meter.run, record.seq, record.kind, record.about
                own = max(record.count - counted[key], 0)
                if subject_of(record) == BROKEN_REPORT and reach[key[0]] > record.seq:
                    own = 0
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
        elif isinstance(record, Totals) and record.role == "cover":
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
        if (other.totals.session, other.size) not in member.reported and _follows(report, other):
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


def _trim_forks(reports: Sequence[_TotalsReport]) -> None:
    """A fork that began at no report's totals is billed for its own requests, if kin has the rest.

    Its origin may have gone on before it reported, or be missing beside a sibling.
    """
    billed = {each.totals.session for each in reports}
    for size, member, totals, requests in reports:
        fork = member.forks.get(totals.session)
        if fork is None or _size(totals.added) < size:
            continue
        if fork.origin in billed and totals.seq not in member.corrections:
            ids = [each.id for each in requests.values()]
            start = ids.index(fork.last_copy) + 1 if fork.last_copy in ids else 0
            own = _table_of([*requests.values()][start:])
            member.corrections[totals.seq] = replace(totals, added=own)
        billed.add(fork.origin)


def _follows(report: _TotalsReport, other: _TotalsReport) -> bool:
    def is_new(key: Hashable, request: Request) -> bool:
        known = other.member.requests.get(key)
        return known is None or known.usage.prompt != request.usage.prompt

    twin = other.member.reported.get((report.totals.session, report.size))
    if twin is not None and twin < other.totals.seq:
        return False
    new: list[Request] = []
    for key, each in report.requests.items():
        if is_new(key, each):
            new.append(each)
        elif key in other.requests and report.totals.session == other.totals.session:
            # The other run may have joined the session late.
            new.clear()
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
