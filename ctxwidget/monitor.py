"""The object that users hold."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from .analysis import dataframes
from .analysis.forecast import Forecast
from .capture import local, tracking
from .capture.feeding import feeder_of
from .capture.taps import watchers
from .core import events as ev
from .core.alarms import DEFAULT_THRESHOLDS, Alarms, Crossing
from .core.faults import warn
from .core.limits import Spend, checked_limits
from .core.meter import Meter
from .core.records import Simulation
from .core.roster import Conversation
from .core.settings import Parameter, Settings, checked_score, score_of
from .core.usage import Usage
from .prompts.labelling import LabelCalls, check_label_calls
from .readers.own_files import protect_log
from .readers.registry import read_log
from .recording import labels
from .recording.recorder import Sent, recorder_of
from .storage import journal as journals
from .storage import saved
from .storage.errors import FormatError
from .storage.files import user_path
from .traits import Figure, HasFigures, Setting
from .view.limits import why_stopped
from .view.notices import Notice, notices_of
from .view.text import describe, warning_text
from .view.words import Words, checked_locale

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as PrintFigure

    from .analysis.estimating.result import Estimate
    from .replay.change import AnyPolicy
    from .replay.serving import CacheChoice
    from .view.widget import MonitorWidget

StrPath = str | os.PathLike[str]
RequestBody = Mapping[str, Any] | str | bytes
_Stream = TypeVar("_Stream")
_Callback = TypeVar("_Callback", bound=Callable[[Crossing], object])


class _Default:
    """An argument that was left out. One that is given wins over a journal's, whatever it is."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __repr__(self) -> str:
        return repr(self._value)


_NONE: Any = _Default(None)
_THRESHOLDS: Any = _Default(DEFAULT_THRESHOLDS)


class ContextMonitor(HasFigures):
    """Measures how full an agent's context window is, and apart from that, what it is billed.

    Display it for a live gauge. Its figures and settings are traits, to observe and link.

    Args:
        capacity: The window in tokens. By default it is what the provider or a catalogue says.
        thresholds: The fractions of the window at which to warn.
        compacts_at: The size at which the agent compacts its history, if it does.
        prices: By model, US dollars a million tokens: `input` and `output`, and optionally
            `cache_read`, `cache_write` and `cache_write_1h`.
        name: The run's name, for comparing runs.
        params: The run's parameters, for comparing runs.
        locale: The language of its views, "en" or "zh-CN".
        journal: A file to save to as requests finish. If it exists, the monitor carries on from it.
        label_calls: A function of a tool call's name and arguments, which gives its `label` in
            `profile()` and `largest()`. Labels are kept and saved, unlike all other text.
    """

    context = Figure(Meter.context, "How full the main conversation's window is.")
    turn = Figure(Meter.turn, "What the main conversation's latest turn processed.")
    billed = Figure(Meter.billed, "What all agents and models have processed.")
    overhead = Figure(Meter.overhead, "The share of `billed` that judges and their like processed.")
    turn_billed = Figure(Meter.turn_billed, "What all agents processed since that turn began.")
    compactions = Figure(Meter.compactions, "The main conversation's compactions.")
    tokens = Figure(lambda meter: meter.context().tokens, "`context.tokens`, to link.")
    fraction = Figure(lambda meter: meter.context().fraction, "`context.fraction`, to link.")
    state = Figure(lambda meter: meter.context().state, "`context.state`, to link.")

    capacity = Setting[int | None]("The window that the user set; see `context.capacity`.")
    thresholds = Setting[tuple[float, ...]]("The fractions of the window at which to warn.")
    compacts_at = Setting[int | None]("The size at which the agent compacts.")
    prices = Setting[Mapping[str, Mapping[str, float]]]("The user's prices, by model.")
    name = Setting[str | None]("The run's name.")
    params = Setting[Mapping[str, Parameter]]("The run's parameters.")

    def __init__(
        self,
        capacity: int | None = _NONE,
        thresholds: Iterable[float] = _THRESHOLDS,
        *,
        compacts_at: int | None = _NONE,
        prices: Mapping[str, Mapping[str, float]] | None = _NONE,
        name: str | None = _NONE,
        params: Mapping[str, Parameter] | None = _NONE,
        locale: str = "en",
        journal: StrPath | None = None,
        label_calls: LabelCalls | None = None,
    ) -> None:
        check_label_calls(label_calls)
        settings: Any = (capacity, thresholds, compacts_at, prices, name, params)
        named = zip(Settings.__struct_fields__, settings, strict=False)
        given = {field: value for field, value in named if not isinstance(value, _Default)}
        meter, locale = Meter(Settings(**given)), checked_locale(locale)
        recorder_of(meter).label_calls(label_calls)
        if journal is not None:
            journals.keep(meter, user_path(journal), given)
        self._attach(meter, locale)

    @classmethod
    def _of(cls, meter: Meter, locale: str = "en") -> Self:
        monitor = cls.__new__(cls)
        monitor._attach(meter, locale)
        return monitor

    def _attach(self, meter: Meter, locale: str) -> None:
        super().__init__()
        self.locale = locale
        self._meter, self._feeder = meter, feeder_of(meter)
        self._warning_callbacks: list[Callable[[Crossing], object]] = []
        self._alarms = Alarms()
        # What a file had already crossed is not news.
        self._alarms.check(meter.settings.thresholds, meter.context())
        self._changes()
        meter.listeners.append(self._publish)

    @property
    def conversations(self) -> dict[str, Conversation]:
        """Each conversation by name: the main one, subagents, side calls and rollouts."""
        return {each.name: each for each in self._meter.conversations()}

    @property
    def main(self) -> str | None:
        """The name of the conversation that `context` and the gauge show. Set it to choose."""
        history = self._meter.ledger.main
        return history.declaration.name if history else None

    @main.setter
    def main(self, name: str) -> None:
        key = self._meter.ledger.names.get(name)
        if key is None:
            raise ValueError(f"no conversation is named {name!r}; see `conversations`")
        if key in self._meter.ledger.overhead:
            raise ValueError(f"{name!r} is overhead, which never takes the gauge")
        recorder_of(self._meter).state(ev.MainChosen(key=key, by_user=True))

    @property
    def score(self) -> float | None:
        """How well the run did: its parameter `score`, if that is a number. It can be set."""
        return score_of(self.params)

    @score.setter
    def score(self, value: float | None) -> None:
        self.params = {**self.params, "score": checked_score(value)}

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What the monitor knows that it missed or doubts. An ordinary run has none."""
        watchers.note_forked_calls(self._meter)
        with self._meter.lock:
            return notices_of(self._meter.ledger.notices, Words(self.locale))

    @property
    def is_simulated(self) -> bool:
        """Whether its figures are a replay's, and no measurement."""
        return self.simulation is not None

    @property
    def simulation(self) -> Simulation | None:
        """For a replay: its `call`, `saving`, `margin` and `outgrown_at`."""
        return self._meter.ledger.simulation

    @property
    def faults(self) -> int:
        """How many errors were logged instead of being raised into the watched code."""
        return self._meter.faults.count

    def feed(self, event: object, *, request: RequestBody | None = None) -> None:
        """Take one event or response of any supported format: a dict, an SDK object or JSON.

        `request` is what was sent: the call's keywords or its JSON. With it, the monitor tells
        conversations apart and breaks the prompt down, as under `watch`.
        """
        if self._meter.ledger.simulation is not None:  # Spares each event two calls.
            self._measuring("feed")
        if not self._feeder.skips(event):
            self._feeder.feed(event, _sent(request))

    def track(self, stream: _Stream, *, request: RequestBody | None = None) -> _Stream:
        """Pass a stream, a stream helper or a whole response through, measuring it on the way."""
        return tracking.track(self._measuring("track"), stream, _sent(request))  # type: ignore[no-any-return]

    def record(
        self,
        *,
        prompt: int,
        output: int,
        model: str | None = None,
        messages: Sequence[object] | None = None,
        tools: Sequence[object] | None = None,
        capacity: int | None = None,
    ) -> None:
        """Record one finished request to an engine that `watch` does not see.

        Args:
            prompt: The tokens that the model read.
            output: The tokens that it wrote.
            model: Its name. It has no price, unless `prices` gives one.
            messages: The chat that was sent, which gives a conversation and a breakdown.
            tools: The tools that were offered with it.
            capacity: The window that the engine runs the model with.
        """
        local.record(self._measuring("record"), prompt, output, model, messages, tools, capacity)

    def watch(
        self,
        *,
        max_cost: float | None = None,
        max_billed: int | None = None,
        max_requests: int | None = None,
    ) -> AbstractContextManager[object]:
        """Observe every model call that is made in the block, whatever the SDK.

        Once the block has used up a limit, no further request is sent. With none, all are.

        Args:
            max_cost: US dollars.
            max_billed: Tokens processed, as in `billed.total`.
            max_requests: Requests, each retry included.

        Raises:
            LimitReached: A request was held back, or a limit was passed or cannot be judged.
        """
        from .capture.watching import watch, watch_within

        meter = self._measuring("watch")
        given = {"max_cost": max_cost, "max_billed": max_billed, "max_requests": max_requests}
        if limits := checked_limits(given):
            return watch_within(meter, limits, self._why_stopped)
        return watch(meter)

    def span_processor(self) -> Any:
        """An OpenTelemetry span processor that feeds this monitor with GenAI spans."""
        from .capture.spans import SpanProcessor

        return SpanProcessor(self._measuring("span_processor"))

    def conversation(self, name: str, *, overhead: bool = False) -> AbstractContextManager[None]:
        """Give the block's requests to the conversation `name`, which begins if it is new.

        With `overhead`, it serves the experiment and not the agent: a judge or a simulated user.
        """
        return labels.conversation(
            self._measuring("conversation"), str(name), is_overhead=bool(overhead)
        )

    def subagent(self, name: str = "subagent") -> AbstractContextManager[None]:
        """Give the block's requests to a new subagent of the conversation at hand."""
        return labels.subagent(self._measuring("subagent"), str(name))

    def compacting(self, *, trigger: str = "manual") -> AbstractContextManager[None]:
        """Mark a block that summarises the history. Its requests are billed and are not context."""
        return labels.compacting(self._measuring("compacting"), str(trigger))

    def mark_compaction(
        self,
        *,
        trigger: str = "manual",
        pre_tokens: int | None = None,
        post_tokens: int | None = None,
    ) -> None:
        """Say that the history was just shortened. Context is unknown until the next request."""
        sizes = Usage(input=pre_tokens, output=post_tokens)
        compaction = ev.CompactionSeen(
            status="completed",
            trigger=str(trigger),
            pre_tokens=sizes.input,
            post_tokens=sizes.output,
        )
        labels.mark(self._measuring("mark_compaction"), compaction)

    def mark_turn(self) -> None:
        """Say that a turn begins. From here on, only these marks begin turns."""
        labels.mark(self._measuring("mark_turn"), ev.TurnStarted())

    def mark_cleared(self) -> None:
        """Say that the conversation was emptied. The bill stays."""
        labels.mark(self._measuring("mark_cleared"), ev.ConversationCleared())

    def on_warning(self, callback: _Callback) -> _Callback:
        """Call `callback(crossing)` each time context crosses a threshold. Works as a decorator."""
        if not callable(callback):
            raise TypeError(f"on_warning() takes a function, not {callback!r}")
        self._warning_callbacks.append(callback)
        return callback

    def to_frame(self) -> "pd.DataFrame":
        """One row for each request, of every conversation."""
        return dataframes.requests(self._meter)

    def breakdown(self, request: int | None = None) -> "pd.DataFrame":
        """What fills a prompt: that of a numbered request, by default the one on the gauge."""
        return dataframes.breakdown(self._meter, request)

    def changes(self, request: int | None = None) -> "pd.DataFrame":
        """What was added and dropped since the request before it in its conversation."""
        return dataframes.changes(self._meter, request)

    def largest(self, request: int | None = None, *, count: int = 10) -> "pd.DataFrame":
        """The largest items in a prompt, and the request that added each."""
        return dataframes.largest(self._meter, request, count=count)

    def forecast(self) -> Forecast | None:
        """A range for how many more requests fit, or `None` with too little history or growth."""
        return dataframes.forecast(self._meter)

    def estimate(self, /, **request: Any) -> "Estimate":
        """How large a prompt will be, and whether it fits. It takes the keywords of the SDK's call.

        Nothing is sent or recorded.

        Raises:
            TypeError: The keywords are misspelt, or are no request in a known format.
        """
        from .analysis.estimating.estimator import Estimator

        return self._meter.attachment(Estimator).estimate(request)

    def cache_misses(self) -> "pd.DataFrame":
        """Each request that paid again for a prefix: the tokens, the extra cost and the cause."""
        return dataframes.cache_misses(self._meter)

    def subagents(self) -> "pd.DataFrame":
        """Each subagent in tree order: its state, window, peak, bill and what it handed back."""
        return dataframes.subagents(self._meter)

    def profile(self) -> "pd.DataFrame":
        """The whole bill, given back to the items that caused it: a row for each item."""
        return dataframes.profile(self._meter)

    def suggestions(self) -> "pd.DataFrame":
        """Changes that would have lowered the bill or made the run fit, each tried by a replay."""
        from .view.suggestions import suggestions_table

        return suggestions_table([self._meter], "monitor", Words(self.locale))

    def replay(
        self,
        *policies: "AnyPolicy",
        cache: "CacheChoice | None" = None,
        model: str | None = None,
        capacity: int | None = None,
    ) -> "ContextMonitor":
        """What the run would have filled and cost, had it taken the same steps under a change.

        Args:
            policies: From `ctxwidget.policies`, or functions of the prompt. They apply in order.
            cache: "off", "5m" or "1h".
            model: Another model, whose prices, window and cache apply to the same token counts.
            capacity: Another window.
        """
        from .replay.change import Change
        from .replay.recording import Recording
        from .replay.walk import replay

        change, recording = Change(policies, cache, model, capacity), Recording(self._meter)
        change.check(recording)
        return ContextMonitor._of(replay(recording, change), self.locale)

    def save(self, path: StrPath) -> None:
        """Write every figure, and no prompt text, to a file that `ctxwidget.load` reads."""
        protect_log(user_path(path), may_replace_saved=True)
        journals.save(self._meter, user_path(path))

    def to_html(self, path: StrPath) -> None:
        """Write an interactive report that opens offline."""
        from .view.report import write_html

        write_html(self._meter, user_path(path), locale=self.locale)

    def plot(self, *, ax: "Axes | None" = None) -> "PrintFigure":
        """A matplotlib figure of each conversation's context, drawn on `ax` if that is given."""
        from .view.plot import plot_context

        watchers.note_forked_calls(self._meter)
        return plot_context(self._meter, ax, self.locale)

    def widget(self, *, compact: bool = False, locale: str | None = None) -> "MonitorWidget":
        """A new live view, to put in a layout or a side panel."""
        from .view.widget import MonitorWidget

        return MonitorWidget(self._meter, locale=locale or self.locale, compact=compact)

    def _ipython_display_(self) -> None:
        from .view.display import show

        show(self._meter, locale=self.locale)

    def _display_(self) -> "MonitorWidget":
        """What marimo shows."""
        return self.widget()

    def __repr__(self) -> str:
        watchers.note_forked_calls(self._meter)
        return describe(self._meter, locale=self.locale)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (b"".join(saved.lines_of(self._meter)), self.locale)

    def _measuring(self, method: str) -> Meter:
        """The meter, for a method that records what really happened."""
        if self.is_simulated:
            raise ValueError(
                f"{method}() cannot add to a replay, whose figures are simulated; "
                "use the monitor that was replayed, or a new ContextMonitor"
            )
        return self._meter

    def _why_stopped(self, spend: Spend) -> str:
        return why_stopped(spend, Words(self.locale))

    def _publish(self) -> None:
        meter = self._meter
        with meter.lock:
            crossings = self._alarms.check(meter.settings.thresholds, meter.context())
        self._tell_observers()
        for crossing in crossings:
            warn(warning_text(crossing, Words(self.locale)))
            for callback in tuple(self._warning_callbacks):
                with meter.faults:
                    callback(crossing)


def load(path: StrPath, *, label_calls: LabelCalls | None = None) -> ContextMonitor:
    """Read a saved monitor, or a log in any supported format. Feeding may go on from there.

    `label_calls` names the log's tool calls, as in `ContextMonitor`. A saved monitor has no
    arguments to give it, and keeps the labels that it had.

    Raises:
        FormatError: The file cannot be read. The message names the file, the line and the cause.
    """
    file = user_path(path)
    check_label_calls(label_calls)
    meters = [run.meter for run in islice(read_log(file, label_calls=label_calls), 2)]
    if len(meters) > 1:
        raise FormatError(file, None, "it holds several runs; use load_runs")
    return ContextMonitor._of(meters[0])


def _sent(request: RequestBody | None) -> Sent | None:
    if request is None:
        return None
    return Sent(request.encode(errors="replace") if isinstance(request, str) else request)


def _unpickle(data: bytes, locale: str) -> ContextMonitor:
    return ContextMonitor._of(saved.from_bytes(data), locale)
