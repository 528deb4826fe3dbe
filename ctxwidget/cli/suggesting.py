"""What `ctxwidget suggest` prints."""

from collections.abc import Iterator

from ..core.encoding import printable_lines
from ..replay.recording import Recording
from ..replay.suggestions import Suggestion, has_overflowed, suggest
from ..runs.members import in_total
from ..runs.run_set import RunSet
from ..runs.tables import TypedTable
from ..runs.text import assumed, headline, unread_files
from ..view.notices import advice
from ..view.suggestions import SUGGESTION_COLUMNS, doubts, sentence, suggestion_rows
from ..view.words import Words, money


class SuggestionReport:
    """The suggestions for all the runs together. Making one does the replays."""

    def __init__(self, runs: RunSet, locale: str) -> None:
        self._runs, self._words = runs, Words(locale, "compare")
        self._entries, self._bill = runs.entries(), runs.billed()
        members = dict.fromkeys(in_total(runs.members()))
        peaks = (each.summary.peak_context for each in self._entries if each.run in members)
        self._peak = max(filter(None, peaks), default=None)
        self._recordings = [Recording(run.own) for run in members]
        self._found = suggest(self._recordings)
        self._owner = "monitor" if len(runs) == 1 else "runs"

    def table(self) -> TypedTable:
        rows = suggestion_rows(self._found, self._owner, self._words, self._bill.is_complete)
        return TypedTable(SUGGESTION_COLUMNS, rows)

    def remarks(self) -> list[str]:
        """What a table has no place for."""
        return [self._verdict(), *self._doubts()]

    def text(self) -> str:
        lines = [headline(self._entries, self._bill, self._words), self._verdict()]
        for number, each in enumerate(self._found, 1):
            lines += ["", f"{number}. {sentence(each, self._words)}"]
            lines += [f"   {line}" for line in self._details(each)]
        ending = [self._words("suggestions.apart")] if len(self._found) > 1 else []
        ending += self._doubts()
        return printable_lines([*lines, "", *ending] if ending else lines)

    def _verdict(self) -> str:
        key = "suggestions.heading" if self._found else "suggestions.lean"
        return self._words(key, assumption=self._words("simulation.assumption"))

    def _doubts(self) -> list[str]:
        """What could not be tried, and what the runs missed."""
        words, empty = self._words, self._empty_runs()
        return [
            *assumed(self._entries, words),
            *doubts(self._recordings, words),
            *self._overflows(),
            *([words("suggestions.no_requests", n=empty)] if empty else []),
            *unread_files(self._runs, words),
            *advice(self._runs.notices(), words),
        ]

    def _overflows(self) -> Iterator[str]:
        if count := sum(map(has_overflowed, self._recordings)):
            yield self._words("suggestions.overflowed", n=count)
            if not any(each.fits for each in self._found):
                yield self._words("suggestions.none_fits")

    def _empty_runs(self) -> int:
        """A copy of another run is none of them: its requests are replayed there."""
        pairs = zip(in_total(self._runs.members()), self._recordings, strict=True)
        return sum(not each.requests and not run.corrections for run, each in pairs)

    def _details(self, suggestion: Suggestion) -> Iterator[str]:
        words, bill, outcome = self._words, self._bill, suggestion.outcome
        figures = []
        if bill.cost is not None and outcome.cost is not None:
            is_whole = bill.is_complete and not bill.unpriced
            costs = (bill.cost, outcome.cost)
            before, after = (words.floor(money(each, is_whole), is_whole) for each in costs)
            figures.append(words("suggestions.becomes", before=before, after=after))
        if bill.total is not None and bill.total != outcome.billed:
            counts = (bill.total, outcome.billed)
            before, after = (words.floor(f"{each:,}", bill.is_complete) for each in counts)
            figures.append(words("suggestions.tokens", before=before, after=after))
        if figures:
            yield words("text.comma").join(figures)
        if self._peak and (peak := outcome.peak_context):
            key = "suggestions.same_peak" if peak == self._peak else "suggestions.peak"
            yield words(key, before=self._peak, after=peak)
        if outcome.saving is not None and outcome.saving <= 0:
            yield words("suggestions.to_fit")
        elif outcome.margin is not None:
            yield words("suggestions.margin", n=outcome.margin)
        yield words("suggestions.lossless" if suggestion.is_lossless else "suggestions.lossy")
        yield f"{self._owner}.{outcome.change}"
