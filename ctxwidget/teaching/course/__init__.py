"""The course of five notebooks: copying it, and what its lessons import.

`lessons/` holds the solutions, which the tests run. `copying.py` makes the student's form from
them, so the two cannot drift apart. A student predicts a figure and `checking.py` answers from
`exercises.toml`, naming the misconception behind a wrong one. `practice.py` lets the real SDK call
the offline server, so that a class needs no key.
"""

from . import practice
from .checking import check
from .copying import copy_course

__all__ = ["check", "copy_course", "practice"]
