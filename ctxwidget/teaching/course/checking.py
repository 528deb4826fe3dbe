"""Checking a prediction, and naming the misconception behind a wrong one."""

import math
import numbers
import re
from functools import cache
from html import escape
from importlib.resources import files
from typing import Literal

import msgspec

_AMOUNT = re.compile(r"\$?\s*(\d[\d,_ ]*\.?\d*|\.\d+)\s*([km]?)\s*(?:tokens?|%)?")
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}
_UNKNOWN = "unknown"
_MARKS = {
    "right": ("Right.", "#2e9e5b"),
    "wrong": ("Not yet.", "#e8701a"),
    "open": ("Your turn.", "#4a9fe3"),
}


class Mistake(msgspec.Struct, forbid_unknown_fields=True):
    answers: list[float | str]
    why: str


class Exercise(msgspec.Struct, forbid_unknown_fields=True):
    """An entry of `exercises.toml`.

    Attributes:
        answer: A number, a letter out of `choices`, or "unknown".
        within: How far a number may be from the answer, or from a mistake, and still be it.
        why: The working, shown once the answer is right.
        hint: What is shown for a wrong answer that is none of the `mistakes`.
    """

    answer: float | str
    why: str
    mistakes: list[Mistake]
    hint: str = ""
    choices: str = ""
    within: float = 0

    def matches(self, given: float | str, expected: float | str) -> bool:
        if isinstance(given, str) or isinstance(expected, str):
            return given == expected
        return abs(given - expected) <= self.within


class Feedback(msgspec.Struct, frozen=True):
    """What `check` says. It is true when the prediction was right."""

    outcome: Literal["right", "wrong", "open"]
    text: str

    def __bool__(self) -> bool:
        return self.outcome == "right"

    def __repr__(self) -> str:
        return f"{_MARKS[self.outcome][0]} {self.text}"

    def _repr_html_(self) -> str:
        heading, colour = _MARKS[self.outcome]
        text = re.sub("`(.+?)`", r"<code>\1</code>", escape(self.text))
        style = (
            f"max-width:720px;padding:8px 14px;border-left:4px solid {colour};"
            f"border-radius:4px;background:{colour}1f;line-height:1.5"
        )
        # Dollars are not the start of a formula.
        plain = "tex2jax_ignore mathjax_ignore"
        return f'<div class="{plain}" style="{style}"><b>{heading}</b> {text}</div>'


@cache
def exercises() -> dict[str, Exercise]:
    text = (files(__package__) / "exercises.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, Exercise])


def check(exercise: str, prediction: object) -> Feedback:
    """Say whether `prediction` answers the exercise, such as "1.1", and if it does not, why."""
    entry = exercises().get(str(exercise))
    if entry is None:
        raise ValueError(f"there is no exercise {exercise!r}; there are {', '.join(exercises())}")
    if prediction is ...:
        return Feedback(
            "open", "Put your prediction in place of the `...`, and run the cell again."
        )
    given = _read(prediction)
    if entry.choices and given not in list(entry.choices):
        letters = ", ".join(f'`"{letter}"`' for letter in entry.choices)
        return Feedback("open", f"Answer with one of {letters}.")
    if given is None or (not entry.choices and isinstance(given, str) and given != _UNKNOWN):
        advice = " Write it without commas." if isinstance(prediction, tuple) else ""
        return Feedback("open", f"Answer with one number, such as `12_500`.{advice}")
    if entry.matches(given, entry.answer):
        return Feedback("right", entry.why)
    for mistake in entry.mistakes:
        if any(entry.matches(given, each) for each in mistake.answers):
            return Feedback("wrong", mistake.why)
    if isinstance(given, str) or isinstance(entry.answer, str):
        return Feedback("wrong", entry.hint)
    return Feedback(
        "wrong", f"That is too {'high' if given > entry.answer else 'low'}. {entry.hint}"
    )


def _read(prediction: object) -> float | str | None:
    """A number or a word, however a student wrote it: 5100, "5,100", "5.1k", "$0.05", "B", None."""
    if prediction is None:
        return _UNKNOWN
    if isinstance(prediction, str):
        text = prediction.strip().lower()
        if amount := _AMOUNT.fullmatch(text):
            return round(float(re.sub("[,_ ]", "", amount[1])) * _UNITS[amount[2]], 9)
        return _UNKNOWN if text == "none" else text.strip("().")
    if isinstance(prediction, numbers.Real) and not isinstance(prediction, bool):
        return None if math.isnan(prediction) else float(prediction)
    return None
