"""Whatever the controls say, the verdict is true of a run that is reckoned here independently."""

import random
from typing import NamedTuple

import pytest

from ctxwidget.teaching import Playground

# The window, and the input price. Costs are in twentieths of a millionth of a dollar, so are whole.
MODELS = {"sim-small": (50_000, 1), "sim-medium": (200_000, 3), "sim-large": (1_000_000, 5)}
INPUT, READ, WRITE, OUTPUT, DOLLAR = 20, 2, 25, 100, 20_000_000
WITHOUT = {"caching": {"caching": False}, "compaction": {"compacts_at": 0}}
WITHOUT["subagents"] = {"subagents": 0}


class Run(NamedTuple):
    costs: dict
    context: int
    billed: int
    summaries: int
    delegated: int
    overflow: tuple | None


def reckon(steps, result, compacts_at, subagents, model, caching):
    window, price = MODELS[model]
    # Each request: whose it is, the steps done, its prompt, what of that is cached, and its reply.
    requests, done, size, cached, delegated = [], 0, 2_000, 0, 0
    while True:
        requests.append(("main", done, size, cached, 100))
        if done == steps:
            break
        cached = size
        if delegated < subagents:
            share, delegated = min(5, steps - done), delegated + 1
            for own in range(share + 1):
                prompt = 2_000 + own * (100 + result)
                before = prompt - 100 - result if own else 0
                requests.append(
                    ("subagent", done + own, prompt, before, 100 + 400 * (own == share))
                )
            done, size = done + share, size + 600
        else:
            done, size = done + 1, size + 100 + result
        if compacts_at and size >= compacts_at:
            requests.append(("summary", done, size, cached, 1_000))
            size, cached = 3_000, 2_000
    costs, cost, billed = {}, 0, 0
    for whose, done, prompt, read, reply in requests:
        if prompt > window:
            return Run(costs, 0, billed, 0, delegated, (whose, done, prompt))
        paid = read * READ + (prompt - read) * WRITE if caching else prompt * INPUT
        costs[done] = cost = cost + price * (paid + reply * OUTPUT)
        billed += prompt + reply
    summaries = sum(whose == "summary" for whose, *_ in requests)
    return Run(costs, size + 100, billed, summaries, delegated, None)


def assert_true(preset, settings, key, values):
    run, window = reckon(**settings), MODELS[settings["model"]][0]
    if run.overflow:
        whose, step, prompt = run.overflow
        assert values == {"step": step, "tokens": prompt, "window": window}
        at = settings["compacts_at"]
        cause = "threshold" if at > window else "summary" if whose == "summary" else "uncompacted"
        assert key == f"overflow.{whose if whose == 'subagent' else cause}"
        return
    assert run.delegated == settings["subagents"]
    plain = settings | WITHOUT.get(preset, {"steps": settings["steps"] // 2})
    other = reckon(**plain)
    if plain == settings:
        assert key == f"{preset}.off"
    elif other.overflow:
        assert (key, values) == (f"{preset}.rescues", {"step": other.overflow[1]})
    elif preset == "growth":
        assert key == "growth" + (
            ".compacted" if run.summaries else ".delegated" * (run.delegated > 0)
        )
        assert float(values["context"]) == pytest.approx(
            run.context / other.context, abs=0.051, rel=0.05
        )
        assert float(values["billed"]) == pytest.approx(
            run.billed / other.billed, abs=0.051, rel=0.05
        )
    elif preset == "compaction" and not run.summaries:
        assert key == "compaction.never"
    else:
        gains = [other.costs[step] - cost for step, cost in run.costs.items()]
        assert key == (f"{preset}.{'pays' if gains[-1] > 0 else 'loses'}" if gains[-1] else "even")
        amount = abs(gains[-1]) / DOLLAR
        shown = float(values.get("amount", "0").strip("<$"))
        assert shown == pytest.approx(amount, abs=0.00501 if amount >= 0.1 else 0.0001)
        assert values.get("n", run.summaries) == run.summaries
        if gains[-1] > 0:
            assert min(gains[values["step"] :]) > 0
            assert values["step"] == 0 or gains[values["step"] - 1] <= 0


@pytest.mark.slow
def test_every_verdict_is_true_of_the_controls_as_they_are_shown():
    playground, choose, seen = Playground(), random.Random(16).choice, set()
    controls = playground.controls
    for preset in sorted(["growth", "caching", "compaction", "subagents"] * 80):
        controls["preset"].value = preset
        controls["steps"].value = 1  # So that the runs on the way are short.
        controls["model"].value = choose(["sim-small", *MODELS])
        controls["caching"].value = choose([True, False])
        controls["result"].index = choose(range(11))
        controls["compacts_at"].index = choose([9, 9, 4, 4, *range(10)])
        controls["subagents"].value = choose([0, 0, 0, 0, *range(9)])
        controls["steps"].value = choose([1, 1, 2, *range(3, 61, 3)])
        settings = {name: each.value for name, each in controls.items() if name != "preset"}
        key, values = playground.children[1].frame["verdict"]
        assert_true(preset, settings, key.removeprefix("verdict."), values)
        seen.add(key)
    labels = {key for key in playground._words.labels if key.startswith("verdict.")}
    assert labels - seen <= {"verdict.even", "verdict.compaction.loses.one"}
