"""Adding up a harness's running totals, which may carry on, restart or fall back."""

from collections.abc import Sequence
from functools import reduce

from .channel import Channel
from .events import TotalsReported
from .history import History
from .ledger import Ledger
from .records import Request, Share, Totals
from .usage import NO_USAGE, Usage, add, increase, is_at_least

Table = tuple[Share, ...]


def record_totals(
    ledger: Ledger, history: History, channel: Channel, event: TotalsReported
) -> None:
    """Bill what is new in a report, in place of the requests that it includes."""
    table = tuple(event.table)
    pending = [ledger.request(seq) for seq in sorted(ledger.unreported.get(event.session, ()))]
    before = ledger.totals_by_session.get(event.session) or ledger.latest_totals
    is_same_session = before is not None and before.session == event.session
    if not table or (before and is_same_session and before.stated == table and not pending):
        return

    included, carried = pending, Table()
    if event.new is not None:
        added = tuple(event.new)
        if before is None:
            carried = growth(added, table)
        if event.is_first_of_process and not carried:
            # The process before this one died, and took its last requests' counts with it.
            included = [request for request in pending if request.seq >= channel.opened_at]
    elif before is None:
        added = table
    elif carries_on(before.stated, table, _completed_in(history, pending)):
        added = growth(before.stated, table)
    elif not is_same_session:
        added = table
    else:
        added, included = (), []

    included_seqs = {request.seq for request in included}
    for request in pending:
        ledger.settle(request, is_reported=request.seq in included_seqs)
    at = channel.time_of(event.at)
    ledger.put(
        Totals(ledger.next_seq, history.key, event.session, table, added, carried, at, event.id)
    )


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
