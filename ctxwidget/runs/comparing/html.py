"""The comparison as HTML: a still view for a saved notebook, and an interactive report."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from ...core.encoding import to_json
from ...view.frame import FrameBuilder
from ...view.markup import INK, WIDTH, image, muted, notice_box, plain, still_card, svg_text
from ...view.notices import advice
from ...view.report import write_page
from ...view.words import Words, money, short
from ..members import NamedRun
from ..run_set import RunSet
from ..text import MOST_ROWS, cells, headline
from .frame import ComparisonBuilder, Curve, curve_of, points_for
from .groups import MOST_GROUPS, RunGroup, check_key, chosen, groupings

# These suit a light page and a dark one.
_COLOURS = ("#2b7de0", "#dd6b12", "#17956d", "#c2549b", "#8068dc", "#b08f00", "#1b9db5", "#d8474d")
_LEFT, _RIGHT, _BARS, _TOP, _BASE, _SLOT = 42, 600, 640, 30, 220, 36
_LONGEST_LABEL = 24


def still_html(runs: RunSet, group_by: str | None, words: Words) -> str:
    """It has no script, and the same runs give the same HTML."""
    entries = runs.entries()
    notices = [notice_box(sentence) for sentence in advice(runs.notices(), words)]
    if not entries:
        return still_card(muted(words("compare.empty")) + "".join(notices), words.locale)
    grouping = chosen(groupings(entries, group_by), group_by)
    shapes = [
        *_curves(entries, grouping.groups, words),
        *_bills(grouping.key, grouping.groups, words),
    ]
    height = max(_BASE + 22, _TOP + _SLOT * min(len(grouping.groups), MOST_GROUPS))
    blocks = (
        muted(headline(entries, runs.billed(), words)),
        *notices,
        image("".join(shapes), height, words("compare.context")),
        _table(entries, words),
    )
    body = "".join(f'<div style="margin:8px 0;overflow-x:auto">{block}</div>' for block in blocks)
    return still_card(body, words.locale)


def _curves(entries: Sequence[NamedRun], groups: Sequence[RunGroup], words: Words) -> Iterator[str]:
    curves = [curve_of(entry.run.meter, points_for(len(entries) * 2)) for entry in entries]
    longest = max(2, *(curve.x[-1] if curve.x else 0 for curve in curves))
    peak = max(1, *(entry.summary.peak_context or 0 for entry in entries))

    def x(position: int) -> float:
        return _LEFT + (position - 1) / (longest - 1) * (_RIGHT - _LEFT)

    def y(tokens: int) -> float:
        return _BASE - tokens / peak * (_BASE - _TOP)

    def line(curve: Curve) -> Iterator[str]:
        command = "M"
        for position, tokens in zip(curve.x, curve.y, strict=True):
            if tokens is not None:
                yield f"{command}{x(position):.0f} {y(tokens):.0f}{'h0' if command == 'M' else ''}"
            command = "M" if tokens is None else "L"

    yield svg_text(0, 12, words("compare.context"), "start")
    for tokens in _ticks(peak, 4):
        yield f'<path d="M{_LEFT} {y(tokens):.0f}H{_RIGHT}" stroke="{INK}" opacity=".25"/>'
        yield svg_text(_LEFT - 7, y(tokens) + 4, short(tokens), "end")
    for position in _ticks(longest, 8)[1:]:
        yield svg_text(x(position), _BASE + 16, f"{position:,}", "middle")
    opacity = max(0.25, min(1, 3 / math.sqrt(len(entries))))
    yield f'<g fill="none" stroke-width="2" stroke-linecap="round" stroke-opacity="{opacity:.2f}">'
    for group, colour in zip(groups, itertools.cycle(_COLOURS)):
        for member in group.members:
            yield f'<path d="{"".join(line(curves[member]))}" stroke="{colour}"/>'
    yield "</g>"


def _bills(key: str, groups: Sequence[RunGroup], words: Words) -> Iterator[str]:
    most = max(1, *(group.billed or 0 for group in groups))
    yield svg_text(_BARS, 12, words("compare.median_bill"), "start")
    for row, (group, colour) in enumerate(zip(groups[:MOST_GROUPS], itertools.cycle(_COLOURS))):
        top = _TOP + row * _SLOT
        label = group.label or words("compare.unset" if key else "compare.all")
        label = label if len(label) <= _LONGEST_LABEL else f"…{label[-_LONGEST_LABEL:]}"
        bound = "" if group.is_complete else "≥ "
        amounts = ["—" if group.billed is None else bound + short(group.billed, group.is_complete)]
        amounts += [] if group.cost is None else [bound + money(group.cost, group.is_complete)]
        width = (group.billed or 0) / most * (WIDTH - _BARS)
        yield f'<rect x="{_BARS}" y="{top - 4}" width="9" height="9" rx="2" fill="{colour}"/>'
        yield svg_text(_BARS + 14, top + 4, label, "start")
        yield svg_text(WIDTH, top + 4, " · ".join(amounts), "end")
        yield f'<rect x="{_BARS}" y="{top + 10}" width="{width:.0f}" height="8" opacity=".5"/>'


def _table(entries: Sequence[NamedRun], words: Words) -> str:
    (headings, *rows), labels = cells(entries[:MOST_ROWS], words)

    def row(tag: str, texts: list[str]) -> str:
        aligned = (
            f'<{tag} style="padding:2px 8px;text-align:{"left" if at < labels else "right"}">'
            f"{plain(text)}</{tag}>"
            for at, text in enumerate(texts)
        )
        return f"<tr>{''.join(aligned)}</tr>"

    body = "".join(row("td", each) for each in rows)
    left_out = len(entries) - len(rows)
    return (
        '<table style="width:100%;table-layout:auto;margin:0;font-size:12px">'
        f"<thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>"
    ) + (muted(words("compare.more", n=left_out)) if left_out else "")


def _ticks(most: int, count: int) -> range:
    """Round figures from 0, `count` steps of them at most."""
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    return range(0, most + 1, next(step for step in steps if most // step <= count))


# Runs can be opened in a report until their views reach this size, so that it can still be mailed.
_DETAIL_BYTES = 20 * 2**20


def write_html(runs: RunSet, path: Path, *, group_by: str | None, locale: str) -> None:
    words, entries = Words(locale, "compare"), runs.entries()
    check_key(entries, group_by)
    frame = ComparisonBuilder(runs, words).compose(entries, group_by)
    first = chosen(frame.groupings, group_by)
    frame.groupings.sort(key=lambda each: each is not first)
    room = _DETAIL_BYTES
    for entry in entries:
        # A builder of its own, whose caches go when it does.
        detail = to_json(FrameBuilder(entry.run.meter).frame(words))
        room -= len(detail)
        if room < 0:
            break
        frame.details[entry.name] = msgspec.Raw(detail)
    title, still = words("compare.title"), still_html(runs, group_by, words)
    write_page(path, "compare", frame, words, title=title, still=still)
