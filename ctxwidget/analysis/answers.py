"""Every answer about a meter's requests, worked out when first asked for and kept up after that.

A request is known by its seq. Only the conversations that are asked about cost anything.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ..core import ledger
from ..core.history import History
from ..core.meter import Meter
from ..core.records import Compaction, Outcome, Record, Request, StatedParts
from ..core.roster import Conversation
from . import inventory
from .conversation import ConversationAnalysis, StoredSplit
from .forecast import Forecast, forecast
from .inventory import ItemRanking
from .misses import CacheMiss, MissTotal
from .parts import KINDS, UNATTRIBUTED, Change, HeldItem, Part, Split
from .trace import Trace
from .undoing import trace_of

_COLUMNS = {kind: column for column, kind in enumerate(KINDS)}


def answers_for(meter: Meter) -> "Answers":
    return meter.attachment(Answers)


class Answers:
    """Safe to use from any thread."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._lock, self._ledger, self._prices = meter.lock, meter.ledger, meter.prices
        self._cursor = self._ledger.cursor()
        self._start_over()

    def _start_over(self) -> None:
        self._statements: dict[str, list[StatedParts]] = {}
        self._analyses: dict[str, ConversationAnalysis] = {}
        self._rankings: dict[str, ItemRanking] = {}

    def split(self, seq: int) -> Split | None:
        """The request's prompt by part, or `None` if its size was not reported."""
        with self._lock:
            self._follow()
            stored = self._stored(seq)
        if stored is None:
            return None
        pairs = zip(stored.keys, stored.tokens, strict=True)
        parts = [Part(*key, tokens) for key, tokens in pairs if tokens]
        parts.sort(key=lambda part: -part.tokens)
        return Split(sum(stored.tokens), tuple(parts), stored.is_stated)

    def stacks(self, seqs: Iterable[int]) -> list[tuple[int, ...] | None]:
        """Each request's prompt by kind, in the order of `KINDS`."""
        with self._lock:
            self._follow()
            return [_stack(stored) if stored else None for stored in map(self._stored, seqs)]

    def changes(self, seq: int) -> tuple[Change, ...]:
        """What was added and dropped since the conversation's request before, largest first."""
        with self._lock:
            request = self._ledger.request(seq)
            return inventory.changes(self._current(request.conversation), request)

    def largest(self, seq: int, count: int = 5) -> tuple[HeldItem, ...]:
        with self._lock:
            request = self._ledger.request(seq)
            key = request.conversation
            analysis = self._current(key)
            ranking = self._rankings.get(key) or self._rankings.setdefault(
                key, ItemRanking(analysis)
            )
            return ranking.largest(request, count)

    def analysis(self, history: History) -> ConversationAnalysis:
        """Hold the meter's lock while reading it."""
        return self._current(history.key)

    def trace(self, history: History) -> Trace:
        with self._lock:
            return trace_of(self._current(history.key))

    def forecast(self, history: History, upto: int | None = None) -> Forecast | None:
        with self._lock:
            return forecast(self._ledger, history, self._meter.context(history, upto), upto)

    def cache_miss(self, seq: int) -> CacheMiss | None:
        with self._lock:
            request = self._ledger.request(seq)
            return self._current(request.conversation).misses.find(request, self._prices)

    def miss_seqs(self, history: History) -> Sequence[int]:
        """The conversation's misses, in order. Hold the meter's lock while reading them."""
        with self._lock:
            return self._current(history.key).misses.seqs

    def miss_totals(self, history: History, upto: int | None = None) -> tuple[MissTotal, ...]:
        """The conversation's misses by cause, the most tokens first."""
        with self._lock:
            return self._current(history.key).misses.totals(self._ledger, self._prices, upto)

    def _stored(self, seq: int) -> StoredSplit | None:
        request = self._ledger.request(seq)
        if request.reading is None:
            return None
        analysis = self._analysis(request.conversation)
        stored = analysis.splits[analysis.index_of(seq)]
        return stored or StoredSplit((UNATTRIBUTED,), (request.reading.prompt or 0,), 0, False)

    def _current(self, key: str) -> ConversationAnalysis:
        self._follow()
        return self._analysis(key)

    def _analysis(self, key: str) -> ConversationAnalysis:
        analysis = self._analyses.get(key)
        if analysis is None:
            statements = self._statements.setdefault(key, [])
            analysis = self._analyses[key] = ConversationAnalysis(
                self._ledger, self._ledger.histories[key], statements
            )
        # If Ctrl-C lands in the middle of it, all is worked out again.
        self._cursor.is_torn = True
        analysis.catch_up()
        self._cursor.is_torn = False
        return analysis

    def _follow(self) -> None:
        self._prices = self._meter.prices
        self._cursor.catch_up(self._undo_what_is_outdated, self._start_over)

    def _undo_what_is_outdated(self, changes: list[ledger.Change]) -> None:
        for old, new in changes:
            if isinstance(new, Request):
                if isinstance(old, Request) and _evidence(old) != _evidence(new):
                    self._rewind(new.conversation, new.seq)
            else:
                self._note_mark(new)

    def _note_mark(self, mark: Record) -> None:
        if isinstance(mark, StatedParts):
            statements = self._statements.setdefault(mark.conversation, [])
            statements.append(mark)
            about = self._ledger.histories[mark.conversation].latest(mark.seq)
            self._rewind(mark.conversation, about.seq if about and statements[1:] else 0)
        elif isinstance(mark, Compaction) and mark.status == "completed":
            self._rewind(mark.conversation, mark.boundary)

    def _rewind(self, key: str, seq: int) -> None:
        analysis = self._analyses.get(key)
        if analysis is None or analysis.index_of(seq) >= len(analysis.splits):
            return
        analysis.rewind(seq)
        if ranking := self._rankings.get(key):
            ranking.forget_unsized()


def _evidence(request: Request) -> tuple[object, ...]:
    return request.kind, request.model, request.source, request.reading, request.contents


def _stack(stored: StoredSplit) -> tuple[int, ...]:
    stack = [0] * len(KINDS)
    for (kind, _), tokens in zip(stored.keys, stored.tokens, strict=True):
        stack[_COLUMNS[kind]] += tokens
    return tuple(stack)


class SubagentNode(NamedTuple):
    """`depth` is 1 for a child of a conversation that is no subagent."""

    conversation: Conversation
    depth: int

    @property
    def state(self) -> Outcome | Literal["running"]:
        return self.conversation.outcome or "running"

    @property
    def returned_share(self) -> float | None:
        """What it handed back, as a share of the largest context that it built up."""
        handed_back, peak = self.conversation.handed_back, self.conversation.peak
        return handed_back / peak if handed_back is not None and peak else None


def subagent_tree(meter: Meter) -> list[SubagentNode]:
    """Every subagent, each followed by its own, and siblings in the order in which they began."""
    with meter.lock:
        histories = meter.ledger.histories
        children: dict[str | None, list[str]] = {}
        for key, history in histories.items():
            children.setdefault(history.declaration.parent, []).append(key)
        tree = []
        pending = [(key, 0) for key in reversed(children.get(None, ()))]
        while pending:
            key, depth = pending.pop()
            if depth:
                tree.append(SubagentNode(meter.conversation(histories[key]), depth))
            pending += [(child, depth + 1) for child in reversed(children.get(key, ()))]
        return tree
