"""The comparison as HTML: a still view for a saved notebook, and an interactive report."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from ...core.encoding import to_json
from ...view.bands import profile_of
from ...view.charts import chart, scale_label, spaced_labels
from ...view.frame import Frame, FrameBuilder
from ...view.markup import INK, WIDTH, muted, notice_box, plain, spread, still_card, xml_text
from ...view.notices import advice
from ...view.report import MOST_REQUESTS, past_moments, write_page
from ...view.suggestions import listing
from ...view.timeline import RECENT_ROWS
from ...view.words import Words, money, short
from ..members import NamedRun, RunSummary, in_total
from ..run_set import REPLAY, RunSet
from ..text import MOST_ROWS, assumed, awaited, cells, headline, overhead_share, unread_files
from .frame import ComparisonBuilder, Curve, curve_of, points_for
from .groups import MOST_GROUPS, RunGroup, check_key, chosen, groupings, key_problem

# These suit a light page and a dark one.
_COLOURS = ("#2b7de0", "#dd6b12", "#17956d", "#c2549b", "#8068dc", "#b08f00", "#1b9db5", "#d8474d")
_LEFT, _RIGHT, _TOP, _BASE = 2, WIDTH - 16, 30, 220
_LONGEST_LINE = 28


def still_html(runs: RunSet, group_by: str | None, words: Words) -> str:
    """It has no script, and the same runs give the same HTML."""
    entries = runs.entries()
    sentences = assumed(entries, words) + key_problem(entries, group_by, words)
    sentences += awaited(runs, words) + unread_files(runs, words)
    notices = [notice_box(each) for each in sentences + advice(runs.notices(), words)]
    if not entries:
        return still_card(muted(words("compare.empty")) + "".join(notices), words.locale)
    grouping = chosen(groupings(entries, group_by), group_by)
    blocks = (
        muted(headline(entries, runs.billed(), words)),
        *map(muted, overhead_share(runs.overhead(), words)),
        *notices,
        _curves(entries, grouping.groups, words),
        "".join(_bills(entries, grouping.key, grouping.groups, words)),
        _table(entries, words),
    )
    body = "".join(f'<div style="margin:8px 0;overflow-x:auto">{block}</div>' for block in blocks)
    return still_card(body, words.locale)


def _curves(entries: Sequence[NamedRun], groups: Sequence[RunGroup], words: Words) -> str:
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

    title, levels = words("compare.context"), _ticks(peak, 4)
    marks = [
        f'<text y="12">{xml_text(title)}</text>',
        *(scale_label(y(tokens), tokens) for tokens in levels),
        spaced_labels(((x(at), f"{at:,}") for at in _ticks(longest, 8)[1:]), _BASE + 16, gap=12),
    ]
    shapes = [
        f'<path d="M0 {y(each):.0f}H{_RIGHT}" stroke="{INK}" opacity=".25"/>' for each in levels
    ]
    opacity = max(0.25, min(1, 3 / math.sqrt(len(entries))))
    shapes.append(
        f'<g fill="none" stroke-width="2" stroke-linecap="round" stroke-opacity="{opacity:.2f}">'
    )
    for group, colour in zip(groups, itertools.cycle(_COLOURS)):
        for member in group.members:
            dashes = "2 4" if curves[member].bounds else "7 5" if group.is_simulated else ""
            dots = dashes and f' stroke-dasharray="{dashes}"'
            shapes.append(f'<path d="{"".join(line(curves[member]))}" stroke="{colour}"{dots}/>')
    return chart([*shapes, "</g>"], marks, _BASE + 22, title)


def _bills(
    entries: Sequence[NamedRun], key: str, groups: Sequence[RunGroup], words: Words
) -> Iterator[str]:
    """As text and not in the picture, so that a long name can wrap."""
    shown = [[entries[at].summary for at in group.members] for group in groups[:MOST_GROUPS]]
    medians = [
        median([run.billed for run in runs if run.billed is not None] or [0]) for runs in shown
    ]
    has_replays = any(group.is_simulated for group in groups)
    rest = "compare.unset" if key else "compare.all"
    rest = "state.measured" if has_replays and key == REPLAY else rest
    yield f"<div>{muted(words('compare.median_bill'))}</div>"
    for group, runs, billed, colour in zip(groups, shown, medians, itertools.cycle(_COLOURS)):
        label = group.label or words(rest)
        if group.is_simulated:
            label = words("compare.simulated_group", group=label)
        width = billed / max(1, *medians)
        yield (
            '<div style="margin:4px 0;overflow-wrap:anywhere">'
            f'<span style="color:{colour}">■</span> '
            f"{spread(plain(label), muted(' · '.join(_median_bills(runs, words))))}"
            f'<div style="width:{width:.0%};height:6px;background:{INK};opacity:.5"></div></div>'
        )
    if len(groups) > MOST_GROUPS:
        yield f"<div>{muted(words('compare.more_groups', n=len(groups) - MOST_GROUPS))}</div>"


def _median_bills(runs: Sequence[RunSummary], words: Words) -> Iterator[str]:
    is_complete = all(run.is_complete for run in runs)
    bound = "" if is_complete else "≥ "
    for unit, spell in (("billed", short), ("cost", money)):
        known = [each for run in runs if (each := getattr(run, unit)) is not None]
        yield bound + spell(median(known), is_complete) if known else "—"
        if 0 < len(known) < len(runs):
            yield words(f"compare.partial_{unit}", known=len(known), n=len(runs))


def _table(entries: Sequence[NamedRun], words: Words) -> str:
    (headings, *rows), labels = cells(entries[:MOST_ROWS], words)

    def row(tag: str, texts: list[str]) -> str:
        aligned = (
            f'<{tag} style="padding:2px 8px;text-align:{"left" if at < labels else "right"};'
            f'{_wrapping(text)}">{plain(text)}</{tag}>'
            for at, text in enumerate(texts)
        )
        return f"<tr>{''.join(aligned)}</tr>"

    body = "".join(row("td", each) for each in rows)
    left_out = len(entries) - len(rows)
    return (
        '<table style="width:100%;table-layout:auto;margin:0;font-size:12px">'
        f"<thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>"
    ) + (muted(words("compare.more", n=left_out)) if left_out else "")


def _wrapping(text: str) -> str:
    """In a wide table, a cell would otherwise shrink to its longest word."""
    return "min-width:180px" if len(text) > _LONGEST_LINE else "white-space:nowrap"


def _ticks(most: int, count: int) -> range:
    """Round figures from 0, `count` steps of them at most."""
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    return range(0, most + 1, next(step for step in steps if most // step <= count))


# The views of single runs stay within this size, so that a report can still be mailed.
_DETAIL_BYTES = 20 * 2**20
# The runs share these rows of their tables of requests.
_ROWS_IN_ALL = 20_000


def write_html(runs: RunSet, path: Path, *, group_by: str | None, locale: str) -> None:
    words, entries = Words(locale, "compare"), runs.entries()
    check_key(entries, group_by)
    frame = ComparisonBuilder(runs, words).compose(entries, group_by)
    first = chosen(frame.groupings, group_by)
    frame.groupings.sort(key=lambda each: each is not first)
    frame.details = _details(entries, words)
    if meters := [run.own for run in in_total([entry.run for entry in entries])]:
        frame.suggestions = listing(meters, runs.billed(), words)
    title, still = words("compare.title"), still_html(runs, group_by, words)
    write_page(path, "compare", frame, words, title=title, still=still)


def _details(entries: Sequence[NamedRun], words: Words) -> dict[str, Frame]:
    """The view of each run that fits. What room is left goes to profiles, then to requests."""
    rows = min(max(_ROWS_IN_ALL // max(len(entries), 1), RECENT_ROWS), MOST_REQUESTS)
    room, frames = _DETAIL_BYTES, {}
    for entry in entries:
        # A builder of its own, whose caches go when it does.
        frame = FrameBuilder(entry.run.meter).frame(words, recent=rows)
        if (size := len(to_json(frame))) > room:
            break
        frames[entry.name], room = frame, room - size
    for entry in entries[: len(frames)]:
        profile = profile_of(entry.run.meter, frames[entry.name].conversation)
        if (size := len(to_json({"profile": profile}))) > room:
            break
        frames[entry.name].profile, room = profile, room - size
    # The shortest come first, and leave what they do not need to the others.
    waiting = sorted(entries[: len(frames)], key=lambda each: -frames[each.name].count)
    while waiting:
        entry = waiting.pop()
        meter, frame = entry.run.meter, frames[entry.name]
        others_room = room - room // (len(waiting) + 1)
        for moment in past_moments(meter, FrameBuilder(meter), frame):
            if room - (size := len(to_json(moment))) < others_room:
                break
            frame.then.append(moment)
            room -= size
    return frames
