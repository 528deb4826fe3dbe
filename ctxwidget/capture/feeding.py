"""Finding the input that a loose event belongs to.

A stream's later events name no request, so each thread and task feeds an input of its own.
"""

import threading
from collections.abc import Callable

from ..core.meter import Meter
from ..core.records import Outcome
from ..recording.labels import current_label
from ..recording.lineage.placing import current_task
from ..recording.recorder import Input, Label, Sent, recorder_of
from . import cells

_IDLE_INPUTS_KEPT = 64


class Feeder:
    """Routes one meter's events.

    Attributes:
        skips: The latest decoder's test for an event that says nothing.
    """

    def __init__(self, meter: Meter) -> None:
        self.skips: Callable[[object], bool] = lambda event: False
        self._meter, self._recorder = meter, recorder_of(meter)
        self._inputs: dict[tuple[Label, int], Input] = {}
        self._prune_at = _IDLE_INPUTS_KEPT
        self._latest: Input | None = None
        self._fed_by_cell: Input | None = None

    def feed(self, event: object, sent: Sent | None = None) -> None:
        with self._recorder.guard:
            with self._meter.lock:
                target = self._latest = self._input_for(event)
            if threading.current_thread() is threading.main_thread():
                self._fed_by_cell = target
                cells.follow(self)
            target.feed(event, sent)
            self.skips = target.skips

    def break_off(self, outcome: Outcome) -> None:
        """End the request that an interrupted cell was feeding."""
        if self._fed_by_cell is not None:
            self._fed_by_cell.end(outcome)

    def _input_for(self, event: object) -> Input:
        task = current_task()
        key = (current_label(self._meter), threading.get_ident() if task is None else id(task))
        own, latest = self._inputs.get(key), self._latest or self._recorder.left_off
        # One stream may be handed from thread to thread, or from cell to cell.
        if latest is not None and latest is not own and latest.is_continued_by(event):
            is_idle = own is None or not own.is_in_flight
            if own is None or (is_idle and latest.is_in_flight):
                return latest
        if own is None:
            self._prune()
            own = self._inputs[key] = self._recorder.open("fed", key[0])
        return own

    def _prune(self) -> None:
        if len(self._inputs) >= self._prune_at:
            self._inputs = {key: each for key, each in self._inputs.items() if each.is_in_flight}
            self._prune_at = 2 * len(self._inputs) + _IDLE_INPUTS_KEPT


def feeder_of(meter: Meter) -> Feeder:
    return meter.attachment(Feeder)
