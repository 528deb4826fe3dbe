import pytest
from traffic import HAIKU, SONNET, body, bucket, fed, feed, init, result, usage

import ctxwidget


def window_of(model):
    context = fed(body(usage(10, out=1), model=model)).context
    return context.capacity, context.capacity_source


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        ("claude-haiku-4-5-20251001", 200_000),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("gpt-4o", 128_000),
        ("gpt-5", 272_000),
        ("gpt-5-mini-2025-08-07", 272_000),
        ("openai/gpt-5.2", 272_000),
        ("gpt-5.5", 922_000),
        ("gpt-4.1-mini", 1_047_576),
        ("gemini-2.5-pro", 1_048_576),
        ("deepseek-chat", 131_072),
    ],
)
def test_the_catalogue_gives_the_input_limit(model, tokens):
    assert window_of(model) == (tokens, "catalogue")


def test_an_unknown_model_has_no_window_and_no_percentage():
    context = fed(body(usage(10, out=1), model="home-made")).context

    assert (context.tokens, context.capacity, context.fraction) == (11, None, None)


def test_the_order_of_sources():
    monitor = fed(init(f"{HAIKU}[1m]"))
    assert (monitor.context.capacity, monitor.context.capacity_source) == (1_000_000, "suffix")

    feed(monitor, result(usage(9, out=1), {f"{HAIKU}[1m]": bucket(9, 1, 640_000)}))
    assert (monitor.context.capacity, monitor.context.capacity_source) == (640_000, "reported")

    monitor.capacity = 50_000
    assert (monitor.context.capacity, monitor.context.capacity_source) == (50_000, "user")

    monitor.capacity = None
    assert monitor.context.capacity == 640_000


def test_a_model_change_looks_the_window_up_again():
    monitor = fed(body(usage(10, out=1), model="gpt-4o"), body(usage(10, out=1), model=HAIKU))

    assert list(monitor.to_frame().capacity) == [128_000, 200_000]
    assert feed(monitor, body(usage(10, out=1), model="home-made")).context.capacity is None


def test_the_users_window_is_not_given_to_a_subagent_on_another_model():
    monitor = fed(body(usage(10, out=1), model=SONNET), capacity=8000)
    with monitor.subagent("scout"):
        monitor.feed(body(usage(10, out=1), model="gpt-4o"))

    assert monitor.conversations["scout"].context.capacity == 128_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"capacity": 0}, "capacity must be a whole number"),
        ({"capacity": "200k"}, "capacity must be a whole number"),
        ({"capacity": float("nan")}, "capacity must be a whole number"),
        ({"compacts_at": 0.8}, "compacts_at must be a whole number"),
        ({"thresholds": (70, 85)}, "thresholds must be fractions"),
        ({"prices": {"m": {"input": 1}}}, "need 'input' and 'output'"),
        ({"prices": {"m": 3}}, "need 'input' and 'output'"),
        ({"prices": {"m": {"input": -1, "output": 1}}}, "must be 0 or more"),
        ({"params": {"layers": [1]}}, "'layers' must be text"),
        ({"locale": "tlh"}, "tlh"),
    ],
)
def test_a_bad_setting_names_its_cause(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        ctxwidget.ContextMonitor(**options)


def test_a_bad_setting_leaves_the_old_one():
    monitor = ctxwidget.ContextMonitor(capacity=2e5)
    with pytest.raises(ValueError, match="capacity"):
        monitor.capacity = -1

    assert repr(monitor.capacity) == "200000"
