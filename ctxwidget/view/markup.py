"""What pages are made of: the built scripts, and the pieces of still views.

Sanitisers drop inline SVG and keep images, so pictures are images. An image cannot follow the
page's theme, so its colours suit light and dark alike.
"""

from base64 import b64encode
from functools import cache
from html import escape
from pathlib import Path

WIDTH = 926
INK = "#80858c"
RULE = "1px solid rgba(128,128,128,0.3)"
LEVELS = {"calm": "#2b7de0", "notice": "#b9800a", "warning": "#d9650f", "critical": "#e0434a"}

_CARD = (
    f"max-width:{WIDTH}px;margin:4px 0;padding:6px 16px;border:{RULE};border-radius:10px;"
    "font-size:13px;line-height:1.45"
)
# Without its kernel, the live widget before this view can only say that it is loading or missing.
_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(~ .jp-OutputArea-child .ctxwidget-still)"
    " > .jp-OutputArea-output.lm-Panel:not(:has(*)){display:none}</style>"
)


def still_card(body: str, locale: str) -> str:
    """The frame of any still view. A live widget before it in the same cell hides it."""
    attributes = f'class="ctxwidget-still" lang="{locale}" style="{_CARD}"'
    return f"<div {attributes}>{_HIDE_DEAD_WIDGET}{body}</div>"


def with_footer(card: str, sentence: str) -> str:
    footer = f'<div style="margin:6px 0;font-size:12px">{muted(sentence)}</div>'
    return f"{card.removesuffix('</div>')}{footer}</div>"


def plain(text: str) -> str:
    # A notebook would set whatever lies between two dollar signs as mathematics.
    return escape(text).replace("$", "<span>$</span>")


def muted(text: str) -> str:
    return text and f'<span style="opacity:0.8">{plain(text)}</span>'


def notice_box(sentence: str) -> str:
    style = f"padding:6px 10px;border-radius:6px;background:{LEVELS['notice']}26"
    return f'<div style="{style};overflow-wrap:anywhere">{plain(sentence)}</div>'


def legend_key(colour: str, label: str) -> str:
    return f'<span style="color:{colour}">■</span> {muted(label)}'


def spread(*pieces: str, gap: int = 12) -> str:
    """Pieces of HTML in a line that wraps between them."""
    style = f"display:inline-block;margin-right:{gap}px"
    return " ".join(f'<span style="{style}">{piece}</span>' for piece in pieces if piece)


def box(left: float, right: float, bottom: float, top: float) -> str:
    return f"M{left:.1f} {bottom:.1f}V{top:.1f}H{right:.1f}V{bottom:.1f}z"


def xml_text(text: str) -> str:
    # XML, unlike HTML, cannot hold a control character even when it is escaped.
    return escape("".join(letter for letter in text if letter.isprintable()))


def fluid_image(shapes: str, height: int, label: str) -> str:
    """A picture that keeps its height and the size of its labels. Its x is in percentages."""
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{height}" fill="{INK}" '
        f'font-family="system-ui,sans-serif" font-size="11">{shapes}</svg>'
    )
    picture = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    style = f"display:block;margin:0;width:100%;height:{height}px"
    # The attributes are for viewers that drop styles.
    size = f'width="{WIDTH}" height="{height}" style="{style}"'
    return f'<img alt="{escape(label)}" src="{picture}" {size}>'


@cache
def bundle(entry: str) -> str:
    """The JavaScript module that `js/` builds for this entry."""
    return (Path(__file__).parent / "static" / f"{entry}.js").read_text(encoding="utf-8")
