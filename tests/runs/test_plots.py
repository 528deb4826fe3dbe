"""The figures for print."""

import io
import sys

import matplotlib
import pytest
from matplotlib import pyplot
from runs.sweeps import response, run, scored

from ctxwidget import ContextMonitor, Runs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _no_window():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def lines(figure):
    return {line.get_label(): line for line in figure.axes[0].lines}


def points(figure, name):
    return lines(figure)[name].get_xydata().round(6).tolist()


def notes(figure):
    return " ".join(figure.axes[0].texts[0].get_text().split())


def sweep(**groups):
    """Each group is its passes out of four, and its tokens."""
    return Runs(
        scored(name, task, task < passes, tokens, judge=90_000)
        for name, (passes, tokens) in groups.items()
        for task in range(4)
    )


def test_score_against_cost_has_the_tables_intervals_and_a_frontier():
    runs = sweep(cheap=(1, 1000), beaten=(1, 2000), best=(3, 3000), doubtful=(4, 500))
    runs[-1].feed(response(1) | {"usage": None})
    figure = Runs([runs, runs.replay(cache="off")]).plot("strategy")
    assert points(figure, "frontier") == [[0.001, 0.25], [0.003, 0.75]]
    bar = runs.table("strategy").loc[0, ["score_low", "score_high"]].tolist()
    assert bar in [list(line.get_ydata()) for line in figure.axes[0].lines]
    assert lines(figure)["doubtful"].get_markerfacecolor() == "white"
    assert "doubtful: A gap in 1 of 4 runs" in notes(figure)
    assert "16 replays are left out" in notes(figure)


def test_score_against_peak_context_shows_the_fall():
    runs = Runs(scored("a", task, task <= 10, task * 1000) for task in range(1, 17))
    assert points(runs.plot("strategy", x="peak_context"), "a") == [[4500, 1], [12_500, 0.25]]


def test_names_stay_text():
    names = [r"$\nonsense$", "_hidden", "$5 or $6", "摘要"]
    monitor = run(100, name=names[0])
    figure = sweep(**dict.fromkeys(names, (2, 1000))).plot("strategy")
    assert [each.get_text() for each in figure.axes[0].get_legend().get_texts()][:4] == names
    for each in (figure, monitor.plot()):
        each.savefig(io.BytesIO(), format="pdf")


def test_it_draws_on_the_axes_given_and_changes_no_setting():
    settings = dict(matplotlib.rcParams)
    figure, (left, right) = pyplot.subplots(1, 2)
    assert sweep(a=(1, 1000)).plot(ax=left) is figure
    assert run(100).plot(ax=right) is figure
    assert (pyplot.get_fignums(), dict(matplotlib.rcParams)) == ([figure.number], settings)
    assert left.lines
    assert right.lines


def test_a_monitors_figure_has_its_context_compactions_and_doubts():
    monitor = run(90, 790, capacity=1000)
    monitor.mark_compaction()
    monitor.feed(response(190))
    with monitor.conversation("judge", overhead=True):
        monitor.feed(response(5000))
    figure = monitor.plot()
    assert set(lines(figure)) == {"main", "window 1k", "compaction"}
    assert points(figure, "main") == [[1, 100], [2, 800], [3, 200]]
    assert points(figure, "compaction")[0][0] == 2.5
    assert monitor.replay(cache="off").plot().axes[0].get_ylabel() == "Simulated context (tokens)"
    monitor.feed(response(1) | {"usage": None})
    assert monitor.notices[0].message[:30] in notes(monitor.plot())


def test_nothing_to_draw_is_an_error(monkeypatch):
    unpriced = ContextMonitor(params={"score": 1})
    unpriced.feed(response(5, model="mystery"))
    for draw, message in [
        (ContextMonitor().plot, "nothing to plot"),
        (Runs([run(1)]).plot, "no measured run has a score"),
        (Runs([unpriced]).plot, "x='billed'"),
        (lambda: Runs().plot(x="time"), "x must be one of"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"ctxwidget\[plot\]"):
        run(1).plot()
