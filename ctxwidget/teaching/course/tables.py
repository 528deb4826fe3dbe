"""The two tables that lessons print. They are text, since a browser's Python has no pandas."""

from collections.abc import Sequence

from ...analysis.profile import Life, profile
from ...core.bills import bill_of
from ...core.encoding import printable
from ...monitor import ContextMonitor
from ...view.words import Words

_COUNTS = ("input", "cache_read", "cache_write", "output")
_UNATTRIBUTED = """\
unattributed: tokens that were billed, but belong to no item that can be seen. An agent program
sends its own instructions and tool definitions with each request, and its log may omit them."""
_VERSIONS = """\
versions: this item was changed between requests. A cache cannot match anything after a change."""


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
    """Print the items that cost most, or with no price were billed most.

    They are the rows of `monitor.profile()`, but all versions of a system prompt or tool are one.
    """
    meter = monitor._meter
    items = sorted(_with_versions(profile(meter)), key=_weight, reverse=True)[:count]
    rows = []
    for versions in items:
        first, last, (cost, billed) = versions[0], versions[-1], _weight(versions)
        name = " ".join(filter(None, (first.item.kind, first.item.tool)))
        rows.append(
            [
                f"{name} ({len(versions)} versions)" if versions[1:] else name,
                None if first.added_by is None else meter.ledger.number_of(first.added_by),
                last.item.tokens or None,
                sum(life.requests for life in versions) or None,
                int(billed),
                _dollars(None if all(life.cost is None for life in versions) else cost),
            ]
        )
    _print_table(monitor, ["item", "added_by", "tokens", "requests", "billed", "cost"], rows)
    if any(versions[0].item.kind == "unattributed" for versions in items):
        print(_UNATTRIBUTED)
    if any(versions[1:] for versions in items):
        print(_VERSIONS)


def _with_versions(lives: Sequence[Life]) -> list[list[Life]]:
    """Each item with those that took its place. Apart, each version would look cheap."""
    items: list[list[Life]] = []
    replaced: dict[tuple[object, ...], list[list[Life]]] = {}
    for life in lives:
        place = life.conversation, life.item.kind, life.item.tool
        if earlier := replaced.get((*place, life.added_by)):
            versions = earlier.pop(0)
        else:
            items.append(versions := [])
        versions.append(life)
        if life.item.kind in ("system", "tools") and life.dropped_by is not None:
            replaced.setdefault((*place, life.dropped_by), []).append(versions)
    return items


def _weight(versions: Sequence[Life]) -> tuple[float, float]:
    return sum(life.cost or 0 for life in versions), sum(life.billed for life in versions)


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
