"""Haiku 4.5 costs $1 a million tokens in, 0.10 read, 1.25 written (2 for an hour) and 5 out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import HAIKU, SONNET, body, fed, feed, usage


def test_each_kind_of_token_has_its_price():
    billed = fed(body(usage(1000, 100_000, 8000, 2000), model=HAIKU)).billed

    assert billed.cost == pytest.approx(0.001 + 0.01 + 0.01 + 0.01)
    assert billed.saved == pytest.approx(0.119 - 0.031)
    assert billed.cache_share == pytest.approx(100 / 109)


def test_a_write_for_an_hour_costs_more_and_saves_nothing_yet():
    counts = usage(0, 0, 100_000, 0, cache_creation={"ephemeral_1h_input_tokens": 60_000})
    billed = fed(body(counts, model=HAIKU)).billed

    assert (billed.cost, billed.saved) == pytest.approx((0.12 + 0.05, -0.07))


def test_a_long_prompt_takes_the_higher_tier_request_by_request():
    # Sonnet 4.5: $3 in up to 200,000 tokens, $6 above.
    sizes = (150_000, 150_000, 300_000)
    monitor = fed([body(usage(size, out=0), model=SONNET) for size in sizes])

    assert list(monitor.to_frame().cost) == pytest.approx([0.45, 0.45, 1.8])
    assert (monitor.turn.cost, monitor.billed.cost) == pytest.approx((1.8, 2.7))


def test_an_unknown_price_is_not_zero():
    monitor = fed(body(usage(1000, out=0), model="home-made"))
    assert (monitor.billed.cost, monitor.billed.unpriced) == (None, ("home-made",))
    assert monitor.to_frame().cost.isna().all()

    monitor.feed(body(usage(1000, out=0), model=HAIKU))
    assert (monitor.billed.cost, monitor.billed.unpriced) == (0.001, ("home-made",))
    assert "home-made" in repr(monitor)


def test_the_users_prices_win_and_apply_to_what_was_seen():
    monitor = fed(body(usage(1000, 1000, 0, 100), model=f"{SONNET}-20250929"))
    monitor.prices = {SONNET: {"input": 10, "output": 100}}

    assert monitor.billed.cost == pytest.approx(0.03)


def test_one_requests_excess_of_hour_long_writes_does_not_raise_the_price_of_anothers():
    odd = usage(1000, 0, 0, 0, cache_creation={"ephemeral_1h_input_tokens": 100_000})
    billed = fed(body(odd, model=HAIKU), body(usage(1000, 0, 100_000, 0), model=HAIKU)).billed

    assert billed.cost == pytest.approx(0.002 + 0.125)


COUNTS = st.sampled_from([None, 0, 7, 150_000])
ANSWERS = st.builds(
    body,
    st.builds(usage, COUNTS, COUNTS, COUNTS, COUNTS),
    model=st.sampled_from([HAIKU, SONNET, "home-made"]),
)


@given(st.lists(ANSWERS, min_size=1, max_size=8))
@pytest.mark.slow
def test_a_bill_that_is_summed_at_once_is_the_sum_of_its_requests(answers):
    monitor, stepwise = fed(answers), fed()
    bills = [feed(stepwise, answer).billed for answer in answers]

    assert monitor.billed == bills[-1]
    assert (monitor.billed.cost or 0) == pytest.approx(monitor.to_frame().cost.sum())
