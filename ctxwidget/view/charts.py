"""Still charts that fit any width.

Shapes are drawn `WIDTH` across and stretched. Labels keep their size, and those that would touch in
a narrower image are left out of it.
"""

from collections.abc import Iterable

from .markup import WIDTH, fluid_image, xml_text
from .words import short

# The least width of each layout, and the percentage of it that the scale's labels take.
_LAYOUTS = ((180, 26), (280, 17), (520, 9), (840, 6))
_ROOM_FOR_A_FIGURE = 50
_STYLE = (
    "<style>use,.w1,.w2,.w3{display:none}#u0{display:inline}path{vector-effect:non-scaling-stroke}"
    + "".join(
        f"@media(min-width:{width}px){{#u{at - 1}{{display:none}}#u{at},.w{at}{{display:inline}}}}"
        for at, (width, _) in enumerate(_LAYOUTS)
        if at
    )
    + "</style>"
)


def chart(shapes: Iterable[str], marks: Iterable[str], height: int, label: str) -> str:
    """`shapes` are stretched. `marks` keep their size, and their x is in percentages."""
    stretched = (
        f'<svg viewBox="0 0 {WIDTH} {height}" preserveAspectRatio="none">{"".join(shapes)}</svg>'
    )
    places = (
        f'<use id="u{at}" href="#p" x="{gutter}%" width="{100 - gutter}%"/>'
        for at, (_, gutter) in enumerate(_LAYOUTS)
    )
    plot = f'<symbol id="p" overflow="visible">{stretched}{"".join(marks)}</symbol>'
    return fluid_image(_STYLE + plot + "".join(places), height, label)


def scale_label(y: float, tokens: int, is_complete: bool = True) -> str:
    return f'<text x="-7" y="{y + 4:.0f}" text-anchor="end">{short(tokens, is_complete)}</text>'


def label_in_slot(x: float, y: float, text: str, slot: float) -> str:
    """A centred figure, shown from the narrowest layout in which a slot has room for any."""
    for layout, (least, gutter) in enumerate(_LAYOUTS):
        if slot / WIDTH * least * (100 - gutter) / 100 >= _ROOM_FOR_A_FIGURE:
            place = f'x="{x / WIDTH:.1%}" y="{y:.0f}" text-anchor="middle"'
            return f'<text {place} class="w{layout}">{xml_text(text)}</text>'
    return ""


def spaced_labels(labels: Iterable[tuple[float, str]], y: float, *, gap: int) -> str:
    """Centred labels, each shown from the narrowest layout in which it touches no other."""
    waiting = [
        (x / WIDTH, sum(11 if letter > "\u2e7f" else 6.2 for letter in text) / 2, text)
        for x, text in labels
    ]
    placed: list[tuple[float, float]] = []
    texts = []
    for layout, (least, gutter) in enumerate(_LAYOUTS):
        width = least * (100 - gutter) / 100
        for wanted, half, text in waiting:
            # Only in the widest layout is a label still near its mark once moved inside.
            x = min(wanted, 1 - half / width) if layout == len(_LAYOUTS) - 1 else wanted
            is_inside = half - 30 <= x * width <= width - half + 0.5
            if is_inside and all(abs(x - at) * width >= half + other + gap for at, other in placed):
                placed.append((x, half))
                shown = f' class="w{layout}"' if layout else ""
                texts.append(f'<text x="{x:.1%}" y="{y:.0f}"{shown}>{xml_text(text)}</text>')
    return f'<g text-anchor="middle">{"".join(texts)}</g>'
