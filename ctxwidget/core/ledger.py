"""The records, in order, with the indexes that make every question cheap to answer."""

import weakref
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from .history import History
from .records import (
    UPPER_BOUNDS,
    Clearing,
    Declaration,
    MainChoice,
    Record,
    Request,
    Totals,
    Window,
)

Change = tuple[Record | None, Record]


class Ledger:
    """A list of records in which a revision replaces the record with the same `seq`.

    Putting the latest revisions into an empty ledger, in order, gives the same ledger.

    Attributes:
        request_seqs: The seq of each request that is not void. Its place, from 1, is its number.
        unreported: By session, the seqs of requests that its totals do not include yet.
        largest_prompts: By model, the largest prompt that it accepted.
    """

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.histories: dict[str, History] = {}
        self.names: dict[str, str] = {}
        self.main_choice: MainChoice | None = None
        self.request_seqs: list[int] = []
        self.request_ids: dict[str, int] = {}
        self.mark_ids: set[tuple[type, str]] = set()
        self.windows: dict[str | None, list[Window]] = {}
        self.largest_prompts: dict[str | None, int] = {}
        self.unreported: defaultdict[str, set[int]] = defaultdict(set)
        self.totals_by_session: dict[str, Totals] = {}
        self.latest_totals: Totals | None = None
        self._cursors: list[weakref.ref[Cursor]] = []

    @property
    def next_seq(self) -> int:
        return len(self.records)

    @property
    def main(self) -> History | None:
        return self.histories[self.main_choice.conversation] if self.main_choice else None

    def request(self, seq: int) -> Request:
        return self.records[seq]  # type: ignore[return-value]

    def requests(self) -> Iterator[Request]:
        """Every request record that is not void, in order."""
        return map(self.request, self.request_seqs)

    def number_of(self, seq: int) -> int:
        """What users call the request with this seq."""
        return bisect_right(self.request_seqs, seq)

    def cursor(self, since: int = 0) -> "Cursor":
        """A reader of the records from the seq `since` on, and of their later revisions."""
        cursor = Cursor(self, since)
        self._cursors = [each for each in self._cursors if each() is not None]
        self._cursors.append(weakref.ref(cursor))
        return cursor

    def put(self, record: Record) -> None:
        """Add a record whose seq is `next_seq`, or revise an earlier one."""
        records, seq = self.records, record.seq
        if seq == len(records):
            if type(record) is Request:
                self._index_request(None, record)
            else:
                self._index(None, record)
            records.append(record)
            return
        if not 0 <= seq < len(records) or type(records[seq]) is not type(record):
            raise ValueError(f"record {seq} does not follow from the {len(records)} before it")
        self._index(records[seq], record)
        self._swap(record)

    def put_steps(self, history: History, steps: list[Request]) -> None:
        """A quicker `put` for the records of steps, whose items are in the table already."""
        seqs = list(range(steps[0].seq, steps[-1].seq + 1))
        self.records += steps
        self.request_seqs += seqs
        history.index_steps(steps[0].turn, seqs)
        ids, unreported, largest = self.request_ids, self.unreported, self.largest_prompts
        for step in steps:
            ids[step.id or ""] = step.seq
            unreported[step.session or ""].add(step.seq)
            model, prompt = step.window_model or step.model, step.usage.prompt or 0
            if prompt > largest.get(model, 0):
                largest[model] = prompt

    def settle(self, request: Request, *, is_reported: bool) -> None:
        """Totals have come that include an unreported request, or that show that none will."""
        self.unreported[request.session or ""].discard(request.seq)
        if is_reported:
            self._swap(replace(request, is_reported=True))
        else:
            self._swap(replace(request, session=None))

    def _swap(self, record: Record) -> None:
        old, self.records[record.seq] = self.records[record.seq], record
        for reference in self._cursors:
            if cursor := reference():
                cursor.note_revision(old)

    def _index(self, old: Record | None, record: Record) -> None:
        if isinstance(record, Request):
            self._index_request(old, record)  # type: ignore[arg-type]
        elif isinstance(record, Declaration):
            self._index_declaration(record)
        elif isinstance(record, Window):
            self.windows.setdefault(record.model, []).append(record)
        elif isinstance(record, MainChoice):
            self._history(record.conversation)
            self.main_choice = record
        else:
            self._history(record.conversation).index_mark(old, record)
            if mark_id := getattr(record, "id", None):
                self.mark_ids.add((type(record), mark_id))
            if isinstance(record, Totals):
                self.latest_totals = self.totals_by_session[record.session] = record
            elif isinstance(record, Clearing):
                self.latest_totals = None

    def _index_request(self, old: Request | None, request: Request) -> None:
        seq, session = request.seq, request.session
        history = self.histories.get(request.conversation) or self._history(request.conversation)
        history.index_request(old, request)
        if old is None:
            if request.kind != "void":
                self.request_seqs.append(seq)
        else:
            if request.kind == "void" and old.kind != "void":
                del self.request_seqs[self.number_of(seq) - 1]
            if old.session is not None and not old.is_reported:
                self.unreported[old.session].discard(seq)
        if request.id is not None:
            self.request_ids[request.id] = seq
        if session is not None and not request.is_reported:
            self.unreported[session].add(seq)
        if request.reading and request.status == "completed" and request.source not in UPPER_BOUNDS:
            model, prompt = request.window_model or request.model, request.reading.prompt or 0
            if prompt > self.largest_prompts.get(model, 0):
                self.largest_prompts[model] = prompt

    def _index_declaration(self, declaration: Declaration) -> None:
        if declaration.parent is not None:
            self._history(declaration.parent)
        if history := self.histories.get(declaration.key):
            self.names.pop(history.declaration.name, None)
            history.declaration = declaration
        else:
            self.histories[declaration.key] = History(declaration, self.records)
        self.names[declaration.name] = declaration.key

    def _history(self, key: str) -> History:
        try:
            return self.histories[key]
        except KeyError:
            raise ValueError(f"no conversation {key!r} was declared") from None


class Cursor:
    """Lets a sum, a chart or a journal follow the ledger, paying only for what changed."""

    def __init__(self, ledger: Ledger, since: int) -> None:
        self._records = ledger.records
        self._since = self._unread = since
        self._revised: dict[int, Record] = {}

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
