"""The CPU time of transformers' `generate` on SmolLM2 while it is watched, over that unwatched.

    make .venv/transformers-ready && .venv/transformers/bin/python benchmarks/watch_generate.py

A call templates a chat and writes a reply, on one thread. A watched call also opens and closes its
block. Each round runs a watched call and two unwatched ones in a shuffled order, and the figure is
the median ratio of the rounds. "Control" is that of the two unwatched calls, and shows the noise.
Watching costs less than that noise, so "added" measures its cost in the same way on a model with
SmolLM2's tokenizer and next to no weights, and gives it as a share of SmolLM2's time too.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaForCausalLM

from ctxwidget import ContextMonitor

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
LIMIT = 1.02
ROUNDS, SMALL_ROUNDS = 15, 101
# Rows, earlier exchanges in each chat, and new tokens.
CASES = {"short reply": (1, 0, 8), "long chat": (1, 10, 16), "batch of 4": (4, 0, 8)}
ROW = "{:<14}{:>11}{:>9}{:>9}{:>11}{:>8}"


def call_of(model: Any, tokenizer: Any, rows: int, steps: int, new: int) -> Callable[[], object]:
    step = [
        {"role": "user", "content": "What comes after the number that you gave last?"},
        {"role": "assistant", "content": "The next number is one more than that."},
    ]
    chats = [
        [*step * steps, {"role": "user", "content": f"Count from {row}."}] for row in range(rows)
    ]

    def call() -> object:
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, return_tensors="pt"
        )
        return model.generate(**inputs, min_new_tokens=new, max_new_tokens=new)

    return call


def race(call: Callable[[], object], rounds: int, output: int) -> list[dict[str, float]]:
    """For each round, the seconds of each way of calling."""
    monitor, order = ContextMonitor(), random.Random(0)
    blocks: dict[str, Callable[[], AbstractContextManager[object]]] = {
        "plain": nullcontext,
        "control": nullcontext,
        "watched": monitor.watch,
    }
    results = []
    for _ in range(rounds + 1):
        seconds = {}
        for way in order.sample(list(blocks), len(blocks)):
            start = time.process_time()
            with blocks[way]():
                call()
            seconds[way] = time.process_time() - start
        results.append(seconds)
    assert monitor.billed.output == (rounds + 1) * output, monitor
    # The first round warms up.
    return results[1:]


def main() -> int:
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    shape = LlamaConfig(
        vocab_size=len(tokenizer), hidden_size=4, intermediate_size=4, num_hidden_layers=1,
        num_attention_heads=1, pad_token_id=tokenizer.pad_token_id,
    )  # fmt: skip
    small, worst = LlamaForCausalLM(shape).eval(), 0.0
    print(ROW.format("", "unwatched", "watched", "control", "added", "share"))
    for name, (rows, steps, new) in CASES.items():
        real = race(call_of(model, tokenizer, rows, steps, new), ROUNDS, rows * new)
        bare = race(call_of(small, tokenizer, rows, steps, new), SMALL_ROUNDS, rows * new)
        plain = statistics.median(each["plain"] for each in real)
        watched, control = (
            statistics.median(each[way] / each["plain"] for each in real)
            for way in ("watched", "control")
        )
        added = statistics.median(each["watched"] - each["plain"] for each in bare)
        worst = max(worst, watched, 1 + added / plain)
        figures = (f"{plain * 1e3:.0f} ms", f"{watched:.3f}", f"{control:.3f}")
        print(ROW.format(name, *figures, f"{added * 1e3:.2f} ms", f"{added / plain:.2%}"))
    return worst > LIMIT


if __name__ == "__main__":
    sys.exit(main())
