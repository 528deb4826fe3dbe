"""Whatever the controls say, the verdict is true of a run that is reckoned here independently."""

import random
import re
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
        steps, delegated = settings["steps"], min(5 * run.delegated, settings["steps"])
        who = {0: "", steps: ".delegated"}.get(delegated, ".shared")
        assert key == f"growth{who}" + ".compacted" * (run.summaries > 0)
        assert (values["n"], values["steps"], values["delegated"]) == (steps // 2, steps, delegated)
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
        outcome = f"{preset}.{'pays' if gains[-1] > 0 else 'loses'}"
        if preset == "subagents" and (run.summaries or other.summaries):
            outcome += ".compacted"
            assert (values["ours"], values["theirs"]) == (run.summaries, other.summaries)
            assert float(values["billed"]) == pytest.approx(run.billed / other.billed, abs=0.051)
        assert key == (outcome if gains[-1] else "even")
        if key == "subagents.pays":  # It gives less re-reading as the reason.
            assert run.billed < other.billed
        amount = abs(gains[-1]) / DOLLAR
        shown = float(values.get("amount", "0").strip("<$"))
        assert shown == pytest.approx(amount, abs=0.00501 if amount >= 0.1 else 0.0001)
        assert values.get("n", run.summaries) == run.summaries
        if gains[-1] > 0 and preset != "caching":
            # A student reads the step off the curves, or sets Steps to it.
            pays = [
                gains[steps] > 0 and cost_of(settings, steps) < cost_of(plain, steps)
                for steps in range(values["step"] - 1, settings["steps"] + 1)
            ]
            assert pays == [False] + [True] * (len(pays) - 1)


def cost_of(settings, steps):
    return reckon(**settings | {"steps": steps}).costs[steps]


def assert_comparison_is_true(preset, settings, playground):
    plain = settings | WITHOUT.get(preset, {"steps": settings["steps"] // 2})
    overflow, said = plain != settings and reckon(**plain).overflow, repr(playground)
    if overflow:
        assert said.count(f", overflowed after step {overflow[1]})") == 3
        assert "stopped after" not in said
    else:
        assert "overflowed" not in said
    assert not re.search(r"\b1 (steps|summaries)", said)


def settings_to_try():
    """The rare corners, and then a seeded sample, as changes to a preset in the order given."""
    yield "caching", {"steps": 1, "result": 20_000}
    yield "compaction", {"model": "sim-small", "result": 12_000, "compacts_at": 40_000}
    yield "subagents", {}
    yield "subagents", {"model": "sim-small"}
    yield "subagents", {"result": 20_000, "compacts_at": 10_000}
    yield "subagents", {"result": 500, "compacts_at": 5_000, "caching": False}
    yield "growth", {"steps": 60, "result": 20_000}
    yield "growth", {"steps": 40, "subagents": 8, "compacts_at": 5_000}
    choose = random.Random(16).choice
    for preset in sorted(["growth", "caching", "compaction", "subagents"] * 80):
        changes = {
            "model": choose(["sim-small", *MODELS]),
            "caching": choose([True, False]),
            "result": choose([100, 200, 500, 900, 2_000, 4_000, 8_000, 12_000, 20_000]),
            "compacts_at": choose([0, 0, 0, 5_000, 5_000, 10_000, 20_000, 40_000, 60_000, 160_000]),
            "subagents": choose([0, 0, 0, 0, *range(9)]),
            "steps": choose([1, 2, 3, choose(range(4, 21)), *range(4, 61, 3)]),
        }
        yield preset, changes


@pytest.mark.slow
def test_every_verdict_is_true_of_the_controls_as_they_are_shown():
    playground, seen = Playground(), set()
    controls = playground.controls
    for preset, changes in settings_to_try():
        if len(changes) < len(controls) - 1:  # A preset is loaded only when it changes.
            controls["preset"].value = "caching" if preset == "growth" else "growth"
        controls["preset"].value = preset
        if "steps" in changes:
            controls["steps"].value = 1  # So that the runs on the way are short.
        for name, value in changes.items():
            controls[name].value = value
        settings = {name: each.value for name, each in controls.items() if name != "preset"}
        key, values = playground.children[1].frame["verdict"]
        assert_true(preset, settings, key.removeprefix("verdict."), values)
        assert_comparison_is_true(preset, settings, playground)
        seen.add(key)
    labels = {key for key in playground._words.labels if key.startswith("verdict.")}
    assert {key.removesuffix(".one") for key in labels} - seen <= {"verdict.even"}
