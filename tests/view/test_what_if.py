"""What the panel "What if" is sent. Each figure must be what its line of code gives."""

from pathlib import Path

import pytest
from browser import scenarios
from prompts import Talk

import ctxwidget
from ctxwidget import policies
from ctxwidget.replay.walk import Walk
from ctxwidget.view import what_if as panel
from ctxwidget.view.words import Words

FIXTURES = Path(__file__).parents[2] / "fixtures/recorded"
RUNS = {
    "stamped": lambda: scenarios.stamped(14),
    "compacted": scenarios.short_run,
    "subagents": lambda: scenarios.fan_out(3),
    "gaps": scenarios.with_gaps,
    "replay": lambda: scenarios.stamped(9).replay(policies.StablePrefix()),
    "transcript": lambda: ctxwidget.load(FIXTURES / "claude-transcript/multi-step.jsonl"),
    "stream": lambda: ctxwidget.load(FIXTURES / "claude-stream/multi-step.jsonl"),
}


def answer(monitor, **options):
    return panel.what_if(monitor._meter, Words("en"), **options)


def options(monitor, **more):
    return {each.kind: each for each in answer(monitor, **more).options}


@pytest.mark.parametrize("name", RUNS)
def test_each_line_gives_the_figures_beside_it(name):
    monitor = RUNS[name]()
    stops = [stop for each in answer(monitor, effort=0).options for stop in each.stops]

    assert stops
    for stop in stops:
        pasted = eval(stop.code, {"monitor": monitor, "policies": policies})
        simulation, row = pasted.simulation, ctxwidget.Runs([pasted]).summary().iloc[0]
        assert (stop.figures.peak, stop.figures.billed) == (row.peak_context, pasted.billed.total)
        assert stop.figures.cost == pytest.approx(pasted.billed.cost, abs=1e-9)
        if monitor.is_simulated:
            assert stop.saving == pytest.approx(monitor.billed.cost - pasted.billed.cost)
        else:
            assert (stop.saving, stop.margin) == (simulation.saving, simulation.margin)
        assert stop.outgrown_at == simulation.outgrown_at
        assert max(filter(None, stop.curve)) == stop.figures.peak
        if stop.costs:
            assert stop.costs[-1] == pytest.approx(pasted.billed.cost, abs=1e-6)


def test_it_opens_on_the_suggestions_in_their_order():
    monitor = scenarios.stamped(14)
    suggested = [each for each in answer(monitor).options if each.group != "policy"]
    table = monitor.suggestions()

    assert [each.stops[each.start].code for each in suggested] == list(table["replay"])
    assert [each.stops[each.start].sentence for each in suggested] == list(table["change"])
    assert [each.group == "lossless" for each in suggested] == list(table["is_lossless"])


def test_a_summarising_request_does_not_shift_the_curve():
    # The prompts are 6,920, 24,500, 27,580 and 45,160 tokens, and each answer is 180.
    run = answer(scenarios.working(4).monitor)
    compact = next(each for each in run.options if each.kind == "compact")
    stop = next(each for each in compact.stops if each.setting == 30_000)

    assert (run.numbers, run.curve) == ([1, 2, 3, 4], [7_100, 24_680, 27_760, 45_340])
    assert stop.curve[:3] == run.curve[:3]
    assert stop.curve[3] == pytest.approx(7_100 + 2_000, abs=20)


def test_a_change_of_rates_alone_has_a_curve_of_cost():
    found = options(scenarios.working(2).monitor)
    off = found["lifetime"].stops[0]

    # At $3 a million tokens in and $15 out.
    assert (off.setting, off.costs) == ("off", [0.02346, 0.09966])
    assert found["oversized"].stops[0].costs is None


def test_it_can_stop_at_an_earlier_request():
    assert answer(scenarios.working(6).monitor, upto=3) == answer(scenarios.working(3).monitor)


def test_a_long_run_has_few_points_and_keeps_its_peak():
    monitor = scenarios.long_run(170)
    run = answer(monitor, effort=0)

    assert (run.is_grouped, len(run.curve), run.numbers[:3]) == (True, 85, [1, 3, 5])
    assert max(run.curve) == monitor.to_frame()["context"].max()


def test_it_says_what_it_cannot_answer():
    empty, unseen = answer(scenarios.empty()), answer(Talk().send(None, 500, model="house"))

    assert (empty.options, unseen.options, unseen.figures.cost) == ([], [], None)
    assert "nothing to replay" in empty.doubts[0]
    assert "watch()" in unseen.doubts[0]
    assert "prices=" in unseen.doubts[1]
    assert answer(scenarios.working(3).monitor).doubts == []


def test_with_no_price_it_gives_tokens_and_no_money():
    agent = scenarios.Agent(ctxwidget.ContextMonitor(), model="house")
    agent.prompt()
    for _ in range(3):
        agent.call("grep", 9_000)
    stop = options(agent.monitor)["oversized"].stops[0]

    assert (stop.figures.cost, stop.saving, stop.margin, stop.costs) == (None,) * 4
    assert stop.changes.billed < 0


def test_nothing_is_replayed_until_the_page_asks(monkeypatch):
    walks = []
    monkeypatch.setattr(panel, "Walk", lambda *a, **k: walks.append(a) or Walk(*a, **k))
    agent = scenarios.working(2)
    widget = agent.monitor.widget()
    agent.call("grep", 900)

    assert "what_if" not in widget.frame
    assert not walks
    assert widget._answer({"type": "what_if", "locale": "en"}).as_of == 3
    assert walks
