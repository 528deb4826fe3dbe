"""Limits on what a run may spend, and how far it has got with each."""

import math
import numbers
from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .meter import Meter
from .notices import Subject

LIMITS = ("max_cost", "max_billed", "max_requests")
_ERRORS_KEPT = 64


class LimitReached(BaseException):
    """A limit of `watch()` or of the extension was reached, or cannot be judged.

    Inside the block it is no `Exception`, so that, like Ctrl-C, it passes the handlers that retry.
    The one with which the block ends is an `Exception` too.

    Attributes:
        limit: "max_cost", "max_billed" or "max_requests".
        allowed: What that was set to.
        spent: What had been spent of it, or `None` if that is not known.
    """

    __module__ = "ctxwidget"

    def __init__(self, message: str, limit: str, allowed: float, spent: float | None) -> None:
        super().__init__(message, limit, allowed, spent)
        self.limit, self.allowed, self.spent = limit, allowed, spent

    def __str__(self) -> str:
        return str(self.args[0])

    def _render_traceback_(self) -> list[str]:
        """What IPython shows. The frames are an SDK's, and would bury the message."""
        return [f"LimitReached: {self}"]


class _OrdinaryLimitReached(LimitReached, Exception):
    def __reduce__(self) -> tuple[Any, ...]:
        return ordinary, (LimitReached(*self.args),)


# Tracebacks show the name that users catch.
_OrdinaryLimitReached.__name__ = _OrdinaryLimitReached.__qualname__ = LimitReached.__name__
_OrdinaryLimitReached.__module__ = LimitReached.__module__


def ordinary(stop: LimitReached) -> LimitReached:
    """The same as an `Exception`, for where there is no more retrying to get past."""
    return _OrdinaryLimitReached(*stop.args).with_traceback(stop.__traceback__)


def is_amount(value: object) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and 0 <= value < math.inf  # type: ignore[operator]


def checked_limit(name: str, limit: Any, *, is_whole: bool) -> float:
    if not is_amount(limit):
        raise ValueError(f"{name} must be a number, 0 or more, not {limit!r}")
    if is_whole and limit != int(limit):
        raise ValueError(f"{name} must be a whole number, not {limit!r}")
    return int(limit) if is_whole else float(limit)


def checked_limits(given: Mapping[str, object]) -> dict[str, float]:
    """Those of `LIMITS` that are set."""
    return {
        name: checked_limit(name, given[name], is_whole=name != "max_cost")
        for name in LIMITS
        if given.get(name) is not None
    }


class Spend(NamedTuple):
    """How far one limit is used. With `gaps` or `unpriced` models, `spent` is only a floor."""

    limit: str
    allowed: float
    spent: float
    gaps: Mapping[Subject, int]
    unpriced: tuple[str, ...] = ()

    @property
    def is_known(self) -> bool:
        return not (self.gaps or self.unpriced)


class Allowance:
    """Limits on all that a meter is billed from the seq `since` on, which is 0 or the next one.

    Attributes:
        explain: Says in words why a run stops at this spend.
        stop: Why a request was held back, once one has been. No later one is admitted.
        raised: The latest exceptions that were raised for that.
    """

    def __init__(
        self,
        meter: Meter,
        limits: Mapping[str, float],
        explain: Callable[[Spend], str],
        *,
        since: int,
    ) -> None:
        self.meter, self.limits, self.explain = meter, limits, explain
        self.stop: LimitReached | None = None
        self.raised: deque[LimitReached] = deque(maxlen=_ERRORS_KEPT)
        # Requests are counted as they are let through, so that racing threads share no last one.
        self._admitted = 0
        with meter.lock:
            self._prices = meter.prices
            self._bill = meter.bill_since(since)
            self._notices_before = meter.ledger.notices.copy() if since else Counter()
        self._notices_at_end: Counter[Subject] | None = None

    @property
    def is_over(self) -> bool:
        return self._bill.until is not None

    @property
    def may_hold_back(self) -> bool:
        return self.stop is not None or not self.is_over

    def end(self) -> None:
        """Later requests are not counted. Those in flight still are."""
        with self.meter.lock:
            self._bill.until = self.meter.ledger.next_seq
            self._notices_at_end = self.meter.ledger.notices.copy()
            self.raised = deque(maxlen=0)

    def reopen(self) -> None:
        """Judge the next request afresh."""
        self.stop = None
        self.raised.clear()

    def new_error(self, reason: LimitReached) -> LimitReached:
        """Each thread and task raises one of its own, since an exception holds its traceback."""
        self.raised.append(error := LimitReached(*reason.args))
        return error

    def spends(self) -> list[Spend]:
        meter = self.meter
        with meter.lock:
            if self._prices is not meter.prices:
                earlier, self._prices = self._bill, meter.prices
                self._bill = meter.bill_since(earlier.since)
                self._bill.until = earlier.until
            bill = self._bill.read()
            notices = meter.ledger.notices
            if self._notices_at_end is not None:
                notices = notices & self._notices_at_end
            gaps = {each: n for each, n in (notices - self._notices_before).items() if each.is_gap}
            uncounted = {each: n for each, n in gaps.items() if _hides_requests(each)}
            figures = {
                "max_cost": (bill.cost or 0.0, gaps, bill.unpriced),
                "max_billed": (bill.total or 0, gaps, ()),
                "max_requests": (max(bill.requests, self._admitted), uncounted, ()),
            }
            return [Spend(name, allowed, *figures[name]) for name, allowed in self.limits.items()]

    def admit(self, requests: int) -> LimitReached | None:
        """Count so many requests that are about to be sent, or say why they may not be."""
        with self.meter.lock:
            stop = self.stop or self._first_stop(lambda spend: _has_no_room(spend, requests))
            if stop is None:
                self._admitted += requests
            return stop

    def give_back(self, requests: int) -> None:
        """These were admitted, and reached no model after all."""
        with self.meter.lock:
            self._admitted -= requests

    def overrun(self) -> LimitReached | None:
        """Why a run that sent all it wanted has not kept to its limits. To equal one is to keep."""
        return self._first_stop(lambda spend: spend.spent > spend.allowed)

    def _first_stop(self, is_past: Callable[[Spend], bool]) -> LimitReached | None:
        spends = self.spends()
        stopping = [*filter(is_past, spends), *(each for each in spends if not each.is_known)]
        if not stopping:
            return None
        spend = stopping[0]
        spent = spend.spent if spend.is_known else None
        return LimitReached(self.explain(spend), spend.limit, spend.allowed, spent)


class ShownAllowances:
    """Those that a meter's views show: the ones in force, or else that of the last block."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.allowances: list[Allowance] = []

    def begin(self, allowance: Allowance | None) -> None:
        """A block begins, with limits or without, and those of ended ones are no longer news."""
        with self._meter.lock:
            before = self.allowances
            self.allowances = [each for each in (*before, allowance) if each and not each.is_over]
        if self.allowances != before:
            self._meter.publish()


def _has_no_room(spend: Spend, requests: int) -> bool:
    if spend.limit == "max_requests":
        return spend.spent + max(requests, 1) > spend.allowed
    return spend.spent >= spend.allowed


def _hides_requests(gap: Subject) -> bool:
    """A response without usage is still one request. A batch job is any number."""
    return gap.kind != "no_usage" or gap.cause == "batch"
