"""The playground's presets, and what it shows: an agent's three figures beside its baseline's."""

from dataclasses import replace

import msgspec

from ..view.words import money, percent
from .agent import MODELS, SUBAGENT_STEPS, Agent
from .columns import Picture, picture_of
from .simulation import Overflow, Point, Simulation
from .stops import Phrase, phrase, times

PRESETS = {
    "growth": Agent(steps=20, result=4_000),
    "caching": Agent(steps=20, result=4_000, caching=True),
    "compaction": Agent(steps=40, result=2_000, caching=True, compacts_at=20_000),
    "subagents": Agent(steps=20, result=4_000, caching=True, subagents=3),
}


def baseline_of(preset: str, agent: Agent) -> Agent:
    """The same agent without what the preset is about."""
    return {
        "growth": replace(agent, steps=agent.steps // 2),
        "caching": replace(agent, caching=False),
        "compaction": replace(agent, compacts_at=None),
        "subagents": replace(agent, subagents=0),
    }[preset]


class FigureCurve(msgspec.Struct):
    """One figure by the number of steps done. `js/src/teaching/frames.ts` has the same shapes.

    Attributes:
        change: How its last value compares with the baseline's, where both runs ended.
    """

    name: str
    values: list[float]
    baseline: list[float]
    change: Phrase | None


class Experiment(msgspec.Struct, tag="playground", tag_field="view"):
    """`baseline` names what the agent is compared with, and `verdict` says what came of that.

    Attributes:
        number: It differs from run to run, so that the page shows each new one at its end.
        note: Why a control moved that the student did not touch.
        cut_short: Where the baseline overflowed, since its figures are then of less work.
    """

    number: int
    note: Phrase | None
    steps: int
    window: int
    curves: list[FigureCurve]
    baseline: Phrase | None
    cut_short: Phrase | None
    verdict: Phrase
    picture: Picture


def experiment_of(preset: str, run: Simulation, number: int, note: Phrase | None) -> Experiment:
    agent = run.agent
    plain = baseline_of(preset, agent)
    other = None if plain == agent else Simulation(plain)
    is_fair = other is not None and run.overflow is None and other.overflow is None
    curves = []
    for name in Point._fields:
        values = [getattr(point, name) for point in run.points]
        baseline = [getattr(point, name) for point in other.points] if other else []
        change = _change(values[-1], baseline[-1]) if is_fair else None
        curves.append(FigureCurve(name, values, baseline, change))
    label = phrase(f"baseline.{preset}", n=plain.steps) if other else None
    cut_short = None
    if other and other.overflow:
        cut_short = phrase("baseline.overflowed", step=other.overflow.step)
        label = phrase("baseline.planned", n=plain.steps) if preset == "growth" else label
    verdict = _verdict(preset, run, other)
    window = MODELS[agent.model].window
    return Experiment(
        number, note, agent.steps, window, curves, label, cut_short, verdict, picture_of(run.meter)
    )


def _change(value: float, baseline: float) -> Phrase:
    ratio = value / baseline
    if ratio >= 1.5:
        return phrase("change.times", ratio=times(ratio))
    key = "change.same" if ratio == 1 else "change.more" if ratio > 1 else "change.less"
    return phrase(key, share=percent(abs(ratio - 1)))


def _verdict(preset: str, run: Simulation, other: Simulation | None) -> Phrase:
    """It names a cause only where the run shows it, since any control may be set in any preset."""
    if run.overflow:
        return _overflow_verdict(run.overflow, run.agent)
    if other is None:
        return phrase(f"verdict.{preset}.off")
    if other.overflow:
        return phrase(f"verdict.{preset}.rescues", step=other.overflow.step)
    ours, theirs = run.points[-1], other.points[-1]
    summaries = len(run.meter.compactions())
    if preset == "growth":
        return _growth_verdict(run, other)
    if preset == "compaction" and not summaries:
        return phrase("verdict.compaction.never")
    if ours.cost == theirs.cost:
        return phrase("verdict.even")
    amount = money(abs(theirs.cost - ours.cost))
    key = f"verdict.{preset}.{'loses' if ours.cost > theirs.cost else 'pays'}"
    values: dict[str, str | int] = {"amount": amount}
    if preset == "compaction" and ours.cost > theirs.cost:
        values["n"] = summaries
    elif preset != "caching" and ours.cost < theirs.cost:
        values["step"] = _break_even(run, other)
    if preset == "subagents" and (spared := len(other.meter.compactions())):
        # Compaction already limits the re-reading, so the usual reason need not hold.
        key += ".compacted"
        values |= {
            "ours": summaries,
            "theirs": spared,
            "billed": times(ours.billed / theirs.billed),
        }
    return phrase(key, **values)


def _growth_verdict(run: Simulation, half: Simulation) -> Phrase:
    """The reason says what each step is billed for, which holds however fast the bill grew."""
    agent, ours, theirs = run.agent, run.points[-1], half.points[-1]
    delegated = min(agent.subagents * SUBAGENT_STEPS, agent.steps)
    who = ".delegated" if delegated == agent.steps else ".shared" if delegated else ""
    return phrase(
        f"verdict.growth{who}{'.compacted' if run.meter.compactions() else ''}",
        n=half.agent.steps,
        steps=agent.steps,
        delegated=delegated,
        context=times(ours.context / theirs.context),
        billed=times(ours.billed / theirs.billed),
    )


def _overflow_verdict(overflow: Overflow, agent: Agent) -> Phrase:
    if overflow.is_subagent:
        cause = "subagent"
    elif agent.compacts_at is None:
        cause = "uncompacted"
    else:
        cause = "threshold" if agent.compacts_at > overflow.window else "summary"
    sizes = {"tokens": overflow.prompt, "window": overflow.window}
    return phrase(f"verdict.overflow.{cause}", step=overflow.step, **sizes)


def _break_even(run: Simulation, other: Simulation) -> int:
    """The first step from which `run` stays cheaper: on the curves, and with Steps set to it."""
    for step in range(run.agent.steps - 1, 0, -1):
        is_ahead = run.points[step].cost < other.points[step].cost
        if not is_ahead or _cost_of_stopping(run, step) >= _cost_of_stopping(other, step):
            return step + 1
    return 1


def _cost_of_stopping(run: Simulation, step: int) -> float:
    """A run that ends in the middle of a subagent's share still pays for a report and an answer."""
    if step % SUBAGENT_STEPS and step < run.agent.subagents * SUBAGENT_STEPS:
        run = Simulation(replace(run.agent, steps=step))
    return run.points[step].cost
