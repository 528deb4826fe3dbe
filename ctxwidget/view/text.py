"""The reading as plain text. It holds no time, so the same traffic gives the same text."""

from ..core.alarms import Crossing
from ..core.bills import Bill
from ..core.context import Context
from ..core.encoding import printable, printable_lines
from ..core.meter import Meter
from .cell_scope import CellScope, present_standing
from .figures import shown_state
from .limits import limit_rows
from .notices import advice_for
from .words import Words, money, percent

_BAR_WIDTH = 20


def describe(meter: Meter, *, locale: str = "en", cell: CellScope | None = None) -> str:
    """The gauge and the bills. With a `cell`, they are as that cell has them, with its own."""
    words = Words(locale)
    with meter.lock:
        standing = cell.standing() if cell else present_standing(meter)
        bills = {"bill.turn": standing.turn}
        if cell:
            bills["bill.cell"] = cell.bill.read()
        is_simulated = meter.ledger.simulation is not None
        bills["bill.total_simulated" if is_simulated else "bill.total"] = standing.billed
        if meter.ledger.overhead and not cell:
            bills["bill.overhead"] = meter.overhead()
        asides = _asides(meter, words)
        limits = limit_rows(meter, words)
        hints = advice_for(meter, words)
    lines = [_gauge(standing.context, is_simulated, words)]
    lines += [
        f"{words(key)}: {bill_text(bill, words, is_priced=key != 'bill.turn')}"
        for key, bill in bills.items()
        if bill.requests or bill.total is not None or not bill.is_complete
    ]
    lines += [f"{each.label}: {each.text}" for each in limits]
    if asides:
        lines.append(words("text.comma").join(asides))
    return printable_lines(lines + hints)


def bill_text(bill: Bill, words: Words, *, is_priced: bool = True) -> str:
    if bill.total is None and not bill.requests and not bill.is_complete:
        return words("text.unknown")
    if bill.total is None:
        return words("text.no_bill", requests=words("count.requests", n=bill.requests))
    pieces = [words.floor(words("text.bill", tokens=bill.total, n=bill.requests), bill.is_complete)]
    if is_priced and bill.cost is not None:
        is_whole = bill.is_complete and not bill.unpriced
        pieces.append(words.floor(money(bill.cost, is_whole), is_whole))
    if is_priced and bill.unpriced:
        pieces.append(words("cost.unpriced", models=", ".join(bill.unpriced)))
    if is_priced and bill.cache_share:
        pieces.append(words("bill.cached", share=percent(bill.cache_share)))
    return printable(words("text.comma").join(pieces))


def warning_text(crossing: Crossing, words: Words) -> str:
    context = crossing.context
    return words(
        "text.may_have_passed" if context.is_upper_bound else "text.passed",
        share=f"{crossing.threshold * 100:g}%",
        tokens=context.tokens or 0,
        capacity=context.capacity or 0,
    )


def _gauge(context: Context, is_simulated: bool, words: Words) -> str:
    tokens, capacity, fraction = context.tokens, context.capacity, context.fraction
    reading = words("text.unknown") if tokens is None else f"{tokens:,}"
    if context.is_upper_bound:
        reading = words("gauge.at_most", tokens=reading)
    guess = "~" if context.capacity_is_guess else ""
    pieces = [f"{reading} / {guess}{capacity:,}" if capacity else reading]
    if fraction is not None:
        filled = min(round(fraction * _BAR_WIDTH), _BAR_WIDTH)
        pieces.append(f"[{'#' * filled:.<{_BAR_WIDTH}}] {percent(fraction)}")
    state = shown_state(context, is_simulated)
    notes = [] if state == "unknown" else [words(f"state.{state}")]
    if is_simulated and state != "simulated":
        notes.append(words("state.simulated"))
    if tokens is None and context.last_known is not None:
        notes.append(words("gauge.last_known", tokens=context.last_known))
    if context.model:
        notes.append(context.model)
    if guess:
        notes.append(words("gauge.guessed"))
    if notes:
        pieces.append(f"({words('text.comma').join(notes)})")
    return f"{words('gauge.context')}: {' '.join(pieces)}"


def _asides(meter: Meter, words: Words) -> list[str]:
    histories = meter.ledger.histories.values()
    subagents = [each.declaration for each in histories if each.declaration.parent is not None]
    counts = {
        "count.compactions": sum(each.status == "completed" for each in meter.compactions()),
        "count.subagents": len(subagents),
        "count.others": max(len(histories) - len(subagents) - 1, 0),
    }
    asides = {key: words(key, n=count) for key, count in counts.items() if count}
    if guessed := sum([each.is_guess for each in subagents]):
        counted = asides["count.subagents"]
        asides["count.subagents"] = words("count.guessed", subagents=counted, n=guessed)
    return list(asides.values())
