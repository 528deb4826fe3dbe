"""The still view's two images."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import msgspec

from .figures import SEGMENTS, Level, Setup, TimelineBucket, TimelineRow
from .frame import Frame
from .markup import INK, LEVELS, WIDTH, box, image, svg_text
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
_LEFT, _TOP, _BASE, _BILL_TOP, _BILL_BASE, _HEIGHT = 42, 22, 150, 180, 210, 228
_FEWEST_SLOTS = 12
_BREAK_BELOW = 0.3
_KEYED_ABOVE = 0.012


class _PlottedSpan(NamedTuple):
    left: float
    right: float
    row: TimelineRow
    drop: Drop | None
    capacity: int | None


def segment_colours(level: Level) -> dict[str, str]:
    colour = LEVELS[level]
    shades = (f"{colour}a8", colour, _DEEP[level], _PARTS["output"])
    return dict(zip(SEGMENTS, shades, strict=True))


def bar(row: TimelineRow, setup: Setup) -> str:
    shapes = [f'<rect width="{WIDTH}" height="14" rx="5" fill="{INK}" opacity=".18"/>']
    if row.fraction is not None and row.tokens and setup.capacity:
        scale, left = WIDTH / max(setup.capacity, row.tokens), 0.0
        opacity = 0.5 if setup.is_bound or setup.state == "stale" else 1
        for count, colour in zip(row.segments, segment_colours(setup.level).values(), strict=True):
            right = left + (count or 0) * scale
            shapes.append(
                f'<path d="{box(left, right, 14, 0)}" fill="{colour}" opacity="{opacity}"/>'
            )
            left = right
    elif row.fraction is None:
        hatch = "".join(f"M{x} 14l14-14" for x in range(0, WIDTH - 14, 8))
        shapes.append(f'<path d="{hatch}" stroke="{INK}" opacity=".35"/>')
    if setup.threshold and setup.capacity:
        x = setup.threshold / setup.capacity * WIDTH
        shapes.append(f'<path d="M{x:.1f} 0v14" stroke="{INK}" stroke-width="2"/>')
    return image("".join(shapes), 14, "")


def timeline(frame: Frame, words: Words) -> tuple[str, dict[str, str]]:
    """The image, and the colour of each part in it."""
    columns = list(_columns(frame))
    peak = max(column.row.size or 0 for column in columns)
    window = max(column.capacity or 0 for column in columns)
    is_to_scale = bool(window) and not 0 < peak < window * _BREAK_BELOW
    top, ceiling = (max(peak, window), _TOP) if is_to_scale else (peak or 1, _TOP + 24)

    def y(tokens: float) -> float:
        return _TOP if tokens > top else _BASE - tokens / top * (_BASE - ceiling)

    has_parts = any(column.row.culprit for column in columns)
    palette = _PARTS if has_parts else segment_colours("calm")
    paths, keyed = dict.fromkeys(palette, ""), set()
    for left, right, row, *_ in columns:
        sizes = dict(zip(SEGMENTS, row.segments, strict=True))
        sizes |= zip(frame.kinds, row.stack or (), strict=False)
        height, gap = 0, min((right - left) * 0.09, 4) if frame.count == len(columns) else 0
        for part in palette if row.size else ():
            if size := sizes.get(part):
                paths[part] += box(left + gap, right - gap, y(height), y(height + size))
                height += size
                if size >= peak * _KEYED_ABOVE:
                    keyed.add(part)

    shapes = [f'<path d="{path}" fill="{palette[part]}"/>' for part, path in paths.items() if path]
    for capacity, group in groupby(columns, key=lambda each: each.capacity):
        alike = list(group)
        if capacity:
            right = WIDTH if alike[-1] is columns[-1] else alike[-1].right
            line = f"M{alike[0].left:.1f} {y(capacity):.1f}H{right:.1f}"
            shapes.append(f'<path d="{line}" stroke="{INK}" stroke-dasharray="5 4"/>')
    levels = {0, columns[-1].capacity or 0, peak if y(peak) - y(window) > 14 or not window else 0}
    shapes += [svg_text(_LEFT - 7, y(each) + 4, short(each), "end") for each in sorted(levels)]
    if window and not is_to_scale:
        shapes.append(f'<path d="M{_LEFT - 20} {_TOP + 13}l10-4m-10 7.5l10-4" stroke="{INK}"/>')
    shapes += [*_drops(columns, words), *_running_bill(columns, words), *_axis(columns)]
    label = words("still.timeline", n=frame.count, peak=peak)
    colours = {part: palette[part] for part in palette if part in keyed}
    return image("".join(shapes), _HEIGHT, label), colours


def _columns(frame: Frame) -> Iterator[_PlottedSpan]:
    stretch = frame.timeline
    slot = (WIDTH - _LEFT) / max(frame.count, _FEWEST_SLOTS)
    buckets = [msgspec.json.decode(raw, type=TimelineBucket) for raw in stretch.buckets]
    rows = [msgspec.json.decode(raw, type=TimelineRow) for raw in stretch.rows]
    spans = [(each.start, each.stop, each.peak, each.drop) for each in buckets]
    spans += [(at, at + 1, row, row.drop) for at, row in enumerate(rows, frame.count - len(rows))]
    for start, stop, row, drop in spans:
        capacity = stretch.setups[row.setup].capacity
        yield _PlottedSpan(_LEFT + start * slot, _LEFT + stop * slot, row, drop, capacity)


def _drops(columns: list[_PlottedSpan], words: Words) -> Iterator[str]:
    taken = -math.inf
    for x, _, _, drop, _ in columns:
        if drop is None or drop.cause == "reply":
            continue
        yield f'<path d="M{x - 3.5:.1f} {_TOP - 6}h7l-3.5 5.5z" fill="{INK}"/>'
        is_named = drop.trigger and drop.cause == "compaction"
        label = words(f"trigger.{drop.trigger}" if is_named else f"mark.{drop.cause}")
        if drop.before is not None:
            label = words("drop.from", cause=label, tokens=short(drop.before))
        half = sum(11 if letter > "\u2e7f" else 6.2 for letter in label) / 2
        middle = min(x, WIDTH - half)
        if middle - half > max(taken, 0):
            taken = middle + half + 12
            yield svg_text(middle, _TOP - 10, label, "middle")


def _running_bill(columns: list[_PlottedSpan], words: Words) -> Iterator[str]:
    most = max(column.row.billed_tokens or 0 for column in columns)
    if most:
        scale = (_BILL_BASE - _BILL_TOP) / most
        line = f"M{_LEFT} {_BILL_BASE}" + "".join(
            f"L{each.right:.1f} {_BILL_BASE - (each.row.billed_tokens or 0) * scale:.1f}"
            for each in columns
        )
        yield f'<path d="{line}V{_BILL_BASE}z" fill="{INK}" opacity=".16"/>'
        yield f'<path d="{line}" fill="none" stroke="{INK}" stroke-width="1.5"/>'
        yield svg_text(_LEFT - 7, _BILL_TOP + 4, short(most), "end")
        yield svg_text(_LEFT, _BILL_TOP - 4, words("timeline.bill"), "start")


def _axis(columns: list[_PlottedSpan]) -> Iterator[str]:
    taken = -math.inf
    for each in columns:
        middle = (each.left + each.right) / 2
        if taken < middle < WIDTH - 24:
            taken = middle + 64
            yield svg_text(middle, _BILL_BASE + 15, f"{each.row.number:,}", "middle")
