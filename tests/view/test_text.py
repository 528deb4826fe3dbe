import subprocess
import sys

import pytest
from traffic import HAIKU, assistant, body, fed, init, start, stream, usage

from ctxwidget.view.cell_scope import CellScope
from ctxwidget.view.text import describe
from ctxwidget.view.words import money, percent, short

PRICES = {"house": {"input": 2, "cache_read": 1, "output": 10}}


def test_nothing_seen_is_unknown_and_not_zero():
    assert repr(fed()) == "Context: unknown"


def test_the_gauge_and_the_bills_are_apart():
    monitor = fed(
        stream(40_000, 1_000, stop="tool_use", model="house"),
        stream(20_000, 2_000, read=40_000, model="house"),
        capacity=100_000,
        prices=PRICES,
    )
    # 60,000 fresh at $2, 40,000 cached at $1 and 3,000 out at $10 a million.
    assert repr(monitor) == (
        "Context: 62,000 / 100,000 [############........] 62% (measured, house)\n"
        "This turn: 103,000 tokens in 2 requests\n"
        "Total processed: 103,000 tokens in 2 requests, $0.19, 40% from cache"
    )


def test_chinese():
    monitor = fed(stream(900, 100, model="house"), capacity=2_000, prices=PRICES, locale="zh-CN")
    assert (
        repr(monitor).splitlines()[0].startswith("上下文: 1,000 / 2,000 [##########..........] 50%")
    )


def test_after_a_compaction_the_last_reading_is_not_passed_off_as_current():
    monitor = fed(stream(900, 100, model="house"), capacity=2_000)
    monitor.mark_compaction()
    lines = repr(monitor).splitlines()
    assert lines[0] == "Context: unknown / 2,000 (last known 1,000, house)"
    assert lines[-1] == "1 compaction"


def test_a_sum_reads_at_most_and_is_not_clamped():
    counts = usage(2_900, out=100, server_tool_use={"web_search_requests": 2})
    assert repr(fed(body(counts, model="house"), capacity=2_000)).startswith(
        "Context: at most 3,000 / 2,000 [####################] 150% (upper bound, house)"
    )


def test_a_guessed_window_is_marked():
    assert repr(fed(init(), assistant(usage(1_999, out=1), stop="end_turn"))).startswith(
        "Context: 2,000 / ~200,000 [....................] 1% "
        "(measured, claude-sonnet-4-5, the window is a guess)"
    )


def test_a_total_that_lacks_a_price_says_so():
    monitor = fed(stream(500_000, 0, model="house"), stream(10, 5, model="other"), prices=PRICES)
    assert repr(monitor).endswith("2 requests, at least $1.00, no price for other")


def test_a_cell_has_its_own_bill():
    monitor = fed(stream(900, 100, model=HAIKU))
    since = monitor._meter.ledger.next_seq
    monitor.feed(start(usage(1_200, out=1), model=HAIKU))
    assert "This cell: 1,201 tokens in 1 request, $0.0012\n" in describe(
        monitor._meter, cell=CellScope(monitor._meter, since)
    )


def test_advice_names_the_remedy():
    chunk = {"id": "c", "object": "chat.completion.chunk", "model": "house"}
    monitor = fed()
    list(monitor.track([chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]))
    assert 'Pass stream_options={"include_usage": True}' in repr(monitor)
    assert "Total processed: 1 request, with no usage reported\n" in repr(monitor)


def test_an_unknown_locale_is_refused():
    with pytest.raises(ValueError, match="one of 'en', 'zh-CN', not 'fr'"):
        fed().widget(locale="fr")


@pytest.mark.parametrize(
    ("format", "value", "text"),
    [
        (percent, 0, "0%"),
        (percent, 0.0004, "<1%"),
        (percent, 0.125, "13%"),
        (percent, 0.997, ">99%"),
        (percent, 1.0, "100%"),
        (money, 0.00001, "<$0.0001"),
        (money, 0.01234, "$0.0123"),
        (money, -1234.5, "-$1,234.50"),
        (short, 999, "999"),
        (short, 148_210, "148k"),
        (short, 999_999, "1M"),
        (short, 1_243_000, "1.24M"),
    ],
)
def test_number_formats(format, value, text):
    assert format(value) == text


@pytest.mark.slow
def test_a_script_gets_text_without_loading_the_widget():
    program = (
        "import sys, ctxwidget; ctxwidget.ContextMonitor()._ipython_display_();"
        "print({'anywidget', 'ipywidgets', 'IPython', 'pandas'} & {*sys.modules})"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8")
    assert printed == "Context: unknown\nset()\n"


def test_a_warning_is_in_the_monitors_language(caplog):
    fed(stream(700, 50), capacity=1_000, locale="zh-CN")
    assert caplog.messages == ["上下文已超过窗口的 70%\uff1a701 / 1,000 token"]
