"""The gauge and the timeline with no script. The same traffic gives the same HTML."""

from ..core.meter import Meter
from . import pictures
from .cell_scope import CellScope
from .figures import SEGMENTS, Charge, Setup, TimelineRow
from .frame import Frame, FrameBuilder
from .markup import LEVELS, RULE, legend_key, muted, notice_box, plain, spread, still_card
from .series import Drop
from .words import Words, money, percent, short

_COLUMNS = 110


def still_html(
    meter: Meter, words: Words, *, compact: bool = False, cell: CellScope | None = None
) -> str:
    builder = meter.attachment(FrameBuilder)
    frame = builder.frame(words, compact=compact, cell=cell, recent=0, buckets=_COLUMNS)
    row, setup = frame.now.row, frame.now.setup
    headline, bar = _headline(frame, row, setup, words), pictures.bar(row, setup)
    notices = [_limits(frame), *map(notice_box, frame.advice)]
    if compact:
        return still_card(_stacked(headline, bar, *notices), words.locale)
    gauge = [bar, _legend(row, setup, words), _findings(frame, row, words), _bills(frame, words)]
    timeline = _timeline(frame, words) if frame.count > frame.is_brief else []
    if frame.is_brief:
        summary = f'<summary style="cursor:pointer">{headline}</summary>'
        folded = f"<details>{summary}{_stacked(*gauge, *timeline)}</details>"
        return still_card(folded + _stacked(*notices), words.locale)
    return still_card(_stacked(headline, *gauge, *notices, *timeline), words.locale)


def _stacked(*blocks: str) -> str:
    return "".join(f'<div style="margin:6px 0">{block}</div>' for block in blocks if block)


def _headline(frame: Frame, row: TimelineRow, setup: Setup, words: Words) -> str:
    bound = "≤ " if setup.is_bound else ""
    tokens = "—" if row.tokens is None else f"{bound}{row.tokens:,}"
    hero = tokens if row.fraction is None else bound + percent(row.fraction)
    guess = "~" if setup.is_guess else ""
    window = f"/ {guess}{setup.capacity:,}" if setup.capacity else words("gauge.no_window")
    window = window if setup.capacity or setup.model or row.tokens else ""
    colour = "" if row.tokens is None else f";color:{LEVELS[setup.level]}"
    is_line = frame.is_compact or frame.is_brief
    title = (is_line and frame.name) or words("gauge.context")
    return spread(
        f"<b>{plain(title)}</b>",
        f'<b style="font-size:{14 if is_line else 26}px{colour}">{plain(hero)}</b>',
        ("" if row.fraction is None else f"<b>{tokens}</b> ") + muted(window),
        words(f"state.{setup.state}"),
        muted(_brief_bill(frame, words) if is_line else frame.name or ""),
        muted("" if frame.is_brief else setup.model or ""),
    )


def _brief_bill(frame: Frame, words: Words) -> str:
    """The cell's bill where there is one, else the whole bill."""
    row, setup, cell = frame.now.row, frame.now.setup, frame.cell
    total, cost = (cell.total, cell.cost) if cell else (row.billed_tokens, row.billed_cost)
    is_complete = cell.is_complete if cell else setup.is_complete
    is_priced = is_complete and not (cell.unpriced if cell else setup.is_partly_priced)
    tokens = "—" if total is None else ("" if is_complete else "≥ ") + short(total, is_complete)
    whole = "bill.brief_simulated" if setup.is_simulated else "bill.brief"
    text = words("bill.brief_cell" if cell else whole, tokens=tokens)
    return text if cost is None else f"{text} · {'' if is_priced else '≥ '}{money(cost, is_priced)}"


def _legend(row: TimelineRow, setup: Setup, words: Words) -> str:
    colours = pictures.segment_colours(setup.level)
    keys = [
        legend_key(colours[name], f"{words(f'part.{name}')} {count:,}")
        for name, count in zip(SEGMENTS, row.segments, strict=True)
        if count is not None
    ]
    if row.last_known is not None:
        keys.append(muted(words("gauge.last_known", tokens=row.last_known)))
    if setup.threshold:
        keys.append(muted("┃ " + words("gauge.compacts_at", tokens=short(setup.threshold))))
    return spread(*keys)


def _findings(frame: Frame, row: TimelineRow, words: Words) -> str:
    if frame.compaction:
        return words(f"compaction.{frame.compaction}")
    if row.drop:
        return plain(_drop_sentence(row.drop, words))
    if row.culprit is None:
        has_traffic = frame.count or row.billed_requests or not frame.now.setup.is_complete
        return "" if has_traffic else muted(words("gauge.empty"))
    kind, tool, share = row.culprit
    key = "culprit.tool" if tool else f"culprit.{kind}"
    return plain(words(key, tool=tool or "", share=percent(round(share, 2))))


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
    whole = "bill.total_simulated" if frame.now.setup.is_simulated else "bill.total"
    charges = {"bill.turn": frame.turn, "bill.cell": frame.cell, whole: billed}
    stats = [
        _stat(
            words(key),
            "—" if each.total is None else words.floor(f"{each.total:,}", each.is_complete),
            words("count.requests", n=each.requests),
        )
        for key, each in charges.items()
        if each is not None
    ]
    stats.append(_cost(billed, words))
    style = f"padding:7px 0;border-top:{RULE};border-bottom:{RULE}"
    return f'<div style="{style}">{spread(*stats, gap=24)}</div>'


def _cost(billed: Charge, words: Words) -> str:
    bound = "≥ " if billed.unpriced and billed.is_complete else ""
    cost = "—"
    if billed.cost is not None:
        amount = money(billed.cost, billed.is_complete and not billed.unpriced)
        cost = words.floor(bound + amount, billed.is_complete)
    note = (
        words("cost.saved", cost=money(billed.saved)) if billed.saved and billed.saved > 0 else ""
    )
    if billed.unpriced:
        note = words("cost.unpriced", models=", ".join(billed.unpriced))
    return _stat(words("bill.cost"), cost, note)


def _limits(frame: Frame) -> str:
    stats = [_stat(each.label, each.text, "") for each in frame.limits]
    return spread(*stats, gap=24) if stats else ""


def _timeline(frame: Frame, words: Words) -> list[str]:
    picture, colours = pictures.timeline(frame, words)
    keys = [legend_key(colour, words(f"part.{part}")) for part, colour in colours.items()]
    if frame.now.setup.capacity:
        keys.append(muted("╌ " + words("key.window")))
    return [f"<b>{words('timeline.title')}</b>", picture, spread(*keys)]


def _stat(label: str, value: str, note: str) -> str:
    return f"{muted(label)} <b>{plain(value)}</b> {muted(note)}"
