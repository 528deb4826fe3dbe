"""What usage costs. Amounts are whole picodollars, so that sums are exact in any order."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from . import catalogue
from .records import NO_TERMS, Terms
from .usage import Usage

PICODOLLARS = 10**12
PriceOverrides = Mapping[str, Mapping[str, float]]

_FIELDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
# Prices change by date and, for some makers, by the half hour of the day.
PERIOD_SECONDS = 1800


class Rates(NamedTuple):
    """Picodollars a token, for prompts of more than `above` tokens."""

    above: int
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int

    def cost(self, usage: Usage) -> int:
        written = usage.cache_write or 0
        for_an_hour = min(written, usage.cache_write_1h or 0)
        return (
            (usage.input or 0) * self.input
            + (usage.cache_read or 0) * self.cache_read
            + (written - for_an_hour) * self.cache_write
            + for_an_hour * self.cache_write_1h
            + (usage.output or 0) * self.output
        )

    def cost_uncached(self, usage: Usage) -> int:
        return (usage.prompt or 0) * self.input + (usage.output or 0) * self.output


class PriceList:
    """The user's prices, in US dollars a million tokens, in front of the catalogue's."""

    def __init__(self, overrides: PriceOverrides | None = None) -> None:
        if not isinstance(overrides or {}, Mapping):
            raise TypeError(f"prices must map model names to their prices, not {overrides!r}")
        own = (overrides or {}).items()
        self._rates = {model: _own_rates(model, prices) for model, prices in own}
        self.overrides = {model: dict(prices) for model, prices in own}
        # Fixed, so that a record with no time is priced the same each time it is read.
        self._now = time.time()

    def rates(
        self,
        model: str | None,
        prompt: int,
        at: float | None,
        terms: Terms = NO_TERMS,
        *,
        is_local: bool = False,
    ) -> Rates | None:
        """The rates for one pass with `prompt` tokens, or `None` if they are not known."""
        return rates_for(prompt, self.tiers(model, at, terms, is_local=is_local))

    def tiers(
        self, model: str | None, at: float | None, terms: Terms, *, is_local: bool
    ) -> tuple[Rates, ...]:
        """A model's rates at one time, from the longest prompts down."""
        if model is None:
            return ()
        if self._rates and (own := self._own(model)):
            return (own,)
        if terms.prices:
            return (_rates(-1, dict(terms.prices)),)
        if is_local:
            return ()
        return _listed_tiers(
            model, terms.seller, int((self._now if at is None else at) // PERIOD_SECONDS)
        )

    def _own(self, model: str) -> Rates | None:
        entry = catalogue.entry_for(model)
        names = (model, catalogue.WINDOW_SUFFIX.sub("", model), entry.id if entry else model)
        return next((self._rates[name] for name in names if name in self._rates), None)


def rates_for(prompt: int, tiers: tuple[Rates, ...]) -> Rates | None:
    for tier in tiers:
        if prompt > tier.above:
            return tier
    return None


def _own_rates(model: str, prices: Mapping[str, float]) -> Rates:
    if not isinstance(prices, Mapping) or not {"input", "output"} <= prices.keys() <= set(_FIELDS):
        raise ValueError(
            f"the prices of {model!r} need 'input' and 'output', and may have 'cache_read', "
            f"'cache_write' and 'cache_write_1h'; got {prices!r}"
        )
    for name, price in prices.items():
        if not isinstance(price, int | float) or not 0 <= price <= 10**9:
            raise ValueError(
                f"the {name} price of {model!r} must be 0 or more dollars a million tokens, "
                f"up to a billion, not {price!r}"
            )
    return _rates(-1, prices)


def _rates(above: int, prices: Mapping[str, float]) -> Rates:
    """A cache with no price of its own costs what input does."""
    written = prices.get("cache_write", prices["input"])
    defaults = {"cache_read": prices["input"], "cache_write": written, "cache_write_1h": written}
    complete = {"output": 0.0, **defaults, **prices}
    return Rates(above, *(round(complete[name] * 10**6) for name in _FIELDS))


@lru_cache(maxsize=4096)
def _listed_tiers(model: str, seller: str | None, period: int) -> tuple[Rates, ...]:
    """The catalogue's rates, from the longest prompts down."""
    entry = catalogue.entry_for(model, seller)
    if entry is None:
        return ()
    listed = entry.get_prices(datetime.fromtimestamp(period * PERIOD_SECONDS, UTC))
    steps: dict[str, dict[int, float]] = {}
    for name in _FIELDS:
        if (price := getattr(listed, f"{name}_mtok", None)) is not None:
            tiers = {tier.start: float(tier.price) for tier in getattr(price, "tiers", ())}
            steps[name] = {-1: float(getattr(price, "base", price)), **tiers}
    if "input" not in steps:
        return ()
    starts = sorted({start for prices in steps.values() for start in prices}, reverse=True)
    return tuple(_rates(start, _prices_above(start, steps)) for start in starts)


def _prices_above(start: int, steps: Mapping[str, Mapping[int, float]]) -> dict[str, float]:
    return {
        name: prices[max(step for step in prices if step <= start)]
        for name, prices in steps.items()
    }
