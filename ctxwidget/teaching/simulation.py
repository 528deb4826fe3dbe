"""Running an `Agent`: it makes up Anthropic stream events, and the real monitor does the sums."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..capture.feeding import feeder_of
from ..core.caching import cache_rules
from ..core.events import CapacityStated
from ..core.meter import Meter
from ..core.settings import Settings
from ..monitor import ContextMonitor
from ..recording import labels
from ..recording.recorder import recorder_of
from .agent import MODELS, REPORT_TOKENS, SUBAGENT_STEPS, SUMMARY_TOKENS, Agent

# The made-up models speak this format, and so have the cache rules that are assumed for it.
_FORMAT = "anthropic"


class Point(NamedTuple):
    """What the monitor showed once a number of steps were done."""

    context: int
    billed: int
    cost: float


class _Refused(Exception):
    """The prompt does not fit the window."""


@dataclass
class _NextPrompt:
    """`size` is that of the next prompt, and `cached` how much of it the cache holds."""

    model: str
    size: int
    cached: int = 0


class Simulation:
    """An agent's run, to its end or to the request that did not fit.

    Attributes:
        points: The monitor's figures by the number of steps done, from 0.
        overflows_at: The step whose result did not fit the window, if one did not.
    """

    def __init__(self, agent: Agent) -> None:
        prices = {name: model.prices for name, model in MODELS.items()}
        self.agent = agent
        self.meter = Meter(Settings(compacts_at=agent.compacts_at, prices=prices))
        self.points: list[Point] = []
        self.overflows_at: int | None = None
        self._feed = feeder_of(self.meter).feed
        self._done = 0
        windows = [CapacityStated(model=name, tokens=each.window) for name, each in MODELS.items()]
        recorder_of(self.meter).state(*windows)
        try:
            self._work()
        except _Refused:
            self.overflows_at = self._done

    def _work(self) -> None:
        agent = self.agent
        main = _NextPrompt(agent.model, agent.start)
        subagents = agent.subagents
        while self._done < agent.steps:
            self._ask(main, "tool_use")
            if subagents:
                subagents -= 1
                self._delegate(min(SUBAGENT_STEPS, agent.steps - self._done))
                main.size += REPORT_TOKENS
            else:
                self._call_tool(main)
            self._compact_if_due(main)
        self._ask(main, "end_turn")

    def _delegate(self, steps: int) -> None:
        own = _NextPrompt(self.agent.subagent_model or self.agent.model, self.agent.start)
        with labels.subagent(self.meter, "subagent"):
            for _ in range(steps):
                self._ask(own, "tool_use")
                self._call_tool(own)
            self._ask(own, "end_turn", REPORT_TOKENS)

    def _call_tool(self, conversation: _NextPrompt) -> None:
        conversation.size += self.agent.result
        self._done += 1

    def _compact_if_due(self, main: _NextPrompt) -> None:
        agent = self.agent
        compacted = agent.start + SUMMARY_TOKENS
        if agent.compacts_at is not None and main.size >= max(agent.compacts_at, compacted + 1):
            with labels.compacting(self.meter, "auto"):
                self._stream(main, "end_turn", SUMMARY_TOKENS, writes_cache=False)
            main.size, main.cached = compacted, min(main.cached, agent.start)
            if not self._can_cache(main.model, main.cached):
                main.cached = 0

    def _can_cache(self, model: str, tokens: int) -> bool:
        rules = cache_rules(model, _FORMAT)
        return self.agent.caching and rules is not None and tokens >= rules.minimum_tokens

    def _ask(self, conversation: _NextPrompt, stop: str, output: int | None = None) -> None:
        output = output or self.agent.reply
        is_cached = self._can_cache(conversation.model, conversation.size)
        self._stream(conversation, stop, output, writes_cache=is_cached)
        conversation.cached = conversation.size if is_cached else 0
        conversation.size += output
        billed = self.meter.billed()
        point = Point(self.meter.context().tokens or 0, billed.total or 0, billed.cost or 0)
        self.points[self._done :] = [point]

    def _stream(
        self, conversation: _NextPrompt, stop: str, output: int, *, writes_cache: bool
    ) -> None:
        size, window = conversation.size, MODELS[conversation.model].window
        if size > window:
            message = f"prompt is too long: {size} tokens > {window} maximum"
            error = {"type": "invalid_request_error", "message": message}
            self._feed({"type": "error", "error": error})
            raise _Refused
        rest = size - conversation.cached
        start: dict[str, Any] = {
            "id": f"msg_{self.meter.run}_{self.meter.ledger.next_seq}",
            "model": conversation.model,
            "usage": {
                "input_tokens": 0 if writes_cache else rest,
                "cache_read_input_tokens": conversation.cached,
                "cache_creation_input_tokens": rest if writes_cache else 0,
                "output_tokens": 1,
            },
        }
        end = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}
        self._feed({"type": "message_start", "message": start})
        self._feed({"type": "message_delta", **end})
        self._feed({"type": "message_stop"})


def simulate(agent: Agent, *, locale: str = "en") -> ContextMonitor:
    """A monitor that has watched `agent` run. If a prompt overflows the window, it ends stale."""
    if not isinstance(agent, Agent):
        raise TypeError(f"simulate() takes an Agent, such as Agent(steps=10), not {agent!r}")
    return ContextMonitor._of(Simulation(agent).meter, locale)
