"""The assertions."""

import os

from ..core.encoding import printable
from ..monitor import StrPath
from ..runs.loading import RunsLike, as_runs
from ..storage.files import user_path
from . import verdicts
from .baselines import DEFAULT_TOLERANCE, Tolerance
from .limits import Kinds, Limits, Rules

UPDATE_VARIABLE = "CTXWIDGET_UPDATE_BASELINES"
_MOST_PROBLEMS = 10


class BudgetError(AssertionError):
    """A run is over a limit, or too little is known of it to say that it is not."""

    __module__ = "ctxwidget.testing"


def assert_budget(
    runs: RunsLike,
    *,
    max_context: int | None = None,
    max_fraction: float | None = None,
    max_billed: int | None = None,
    max_cost: float | None = None,
    min_cache_share: float | None = None,
    max_compactions: int | None = None,
    max_requests: int | None = None,
    subagents: bool = False,
    allow: Kinds = (),
    capacity: int | None = None,
) -> None:
    """Assert that each run was measured throughout, and stayed within every limit that is given.

    The limits are the agent's. Overhead, such as a judge, counts towards none of them.

    Args:
        runs: A monitor, several, or the path of a log or a folder of logs.
        max_context: The most tokens of context at any request.
        max_fraction: The same, as a share of the window from 0 to 1.
        max_billed: The most tokens that all its agents may process.
        max_cost: The most that they may cost, in US dollars.
        min_cache_share: The least share of all prompts that is read from the cache.
        max_compactions: The most completed compactions.
        max_requests: The most requests.
        subagents: Whether the limits on context and compactions hold for stated subagents too.
        allow: The kinds of notice that do not fail it, such as "no_usage", or "overflow".
            A replay needs "simulated".
        capacity: The window for `max_fraction`, for a run that does not state its own.

    Raises:
        BudgetError: It names the request that broke a limit, and what filled it.
    """
    __tracebackhide__ = True
    limits = Limits(
        max_context=max_context,
        max_fraction=max_fraction,
        max_billed=max_billed,
        max_cost=max_cost,
        min_cache_share=min_cache_share,
        max_compactions=max_compactions,
        max_requests=max_requests,
    )
    if not limits.given():
        raise TypeError("assert_budget() needs at least one limit, such as max_context=100_000")
    rules = Rules.of(subagents=subagents, allow=allow, capacity=capacity)
    if problems := verdicts.over_budget(as_runs(runs), limits, rules):
        raise BudgetError(_message("The context budget is not met.", problems))


def assert_baseline(
    runs: RunsLike,
    path: StrPath,
    *,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    update: bool = False,
    subagents: bool = False,
    allow: Kinds = (),
) -> None:
    """Assert that no figure of any run is worse than in a stored baseline, beyond a tolerance.

    The figures are `peak_context`, `billed`, `cost`, `cache_share` and `compactions`.

    Args:
        runs: A monitor, several, or the path of a log or a folder of logs.
        path: The baseline, a JSON file to commit. A missing one fails.
        tolerance: How much worse a figure may be, as a share of its baseline. A mapping gives it
            by figure, where `None` leaves that one unchecked.
        update: Write the baseline instead, as `CTXWIDGET_UPDATE_BASELINES=1` does too.
        subagents: Whether `peak_context` and `compactions` cover stated subagents too.
        allow: The kinds of notice that do not fail it, such as "no_usage", or "overflow".
            A replay needs "simulated".

    Raises:
        BudgetError: It names the request that went past the baseline, and what filled it.
    """
    __tracebackhide__ = True
    file = user_path(path)
    rules = Rules.of(subagents=subagents, allow=allow)
    collection = as_runs(runs)
    if update or os.environ.get(UPDATE_VARIABLE, "").lower() in ("1", "true", "yes"):
        if problems := verdicts.store_baseline(collection, file, rules):
            raise BudgetError(_message(f"The baseline {file} was not updated.", problems))
    elif problems := verdicts.over_baseline(collection, file, tolerance, rules):
        message = _message(f"The baseline {file} is not met.", problems)
        if verdicts.can_be_baseline(collection, rules):
            message += f"\nTo accept these figures, run again with {UPDATE_VARIABLE}=1."
        raise BudgetError(message)


def _message(heading: str, problems: list[str]) -> str:
    left_out = len(problems) - _MOST_PROBLEMS
    more = [f"{left_out:,} more are not shown."] if left_out > 0 else []
    return "\n".join([printable(heading), *problems[:_MOST_PROBLEMS], *more])
