"""Every conversation with its own context, peak and bill."""

import msgspec

from .bills import Bill, Tally, request_entries
from .context import Context
from .history import History
from .ledger import Change, Ledger
from .prices import PriceList
from .records import Compaction, Outcome, Request


class Conversation(msgspec.Struct, frozen=True, kw_only=True):
    """The main agent, a subagent, a side call or a rollout.

    Attributes:
        name: Unique within its monitor.
        parent: The name of the conversation that started this subagent.
        is_guessed: Nothing stated that it is a subagent. It began while `parent` was waiting.
        is_overhead: It serves the experiment and not the agent, as a judge does.
        outcome: How a subagent ended, once it has.
        peak: Its largest context.
        billed: Its own requests, as far as the input shows them.
        handed_back: An estimate of the tokens that a subagent returned to its parent.
    """

    name: str
    parent: str | None
    is_main: bool
    outcome: Outcome | None
    context: Context
    peak: int | None
    billed: Bill
    compactions: tuple[Compaction, ...]
    handed_back: int | None
    is_guessed: bool = False
    is_overhead: bool = False


class Roster:
    """The bill and the peak of each conversation, brought up to date when read."""

    def __init__(self, ledger: Ledger, prices: PriceList) -> None:
        self._ledger, self._prices = ledger, prices
        self._cursor = ledger.cursor()
        self._start_over()

    def _start_over(self) -> None:
        self._tallies: dict[str, Tally] = {}
        self._peaks: dict[str, Request] = {}

    def describe(self, history: History, context: Context) -> Conversation:
        self._cursor.catch_up(self._apply, self._start_over)
        declaration, ledger = history.declaration, self._ledger
        peak = self._peaks.get(history.key)
        parent = declaration.parent
        return Conversation(
            name=declaration.name,
            parent=None if parent is None else ledger.histories[parent].declaration.name,
            is_main=history is ledger.main,
            outcome=declaration.outcome,
            context=context,
            peak=peak.reading.total if peak and peak.reading else None,
            billed=self._tallies.get(history.key, Tally()).bill(),
            compactions=tuple(history.compactions.values()),
            handed_back=declaration.handed_back,
            is_guessed=declaration.is_guess,
            is_overhead=declaration.is_overhead,
        )

    def _apply(self, changes: list[Change]) -> None:
        for old, new in changes:
            if isinstance(new, Request):
                tally = self._tallies.setdefault(new.conversation, Tally())
                if isinstance(old, Request):
                    tally.change(request_entries(old, self._prices), -1)
                tally.change(request_entries(new, self._prices), 1)
                self._raise_peak(new)

    def _raise_peak(self, request: Request) -> None:
        peak = self._peaks.get(request.conversation)
        if peak is None or _size(request) >= _size(peak):
            self._peaks[request.conversation] = request
        elif peak.seq == request.seq:
            seqs = self._ledger.histories[request.conversation].requests
            self._peaks[request.conversation] = max(map(self._ledger.request, seqs), key=_size)


def _size(request: Request) -> int:
    return -1 if request.reading is None else request.reading.total or 0
