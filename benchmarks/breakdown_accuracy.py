"""How far `monitor.breakdown()` is from the truth, by real tokenizers, on text that is held out.

Agents run through the real SDKs against the offline server, which reports a real tokenizer's
counts. A request's error is the largest gap, over its parts, between the estimated and the true
share of the prompt, in percentage points. See `token_corpus.py` for what must be installed.

The server adds 5 tokens an item for a chat template. Prompts start at about a thousand tokens. The
agents call up to three tools at once, and variously append, stamp their system prompt, trim, clear
old results or summarise.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby, product
from typing import Any, NamedTuple
from uuid import uuid4

import anthropic
import openai
import pandas as pd
from token_corpus import GENRES, TOKENIZERS, Corpus, Count, tokenizer

import ctxwidget
from ctxwidget.offline import OfflineServer, Reply

CLAUDE = "claude-sonnet-4-6"
REQUESTS = 12
TOLERANCE = 3.0
TOOLS = ("read_file", "search", "query")
# Llama 3's chat template puts this many tokens around each message.
TEMPLATE_TOKENS = 5
# What an agent does besides appending.
HABITS = ("appends", "stamps its system prompt", "trims", "clears results", "summarises")


@dataclass
class Block:
    kind: str
    text: str
    tool: str | None = None
    call: str | None = None

    @property
    def part(self) -> tuple[str, str]:
        return self.kind, (self.tool or "") if self.kind == "tool_result" else ""


class Step(NamedTuple):
    blocks: list[Block]
    answer: list[Block]
    prompt: int
    output: int


@dataclass
class Agent:
    """Writes a conversation in one genre or, with "mixed", in any genre for each block."""

    corpus: Corpus
    genre: str
    habit: str
    rng: random.Random
    calls: int = 0
    exchanges: list[list[Block]] = field(default_factory=list)

    def prompts(self) -> Iterator[tuple[list[Block], list[Block]]]:
        """Each request's blocks, and those of the answer to it."""
        system, task = self._text(1500), Block("user", self._text(400))
        tools = [Block("tools", self._text(400, "prose"), name) for name in TOOLS]
        for step in range(REQUESTS):
            stamp = f"It is 10:{step:02}. " if self.habit == "stamps its system prompt" else ""
            self._tidy(step)
            history = [block for exchange in self.exchanges for block in exchange]
            answer, reaction = self._exchange()
            yield [*tools, Block("system", stamp + system), task, *history], answer
            self.exchanges.append(answer + reaction)

    def _exchange(self) -> tuple[list[Block], list[Block]]:
        answer, results = [Block("assistant", self._text(300))], []
        if self.rng.random() < 0.25:
            return answer, [Block("user", self._text(400))]
        for tool in self.rng.choices(TOOLS, k=self.rng.choice([1, 1, 1, 2, 3])):
            self.calls += 1
            arguments = json.dumps({"query": self._text(60)}, ensure_ascii=False)
            answer.append(Block("tool_call", arguments, tool, f"call_{self.calls}"))
            results.append(Block("tool_result", self._text(3000), tool, f"call_{self.calls}"))
        return answer, results

    def _tidy(self, step: int) -> None:
        if self.habit == "trims":
            del self.exchanges[:-4]
        elif self.habit == "clears results" and step >= 4:
            for block in self.exchanges[-4]:
                block.text = "[cleared]" if block.kind == "tool_result" else block.text
        elif self.habit == "summarises" and step == 7:
            summary = "Summary of the conversation so far:\n" + self._text(1200)
            self.exchanges[:-1] = [[Block("summary", summary)]]

    def _text(self, typical: int, genre: str | None = None) -> str:
        genre = genre or (self.rng.choice(GENRES) if self.genre == "mixed" else self.genre)
        length = max(20, round(typical * self.rng.lognormvariate(0, 0.8)))
        return self.corpus.passage(genre, length, self.rng)


def schema(tool: Block) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {"query": {"type": "string"}}}
    return {"name": tool.tool, "description": tool.text, "parameters": parameters}


def true_parts(blocks: list[Block], count: Count) -> Counter[tuple[str, str]]:
    parts: Counter[tuple[str, str]] = Counter()
    for block in blocks:
        text = (block.tool or "") + block.text if block.kind == "tool_call" else block.text
        if block.kind == "tools":
            text = json.dumps(schema(block), ensure_ascii=False)
        parts[block.part] += count(text) + TEMPLATE_TOKENS
    return parts


def openai_request(blocks: list[Block]) -> dict[str, Any]:
    messages: list[Any] = []
    tools = []
    for block in blocks:
        if block.kind == "tools":
            tools.append({"type": "function", "function": schema(block)})
        elif block.kind == "tool_call":
            function = {"name": block.tool, "arguments": block.text}
            call = {"id": block.call, "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif block.kind == "tool_result":
            messages.append({"role": "tool", "tool_call_id": block.call, "content": block.text})
        else:
            role = "user" if block.kind == "summary" else block.kind
            messages.append({"role": role, "content": block.text})
    return {"model": "gpt-4.1", "messages": messages, "tools": tools}


def anthropic_content(block: Block) -> dict[str, Any]:
    if block.kind == "tool_call":
        arguments = json.loads(block.text)
        return {"type": "tool_use", "id": block.call, "name": block.tool, "input": arguments}
    if block.kind == "tool_result":
        return {"type": "tool_result", "tool_use_id": block.call, "content": block.text}
    return {"type": "text", "text": block.text}


def anthropic_messages(blocks: list[Block]) -> list[Any]:
    turns = groupby(blocks, lambda block: block.kind in ("assistant", "tool_call"))
    return [
        {"role": "assistant" if is_answer else "user", "content": [*map(anthropic_content, own)]}
        for is_answer, own in turns
    ]


def send_to_anthropic(client: anthropic.Anthropic, blocks: list[Block]) -> None:
    tools: list[Any] = [schema(each) for each in blocks[: len(TOOLS)]]
    for tool in tools:
        tool["input_schema"] = tool.pop("parameters")
    system, *history = blocks[len(TOOLS) :]
    messages = anthropic_messages(history)
    client.messages.create(
        model=CLAUDE, max_tokens=99, system=system.text, tools=tools, messages=messages
    )


class Providers:
    """Two ways for a monitor to learn of a request: from its body, or from a harness's rows."""

    def __init__(self) -> None:
        self.server = OfflineServer(lambda request: self._reply)
        self._reply = Reply()
        self._claude = anthropic.Anthropic(base_url=self.server.url, api_key="offline")
        self._gpt = openai.OpenAI(base_url=f"{self.server.url}/v1", api_key="offline")

    def send(self, monitor: ctxwidget.ContextMonitor, step: Step, *, to_claude: bool) -> None:
        self._reply = Reply(
            "ok", usage={"input": step.prompt, "cache_read": 0, "output": step.output}
        )
        with monitor.watch(), monitor.conversation("agent"):
            if to_claude:
                send_to_anthropic(self._claude, step.blocks)
            else:
                self._gpt.chat.completions.create(**openai_request(step.blocks))

    @staticmethod
    def log(monitor: ctxwidget.ContextMonitor, step: Step) -> None:
        """Claude Code's transcript rows for the latest user message and the answer to it."""
        question = anthropic_messages(step.blocks[len(TOOLS) + 1 :])[-1]
        usage = {"input_tokens": step.prompt, "output_tokens": step.output}
        ending = {
            "id": f"msg_{uuid4()}",
            "model": CLAUDE,
            "usage": usage,
            "stop_reason": "tool_use",
        }
        for message in (question, anthropic_messages(step.answer)[0] | ending):
            row = {"type": message["role"], "uuid": str(uuid4()), "parentUuid": None}
            monitor.feed(row | {"sessionId": "session", "message": message})


def errors(agent: Agent, count: Count, deliver: Any, unseen: tuple[str, ...]) -> Iterator[float]:
    """Each request's error. The `unseen` kinds ought to be left unattributed."""
    monitor = ctxwidget.ContextMonitor()
    for blocks, answer in agent.prompts():
        truth = true_parts(blocks, count)
        prompt = truth.total()
        truth["unattributed", ""] = sum(truth.pop((kind, "")) for kind in unseen)
        output = true_parts(answer, count).total() - TEMPLATE_TOKENS
        deliver(monitor, Step(blocks, answer, prompt, output))
        for kind, tool, tokens in monitor.breakdown().fillna("").iloc[:, :3].to_numpy():
            truth[kind, tool] -= tokens
        assert truth.total() == 0, "the parts must add up to the prompt"
        yield 100 * max(map(abs, truth.values())) / prompt


def measure(
    corpus: Corpus, count: Count, providers: Providers, seed: str, runs: int
) -> Iterator[Any]:
    for genre, run in product((*GENRES, "mixed"), range(runs)):
        send = partial(providers.send, to_claude=run % 2 == 0)
        ways = [("bodies", HABITS[run % len(HABITS)], send, ())]
        ways.append(("rows", "appends", providers.log, ("system", "tools")))
        for source, habit, deliver, unseen in ways:
            agent = Agent(corpus, genre, habit, random.Random(f"{seed} {genre} {run}"))
            for index, error in enumerate(errors(agent, count, deliver, unseen)):
                yield source, genre, habit, "later" if index else "first", error


def summarise(results: pd.DataFrame, by: list[str]) -> str:
    table = results.groupby(by, sort=False).error.agg(
        requests="size",
        median="median",
        p95=lambda error: error.quantile(0.95),
        worst="max",
        within_3=lambda error: 100 * (error <= TOLERANCE).mean(),
    )
    return table.round(1).to_string() + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="for each tokenizer and genre")
    parser.add_argument("--half", choices=["held out", "tuning"], default="held out")
    parser.add_argument("--tokenizers", nargs="+", choices=TOKENIZERS, default=TOKENIZERS)
    options = parser.parse_args()
    corpus, providers = Corpus(options.half), Providers()
    with providers.server:
        rows = [
            (name, *row)
            for name in options.tokenizers
            for row in measure(
                corpus, cache(tokenizer(name)), providers, options.half, options.runs
            )
        ]
    results = pd.DataFrame(rows, columns=["tokenizer", "source", "genre", "habit", "when", "error"])
    bodies = results[results.source == "bodies"]
    for by in (["tokenizer", "genre"], ["tokenizer", "when"], ["genre"], ["habit"], ["when"]):
        print(summarise(bodies, by))
    print(summarise(results, ["source", "tokenizer"]))
    print(summarise(results, ["source", "genre"]))
    print(summarise(results, ["source"]))


if __name__ == "__main__":
    main()
