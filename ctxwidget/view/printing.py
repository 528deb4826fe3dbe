"""What the matplotlib figures share. Series differ in shape too, so they survive a grey print."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core.encoding import printable
from .words import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.text import Text

GREY = "#666666"
# Okabe and Ito's colours, less the yellow, which is lost on paper.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv<>P"
_LINES = ("-", "--", "-.", ":")
# The width of a paper's text.
_INCHES = (5.5, 3.4)
_NAME_WIDTH, _NAME_LINES = 24, 4
_NOTE_POINTS = 7
# matplotlib's own font has no Chinese.
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "SimHei")


def style_of(number: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _LINES[number % len(_LINES)],
        "linewidth": 1.3,
        "markersize": 5.5,
    }


class Sheet:
    """The user's axes, or those of a new figure. No global setting is changed."""

    def __init__(self, ax: "Axes | None") -> None:
        try:
            import matplotlib
            from matplotlib.axes import Axes
            from matplotlib.font_manager import get_font_names
        except ImportError as error:
            raise ImportError("plot() needs: pip install 'ctxwidget[plot]'") from error
        if ax is not None and not isinstance(ax, Axes):
            raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
        self._is_ours = ax is None
        self.ax = _new_axes() if ax is None else ax
        self._named: list[tuple[Line2D, str]] = []
        installed = get_font_names()
        fallbacks = [each for each in _CJK_FONTS if each in installed]
        self._fonts = [*matplotlib.rcParams["font.family"], *fallbacks]

    def name(self, line: "Line2D", name: str) -> None:
        """Give a line an entry in the legend."""
        # For a legend that the user makes again, which reads dollar signs as mathematics.
        line.set_label(printable(name).replace("$", r"\$"))
        self._named.append((line, printable(name)))

    def label(self, x: str, y: str) -> None:
        self._as_text(self.ax.set_xlabel(x))
        self._as_text(self.ax.set_ylabel(y))

    def title(self, title: str) -> None:
        self._as_text(self.ax.set_title(textwrap.fill(printable(title), 48), fontsize="medium"))

    def count_tokens(self, axis: "Axis") -> None:
        axis.set_major_formatter(lambda tokens, _: short(tokens))

    def finish(self, notes: Sequence[str]) -> "Figure":
        """Add the legend, and the notes under the axes."""
        if self._named:
            self._add_legend()
        if notes:
            self._add_notes(notes)
        figure: Figure = self.ax.figure.figure
        return figure

    def _add_legend(self) -> None:
        beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        lines = [line for line, _ in self._named]
        # Names are set afterwards, since a legend drops one that starts with an underscore.
        legend = self.ax.legend(
            lines, ["name"] * len(lines), fontsize="small", **(beside if self._is_ours else {})
        )
        for text, (_, name) in zip(legend.get_texts(), self._named, strict=True):
            text.set_text("\n".join(_wrapped(name)))
            self._as_text(text)
        if self._is_ours:
            rows = sum(len(_wrapped(name)) + 0.4 for _, name in self._named)
            self._grow(max(rows * 0.145 + 0.6 - _INCHES[1], 0))

    def _add_notes(self, notes: Sequence[str]) -> None:
        points = self.ax.bbox.width * 72 / self.ax.figure.dpi
        # A letter is a little over half as wide as it is high, and a Chinese one is square.
        letters = max(int(points / _NOTE_POINTS), 10)
        lines = [
            line
            for note in map(printable, notes)
            for line in textwrap.wrap(note, letters * 9 // 5 if note.isascii() else letters)
        ]
        text = self.ax.annotate(
            "\n".join(lines),
            (0, 0),
            xycoords=("axes fraction", self.ax.xaxis.label),
            xytext=(0, -5),
            textcoords="offset points",
            va="top",
            fontsize=_NOTE_POINTS,
            color=GREY,
            gid="notes",
        )
        self._as_text(text)
        if self._is_ours:
            self._grow(len(lines) * _NOTE_POINTS * 1.25 / 72)

    def _grow(self, inches: float) -> None:
        figure: Any = self.ax.figure
        figure.set_figheight(figure.get_figheight() + inches)

    def _as_text(self, text: "Text") -> None:
        text.set(parse_math=False, usetex=False, fontfamily=self._fonts)


def _wrapped(name: str) -> list[str]:
    """Long names often differ only at their ends, so it is the middle that is left out."""
    lines = textwrap.wrap(name, _NAME_WIDTH)
    return lines if len(lines) <= _NAME_LINES else [lines[0], "…", *lines[2 - _NAME_LINES :]]


def _new_axes() -> "Axes":
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(figsize=_INCHES, layout="constrained")
    if "inline" in pyplot.get_backend():
        # A notebook would show it twice: as the cell's value, and as an open figure.
        pyplot.close(figure)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax
