"""Requests that paid again for a prefix, with the cause where the evidence shows one."""

from array import array
from bisect import bisect_left, bisect_right
from math import inf
from typing import Literal, NamedTuple, cast, get_args

from ..core.caching import CacheRules, cache_rules
from ..core.history import History
from ..core.ledger import Ledger
from ..core.prices import PriceList, Purchase
from ..core.records import Compaction, Request
from ..core.tariffs import PICODOLLARS
from ..core.usage import Usage
from .difference import first_divergence

Cause = Literal[
    "system_changed", "tools_changed", "history_edited", "model_changed", "expired", "compaction",
    "settings_changed", "unknown",
]  # fmt: skip

# A smaller shortfall is no miss. A marked cache is exact, but for a chat template's last tokens. An
# automatic one rounds down to a block, whose size not every maker states.
_MARKED_SLACK, _AUTOMATIC_SLACK = 64, 256
# An automatic cache lags behind now and then, as when a request goes to another machine. With no
# change in the prompt to blame, so small a loss is not worth the user's search for one.
_UNEXPLAINED_SLACK = 1024
# Where a maker states no rules, go by the commonest.
_USUAL = CacheRules(is_marked=True, minimum_tokens=1024, lifetimes=(300, 3600))
_EDITS: frozenset[Cause] = frozenset({"system_changed", "tools_changed", "history_edited"})


class CacheMiss(NamedTuple):
    """`tokens` could have been read from the cache; `cost` is the extra, in US dollars."""

    seq: int
    tokens: int
    cost: float | None
    cause: Cause


class MissTotal(NamedTuple):
    """The misses with one cause. `cost` leaves out those of models that have no known price."""

    cause: Cause
    requests: int
    tokens: int
    cost: float | None


class CacheState(NamedTuple):
    """What a conversation's requests so far show of its cache. `last` is the latest of them."""

    last: Request | None = None
    has_read: bool = False
    has_written: bool = False
    is_long_lived: bool = False

    def after(self, request: Request, reading: Usage) -> "CacheState":
        # Where lifetimes are mixed, the shorter one is the first to lose something.
        is_all_long = reading.cache_write_1h == reading.cache_write
        is_long_lived = is_all_long if reading.cache_write else self.is_long_lived
        has_read = self.has_read or bool(reading.cache_read)
        has_written = self.has_written or bool(reading.cache_write)
        return CacheState(request, has_read, has_written, is_long_lived)

    def lifetime(self, last: Request, rules: CacheRules) -> float:
        """The seconds for which the latest entry is kept. Where nobody says, it never expires."""
        marks = last.contents.cache_marks if last.contents else ()
        _, asked = max(
            zip(marks[::2], marks[1::2], strict=True), default=(0, last.cache_use.seconds)
        )
        return asked or (rules.lifetimes or (inf,))[-1 if self.is_long_lived else 0]


def find_miss(
    history: History, state: CacheState, request: Request, fresh: int, lost_reasoning: bool
) -> tuple[int, Cause] | None:
    """The tokens that `request` paid for again, and why. `fresh` is the size of its new items."""
    last, now = state.last, cast("Usage", request.reading)
    if last is None or (now.cache_read is None and not state.has_read and not state.has_written):
        return None
    before = cast("Usage", last.reading)
    rules = last.terms.cache or cache_rules(last.model, last.format) or _USUAL
    if not rules.is_marked and request.cache_use.is_fixed and now.cache_read:
        return None  # A cache that the user made and named is read whole.
    # An automatic cache may report writes of 0. From a marked one, 0 means that nothing is marked.
    is_marked = before.cache_write is not None and (state.has_written or rules.is_marked)
    is_marked |= _has_fixed_cache(last, request, rules)
    cached = (before.prompt or 0) - ((before.input or 0) if is_marked else 0)
    read, prompt = now.cache_read or 0, now.prompt or 0
    slack = _MARKED_SLACK if is_marked else max(_AUTOMATIC_SLACK, 2 * rules.block_tokens)
    if min(cached, prompt) - read < slack:
        return None

    boundary, reset = history.latest_reset(request.seq)
    if boundary > last.seq and reset not in history.compactions:
        return None  # A cleared conversation begins again.
    compaction = history.compactions[reset] if boundary > last.seq else None
    cause = _visible_cause(history, last, request, compaction)
    stated = request.cache_use.miss_cause
    # OpenAI's word for an edit covers the system prompt too, so what was seen may say more.
    if stated in get_args(Cause) and (cause == "unknown" or stated != "history_edited"):
        cause = cast("Cause", stated)
    if cause == "unknown" and _seconds_between(last, request) > state.lifetime(last, rules):
        cause = "expired"
    elif cause == "unknown" and lost_reasoning:
        cause = "history_edited"

    # New items would have been paid for in any case. A summary stands for what was cached.
    tokens = min(cached, prompt - (0 if cause == "compaction" else fresh)) - read
    if not is_marked:
        # A server that never reads may have no cache, unless an edit explains each miss.
        is_known_to_cache = state.has_read or cause in _EDITS
        if not is_known_to_cache or cached < rules.minimum_tokens:
            return None
        if cause in ("unknown", "expired"):
            slack = max(slack, _UNEXPLAINED_SLACK)
    if cause == "history_edited":
        slack += fresh // 10  # Where items both left and entered, `fresh` is only an estimate.
    return (tokens, cause) if tokens >= slack else None


def _has_fixed_cache(last: Request, request: Request, rules: CacheRules) -> bool:
    """Whether `last` left its end uncached by design, though no count of writes may show that."""
    if last.cache_use.is_fixed:
        return True
    if last.contents is None:
        # With no body to say so, a marked or named cache shows in a read that never grows.
        reads = {cast("Usage", each.reading).cache_read or 0 for each in (last, request)}
        is_steady = len(reads) == 1 and 0 not in reads
        return is_steady and (rules.is_marked or last.format.startswith("gemini"))
    # A gateway in front of Claude may pass on the reads alone.
    marks, ranges = last.contents.cache_marks, last.contents.ranges
    is_end_unmarked = max(marks[::2], default=inf) < sum(ranges[1::2]) - sum(ranges[::2])
    return is_end_unmarked and "claude" in (last.model or "").lower()


def _visible_cause(
    history: History, last: Request, request: Request, compaction: Compaction | None
) -> Cause:
    """The first thing, in the order in which a cache matches a prompt, that is seen to differ."""
    if last.model and request.model and last.model != request.model:
        return "model_changed"
    if compaction and not (compaction.inferred and compaction.trigger in ("trimmed", "edited")):
        return "compaction"
    kinds = set()
    if last.contents and request.contents:
        divergent = first_divergence(last.contents.ranges, request.contents.ranges, history.items)
        kinds = {item.kind for item in divergent}
    if "tools" in kinds:
        return "tools_changed"
    if "system" in kinds:
        return "system_changed"
    if kinds or compaction:
        return "history_edited"
    was, now = last.terms, request.terms
    is_served_alike = (was.tier, was.speed, was.region) == (now.tier, now.speed, now.region)
    return "unknown" if is_served_alike else "settings_changed"


def _seconds_between(last: Request, request: Request) -> float:
    if last.started_at is None or request.started_at is None:
        return 0
    return request.started_at - last.started_at


def extra_cost(request: Request, tokens: int, prices: PriceList) -> float | None:
    """What `tokens` cost as they were billed, less what reading them from the cache would have."""
    reading = cast("Usage", request.reading)
    rates = prices.rates(Purchase.of(request), reading.prompt or 0, request.started_at)
    if rates is None or not rates.covers(reading):
        return None
    written = min(tokens, reading.cache_write or 0)
    paid = Usage(tokens - written, cache_write=written, cache_write_1h=reading.cache_write_1h)
    return (rates.cost(paid) - tokens * rates.cache_read) / PICODOLLARS


class _CauseSums:
    """The misses with one cause, as running sums. Prices are added when they are asked for."""

    __slots__ = ("costs", "priced", "seqs", "tokens")

    def __init__(self) -> None:
        self.seqs = array("q")
        self.tokens, self.costs, self.priced = array("d", [0]), array("d", [0]), array("q", [0])

    def tokens_at(self, index: int) -> int:
        return round(self.tokens[index + 1] - self.tokens[index])

    def forget_prices(self, count: int) -> None:
        del self.costs[count + 1 :], self.priced[count + 1 :]


class MissLog:
    """One conversation's misses, in order. A total up to any of them takes constant time."""

    __slots__ = ("_prices", "_series", "seqs")

    def __init__(self) -> None:
        self.seqs = array("q")
        self._series: dict[Cause, _CauseSums] = {}
        self._prices: PriceList | None = None

    def add(self, seq: int, tokens: int, cause: Cause) -> None:
        series = self._series.get(cause) or self._series.setdefault(cause, _CauseSums())
        self.seqs.append(seq)
        series.seqs.append(seq)
        series.tokens.append(series.tokens[-1] + tokens)

    def forget_from(self, seq: int) -> None:
        del self.seqs[bisect_left(self.seqs, seq) :]
        for series in self._series.values():
            count = bisect_left(series.seqs, seq)
            del series.seqs[count:], series.tokens[count + 1 :]
            series.forget_prices(count)

    def find(self, request: Request, prices: PriceList) -> CacheMiss | None:
        for cause, series in self._series.items():
            index = bisect_left(series.seqs, request.seq)
            if index < len(series.seqs) and series.seqs[index] == request.seq:
                tokens = series.tokens_at(index)
                return CacheMiss(request.seq, tokens, extra_cost(request, tokens, prices), cause)
        return None

    def totals(self, ledger: Ledger, prices: PriceList, upto: int | None) -> tuple[MissTotal, ...]:
        totals = []
        for cause, series in self._series.items():
            if prices is not self._prices:
                series.forget_prices(0)
            count = len(series.seqs) if upto is None else bisect_right(series.seqs, upto)
            for index in range(len(series.costs) - 1, count):
                request = ledger.request(series.seqs[index])
                cost = extra_cost(request, series.tokens_at(index), prices)
                series.costs.append(series.costs[-1] + (cost or 0))
                series.priced.append(series.priced[-1] + (cost is not None))
            if count:
                cost = series.costs[count] if series.priced[count] else None
                totals.append(MissTotal(cause, count, round(series.tokens[count]), cost))
        self._prices = prices
        return tuple(sorted(totals, key=lambda total: -total.tokens))
