"""A verdict as Markdown, for a CI job's summary.

Whatever a user or a file has named goes in a code span or a fenced block, and never in a table,
so it cannot become a link, a tag, a mention or a new cell.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..core.encoding import printable
from ..monitor import StrPath
from ..storage.files import user_path
from ..view.words import money
from .baselines import SIZE_FIGURES
from .sizes import change
from .verdicts import Row, RunFigures, Verdict

SUMMARY_VARIABLE = "CTXWIDGET_SUMMARY"
# GitHub drops a summary that is over a mebibyte.
_MOST_RUNS = 20
_LABELS = {
    "peak_context": "Peak context (tokens)",
    "fraction": "Peak share of the window",
    "billed": "Billed (tokens)",
    "cost": "Cost",
    "cache_share": "From the cache",
    "compactions": "Compactions",
    "requests": "Requests",
    "sent": "Sent (bytes)",
    "peak_sent": "Largest prompt (bytes)",
    "sent_media": "Media sent (bytes)",
}


def append_summary(verdict: Verdict, path: StrPath | None) -> None:
    """With no `path`, the variable names the file. An empty name, as outside CI, is none."""
    if target := path or os.environ.get(SUMMARY_VARIABLE):
        file = user_path(target)
        file.parent.mkdir(parents=True, exist_ok=True)
        text = "\n\n".join(["", *_blocks(verdict), ""])
        # In one write, since other workers append to it too.
        with file.open("ab") as stream:
            stream.write(text.encode())


def _blocks(verdict: Verdict) -> Iterator[str]:
    what = "baseline" if verdict.baseline else "budget"
    if verdict.is_update:
        outcome = "not updated" if verdict.problems else "updated"
    else:
        outcome = "not met" if verdict.problems else "met"
    names = (_running_test(), _shortened(verdict.baseline) if verdict.baseline else "")
    heading = f"### {'❌' if verdict.problems else '✅'} Context {what} {outcome}"
    yield " · ".join([heading, *map(_code, filter(None, names))])
    runs = sorted(verdict.runs, key=lambda run: not run.has_failed)
    for run in runs[:_MOST_RUNS]:
        if run.name:
            yield f"Run {_code(run.name)}"
        if run.is_simulated:
            yield "These figures are simulated, and no measurement."
        yield "\n".join(_table(run, has_baseline=bool(verdict.baseline and not verdict.is_update)))
    if len(runs) > _MOST_RUNS:
        yield f"{len(runs) - _MOST_RUNS:,} more runs are not shown."
    if lines := verdict.first_problems() + verdict.remarks[:_MOST_RUNS]:
        text = "\n".join(lines)
        fence = _backticks(text) + "``"
        yield f"{fence}text\n{text}\n{fence}"


def _table(run: RunFigures, *, has_baseline: bool) -> Iterator[str]:
    columns = ["This run", *["Baseline", "Change"] * has_baseline, "Limit"]
    yield f"| Figure | {' | '.join(columns)} |"
    yield "|---|" + "--:|" * len(columns)
    for row in run.rows:
        value = "unknown" if row.value is None else row.bound + _amount(row, row.value)
        cells = [_LABELS[row.figure], f"**{value}** ❌" if row.has_failed else value]
        if has_baseline:
            cells += ["—" if row.stored is None else _amount(row, row.stored), _change(row)]
        least = "≥ " if row.figure == "cache_share" else ""
        unchecked = "not checked" if has_baseline else "—"
        cells.append(unchecked if row.limit is None else least + _amount(row, row.limit))
        # Most runs have no media, and a log has no sizes.
        if row.figure not in SIZE_FIGURES or row.value or row.stored:
            yield f"| {' | '.join(cells)} |"


def _amount(row: Row, amount: float) -> str:
    if row.figure == "cost":
        return money(amount, not (row.bound and amount == row.value))
    return f"{amount:.1%}" if row.figure in ("fraction", "cache_share") else f"{amount:,}"


def _change(row: Row) -> str:
    if row.value is None or row.stored is None or row.bound:
        return "—"
    if row.figure == "cache_share":
        return f"{(row.value - row.stored) * 100:+.1f} points" if row.value != row.stored else "0%"
    return change(row.stored, row.value)


def _running_test() -> str:
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
    # A kernel keeps the name of the cell that it was started for.
    return re.sub(r"(?<=\.ipynb)::.*", "", test)


def _shortened(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _code(name: str) -> str:
    ticks = _backticks(name)
    return f"{ticks} {printable(name)} {ticks}"


def _backticks(text: str) -> str:
    """More of them in a row than `text` has."""
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
