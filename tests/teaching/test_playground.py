import comm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from page import saved_html

from ctxwidget.teaching import Agent, Playground
from ctxwidget.view.words import Words


def playing(preset, **values):
    playground = Playground(preset)
    for name, value in values.items():
        playground.controls[name].value = value
    return playground


def curves(playground):
    return {curve["name"]: curve for curve in playground.children[1].frame["curves"]}


def test_context_grows_in_a_line_and_the_bill_in_a_curve():
    shown = curves(playing("growth", steps=4, result=900))
    assert shown["context"]["values"] == [2_100, 3_100, 4_100, 5_100, 6_100]
    assert shown["billed"]["values"] == [2_100, 5_200, 9_300, 14_400, 20_500]
    assert shown["billed"]["baseline"] == [2_100, 5_200, 9_300]


def test_caching_changes_the_cost_alone():
    # Read 9,000, written 5,000 and 400 out, against 14,000 of input and the same 400.
    shown = curves(playing("caching", steps=3, result=900))
    assert (shown["cost"]["values"][-1], shown["cost"]["baseline"][-1]) == (0.02745, 0.048)
    assert [curve["change"] for curve in shown.values()] == [
        ["change.same", {"share": "0%"}],
        ["change.same", {"share": "0%"}],
        ["change.less", {"share": "43%"}],
    ]


@pytest.mark.parametrize(
    ("preset", "values", "verdict"),
    [
        # 21 requests up to 84,100, against 11 up to 43,100.
        ("growth", {}, "makes context 2.0\u00d7 as large and the bill 3.6\u00d7"),
        ("caching", {"steps": 1, "result": 20_000}, "Caching costs $0.0112 more"),
        ("caching", {"caching": False}, "Caching is off."),
        # The prompt after step 15 is 63,500, and after step 14 59,400.
        ("compaction", {"steps": 14}, "never reaches the threshold"),
        ("compaction", {"steps": 15}, "Compaction costs"),
        ("compaction", {}, "has paid for itself by step 16"),
        ("compaction", {"compacts_at": 0}, "Compaction is off."),
        # 2,000 + 12 x 4,100 is the first prompt past 50,000.
        ("compaction", {"model": "sim-small", "compacts_at": 30_000}, "window after step 12."),
        ("compaction", {"model": "sim-small"}, "After step 12 the prompt no longer fits"),
        ("subagents", {}, "Subagents have paid for themselves"),
        ("subagents", {"result": 100}, "Subagents cost"),
        ("subagents", {"subagents": 0}, "There are no subagents."),
    ],
)
def test_the_verdict_follows_the_controls(preset, values, verdict):
    assert verdict in repr(playing(preset, **values))


def test_choosing_a_preset_sets_every_control():
    playground = playing("compaction", model="sim-large", subagents=2)
    playground.controls["preset"].value = "growth"
    assert playground.agent == Agent(steps=20, result=4_000)
    assert repr(playground) == repr(Playground())
    assert playground.monitor.billed.total == 905_100


@pytest.mark.slow
def test_any_setting_of_the_controls_can_be_drawn():
    playground, labels = Playground(), Words("en", "teaching").labels

    @given(st.data())
    def draw(data):
        for control in playground.controls.values():
            if hasattr(control, "index"):
                control.index = data.draw(st.integers(0, len(control.options) - 1))
            elif hasattr(control, "max"):
                control.value = data.draw(st.integers(control.min, control.max))
        view = playground.children[1]
        assert view.frame["verdict"][0] in labels
        assert view.frame["picture"]["columns"][-1]["billed"] == playground.monitor.billed.total
        assert "ctxwidget-still" in saved_html(playground)

    draw()


def test_it_speaks_chinese():
    playground = Playground("caching", locale="zh-CN")
    assert playground.controls["steps"].description == "步数"
    assert "缓存省下 $2.15" in repr(playground)


def test_closing_releases_every_widget():
    before = set(comm.get_comm_manager().comms)
    Playground().close()
    assert set(comm.get_comm_manager().comms) <= before


def test_an_unknown_preset_is_refused():
    with pytest.raises(ValueError, match="one of growth, caching, compaction, subagents"):
        Playground("cache")
