"""A sample's settings and scores, as the parameters of its run."""

import math
from contextlib import suppress
from typing import Any

from ...core.settings import Parameter
from ...providers.fields import listed
from ..parameters import SECRET, is_label, settings_in
from .schema import Header, Sample

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_OF_A_SAMPLE = ("task", "epoch", "score")


def of_eval(header: Header) -> dict[str, Parameter]:
    """What all samples share. A comparison groups by the first that differs, so order matters."""
    spec, plan = header.eval, header.plan
    steps = plan.steps if plan else []
    own = {"model": spec.model, "eval": spec.task}
    if steps:
        own["solver"] = ", ".join(step.solver for step in steps)
    params = {
        f"task_args.{name}" if name in own or name in _OF_A_SAMPLE else name: value
        for name, value in settings_in(spec.task_args)
    } | own
    limits = {name: each for name, each in (spec.config or {}).items() if name.endswith("_limit")}
    for settings in (
        spec.metadata,
        *(step.params if step.params_passed is None else step.params_passed for step in steps),
        plan.config if plan else None,
        spec.model_generate_config,
        limits,
    ):
        for name, value in settings_in(settings):
            if name not in _OF_A_SAMPLE:
                params.setdefault(name, value)
    reducer = next(iter(listed((spec.config or {}).get("epochs_reducer"))), "mean")
    if reducer != "mean" and is_label("epochs_reducer", reducer):
        params["epochs_reducer"] = reducer
    return params


def of_sample(header: Header, shared: dict[str, Parameter], sample: Sample) -> dict[str, Parameter]:
    params = shared | {"task": sample.id, "epoch": sample.epoch}
    scores = sample.scores or {}
    # A sample that the first scorer left out must not pass another's score off as that one's.
    declared = [each.name for each in header.eval.scorers or ()]
    first = declared[0] if any(name in scores for name in declared) else next(iter(scores), None)
    params["score"] = _number(scores[first].value) if first in scores else None

    def add(group: str, name: str, value: Parameter) -> None:
        is_taken = name in params or (name == "error" and group != "sample")
        params[f"{group}.{name}" if is_taken else name] = value

    if sample.limit is not None:
        add("sample", "limit", sample.limit.type)
    if sample.error is not None:
        add("sample", "error", True)
    for scorer, score in scores.items():
        for name, value in _parts(scorer, score.value):
            number = _number(value)
            add("scores", name, value if number is None and is_label(name, value) else number)
    for name, value in (sample.metadata or {}).items():
        if not SECRET.search(name) and (isinstance(value, int | float) or is_label(name, value)):
            add("metadata", name, value)
    return params


def _parts(scorer: str, value: object) -> list[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        return [(scorer, value)]
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return [(f"{scorer}.{key}", each) for key, each in parts]


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    return None
