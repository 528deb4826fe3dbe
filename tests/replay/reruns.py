"""An agent that carries out each policy itself, on its messages, through a provider's real SDK."""

import functools
import random
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from unittest import mock

import anthropic
import openai
from replay.provider import Answer, Provider, anthropic_message, chat_message, response_items

import ctxwidget
from ctxwidget import policies

_WORDS = ["the", "of", "a", "mill", "stone", "river", "bank", "paper", "ledger", "1832", "deed,"]
_WORDS += ["surveyor", "boundary.", "(north)"]
_MODELS = {"messages": "claude-sonnet-4-5", "completions": "gpt-4.1", "responses": "gpt-4.1"}
_SUMMARISE = "Summarize the conversation so far."


@functools.cache
def text(words, seed):
    return " ".join(random.Random(str(seed)).choices(_WORDS, k=words))


@dataclass(frozen=True)
class Agent:
    """What is run.

    Attributes:
        calls: Tool calls in each step.
        turn: Every so many steps the model calls no tool, and the user writes again.
        tasks: Conversations, one after another, with the same tools and system prompt.
        stamps_last: The timestamp ends the system prompt, and does not begin it.
        marks: Of "system", "end" and "previous", which is the user message before the last.
        pauses: Seconds of waiting before every fifth request, in turn.
        applies: The policies that it carries out. Only their settings are used.
        says_so: It tells the monitor which requests summarise, and of which task they are.
    """

    api: str = "messages"
    tokenizer: str = "pieces"
    model: str | None = None
    steps: int = 16
    calls: int = 1
    turn: int = 0
    tasks: int = 1
    thinks: bool = False
    is_chained: bool = False
    has_timestamp: bool = False
    stamps_last: bool = False
    marks: tuple = ("system", "end")
    ttl: str = "5m"
    pauses: tuple = ()
    applies: tuple = ()
    says_so: bool = True


@dataclass
class _Step:
    answer: Answer | None = None
    results: dict = field(default_factory=dict)
    message: str = ""


def _client(api, url):
    sdk, make = (anthropic, anthropic.Anthropic) if api == "messages" else (openai, openai.OpenAI)
    # Loading certificates would take longer than the run.
    http = sdk.DefaultHttpxClient(verify=False, trust_env=False)
    return make(api_key="dummy", base_url=url, max_retries=0, http_client=http)


@functools.cache
def run(agent):
    monitor = ctxwidget.ContextMonitor()
    with Provider(agent.tokenizer) as provider, _client(agent.api, provider.url) as client:
        clock = SimpleNamespace(time=lambda: provider.now)
        with mock.patch("ctxwidget.core.channel.time", clock), monitor.watch():
            for task in range(agent.tasks):
                is_named = agent.says_so and agent.tasks > 1
                with monitor.conversation(f"task {task}") if is_named else nullcontext():
                    _Conversation(agent, provider, client, monitor, task).run()
    return monitor


class _Conversation:
    def __init__(self, agent, provider, client, monitor, task):
        self.agent, self.provider, self.client, self.task = agent, provider, client, task
        self.tools = {"read": "Read a page.", "idle": text(600, "idle")}
        self.monitor, self.system, self.steps, self.previous = monitor, "", [], None

    def run(self):
        agent = self.agent
        for number in range(agent.steps):
            is_paused = agent.pauses and number % 5 == 4
            self.provider.now += agent.pauses[number // 5 % len(agent.pauses)] if is_paused else 9
            stamp = f"It is 10:{number:02}. " if agent.has_timestamp else ""
            rules = text(1200, "system")
            self.system = rules + stamp if agent.stamps_last else stamp + rules
            for policy in agent.applies:
                self._apply(policy)
            step = self._step(number)
            self._send(step.answer)
            self.steps.append(step)

    def _step(self, number):
        agent, seed = self.agent, (self.task, number)
        thinking = text(150, ("thought", seed)) if agent.thinks else ""
        if agent.turn and (number + 1) % agent.turn == 0:
            answer = Answer(text(200, ("answer", seed)), (), thinking)
            return _Step(answer, message=text(80, ("question", seed)))
        pages = {f"c{self.task}_{number}_{at}": (number % 11, at) for at in range(agent.calls)}
        calls = tuple((id, {"page": page[0], "part": page[1]}) for id, page in pages.items())
        size = (500 + number % 11 * 7 % 5 * 300) // agent.calls
        results = {id: text(size, (self.task, page)) for id, page in pages.items()}
        return _Step(Answer(text(20, ("reply", seed)), calls, thinking), results)

    def _apply(self, policy):
        steps = self.steps
        results = [(step.results, id) for step in steps for id in step.results]
        if getattr(policy, "at", None) and self._count() <= policy.at:
            return
        match policy:
            case policies.ClearToolResults(keep=keep):
                for held, id in results[: max(len(results) - keep, 0)]:
                    held[id] = "[cleared]"
            case policies.TruncateToolResults(max_tokens=most):
                for held, id in results:
                    held[id] = "".join(self.provider.split(held[id])[:most])
            case policies.SlidingWindow(steps=kept):
                del steps[:-kept]
            case policies.Compact(summary=size, keep=keep):
                written = "".join(self.provider.split(text(size, self.provider.now))[:size])
                with self.monitor.compacting() if self.agent.says_so else nullcontext():
                    self._send(Answer(written), _Step(message=_SUMMARISE))
                steps[: len(steps) - keep] = [_Step(message=written)]
            case policies.DropDuplicates():
                for at, (held, id) in enumerate(results):
                    if any(earlier[each] == held[id] for earlier, each in results[:at]):
                        held[id] = "[cleared]"
            case policies.DropTools(names=names):
                self.tools = {name: each for name, each in self.tools.items() if name not in names}
            case _:
                raise NotImplementedError(policy)

    def _count(self):
        return self.provider.count(f"/{self.agent.api}", self._body())

    def _send(self, answer, *more):
        self.provider.answer, body, client = answer, self._body(*more), self.client
        # As `extra_body` it is not walked by the SDK, which would take most of the time.
        match self.agent.api:
            case "messages":
                client.messages.create(model="", max_tokens=999, messages=[], extra_body=body)
            case "completions":
                client.chat.completions.create(model="", messages=[], extra_body=body)
            case "responses":
                self.previous = client.responses.create(extra_body=body).id

    def _body(self, *more):
        steps = [_Step(message=f"Find deed {self.task}. {text(40, self.task)}"), *self.steps, *more]
        body = getattr(self, f"_for_{self.agent.api}")(steps)
        return body | {"model": self.agent.model or _MODELS[self.agent.api]}

    def _tools(self, schema):
        return [
            {"name": name, "description": description, schema: {"type": "object"}}
            for name, description in self.tools.items()
        ]

    def _for_messages(self, steps):
        system, messages = [{"type": "text", "text": self.system}], []
        for step in steps:
            content = [
                {"type": "tool_result", "tool_use_id": id, "content": result}
                for id, result in step.results.items()
            ]
            messages += [anthropic_message(step.answer)] if step.answer else []
            content = content or [{"type": "text", "text": step.message}]
            messages.append({"role": "user", "content": content})
        users = [each["content"] for each in messages if each["role"] == "user"]
        places = {"system": system, "end": users[-1], "previous": users[-2:][0]}
        for place in self.agent.marks:
            places[place][-1]["cache_control"] = {"type": "ephemeral", "ttl": self.agent.ttl}
        return {"system": system, "messages": messages, "tools": self._tools("input_schema")}

    def _for_completions(self, steps):
        messages = [{"role": "system", "content": self.system}]
        for step in steps:
            messages += [chat_message(step.answer)] if step.answer else []
            messages += [
                {"role": "tool", "tool_call_id": id, "content": result}
                for id, result in step.results.items()
            ] or [{"role": "user", "content": step.message}]
        tools = [{"type": "function", "function": each} for each in self._tools("parameters")]
        return {"messages": messages, "tools": tools}

    def _for_responses(self, steps):
        items, chain = [], {}
        if self.agent.is_chained and self.previous:
            steps, chain = (
                [replace(steps[-1], answer=None)],
                {"previous_response_id": self.previous},
            )
        for step in steps:
            items += response_items(step.answer) if step.answer else []
            items += [
                {"type": "function_call_output", "call_id": id, "output": result}
                for id, result in step.results.items()
            ] or [{"role": "user", "content": [{"type": "input_text", "text": step.message}]}]
        tools = [{"type": "function", **each} for each in self._tools("parameters")]
        return {"instructions": self.system, "input": items, "tools": tools, **chain}


def figures(monitor):
    """Peak context, tokens billed and cost."""
    return int(monitor.to_frame()["context"].max()), monitor.billed.total, monitor.billed.cost


@dataclass(frozen=True)
class Pair:
    """The arguments of a replay, and how the recorded and the real run differ from an agent."""

    policies: tuple = ()
    recorded: dict = field(default_factory=dict)
    real: dict | None = None
    options: dict = field(default_factory=dict)
    is_for_marks: bool = False

    def suits(self, agent):
        if self.is_for_marks:
            return agent.api == "messages" and "end" in agent.marks
        # Results that were cleared before any request held them cannot be restored.
        if _CLEAR in self.recorded.get("applies", ()) and agent.calls > _CLEAR.keep:
            return False
        # A chain's history is the server's, so the agent cannot have shortened it.
        return not (agent.is_chained and "applies" in self.recorded)

    def runs(self, agent):
        """The replay, and the real run that it predicts."""
        real = {"applies": self.policies} if self.real is None else self.real
        replayed = run(replace(agent, **self.recorded)).replay(*self.policies, **self.options)
        return replayed, run(replace(agent, **real, is_chained=False))

    def errors(self, agent):
        replayed, real = map(figures, self.runs(agent))
        return [
            predicted / measured - 1 for predicted, measured in zip(replayed, real, strict=True)
        ]


_CLEAR, _WINDOW = policies.ClearToolResults(3), policies.SlidingWindow(4)
_CUT, _COMPACT = policies.TruncateToolResults(900), policies.Compact(12_000, summary=600)
_COMPACT_SOME = policies.Compact(14_000, summary=600, keep=2)
_ALL, _PAUSES = policies.KeepAll(), {"pauses": (400, 4000, 900)}
_DROP, _STAMPED = policies.DropTools(["idle"]), {"has_timestamp": True, "stamps_last": True}
_HOURLY = _PAUSES | {"ttl": "1h"}


def _cache(cache, recorded, real):
    return Pair((), recorded, real, {"cache": cache}, is_for_marks=True)


AGENTS = {
    "marked": Agent(),
    "automatic": Agent("completions"),
    "parallel calls": Agent(calls=12, steps=12),
    "chat": Agent(turn=3),
    "reasoning": Agent(turn=5, thinks=True),
    "tasks that share a prompt": Agent(tasks=2, steps=12),
    "two user marks": Agent(tokenizer="triples", marks=("system", "previous", "end")),
    "system mark": Agent(tokenizer="words", marks=("system",)),
    "responses": Agent("responses", "words"),
    "chain": Agent("responses", is_chained=True),
    "chats that share a prompt": Agent("completions", "triples", turn=3, tasks=2, steps=12),
}
PAIRS = {
    "ClearToolResults": Pair((_CLEAR,)),
    "ClearToolResults, at": Pair((policies.ClearToolResults(2, at=12_000),)),
    "TruncateToolResults": Pair((_CUT,)),
    "SlidingWindow": Pair((_WINDOW,)),
    "Compact": Pair((_COMPACT,)),
    "Compact, keep": Pair((_COMPACT_SOME,)),
    "DropDuplicates": Pair((policies.DropDuplicates(),)),
    "DropTools": Pair((_DROP,)),
    "DropTools, before a timestamp": Pair((_DROP,), _STAMPED, _STAMPED | {"applies": (_DROP,)}),
    "StablePrefix": Pair((policies.StablePrefix(),), {"has_timestamp": True}, {}),
    "KeepAll, after a window": Pair((_ALL,), {"applies": (_WINDOW,)}, {}),
    "KeepAll, after clearing": Pair((_ALL,), {"applies": (_CLEAR,)}, {}),
    "KeepAll, after summaries": Pair((_ALL,), {"applies": (_COMPACT,)}, {}),
    "KeepAll, after summaries that keep": Pair((_ALL,), {"applies": (_COMPACT_SOME,)}, {}),
    "KeepAll, after unlabelled summaries": Pair(
        (_ALL,), {"applies": (_COMPACT,), "says_so": False}, {}
    ),
    "KeepAll, after unlabelled summaries that keep": Pair(
        (_ALL,), {"applies": (_COMPACT_SOME,), "says_so": False}, {}
    ),
    "Combined, clear for summaries": Pair(
        (_ALL, _CLEAR), {"applies": (_COMPACT,)}, {"applies": (_CLEAR,)}
    ),
    "CacheHistory": Pair((policies.CacheHistory(),), {"marks": ("system",)}, {}, is_for_marks=True),
    "Combined, cut and clear": Pair((_CUT, _DROP, _CLEAR)),
    "Combined, clear for a window": Pair(
        (_ALL, _CLEAR), {"applies": (_WINDOW,)}, {"applies": (_CLEAR,)}
    ),
    "Combined, cut within a window": Pair(
        (_CUT,), {"applies": (_WINDOW,)}, {"applies": (_CUT, _WINDOW)}
    ),
    "Combined, clear and pause": Pair((_CLEAR,), _PAUSES, _PAUSES | {"applies": (_CLEAR,)}),
    "cache, off": _cache("off", {}, {"marks": ()}),
    "cache, on": _cache("5m", _PAUSES | {"marks": ()}, _PAUSES | {"marks": ("system", "end")}),
    "cache, 1h": _cache("1h", _PAUSES, _HOURLY),
    "cache, 5m": _cache("5m", _HOURLY, _PAUSES),
}
