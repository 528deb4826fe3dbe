"""Runs as plain text. It holds no time, so the same runs give the same text."""

import unicodedata
from collections.abc import Sequence

from ..core.bills import Bill
from ..core.encoding import printable
from ..view.notices import advice, assumptions
from ..view.text import bill_text, describe
from ..view.words import Words, money, percent
from .members import NamedRun, RunSummary
from .run_set import RunSet
from .tables import parameter_names

_FIGURES = ("requests", "peak", "final", "billed", "cost", "cache", "compactions")
# A sweep's repr should fit on a screen.
MOST_ROWS = 20


def describe_runs(runs: RunSet, locale: str = "en", most: int | None = MOST_ROWS) -> str:
    words = Words(locale, "compare")
    with runs.lock:
        entries, bill, notices = runs.entries(), runs.billed(), advice(runs.notices(), words)
    notices = awaited(runs, words) + assumed(entries, words) + unread_files(runs, words) + notices
    if not entries:
        return "\n".join([words("compare.empty"), *notices])
    rows, labels = cells(entries[:most], words)
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = [headline(entries, bill, words), *overhead_share(runs.overhead(), words)]
    for row in rows:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (
            cell + gap if column < labels else gap + cell
            for column, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        )
        lines.append("  ".join(padded))
    if left_out := len(entries) + 1 - len(rows):
        lines.append(words("compare.more", n=left_out))
    return "\n".join(lines + notices)


def describe_run(entry: NamedRun, locale: str) -> str:
    words = Words(locale, "compare")
    peak = _context(entry.summary.peak_context, entry.summary.is_upper_bound, words)
    gauge, *rest = describe(entry.run.meter, locale=locale).split("\n")
    return "\n".join([gauge, f"{words('runs.peak')}: {peak}", *rest])


def overhead_share(bill: Bill, words: Words) -> list[str]:
    """A line under the whole bill, if there is any overhead."""
    has_any = bill.requests or bill.total
    return [words("compare.overhead", bill=bill_text(bill, words))] if has_any else []


def unread_files(runs: RunSet, words: Words) -> list[str]:
    """A sentence, if any file is missing from the runs. Only some of those are notices too."""
    return [words("compare.unreadable", n=len(runs.errors))] if runs.errors else []


def awaited(runs: RunSet, words: Words) -> list[str]:
    folder = runs.awaited
    return [printable(words("follow.missing", path=str(folder)))] if folder else []


def assumed(entries: Sequence[NamedRun], words: Words) -> list[str]:
    return assumptions((entry.run.simulation for entry in entries), words)


def headline(entries: Sequence[NamedRun], bill: Bill, words: Words) -> str:
    count, total = sum(entry.summary.is_simulated for entry in entries), bill_text(bill, words)
    replays = words("compare.replays", n=count)
    if count == len(entries):
        return words("compare.headline_simulated", runs=replays, bill=total)
    runs = words("compare.runs", n=len(entries) - count)
    beside = words("text.comma") + words("compare.beside", replays=replays) if count else ""
    return words("compare.headline", runs=runs, bill=total) + beside


def cells(entries: Sequence[NamedRun], words: Words) -> tuple[list[list[str]], int]:
    """A heading and a row for each run, and how many columns come before the figures."""
    parameters = parameter_names(entries)
    rows = [[words("runs.run"), *parameters, *(words(f"runs.{name}") for name in _FIGURES)]]
    has_overhead = any(entry.summary.overhead_billed != 0 for entry in entries)
    rows[0] += [words("runs.overhead")] * has_overhead
    for name, params, run, member in entries:
        no_cost = words("compare.no_price") if member.own.agent_billed().unpriced else "-"
        unknown = words("text.unknown")
        figures = (
            f"{run.requests:,}",
            _context(run.peak_context, run.is_upper_bound, words),
            _context(run.final_context, run.is_upper_bound, words),
            unknown if run.billed is None else words.floor(f"{run.billed:,}", run.is_complete),
            no_cost
            if run.cost is None
            else words.floor(money(run.cost, run.is_complete), run.is_complete),
            "-" if run.cache_share is None else percent(run.cache_share),
            f"{run.compactions:,}",
            *([_overhead(run, words)] if has_overhead else []),
        )
        shown = words("compare.simulated_group", group=name) if run.is_simulated else name
        rows.append([shown, *(str(params.get(each, "-")) for each in parameters), *figures])
    return rows, 1 + len(parameters)


def _overhead(run: RunSummary, words: Words) -> str:
    """Its cost, or with no price, its tokens."""
    if run.overhead_cost is not None:
        return words.floor(money(run.overhead_cost, run.is_complete), run.is_complete)
    if run.overhead_billed is None:
        return words("text.unknown")
    return words.floor(words("compare.n_tokens", tokens=run.overhead_billed), run.is_complete)


def _context(tokens: int | None, is_upper_bound: bool, words: Words) -> str:
    if tokens is None:
        return words("text.unknown")
    return words("gauge.at_most", tokens=tokens) if is_upper_bound else f"{tokens:,}"


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
