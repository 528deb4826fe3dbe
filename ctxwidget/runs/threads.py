"""`core.threads` for sessions whose requests, totals and forks lie in several runs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce

from msgspec.structs import replace

from ..core import threads
from ..core.records import Fork, Record, Request, Totals
from ..core.totals import sum_of
from ..core.usage import NO_USAGE, Usage, add

# The records of each run of a family, the senior first.
Family = Sequence[Sequence[Record]]


def origins_in(family: Family) -> dict[str, str]:
    return {each.session: each.origin for run in family for each in run if type(each) is Fork}


def copied_requests(family: Family) -> Iterator[tuple[int, Request]]:
    """The requests that forks and other forms repeat under other names, with their runs' places."""
    origins = origins_in(family)
    placed = [
        (position, each)
        for position, run in enumerate(family)
        for each in run
        if type(each) is Request and each.usage.total and threads.has_place(each)
    ]
    logged = {request.session or "" for _, request in placed}
    depths = {session: len(threads.ancestry(session, origins)) for session in logged}
    firsts: defaultdict[str, list[Request]] = defaultdict(list)
    # A request with a link is from a rollout, which knows most about it.
    placed.sort(key=lambda pair: (depths[pair[1].session or ""], not pair[1].link))
    for position, request in placed:
        alike = firsts[threads.place_of(request).rpartition("@")[2]]
        # Requests with one id are matched by it.
        others = (each for each in alike if each.id != request.id)
        if any(threads.is_copy(request, each, origins, logged) for each in others):
            yield position, request
        else:
            alike.append(request)


def settled_totals(family: Family) -> Iterator[tuple[int, Totals]]:
    """The totals that stand beside requests, each billed for what no other run shows."""
    origins = origins_in(family)
    # By session, what any run shows of it, as often as one run does.
    shown: defaultdict[str, Counter[tuple[Hashable, Usage]]] = defaultdict(Counter)
    floors: defaultdict[str, list[tuple[int, Totals, Usage]]] = defaultdict(list)
    parts: set[tuple[str, str | None]] = set()
    for position, run in enumerate(family):
        logs: defaultdict[str, list[Request | Totals]] = defaultdict(list)
        own_floors: defaultdict[str, list[Totals]] = defaultdict(list)
        for record in run:
            if type(record) is Request and threads.has_place(record):
                logs[record.session or ""].append(record)
            elif type(record) is Totals and record.role != "cover":
                logs[record.session].append(record)
                if record.role != "part":
                    own_floors[threads.floored_by(record, origins)].append(record)
                    continue
                root, size = threads.ancestry(record.session, origins)[-1], record.id or ""
                if (key := (root, size.rpartition("@")[2])) in parts:
                    yield position, replace(record, added=())
                parts.add(key)
        for session, log in logs.items():
            shown[session] |= Counter((_place(each), threads.shown_by([each])) for each in log)
        for session, own in own_floors.items():
            pairs = zip(own, threads.heights(own), strict=True)
            floors[session] += [(position, *pair) for pair in pairs]
    for session, found in floors.items():
        found.sort(key=lambda each: _size(each[2]))
        whole = reduce(add, (usage for _, usage in shown[session].elements()), NO_USAGE)
        billed = threads.beyond(whole, [each[1:] for each in found])
        for (position, floor, _), settled in zip(found, billed, strict=True):
            if sum_of(settled.added).total != sum_of(floor.added).total:
                yield position, settled


def _place(record: Request | Totals) -> str | None:
    return threads.place_of(record) if isinstance(record, Request) else record.id


def _size(usage: Usage) -> int:
    return usage.total or 0
