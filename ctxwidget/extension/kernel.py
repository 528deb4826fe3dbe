"""Watching a whole kernel, and following which cell is running."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..capture.taps import gate
from ..capture.taps.watchers import Watcher
from ..capture.watching import check_hooks, start_everywhere, stop_everywhere
from ..core.limits import Allowance, LimitReached, ShownAllowances
from ..core.meter import Meter
from ..monitor import ContextMonitor
from ..recording.recorder import recorder_of
from ..view.cell_view import CellView
from ..view.display import supersede


@dataclass(slots=True)
class _Cell:
    """A running cell.

    Attributes:
        code: Its text, which tells its end from that of a cell that it runs. That of the cell
            which loads the extension is not known.
        named: What measures it apart, under `%%ctxwidget`.
    """

    code: str | None
    view: CellView
    first_seq: int
    has_meter: bool = False
    named: Watcher | None = None


class KernelWatch:
    """The kernel's monitor, and the cells that were measured under a name.

    Attributes:
        is_compact: Cells show the gauge alone.
        is_shown: Cells show a meter at all.
        limits: Those on all that the monitor has been billed.
    """

    def __init__(self, shell: Any) -> None:
        self.monitor = ContextMonitor()
        self.is_compact = False
        self.is_shown = True
        self.limits: Mapping[str, float] = {}
        self._shell = shell
        self._named: dict[str, Meter | ContextMonitor] = {}
        self._watcher: Watcher | None = None
        self._cell: _Cell | None = None
        # Each cell's bill begins where the last one's ended, so no request is in none.
        self._unbilled_from = 0

    @property
    def is_on(self) -> bool:
        return self._watcher is not None

    @property
    def names(self) -> list[str]:
        return list(self._named)

    def start(self) -> None:
        self._watch()
        self._shell.events.register("pre_run_cell", self._before_cell)
        self._shell.events.register("post_run_cell", self._after_cell)
        # The rest of the cell that loads the extension may already call a model.
        self._begin_cell(None)

    def stop(self) -> None:
        self._end_cell(is_interrupted=False)
        self._shell.events.unregister("pre_run_cell", self._before_cell)
        self._shell.events.unregister("post_run_cell", self._after_cell)
        self._unwatch()

    def reset(self) -> None:
        """Begin a new monitor with the same settings. Whoever holds the old one keeps it."""
        cell = self._cell
        self._end_cell(is_interrupted=False)
        self._unwatch()
        for each in (self.monitor, *self._named.values()):
            _supersede(each)
        self.monitor = ContextMonitor._of(Meter(self.monitor._meter.settings), self.monitor.locale)
        self._named.clear()
        self._unbilled_from = 0
        self._watch()
        if cell is not None:
            self._begin_cell(cell.code)

    def name_cell(self, name: str) -> None:
        """Measure the rest of the running cell in a meter of its own as well."""
        cell = self._cell or self._begin_cell(None)
        self._end_view(cell)
        if name in self._named:
            _supersede(self._named[name])
        meter = self._named[name] = Meter(replace(self.monitor._meter.settings, name=name))
        cell.view, cell.named = self._new_view(name), Watcher(meter)
        start_everywhere(cell.named)

    def named(self, name: str) -> ContextMonitor:
        # A monitor warns, so one made sooner would repeat each warning of the kernel's.
        found = self._named[name]
        if isinstance(found, Meter):
            found = self._named[name] = ContextMonitor._of(found, self.monitor.locale)
        return found

    def set_limits(self, limits: Mapping[str, float]) -> None:
        self.limits = limits
        if self._watcher is None:
            return
        meter, earlier = self.monitor._meter, self._watcher.allowance
        explain = self.monitor._why_stopped
        self._watcher.allowance = Allowance(meter, limits, explain, since=0) if limits else None
        if earlier is not None:
            earlier.end()
        meter.attachment(ShownAllowances).begin(self._watcher.allowance)

    def restyle(self) -> None:
        """Let a change of looks reach the running cell, unless its meter is already there."""
        if self._cell is not None and self._cell.named is None and not self._cell.has_meter:
            self._cell.view = self._new_view()

    def _watch(self) -> None:
        self._watcher = Watcher(self.monitor._meter, self._show_meter)
        self.set_limits(self.limits)
        start_everywhere(self._watcher)

    def _unwatch(self) -> None:
        if self._watcher is not None:
            stop_everywhere(self._watcher)
            if self._watcher.allowance is not None:
                self._watcher.allowance.end()
            self._watcher = None

    def _new_view(self, name: str | None = None) -> CellView:
        meter, locale = self.monitor._meter, self.monitor.locale
        return CellView(
            meter, self._unbilled_from, locale=locale, compact=self.is_compact, name=name
        )

    def _show_meter(self) -> None:
        cell = self._cell
        if cell is not None and self.is_shown:
            cell.has_meter = True
            cell.view.open()

    def _before_cell(self, info: Any) -> None:
        # `%run` and `%%capture` run cells inside a cell. At start-up, no cell loads the extension.
        if self._cell is None or (self._cell.code is None and not self._cell.has_meter):
            self._end_cell(is_interrupted=False)
            self._begin_cell(info.raw_cell)

    def _after_cell(self, result: Any) -> None:
        # ipykernel passes no result for a cell that it cancelled.
        cell = self._cell
        if cell is not None and (result is None or cell.code in (None, result.info.raw_cell)):
            allowance = self._watcher.allowance if self._watcher else None
            self._end_cell(is_interrupted=result is None or not result.success)
            if allowance is not None and allowance.stop and result is not None and result.success:
                self._fail_unless_caught(result, allowance)

    def _fail_unless_caught(self, result: Any, allowance: Allowance) -> None:
        """A framework or a thread swallowed the stop, and the notebook must not run on unawares."""
        tracebacks = [each.__traceback__ for each in allowance.raised]
        # A traceback begins at the frame that caught it.
        if any(each and each.tb_frame.f_globals is self._shell.user_ns for each in tracebacks):
            return
        assert allowance.stop is not None
        error = result.error_in_exec = LimitReached(*allowance.stop.args)
        self._shell.showtraceback((LimitReached, error, None))

    def _begin_cell(self, code: str | None) -> _Cell:
        recorder_of(self.monitor._meter).begin_execution()
        self._cell = _Cell(code, self._new_view(), self.monitor._meter.ledger.next_seq)
        if self._watcher is not None and self._watcher.allowance is not None:
            # Each cell is judged afresh, since a price may have been given meanwhile.
            self._watcher.allowance.reopen()
        return self._cell

    def _end_cell(self, *, is_interrupted: bool) -> None:
        cell, self._cell = self._cell, None
        if cell is not None and self._watcher is not None:
            check_hooks()
            self._watcher.settle(is_interrupted=is_interrupted)
            allowance = self._watcher.allowance
            has_spent = self.monitor._meter.ledger.next_seq > cell.first_seq
            if allowance is not None and has_spent and not is_interrupted:
                gate.stop_if_overrun(allowance)
            self._end_view(cell)

    def _end_view(self, cell: _Cell) -> None:
        with self.monitor._meter.faults:
            if cell.named is not None:
                stop_everywhere(cell.named)
            self._unbilled_from = cell.view.end_bill()
            cell.view.finish(is_shown=self.is_shown)


def _supersede(replaced: Meter | ContextMonitor) -> None:
    supersede(replaced if isinstance(replaced, Meter) else replaced._meter)
