"""One run's context, request by request, for print."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..core.history import History
from ..core.meter import Meter
from ..core.records import UPPER_BOUNDS, Request
from .notices import advice_for
from .printing import GREY, Sheet, style_of
from .words import Words, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Further conversations share one grey entry in the legend.
_MOST_NAMED = 6
_MOST_MARKERS = 40
# A window further above the peak than this would flatten the curve.
_MOST_HEADROOM = 3


def plot_context(meter: Meter, ax: "Axes | None", locale: str) -> "Figure":
    words = Words(locale, "compare")
    with meter.lock:
        ledger = meter.ledger
        curves = [
            (history, requests)
            for history in sorted(ledger.histories.values(), key=lambda h: h is not ledger.main)
            if not history.declaration.is_overhead
            and (requests := _context_requests(meter, history))
        ]
        if not curves:
            raise ValueError("no context has been measured, so there is nothing to plot")
        sheet = Sheet(ax)
        _draw_curves(sheet, meter, curves, words)
        notes = advice_for(meter, words) + _draw_window(sheet, meter, words)
        _draw_compactions(sheet, meter, words)
        if ledger.overhead:
            notes.append(words("plot.overhead"))
        up = "plot.simulated_context" if ledger.simulation else "plot.context"
    sheet.label(words("plot.request"), words(up))
    if meter.settings.name:
        sheet.title(meter.settings.name)
    sheet.count_tokens(sheet.ax.yaxis)
    sheet.ax.locator_params("x", integer=True, min_n_ticks=1)
    sheet.ax.set_ylim(bottom=0)
    return sheet.finish(notes)


def _context_requests(meter: Meter, history: History) -> list[Request]:
    requests = map(meter.ledger.request, history.requests)
    kept = [each for each in requests if each.kind in ("request", "reading")]
    return kept if any(each.reading for each in kept) else []


def _draw_curves(
    sheet: Sheet, meter: Meter, curves: Sequence[tuple[History, list[Request]]], words: Words
) -> None:
    bounds = []
    for place, (history, requests) in enumerate(curves):
        numbers = [meter.ledger.number_of(each.seq) for each in requests]
        # A request that was not measured breaks the line.
        tokens = [(each.reading.total or 0) if each.reading else math.nan for each in requests]
        points = zip(numbers, tokens, requests, strict=True)
        bounds += [(x, y) for x, y, request in points if request.source in UPPER_BOUNDS]
        style = style_of(place)
        style["markersize"] = 3 if len(requests) <= _MOST_MARKERS else 1
        if place >= _MOST_NAMED:
            style |= {"color": "#aaaaaa", "marker": ".", "linestyle": "-", "zorder": 1}
        (line,) = sheet.ax.plot(numbers, tokens, **style)
        if place < _MOST_NAMED:
            name = history.declaration.name
            sheet.name(
                line, words("plot.guessed", name=name) if history.declaration.is_guess else name
            )
        elif place == _MOST_NAMED:
            sheet.name(line, words("plot.more", n=len(curves) - place))
    if bounds:
        (line,) = sheet.ax.plot(*zip(*bounds, strict=True), "v", color="black", fillstyle="none")
        sheet.name(line, words("plot.bound"))


def _draw_window(sheet: Sheet, meter: Meter, words: Words) -> list[str]:
    """One that is too far up to draw becomes a note."""
    context = meter.context()
    if not context.capacity:
        return []
    key = "plot.guessed_window" if context.capacity_is_guess else "compare.window"
    name = words(key, tokens=short(context.capacity))
    if context.capacity > sheet.ax.dataLim.ymax * _MOST_HEADROOM:
        return [words("plot.off_scale", name=name)]
    sheet.name(sheet.ax.axhline(context.capacity, color="black", linewidth=0.8), name)
    return []


def _draw_compactions(sheet: Sheet, meter: Meter, words: Words) -> None:
    completed = [each for each in meter.compactions() if each.status == "completed"]
    for place, compaction in enumerate(completed):
        after = meter.ledger.number_of(compaction.boundary - 1)
        line = sheet.ax.axvline(after + 0.5, color=GREY, linestyle=":", linewidth=0.9)
        if not place:
            sheet.name(line, words("plot.compaction"))
