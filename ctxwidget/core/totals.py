"""Adding up a harness's running totals, which may carry on, restart or fall back."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from .events import TotalsReported
from .history import History
from .ledger import Ledger
from .notices import NoticeKind
from .records import Clearing, Incident, Record, Request, Share, Totals
from .usage import NO_USAGE, Usage, add, increase, is_at_least

Table = tuple[Share, ...]


class Settlement(NamedTuple):
    """What a report means for the bill.

    Attributes:
        added: What was processed since the report before.
        carried: What was processed before this input began.
        covered: The session's unreported requests that the report stands in for.
        uncovered: Those that no report will ever include, which stay billed one by one.
        doubt: The kind of notice that it calls for.
    """

    added: Table
    carried: Table
    covered: Sequence[Request]
    uncovered: Sequence[Request]
    doubt: NoticeKind | None = None


def settle(
    ledger: Ledger, history: History, event: TotalsReported, opened_at: int
) -> Settlement | None:
    """`None` for a report with no news. `opened_at` is the seq at which its process began."""
    table = tuple(event.table)
    pending = [ledger.request(seq) for seq in sorted(ledger.unreported.get(event.session, ()))]
    pending = [each for each in pending if each.seq not in event.leaves_out]
    opened_at = opened_at if event.opened_at is None else event.opened_at
    origin = ledger.origins.get(event.session)
    known = ledger.totals_by_session
    before = known.get(event.session) or ledger.latest_totals
    is_same_session = before is not None and before.session == event.session
    # Two forms of a session need not itemise the same totals alike.
    is_unchanged = before is not None and is_same_session and _sizes(before.stated) == _sizes(table)
    if not table or (is_unchanged and not pending):
        return None
    if is_unchanged and not sum([each.usage.total or 0 for each in pending]):
        return Settlement((), (), *((pending, ()) if event.new is not None else ((), pending)))
    if before is not None and _is_billed_in_fork(ledger, before, event.session, table):
        return Settlement((), (), pending, ())
    if settlement := _beside_fork(ledger, event.session, table, pending):
        return settlement
    if event.new is None and (settlement := _beside_origin(ledger, event.session, table, pending)):
        return settlement
    if event.new is not None:
        added = tuple(event.new)
        carried = growth(added, table) if before is None else ()
        lost = 0
        if event.is_first_of_process and not carried:
            # The process before this one died, and took its last requests' counts with it.
            lost = sum(request.seq < opened_at for request in pending)
        return Settlement(added, carried, pending[lost:], pending[:lost])
    if before is None:
        return Settlement(table, (), pending, ())
    # A new session's subagents alone can outgrow the totals before it, so there they count too.
    seen = pending if is_same_session else _requests_since(ledger, before, event.session)
    seen = [
        each
        for each in seen
        if each.status == "completed" and (each.conversation == history.key or not is_same_session)
    ]
    if not carries_on(before.stated, table, reduce(add, (each.usage for each in seen), NO_USAGE)):
        if is_same_session:
            return Settlement((), (), (), pending)
        return Settlement(table, (), pending, ())
    grown = growth(before.stated, table)
    is_sure = is_same_session or origin is not None or _adds_up(before.stated, grown, seen)
    return Settlement(grown, (), pending, (), None if is_sure else "guessed_fork")


def gaps_covered(
    ledger: Ledger, event: TotalsReported, settlement: Settlement, opened_at: int
) -> list[Incident]:
    """The unread lines since the last report that this one stands in for, once it is settled.

    They are those within its own process, or after a request that it covers. Any other may have
    been the last report of another session.
    """
    if not ledger.notices or settlement.uncovered:
        return []
    before = ledger.totals_by_session.get(event.session)
    grown = growth(before.stated if before else (), tuple(event.table))
    if _tokens(settlement.added + settlement.carried) < _tokens(grown):
        # It bills only its own turn, and the report of the turn before is missing.
        return []
    covered: list[Incident] = []
    unsure: list[Incident] = []
    is_one_session = True
    for record in reversed(ledger.records):
        if type(record) is Incident and record.kind == "unread_line":
            unsure.append(record)
        elif type(record) is Request and record.is_reported:
            covered += unsure
            unsure.clear()
        elif type(record) in (Totals, Clearing) or _is_billed(record):
            is_one_session = record is before or record.seq < opened_at
            break
    return covered + [gap for gap in unsure if is_one_session and gap.seq >= opened_at]


def _is_billed(record: Record) -> bool:
    return type(record) is Request and record.kind in ("request", "summary")


def _tokens(table: Table) -> int:
    return sum(share.usage.total or 0 for share in table)


def _is_billed_in_fork(ledger: Ledger, before: Totals, session: str, table: Table) -> bool:
    """Whether these totals come after those of a fork's stream, which began with them."""
    carried = _first_totals(ledger, before.session).carried
    return before.session != session and bool(carried) and _sizes(carried) == _sizes(table)


def _beside_fork(
    ledger: Ledger, session: str, table: Table, pending: Sequence[Request]
) -> Settlement | None:
    """For a session whose fork came first, and was billed for all that it began with."""
    forks = (each for each in ledger.last_copies if ledger.origins[each] == session)
    inherited = max((_billed_inheritance(ledger, each) for each in forks), default=0)
    before = ledger.totals_by_session.get(session)
    if inherited <= (_prompts(before.stated) if before else 0):
        return None
    beyond, start = _prompts(table) - inherited, len(pending)
    # The fork may have made small requests that it does not show, so the nearest split is taken.
    while start and 2 * beyond > (prompt := pending[start - 1].usage.prompt or 0):
        beyond, start = beyond - prompt, start - 1
    return Settlement((), (), pending[:start], pending[start:])


def _beside_origin(
    ledger: Ledger, session: str, table: Table, pending: Sequence[Request]
) -> Settlement | None:
    """For a fork's first totals, which repeat what its origin or a sibling was billed for."""
    known = ledger.totals_by_session
    if session not in ledger.last_copies or session in known:
        return None
    origin = ledger.origins[session]
    has_sibling = any(
        ledger.origins[each] == origin for each in ledger.last_copies if each in known
    )
    if origin not in ledger.formats_by_session and not has_sibling:
        return None
    end = ledger.request_ids.get(ledger.last_copies[session], -1)
    own = [each for each in pending if each.seq > end]
    between = reduce(add, (each.usage for each in own), NO_USAGE)
    before = known.get(origin)
    if before and not ledger.unreported.get(origin) and carries_on(before.stated, table, between):
        return Settlement(growth(before.stated, table), (), pending, ())
    # No report says where it began, so its own requests are billed one by one.
    return Settlement((), (), pending[: len(pending) - len(own)], own)


def _billed_inheritance(ledger: Ledger, fork: str) -> int:
    """The prompt tokens that a fork's first totals were billed for, and that it did not send."""
    if fork not in ledger.totals_by_session:
        return 0
    first = _first_totals(ledger, fork)
    if _prompts(first.added + first.carried) < _prompts(first.stated):
        return 0
    end = ledger.request_ids.get(ledger.last_copies[fork], -1)
    later = (each for each in ledger.records[end + 1 : first.seq] if type(each) is Request)
    own = sum(each.usage.prompt or 0 for each in later if each.session == fork)
    return _prompts(first.stated) - own


def _first_totals(ledger: Ledger, session: str) -> Totals:
    return ledger.records[ledger.floors[session][0]]  # type: ignore[return-value]


def _prompts(table: Table) -> int:
    return sum_of(table).prompt or 0


def _sizes(table: Table) -> dict[str | None, int | None]:
    return {share.model: share.usage.total for share in table if share.usage.total}


def _requests_since(ledger: Ledger, before: Totals, session: str) -> list[Request]:
    """The requests of a session that has had no report, those that await its totals included."""
    later = (each for each in ledger.records[before.seq :] if type(each) is Request)
    awaiting = [each for each in later if each.session == session and each.is_reported]
    return [*map(ledger.request, ledger.unreported.get(session, ())), *awaiting]


def _adds_up(before: Table, grown: Table, seen: Sequence[Request]) -> bool:
    """Whether an earlier model's prompts grew by just those seen, as chance would not have it."""
    prompts = {share.model: share.usage.prompt or 0 for share in grown}
    if sum(prompts.values()) == sum(each.usage.prompt or 0 for each in seen):
        return True
    for request in seen:
        prompts[request.model] = prompts.get(request.model, 0) - (request.usage.prompt or 0)
    return 0 in [prompts.get(share.model, 0) for share in before]


def has_room_for(requests: Iterable[Request], records: Iterable[Record], session: str) -> bool:
    """Whether the session's totals were billed for these prompts beyond those that they cover."""
    room = -sum(each.usage.prompt or 0 for each in requests)
    for record in records:
        if type(record) is Totals and record.session == session:
            room += sum_of(record.added + record.carried).prompt or 0
        elif type(record) is Request and record.session == session and record.is_reported:
            room -= record.usage.prompt or 0
    return room >= 0


def increase_over(before: Totals | None, table: Table) -> Table:
    """What a report adds to its own session's last one."""
    if before is not None and carries_on(before.stated, table, NO_USAGE):
        return growth(before.stated, table)
    return table


def sum_of(table: Iterable[Share]) -> Usage:
    return reduce(add, (share.usage for share in table), NO_USAGE)


def carries_on(before: Table, table: Table, between: Usage) -> bool:
    now = {share.model: share.usage for share in table}
    if not all(is_at_least(now.get(share.model, NO_USAGE), share.usage) for share in before):
        return False
    return is_at_least(sum_of(growth(before, table)), between)


def growth(before: Table, table: Table) -> Table:
    earlier = {share.model: share for share in before}
    grown = []
    for share in table:
        start = earlier.get(share.model) or Share(share.model, NO_USAGE, 0.0)
        usage = increase(start.usage, share.usage)
        cost = None if None in (share.cost, start.cost) else (share.cost or 0) - (start.cost or 0)
        if usage.total or share.model not in earlier:
            grown.append(Share(share.model, usage, cost and max(cost, 0.0)))
    return tuple(grown)
