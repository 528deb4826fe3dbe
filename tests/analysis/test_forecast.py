import random
from itertools import accumulate

import pytest
from prompts import Talk, rows

from ctxwidget.analysis.forecast import requests_left
from ctxwidget.core import events


def grown(prompts, talk=None, **options):
    talk = talk or Talk(**{"capacity": 100_000} | options)
    for prompt in prompts:
        talk.send(None, prompt)
    return talk


def test_steady_growth_gives_a_narrow_range_around_the_truth():
    forecast = grown(range(1000, 21_000, 1000)).monitor.forecast()
    assert forecast.low <= 80 <= forecast.high <= forecast.low + 40
    assert rows(forecast.to_frame(), "until", "limit", "growth") == [("window", 100_000, 1000)]


def test_a_stated_threshold_comes_before_the_window():
    forecast = grown(range(1000, 21_000, 1000), compacts_at=20_500).monitor.forecast()
    assert (forecast.low, forecast.high, forecast.until) == (1, 1, "compaction")


def test_a_limit_that_was_reached_leaves_none():
    forecast = grown(range(1000, 21_000, 1000), compacts_at=20_000).monitor.forecast()
    assert (forecast.low, forecast.high) == (0, 0)


@pytest.mark.parametrize(
    "prompts",
    [
        [],
        [1000, 2000, 3000, 4000],
        [5000] * 20,
        range(20_000, 1000, -1000),
        [5000, 9000, 4000, 8000, 5500, 7000],
        [*range(1000, 30_000, 1000), *[30_000, 30_400, 29_900] * 4],
    ],
    ids=["empty", "short", "flat", "shrinking", "unrelated", "levelled off"],
)
def test_nothing_is_said_without_history_and_growth(prompts):
    assert grown(prompts).monitor.forecast() is None


def test_nothing_is_said_without_a_limit_or_an_exact_reading():
    assert grown(range(1000, 9000, 1000), capacity=None).monitor.forecast() is None
    assert grown(range(1000, 9000, 1000)).send(None, 30_000, is_sum=True).forecast() is None


def test_the_pace_outlives_a_compaction_and_not_a_clearing():
    talk = grown(range(10_000, 90_000, 2000))
    talk.compact()
    assert talk.monitor.forecast() is None
    forecast = grown([6000, 8000, 10_000], talk).monitor.forecast()
    assert forecast.growth == 2000
    assert forecast.low <= 45 <= forecast.high
    talk.tell(events.ConversationCleared())
    assert grown([6000, 8000, 10_000], talk).monitor.forecast() is None


def test_a_change_of_pace_is_covered():
    low, high = requests_left([500] * 40 + [4000] * 8, 80_000)
    assert low <= 20 < high


@pytest.mark.parametrize("spread", [0.3, 1.0])
def test_the_range_holds_as_often_as_it_claims(spread):
    rng, held = random.Random(1), []
    for _ in range(400):
        steps = [round(1000 * rng.lognormvariate(0, spread)) for _ in range(300)]
        seen = rng.randint(4, 40)
        low, high = requests_left(steps[:seen], 50_000)
        left = 1 + sum(total < 50_000 for total in accumulate(steps[seen:]))
        held.append(low <= left <= high)
    assert sum(held) >= 0.75 * 400
