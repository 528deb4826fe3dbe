"""The assertions."""

import logging
import os

from ..core.encoding import printable
from ..core.faults import is_hidden
from ..monitor import StrPath
from ..runs.loading import RunsLike, as_runs
from ..storage.files import user_path
from ..view.notebook import notebook_shell, publish
from . import verdicts
from .baselines import DEFAULT_TOLERANCE, Tolerance
from .limits import Kinds, Limits, Rules
from .summary import append_summary

UPDATE_VARIABLE = "CTXWIDGET_UPDATE_BASELINES"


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
    summary: StrPath | None = None,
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
        summary: A file to which the figures and the verdict are appended as Markdown. By default
            it is the one that `CTXWIDGET_SUMMARY` names, if any.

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
    verdict = verdicts.over_budget(as_runs(runs), limits, rules)
    append_summary(verdict, summary)
    if verdict.problems:
        raise BudgetError("\n".join(["The context budget is not met.", *verdict.first_problems()]))


def assert_baseline(
    runs: RunsLike,
    path: StrPath,
    *,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    update: bool = False,
    subagents: bool = False,
    allow: Kinds = (),
    summary: StrPath | None = None,
) -> None:
    """Assert that no figure of any run is worse than in a stored baseline, beyond a tolerance.

    The figures are `peak_context`, `billed`, `cost`, `cache_share` and `compactions`, and the bytes
    that were sent, which a cassette cannot replay: `sent`, `peak_sent` and `sent_media`.

    Args:
        runs: A monitor, several, or the path of a log or a folder of logs.
        path: The baseline, a JSON file to commit. A missing one fails.
        tolerance: How much worse a figure may be, as a share of its baseline. A mapping gives it
            by figure, where `None` leaves that one unchecked. A size that it leaves out takes that
            of `billed`, or for `peak_sent` that of `peak_context`.
        update: Write the baseline instead, as `CTXWIDGET_UPDATE_BASELINES=1` does too.
        subagents: Whether `peak_context` and `compactions` cover stated subagents too.
        allow: The kinds of notice that do not fail it, such as "no_usage", or "overflow".
            A replay needs "simulated".
        summary: A file to which the figures and the verdict are appended as Markdown. By default
            it is the one that `CTXWIDGET_SUMMARY` names, if any.

    Raises:
        BudgetError: It names the request that went past the baseline, and what filled it.
    """
    __tracebackhide__ = True
    file = user_path(path)
    rules = Rules.of(subagents=subagents, allow=allow)
    collection = as_runs(runs)
    if update or os.environ.get(UPDATE_VARIABLE, "").lower() in ("1", "true", "yes"):
        verdict = verdicts.store_baseline(collection, file, rules)
    else:
        verdict = verdicts.over_baseline(collection, file, tolerance, rules)
    append_summary(verdict, summary)
    for remark in verdict.remarks:
        _say(remark)
    if verdict.problems:
        outcome = "was not updated" if verdict.is_update else "is not met"
        lines = [printable(f"The baseline {file} {outcome}."), *verdict.first_problems()]
        if not verdict.is_update and verdicts.can_be_baseline(collection, rules):
            lines.append(f"To accept these figures, run again with {UPDATE_VARIABLE}=1.")
        raise BudgetError("\n".join(lines))


def _say(remark: str) -> None:
    """The pytest plugin knows both forms. A warning would fail a test under `-W error`, and
    standard error a notebook whose outputs were stored before."""
    if notebook_shell() is None:
        logging.getLogger("ctxwidget.testing").log(
            logging.DEBUG if is_hidden() else logging.WARNING, "%s", remark
        )
    elif not is_hidden():
        publish({"text/plain": remark}, metadata={"ctxwidget": {"remark": True}})
