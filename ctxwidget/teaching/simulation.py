"""Running an `Agent`: it makes up Anthropic stream events, and the real monitor does the sums.

Its prompts, its cache and its compaction are a replay's, so the playground and `replay()` cannot
disagree about what a cache reads or what a summary costs.
"""

from contextlib import suppress
from functools import partial
from itertools import count
from math import inf
from typing import Any, NamedTuple

from ..analysis.parts import Kind
from ..analysis.trace import Item
from ..capture.feeding import feeder_of
from ..core.caching import cache_rules
from ..core.events import CapacityStated
from ..core.meter import Meter
from ..core.settings import Settings
from ..core.usage import Usage
from ..monitor import ContextMonitor
from ..policies.standard import Compact, KeepAll, Policy
from ..recording import labels
from ..recording.recorder import recorder_of
from ..replay.cache import Cache, Served, Visit
from ..replay.draft import Draft
from ..replay.serving import usage_of, usual_marks
from .agent import MODELS, REPORT_TOKENS, SUBAGENT_STEPS, SUMMARY_TOKENS, Agent

# The made-up models speak this format, and so have the cache rules that are assumed for it.
_FORMAT = "anthropic"


class Point(NamedTuple):
    """What the monitor showed once a number of steps were done."""

    context: int
    billed: int
    cost: float


class Overflow(NamedTuple):
    """The prompt that did not fit its window, once `step` steps were done."""

    step: int
    prompt: int
    window: int
    is_subagent: bool


class _Refused(Exception):
    """The prompt does not fit the window."""


class _Conversation:
    """Each has a cache of its own, as a subagent's first prompt is not its parent's."""

    def __init__(self, simulation: "Simulation", model: str, *, is_subagent: bool) -> None:
        agent = simulation.agent
        self.model, self.window, self.is_subagent = model, MODELS[model].window, is_subagent
        self._cache, self._slots = Cache(), count(1)
        self._rules = cache_rules(model, _FORMAT) if agent.caching else None
        # A step has two items, and summaries take the slots after those.
        slots = 2 * agent.steps + 1
        self.prompt = Draft(slots, lambda: self.window, partial(simulation.summarise, self))
        self.prompt.preamble = (self._item("system", agent.start, 0),)

    def add_step(self, reply: int, result: int) -> None:
        step = self.prompt.step + 1
        items = [self._item("assistant", reply, step), self._item("tool_result", result, step)]
        self.prompt.append(items)

    def serve(self) -> Served:
        self.prompt.seal()
        if self._rules is None:
            return Served(self.prompt.total)
        # No time passes, so nothing expires.
        visit = Visit("", self.model, self._rules, usual_marks(), inf, now=0, ready=0)
        return self._cache.serve(self.prompt, visit)

    def _item(self, kind: Kind, tokens: int, step: int) -> Item:
        slot = next(self._slots)
        return Item(kind, tokens, step=step, key=slot, slot=slot)


class Simulation:
    """An agent's run, to its end or to the request that did not fit.

    Attributes:
        points: The monitor's figures by the number of steps done, from 0.
    """

    def __init__(self, agent: Agent) -> None:
        prices = {name: model.prices for name, model in MODELS.items()}
        self.agent = agent
        self.meter = Meter(Settings(compacts_at=agent.compacts_at, prices=prices))
        self.points: list[Point] = []
        self.overflow: Overflow | None = None
        self._feed = feeder_of(self.meter).feed
        self._done = 0
        windows = [CapacityStated(model=name, tokens=each.window) for name, each in MODELS.items()]
        recorder_of(self.meter).state(*windows)
        with suppress(_Refused):
            self._work()

    def summarise(self, conversation: _Conversation, tokens: int) -> None:
        with labels.compacting(self.meter, "auto"):
            self._stream(conversation, "end_turn", tokens)

    def _work(self) -> None:
        agent = self.agent
        main = _Conversation(self, agent.model, is_subagent=False)
        subagents, compact = agent.subagents, _policy_of(agent).start()
        while self._done < agent.steps:
            self._ask(main, "tool_use")
            if subagents:
                subagents -= 1
                self._delegate(min(SUBAGENT_STEPS, agent.steps - self._done))
                main.add_step(agent.reply, REPORT_TOKENS)
            else:
                self._call_tool(main)
            compact(main.prompt)
        self._ask(main, "end_turn")

    def _delegate(self, steps: int) -> None:
        own = _Conversation(self, self.agent.subagent_model or self.agent.model, is_subagent=True)
        with labels.subagent(self.meter, "subagent"):
            for _ in range(steps):
                self._ask(own, "tool_use")
                self._call_tool(own)
            self._ask(own, "end_turn", REPORT_TOKENS)

    def _call_tool(self, conversation: _Conversation) -> None:
        conversation.add_step(self.agent.reply, self.agent.result)
        self._done += 1

    def _ask(self, conversation: _Conversation, stop: str, output: int | None = None) -> None:
        self._stream(conversation, stop, output or self.agent.reply)
        billed = self.meter.billed()
        point = Point(self.meter.context().tokens or 0, billed.total or 0, billed.cost or 0)
        self.points[self._done :] = [point]

    def _stream(self, conversation: _Conversation, stop: str, output: int) -> None:
        served, window = conversation.serve(), conversation.window
        if served.prompt > window:
            message = f"prompt is too long: {served.prompt} tokens > {window} maximum"
            error = {"type": "invalid_request_error", "message": message}
            self._feed({"type": "error", "error": error})
            self.overflow = Overflow(self._done, served.prompt, window, conversation.is_subagent)
            raise _Refused
        usage = usage_of(served, Usage(cache_read=0, cache_write=0))
        start: dict[str, Any] = {
            "id": f"msg_{self.meter.run}_{self.meter.ledger.next_seq}",
            "model": conversation.model,
            "usage": {
                "input_tokens": usage.input,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "output_tokens": 1,
            },
        }
        end = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}
        self._feed({"type": "message_start", "message": start})
        self._feed({"type": "message_delta", **end})
        self._feed({"type": "message_stop"})


def _policy_of(agent: Agent) -> Policy:
    if agent.compacts_at is None:
        return KeepAll()
    # A policy acts above its threshold, and an agent at it, if a summary would shorten the prompt.
    return Compact(max(agent.compacts_at - 1, agent.start + SUMMARY_TOKENS), summary=SUMMARY_TOKENS)


def simulate(agent: Agent, *, locale: str = "en") -> ContextMonitor:
    """A monitor that has watched `agent` run. If a prompt overflows the window, it ends stale."""
    if not isinstance(agent, Agent):
        raise TypeError(f"simulate() takes an Agent, such as Agent(steps=10), not {agent!r}")
    return ContextMonitor._of(Simulation(agent).meter, locale)
