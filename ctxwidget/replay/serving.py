"""How a replayed request meets the cache, and what the record corrects in that."""

from collections.abc import Sequence
from math import gcd, inf
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..analysis.trace import Mark, Sent
from ..core import catalogue
from ..core.caching import CacheRules, cache_rules, marks_end_itself
from ..core.records import Request
from ..core.usage import Usage
from .cache import HOUR, Served, Visit

CacheChoice = Literal["off", "5m", "1h"]
LIFETIMES = {"5m": 300, "1h": HOUR}
# A marked cache is exact, but for a chat template's last tokens. An automatic one has blocks.
_MARKED_SLACK, _AUTOMATIC_SLACK = 64, 256
_UNLISTED = CacheRules(is_marked=False, minimum_tokens=1024)
_SMALLEST_BLOCK = 16
_EXACT = CacheRules(is_marked=False)
_UNLISTED_MARKED = CacheRules(is_marked=True, minimum_tokens=1024, lifetimes=(300, HOUR))


class CacheHabits(NamedTuple):
    """What all of one conversation's recorded requests show of its cache.

    Attributes:
        is_exact: Its reads come in no blocks, as a local server's do.
    """

    has_marks: bool
    has_counts: bool
    has_reads: bool
    has_writes: bool
    is_long_lived: bool
    is_exact: bool

    @classmethod
    def of(cls, sent: Sequence[Sent]) -> "CacheHabits":
        readings = [each.request.reading for each in sent if each.request.reading]
        written = sum([each.cache_write or 0 for each in readings])
        return cls(
            has_marks=any(each.marks for each in sent),
            has_counts=any(each.cache_read is not None for each in readings),
            has_reads=any(each.cache_read for each in readings),
            has_writes=written > 0,
            is_long_lived=sum([each.cache_write_1h or 0 for each in readings]) > written / 2,
            is_exact=0 < gcd(*[each.cache_read or 0 for each in readings]) < _SMALLEST_BLOCK,
        )


def rules_of(request: Request, habits: CacheHabits, *, is_same_model: bool) -> CacheRules | None:
    rules = request.terms.cache or cache_rules(request.model, request.format)
    if not (is_same_model or request.terms.cache) and catalogue.has_no_cache(request.model):
        return None
    if is_same_model and (habits.has_writes or habits.has_marks):
        # A gateway's alias may stand for a model whose cache is marked.
        return rules if rules and (rules.is_marked or rules.source) else _UNLISTED_MARKED
    is_assumed = rules is None or not (rules.source or rules.is_marked or request.terms.cache)
    if is_same_model and is_assumed and habits.is_exact:
        return _EXACT
    return rules or (_UNLISTED if is_same_model and habits.has_reads else None)


def usual_marks(seconds: int = 0) -> tuple[Mark, ...]:
    """Where no marks were seen: one after the system prompt, and one at the end."""
    return Mark("preamble", 0, seconds), Mark("end", 0, seconds)


def visit_of(
    request: Request,
    sent: Sent,
    habits: CacheHabits,
    now: float,
    *,
    cache: CacheChoice | None = None,
    is_same_model: bool = True,
    marks_history: bool = False,
) -> Visit | None:
    """`None` if the request uses no cache. `request` has the replay's model."""
    rules = rules_of(request, habits, is_same_model=is_same_model)
    if rules is None or cache == "off":
        return None
    asked = LIFETIMES[cache] if cache else 0
    marks = sent.marks
    if rules.is_marked:
        reading = sent.request.reading
        is_cached = bool(reading and (reading.cache_read or reading.cache_write))
        is_usual = (habits.has_reads or habits.has_writes) and not habits.has_marks
        seconds = request.cache_use.seconds or (HOUR if habits.is_long_lived else 0)
        seconds = seconds if seconds in rules.lifetimes else 0
        is_implied = marks_end_itself(rules) and not request.cache_use.is_fixed
        if not marks and (cache or is_cached or is_usual or marks_history or is_implied):
            marks = usual_marks(seconds)
        elif marks_history or is_implied:
            marks = (*marks, Mark("end", 0, marks[-1].seconds))
        if not marks:
            return None
        if asked:
            marks = tuple([mark._replace(seconds=asked) for mark in marks])
    elif not (cache or habits.has_counts or not is_same_model):
        return None
    kept = asked or request.cache_use.seconds or (rules.lifetimes or (inf,))[0]
    ready = max(request.updated_at or now, now)
    return Visit(request.conversation, request.model, rules, marks, kept, now, ready)


class Baseline(NamedTuple):
    """What the model of the cache gives for a request as it was recorded, beside the record."""

    modelled: Served
    recorded: Served
    preamble: int
    slack: int
    seconds: float
    minimum: int

    @classmethod
    def of(cls, modelled: Served, reading: Usage, preamble: int, visit: Visit | None) -> "Baseline":
        read = reading.cache_read or 0
        recorded = Served(modelled.prompt, read, read + (reading.cache_write or 0))
        is_marked = visit is None or visit.rules.is_marked
        slack = _MARKED_SLACK if is_marked else _AUTOMATIC_SLACK
        minimum = visit.rules.minimum_tokens if visit else 0
        return cls(modelled, recorded, preamble, slack, longest_lifetime(visit), minimum)

    @property
    def is_lucky(self) -> bool:
        return self.recorded.read > self.modelled.read + self.slack

    @property
    def is_short(self) -> bool:
        return self.recorded.read < self.modelled.read - self.slack

    def corrected(self, served: Served, preamble: int, untouched: int) -> Served:
        """`untouched` is the size of the prompt's start that is as it was recorded."""
        prompt, read, cached, long_until = served
        modelled, recorded = self.modelled, self.recorded
        read = self._like(read, modelled.read, recorded.read, preamble)
        if self.is_lucky:
            read = max(read, min(recorded.read, untouched), self._read_of_preamble(preamble))
        if cached > served.read and (modelled.cached > modelled.read or not recorded.cached):
            cached = self._like(cached, modelled.cached, recorded.cached, preamble)
        elif self.slack == _AUTOMATIC_SLACK and cached == served.read:
            cached = read
        read = min(read, prompt)
        return Served(prompt, read, min(max(read, cached), prompt), long_until)

    def _read_of_preamble(self, preamble: int) -> int:
        """An automatic cache reads a system prompt up to its timestamp, whatever the tools are."""
        if self.slack != _AUTOMATIC_SLACK or self.recorded.read > self.preamble:
            return 0
        read = self.recorded.read + preamble - self.preamble
        return read if read >= self.minimum else 0

    def _like(self, tokens: int, modelled: int, recorded: int, preamble: int) -> int:
        """Where the record fell short of the model, the replay falls short at the same place."""
        if not (tokens and modelled) or recorded > modelled + self.slack:
            return tokens
        if recorded >= modelled - self.slack:
            is_exact = self.slack == _MARKED_SLACK
            return max(tokens + recorded - modelled, 0) if is_exact else tokens
        if recorded <= self.preamble or tokens <= preamble:
            return min(tokens, recorded)
        share = (recorded - self.preamble) / (modelled - self.preamble)
        return preamble + int((tokens - preamble) * share)


def longest_lifetime(visit: Visit | None) -> float:
    if visit is None:
        return 0
    if not visit.rules.is_marked:
        return visit.seconds
    usual = visit.rules.lifetimes[0] if visit.rules.lifetimes else inf
    return max([mark.seconds or usual for mark in visit.marks])


def usage_of(served: Served, like: Usage) -> Usage:
    """`like` gives the output, and says which counts the provider reports."""
    prompt, read, cached, long_until = served
    written, for_an_hour = cached - read, max(min(long_until, cached) - read, 0)
    return replace(
        like,
        input=prompt - cached,
        cache_read=read or (like.cache_read and 0),
        cache_write=written or (like.cache_write and 0),
        cache_write_1h=for_an_hour or (like.cache_write_1h and 0),
    )
