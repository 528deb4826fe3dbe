"""A provider's prompt cache, by the rules of `core/caching.py`."""

from collections.abc import Sequence
from itertools import chain
from math import inf
from typing import NamedTuple

from ..analysis.trace import Mark
from ..core.caching import CacheRules
from .draft import Draft

HOUR = 3600
# A search that the rules do not limit still stops here, so that each request costs the same.
_FARTHEST_SEARCH = 200


class Served(NamedTuple):
    """A prompt's size, what of it was read, and up to where it is now cached.

    `long_until` is the end of the part that is kept for an hour.
    """

    prompt: int
    read: int = 0
    cached: int = 0
    long_until: int = 0


class Visit(NamedTuple):
    """A request as a cache sees it. It began at `now`, and what it writes is there from `ready`.

    Attributes:
        seconds: How long an automatic cache keeps what it writes.
        is_lucky: The record shows a hit that the rules do not, so none of their limits applied.
    """

    conversation: str
    model: str | None
    rules: CacheRules
    marks: Sequence[Mark]
    seconds: float
    now: float
    ready: float
    is_lucky: bool = False


class _Entry:
    __slots__ = ("conversation", "ready", "seconds", "tokens", "used")

    def __init__(self, tokens: int, seconds: float, visit: Visit) -> None:
        self.tokens, self.seconds = tokens, seconds
        self.conversation, self.used, self.ready = visit.conversation, visit.now, visit.ready

    def serves(self, visit: Visit) -> bool:
        is_there = visit.conversation == self.conversation or visit.now >= self.ready
        return visit.is_lucky or (is_there and visit.now - self.used <= self.seconds)


class Cache:
    """All conversations of a run share one, as they share an account."""

    def __init__(self) -> None:
        self._entries: dict[str | None, dict[int, _Entry]] = {}
        self._latest: dict[str, tuple[Visit, int, int]] = {}

    def serve(self, draft: Draft, visit: Visit) -> Served:
        entries = self._entries.setdefault(visit.model, {})
        if visit.rules.is_marked:
            return _serve_marked(entries, draft, visit)
        return self._serve_automatic(entries, draft, visit)

    def _serve_automatic(self, entries: dict[int, _Entry], draft: Draft, visit: Visit) -> Served:
        """Only the boundaries that are new are kept. The conversation knows its own last prompt."""
        shared, floor = 0, 0
        last, length, total = self._latest.get(visit.conversation, (None, 0, 0))
        is_kept = last and (visit.is_lucky or visit.now - last.now <= last.seconds)
        if last and is_kept and last.model == visit.model:
            floor = draft.shared
            shared = total if floor == length else draft.tokens_at(floor)
        start = len(draft.preamble)
        fresh = chain(range(floor + 1, start), [start], range(draft.new_from + 1, draft.length + 1))
        for boundary in fresh:
            key, tokens = draft.hash_at(boundary), draft.tokens_at(boundary)
            entry = entries.get(key)
            if entry and entry.serves(visit):
                shared, entry.used = max(shared, entry.tokens), visit.now
            else:
                entries[key] = _Entry(tokens, visit.seconds, visit)
        self._latest[visit.conversation] = visit, draft.length, draft.total
        rules, shared = visit.rules, min(shared, draft.total)
        if shared < max(rules.minimum_tokens, 1):
            return Served(draft.total)
        read = shared - (shared - rules.minimum_tokens) % rules.block_tokens
        return Served(draft.total, read, read)


def _serve_marked(entries: dict[int, _Entry], draft: Draft, visit: Visit) -> Served:
    rules = visit.rules
    reach = _FARTHEST_SEARCH if visit.is_lucky else rules.lookback_blocks or _FARTHEST_SEARCH
    usual = rules.lifetimes[0] if rules.lifetimes else inf
    marks = sorted({draft.boundary_of(mark): mark.seconds or usual for mark in visit.marks}.items())
    read = cached = long_until = searched = 0
    for mark, seconds in marks:
        tokens = draft.tokens_at(mark)
        for boundary in range(mark, max(mark - reach, searched), -1):
            entry = entries.get(draft.hash_at(boundary))
            if entry and entry.serves(visit):
                read, entry.used = max(read, min(entry.tokens, tokens)), visit.now
                break
        searched = mark
        if tokens < max(rules.minimum_tokens, 1):
            continue
        entry = entries.get(key := draft.hash_at(mark))
        if entry is None or entry.used != visit.now:
            entries[key] = _Entry(tokens, seconds, visit)
        cached, long_until = tokens, tokens if seconds == HOUR else long_until
    return Served(draft.total, read, max(read, cached), long_until)
