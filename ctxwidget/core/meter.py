"""A ledger, the user's settings and every figure, safe to use from any thread."""

import os
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from msgspec.structs import asdict, replace

from .bills import Bill, RunningBill, SideBill, restated
from .capacity import Capacity, find_capacity
from .context import Context, read_context
from .faults import Faults
from .forks import new_lock
from .history import History
from .ledger import Ledger
from .prices import PriceList
from .records import Compaction, Request, Share
from .roster import Conversation, Roster
from .settings import Settings

Listener = Callable[[], None]
_Attachment = TypeVar("_Attachment")


class Meter:
    """What the recorder writes to and what views read. `ContextMonitor` is its public face.

    Hold `lock` to read `ledger`, or to read several figures as of one moment.

    Attributes:
        run: Tells this ledger's records from those of any other.
        listeners: Called after each change, in the thread that made it and outside the lock.
        awaited: Why a followed log has given nothing yet, and its path. Views say so. It is no
            notice and is not saved, since the log may be about to begin.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.lock = new_lock()
        self.faults = Faults()
        self.listeners: list[Listener] = []
        self.run = os.urandom(8).hex()
        self.awaited: tuple[Literal["missing", "unknown"], str] | None = None
        self.ledger = Ledger()
        self.settings = settings or Settings()
        self._attachments: dict[object, Any] = {}
        self._roster: Roster | None = None
        self._sides: tuple[int, dict[bool, SideBill]] = 0, {}
        self._reprice(PriceList(self.settings.prices))

    def attachment(self, kind: "Callable[[Meter], _Attachment]") -> _Attachment:
        """This meter's own `kind(meter)`, made on first use, which lives as long as the meter."""
        with self.lock:
            if kind not in self._attachments:
                self._attachments[kind] = kind(self)
            return self._attachments[kind]  # type: ignore[no-any-return]

    def attached(self, kind: "Callable[[Meter], _Attachment]") -> _Attachment | None:
        return self._attachments.get(kind)

    def detach(self, kind: "Callable[[Meter], object]") -> None:
        """The next use of `kind` makes a new one."""
        self._attachments.pop(kind, None)

    def configure(self, **changes: Any) -> None:
        with self.lock:
            settings = Settings(**asdict(self.settings) | changes)
            if settings.prices != self.settings.prices:
                self._reprice(PriceList(settings.prices))
            self.settings = settings
        self.publish()

    def publish(self) -> None:
        for listener in tuple(self.listeners):
            with self.faults:
                listener()

    def context(self, history: History | None = None, upto: int | None = None) -> Context:
        """The context of a conversation, by default the main one, now or as of a request's seq."""
        with self.lock:
            history = history or self.ledger.main
            if history is None:
                return Context(
                    capacity=self.settings.capacity,
                    capacity_source="user" if self.settings.capacity else None,
                    threshold=self.settings.compacts_at,
                )
            latest = history.latest(upto)
            model = _model_of(history, latest, is_now=upto is None)
            threshold = self.settings.compacts_at if history is self.ledger.main else None
            capacity = self._capacity(history, model, latest, upto)
            return read_context(history, model, capacity, threshold or history.threshold, upto)

    def capacity_at(self, request: Request) -> Capacity:
        """The window that a request ran in."""
        with self.lock:
            history = self.ledger.histories[request.conversation]
            model = request.window_model or request.model
            if history is self.ledger.main and _is_other_models(request, history):
                return find_capacity(self.ledger, model, request, request.seq)
            return self._capacity(history, model, request, request.seq)

    def billed(self) -> Bill:
        """Everything that was processed."""
        return self._running("billed", 0)

    def overhead(self) -> Bill:
        """The share of `billed` that judges and their like processed."""
        return self._side(is_overhead=True) if self.ledger.overhead else Bill()

    def agent_billed(self) -> Bill:
        """`billed` without the overhead."""
        return self._side(is_overhead=False) if self.ledger.overhead else self.billed()

    def turn(self) -> Bill:
        """The main conversation's latest turn. A harness's own total is the authority on it."""
        with self.lock:
            main = self.ledger.main
            if main is None:
                return Bill()
            seen = self._running("turn", main.turn_start, main.key)
            total = main.turn_total
            if main.turn_end is None and any(
                each.kind == "no_result" for each in self.ledger.notices
            ):
                return replace(seen, is_complete=False)
            if total is None or total.total == seen.total:
                return seen
            seqs = main.requests[bisect_left(main.requests, main.turn_start) :]
            requests = [self.ledger.request(seq) for seq in seqs]
            return restated(requests, Share(self.context().model, total), self.prices)

    def turn_billed(self) -> Bill:
        """What all agents processed since the main conversation's latest turn began."""
        with self.lock:
            main = self.ledger.main
            return self._running("turn_billed", main.turn_start) if main else Bill()

    def bill_since(self, seq: int) -> RunningBill:
        """A bill of the records from `seq` on. Hold `lock` to read it."""
        with self.lock:
            return RunningBill(self.ledger, self.prices, seq)

    def compactions(self) -> tuple[Compaction, ...]:
        with self.lock:
            main = self.ledger.main
            return tuple(main.compactions.values()) if main else ()

    def conversation(self, history: History) -> Conversation:
        with self.lock:
            self._roster = self._roster or Roster(self.ledger, self.prices)
            return self._roster.describe(history, self.context(history))

    def conversations(self) -> tuple[Conversation, ...]:
        with self.lock:
            histories = self.ledger.histories.values()
            return tuple(self.conversation(history) for history in histories)

    def _capacity(
        self, history: History, model: str | None, latest: Request | None, upto: int | None
    ) -> Capacity:
        main = self.ledger.main
        if self.settings.capacity and main:
            is_like_main = history is main or model == _model_of(main, main.latest(), is_now=True)
            if is_like_main:
                return Capacity(self.settings.capacity, "user")
        return find_capacity(self.ledger, model, latest, upto)

    def _running(self, name: str, since: int, conversation: str | None = None) -> Bill:
        with self.lock:
            bill = self._bills.get(name)
            if bill is None or (bill.since, bill.conversation) != (since, conversation):
                bill = RunningBill(
                    self.ledger, self.prices, since, conversation, is_turn=name == "turn"
                )
                self._bills[name] = bill
            return bill.read()

    def _side(self, *, is_overhead: bool) -> Bill:
        with self.lock:
            # A conversation that becomes overhead takes its requests with it.
            known, sides = self._sides
            if known != len(self.ledger.overhead):
                self._sides = _, sides = len(self.ledger.overhead), {}
            if is_overhead not in sides:
                sides[is_overhead] = SideBill(self.ledger, self.prices, is_overhead=is_overhead)
            # Most gaps do not say whose tokens were missed.
            return replace(sides[is_overhead].read(), is_complete=self.billed().is_complete)

    def _reprice(self, prices: PriceList) -> None:
        self.prices = prices
        self._bills: dict[str, RunningBill] = {}
        self._sides = 0, {}
        self._roster = None


def _is_other_models(request: Request, history: History) -> bool:
    """Whether it is a summary or the like, by a model that is not its conversation's."""
    if request.kind in ("request", "reading") or not (latest := history.latest(request.seq)):
        return False
    own = {request.window_model, request.model} - {None}
    usual = {latest.window_model, latest.model} - {None}
    return bool(own and usual) and own.isdisjoint(usual)


def _model_of(history: History, latest: Request | None, *, is_now: bool) -> str | None:
    if is_now and history.stated_model:
        return history.stated_model
    if latest is not None and (model := latest.window_model or latest.model):
        return model
    # A request that has only been announced names no model yet.
    known = history.latest_reading(latest.seq if latest else None)
    return known.window_model or known.model if known else None
