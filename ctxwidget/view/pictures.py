"""The still meter's two images: the gauge's bar and the timeline."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import msgspec

from .charts import chart, scale_label, spaced_labels
from .figures import SEGMENTS, Level, Setup, TimelineBucket, TimelineRow
from .frame import Frame
from .markup import INK, LEVELS, WIDTH, fluid_image, xml_text
from .series import Drop
from .words import Words, short

_DEEP = {"calm": "#2260ab", "notice": "#8c630f", "warning": "#a34f12", "critical": "#a8373d"}
_PARTS = {
    "unattributed": "#9aa8b8",
    "system": "#5a54b8",
    "tools": "#a9a4e6",
    "summary": "#86224f",
    "user": "#27a075",
    "assistant": "#9cdcc9",
    "reasoning": "#99922b",
    "tool_call": "#ecd078",
    "tool_result": "#4a9fe3",
    "media": "#d9788a",
    "output": "#4b5f7d",
}
_TOP, _BASE, _BILL_TOP, _BILL_BASE, _HEIGHT = 22, 150, 180, 210, 228
_FEWEST_SLOTS = 12
_BREAK_BELOW = 0.3
_KEYED_ABOVE = 0.012


class _PlottedSpan(NamedTuple):
    left: int
    right: int
    row: TimelineRow
    drop: Drop | None
    capacity: int | None


def segment_colours(level: Level) -> dict[str, str]:
    colour = LEVELS[level]
    shades = (f"{colour}a8", colour, _DEEP[level], _PARTS["output"])
    return dict(zip(SEGMENTS, shades, strict=True))


def bar(row: TimelineRow, setup: Setup) -> str:
    shapes = ['<rect width="100%" height="14" rx="5" opacity=".18"/>']
    if row.fraction is not None and row.tokens and setup.capacity:
        whole, left = max(setup.capacity, row.tokens), 0
        faded = ' opacity=".5"' if setup.is_bound or setup.state == "stale" else ""
        for count, colour in zip(row.segments, segment_colours(setup.level).values(), strict=True):
            if count:
                place = f'x="{left / whole:.2%}" width="{count / whole:.2%}" height="14"'
                shapes.append(f'<rect {place} fill="{colour}"{faded}/>')
                left += count
    elif row.fraction is None:
        hatch = f'stroke="{INK}" stroke-width="14" stroke-dasharray="1 7" opacity=".35"'
        shapes.append(f'<line x2="100%" y1="7" y2="7" transform="skewX(-45)" {hatch}/>')
    if setup.threshold and setup.capacity:
        shapes.append(f'<rect x="{setup.threshold / setup.capacity:.2%}" width="2" height="14"/>')
    return fluid_image("".join(shapes), 14, "")


def timeline(frame: Frame, words: Words) -> tuple[str, dict[str, str]]:
    """The image, and the colour of each part in it."""
    columns = list(_columns(frame))
    peak = max(column.row.size or 0 for column in columns)
    window = max(column.capacity or 0 for column in columns)
    is_to_scale = bool(window) and not 0 < peak < window * _BREAK_BELOW
    top, ceiling = (max(peak, window), _TOP) if is_to_scale else (peak or 1, _TOP + 24)

    def y(tokens: float) -> int:
        return _TOP if tokens > top else round(_BASE - tokens / top * (_BASE - ceiling))

    has_parts = any(column.row.culprit for column in columns)
    palette = _PARTS if has_parts else segment_colours("calm")
    paths, keyed = dict.fromkeys(palette, ""), set()
    for left, right, row, *_ in columns:
        sizes = dict(zip(SEGMENTS, row.segments, strict=True))
        sizes |= zip(frame.kinds, row.stack or (), strict=False)
        height, gap = 0, min((right - left) // 11, 4) if frame.count == len(columns) else 0
        for part in palette if row.size else ():
            if size := sizes.get(part):
                if (upper := y(height + size)) < y(height):
                    paths[part] += f"M{left + gap} {y(height)}V{upper}H{right - gap}V{y(height)}"
                height += size
                if size >= peak * _KEYED_ABOVE:
                    keyed.add(part)

    shapes = [f'<path d="{path}" fill="{palette[part]}"/>' for part, path in paths.items() if path]
    for capacity, group in groupby(columns, key=lambda each: each.capacity):
        alike = list(group)
        if capacity:
            right = WIDTH if alike[-1] is columns[-1] else alike[-1].right
            line = f"M{alike[0].left} {y(capacity)}H{right}"
            shapes.append(f'<path d="{line}" stroke="{INK}" stroke-dasharray="5 4"/>')
    levels = {0, columns[-1].capacity or 0, peak if y(peak) - y(window) > 14 or not window else 0}
    marks = [scale_label(y(each), each) for each in sorted(levels)]
    if window and not is_to_scale:
        marks.append(f'<path d="M-20 {_TOP + 13}l10-4m-10 7.5l10-4" stroke="{INK}"/>')
    if most := max(column.row.billed_tokens or 0 for column in columns):
        shapes.append(_running_bill(columns, most))
        marks.append(scale_label(_BILL_TOP, most, frame.now.setup.is_complete))
        marks.append(f'<text y="{_BILL_TOP - 4}">{xml_text(words("timeline.bill"))}</text>')
    numbered = columns[:: len(columns) // _FEWEST_SLOTS + 1]
    numbers = (((each.left + each.right) / 2, f"{each.row.number:,}") for each in numbered)
    marks += [*_drops(columns, words), spaced_labels(numbers, _BILL_BASE + 15, gap=40)]
    label = words("still.timeline", n=frame.count, peak=peak)
    colours = {part: palette[part] for part in palette if part in keyed}
    return chart(shapes, marks, _HEIGHT, label), colours


def _columns(frame: Frame) -> Iterator[_PlottedSpan]:
    stretch = frame.timeline
    slot = WIDTH / max(frame.count, _FEWEST_SLOTS)
    buckets = [msgspec.json.decode(raw, type=TimelineBucket) for raw in stretch.buckets]
    rows = [msgspec.json.decode(raw, type=TimelineRow) for raw in stretch.rows]
    spans = [(each.start, each.stop, each.peak, each.drop) for each in buckets]
    spans += [(at, at + 1, row, row.drop) for at, row in enumerate(rows, frame.count - len(rows))]
    for start, stop, row, drop in spans:
        capacity = stretch.setups[row.setup].capacity
        yield _PlottedSpan(round(start * slot), round(stop * slot), row, drop, capacity)


def _drops(columns: list[_PlottedSpan], words: Words) -> Iterator[str]:
    labels = []
    for x, _, _, drop, _ in columns:
        if drop is None or drop.cause == "reply":
            continue
        head = f'<path d="M-3.5 {_TOP - 6}h7l-3.5 5.5z"/>'
        yield f'<svg x="{x / WIDTH:.1%}" overflow="visible">{head}</svg>'
        is_named = drop.trigger and drop.cause == "compaction"
        label = words(f"trigger.{drop.trigger}" if is_named else f"mark.{drop.cause}")
        if drop.before is not None:
            label = words("drop.from", cause=label, tokens=short(drop.before))
        labels.append((x, label))
    if labels:
        yield spaced_labels(labels, _TOP - 10, gap=12)


def _running_bill(columns: list[_PlottedSpan], most: int) -> str:
    scale = (_BILL_BASE - _BILL_TOP) / most
    points = (
        f" {each.right} {_BILL_BASE - (each.row.billed_tokens or 0) * scale:.1f}"
        for each in columns
    )
    outline = f"M0 {_BILL_BASE}{''.join(points)}V{_BILL_BASE}z"
    return f'<path d="{outline}" fill-opacity=".16" stroke="{INK}"/>'
