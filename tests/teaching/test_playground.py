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
        # The prompt after step 9 is 20,900, and after step 8 18,800.
        ("compaction", {"steps": 8}, "never reaches the threshold"),
        *(("compaction", {"steps": steps}, "Compaction costs") for steps in (9, 10, 11, 12)),
        ("compaction", {}, "has paid for itself by step 13"),
        ("compaction", {"compacts_at": 0}, "Compaction is off."),
        # 2,000 + 23 x 2,100 is the first prompt past 50,000.
        ("compaction", {"model": "sim-small"}, "window after step 23."),
        ("compaction", {"model": "sim-small", "compacts_at": 0}, "50,300 tokens, too large"),
        ("compaction", {"model": "sim-small", "compacts_at": 60_000}, "is above the window"),
        ("growth", {"compacts_at": 20_000}, "compaction cuts the history"),
        ("subagents", {"model": "sim-small", "result": 12_000}, "a subagent's prompt is 50,400"),
        ("subagents", {}, "Subagents have paid for themselves"),
        ("subagents", {"result": 20_000, "compacts_at": 10_000}, "summaries goes from 20 to 5"),
        ("growth", {"steps": 2}, "Going from 1 step to 2 "),
        ("growth", {"subagents": 1}, "subagents take only the first 5 steps"),
        ("growth", {"subagents": 4}, "subagents take all the steps"),
        ("growth", {"steps": 60, "result": 20_000}, "30 steps: 183,000, overflowed after step 10"),
        ("subagents", {"result": 100}, "Subagents cost"),
        ("subagents", {"subagents": 0}, "There are no subagents."),
    ],
)
def test_the_verdict_follows_the_controls(preset, values, verdict):
    assert verdict in repr(playing(preset, **values))


@pytest.mark.parametrize("values", [{}, {"result": 500, "compacts_at": 5_000, "caching": False}])
def test_subagents_pay_with_steps_set_to_the_step_that_is_named(values):
    playground = playing("subagents", **values)
    step = playground.children[1].frame["verdict"][1]["step"]
    playground.controls["steps"].value = step
    assert f"have paid for themselves by step {step}," in repr(playground)
    playground.controls["steps"].value = step - 1
    assert "Subagents cost" in repr(playground)


def test_a_still_says_that_the_cheaper_run_overflowed():
    still = saved_html(playing("subagents", steps=60, result=20_000))
    assert "without subagents: <span>$</span>0.92, overflowed after step 10" in still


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


@pytest.mark.parametrize(
    ("name", "typed", "shown", "used"),
    [
        ("result", "900", "900", 900),
        ("result", "1,234 tokens", "1,234", 1_234),
        ("result", "4.000", "4,000", 4_000),
        ("result", "99999", "20,000", 20_000),
        ("result", "lots", "2,000", 2_000),
        ("result", "", "2,000", 2_000),
        ("compacts_at", "60k", "60,000", 60_000),
        ("compacts_at", "50%", "20,000", 20_000),
        ("compacts_at", "Never", "never", None),
        ("compacts_at", "0", "never", None),
        ("steps", "-3", "1", 1),
        ("steps", "12.4", "12", 12),
    ],
)
def test_a_box_shows_what_is_in_use_whatever_was_typed(name, typed, shown, used):
    playground = Playground("compaction")
    box = playground._dials[name].box
    box.value = typed
    assert (box.value, playground.controls[name].value or None) == (shown, used)
    assert getattr(playground.agent, name) == used
    assert curves(playground)["billed"]["values"][-1] == playground.monitor.billed.total


def test_subagents_and_steps_make_room_for_each_other_and_say_so():
    playground = playing("subagents", subagents=8)
    assert (playground.controls["steps"].value, len(playground.monitor.conversations)) == (40, 9)
    assert repr(playground).endswith("takes 5 of the steps, so Steps went up to 40.")
    playground.controls["steps"].value = 11
    assert (playground.controls["subagents"].value, playground.agent.subagents) == (3, 3)
    assert repr(playground).endswith("Subagents went down to 3.")
    playground.controls["steps"].value = 12
    assert "went" not in repr(playground)


def test_a_subagent_with_no_name_is_called_one_in_chinese():
    words = Words("zh-CN", "teaching")
    columns = Playground("subagents").children[1].frame["picture"]["columns"]
    titles = [words(key, **values) for key, values in (each["title"] for each in columns)]
    assert (titles[1], titles[8]) == ("第 2 次请求 · 子代理", "第 9 次请求 · 子代理 2")
