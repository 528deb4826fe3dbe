"""Assertions that make a test fail when an agent's context or bill regresses.

There is one check. `inspection.py` holds a run against `Limits`, and names the request that broke
one and what filled it. A baseline is only another source of limits: the stored figures of a good
run, plus a tolerance. `verdicts.py` words the result for a set of runs, and the assertions, the
pytest plugin and `ctxwidget check` all say the same thing through it. `summary.py` writes it as
Markdown.

A cassette replays old counts, so a baseline also holds the bytes that were sent (`sizes.py`), and
`growth.py` compares those.

What is not known is never within a limit. A run with no request, no price or no window fails the
limits that need one, because a test that passes over nothing is worse than no test. `doubts.py` has
what fails a run whatever its figures, such as a gap, unless the user allows that kind by name.
"""

from .assertions import BudgetError, assert_baseline, assert_budget

__all__ = ["BudgetError", "assert_baseline", "assert_budget"]
