import pickle

from ctxwidget.teaching import Agent, WrongMeters, simulate

PLAIN = {"input_tokens": 900, "output_tokens": 100}


def readings(monitor, stop=-1):
    frame = WrongMeters(monitor).frame
    return dict(zip(frame["mistakes"], frame["stops"][stop]["readings"], strict=True))


def wrong(monitor, stop=-1):
    """What each meter that is wrong shows, and its error."""
    return {
        name: (each["tokens"], each.get("capacity"), *each["error"][1].values())
        for name, each in readings(monitor, stop).items()
        if each["verdict"] == "wrong"
    }


def test_five_faults_show_on_a_recorded_run_with_a_subagent(recorded):
    # Main requests of 15,155 and 15,800 (5 + 15,700 cached + 95). The subagent ends at 37,339.
    assert wrong(recorded("subagent")) == {
        "turn": (30_955, 200_000, "2.0"),
        "subagents": (53_139, 200_000, "3.4"),
        "delta": (95, 200_000, "99%"),
        "cache": (100, 200_000, "99%"),
        "window": (15_800, 1_000_000, "80%"),
    }


def test_unknown_is_shown_as_zero_only_at_the_compaction():
    monitor = simulate(Agent(steps=2, compacts_at=4_000))
    frame = WrongMeters(monitor).frame
    assert frame["worst"][frame["mistakes"].index("zero")] == 3
    assert (frame["stops"][3]["tokens"], wrong(monitor, 3)) == (None, {"zero": (0, 200_000)})
    assert readings(monitor, 3)["turn"] == {"verdict": "idle", "cause": ["wrong.idle", {}]}
    assert "Context is known here. It fails at “Compaction”." in repr(WrongMeters(monitor))


def test_a_response_without_usage_is_not_an_empty_window(fed):
    assert wrong(fed(PLAIN, None)) == {"zero": (0, None, "100%")}


def test_traffic_that_shows_no_fault_says_so(fed):
    view = WrongMeters(fed(PLAIN, capacity=4_000))
    assert view.frame["worst"] == [None] * 6
    assert {each["tokens"] for each in view.frame["stops"][0]["readings"]} == {1_000}
    assert repr(view).count("This traffic does not show this fault.") == 6
    assert "[Wrong]" not in repr(view)


def test_a_stream_whose_delta_repeats_every_count_does_not_show_that_fault(fed):
    monitor = fed()
    monitor.feed({"type": "message_start", "message": {"usage": PLAIN | {"output_tokens": 1}}})
    monitor.feed({"type": "message_delta", "usage": PLAIN})
    assert readings(monitor)["delta"]["verdict"] == "agrees"


def test_with_no_window_there_is_no_percentage(fed):
    shown = readings(fed(PLAIN))
    assert shown["window"]["cause"] == ["wrong.window.unknown", {}]
    assert not any("fraction" in each for each in shown.values())


def test_the_window_of_the_model_before_a_switch_is_the_wrong_one(fed):
    monitor = fed(PLAIN, model="first[100k]")
    monitor.feed({"type": "message", "model": "second[10k]", "usage": PLAIN})
    assert wrong(monitor) == {"window": (1_000, 100_000, "90%")}
    assert wrong(monitor, 0) == {}


def test_an_upper_bound_is_not_called_right(fed):
    monitor = fed(PLAIN | {"server_tool_use": {"web_search_requests": 2}})
    assert repr(WrongMeters(monitor)).startswith("True context: at most 1,000 (upper bound)")
    assert readings(monitor)["turn"]["cause"] == ["wrong.turn.bound", {}]


def test_a_turn_that_began_before_the_stops_is_summed_whole():
    monitor = simulate(Agent(steps=159, start=100, result=0, reply=10))
    # 110 + 120 + ... + 210.
    assert wrong(monitor, 0)["turn"][0] == 1_760
    assert "The requests shown do not show this fault." in repr(WrongMeters(monitor))


def test_no_wrong_figure_reaches_the_monitor(recorded):
    monitor = recorded("subagent")
    before = pickle.dumps(monitor), repr(monitor)
    assert wrong(monitor)
    assert (pickle.dumps(monitor), repr(monitor)) == before
