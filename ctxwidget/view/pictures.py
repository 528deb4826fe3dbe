"""The still view's two images."""

import math
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import NamedTuple

import msgspec

from .figures import SEGMENTS, Bucket, Level, Row, Setup
from .frame import Frame
from .series import Drop
from .words import Words, short

LEVELS = {"calm": "#2b7de0", "notice": "#b9800a", "warning": "#d9650f", "critical": "#e0434a"}
_PARTS = {
    "unattributed": "#9aa8b8",
    "system": "#5a54b8",
    "tools": "#a9a4e6",
    "user": "#178562",
    "assistant": "#7fcfb8",
    "reasoning": "#99922b",
    "tool_call": "#ecd078",
    "tool_result": "#4a9fe3",
    "media": "#d9788a",
    "summary": "#a02f68",
    "output": "#35598a",
}
_INK = "#80858c"
_WIDTH, _LEFT, _TOP, _BASE, _BILL_TOP, _BILL_BASE, _HEIGHT = 926, 42, 22, 150, 176, 208, 226
_FEWEST_SLOTS = 12
_BREAK_BELOW = 0.3


class _Column(NamedTuple):
    left: float
    right: float
    row: Row
    drop: Drop | None
    capacity: int | None


def segment_colours(level: Level) -> dict[str, str]:
    colour = LEVELS[level]
    shades = (f"{colour}75", f"{colour}bd", colour, _PARTS["output"])
    return dict(zip(SEGMENTS, shades, strict=True))


def bar(row: Row, setup: Setup) -> str:
    shapes = [f'<rect width="{_WIDTH}" height="14" rx="5" fill="{_INK}" opacity=".18"/>']
    if row.fraction is not None and row.tokens and setup.capacity:
        scale, left = _WIDTH / max(setup.capacity, row.tokens), 0.0
        opacity = 0.5 if setup.is_bound or setup.state == "stale" else 1
        for count, colour in zip(row.segments, segment_colours(setup.level).values(), strict=True):
            right = left + (count or 0) * scale
            shapes.append(
                f'<path d="{_box(left, right, 14, 0)}" fill="{colour}" opacity="{opacity}"/>'
            )
            left = right
    elif row.fraction is None:
        hatch = "".join(f"M{x} 14l14-14" for x in range(0, _WIDTH - 14, 8))
        shapes.append(f'<path d="{hatch}" stroke="{_INK}" opacity=".35"/>')
    if setup.threshold and setup.capacity:
        x = setup.threshold / setup.capacity * _WIDTH
        shapes.append(f'<path d="M{x:.1f} 0v14" stroke="{_INK}" stroke-width="2"/>')
    return _image("".join(shapes), 14, "")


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
    paths = dict.fromkeys(palette, "")
    for left, right, row, *_ in columns:
        sizes = dict(zip(SEGMENTS, row.segments, strict=True))
        sizes |= zip(frame.kinds, row.stack or (), strict=False)
        height, gap = 0, min((right - left) * 0.09, 4) if frame.count == len(columns) else 0
        for part in palette if row.size else ():
            if size := sizes.get(part):
                paths[part] += _box(left + gap, right - gap, y(height), y(height + size))
                height += size

    shapes = [f'<path d="{path}" fill="{palette[part]}"/>' for part, path in paths.items() if path]
    for capacity, group in groupby(columns, key=lambda each: each.capacity):
        alike = list(group)
        if capacity:
            right = _WIDTH if alike[-1] is columns[-1] else alike[-1].right
            line = f"M{alike[0].left:.1f} {y(capacity):.1f}H{right:.1f}"
            shapes.append(f'<path d="{line}" stroke="{_INK}" stroke-dasharray="5 4"/>')
    levels = {0, columns[-1].capacity or 0, peak if y(peak) - y(window) > 14 or not window else 0}
    shapes += [_text(_LEFT - 7, y(each) + 4, short(each), "end") for each in sorted(levels)]
    shapes += [*_drops(columns, words), *_running_bill(columns, words), *_axis(columns)]
    label = words("still.timeline", n=frame.count, peak=peak)
    colours = {part: palette[part] for part, path in paths.items() if path}
    return _image("".join(shapes), _HEIGHT, label), colours


def _columns(frame: Frame) -> Iterator[_Column]:
    stretch = frame.timeline
    slot = (_WIDTH - _LEFT) / max(frame.count, _FEWEST_SLOTS)
    buckets = [msgspec.json.decode(raw, type=Bucket) for raw in stretch.buckets]
    rows = [msgspec.json.decode(raw, type=Row) for raw in stretch.rows]
    spans = [(each.start, each.stop, each.peak, each.drop) for each in buckets]
    spans += [(at, at + 1, row, row.drop) for at, row in enumerate(rows, frame.count - len(rows))]
    for start, stop, row, drop in spans:
        capacity = stretch.setups[row.setup].capacity
        yield _Column(_LEFT + start * slot, _LEFT + stop * slot, row, drop, capacity)


def _drops(columns: list[_Column], words: Words) -> Iterator[str]:
    taken = -math.inf
    for x, _, _, drop, _ in columns:
        if drop is None or drop.cause == "reply":
            continue
        yield f'<path d="M{x - 3.5:.1f} {_TOP - 6}h7l-3.5 5.5z" fill="{_INK}"/>'
        is_named = drop.trigger and drop.cause == "compaction"
        label = words(f"trigger.{drop.trigger}" if is_named else f"mark.{drop.cause}")
        if drop.before is not None:
            label = words("drop.from", cause=label, tokens=short(drop.before))
        half = sum(11 if letter > "\u2e7f" else 6.2 for letter in label) / 2
        middle = min(x, _WIDTH - half)
        if middle - half > max(taken, 0):
            taken = middle + half + 12
            yield _text(middle, _TOP - 10, label, "middle")


def _running_bill(columns: list[_Column], words: Words) -> Iterator[str]:
    most = max(column.row.billed_tokens or 0 for column in columns)
    if most:
        scale = (_BILL_BASE - _BILL_TOP) / most
        line = f"M{_LEFT} {_BILL_BASE}" + "".join(
            f"L{each.right:.1f} {_BILL_BASE - (each.row.billed_tokens or 0) * scale:.1f}"
            for each in columns
        )
        yield f'<path d="{line}V{_BILL_BASE}z" fill="{_INK}" opacity=".16"/>'
        yield f'<path d="{line}" fill="none" stroke="{_INK}" stroke-width="1.5"/>'
        yield _text(_LEFT - 7, _BILL_TOP + 4, short(most), "end")
        yield _text(_LEFT, _BILL_TOP - 2, words("timeline.bill"), "start")


def _axis(columns: list[_Column]) -> Iterator[str]:
    for each in columns[
        : -1 if len(columns) > _FEWEST_SLOTS else None : math.ceil(len(columns) / _FEWEST_SLOTS)
    ]:
        yield _text((each.left + each.right) / 2, _BILL_BASE + 15, f"{each.row.number:,}", "middle")


def _box(left: float, right: float, bottom: float, top: float) -> str:
    return f"M{left:.1f} {bottom:.1f}V{top:.1f}H{right:.1f}V{bottom:.1f}z"


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _image(shapes: str, height: int, label: str) -> str:
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" fill="{_INK}" font-family="system-ui,sans-serif" '
        f'font-size="11">{shapes}</svg>'
    )
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode(errors='replace')).decode()}"
    return (
        f'<img alt="{escape(label)}" src="{source}" style="display:block;margin:0;max-width:100%">'
    )
