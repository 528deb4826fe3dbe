"""What the catalogue charges for a model, by genai-prices' own calculation.

That takes some 300 µs a call, and a log can hold a million requests. Between two long-context
thresholds a price is linear in the counts, so it is asked once what one more token of each kind
costs. Only a request with a modality or a fee that has its own rate is put to it whole.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from . import catalogue
from .records import Terms
from .usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

PICODOLLARS = 10**12
# Prices change by date and, for some makers, by the half hour of the day.
PERIOD_SECONDS = 1800
Items = tuple[tuple[str, int], ...]


class Rates(NamedTuple):
    """Picodollars a token, for prompts of more than `above` tokens.

    Attributes:
        reasoning: What a token of reasoning costs beyond other output.
        request: The fee for each request, which `cost` leaves out.
    """

    above: int
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int | None
    output: int
    reasoning: int = 0
    request: int = 0

    def covers(self, usage: Usage) -> bool:
        return self.cache_write_1h is not None or not (usage.cache_write_1h and usage.cache_write)

    def cost(self, usage: Usage) -> int:
        written = usage.cache_write or 0
        for_an_hour = min(written, usage.cache_write_1h or 0)
        return (
            (usage.input or 0) * self.input
            + (usage.cache_read or 0) * self.cache_read
            + (written - for_an_hour) * self.cache_write
            + for_an_hour * (self.cache_write_1h or 0)
            + self._cost_of_output(usage)
        )

    def cost_uncached(self, usage: Usage) -> int:
        return (usage.prompt or 0) * self.input + self._cost_of_output(usage)

    def _cost_of_output(self, usage: Usage) -> int:
        return (usage.output or 0) * self.output + (usage.reasoning or 0) * self.reasoning


@dataclass(frozen=True)
class Tariff:
    """One seller's prices for a model, on some terms and at some time."""

    prices: "ModelPrice" = field(compare=False)
    # The catalogue's prices cannot be hashed.
    key: str

    def fee(self, name: str, count: int) -> int | None:
        """What `count` uses of a tool cost, if that is listed."""
        if not self._lists(name):
            return None
        return self._calculate({name: count}) - self._calculate({})

    def cost(self, usage: Usage, items: Items, rates: Rates) -> int | None:
        """What one pass costs with its itemised counts, if there is a rate for them all."""
        listed = {name for name, _ in items if self._lists(name)}
        if any(name not in listed and not _is_modality(name) for name, _ in items):
            return None
        return _cost_in_full(self, usage, items) if listed else rates.cost(usage) + rates.request

    def _lists(self, name: str) -> bool:
        from genai_prices.data_units import unit_data

        unit = unit_data.get(name)
        return unit is not None and getattr(self.prices, unit.get("price_key", name)) is not None

    def _calculate(self, counts: Mapping[str, int]) -> int:
        return round(self.prices.calc_price(counts)["total_price"] * PICODOLLARS)


@lru_cache(maxsize=4096)
def tariff_of(model: str, terms: Terms, period: int) -> Tariff | None:
    """`None` if the seller does not list the model, or not on these terms."""
    listing = catalogue.listing_of(model, terms.seller)
    if listing is None:
        return None
    at, context = datetime.fromtimestamp(period * PERIOD_SECONDS, UTC), _context(terms)
    if context and not context.keys() <= _terms_listed(listing, context, at):
        return None
    prices = listing.model.get_prices(at, context)
    # An entry with no rates may be one that was withdrawn, or is paid for by subscription.
    if prices.input_mtok is None and not listing.model.id.endswith(":free"):
        return None
    return Tariff(prices, repr(prices))


@lru_cache(maxsize=1024)
def tiers_of(tariff: Tariff) -> tuple[Rates, ...]:
    """Its rates, from the longest prompts down."""
    prices = vars(tariff.prices).values()
    starts = {tier.start for price in prices for tier in getattr(price, "tiers", ())}
    return tuple(_rates_above(start, tariff) for start in sorted({-1, *starts}, reverse=True))


def _context(terms: Terms) -> dict[str, str]:
    tier = "processing" if terms.tier == "batch" else "service_tier"
    stated = {tier: terms.tier, "speed": terms.speed, "inference_geo": terms.region}
    return {name: value for name, value in stated.items() if value}


def _terms_listed(listing: catalogue.Listing, context: dict[str, str], at: datetime) -> set[str]:
    """genai-prices gives the standard price for terms that it has no rates for."""
    # An entry that a reseller takes from the maker has the maker's variants.
    if not any(listing.model is each for each in listing.seller.models):
        return set()
    return {
        name
        for variant in listing.model.price_variants or ()
        if variant.when.items() <= context.items()
        and (variant.constraint is None or variant.constraint.active(at))
        for name in variant.when
    }


def _rates_above(start: int, tariff: Tariff) -> Rates:
    shortest = start + 1
    base = tariff._calculate({"input_tokens": shortest})

    def one_more(**counts: int) -> int:
        return tariff._calculate(_counts(Usage(**{"input": shortest, **counts}))) - base

    for_input, for_output = one_more(input=shortest + 1), one_more(output=1)
    has_hour = tariff._lists("cache_write_1h_tokens")
    return Rates(
        start,
        for_input,
        one_more(cache_read=1),
        one_more(cache_write=1),
        one_more(cache_write=1, cache_write_1h=1) if has_hour else None,
        for_output,
        one_more(output=1, reasoning=1) - for_output,
        base - shortest * for_input,
    )


# A request is priced again when its revision is taken out of a running bill.
@lru_cache(maxsize=1024)
def _cost_in_full(tariff: Tariff, usage: Usage, items: Items) -> int | None:
    from genai_prices.data_units import unit_data

    known = {name: count for name, count in items if name in unit_data}
    try:
        return tariff._calculate(_counts(usage) | known)
    except ValueError:
        # The parts exceed the whole, or nothing says how much of the audio came from the cache.
        return None


def _counts(usage: Usage) -> dict[str, int]:
    written, output = usage.cache_write or 0, usage.output or 0
    return {
        "input_tokens": usage.prompt or 0,
        "cache_read_tokens": usage.cache_read or 0,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": min(written, usage.cache_write_1h or 0),
        "output_tokens": output,
        "output_reasoning_tokens": min(output, usage.reasoning or 0),
    }


def _is_modality(name: str) -> bool:
    """A modality with no rate of its own costs what text does."""
    from genai_prices.data_units import unit_data

    return name in unit_data and "modality" in unit_data[name]["dimensions"]
