"""Checking a prediction, and naming the misconception behind a wrong one."""

import math
from functools import cache
from importlib.resources import files

import msgspec

from ..answers import UNKNOWN, Amount, Unit, read
from .feedback import Feedback
from .policy_trial import try_policy

POLICY_EXERCISE = "6.6"
_EXAMPLES = {"tokens": "12,500", "requests": "12", "dollars": "$0.012", "percent": "12.5%"}
# Past this many significant digits, a formula has only the error of floating point.
_EXACT_DIGITS = 9


class Mistake(msgspec.Struct, forbid_unknown_fields=True):
    answers: list[float | str]
    why: str


class Exercise(msgspec.Struct, forbid_unknown_fields=True):
    """An entry of `exercises.toml`.

    Attributes:
        answer: A number, a letter out of `choices`, or "unknown".
        digits: The answer, or a mistake, may be rounded to this many significant digits or more.
            A number that is merely near it is not it.
        why: The working, shown once the answer is right.
        hint: What is shown for a wrong answer that is none of the `mistakes`.
    """

    answer: float | str
    why: str
    mistakes: list[Mistake]
    hint: str = ""
    choices: str = ""
    unit: Unit = "tokens"
    digits: int = _EXACT_DIGITS


@cache
def exercises() -> dict[str, Exercise]:
    text = (files(__package__) / "exercises.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, Exercise])


def asks_for_count(exercise: str) -> bool:
    return exercise in exercises() and exercises()[exercise].unit in ("tokens", "requests")


def check(exercise: str, prediction: object) -> Feedback:
    """Say whether `prediction` answers the exercise, such as "1.1", and if it does not, why."""
    names = [*exercises(), POLICY_EXERCISE]
    if str(exercise) not in names:
        raise ValueError(f"there is no exercise {exercise!r}; there are {', '.join(names)}")
    if prediction is ...:
        return Feedback(
            "open", "Put your prediction in place of the `...`, and run the cell again."
        )
    if str(exercise) == POLICY_EXERCISE:
        return try_policy(prediction)
    entry = exercises()[str(exercise)]
    given = read(prediction, is_count=asks_for_count(str(exercise)))
    if entry.choices:
        if isinstance(given, str) and given in list(entry.choices):
            return _mark(entry, given)
        letters = ", ".join(f'`"{letter}"`' for letter in entry.choices)
        return Feedback("open", f"Answer with one of {letters}.")
    if given == UNKNOWN:
        return _mark(entry, UNKNOWN)
    example = f"such as `{_EXAMPLES[entry.unit]}`"
    if not isinstance(given, Amount):
        return Feedback("open", f"Answer with one number, {example}, or with a sum that gives one.")
    if given.unit not in (None, entry.unit):
        return Feedback("open", f"Answer in {entry.unit}, {example}, and not in {given.unit}.")
    return _mark(entry, given.value)


def _mark(entry: Exercise, given: float | str) -> Feedback:
    if _matches(given, entry.answer, entry.digits):
        return Feedback("right", entry.why)
    for mistake in entry.mistakes:
        if any(_matches(given, each, entry.digits) for each in mistake.answers):
            return Feedback("wrong", mistake.why)
    if isinstance(given, str) or isinstance(entry.answer, str):
        return Feedback("wrong", entry.hint)
    if entry.unit == "tokens" and _may_be_thousands(given, entry):
        meant = round(given * 1_000)
        return Feedback("open", f"That reads as {given:g}. If you mean {meant:,}, write `{meant}`.")
    if _matches(given, entry.answer, 1):
        return Feedback("open", f"That is close. Work it out to more digits. {entry.hint}")
    return Feedback(
        "wrong", f"That is too {'high' if given > entry.answer else 'low'}. {entry.hint}"
    )


def _may_be_thousands(given: float, entry: Exercise) -> bool:
    """Python makes 122.0 of 122.000 before `check` sees it."""
    known = [entry.answer, *(each for mistake in entry.mistakes for each in mistake.answers)]
    is_known = any(_matches(given * 1_000, each, entry.digits) for each in known)
    return 1 <= given < 1_000 and (is_known or not given.is_integer())


def _matches(given: float | str, expected: float | str, fewest_digits: int) -> bool:
    if isinstance(given, str) or isinstance(expected, str) or not expected:
        return given == expected
    # A half may have been rounded either way.
    roundings = (
        float(f"{expected * nudge:.{digits}g}")
        for digits in range(fewest_digits, _EXACT_DIGITS + 1)
        for nudge in (1 - 1e-12, 1 + 1e-12)
    )
    return any(math.isclose(given, each) for each in roundings)
