"""One conversation's index into the ledger."""

from bisect import bisect_right, insort
from collections.abc import Iterator, Sequence

from .contents import ItemTable
from .records import (
    Clearing,
    Compaction,
    Declaration,
    ModelChoice,
    Record,
    Request,
    StatedParts,
    Threshold,
    Totals,
    TurnMark,
)
from .usage import Usage


class History:
    """Where one conversation's records are, and what they add up to. `indexing` keeps it current.

    Attributes:
        requests: The seq of each request record, in order.
        resets: (boundary, seq) of each completed compaction and each clearing, in order.
        turn: The number of the latest turn, which began at the seq `turn_start`.
    """

    __slots__ = (
        "_readings",
        "_records",
        "cleared_at",
        "compactions",
        "declaration",
        "has_turn_marks",
        "items",
        "items_start",
        "key",
        "models",
        "requests",
        "resets",
        "stated_model",
        "stated_parts",
        "threshold",
        "turn",
        "turn_end",
        "turn_start",
    )  # fmt: skip

    def __init__(self, declaration: Declaration, records: Sequence[Record]) -> None:
        self._records = records
        self._readings: list[int] = []
        self.declaration = declaration
        self.key = declaration.key
        self.requests: list[int] = []
        self.compactions: dict[int, Compaction] = {}
        self.resets: list[tuple[int, int]] = []
        self.cleared_at = 0
        self.models: list[ModelChoice] = []
        self.stated_model: str | None = None
        self.threshold: int | None = None
        self.stated_parts: StatedParts | None = None
        self.items = ItemTable()
        self.items_start = 0
        self.turn = 0
        self.turn_start = declaration.seq
        self.turn_end: TurnMark | None = None
        self.has_turn_marks = False

    @property
    def turn_total(self) -> Usage | None:
        return self.turn_end.total if self.turn_end else None

    def latest(self, upto: int | None = None) -> Request | None:
        """The latest request that bears on context, with a seq of at most `upto`."""
        for request in self._backwards(self.requests, upto):
            if request.kind in ("request", "reading"):
                return request
        return None

    def latest_reading(self, upto: int | None = None) -> Request | None:
        for request in self._backwards(self._readings, upto):
            if request.reading is not None:
                return request
        return None

    def latest_reset(self, upto: int | None = None) -> tuple[int, int]:
        if upto is None:
            return self.resets[-1] if self.resets else (0, 0)
        count = bisect_right(self.resets, upto, key=lambda reset: reset[0])
        return self.resets[count - 1] if count else (0, 0)

    def index_request(self, old: Request | None, request: Request) -> None:
        if old is None:
            self.requests.append(request.seq)
            if request.turn > self.turn and request.kind != "void":
                self._enter_turn(request.turn, request.seq)
            if request.contents is not None:
                self.items.extend(request.contents)
            if request.reading is not None:
                self._readings.append(request.seq)
        elif request.reading is not None and old.reading is None:
            insort(self._readings, request.seq)
        elif request.kind == "void" and request.seq == self.turn_start:
            self._leave_turn(request)

    def index_logged(self, turn: int, seqs: list[int]) -> None:
        self.requests += seqs
        self._readings += seqs
        if turn > self.turn:
            self._enter_turn(turn, seqs[0])

    def index_mark(
        self,
        old: Record | None,
        mark: TurnMark | Compaction | Clearing | ModelChoice | Threshold | StatedParts | Totals,
    ) -> None:
        match mark:
            case TurnMark():
                if mark.turn > self.turn:
                    self._enter_turn(mark.turn, mark.seq)
                self.turn_end = mark if mark.is_end else None
                self.has_turn_marks = True
            case Compaction():
                self.compactions[mark.seq] = mark
                was_completed = isinstance(old, Compaction) and old.status == "completed"
                if mark.status == "completed" and not was_completed:
                    self._reset(mark.boundary, mark.seq)
            case Clearing():
                self.cleared_at = mark.seq
                self._reset(mark.seq, mark.seq)
            case ModelChoice():
                self.models.append(mark)
                self.stated_model = mark.model
            case Threshold():
                self.threshold = mark.tokens
            case StatedParts():
                self.stated_parts = mark

    def _enter_turn(self, turn: int, seq: int) -> None:
        self.turn, self.turn_start, self.turn_end = turn, seq, None

    def _leave_turn(self, void: Request) -> None:
        """The request that began the turn was withdrawn, so the turn before it is the latest."""
        others = (each for each in self._backwards(self.requests, None) if each.kind != "void")
        kept = (each for each in others if each.seq != void.seq)
        if not self.has_turn_marks:
            self.turn, self.turn_start = 0, self.declaration.seq
            for request in kept:
                if request.turn < self.turn:
                    break
                self.turn, self.turn_start = request.turn, request.seq

    def _reset(self, boundary: int, seq: int) -> None:
        insort(self.resets, (boundary, seq))
        self.items_start = len(self.items)

    def _backwards(self, seqs: list[int], upto: int | None) -> Iterator[Request]:
        count = len(seqs) if upto is None else bisect_right(seqs, upto)
        latest_first = map(seqs.__getitem__, range(count - 1, -1, -1))
        return map(self._records.__getitem__, latest_first)  # type: ignore[arg-type]
