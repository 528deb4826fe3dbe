"""Codex's counts. The input count includes the cache, and the output count the reasoning."""

from typing import Self

import msgspec
from msgspec.structs import astuple

from ...core.usage import Usage, add_counts
from ..fields import Count, Total


class RunningTotal(msgspec.Struct, frozen=True, gc=False):
    input_tokens: Total | None = None
    cached_input_tokens: Total | None = None
    cache_write_input_tokens: Total | None = None
    output_tokens: Total | None = None
    reasoning_output_tokens: Total | None = None

    @property
    def size(self) -> int:
        """Codex's own `total_tokens` can be an estimate beside counts of 0, so it is not read."""
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def usage(self) -> Usage:
        return Usage.from_inclusive(
            prompt=self.input_tokens,
            cache_read=self.cached_input_tokens,
            cache_write=self.cache_write_input_tokens,
            output=self.output_tokens,
            reasoning=self.reasoning_output_tokens,
        )

    def less(self, part: "RunningTotal") -> Self:
        pairs = zip(astuple(self), astuple(part), strict=True)
        return type(self)(*(whole and max(0, whole - (taken or 0)) for whole, taken in pairs))


class RequestCounts(RunningTotal, frozen=True, gc=False):
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None


class ThreadTotal:
    """Follows a thread's running total, which alone tells a new request from a repeated row."""

    def __init__(self) -> None:
        self._known = RunningTotal()
        self._seen: set[int] = set()
        self._may_restart = False

    def begin_session(self) -> None:
        """A fork that does not say so carries the total on, and a new thread starts it again."""
        self._seen, self._may_restart = set(), True

    @property
    def size(self) -> int:
        return self._known.size

    @property
    def is_unused(self) -> bool:
        return not self._seen

    def advance(self, total: RunningTotal, last: RunningTotal) -> RunningTotal | None:
        """`None` for a repeat; else what the total gained that no request accounts for."""
        if not total.size or total.size in self._seen:
            return None
        before = total.less(last)
        if self._may_restart and total.size == self._known.size and before.size:
            return None
        # The total starts again after an overflow, and in old versions after a resume.
        if not before.size or (self._may_restart and before.size < self._known.size):
            self._known = RunningTotal()
        elif total.size < self._known.size:
            return None
        unseen = before.less(self._known)
        self._known, self._may_restart = total, False
        self._seen.add(total.size)
        return unseen

    def add(self, counts: RunningTotal) -> RunningTotal | None:
        """Count a request whose row states no total, so that a later total is seen to repeat it."""
        start = RunningTotal() if self._may_restart else self._known
        return self.advance(RunningTotal(*map(add_counts, astuple(start), astuple(counts))), counts)
