"""The records, in order, with the indexes that make every question cheap to answer.

This module only reads. `indexing` changes a ledger, and only `writer` may import that.
"""

import weakref
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from .history import History
from .notices import Subject
from .records import MainChoice, Record, Request, Simulation, Totals, Window

Change = tuple[Record | None, Record]


def untagged(model: str | None) -> str | None:
    """To Ollama, "qwen3" and "qwen3:latest" are one model."""
    return model and model.removesuffix(":latest")


class Ledger:
    """A list of records in which a revision replaces the record with the same `seq`.

    The records are the truth. Putting their latest revisions into an empty ledger, in order,
    gives the same indexes.

    Attributes:
        changes: How many times it has changed.
        overhead: The keys of the conversations that are overhead.
        request_seqs: The seq of each request that is not void. Its place, from 1, is its number.
        request_ids: By id or link, the seq of the latest request that had it.
        reused_ids: By id and prompt count, the seq of a request whose id a later one had too.
        unreported: By session, the seqs of requests that its totals do not include yet.
        windows: By `untagged` model, and then by the window that was asked for, what was reported.
        asked_windows: By `untagged` model, the window that its latest request asked for.
        unread: By session, the seqs of notices that its next totals will close.
        floors: By session, the seqs of totals that state how far it had got.
        parts: By session, the seqs of totals that stand beside its requests.
        origins: By session, the one that it was forked from.
        last_copies: By session, the id of the last request that it copied from that one.
        formats_by_session: The formats in which each session's requests were recorded.
        largest_prompts: By model, the largest prompt that it accepted.
        notices: How often each thing was missed or doubted.
    """

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.changes = 0
        self.cursors: list[weakref.ref[Cursor]] = []
        self.histories: dict[str, History] = {}
        self.names: dict[str, str] = {}
        self.overhead: set[str] = set()
        self.main_choice: MainChoice | None = None
        self.request_seqs: list[int] = []
        self.request_ids: dict[str, int] = {}
        self.reused_ids: dict[tuple[str, int | None], int] = {}
        self.mark_ids: set[tuple[type, str]] = set()
        self.windows: dict[str | None, dict[int | None, list[Window]]] = {}
        self.asked_windows: dict[str | None, int | None] = {}
        self.largest_prompts: dict[str | None, int] = {}
        self.unreported: defaultdict[str, set[int]] = defaultdict(set)
        self.unread: dict[str, set[int]] = {}
        self.floors: dict[str, list[int]] = {}
        self.parts: dict[str, list[int]] = {}
        self.origins: dict[str, str] = {}
        self.last_copies: dict[str, str] = {}
        self.formats_by_session: dict[str, tuple[str, ...]] = {}
        self.totals_by_session: dict[str, Totals] = {}
        self.latest_totals: Totals | None = None
        self.notices: Counter[Subject] = Counter()
        self.simulation: Simulation | None = None

    @property
    def next_seq(self) -> int:
        return len(self.records)

    @property
    def main(self) -> History | None:
        return self.histories[self.main_choice.conversation] if self.main_choice else None

    def counts_towards_peak(self, history: History) -> bool:
        """Whether its context is the run's own: it is neither a stated subagent nor overhead."""
        declared = history.declaration
        return history is self.main or not (declared.is_stated_subagent or declared.is_overhead)

    def request(self, seq: int) -> Request:
        return self.records[seq]  # type: ignore[return-value]

    def requests(self) -> Iterator[Request]:
        """Every request record that is not void, in order."""
        return map(self.request, self.request_seqs)

    def number_of(self, seq: int) -> int:
        """What users call the request with this seq."""
        return bisect_right(self.request_seqs, seq)

    def call_labels(self) -> dict[str, str]:
        """By id, the user's label for each tool call that has both."""
        tables = (history.items.labels for history in self.histories.values())
        return {call: label for each in tables for (call, _), label in each.items() if call}

    def cursor(self, since: int = 0) -> "Cursor":
        """A reader of the records from the seq `since` on, and of their later revisions."""
        cursor = Cursor(self, since)
        self.cursors = [each for each in self.cursors if each() is not None]
        self.cursors.append(weakref.ref(cursor))
        return cursor


class Cursor:
    """Lets a sum, a chart or a journal follow the ledger, paying only for what changed."""

    def __init__(self, ledger: Ledger, since: int) -> None:
        self._records = ledger.records
        self._since = self._unread = since
        self._revised: dict[int, Record] = {}
        self.is_torn = False

    def catch_up(
        self, apply: Callable[[list[Change]], object], start_over: Callable[[], object]
    ) -> None:
        """Give `apply` the changes, if there are any.

        If the last catching up was cut short, as by Ctrl-C, what it left cannot be trusted. Then
        `start_over` is called first, and every record is given again.
        """
        if self.is_torn:
            start_over()
            self._revised, self._unread = {}, self._since
        if self._revised or self._unread < len(self._records):
            self.is_torn = True
            apply(self.changes())
        self.is_torn = False

    def note_revision(self, old: Record) -> None:
        if self._since <= old.seq < self._unread:
            self._revised.setdefault(old.seq, old)

    def changes(self) -> list[Change]:
        """(As last read or `None`, as it is now) for each record that is revised or new."""
        changes: list[Change] = [(old, self._records[seq]) for seq, old in self._revised.items()]
        changes += [(None, record) for record in self._records[self._unread :]]
        self._revised.clear()
        self._unread = max(self._unread, len(self._records))
        return changes
