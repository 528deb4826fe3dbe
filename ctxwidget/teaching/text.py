"""The views as plain text. The same traffic gives the same text."""

from ..core.encoding import printable_lines
from ..view.words import Words, money, percent
from .columns import Column, Picture
from .experiment import Experiment, FigureCurve
from .wrong_meters import Lineup, Lineups, WrongReading

_BAR_WIDTH = 30
_LINES_SHOWN = 12


def columns_text(picture: Picture, words: Words) -> str:
    if not picture.columns:
        return printable_lines(picture.advice or [words("teaching.empty")])
    shown, last = picture.columns[-_LINES_SHOWN:], picture.columns[-1]
    tallest = max(column.height for column in shown) or 1
    lines = [_column_line(column, tallest, words) for column in shown]
    if more := len(picture.columns) - len(shown):
        lines.insert(0, words("columns.more", n=more))
    lines += [f"{name}: {value} ({note})" for name, value, note in totals(last, words)]
    lines += [last.hidden.worded(words)] if last.hidden else []
    return printable_lines(lines + picture.advice)


def wrong_meters_text(lineups: Lineups, words: Words) -> str:
    if not lineups.stops:
        return printable_lines(lineups.advice or [words("teaching.empty")])
    now = lineups.stops[-1]
    lines = [f"{words('wrong.true')}: {truth(now, words)}"]
    for index, (name, reading) in enumerate(zip(lineups.mistakes, now.readings, strict=True)):
        line = f"[{words(f'wrong.badge.{reading.verdict}')}] {words(f'wrong.{name}')}"
        if reading.error:
            line += f": {shown_by(reading)}{words('text.comma')}{reading.error.worded(words)}"
        lines += [line, f"    {explanation(lineups, index, words)}"]
    return printable_lines(lines + lineups.advice)


def experiment_text(experiment: Experiment, words: Words) -> str:
    lines = [
        f"{words(f'teaching.{curve.name}')}: {last_value(curve, curve.values)}"
        + (f" ({comparison(experiment, curve, words)})" if curve.baseline else "")
        for curve in experiment.curves
    ]
    said = filter(None, (experiment.verdict, experiment.note))
    return "\n".join([*lines, *(each.worded(words) for each in said)])


def totals(column: Column, words: Words) -> list[tuple[str, str, str]]:
    """The name, the value and a note, for context and for the bill."""
    notes = [words("columns.area")]
    if column.ratio:
        notes.append(words("columns.ratio", ratio=column.ratio))
    context = _tokens(column.context, words, is_bound=column.is_bound)
    billed = words.floor(_tokens(column.billed, words), column.is_complete or column.billed is None)
    return [
        (words("teaching.context"), context, words("columns.height")),
        (words("teaching.billed"), billed, words("text.comma").join(notes)),
    ]


def truth(lineup: Lineup, words: Words) -> str:
    tokens = _tokens(lineup.tokens, words, is_bound=lineup.is_bound)
    notes = [] if lineup.fraction is None else [percent(lineup.fraction)]
    if lineup.tokens is not None and lineup.state != "measured":
        notes.append(words(f"state.{lineup.state}"))
    return f"{tokens} ({words('text.comma').join(notes)})" if notes else tokens


def shown_by(reading: WrongReading) -> str:
    if reading.tokens is None:
        return "—"
    share = "" if reading.fraction is None else f" ({percent(reading.fraction)})"
    return f"{reading.tokens:,}{share}"


def explanation(lineups: Lineups, index: int, words: Words) -> str:
    """Why a meter is wrong at the last stop, or why it is not and where it is."""
    reading, worst = lineups.stops[-1].readings[index], lineups.worst[index]
    cause = reading.cause.worded(words)
    if reading.verdict == "wrong":
        return cause
    if worst is None:
        return f"{cause} {words('wrong.never_lately' if lineups.earlier else 'wrong.never')}"
    return f"{cause} {words('wrong.elsewhere', stop=lineups.stops[worst].title.worded(words))}"


def last_value(curve: FigureCurve, values: list[float]) -> str:
    if not values:
        return "—"
    return money(values[-1]) if curve.name == "cost" else f"{values[-1]:,}"


def comparison(experiment: Experiment, curve: FigureCurve, words: Words) -> str:
    baseline = experiment.baseline.worded(words) if experiment.baseline else ""
    cut = words("text.comma") + experiment.cut_short.worded(words) if experiment.cut_short else ""
    return f"{baseline}: {last_value(curve, curve.baseline)}{cut}"


def _column_line(column: Column, tallest: int, words: Words) -> str:
    title = column.title.worded(words)
    if column.number is None:
        return f" {title} ".center(_BAR_WIDTH, "-")
    reread, new, reply, passes = column.parts
    if not column.height:
        return f"{'':{_BAR_WIDTH}} {title}: {column.story.worded(words)}"
    old, whole = (round(each / tallest * _BAR_WIDTH) for each in (reread, column.height))
    parts = words("columns.line", reread=reread, new=new, reply=reply)
    if passes:
        parts += f" + {passes:,} {words('columns.passes')}"
    return f"{'.' * old + '#' * (whole - old):{_BAR_WIDTH}} {title}: {column.height:,} = {parts}"


def _tokens(count: int | None, words: Words, *, is_bound: bool = False) -> str:
    if count is None:
        return words("text.unknown")
    return words("gauge.at_most", tokens=count) if is_bound else f"{count:,}"
