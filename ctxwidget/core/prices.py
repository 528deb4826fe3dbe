"""Whose prices apply. Amounts are whole picodollars, so that sums are exact in any order."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from . import catalogue
from .records import NO_TERMS, Request, Terms
from .tariffs import PERIOD_SECONDS, PICODOLLARS, Items, Rates, Tariff, tariff_of, tiers_of
from .usage import Usage

PriceOverrides = Mapping[str, Mapping[str, float]]

_TOKENS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_FEES = ("web_searches", "storage_searches", "map_searches", "image_generations")
# Marks a charge beside the model's that the traffic does not price, as for a container's time.
_SIDE_CHARGES = "side_charges"


class Purchase(NamedTuple):
    """All that a price depends on, apart from the counts and the time.

    Attributes:
        asked_model: The name that was sent, where the response may give a shorter one.
    """

    model: str | None
    terms: Terms = NO_TERMS
    asked_model: str | None = None
    is_local: bool = False

    @classmethod
    def of(cls, request: Request, model: str | None = None) -> "Purchase":
        """`model` is that of one of its passes."""
        is_local = request.venue == "local"
        return cls(model or request.model, request.terms, request.window_model, is_local)


class Charge(NamedTuple):
    """`is_whole` is false where the tokens have a price, and a fee or a side charge has none."""

    cost: int
    saved: int
    is_whole: bool = True


class _OwnPrices(NamedTuple):
    rates: Rates
    fees: Mapping[str, int]


class PriceList:
    """The user's prices in front of the catalogue's.

    They are in US dollars a million tokens, and a thousand uses of a tool.
    """

    def __init__(self, overrides: PriceOverrides | None = None) -> None:
        if not isinstance(overrides or {}, Mapping):
            raise TypeError(f"prices must map model names to their prices, not {overrides!r}")
        own = (overrides or {}).items()
        self._users = {model: _read(_checked(model, prices)) for model, prices in own}
        self.overrides = {model: dict(prices) for model, prices in own}
        # Fixed, so that a record with no time is priced the same each time it is read.
        self._now = time.time()

    def rates(self, purchase: Purchase, prompt: int, at: float | None) -> Rates | None:
        """The rates for one pass with `prompt` tokens, or `None` if they are not known."""
        return rates_for(prompt, self.tiers(purchase, at))

    def tiers(self, purchase: Purchase, at: float | None) -> tuple[Rates, ...]:
        """The rates at one time, from the longest prompts down."""
        if own := self._own(purchase):
            return (own.rates,)
        tariff = self._tariff(purchase, at)
        return tiers_of(tariff) if tariff else ()

    def charge(
        self,
        purchase: Purchase,
        usage: Usage,
        at: float | None,
        items: Items = (),
        *,
        is_total: bool = False,
    ) -> Charge | None:
        """What one pass costs. A total hides the size of each prompt, and takes the lowest tier."""
        if items and _SIDE_CHARGES in dict(items):
            others = tuple([each for each in items if each[0] != _SIDE_CHARGES])
            part = self.charge(purchase, usage, at, others, is_total=is_total)
            return part and part._replace(is_whole=False)
        rates = self.rates(purchase, 0 if is_total else usage.prompt or 0, at)
        if rates is None or not rates.covers(usage):
            return None
        for_tokens = rates.cost(usage)
        saved = rates.cost_uncached(usage) - for_tokens
        if not items:
            return Charge(for_tokens + rates.request, saved)
        own, tariff = self._own(purchase), self._tariff(purchase, at)
        if tariff and not own and not is_total:
            cost = tariff.cost(usage, items, rates)
            return None if cost is None else Charge(cost, saved)
        fees = [_fee(name, count, own, tariff) for name, count in items if name in _FEES]
        return Charge(for_tokens + sum(filter(None, fees)), saved, None not in fees)

    def _own(self, purchase: Purchase) -> _OwnPrices | None:
        """The user's prices, or else those that a third party's format lists."""
        model = purchase.model
        if self._users and model is not None:
            entry = catalogue.any_entry(model)
            for name in (model, catalogue.WINDOW_SUFFIX.sub("", model), entry and entry.id):
                if name in self._users:
                    return self._users[name]
        return _read(dict(purchase.terms.prices)) if purchase.terms.prices else None

    def _tariff(self, purchase: Purchase, at: float | None) -> Tariff | None:
        model, terms, asked, is_local = purchase
        if model is None or is_local:
            return None
        if asked and terms.seller and _is_fuller_name(asked, model, terms.seller):
            model = asked
        return tariff_of(model, terms, int((self._now if at is None else at) // PERIOD_SECONDS))


def rates_for(prompt: int, tiers: tuple[Rates, ...]) -> Rates | None:
    for tier in tiers:
        if prompt > tier.above:
            return tier
    return None


def _is_fuller_name(asked: str, answered: str, seller: str) -> bool:
    """Bedrock answers without the "global." or "us." that sets a price, as others omit ":free"."""
    return (
        answered in asked
        and not asked.startswith(f"{answered}-")
        and catalogue.listing_of(asked, seller) is not None
    )


def _fee(name: str, count: int, own: _OwnPrices | None, tariff: Tariff | None) -> int | None:
    if own and name in own.fees:
        return count * own.fees[name]
    return tariff.fee(name, count) if tariff else None


def _checked(model: str, prices: Mapping[str, float]) -> Mapping[str, float]:
    needed, known = {"input", "output"}, (*_TOKENS, *_FEES)
    if not isinstance(prices, Mapping) or not needed <= prices.keys() <= set(known):
        others = ", ".join(repr(name) for name in known if name not in needed)
        raise ValueError(
            f"the prices of {model!r} need 'input' and 'output', and may have {others}; "
            f"got {prices!r}"
        )
    for name, price in prices.items():
        if not isinstance(price, int | float) or not 0 <= price <= 10**9:
            unit = "a thousand uses" if name in _FEES else "a million tokens"
            raise ValueError(
                f"the {name} price of {model!r} must be 0 or more dollars {unit}, "
                f"up to a billion, not {price!r}"
            )
    return prices


def _read(prices: Mapping[str, float]) -> _OwnPrices:
    """A cache with no price of its own costs what input does."""
    written = prices.get("cache_write", prices["input"])
    defaults = {"cache_read": prices["input"], "cache_write": written, "cache_write_1h": written}
    complete = {"output": 0.0, **defaults, **prices}
    return _OwnPrices(
        Rates(-1, *(round(complete[name] * 10**6) for name in _TOKENS)),
        {name: round(prices[name] * PICODOLLARS / 1000) for name in _FEES if name in prices},
    )
