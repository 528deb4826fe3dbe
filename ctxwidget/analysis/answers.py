"""Every answer about a meter's requests, worked out when first asked for and kept up after that.

A request is known by its seq. Only the conversations that are asked about cost anything.
"""

from collections.abc import Iterable, Sequence

from ..core.history import History
from ..core.meter import Meter
from ..core.records import Compaction, Record, Request, StatedParts
from . import inventory
from .forecast import Forecast, forecast
from .inventory import Ranking
from .misses import CacheMiss, MissTotal
from .parts import KINDS, UNATTRIBUTED, Change, Held, Part, Split
from .trail import Step, Trail

_COLUMNS = {kind: column for column, kind in enumerate(KINDS)}


def answers_for(meter: Meter) -> "Answers":
    return meter.attachment(Answers)


class Answers:
    """Safe to use from any thread."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._lock, self._ledger, self._prices = meter.lock, meter.ledger, meter.prices
        self._cursor = self._ledger.cursor()
        self._statements: dict[str, list[StatedParts]] = {}
        self._trails: dict[str, Trail] = {}
        self._rankings: dict[str, Ranking] = {}
        self._revision = 0

    @property
    def revision(self) -> int:
        """Rises when an answer about a request that had ended may have changed."""
        with self._lock:
            self._follow()
            return self._revision

    def split(self, seq: int) -> Split | None:
        """The request's prompt by part, or `None` if its size was not reported."""
        with self._lock:
            self._follow()
            step = self._step(seq)
        if step is None:
            return None
        pairs = zip(step.keys, step.tokens, strict=True)
        parts = [Part(*key, tokens) for key, tokens in pairs if tokens]
        parts.sort(key=lambda part: -part.tokens)
        return Split(sum(step.tokens), tuple(parts), step.is_stated)

    def stacks(self, seqs: Iterable[int]) -> list[tuple[int, ...] | None]:
        """Each request's prompt by kind, in the order of `KINDS`."""
        with self._lock:
            self._follow()
            return [_stack(step) if step else None for step in map(self._step, seqs)]

    def changes(self, seq: int) -> tuple[Change, ...]:
        """What was added and dropped since the conversation's request before, largest first."""
        with self._lock:
            request = self._ledger.request(seq)
            return inventory.changes(self._current(request.conversation), request)

    def largest(self, seq: int, count: int = 5) -> tuple[Held, ...]:
        with self._lock:
            request = self._ledger.request(seq)
            key = request.conversation
            trail = self._current(key)
            ranking = self._rankings.get(key) or self._rankings.setdefault(key, Ranking(trail))
            return ranking.largest(request, count)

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

    def _step(self, seq: int) -> Step | None:
        request = self._ledger.request(seq)
        if request.reading is None:
            return None
        trail = self._trail(request.conversation)
        step = trail.steps[trail.index_of(seq)]
        return step or Step((UNATTRIBUTED,), (request.reading.prompt or 0,), 0, False)

    def _current(self, key: str) -> Trail:
        self._follow()
        return self._trail(key)

    def _trail(self, key: str) -> Trail:
        trail = self._trails.get(key)
        if trail is None:
            statements = self._statements.setdefault(key, [])
            trail = self._trails[key] = Trail(self._ledger, self._ledger.histories[key], statements)
        trail.catch_up()
        return trail

    def _follow(self) -> None:
        """Undo whatever the ledger's news has made out of date."""
        if self._meter.prices is not self._prices:
            self._prices = self._meter.prices
            self._revision += 1
        for old, new in self._cursor.changes():
            if isinstance(new, Request):
                if isinstance(old, Request) and _evidence(old) != _evidence(new):
                    self._rewind(new.conversation, new.seq, has_ended=old.status != "in_flight")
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

    def _rewind(self, key: str, seq: int, *, has_ended: bool = True) -> None:
        trail = self._trails.get(key)
        if trail is None or (undone := len(trail.steps) - trail.index_of(seq)) <= 0:
            return
        trail.rewind(seq)
        self._revision += has_ended or undone > 1
        if ranking := self._rankings.get(key):
            ranking.forget_unsized()


def _evidence(request: Request) -> tuple[object, ...]:
    return request.kind, request.model, request.source, request.reading, request.contents


def _stack(step: Step) -> tuple[int, ...]:
    stack = [0] * len(KINDS)
    for (kind, _), tokens in zip(step.keys, step.tokens, strict=True):
        stack[_COLUMNS[kind]] += tokens
    return tuple(stack)
