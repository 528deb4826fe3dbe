"""One conversation's requests in order, indexed so that any stretch is cheap to summarise.

A position counts from 0 within the conversation. A request's number counts all conversations.
"""

from array import array
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Literal, NamedTuple

import msgspec

from ..core.history import History
from ..core.ledger import Ledger
from ..core.notices import is_gap
from ..core.records import UPPER_BOUNDS, Compaction, Request

DropCause = Literal["compaction", "inferred", "cleared", "edited", "model", "reply", "unreported"]
_NO_READING = -1


class Drop(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why context is lower than before. `fell` is by how much, where both sides were measured."""

    cause: DropCause
    fell: int | None = None
    trigger: str | None = None
    before: int | None = None
    after: int | None = None


class TurnSoFar(NamedTuple):
    tokens: int | None
    requests: int
    is_complete: bool


class Series:
    """Empty until `revise_from(0)`. Hold the meter's lock to use it.

    Attributes:
        seqs: The ledger seq at each position.
        falls: The positions at which context fell with no compaction or clearing to explain it.
    """

    def __init__(self, ledger: Ledger, history: History) -> None:
        self._ledger, self.history = ledger, history
        self.seqs, self.falls = array("q"), array("q")
        self._sizes = array("q")
        # Running sums, one longer than `seqs`. A double holds any total, and real ones exactly.
        self._processed, self._sent = array("d", [0]), array("q", [0])
        self._gaps = array("q", [0])
        self._peaks: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.seqs)

    def request(self, position: int) -> Request:
        return self._ledger.request(self.seqs[position])

    def position_of(self, seq: int) -> int | None:
        position = bisect_left(self.seqs, seq)
        return position if position < len(self) and self.seqs[position] == seq else None

    def revise_from(self, seq: int) -> None:
        """Read the records from `seq` on again."""
        kept = bisect_left(self.seqs, seq)
        if kept < len(self):
            del self.seqs[kept:], self._sizes[kept:], self.falls[bisect_left(self.falls, kept) :]
            del self._processed[kept + 1 :], self._sent[kept + 1 :], self._gaps[kept + 1 :]
            self._peaks = {span: peak for span, peak in self._peaks.items() if span[1] <= kept}
        requests = self.history.requests
        for request in map(self._ledger.request, requests[bisect_left(requests, seq) :]):
            if request.kind != "void":
                self._append(request)

    def size(self, position: int) -> int | None:
        return None if self._sizes[position] == _NO_READING else self._sizes[position]

    def growth(self, position: int) -> int | None:
        """How much larger context is than at the reading before."""
        size, earlier = self.size(position), self.history.latest_reading(self.seqs[position] - 1)
        return None if size is None or earlier is None else size - _size_of(earlier)

    def turn_so_far(self, position: int) -> TurnSoFar:
        """The tokens and the requests of a request's turn, up to and including it."""
        request = self.request(position)
        start = bisect_left(range(position), request.turn, key=lambda at: self.request(at).turn)
        tokens = int(self._processed[position + 1] - self._processed[start])
        return TurnSoFar(
            tokens or request.usage.total,
            self._sent[position + 1] - self._sent[start],
            self._gaps[position + 1] == self._gaps[start],
        )

    def resets(self, start: int, stop: int) -> range:
        """Which of the history's resets came just before the positions from `start` to `stop`.

        The position after the last stands for the next request.
        """
        resets = self.history.resets
        first, last = (
            bisect_right(resets, self.seqs[position], key=lambda reset: reset[0])
            if 0 <= position < len(self)
            else len(resets) * (position >= 0)
            for position in (start - 1, stop - 1)
        )
        return range(first, last)

    def reset_drop(self, index: int, fell: int | None = None) -> Drop:
        mark = self._ledger.records[self.history.resets[index][1]]
        if not isinstance(mark, Compaction):
            return Drop("cleared", fell)
        cause: DropCause = "inferred" if mark.inferred else "compaction"
        return Drop(cause, fell, mark.trigger, mark.pre_tokens, mark.post_tokens)

    def drop(self, position: int) -> Drop | None:
        """What lowered context just before a position, which may be the one after the last."""
        growth = self.growth(position) if position < len(self) else None
        if resets := self.resets(position, position + 1):
            return self.reset_drop(resets[-1], -growth if growth and growth < 0 else None)
        cause = growth and self._fall(self.request(position))
        return Drop(cause, -growth) if cause and growth else None

    def latest_fall(self, start: int, stop: int) -> Drop | None:
        index = bisect_left(self.falls, stop) - 1
        return self.drop(self.falls[index]) if index >= 0 and self.falls[index] >= start else None

    def buckets(self, start: int, stop: int, count: int) -> list[tuple[int, int, int]]:
        """(start, stop, position of the peak) of `count` stretches that cover the positions.

        Stretches are one or two aligned blocks, so that few of them change as requests arrive.
        """
        width = 1 << max(((stop - start) // count).bit_length() - 1, 0)
        edges = [*range(start, stop, width), stop]
        paired = 2 * max(len(edges) - 1 - count, 0)
        spans = pairwise(edges[:paired:2] + edges[paired:])
        peaks = {span: self._peaks.get(span) or self._peak(*span) for span in spans}
        if start == 0:
            self._peaks = peaks
        return [(*span, peak) for span, peak in peaks.items()]

    def _peak(self, start: int, stop: int) -> int:
        sizes = self._sizes[start:stop]
        return start + sizes.index(max(sizes))

    def _append(self, request: Request) -> None:
        if self._fall(request):
            self.falls.append(len(self))
        self.seqs.append(request.seq)
        self._sizes.append(_size_of(request))
        self._processed.append(self._processed[-1] + (request.usage.total or 0))
        self._sent.append(self._sent[-1] + (request.kind != "reading"))
        self._gaps.append(self._gaps[-1] + is_gap(request))

    def _fall(self, request: Request) -> DropCause | None:
        earlier = request.reading and self.history.latest_reading(request.seq - 1)
        if not earlier or not earlier.reading or not request.reading:
            return None
        if _size_of(request) >= _size_of(earlier) or earlier.source in UPPER_BOUNDS:
            return None
        if self.history.latest_reset(request.seq)[0] > earlier.seq:
            return None
        if request.hint == "context_edited":
            return "edited"
        if (request.reading.prompt or 0) >= (earlier.reading.prompt or 0):
            # Until it ends, a request's count lacks its own output.
            return "reply" if request.status == "completed" else None
        is_new_model = request.model and earlier.model and request.model != earlier.model
        return "model" if is_new_model else "unreported"


def _size_of(request: Request) -> int:
    return _NO_READING if request.reading is None else request.reading.total or 0
