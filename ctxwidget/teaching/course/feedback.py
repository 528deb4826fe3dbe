"""What the course says to a student."""

import re
from html import escape
from typing import Literal

import msgspec

_MARKS = {
    "right": ("Right.", "#2e9e5b"),
    "wrong": ("Not yet.", "#e8701a"),
    "open": ("Your turn.", "#4a9fe3"),
}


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
            f"max-width:52em;padding:8px 14px;border-left:4px solid {colour};"
            f"border-radius:4px;background:{colour}1f;line-height:1.5"
        )
        # Dollars are not the start of a formula.
        plain = "tex2jax_ignore mathjax_ignore"
        return f'<div class="{plain}" style="{style}"><b>{heading}</b> {text}</div>'
