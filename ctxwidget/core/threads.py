"""Sessions whose requests are the authority, as Codex's threads are.

Their log shows each request and its place in the session's running total. Another input may show
that total alone, and a fork may repeat its origin's requests or begin at its total. All of these
describe one count, so a total is billed only for what lies beyond the requests.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import reduce

from msgspec.structs import replace

from .ledger import Ledger
from .records import Request, Totals, place_name
from .totals import Table, increase_over, sum_of
from .usage import NO_USAGE, Usage, add, increase


def place_of(request: Request) -> str:
    return request.link or request.id or ""


def has_place(request: Request) -> bool:
    return place_of(request).rpartition("@")[0] == request.session


def known_by_place(ledger: Ledger, place: str) -> int | None:
    """The seq of a request that came from an input which has no other name for it."""
    seq = ledger.request_ids.get(place)
    return seq if seq is not None and ledger.request(seq).id == place else None


def is_copy(
    request: Request, other: Request, origins: Mapping[str, str], logged: Container[str]
) -> bool:
    """Whether a fork made one of two requests at the same place from the other.

    Two forks share only what their origin shows, unless that is not among the `logged` sessions.
    """
    # A request with a link has its response's own id.
    if (request.link and other.link) or _counts(request) != _counts(other):
        return False
    pair = request.session or "", other.session or ""
    line, other_line = (ancestry(session, origins) for session in pair)
    shared = [each for each in line if each in other_line]
    return bool(shared) and (shared[0] in pair or shared[0] not in logged)


def repeated_kin(ledger: Ledger, request: Request) -> list[Request]:
    """The same request in other sessions of its family."""
    origins, ids, size = ledger.origins, ledger.request_ids, place_of(request).rpartition("@")[2]
    names = [
        place_name(each, size) for each in {*origins, *origins.values()} - {request.session or ""}
    ]
    others = [ledger.request(ids[name]) for name in names if name in ids]
    return [each for each in others if is_copy(request, each, origins, ledger.formats_by_session)]


def floored_by(totals: Totals, origins: Mapping[str, str]) -> str:
    """The session of which these totals say how far it had got."""
    session = totals.session
    return origins.get(session, session) if totals.role == "inherited" else session


def shown_by(records: Iterable[Request | Totals]) -> Usage:
    """How far a session's own log takes its running total."""
    parts = (_counts(each) if type(each) is Request else _part(each) for each in records)  # type: ignore[arg-type]
    return reduce(add, parts, NO_USAGE)


def shown_in(ledger: Ledger, session: str) -> Usage:
    requests = map(ledger.request, ledger.unreported.get(session, ()))
    return shown_by([*requests, *_totals(ledger, ledger.parts.get(session, ()))])


def floors_in(ledger: Ledger, session: str) -> list[Totals]:
    return _totals(ledger, ledger.floors.get(session, ()))


def heights(floors: Iterable[Totals]) -> Iterator[Usage]:
    """How much the session had processed by each of one input's floors, restarts added up."""
    height, before = NO_USAGE, None
    for floor in floors:
        if floor.role == "inherited":
            yield sum_of(floor.stated)
        else:
            height, before = add(height, sum_of(increase_over(before, floor.stated))), floor
            yield height


def beyond(shown: Usage, floors: Iterable[tuple[Totals, Usage]]) -> Iterator[Totals]:
    """Each floor, billed for its height above what is `shown` and the floors before it."""
    for floor, height in floors:
        excess = increase(shown, height)
        shown = add(shown, excess)
        yield replace(floor, added=_as_table(floor, excess))


def lowered(floors: Sequence[Totals], usage: Usage) -> Iterator[Totals]:
    """The floors that were billed for `usage`, without it."""
    for floor in floors:
        if floor.added and usage.total:
            billed = sum_of(floor.added)
            yield replace(floor, added=_as_table(floor, increase(usage, billed)))
            usage = increase(billed, usage)


def ancestry(session: str, origins: Mapping[str, str]) -> list[str]:
    """The session, its origin, that one's origin, and so on."""
    line = [session]
    while (origin := origins.get(line[-1])) and origin not in line:
        line.append(origin)
    return line


def _counts(request: Request) -> Usage:
    """A copy that is not billed keeps its counts as a reading."""
    return request.reading or request.usage


def _part(totals: Totals) -> Usage:
    return sum_of(totals.stated) if totals.role in ("part", "inherited") else NO_USAGE


def _totals(ledger: Ledger, seqs: Iterable[int]) -> list[Totals]:
    return [ledger.records[seq] for seq in seqs]  # type: ignore[misc]


def _as_table(floor: Totals, usage: Usage) -> Table:
    return (replace(floor.stated[0], usage=usage),) if usage.total else ()
