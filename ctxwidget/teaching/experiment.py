"""The playground's presets, and what it shows: an agent's three figures beside its baseline's."""

from dataclasses import replace

import msgspec

from ..view.words import money, percent
from .agent import MODELS, Agent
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
    """

    number: int
    note: Phrase | None
    steps: int
    window: int
    curves: list[FigureCurve]
    baseline: Phrase | None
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
    verdict = _verdict(preset, run, other)
    window = MODELS[agent.model].window
    return Experiment(
        number, note, agent.steps, window, curves, label, verdict, picture_of(run.meter)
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
        cause = ".compacted" if summaries else ".delegated" if run.agent.subagents else ""
        context, billed = times(ours.context / theirs.context), times(ours.billed / theirs.billed)
        sizes = {"half": other.agent.steps, "steps": run.agent.steps}
        return phrase(f"verdict.growth{cause}", context=context, billed=billed, **sizes)
    if preset == "compaction" and not summaries:
        return phrase("verdict.compaction.never")
    if ours.cost == theirs.cost:
        return phrase("verdict.even")
    amount = money(abs(theirs.cost - ours.cost))
    if ours.cost > theirs.cost:
        counted = {"n": summaries} if preset == "compaction" else {}
        return phrase(f"verdict.{preset}.loses", amount=amount, **counted)
    return phrase(f"verdict.{preset}.pays", amount=amount, step=_break_even(run, other))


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
    """The first step from which `run` has cost less than `other`, and stays so."""
    pairs = enumerate(zip(run.points, other.points, strict=True))
    return max((step for step, (ours, theirs) in pairs if ours.cost >= theirs.cost), default=-1) + 1
