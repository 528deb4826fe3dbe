"""The course of six notebooks: copying it, and what its lessons import.

`lessons/` holds the solutions, which the tests run. `copying.py` makes the student's form from
them, so the two cannot drift apart. A student predicts a figure and `checking.py` answers from
`exercises.toml`, naming the misconception behind a wrong one. `practice.py` lets the real SDK call
the offline server, so that a class needs no key.

The lessons also run in a browser, where Python has no pandas, no threads and no sockets. Importing
this package in a notebook lets the exercises take answers that are not Python (`cells.py`).
"""

from . import cells, practice
from .checking import check
from .copying import copy_course
from .own_log import open_log
from .tables import print_dearest, print_requests

__all__ = ["check", "copy_course", "open_log", "practice", "print_dearest", "print_requests"]

cells.install()
