"""Every seller, model and variant in the catalogue costs what genai-prices calculates."""

import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from ctxwidget.core.prices import PriceList, Purchase
from ctxwidget.core.records import Terms
from ctxwidget.core.usage import Usage

# Late enough for every variant's start date.
YEAR_2030 = 1_893_456_000
TERMS = {"processing": "tier", "service_tier": "tier", "speed": "speed"}


def names_in(clause):
    for value in vars(clause).values():
        for each in value if isinstance(value, list) else [value]:
            yield from [each] if isinstance(each, str) else names_in(each)


def offers(seller):
    for model in seller.models:
        # An id may be only a label, which its own entry does not match.
        names = (model.id, *names_in(model.match))
        if name := next((each for each in names if seller.find_model(each) is model), None):
            yield name, model, {}
            for variant in model.price_variants or ():
                if variant.when.keys() <= TERMS.keys():
                    yield name, model, variant.when


def some_usage(rng, listed):
    """Often with a prompt at a long-context threshold, or one token over it."""
    starts = [tier.start for price in vars(listed).values() for tier in getattr(price, "tiers", ())]
    prompt = rng.choice([rng.randint(900, 900_000), *starts, *(start + 1 for start in starts)])
    read, written, output = (rng.randint(1, 300) for _ in range(3))
    for_an_hour = rng.randint(0, written) if listed.cache_write_1h_mtok else 0
    return Usage(prompt - read - written, read, written, output, output // 2, for_an_hour)


def some_items(rng, listed):
    items = {"web_searches": rng.randint(1, 9)} if listed.web_searches_kcount else {}
    if listed.input_audio_mtok:
        items |= {"input_audio_tokens": rng.randint(2, 99), "cache_audio_read_tokens": 1}
    return items if rng.random() < 0.5 else {}


@pytest.mark.parametrize(
    "seller",
    [
        pytest.param(each, id=each.id, marks=[pytest.mark.slow] if len(each.models) > 200 else [])
        for each in get_snapshot().providers
    ],
)
def test_a_request_costs_what_genai_prices_calculates(seller):
    rng, prices, ours, theirs = random.Random(seller.id), PriceList(), {}, {}
    for name, model, context in offers(seller):
        at = YEAR_2030 + rng.randrange(86_400)
        when = datetime.fromtimestamp(at, UTC)
        listed = model.get_prices(when, context)
        usage, items = some_usage(rng, listed), some_items(rng, listed)
        terms = Terms(seller.id, **{TERMS[term]: value for term, value in context.items()})
        charge = prices.charge(Purchase(name, terms), usage, at, tuple(items.items()))
        key = model.id, *context.values()
        ours[key], theirs[key] = charge and charge.cost / 10**12, None
        if listed.input_mtok is not None or model.id.endswith(":free"):
            counts = genai_prices.Usage(
                input_tokens=usage.prompt,
                cache_read_tokens=usage.cache_read,
                cache_write_tokens=usage.cache_write,
                cache_write_1h_tokens=usage.cache_write_1h,
                output_tokens=usage.output,
                output_reasoning_tokens=usage.reasoning,
                **items,
            )
            calculated = genai_prices.calc_price(
                counts,
                name,
                provider_id=seller.id,
                genai_request_timestamp=when,
                price_context=context,
            )
            theirs[key] = float(calculated.total_price)

    assert theirs
    # Rates are rounded to a picodollar a token.
    assert ours == {key: cost and pytest.approx(cost, rel=1e-5) for key, cost in theirs.items()}
