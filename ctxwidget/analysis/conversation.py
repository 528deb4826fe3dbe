"""One conversation's splits and cache misses, kept up with its requests."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ..core.contents import Contents
from ..core.history import History
from ..core.ledger import Ledger
from ..core.records import UPPER_BOUNDS, Request, StatedParts
from .anchoring import ItemSizer, PromptState
from .apportion import restate
from .misses import CacheState, MissLog, find_miss
from .parts import PartKey, PartSizes

# A late event often revises the latest request, and sometimes the one before it.
_REVISABLE = 2
_NO_ROWS = Contents(())


class StoredSplit(msgspec.Struct, frozen=True, gc=False):
    """What is kept of one request's split. Requests with the same parts share their `keys`."""

    keys: tuple[PartKey, ...]
    tokens: Sequence[int]
    reasoning_from: int
    is_stated: bool


class _Checkpoint(NamedTuple):
    """The state before the request with this index, from which it can be done again."""

    position: int
    state: PromptState
    cache: CacheState


class ConversationAnalysis:
    """`splits` is parallel to the history's requests, with `None` where there is no split."""

    __slots__ = (
        "_cache",
        "_checkpoints",
        "_keys",
        "_ledger",
        "_sized",
        "_statements",
        "history",
        "misses",
        "sizer",
        "splits",
    )  # fmt: skip

    def __init__(self, ledger: Ledger, history: History, statements: list[StatedParts]) -> None:
        self._ledger, self.history, self._statements = ledger, history, statements
        self.sizer = ItemSizer(history.items)
        self.misses = MissLog()
        self.splits: list[StoredSplit | None] = []
        self._cache = CacheState()
        self._checkpoints: list[_Checkpoint] = []
        self._keys: tuple[PartKey, ...] = ()
        # How many items had a size before each request.
        self._sized = array("I")

    def index_of(self, seq: int) -> int:
        return bisect_left(self.history.requests, seq)

    def request_at(self, index: int) -> Request:
        return self._ledger.request(self.history.requests[index])

    def catch_up(self) -> None:
        count = len(self.history.requests)
        if len(self.splits) == count:
            return
        self._checkpoints = [
            each for each in self._checkpoints if self._may_be_revised(each.position, count)
        ]
        for index in range(len(self.splits), count):
            if self._may_be_revised(index, count):
                self._checkpoints.append(_Checkpoint(index, self.sizer.state.copy(), self._cache))
            self._sized.append(len(self.sizer.sizes))
            self.splits.append(self._take(index))

    def rewind(self, seq: int) -> None:
        """Forget what was worked out for the requests from `seq` on."""
        index = self.index_of(seq)
        checkpoints = self._checkpoints
        while checkpoints and checkpoints[-1].position > index:
            checkpoints.pop()
        start = checkpoints.pop() if checkpoints else _Checkpoint(0, PromptState(), CacheState())
        index, self.sizer.state, self._cache = start
        sized = self._sized[index]
        del self.sizer.sizes[sized:], self.sizer.since[sized:]
        del self._sized[index:], self.splits[index:]
        self.misses.forget_from(self.history.requests[index])

    def _may_be_revised(self, index: int, count: int) -> bool:
        return index >= count - _REVISABLE or self.request_at(index).status == "in_flight"

    def _take(self, index: int) -> StoredSplit | None:
        request = self.request_at(index)
        reading, contents = request.reading, request.contents
        if reading is None or request.kind == "void":
            return None
        state = self.sizer.state
        stored, fresh, reasoning_from = None, 0, state.reasoning_from
        if contents is not None or self._statements:
            contents = contents or _NO_ROWS
            boundary, _ = self.history.latest_reset(request.seq)
            is_reset = state.request is not None and boundary > state.request.seq
            totals = self.sizer.advance(request, contents, reading.prompt or 0, is_reset)
            if self._statements:
                self._restate(request, index, totals)
            stored = self._stored(totals)
            fresh = state.fresh if contents.is_whole else 0
        else:
            self.sizer.note(request, reading.prompt or 0)
        if request.source in UPPER_BOUNDS:
            self._cache = self._cache._replace(last=None)
            return stored
        lost_reasoning = state.reasoning_from != reasoning_from
        if miss := find_miss(self.history, self._cache, request, fresh, lost_reasoning):
            self.misses.add(request.seq, *miss)
        self._cache = self._cache.after(request, reading)
        return stored

    def _restate(self, request: Request, index: int, totals: PartSizes) -> None:
        """Apply the last statement made before the next request. The first one reaches back."""
        following = self.history.requests[index + 1 : index + 2] or [self._ledger.next_seq]
        count = bisect_left(self._statements, following[0], key=lambda each: each.seq)
        stated = self._statements[max(0, count - 1)]
        if stated is not self.sizer.state.stated or request.seq < stated.seq < following[0]:
            boundary, _ = self.history.latest_reset(stated.seq)
            is_current = boundary <= request.seq < stated.seq < following[0]
            restate(totals, stated, is_current=is_current)
            self.sizer.state.stated = stated

    def _stored(self, totals: PartSizes) -> StoredSplit:
        keys = tuple(totals)
        if keys != self._keys:
            self._keys = keys
        tokens = array("I" if max(totals.values(), default=0) < 2**32 else "Q", [*totals.values()])
        state = self.sizer.state
        return StoredSplit(self._keys, tokens, state.reasoning_from, state.stated is not None)
