"""Adding up a harness's running totals, which may carry on, restart or fall back."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from .events import TotalsReported
from .history import History
from .ledger import Ledger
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
    """

    added: Table
    carried: Table
    covered: Sequence[Request]
    uncovered: Sequence[Request]


def settle(
    ledger: Ledger, history: History, event: TotalsReported, opened_at: int
) -> Settlement | None:
    """`None` for a report with no news. `opened_at` is the seq at which its process began."""
    table = tuple(event.table)
    pending = [ledger.request(seq) for seq in sorted(ledger.unreported.get(event.session, ()))]
    before = ledger.totals_by_session.get(event.session) or ledger.latest_totals
    is_same_session = before is not None and before.session == event.session
    if not table or (before and is_same_session and before.stated == table and not pending):
        return None
    if event.new is not None:
        added = tuple(event.new)
        carried = growth(added, table) if before is None else ()
        lost = 0
        if event.is_first_of_process and not carried:
            # The process before this one died, and took its last requests' counts with it.
            lost = sum(request.seq < opened_at for request in pending)
        return Settlement(added, carried, pending[lost:], pending[:lost])
    if before is not None and carries_on(before.stated, table, _completed_in(history, pending)):
        return Settlement(growth(before.stated, table), (), pending, ())
    if is_same_session:
        return Settlement((), (), (), pending)
    return Settlement(table, (), pending, ())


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


def increase_of_session(ledger: Ledger, event: TotalsReported) -> tuple[Table, Usage | None]:
    """What a report adds to its own session's last one, by model and in all."""
    table, before = tuple(event.table), ledger.totals_by_session.get(event.session)
    if before is not None and carries_on(before.stated, table, NO_USAGE):
        table = growth(before.stated, table)
    total = reduce(add, (share.usage for share in table), NO_USAGE)
    return table, total if total.total else None


def _completed_in(history: History, requests: Sequence[Request]) -> Usage:
    own = (each for each in requests if each.conversation == history.key)
    return reduce(add, (each.usage for each in own if each.status == "completed"), NO_USAGE)


def carries_on(before: Table, table: Table, between: Usage) -> bool:
    now = {share.model: share.usage for share in table}
    if not all(is_at_least(now.get(share.model, NO_USAGE), share.usage) for share in before):
        return False
    grown = reduce(add, (share.usage for share in growth(before, table)), NO_USAGE)
    return is_at_least(grown, between)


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
