"""The two ends of a report, whatever carries it."""

import time
from collections.abc import Callable
from typing import Protocol

import msgspec

from ...core.faults import Faults, warn
from ...core.forks import new_lock
from ...core.meter import Meter
from ...core.records import Request
from ...storage import saved

# A stream that revises its counts with every chunk is reported no more often than a view is drawn.
_PROGRESS_SECONDS = 0.1
_RETRY_SECONDS = 30


class Piece(msgspec.Struct, frozen=True):
    run: str
    offset: int
    lines: str


class Route(Protocol):
    """A way to an inbox. It pickles."""

    def connect(self) -> Callable[[bytes], None]:
        """A function that returns once a message would outlive this process, or raises."""


class Outbox:
    """A meter's listener, which sends each change before the agent goes on."""

    def __init__(self, meter: Meter, send: Callable[[bytes], None]) -> None:
        self._meter, self._send = meter, send
        self._lock = new_lock()
        self._feed, self._cursor = saved.Feed(meter), meter.ledger.cursor()
        self._offset, self._unsent = 0, ""
        self._sent_at = self._retry_at = -float("inf")
        self._has_failed = False

    def __call__(self) -> None:
        with self._lock:
            now = time.monotonic()
            if now < self._retry_at:
                return
            if self._is_only_progress() and now < self._sent_at + _PROGRESS_SECONDS:
                return
            self._unsent += self._feed.take().decode()
            if self._unsent:
                self._deliver(now)

    def _is_only_progress(self) -> bool:
        """Some streams revise their counts with every chunk."""
        with self._meter.lock:
            changes = self._cursor.changes()
        return bool(changes) and all(
            old and isinstance(new, Request) and new.status == "in_flight" for old, new in changes
        )

    def _deliver(self, now: float) -> None:
        try:
            self._send(msgspec.json.encode(Piece(self._meter.run, self._offset, self._unsent)))
        except Exception as error:
            if isinstance(error, TimeoutError):
                # The agent must not wait that long again at each request.
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            if not self._has_failed:
                warn(f"ctxwidget cannot report this run, which goes on: {error!r}")
            self._has_failed = True
        else:
            self._offset, self._unsent, self._sent_at = self._offset + len(self._unsent), "", now


class _Arrival:
    """One run's file, as far as it has come."""

    def __init__(self) -> None:
        self.meter = Meter()
        self.length = 0
        self._reader = saved.Restorer(self.meter)
        self._early: list[Piece] = []

    def take(self, piece: Piece) -> None:
        self._early.append(piece)
        self._early.sort(key=lambda each: each.offset)
        while self._early and self._early[0].offset <= self.length:
            piece = self._early.pop(0)
            news = piece.lines[self.length - piece.offset :]
            self._reader.read(news.encode())
            self.length += len(news)


class Inbox:
    """Rebuilds each reported run, and hands its meter to `welcome` when it first has content."""

    def __init__(self, welcome: Callable[[Meter], None]) -> None:
        self._welcome = welcome
        self._lock = new_lock()
        self._faults = Faults()
        self._arrivals: dict[str, _Arrival] = {}

    def receive(self, message: bytes) -> str | None:
        """Take a message from any thread, and give the id of its run if it is a piece."""
        with self._faults:
            piece = msgspec.json.decode(message, type=Piece)
            with self._lock:
                if piece.run not in self._arrivals:
                    self._arrivals[piece.run] = _Arrival()
                arrival = self._arrivals[piece.run]
                is_new = not arrival.length
                arrival.take(piece)
                if is_new and arrival.length:
                    self._welcome(arrival.meter)
            arrival.meter.publish()
            return piece.run
        return None

    def settle(self, runs: set[str | None] | None = None) -> None:
        """Nothing more will come of these runs, or by default, of any."""
        with self._lock:
            ended = [each for run, each in self._arrivals.items() if runs is None or run in runs]
        for arrival in ended:
            saved.settle(arrival.meter)
