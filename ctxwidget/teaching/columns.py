"""The picture of a run: a column for each request. Context is a height, and the bill the area."""

import msgspec

from ..core.meter import Meter
from ..core.records import Request
from .stops import Phrase, Stop, StopFinder, phrase, role_of, times, title_of
from .wire import WireEvent, wire_events

# The window is drawn once the columns come this near to it. Further off, it would flatten them.
_WINDOW_IN_SIGHT = 0.5


class Column(msgspec.Struct, kw_only=True):
    """One stop. `js/src/teaching/frames.ts` has the same shapes.

    Attributes:
        parts: What the request was billed, from the foot up: re-read, new, reply, other passes.
        cached: How much of its foot came from the cache.
        base: The bill before it, where it stands when the columns are piled up.
        held: The index of the column whose height is `context`.
        moved: How much it changed `context`, and `added` how much it added to `billed`.
        hidden: The part of `billed` that no column shows, in words.
    """

    role: str
    title: Phrase
    number: int | None
    parts: tuple[int, int, int, int] = (0, 0, 0, 0)
    height: int = 0
    cached: int = 0
    base: int
    context: int | None
    is_bound: bool
    capacity: int | None
    fraction: float | None
    held: int | None
    moved: int | None
    billed: int | None
    added: int
    cost: float | None
    is_partly_priced: bool
    is_complete: bool
    ratio: str | None
    story: Phrase
    hidden: Phrase | None
    wire: list[WireEvent] = []


class Picture(msgspec.Struct, tag="columns", tag_field="view"):
    """`top` is the axis's end, in tokens, and `piled_top` that of the columns piled up."""

    columns: list[Column]
    top: int
    piled_top: int
    advice: list[str] = []


def picture_of(meter: Meter) -> Picture:
    with meter.lock:
        stops = meter.attachment(StopFinder).stops()
        places = {stop.request.seq: index for index, stop in enumerate(stops) if stop.request}
        first = next((stop.request for stop in stops if stop.request), None)
        earlier = meter.ledger.number_of(first.seq) - 1 if first else 0
        columns: list[Column] = []
        drawn = 0
        for stop in stops:
            column = _column(meter, stop, columns[-1] if columns else None, places)
            drawn += column.height
            column.hidden = _hidden((column.billed or 0) - drawn, earlier)
            columns.append(column)
    tallest = max((max(each.height, each.context or 0) for each in columns), default=0)
    piled = max((max(each.base + each.height, each.billed or 0) for each in columns), default=0)
    window = columns[-1].capacity if columns else None
    return Picture(columns, _axis_top(tallest, window), _axis_top(max(piled, tallest), window))


def _column(meter: Meter, stop: Stop, before: Column | None, places: dict[int, int]) -> Column:
    request, context, billed = stop.request, stop.context, stop.billed
    role, tokens = role_of(meter, stop), context.tokens
    height = (request.usage.total or 0) if request else 0
    base = (before.billed or 0) if before else max((billed.total or 0) - height, 0)
    if before is None and request and meter.ledger.number_of(request.seq) == 1:
        base = 0
    previous = before.context if before else 0 if base == 0 else None
    parts = _parts(meter, request) if request else (0, 0, 0, 0)
    column = Column(
        role=role,
        title=title_of(meter, stop),
        number=meter.ledger.number_of(request.seq) if request else None,
        parts=parts,
        height=height,
        base=base,
        context=tokens,
        is_bound=context.is_upper_bound,
        capacity=context.capacity,
        fraction=context.fraction,
        held=places.get(stop.measured.seq) if stop.measured else None,
        moved=None if tokens is None or previous is None else tokens - previous,
        billed=billed.total,
        added=(billed.total or 0) - base,
        cost=billed.cost,
        is_partly_priced=bool(billed.unpriced),
        is_complete=billed.is_complete,
        ratio=times(billed.total / tokens)
        if billed.total and tokens and billed.is_complete
        else None,
        story=_story(role, request, parts),
        hidden=None,
    )
    if request:
        column.cached = min((request.reading or request.usage).cache_read or 0, parts[0])
        column.wire = wire_events(request, _effect(role, request))
    return column


def _parts(meter: Meter, request: Request) -> tuple[int, int, int, int]:
    """A prompt re-reads the reading before it, or at least what it took from the cache."""
    if request.usage.total is None:
        return 0, 0, 0, 0
    usage, history = request.reading or request.usage, meter.ledger.histories[request.conversation]
    earlier = history.latest_reading(request.seq - 1)
    is_kept = earlier is not None and earlier.seq >= history.latest_reset(request.seq)[0]
    held = (earlier.reading.total or 0) if is_kept and earlier and earlier.reading else 0
    prompt, output = usage.prompt or 0, usage.output or 0
    reread = min(prompt, max(held, usage.cache_read or 0))
    return reread, prompt - reread, output, max(request.usage.total - prompt - output, 0)


def _story(role: str, request: Request | None, parts: tuple[int, int, int, int]) -> Phrase:
    if request is None:
        return phrase(f"story.{role}")
    if request.usage.total is None:
        status = request.status if request.status in ("in_flight", "failed") else "silent"
        return phrase("story.reading" if request.reading else f"story.{status}")
    reread, new, reply, passes = parts
    kind = "passes" if passes else "again" if reread else "first"
    return phrase(f"story.{kind}", reread=reread, new=new, reply=reply, passes=passes)


def _effect(role: str, request: Request) -> str:
    if role != "main":
        return role
    if request.reading is None:
        return "no_prompt"
    if request.source in ("request_total", "turn_total"):
        return "bound"
    if request.status != "completed":
        return "provisional"
    return "output" if request.is_merged and not request.shares else "whole"


def _hidden(tokens: int, earlier: int) -> Phrase | None:
    if earlier:
        return phrase("columns.earlier", n=earlier, tokens=tokens)
    return phrase("columns.unseen", tokens=tokens) if tokens > 0 else None


def _axis_top(tallest: int, window: int | None) -> int:
    return window if window and window * _WINDOW_IN_SIGHT <= tallest < window else max(tallest, 1)
