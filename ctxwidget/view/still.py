"""The gauge and the timeline with no script, for a saved notebook and its exports.

Sanitisers drop inline SVG and keep images, so the pictures are images. An image cannot follow the
page's theme, so their colours suit light and dark alike. The same traffic gives the same HTML.
"""

from html import escape

from ..core.meter import Meter
from . import pictures
from .figures import SEGMENTS, Charge, Row, Setup
from .frame import Frame, Framer
from .series import Drop
from .words import Words, money, percent, short

_COLUMNS = 110
_RULE = "1px solid rgba(128,128,128,0.3)"
_CARD = (
    f"max-width:926px;margin:4px 0;padding:6px 16px;border:{_RULE};border-radius:10px;"
    "font-size:13px;line-height:1.45"
)
# Without its kernel, the live widget before this view can only say that its model is missing.
_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(~ .jp-OutputArea-child .ctxwidget-still)"
    ":has(> .jupyter-widgets:not(:has(*))){display:none}</style>"
)


def still_html(
    meter: Meter, *, locale: str = "en", compact: bool = False, since: int | None = None
) -> str:
    words = Words(locale)
    cell = None if since is None else meter.bill_since(since)
    framer = meter.attachment(Framer)
    frame = framer.frame(words, compact=compact, cell=cell, recent=0, buckets=_COLUMNS)
    row, setup = frame.now.row, frame.now.setup
    blocks = [_headline(frame, row, setup, words), pictures.bar(row, setup)]
    if not compact:
        blocks += [_legend(row, setup, words), _findings(frame, row, words), _bills(frame, words)]
        if frame.count:
            blocks += _timeline(frame, words)
    blocks += [escape(sentence) for sentence in frame.advice]
    body = "".join(f'<div style="margin:6px 0">{block}</div>' for block in blocks if block)
    return still_card(body, locale)


def still_card(body: str, locale: str) -> str:
    """The frame of any still view. A live widget before it in the same cell hides it."""
    attributes = f'class="ctxwidget-still" lang="{locale}" style="{_CARD}"'
    return f"<div {attributes}>{_HIDE_DEAD_WIDGET}{body}</div>"


def _headline(frame: Frame, row: Row, setup: Setup, words: Words) -> str:
    bound = "≤ " if setup.is_bound else ""
    tokens = "—" if row.tokens is None else f"{bound}{row.tokens:,}"
    hero = tokens if row.fraction is None else bound + percent(row.fraction)
    guess = "~" if setup.is_guess else ""
    window = f"/ {guess}{setup.capacity:,}" if setup.capacity else words("gauge.no_window")
    colour = "" if row.tokens is None else f";color:{pictures.LEVELS[setup.level]}"
    title = (frame.is_compact and frame.name) or words("gauge.context")
    return _spread(
        f"<b>{escape(title)}</b>",
        f'<b style="font-size:{14 if frame.is_compact else 26}px{colour}">{escape(hero)}</b>',
        ("" if row.fraction is None else f"<b>{tokens}</b> ") + _muted(window),
        words(f"state.{setup.state}"),
        _muted(setup.model or ""),
    )


def _legend(row: Row, setup: Setup, words: Words) -> str:
    colours = pictures.segment_colours(setup.level)
    keys = [
        _key(colours[name], f"{words(f'part.{name}')} {count:,}")
        for name, count in zip(SEGMENTS, row.segments, strict=True)
        if count is not None
    ]
    if row.last_known is not None:
        keys.append(_muted(words("gauge.last_known", tokens=row.last_known)))
    if setup.threshold:
        keys.append(_muted("┃ " + words("gauge.compacts_at", tokens=short(setup.threshold))))
    return _spread(*keys)


def _findings(frame: Frame, row: Row, words: Words) -> str:
    if frame.compaction:
        return words(f"compaction.{frame.compaction}")
    if row.drop:
        return escape(_drop_sentence(row.drop, words))
    if row.culprit is None:
        return "" if frame.count else _muted(words("gauge.empty"))
    kind, tool, share = row.culprit
    key = "culprit.tool" if tool else f"culprit.{kind}"
    return escape(words(key, tool=tool or "", share=percent(share)))


def _drop_sentence(drop: Drop, words: Words) -> str:
    cause = words(f"drop.{drop.cause}")
    if drop.trigger:
        cause = words("drop.triggered", cause=cause, trigger=words(f"trigger.{drop.trigger}"))
    if drop.before is not None:
        cause = words("drop.from", cause=cause, tokens=short(drop.before))
    return words("drop.fell" if drop.fell else "drop.reset", cause=cause, tokens=drop.fell or 0)


def _bills(frame: Frame, words: Words) -> str:
    billed = frame.now.details.billed if frame.now.details else None
    if billed is None or billed.total is None:
        return ""
    charges = {"bill.turn": frame.turn, "bill.cell": frame.cell, "bill.total": billed}
    stats = [
        _stat(
            words(key),
            "—" if each.total is None else f"{each.total:,}",
            words("count.requests", n=each.requests),
        )
        for key, each in charges.items()
        if each is not None
    ]
    stats.append(_cost(billed, words))
    style = f"padding:7px 0;border-top:{_RULE};border-bottom:{_RULE}"
    return f'<div style="{style}">{_spread(*stats, gap=24)}</div>'


def _cost(billed: Charge, words: Words) -> str:
    cost = "—" if billed.cost is None else ("≥ " if billed.unpriced else "") + money(billed.cost)
    note = words("bill.cached", share=percent(billed.cached)) if billed.cached else ""
    if billed.unpriced:
        note = words("cost.unpriced", models=", ".join(billed.unpriced))
    return _stat(words("bill.cost"), cost, note)


def _timeline(frame: Frame, words: Words) -> list[str]:
    picture, colours = pictures.timeline(frame, words)
    keys = [_key(colour, words(f"part.{part}")) for part, colour in colours.items()]
    if frame.now.setup.capacity:
        keys.append(_muted("╌ " + words("key.window")))
    return [f"<b>{words('timeline.title')}</b>", picture, _spread(*keys)]


def _stat(label: str, value: str, note: str) -> str:
    return f"{_muted(label)} <b>{escape(value)}</b> {_muted(note)}"


def _key(colour: str, label: str) -> str:
    return f'<span style="color:{colour}">■</span> {_muted(label)}'


def _muted(text: str) -> str:
    # A notebook would set the text between two dollar signs as mathematics.
    shown = escape(text).replace("$", "<span>$</span>")
    return text and f'<span style="opacity:0.8">{shown}</span>'


def _spread(*pieces: str, gap: int = 12) -> str:
    style = f"display:inline-block;margin-right:{gap}px"
    return " ".join(f'<span style="{style}">{piece}</span>' for piece in pieces if piece)
