"""Telling Codex's three outputs apart, and reading that of `codex exec --json`."""

from collections.abc import Iterable, Iterator
from itertools import chain

from ...core import events as ev
from ...core.forks import cached_property
from ...core.records import Share
from ..decoder import Decoder
from ..fields import convert, field, own_fields, text
from ..unknown_rows import notices_of_unknown
from .app_server import AppServer, is_message
from .rollout import ROW_TYPES, Rollout
from .totals import RunningTotal

_EXEC_TYPES = (
    "thread.started", "turn.started", "turn.completed", "turn.failed", "item.started",
    "item.updated", "item.completed",
)  # fmt: skip


class CodexDecoder(Decoder):
    format = "codex"
    venue = "harness"

    def __init__(self) -> None:
        self._server = AppServer()
        self._thread = "codex"
        self._latest_ending: tuple[str, object] | None = None
        self._is_exec = self._is_in_turn = self._is_repeating = False
        self._totals: dict[str, dict[RunningTotal, None]] = {}

    @cached_property
    def _rollout(self) -> Rollout:
        return Rollout(self.labeller)

    @property
    def form(self) -> str | None:
        # The other outputs give their requests and marks the same names.
        return "codex-exec" if self._is_exec else None

    @classmethod
    def recognises(cls, event: object) -> bool:
        fields = own_fields(event)
        kind = text(fields.get("type"))
        if kind is None:
            return is_message(fields)
        return kind in _EXEC_TYPES or (kind in ROW_TYPES and "payload" in fields)

    def decode(self, event: object) -> Iterable[ev.Event]:
        fields = own_fields(event)
        self._is_exec = False
        if "payload" in fields:
            if not self._is_in_turn:
                return self._rollout.read(fields)
            # The rollout shows the requests themselves, for which an open turn only stood in.
            self._is_in_turn = False
            return chain([ev.RequestWithdrawn()], self._rollout.read(fields))
        if "type" not in fields and ("method" in fields or "result" in fields):
            return self._server.read(fields)
        self._is_exec, self.session = True, self._thread
        return self._read_exec(event)

    def _read_exec(self, event: object) -> Iterator[ev.Event]:
        """No request shows here; a turn ends with the thread's running total."""
        kind = field(event, "type")
        if kind in ("turn.completed", "turn.failed"):
            ending, earlier = (kind, field(event, "usage")), self._latest_ending
            self._latest_ending, self._is_in_turn = ending, False
            if ending == earlier:
                return
        match kind:
            case "thread.started":
                self.session = self._thread = text(field(event, "thread_id")) or self._thread
                self._latest_ending = None
                yield ev.SessionOpened()
            case "turn.started":
                self._latest_ending, self._is_in_turn = None, True
                yield ev.TurnStarted()
                yield ev.RequestStarted(is_unbilled=True)
            case "turn.completed":
                try:
                    total = convert(field(event, "usage") or {}, RunningTotal)
                except ValueError:
                    yield ev.TurnEnded(outcome="incomplete")
                    raise
                earlier_totals = self._totals.setdefault(self._thread, {})
                if total in earlier_totals and total != next(reversed(earlier_totals)):
                    # The log repeats itself, which would otherwise pass for a restart.
                    self._is_repeating = True
                if total in earlier_totals and self._is_repeating:
                    yield ev.RequestWithdrawn()
                elif total.size:
                    earlier_totals[total], self._is_repeating = None, False
                    table = [Share(None, total.usage())]
                    yield ev.TotalsReported(
                        session=self._thread, table=table, ends_turn=True, role="floor"
                    )
                else:
                    yield ev.TurnEnded()
            case "turn.failed":
                yield ev.TurnEnded(outcome="failed")
            case _ if kind not in _EXEC_TYPES:
                yield from notices_of_unknown(event, kind, self._thread)
