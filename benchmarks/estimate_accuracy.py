"""How far `monitor.estimate()` is from a real tokenizer's count, on text that is held out.

The agents of `breakdown_accuracy.py` estimate each request, and are then fed the true count: the
tokenizer's for each block, and a chat template's markers. Before the last request, each also
estimates one with a sudden result of another kind, as large as all its history.
See `token_corpus.py` for what must be installed. The samples of other languages, coloured logs and
TSV are a few lines each, and unlike the rest were also seen in tuning.
"""

import argparse
import base64
import random
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any
from uuid import uuid4

import pandas as pd
from breakdown_accuracy import (
    HABITS,
    REQUESTS,
    TEMPLATE_TOKENS,
    TOOLS,
    Agent,
    Block,
    openai_request,
    true_parts,
)
from token_corpus import GENRES, TOKENIZERS, Corpus, Count, tokenizer
from unusual_text import KINDS, unusual

import ctxwidget

SURPRISES = (*GENRES, "base64", "digits", "hex", *KINDS)


def surprise(kind: str, characters: int, corpus: Corpus, rng: random.Random) -> str:
    match kind:
        case "base64":
            return base64.b64encode(rng.randbytes(characters * 3 // 4)).decode()
        case "hex":
            return rng.randbytes(characters // 2).hex()
        case "digits":
            rows = ([rng.uniform(-999, 999) for _ in range(5)] for _ in range(characters // 55))
            return "\n".join(",".join(f"{each:.6f}" for each in row) for row in rows)
    if kind in KINDS:
        return unusual(kind, characters, rng)
    return corpus.passage(kind, characters, rng)


def response(answer: list[Block], prompt: int, count: Count) -> dict[str, Any]:
    (message,) = openai_request(answer)["messages"]
    output = true_parts(answer, count).total() - TEMPLATE_TOKENS
    return {
        "id": str(uuid4()),
        "object": "chat.completion",
        "model": "gpt-4.1",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": output},
    }


def run(agent: Agent, count: Count, *, shows_requests: bool) -> Iterator[tuple[Any, ...]]:
    """For each request: its case, the estimate, the estimate's `high` and the truth."""
    monitor = ctxwidget.ContextMonitor()

    def judged(case: str, blocks: list[Block]) -> tuple[str, int, int | None, int]:
        estimate = monitor.estimate(**openai_request(blocks))
        return case, estimate.tokens, estimate.high, true_parts(blocks, count).total()

    for step, (blocks, answer) in enumerate(agent.prompts()):
        case = "later" if step else "first"
        if agent.habit == "summarises" and step == 7:
            case = "after a summary"
        elif step and not shows_requests:
            case = "later, fed without request="
        yield (row := judged(case, blocks))
        if step == 0:
            rng = random.Random(row[-1])
            text = unusual(rng.choice(KINDS), 8000, rng)
            yield judged("first, of unusual text", [Block("user", text)])
        if step == REQUESTS - 1 and shows_requests:
            replies = [at for at, block in enumerate(blocks) if block.kind == "assistant"]
            kept = blocks[replies[len(replies) // 2] :]
            yield judged("after dropping half", blocks[: len(TOOLS) + 2] + kept)
            length = sum(len(block.text) for block in blocks)
            for kind in SURPRISES:
                if kind != agent.genre:
                    last = blocks[-1]
                    text = surprise(kind, length, agent.corpus, agent.rng)
                    huge = Block(last.kind, text, last.tool, last.call)
                    yield judged(f"sudden {kind}", [*blocks[:-1], huge])
        request = openai_request(blocks) if shows_requests else None
        monitor.feed(response(answer, row[-1], count), request=request)


def summarise(results: pd.DataFrame, by: str) -> str:
    table = results.groupby(by, sort=False).agg(
        requests=("error", "size"),
        median_error=("error", "median"),
        p95_error=("error", lambda error: error.quantile(0.95)),
        high_holds=("margin", lambda margin: 100 * (margin >= 0).mean()),
        median_margin=("margin", "median"),
    )
    return table.round(2).to_string() + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12, help="for each tokenizer and genre")
    parser.add_argument("--half", choices=["held out", "tuning"], default="held out")
    names = (*TOKENIZERS, "GPT-2")
    parser.add_argument("--tokenizers", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    corpus, rows = Corpus(options.half), []
    for name in options.tokenizers:
        count = cache(tokenizer(name))
        for genre, number in product((*GENRES, "mixed"), range(options.runs)):
            # One run in six appends, and is fed its responses alone.
            habit = (*HABITS, None)[number % (len(HABITS) + 1)]
            rng = random.Random(f"{options.half} {name} {genre} {number}")
            agent = Agent(corpus, genre, habit or "appends", rng)
            rows += [
                (name, genre, habit, *row) for row in run(agent, count, shows_requests=bool(habit))
            ]
    columns = ["tokenizer", "genre", "habit", "case", "tokens", "high", "truth"]
    results = pd.DataFrame(rows, columns=columns)
    results["error"] = 100 * (results.tokens / results.truth - 1).abs()
    results["margin"] = 100 * (results.high / results.truth - 1)
    print("All figures are percentages of the true size.\n")
    print(summarise(results, "case"))
    for case in ("later", "first", "sudden"):
        print(f"{case}:")
        own = results[results.case.str.split(" ").str[0] == case]
        for by in ("tokenizer", "genre", "habit") if case == "later" else ("tokenizer",):
            print(summarise(own, by))


if __name__ == "__main__":
    main()
