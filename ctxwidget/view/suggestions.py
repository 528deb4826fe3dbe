"""Suggestions in words, as a table, and as a list for a report of many runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from ..analysis.dataframes import typed_dataframe
from ..core.bills import Bill
from ..core.encoding import printable
from ..core.faults import warn
from ..core.meter import Meter
from ..replay.recording import Recording
from ..replay.suggestions import Suggestion, suggest
from .words import Words

if TYPE_CHECKING:
    import pandas as pd

# A report replays its runs some dozens of times, so it leaves that out beyond so many requests.
MOST_REPLAYED = 10_000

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


class Listed(msgspec.Struct):
    """`change` is that of the cost, or with no price of the tokens, as a share."""

    sentence: str
    code: str
    is_lossless: bool
    cost: float | None
    billed: int
    change: float | None


class Listing(msgspec.Struct):
    """The suggestions for many runs, with their bill as it was."""

    cost: float | None
    billed: int | None
    is_complete: bool
    rows: list[Listed]
    remarks: list[str]


def sentence(suggestion: Suggestion, words: Words) -> str:
    key = f"suggest.{suggestion.kind}"
    return worded(key, suggestion.facts, words, needs_harness=suggestion.needs_harness)


def worded(key: str, facts: dict[str, int | str], words: Words, *, needs_harness: bool) -> str:
    change = printable(words(key, **facts))
    return words("suggest.in_harness", change=change) if needs_harness else change


def share_of_change(before: float | None, after: float | None) -> float | None:
    return round((after - before) / before, 9) if before and after is not None else None


def listing(meters: Sequence[Meter], bill: Bill, words: Words) -> Listing:
    """`bill` is that of all the meters."""
    found = Listing(bill.cost, bill.total, bill.is_complete, [], [])
    if sum(len(meter.ledger.request_seqs) for meter in meters) > MOST_REPLAYED:
        found.remarks.append(words("whatif.too_long"))
        return found
    recordings = [Recording(meter) for meter in meters]
    for each in suggest(recordings):
        change, cost, saving, billed, *_ = each.outcome
        cost = None if saving is None else cost
        share = share_of_change(*((bill.total, billed) if cost is None else (bill.cost, cost)))
        row = Listed(sentence(each, words), f"runs.{change}", each.is_lossless, cost, billed, share)
        found.rows.append(row)
        found.is_complete &= cost is None or not bill.unpriced
    found.remarks = doubts(recordings, words) or ([] if found.rows else [words("whatif.lean")])
    return found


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
        change, cost, saving, billed, peak, margin, *_ = each.outcome
        figures = cost, saving, peak, margin, each.is_lossless, billed, is_complete, True
        rows.append((sentence(each, words), f"{owner}.{change}", *figures))
    return rows
