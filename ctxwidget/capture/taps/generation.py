"""Following a model that generates in this process. The taps of its libraries count the tokens."""

import _thread
from collections.abc import Sequence
from typing import NamedTuple

from ...core import events as ev
from ...core.channel import SIDE
from ...core.encoding import spelled_out
from ...core.meter import Meter
from ...core.records import Outcome
from ...core.usage import Usage
from ...providers.local import LocalDecoder
from ...recording.labels import current_label
from ...recording.recorder import Input, outcome_of, recorder_of
from .. import local
from . import gate, strays
from .exchange import is_held
from .watchers import (
    SharedFaults,
    Watcher,
    current_watchers,
    meters_of,
    note_missed_call,
    open_watchers,
)


class Model(NamedTuple):
    kind: type[LocalDecoder]
    name: str
    window: int | None


class Prompt(NamedTuple):
    """`cached` is the part of `tokens` that the caller's cache holds. `chat` is JSON."""

    tokens: int
    cached: int | None = None
    chat: bytes | None = None

    def usage(self, output: int | None = None) -> Usage:
        return Usage(self.tokens - (self.cached or 0), self.cached, output=output)


def watchers_of_call(library: str) -> list[Watcher]:
    """Those that watch the running code. If only other code is watched, its meters are told."""
    watchers = current_watchers()
    if not watchers:
        gate.admit(0)
        if others := open_watchers():
            strays.unwatched(others, library).respond(200)
    return watchers


def note_uncounted(watchers: list[Watcher], about: str) -> None:
    """A model ran in a way whose tokens are not counted."""
    note_missed_call(watchers, "uncounted_generation", about)


class Generation:
    """One run of a model, with a request for each prompt, in each watching meter."""

    def __init__(self, watchers: list[Watcher]) -> None:
        self.watchers, self._meters = watchers, meters_of(watchers)
        self.faults = SharedFaults(self._meters)
        self._prompts: list[Prompt] = []
        # A stream may be read outside the block that labels it.
        self._labels = [current_label(meter) for meter in self._meters]
        self._calls: list[tuple[int, Input]] = []
        self._window: int | None = None

    def begin(self, model: Model, prompts: Sequence[Prompt]) -> None:
        """The model is about to run. Call `end` whatever this raises."""
        # Outside every guard, since at a limit it holds the model back.
        gate.admit(len(prompts))
        self._prompts, self._window = list(prompts), model.window
        with self.faults:
            for meter, label in zip(self._meters, self._labels, strict=True):
                calls = [recorder_of(meter).open("watched", label) for _ in prompts]
                self._calls += enumerate(calls)
                recorder_of(meter).change(self._start, meter, calls, model)
        for watcher in self.watchers:
            watcher.announce_call()

    def end(self, outputs: Sequence[int] | None, error: BaseException | None = None) -> None:
        """It has stopped, perhaps for now. `outputs` has each row's tokens, if they are known."""
        if any(is_held(meter) for meter in self._meters):
            # The garbage collector is closing a stream in the middle of a change to a ledger.
            _thread.start_new_thread(self.end, (outputs, error))
            return
        outcome: Outcome = "completed" if error is None else outcome_of(error)
        with self.faults:
            for row, call in self._calls:
                output = None if outputs is None else outputs[row]
                call.state(self._ending(self._prompts[row], output, outcome))

    def _start(self, meter: Meter, calls: list[Input], model: Model) -> None:
        recorder, name = recorder_of(meter), spelled_out(model.name)
        for call, prompt in zip(calls, self._prompts, strict=True):
            latest = meter.ledger.main.latest() if meter.ledger.main else None
            # It was seen to run, so it repeats no earlier request with the same counts.
            call.since = meter.ledger.next_seq
            started = ev.RequestStarted(model=name, usage=prompt.usage(), asked_window=model.window)
            local.start(call, model.kind, started, prompt.chat, model.window)
            is_first_of_cell = latest is None or latest.seq < recorder.execution_start
            if is_first_of_cell and prompt.chat is None and call.label.conversation is None:
                call.state(ev.MainChosen(key=f"{SIDE}{model.kind.side}"))

    def _ending(self, prompt: Prompt, output: int | None, outcome: Outcome) -> ev.RequestUpdated:
        news = ev.RequestUpdated(
            usage=prompt.usage(output), outcome=outcome, has_final_usage=output is not None
        )
        if outcome == "failed" and output == 0:
            # Like a server's refusal, it is billed nothing and still shows the prompt's size.
            news.usage, news.is_unbilled = prompt.usage(), True
        if outcome == "failed" and self._window and prompt.tokens + (output or 0) >= self._window:
            news.hint = "overflow"
        return news
