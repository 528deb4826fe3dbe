"""The live comparison."""

import time
from collections import deque
from typing import Any, Generic, TypeVar

import msgspec
import traitlets

from ...monitor import ContextMonitor
from ...view.base_widget import FrameWidget
from ...view.frame import FrameBuilder, Question
from ...view.pacing import busy_time, call_later
from ...view.words import Words
from ..run_set import RunSet
from ..text import describe_runs
from .frame import ComparisonBuilder, ComparisonFrame
from .groups import check_key, key_problem
from .html import still_html

# Large frames go out less often: drawing them may take this much of the kernel and of the line.
_BUSY_SHARE = 0.1
_BYTES_A_SECOND = 500_000
# However large its frames are, a live view must still be seen to move.
_LONGEST_REST_SECONDS = 2
_VIEWS_KEPT = 16
# The latest views stay live with no variable to hold them, as in `display(compare("logs"))`.
_shown: deque["CompareWidget[Any]"] = deque(maxlen=_VIEWS_KEPT)
# The view works on a `RunSet`, and only hands the user's collection back to them.
RunsT = TypeVar("RunsT")


class CompareWidget(FrameWidget, Generic[RunsT]):
    """A live view of many runs. `ctxwidget.compare` makes one.

    Attributes:
        runs: The collection on view.
        group_by: The parameter that runs are grouped by, "" for none or `None` for the default.
        selected: The name of the run that is open, or `None`. Read, set or observe it.
    """

    group_by = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    _request = traitlets.CInt(None, allow_none=True).tag(sync=True)

    def __init__(
        self, runs: RunsT, run_set: RunSet, *, group_by: str | None = None, locale: str = "en"
    ) -> None:
        self._words = Words(locale, "compare")
        check_key(run_set.entries(), group_by)
        self.runs = runs
        self._set, self._builder = run_set, ComparisonBuilder(run_set, self._words)
        self._is_waiting = False
        self._rest_until = 0.0
        super().__init__("compare", self._words)
        self.group_by = group_by
        self._pacer.flush()
        run_set.listen(self._note_change)

    @property
    def monitor(self) -> ContextMonitor | None:
        """The run that is open."""
        run = self._set.named().get(self.selected or "")
        return run.monitor if run else None

    @property
    def frame(self) -> dict[str, Any]:
        """The state that is synced to the page. Its layout may change between releases."""
        self._refresh()
        return super().frame

    def __repr__(self) -> str:
        problem = key_problem(self._set.entries(), self.group_by, self._words)
        return "\n".join([describe_runs(self._set, self._words.locale), *problem])

    def _ipython_display_(self) -> None:
        self._show()
        _shown.append(self)

    def _compose(self) -> ComparisonFrame:
        frame = self._builder.compose(self._set.entries(), self.group_by)
        if monitor := self.monitor:
            builder = monitor._meter.attachment(FrameBuilder)
            with monitor._meter.lock:
                detail = builder.frame(self._words)
                moment = builder.moment(detail.conversation, self._request)
            detail.then = [moment] if moment else []
            frame.details = {str(self.selected): detail}
        return frame

    def _answer(self, question: Any) -> object:
        monitor = self.monitor
        return monitor and monitor._meter.attachment(FrameBuilder).answer(
            msgspec.convert(question, Question)
        )

    def _draw(self) -> None:
        started = busy_time()
        super()._draw()
        busy = busy_time() - started
        rest = max(busy / _BUSY_SHARE, len(self._frame) / _BYTES_A_SECOND)
        self._rest_until = time.monotonic() + min(rest, _LONGEST_REST_SECONDS)

    def _note_change(self) -> None:
        # Drawn from a timer, so that neither an agent nor a worker's report waits for it.
        if self.comm is not None and not self._is_waiting:
            self._is_waiting = True
            if call_later(max(self._rest_until - time.monotonic(), 0), self._wake) is None:
                self._wake()
        self._outputs.outdate()

    def _wake(self) -> None:
        self._is_waiting = False
        self._refresh()

    def _still(self) -> str:
        return still_html(self._set, self.group_by, self._words)

    @traitlets.validate("group_by")
    def _check_group_by(self, proposal: Any) -> str | None:
        key: str | None = proposal["value"]
        check_key(self._set.entries(), key)
        return key

    @traitlets.validate("selected")
    def _check_selected(self, proposal: Any) -> str | None:
        name: str | None = proposal["value"]
        if name is not None and name not in self._set.named():
            raise traitlets.TraitError(f"no run is named {name!r}; see `runs.names`")
        return name

    @traitlets.observe("group_by", "selected", "_request")
    def _show_choice(self, change: Any) -> None:
        if change["name"] == "selected":
            self._request = None
        self._refresh()
