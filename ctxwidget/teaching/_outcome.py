"""What the playground shows: an agent's three figures beside those of its baseline."""

import msgspec

from ..view.words import money, percent
from ._agent import MODELS
from ._columns import Picture, picture_of
from ._phrases import Phrase, phrase, times
from ._presets import baseline_of
from ._simulation import Point, Run


class Curve(msgspec.Struct):
    """One figure by the number of steps done. `js/src/teaching/frames.ts` has the same shapes.

    Attributes:
        change: How its last value compares with the baseline's, where both runs ended.
    """

    name: str
    values: list[float]
    baseline: list[float]
    change: Phrase | None


class Outcome(msgspec.Struct, tag="playground", tag_field="view"):
    """`baseline` names what the agent is compared with, and `verdict` says what came of that."""

    steps: int
    window: int
    curves: list[Curve]
    baseline: Phrase | None
    verdict: Phrase
    picture: Picture


def outcome_of(preset: str, run: Run) -> Outcome:
    agent = run.agent
    plain = baseline_of(preset, agent)
    other = None if plain == agent else Run(plain)
    is_fair = other is not None and run.overflows_at is None and other.overflows_at is None
    curves = []
    for name in Point._fields:
        values = [getattr(point, name) for point in run.points]
        baseline = [getattr(point, name) for point in other.points] if other else []
        change = _change(values[-1], baseline[-1]) if is_fair else None
        curves.append(Curve(name, values, baseline, change))
    label = phrase(f"baseline.{preset}", n=plain.steps) if other else None
    verdict = _verdict(preset, run, other)
    window = MODELS[agent.model].window
    return Outcome(agent.steps, window, curves, label, verdict, picture_of(run.meter))


def _change(value: float, baseline: float) -> Phrase:
    ratio = value / baseline
    if ratio >= 1.5:
        return phrase("change.times", ratio=times(ratio))
    key = "change.same" if ratio == 1 else "change.more" if ratio > 1 else "change.less"
    return phrase(key, share=percent(abs(ratio - 1)))


def _verdict(preset: str, run: Run, other: Run | None) -> Phrase:
    if run.overflows_at is not None:
        return phrase("verdict.overflow", step=run.overflows_at)
    if other is None:
        return phrase(f"verdict.{preset}.off")
    if other.overflows_at is not None:
        return phrase(f"verdict.{preset}.rescues", step=other.overflows_at)
    ours, theirs = run.points[-1], other.points[-1]
    if preset == "growth":
        context, billed = times(ours.context / theirs.context), times(ours.billed / theirs.billed)
        sizes = {"half": other.agent.steps, "steps": run.agent.steps}
        return phrase("verdict.growth", context=context, billed=billed, **sizes)
    if preset == "compaction" and not run.meter.compactions():
        return phrase("verdict.compaction.never")
    amount = money(abs(theirs.cost - ours.cost))
    if ours.cost >= theirs.cost:
        return phrase(f"verdict.{preset}.loses", amount=amount)
    return phrase(f"verdict.{preset}.pays", amount=amount, step=_break_even(run, other))


def _break_even(run: Run, other: Run) -> int:
    """The first step from which `run` has cost less than `other`, and stays so."""
    pairs = enumerate(zip(run.points, other.points, strict=True))
    return max((step for step, (ours, theirs) in pairs if ours.cost >= theirs.cost), default=-1) + 1
