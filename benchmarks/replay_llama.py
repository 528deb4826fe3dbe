"""A real model's run under a sliding window, beside the replay of its run with no window.

llama-server --model MODEL.gguf --ctx-size 4096 --parallel 1 --cache-ram 0 --port 8080
python benchmarks/replay_llama.py http://127.0.0.1:8080

The model is asked about ten ledger pages in one chat. Its answers are its own, so they can differ
between the two runs, as a real agent's would.
"""

import argparse
import random

import openai

import ctxwidget
from ctxwidget import policies

PAGES, KEPT = 10, 3
NAMES = ["the miller", "the smith", "the ferryman", "the baker", "the surveyor"]
GOODS = ["flour", "nails", "rope", "barley", "lamp oil", "slate"]


def question(page: int) -> str:
    pick = random.Random(page)
    lines = [
        f"On day {pick.randint(1, 28)}, {pick.choice(NAMES)} paid {pick.randint(2, 900)} pence "
        f"for {pick.choice(GOODS)}."
        for _ in range(pick.randint(4, 9))
    ]
    return f"Page {page}. {' '.join(lines)} Who paid the most?"


def chat(client: openai.OpenAI, name: str, kept: int) -> ctxwidget.ContextMonitor:
    monitor, model = ctxwidget.ContextMonitor(), client.models.list().data[0].id
    # Each run's system prompt begins otherwise, so that each finds the cache cold.
    system = f"{name}. You read a ledger, and answer in one sentence."
    opening = [{"role": "system", "content": system}, {"role": "user", "content": question(1)}]
    steps: list[dict[str, str]] = []
    with monitor.watch():
        for page in range(2, PAGES + 2):
            messages = opening + steps[-2 * kept :]
            reply = client.chat.completions.create(
                model=model,
                messages=messages,  # type: ignore[arg-type]
                max_tokens=16,
                temperature=0,
            )
            steps.append({"role": "assistant", "content": reply.choices[0].message.content or ""})
            steps.append({"role": "user", "content": question(page)})
    return monitor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="of llama-server")
    client = openai.OpenAI(base_url=f"{parser.parse_args().url}/v1", api_key="none")
    recorded = chat(client, "First", PAGES)
    runs = {
        "Recorded, with no window": recorded,
        f"Its replay with `SlidingWindow({KEPT})`": recorded.replay(policies.SlidingWindow(KEPT)),
        "Really run with that window": chat(client, "Second", KEPT),
    }
    print(
        "| | Peak context | Tokens billed | Read from the cache | Output |\n|---|---|---|---|---|"
    )
    for name, run in runs.items():
        peak, bill = run.to_frame()["context"].max(), run.billed
        print(f"| {name} | {peak:,} | {bill.total:,} | {bill.cache_read:,} | {bill.output:,} |")


if __name__ == "__main__":
    main()
