"""Simulated runs for the view's tests, screenshots and benchmarks."""

import json
import random
from itertools import count

from prompts import write

from ctxwidget import ContextMonitor
from ctxwidget.core import events as ev
from ctxwidget.core.channel import Channel
from ctxwidget.core.contents import Item
from ctxwidget.core.usage import Usage

SONNET, HAIKU = "claude-sonnet-4-5", "claude-haiku-4-5"
START = 1_780_000_000.0
_ids = count(1)


def item(kind, size, tool=None):
    return Item(kind, size, tool, next(_ids))


class Agent:
    """A loop that sends its whole history each time, with prompt caching."""

    def __init__(self, monitor, *, model=SONNET, key=None, conversation="main", clock=None):
        self.monitor, self.meter, self.model, self.key = monitor, monitor._meter, model, key
        self.channel = Channel("anthropic", label=conversation)
        self.clock = clock or [START]
        self._ranges, self._new, self._size, self._cached = [], [], 0, 0
        self._head = [item("tools", 4200), item("system", 2600)]
        self.add(*self._head)

    def tell(self, *events):
        write(self.monitor, self.channel, *events)

    def add(self, *items):
        self._new += items
        self._size += sum(each.size for each in items)

    def request(self, output=180, *, tool=None, outcome="completed", seconds=6.0, **news):
        self.clock[0] += seconds
        fresh = min(12, self._size - self._cached)
        usage = Usage(fresh, self._cached, self._size - self._cached - fresh, output)
        self.tell(
            ev.RequestStarted(
                agent=self.key,
                id=f"msg_{next(_ids)}",
                at=self.clock[0],
                model=self.model,
                usage=usage,
                contents=self._contents(),
                calls_tool=tool is not None,
                outcome=outcome,
                **news,
            )
        )
        self._cached = self._size - fresh
        self.add(item("tool_call", output, tool) if tool else item("assistant", output))

    def call(self, tool, result, *, output=180, seconds=6.0):
        self.request(output, tool=tool, seconds=seconds)
        self.add(item("tool_result", result, tool))

    def prompt(self, size=120, *, after=40.0):
        self.clock[0] += after
        self.add(item("user", size))

    def wait_out_the_cache(self):
        self.clock[0] += 400
        self._cached = 0

    def compact(self, trigger="auto", summary=5200):
        self.tell(ev.CompactionSeen(status="completed", trigger=trigger, pre_tokens=self._size))
        head = sum(each.size for each in self._head)
        self._ranges, self._new, self._size, self._cached = [0, 2], [], head, head
        self.add(item("summary", summary))

    def spawn(self, name, *, model=HAIKU):
        key = f"agent_{next(_ids)}"
        self.tell(ev.SubagentSeen(agent=key, name=name, parent=self.key))
        return Agent(self.monitor, model=model, key=key, clock=self.clock)

    def finish(self, handed_back=None, outcome="completed"):
        self.tell(ev.SubagentSeen(agent=self.key, outcome=outcome, handed_back=handed_back))

    def _contents(self):
        ledger, name = self.meter.ledger, self.key or self.channel.conversation
        if name not in ledger.histories:
            self.tell(ev.ConversationBegun(key=name, name=name))
        table = ledger.histories[name].items
        start, new, self._new = len(table), self._new, []
        if self._ranges[-1:] == [start]:
            self._ranges[-1] += len(new)
        else:
            self._ranges += [start, start + len(new)]
        return table.pack(new, self._ranges, is_whole=True)


def empty():
    return ContextMonitor()


def working(steps=6, **settings):
    """An agent some way into its first turn."""
    agent = Agent(ContextMonitor(**settings))
    agent.prompt()
    for step in range(steps):
        agent.call(*[("read_file", 17_400), ("grep", 2_900)][step % 2])
    return agent


def stamped(steps=36):
    """A timestamp in its system prompt loses the cache each time, and it reads files again."""
    rng, monitor = random.Random(6), ContextMonitor()
    tools = [{"name": "read_file", "input_schema": {"type": "object"}}]
    messages = [{"role": "user", "content": "Find out why the parser is slow. " * 40}]
    for step in range(steps):
        system = f"It is 09:{step:02}. " + "You are a careful engineer. " * 600
        request = {"model": SONNET, "system": system, "tools": tools, "messages": messages}
        request["cache_control"] = {"type": "ephemeral"}
        call = {"type": "tool_use", "id": f"toolu_{step}", "name": "read_file", "input": {}}
        usage = {"input_tokens": 0, "output_tokens": 30, "cache_read_input_tokens": 0}
        usage["cache_creation_input_tokens"] = len(json.dumps(request)) // 4
        reply = {"type": "message", "id": f"msg_{step}", "role": "assistant", "model": SONNET}
        monitor.feed(reply | {"content": [call], "usage": usage}, request=request)
        name, lines = ("parser", 1500) if step % 5 == 2 else (step, rng.randint(150, 800))
        text = f"a line of {name:>6}.py " * lines
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        messages = [*messages, {"role": "assistant", "content": [call]}]
        messages += [{"role": "user", "content": [result]}]
    return monitor


def short_run():
    """Three turns of a coding agent, with one compaction and an expired cache."""
    rng = random.Random(5)
    agent = Agent(ContextMonitor(compacts_at=184_000))
    tools = [("read_file", 10_500), ("grep", 2_300), ("read_file", 8_000), ("run_tests", 3_900)]
    for turn, steps in enumerate((11, 15, 13)):
        agent.prompt(rng.randint(900, 2400))
        if turn == 1:
            agent.wait_out_the_cache()
        for step in range(steps):
            if agent._size > 178_000:
                agent.compact()
            tool, size = tools[step % 4]
            agent.call(tool, round(size * rng.uniform(0.9, 1.6)), output=rng.randint(200, 700))
        agent.request(rng.randint(900, 1800))
    return agent.monitor


def long_run(requests=2000, *, agent=None):
    """Compacts every two hundred requests or so."""
    rng = random.Random(2)
    agent = agent or Agent(ContextMonitor(compacts_at=170_000))
    for step in range(requests):
        if step % 90 == 0:
            agent.prompt(rng.randint(200, 2000))
        if step % 700 == 699:
            agent.wait_out_the_cache()
        if agent._size > 168_000:
            agent.compact()
        if step % 90 == 89:
            agent.request(rng.randint(600, 2500))
        else:
            tool = rng.choice(["read_file", "read_file", "grep", "run_tests"])
            agent.call(tool, round(rng.expovariate(1 / 520)) + 20, output=rng.randint(40, 260))
    return agent.monitor


def fan_out(subagents=50):
    """A lead that hands work to subagents, some of which have their own, and a title call."""
    rng = random.Random(3)
    lead = working(4)
    topics = ["search the docs", "audit imports", "read the tests", "profile the parser"]
    parent = lead
    for index in range(subagents):
        parent = lead if index % 5 != 2 else parent
        child = parent.spawn(topics[index % 4])
        child.prompt(after=0)
        for _ in range(rng.randint(2, 9)):
            child.call("read_file", rng.randint(2_000, 28_000), seconds=0.5)
        if index % 7 == 3:
            child.request(outcome=None)
        elif index % 11 == 5:
            child.request(outcome="failed")
            child.finish(outcome="failed")
        else:
            child.finish(rng.randint(300, 1600))
        if index % 10 == 9:
            lead.call("task", 9_000)
        parent = child
    lead.request(900)
    Agent(lead.monitor, model=HAIKU, conversation="title", clock=lead.clock).request(12)
    return lead.monitor


def in_state(state):
    """A short run that has just come to `state`, or to a level of warning."""
    steps = {"notice": 13, "warning": 16, "critical": 18}.get(state, 6)
    agent = working(steps)
    if state == "unknown":
        agent.compact()
    elif state == "no_window":
        agent.model = "house-model-7b"
        agent.request()
    elif state == "no_usage":
        agent.tell(ev.RequestStarted(id="bare", outcome="completed", hint="include_usage"))
    else:
        outcome = {"updating": None, "stale": "cancelled"}.get(state, "completed")
        agent.request(outcome=outcome, is_sum=state == "upper_bound")
    return agent.monitor


STATES = (
    "measured", "updating", "stale", "upper_bound", "unknown",
    "notice", "warning", "critical", "no_window", "no_usage",
)  # fmt: skip
RUNS = {"empty": empty, "short": short_run, "long": long_run, "fan-out": fan_out}


def with_gaps():
    """Two measured requests, a stream with no usage and a guessed subagent: 60,320 tokens seen."""
    monitor = ContextMonitor(prices={"gpt-4o": {"input": 10, "output": 10}})

    def call(messages, prompt, message, tool="search"):
        reason = "tool_calls" if "tool_calls" in message else "stop"
        counts = {"prompt_tokens": prompt, "completion_tokens": 100}
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        answer = {"object": "chat.completion", "model": "gpt-4o", "choices": choices}
        request = {"model": "gpt-4o", "messages": messages, "tools": tools(tool)}
        monitor.feed(answer | {"usage": counts}, request=request)

    def tools(name):
        return [{"type": "function", "function": {"name": name, "parameters": {}}}]

    def said(role, text):
        return {"role": role, "content": text}

    tool = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    asks = {"role": "assistant", "tool_calls": [tool]}
    history = [said("system", "You plan."), said("user", "Find the mill.")]
    call(history, 20_000, asks)
    call(
        [said("system", "You search."), said("user", "Mills")],
        20,
        said("assistant", "North."),
        "map",
    )
    history += [asks, said("tool", "North.") | {"tool_call_id": "c1"}]
    call(history, 40_000, said("assistant", "It is north."))
    chunk = {"object": "chat.completion.chunk", "id": "s", "model": "gpt-4o"}
    choices = [{"index": 0, "delta": {"content": "Yes."}, "finish_reason": "stop"}]
    history += [said("assistant", "It is north."), said("user", "Sure?")]
    request = {"model": "gpt-4o", "messages": history, "tools": tools("search"), "stream": True}
    list(monitor.track(iter([chunk | {"choices": choices}]), request=request))
    return monitor


def wasteful(steps=30, *, window=None):
    """It reads the same files again, rewrites its system prompt once, and twice waits too long.

    With a `window` it keeps so many steps, which loses the cache at each one.
    """
    rng = random.Random(4)
    monitor = ContextMonitor(label_calls=lambda name, given: f"{name} {given['path']}")
    files = {"src/parser.py": 7000, "docs/grammar.md": 4200, "package-lock.json": 15_000}
    reads = {1: "src/parser.py", 3: "package-lock.json", 6: "docs/grammar.md"}
    reads |= {10: "src/parser.py", 17: "docs/grammar.md", 20: "src/parser.py"}
    schema = {"type": "object"}
    tools = [
        {"name": name, "description": "Does its job. " * 200, "input_schema": schema}
        for name in ("read_file", "grep", "run_tests")
    ]
    task = [{"role": "user", "content": "Find out why the parser is slow. " * 40}]
    history, cached = [], 0
    for step in range(steps):
        system = f"You are a careful engineer, in phase {step >= 14:d}. " * 380
        kept = history[-2 * window :] if window else history
        request = {"model": SONNET, "system": system, "tools": tools, "messages": task + kept}
        size = len(json.dumps(request)) // 4
        if step in (8, 14, 23):
            cached = 2200 * (step == 14)
        elif len(kept) < len(history):
            cached = min(cached, 6000)
        name = "read_file" if step in reads else ("grep", "run_tests")[step % 2]
        path = reads.get(step, f"tests/case_{step}.py")
        call = {"type": "tool_use", "id": f"toolu_{step:02}", "name": name, "input": {"path": path}}
        content = [{"type": "text", "text": f"Step {step}: let me look. " * 20}, call]
        usage = {"input_tokens": 4, "output_tokens": 140, "cache_read_input_tokens": cached}
        usage["cache_creation_input_tokens"] = size - cached - 4
        reply = {"type": "message", "id": f"msg_{step}", "role": "assistant", "model": SONNET}
        reply |= {"content": content, "stop_reason": "tool_use", "usage": usage}
        monitor.feed(reply, request=request)
        text = f"a line of {path} ".ljust(40, "x") * (files.get(path, rng.randint(500, 2600)) // 10)
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        history += [
            {"role": "assistant", "content": content},
            {"role": "user", "content": [result]},
        ]
        cached = size - 4
    return monitor
