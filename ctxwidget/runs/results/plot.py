"""Score against cost or peak context, for print."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ...view.printing import GREY, Sheet, style_of
from ...view.words import Words
from ..comparing.groups import MOST_GROUPS
from ..run_set import RunSet
from ..text import unread_files
from .groups import Group, Keys, Study, bins_by_peak, figure_of, frontier, lacking
from .intervals import Estimate
from .table import omissions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ACROSS = ("cost", "billed", "peak_context")
_MOST_NOTES = 6
_HOLLOW = "white"


def plot_runs(
    runs: RunSet, by: Keys, x: str, pair: Keys, seed: int, ax: "Axes | None", locale: str
) -> "Figure":
    if x not in _ACROSS:
        raise ValueError(f"x must be one of {', '.join(map(repr, _ACROSS))}, not {x!r}")
    entries, words = runs.entries(), Words(locale, "compare")
    study = Study(entries, by, pair, seed)
    groups = [each for each in study.groups if each.replay is None]
    _check_drawable(groups, x)

    sheet = Sheet(ax)
    draw = _draw_bins if x == "peak_context" else _draw_means
    draw(sheet, study, groups, x, words)
    sheet.label(words(f"results.axis_{x}"), words("results.axis_score"))
    if x != "cost":
        sheet.count_tokens(sheet.ax.xaxis)
    sheet.ax.set_xlim(0, sheet.ax.dataLim.x1 * 1.05 if sheet.ax.dataLim.x1 > 0 else None)
    if study.scales["score"].most == 1:
        sheet.ax.set_ylim(-0.04, 1.04)

    notes = unread_files(runs, words)
    if replays := sum(run.summary.is_simulated for run in entries):
        notes.append(words("results.replays", n=replays))
    sayers: dict[str, list[str]] = {}
    for group in groups:
        for sentence in omissions(study, group.runs, ("score", x), words):
            sayers.setdefault(sentence, []).append(_name(study, group, words))
    for sentence, names in sayers.items():
        named = words("results.each") if 1 < len(names) == len(groups) else ", ".join(names)
        notes.append(f"{named}: {sentence}")
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [words("results.more", n=len(notes) - _MOST_NOTES)]
    has_hollow = any(line.get_markerfacecolor() == _HOLLOW for line in sheet.ax.lines)
    return sheet.finish(
        [words("results.intervals"), *[words("results.hollow")] * has_hollow, *notes]
    )


def _check_drawable(groups: Sequence[Group], x: str) -> None:
    runs = [run for group in groups for run in group.runs]
    if len(groups) > MOST_GROUPS:
        raise ValueError(f"a figure holds {MOST_GROUPS} groups, not {len(groups):,}; see table()")
    if lacking(runs, "score") == len(runs):
        raise ValueError("no measured run has a score; set monitor.score")
    if lacking(runs, x) == len(runs):
        remedy = "; give the monitors prices=, or plot x='billed'" if x == "cost" else ""
        raise ValueError(f"no measured run has a known {x}{remedy}")


def _draw_means(sheet: Sheet, study: Study, groups: Sequence[Group], x: str, words: Words) -> None:
    certain = []
    for number, group in enumerate(groups):
        across, up = study.mean(group.runs, x), study.mean(group.runs, "score")
        if across.mean is None or up.mean is None:
            continue
        is_complete = all(run.summary.is_complete for run in group.runs)
        is_whole = is_complete and not (lacking(group.runs, x) or lacking(group.runs, "score"))
        certain += [(across.mean, up.mean)] if is_whole else []
        style = style_of(number) | {"linestyle": "none"}
        _draw_points(sheet, _name(study, group, words), [across], [up], style, is_whole)
    if len(best := frontier(certain)) > 1:
        (line,) = sheet.ax.plot(*zip(*best, strict=True), "--", color=GREY, linewidth=1, zorder=1)
        line.set_drawstyle("steps-post")
        sheet.name(line, words("results.frontier"))


def _draw_bins(sheet: Sheet, study: Study, groups: Sequence[Group], x: str, words: Words) -> None:
    for number, group in enumerate(groups):
        if not (bins := bins_by_peak(group.runs)):
            continue
        style = style_of(number)
        dots = [(figure_of(run, x), figure_of(run, "score")) for each in bins for run in each]
        faint: dict[str, Any] = style | {
            "linestyle": "none",
            "markersize": 2.5,
            "markeredgewidth": 0,
            "alpha": 0.3,
        }
        sheet.ax.plot(*zip(*dots, strict=True), **faint)
        across = [Estimate(fmean(study.by_task(each, x).values())) for each in bins]
        up = [study.mean(each, "score") for each in bins]
        is_whole = len(dots) == len(group.runs) and all(
            run.summary.is_complete and not run.summary.is_upper_bound for run in group.runs
        )
        _draw_points(sheet, _name(study, group, words), across, up, style, is_whole)


def _draw_points(
    sheet: Sheet,
    name: str,
    across: Sequence[Estimate],
    up: Sequence[Estimate],
    style: dict[str, Any],
    is_whole: bool,
) -> None:
    """A point is hollow if it leaves runs out, or is only a bound."""
    pairs = list(zip(across, up, strict=True))
    bars: list[Any] = [((x.low, x.high), (y.mean, y.mean)) for x, y in pairs if x.low is not None]
    bars += [((x.mean, x.mean), (y.low, y.high)) for x, y in pairs if y.low is not None]
    for bar in bars:
        sheet.ax.plot(*bar, "-", color=style["color"], linewidth=0.9, alpha=0.6)
    means = zip(*((x.mean, y.mean) for x, y in pairs), strict=True)
    fill = style["color"] if is_whole else _HOLLOW
    (line,) = sheet.ax.plot(*means, markerfacecolor=fill, zorder=3, **style)
    sheet.name(line, name)


def _name(study: Study, group: Group, words: Words) -> str:
    parts = [
        value
        if isinstance(value, str) and value
        else f"{key}={words('compare.unset') if value is None else repr(value)}"
        for key, value in zip(study.by, group.values, strict=True)
    ]
    return ", ".join(parts) or words("compare.all")
