"""Suggestions in words, and as a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..analysis.dataframes import typed_dataframe
from ..core.encoding import printable
from ..core.faults import warn
from ..core.meter import Meter
from ..replay.recording import Recording
from ..replay.suggestions import Suggestion, suggest
from .words import Words

if TYPE_CHECKING:
    import pandas as pd

SUGGESTION_COLUMNS = {
    "change": "string",
    "replay": "string",
    "cost": "Float64",
    "saving": "Float64",
    "peak_context": "Int64",
    "margin": "Int64",
    "is_lossless": "boolean",
    "billed": "Int64",
    "is_complete": "boolean",
    "is_simulated": "boolean",
}


def sentence(suggestion: Suggestion, words: Words) -> str:
    change = printable(words(f"suggest.{suggestion.kind}", **suggestion.facts))
    return words("suggest.in_harness", change=change) if suggestion.needs_harness else change


def doubts(recordings: Sequence[Recording], words: Words) -> list[str]:
    """Why some changes could not be tried or priced."""
    runs = [each for each in recordings if each.requests]
    counts = {
        "suggest.unseen": sum(not each.is_seen for each in runs),
        "suggest.unpriced": sum(
            each.billed.cost is None or bool(each.billed.unpriced) for each in runs
        ),
    }
    return [words(key, n=count) for key, count in counts.items() if count]


def suggestions_table(
    meters: Sequence[Meter], owner: str, words: Words, *, is_complete: bool = True
) -> "pd.DataFrame":
    """`owner` is the name before `.replay` in the text to paste."""
    recordings = [Recording(meter) for meter in meters]
    for doubt in doubts(recordings, words):
        warn(doubt)
    is_complete &= all(each.billed.is_complete for each in recordings)
    rows = suggestion_rows(suggest(recordings), owner, words, is_complete)
    return typed_dataframe(rows, SUGGESTION_COLUMNS)


def suggestion_rows(
    suggestions: Sequence[Suggestion], owner: str, words: Words, is_complete: bool
) -> list[tuple[Any, ...]]:
    rows = []
    for each in suggestions:
        change, cost, saving, billed, peak, margin, _ = each.outcome
        figures = cost, saving, peak, margin, each.is_lossless, billed, is_complete, True
        rows.append((sentence(each, words), f"{owner}.{change}", *figures))
    return rows
