"""The two ends of a report, whatever carries it."""

import time
from collections.abc import Callable
from typing import Protocol

import msgspec
from msgspec.structs import replace

from ...capture.taps.watchers import open_watchers
from ...core.faults import Faults, warn
from ...core.forks import new_lock
from ...core.meter import Meter
from ...core.notices import BROKEN_REPORT, is_withdrawn
from ...core.records import Incident, Request
from ...recording.recorder import recorder_of
from ...storage import saved

# A stream that revises its counts with every chunk is reported no more often than a view is drawn.
_PROGRESS_SECONDS = 0.1
_RETRY_SECONDS = 30


class Piece(msgspec.Struct, frozen=True):
    """Part of a run's file. `is_open` promises another piece, and `number` tells which is last."""

    run: str
    offset: int
    lines: str
    number: int
    is_open: bool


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
        self._number = 0
        self._has_failed = self._was_open = False

    def __call__(self) -> None:
        with self._lock:
            now = time.monotonic()
            if now < self._retry_at:
                return
            if self._is_only_progress() and now < self._sent_at + _PROGRESS_SECONDS:
                return
            self._unsent += self._feed.take().decode()
            is_open = self._meter in [watcher.meter for watcher in open_watchers()]
            if self._unsent or is_open != self._was_open:
                self._deliver(now, is_open)

    def _is_only_progress(self) -> bool:
        """Some streams revise their counts with every chunk."""
        with self._meter.lock:
            changes = self._cursor.changes()
        return bool(changes) and all(
            old and isinstance(new, Request) and new.status == "in_flight" for old, new in changes
        )

    def _deliver(self, now: float, is_open: bool) -> None:
        self._number += 1
        piece = Piece(self._meter.run, self._offset, self._unsent, self._number, is_open)
        try:
            self._send(msgspec.json.encode(piece))
        except Exception as error:
            if isinstance(error, TimeoutError):
                # The agent must not wait that long again at each request.
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            if not self._has_failed:
                warn(f"ctxwidget cannot report this run, which goes on: {error!r}")
            self._has_failed = True
        else:
            self._offset, self._unsent, self._sent_at = self._offset + len(self._unsent), "", now
            self._was_open = is_open


class _Arrival:
    """One run's file, as far as it has come."""

    def __init__(self, run: str) -> None:
        self.meter = Meter()
        self.meter.run = run
        self.length = 0
        self.is_welcomed = False
        self._latest: Piece | None = None
        self._notice: Incident | None = None
        self._reader = saved.Restorer(self.meter)
        self._early: list[Piece] = []

    def take(self, piece: Piece) -> None:
        if self._latest is None or piece.number >= self._latest.number:
            self._latest = piece
        if self._notice is not None:
            # The report goes on after all. The worker's next record takes this one's place.
            recorder_of(self.meter).restore([replace(self._notice, count=0)])
            self._notice = None
        self._early.append(piece)
        self._early.sort(key=lambda each: each.offset)
        while self._early and self._early[0].offset <= self.length:
            piece = self._early.pop(0)
            news = piece.lines[self.length - piece.offset :]
            self._reader.read(news.encode())
            self.length += len(news)

    def note_end(self) -> None:
        """Say so in the run, if more was due than came."""
        with self.meter.lock:
            ledger, latest = self.meter.ledger, self._latest
            is_whole = (
                latest is not None
                and not latest.is_open
                and self.length >= latest.offset + len(latest.lines)
                and "in_flight" not in [each.status for each in ledger.requests()]
            )
            if not is_whole and self._notice is None:
                seq = ledger.next_seq - any(map(is_withdrawn, ledger.records[-1:]))
                self._notice = Incident(seq, BROKEN_REPORT.kind, BROKEN_REPORT.about, 1)
                recorder_of(self.meter).restore([self._notice])


class Inbox:
    """Rebuilds each reported run, and hands its meter to `welcome` when it first has content."""

    def __init__(self, welcome: Callable[[Meter], None]) -> None:
        self._welcome = welcome
        self._lock = new_lock()
        self._faults = Faults()
        self._arrivals: dict[str, _Arrival] = {}

    def receive(self, message: bytes, *, is_unanswered: bool = False) -> str | None:
        """Take a message from any thread, and give the id of its run if it is a piece.

        A worker that had no answer to a piece sends it again, unless it died or gave up.
        """
        with self._faults:
            piece = msgspec.json.decode(message, type=Piece)
            with self._lock:
                if piece.run not in self._arrivals:
                    self._arrivals[piece.run] = _Arrival(piece.run)
                arrival = self._arrivals[piece.run]
                arrival.take(replace(piece, is_open=True) if is_unanswered else piece)
                if arrival.length:
                    self._welcome_once(arrival)
            arrival.meter.publish()
            return piece.run
        return None

    def settle(self, runs: set[str | None] | None = None) -> None:
        """Nothing more will come of these runs, or by default, of any."""
        with self._lock:
            ended = [each for run, each in self._arrivals.items() if runs is None or run in runs]
            for arrival in ended:
                arrival.note_end()
                self._welcome_once(arrival)
        for arrival in ended:
            saved.settle(arrival.meter)
            arrival.meter.publish()

    def _welcome_once(self, arrival: _Arrival) -> None:
        if not arrival.is_welcomed:
            arrival.is_welcomed = True
            self._welcome(arrival.meter)
