import ipywidgets
import pytest
import traitlets
from traffic import body, fed, feed, stream, usage

import ctxwidget


@pytest.fixture
def monitor():
    return ctxwidget.ContextMonitor(capacity=1000)


@pytest.fixture
def fired(monitor):
    thresholds = []
    monitor.on_warning(lambda crossing: thresholds.append(crossing.threshold))
    return thresholds


def fill(monitor, *sizes):
    feed(monitor, *(stream(size - 10, 10) for size in sizes))


def test_each_threshold_fires_once(monitor, fired, caplog):
    fill(monitor, 600, 700, 705, 860, 990, 995)

    assert fired == [0.7, 0.85, 0.95]
    assert caplog.messages[0] == "Context passed 70% of the window: 700 of 1,000 tokens"
    assert len(caplog.messages) == 3


def test_a_fall_rearms(monitor, fired):
    fill(monitor, 900, 750, 900, 100, 720)

    assert fired == [0.7, 0.85, 0.85, 0.7]


def test_a_compaction_rearms(monitor, fired):
    fill(monitor, 750)
    monitor.mark_compaction()
    fill(monitor, 720)

    assert fired == [0.7, 0.7]


def test_a_subagent_fires_nothing(monitor, fired):
    fill(monitor, 100)
    with monitor.subagent():
        fill(monitor, 990)

    assert fired == []


def test_a_smaller_window_can_cross_a_threshold(monitor, fired):
    fill(monitor, 400)
    monitor.thresholds = [0.5]
    monitor.capacity = 500

    assert fired == [0.5]


def test_a_callback_that_raises_does_not_reach_the_loop(monitor, caplog):
    monitor.on_warning(lambda crossing: 1 / 0)
    fill(monitor, 750)

    assert (monitor.context.tokens, monitor.faults) == (750, 1)
    assert "ZeroDivisionError" in caplog.text


def test_hiding_silences_the_log_and_not_the_callbacks(monitor, fired, caplog, monkeypatch):
    monkeypatch.setenv("CTXWIDGET_HIDE", "1")
    fill(monitor, 750)

    assert (fired, caplog.messages) == ([0.7], [])


def test_figures_can_be_observed(monitor):
    changes = []
    monitor.observe(lambda change: changes.append((change.old, change.new)), "tokens")
    feed(monitor, stream(100, 20))

    assert changes == [(None, 101), (101, 120)]


def test_an_observer_that_comes_late_is_told_the_true_old_value():
    monitor, bills = fed(body(usage(100, out=20))), []
    monitor.observe(lambda change: bills.append((change.old.total, change.new.total)), "billed")
    monitor.feed(body(usage(200, out=30)))

    assert bills == [(120, 350)]


def test_figures_and_settings_link_to_widgets(monitor):
    bar, window = ipywidgets.FloatProgress(max=1), ipywidgets.IntText()
    traitlets.dlink((monitor, "fraction"), (bar, "value"), lambda fraction: fraction or 0)
    traitlets.link((monitor, "capacity"), (window, "value"))
    fill(monitor, 250)
    assert (bar.value, window.value) == (0.25, 1000)

    window.value = 500
    assert (bar.value, monitor.faults) == (0.5, 0)


def test_a_figure_cannot_be_set(monitor):
    with pytest.raises(traitlets.TraitError, match="tokens is measured"):
        monitor.tokens = 5
