"""Evals for the real Inspect, and its own account of their logs. This runs in `.venv/inspect`.

    python inspect_evals.py LOG_FOLDER EVAL...

Each log gets a folder named after its eval. `inspect_cli.py` has the model's side of them.
"""

import argparse
import json
from pathlib import Path

import inspect_ai
from inspect_ai import Task
from inspect_ai.agent import as_tool, handoff, react
from inspect_ai.dataset import Sample
from inspect_ai.log import merge_eval_log_shards, read_eval_log
from inspect_ai.log._recorders.chunked.convert import convert_eval_logs_to_chunked
from inspect_ai.model import CompactionNative, CompactionSummary, CompactionTrim
from inspect_ai.scorer import Score, includes, model_graded_qa, scorer, value_to_float
from inspect_ai.solver import fork, generate, solver
from inspect_ai.tool import tool

CLAUDE, GPT = "anthropic/claude-sonnet-4-5", "openai/gpt-4o"


@tool
def page():
    async def execute(number: int):
        """Read a page of the tide tables.

        Args:
            number: Which page.
        """
        return "".join(f"Day {day} of page {number}: high at {day % 12}.\n" for day in range(40))

    return execute


@scorer(metrics=[])
def rubric():
    async def score(state, target):
        return Score(value={"tidy": "P", "pages": state.metadata["pages"], "sure": float("nan")})

    return score


@solver
def twice():
    async def solve(state, generate_):
        return (await fork(state, [generate(), generate()]))[0]

    return solve


def evals():
    def task(agent, scorers=None, pages=(2, 5), **options):
        dataset = [
            Sample(
                id=f"port-{at}", input=f"Read {count} pages. When is high tide at port {at}?",
                target="noon" if at % 2 == 0 else "dusk", metadata={"pages": count},
            )
            for at, count in enumerate(pages)
        ]  # fmt: skip
        return Task(dataset, solver=agent, scorer=scorers or includes(), name="tides", **options)

    def reader(**options):
        return react(tools=[page()], **options)

    def clerk(name):
        return reader(name=name, description="Reads the tables.", submit=False)

    def compacting(strategy):
        return task(reader(compaction=strategy), pages=(6,))

    judge = model_graded_qa(model="openai/gpt-4o-mini")
    return {
        "judged": (task(reader(), [judge, includes(), rubric()], epochs=2), {"model": CLAUDE}),
        "json": (
            task(reader(), model_graded_qa(), pages=(1,)), {"model": GPT, "log_format": "json"},
        ),
        "summary": (compacting(CompactionSummary(threshold=1500, memory=False)), {"model": CLAUDE}),
        "trim": (compacting(CompactionTrim(threshold=1500, memory=False)), {"model": CLAUDE}),
        "native": (
            compacting(CompactionNative(threshold=1500, memory=False)), {"model": "openai/gpt-5"},
        ),
        "delegating": (
            task(react(tools=[as_tool(clerk("clerk")), handoff(clerk("pilot"))]), pages=(2,)),
            {"model": CLAUDE},
        ),
        "plain": (task(reader(), pages=(1, 2, 3)), {"model": GPT}),
        "set": (task(reader(), pages=(1,)), {"model": GPT}),
        "sharded": (task(reader(), pages=(1, 2)), {"model": GPT}),
        "forking": (task(twice(), pages=(0,)), {"model": GPT}),
        "failing": (
            task(reader(), pages=(1, 13, 9), token_limit=6000, fail_on_error=False),
            {"model": GPT},
        ),
        "overflowing": (task(reader(), pages=(99,)), {"model": CLAUDE}),
    }  # fmt: skip


def account_of(path):
    """What `read_eval_log` finds in each sample."""
    as_number = value_to_float()
    for sample in read_eval_log(str(path)).samples:
        calls = [each for each in sample.events if each.event == "model"]
        first = next(iter((sample.scores or {}).values()), None)
        yield {
            "task": sample.id,
            "epoch": sample.epoch,
            "score": as_number(first.value) if first else None,
            "billed": sum(each.total_tokens for each in sample.model_usage.values()),
            "calls": [
                {"origin": each.origin, **each.output.usage.model_dump()}
                for each in calls
                if each.output.usage
            ],
            "compactions": sum(each.event == "compaction" for each in sample.events),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("evals", nargs="+")
    options, accounts = parser.parse_args(), {}
    for name in options.evals:
        folder = options.folder / name
        if name == "chunked":
            source = str(options.folder / "summary")
            convert_eval_logs_to_chunked(source, output_dir=str(folder), chunk_size=7)
            continue
        task, settings = evals()[name]
        settings |= {"display": "none", "max_retries": 0, "message_limit": 36}
        if name == "set":
            _, (log,) = inspect_ai.eval_set(task, log_dir=str(folder), **settings)
        elif name == "sharded":
            shards, ids = folder / "tides.shards", [each.id for each in task.dataset]
            for at, id in enumerate(ids):
                inspect_ai.eval(
                    evals()[name][0], log_dir=str(shards / str(at)), sample_id=id, **settings
                )
            log = merge_eval_log_shards(str(shards), task, sample_ids=ids).log
        else:
            (log,) = inspect_ai.eval(task, log_dir=str(folder), **settings)
        assert log.status == "success", log.error
        accounts[name] = list(account_of(log.location))
    Path("accounts.json").write_text(json.dumps(accounts))


if __name__ == "__main__":
    main()
