"""The two tables that lessons print. They are text, since a browser's Python has no pandas."""

from collections.abc import Sequence

from ...analysis.profile import profile
from ...core.bills import bill_of
from ...core.encoding import printable
from ...monitor import ContextMonitor
from ...view.words import Words

_COUNTS = ("input", "cache_read", "cache_write", "output")


def print_requests(monitor: ContextMonitor, *, last: int = 4, cost: bool = False) -> None:
    """Print the four counts of the `last` requests, and if asked what each cost."""
    meter, rows = monitor._meter, []
    with meter.lock:
        for seq in meter.ledger.request_seqs[-last:]:
            bill = bill_of(meter.ledger.request(seq), meter.prices)
            row = [meter.ledger.number_of(seq), *(getattr(bill, name) for name in _COUNTS)]
            rows.append(row + [_dollars(bill.cost)] * cost)
    _print_table(monitor, ["request", *_COUNTS] + ["cost"] * cost, rows)


def print_dearest(monitor: ContextMonitor, *, count: int = 5) -> None:
    """Print the rows of `monitor.profile()` that cost most, or with no price were billed most."""
    meter = monitor._meter
    lives = sorted(profile(meter), key=lambda life: (life.cost or 0, life.billed), reverse=True)
    rows = [
        [
            " ".join(filter(None, (life.item.kind, life.item.tool))),
            None if life.added_by is None else meter.ledger.number_of(life.added_by),
            life.item.tokens or None,
            life.requests or None,
            int(life.billed),
            _dollars(life.cost),
        ]
        for life in lives[:count]
    ]
    _print_table(monitor, ["item", "added_by", "tokens", "requests", "billed", "cost"], rows)


def _dollars(cost: float | None) -> str | None:
    return None if cost is None else f"${cost:.5f}"


def _print_table(
    monitor: ContextMonitor, heads: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    lines = [
        heads,
        *(["-" if each is None else printable(str(each)) for each in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.rjust, line, widths)))
    if monitor.is_simulated:
        print(f"({Words(monitor.locale)('state.simulated')})")
    if not monitor.billed.is_complete:
        print("(some requests were not counted, so the true figures may be higher)")
