"""The views with no script, for a saved notebook. They show the last stop."""

from ..view.charts import chart, label_in_slot, scale_label, spaced_labels
from ..view.markup import (
    INK,
    LEVELS,
    WIDTH,
    box,
    fluid_image,
    legend_key,
    muted,
    notice_box,
    plain,
    spread,
    still_card,
    xml_text,
)
from ..view.words import Words, short
from . import text
from .columns import Picture
from .experiment import Experiment
from .wrong_meters import Lineups

_CONTEXT, _WRONG = LEVELS["calm"], LEVELS["critical"]
_TONES = {"main": INK, "summary": LEVELS["notice"], "subagent": "#178562", "other": "#178562"}
_PARTS = {"reread": "45", "new": "99", "reply": "ff", "passes": "22"}
_TOP, _BASE = 22, 200
_FEWEST_SLOTS = 4


def columns_html(picture: Picture, words: Words) -> str:
    return _card(
        [
            f"<b>{words('columns.title')}</b>",
            *map(notice_box, picture.advice),
            *_columns(picture, words),
        ],
        words,
    )


def wrong_meters_html(lineups: Lineups, words: Words) -> str:
    blocks = [f"<b>{words('wrong.title')}</b>", *map(notice_box, lineups.advice)]
    if not lineups.stops:
        return _card([*blocks, muted(words("teaching.empty"))], words)
    now = lineups.stops[-1]
    figure = _large(text.truth(now, words), _CONTEXT)
    blocks.append(spread(f"<b>{words('wrong.true')}</b>", figure) + _bar(now.fraction, _CONTEXT))
    for index, (name, reading) in enumerate(zip(lineups.mistakes, now.readings, strict=True)):
        badge, shown = words(f"wrong.badge.{reading.verdict}"), plain(text.shown_by(reading))
        if reading.error:
            badge = f'<span style="color:{_WRONG}">✗</span> <b>{badge}</b>'
            shown = f"<s>{shown}</s> {plain(reading.error.worded(words))}"
        heading = spread(f"<b>{plain(words(f'wrong.{name}'))}</b>", badge, shown)
        bar = _bar(reading.fraction, _WRONG if reading.error else f"{INK}77")
        blocks.append(f"{heading}{bar}<div>{muted(text.explanation(lineups, index, words))}</div>")
    return _card(blocks, words)


def experiment_html(experiment: Experiment, words: Words) -> str:
    figures = [
        f"{words(f'teaching.{curve.name}')} {_large(text.last_value(curve, curve.values))} "
        + (muted(text.comparison(experiment, curve, words)) if curve.baseline else "")
        for curve in experiment.curves
    ]
    verdict = f"<b>{plain(experiment.verdict.worded(words))}</b>"
    picture = _columns(experiment.picture, words)[1:]
    note = muted(words("playground.simulated"))
    return _card([verdict, spread(*figures, gap=24), *picture, note], words)


def _columns(picture: Picture, words: Words) -> list[str]:
    if not picture.columns:
        return [muted(words("teaching.empty"))]
    last = picture.columns[-1]
    totals = text.totals(last, words)
    figures = [
        f"{name} {_large(value, colour)} {muted(note)}"
        for (name, value, note), colour in zip(totals, (_CONTEXT, "inherit"), strict=True)
    ]
    keys = [
        legend_key(INK + strength, words(f"columns.{part}"))
        for index, (part, strength) in enumerate(_PARTS.items())
        if any(column.parts[index] for column in picture.columns)
    ]
    roles = {column.role for column in picture.columns}
    asides = {"columns.aside": {"subagent", "other"}, "columns.summary": {"summary"}}
    keys += [legend_key(_TONES[min(own)], words(key)) for key, own in asides.items() if own & roles]
    label = words("columns.picture", context=totals[0][1], billed=totals[1][1])
    drawing = chart(*_shapes(picture, words), _BASE + 20, label)
    hidden = muted(last.hidden.worded(words)) if last.hidden else ""
    return [spread(*figures, gap=24), drawing, spread(*keys), hidden]


def _shapes(picture: Picture, words: Words) -> tuple[list[str], list[str]]:
    """The columns, and their labels."""

    def y(tokens: int) -> float:
        return _BASE - tokens / picture.top * (_BASE - _TOP)

    last, slot = picture.columns[-1], WIDTH / max(len(picture.columns), _FEWEST_SLOTS)
    shapes, numbers = [], []
    marks = [scale_label(y(each), each) for each in (0, picture.top)]
    for index, column in enumerate(picture.columns):
        left, middle, foot = index * slot, (index + 0.5) * slot, 0
        if column.number is None:
            shapes.append(_dashed(f"M{middle:.1f} {_TOP}V{_BASE}", _TONES["summary"]))
            continue
        tone = _CONTEXT if index == last.held else _TONES[column.role]
        for tokens, strength in zip(column.parts, _PARTS.values(), strict=True):
            if tokens:
                outline = box(left + 0.5, left + slot - 0.5, y(foot), y(foot + tokens))
                shapes.append(f'<path d="{outline}" fill="{tone}{strength}"/>')
                foot += tokens
        marks.append(label_in_slot(middle, y(foot) - 5, f"{foot:,}" if foot else "—", slot))
        numbers.append((middle, f"{column.number:,}"))
    marks.append(spaced_labels(numbers, _BASE + 15, gap=10))
    if last.capacity and last.capacity <= picture.top:
        shapes.append(_dashed(f"M0 {y(last.capacity):.1f}H{WIDTH}", INK))
        label = words("teaching.window", tokens=short(last.capacity))
        marks.append(f'<text y="{y(last.capacity) - 5:.0f}">{xml_text(label)}</text>')
    return shapes, marks


def _dashed(path: str, colour: str) -> str:
    return f'<path d="{path}" stroke="{colour}" stroke-dasharray="5 4"/>'


def _bar(fraction: float | None, colour: str) -> str:
    if fraction is None:
        return ""
    track = f'<rect width="100%" height="8" rx="3" fill="{INK}2e"/>'
    fill = f'<rect width="{min(fraction, 1):.1%}" height="8" rx="3" fill="{colour}"/>'
    return fluid_image(track + fill, 8, "")


def _large(value: str, colour: str = "inherit") -> str:
    return f'<b style="font-size:20px;color:{colour}">{plain(value)}</b>'


def _card(blocks: list[str], words: Words) -> str:
    body = "".join(f'<div style="margin:8px 0">{block}</div>' for block in blocks if block)
    return still_card(body, words.locale)
