"""What reaches the page, through the widget's synced state."""

import pytest
from browser import scenarios
from traffic import HAIKU, OPUS, STOP, assistant, body, delta, fed, feed, init, start, stream, usage
from traitlets import TraitError

from ctxwidget.view.cell_scope import CellScope
from ctxwidget.view.widget import MonitorWidget

PRICES = {"house": {"input": 2, "cache_read": 1, "output": 10}}


def gauge(widget):
    now = widget.frame["now"]
    return now["row"]["tokens"], now["setup"]["state"]


def steps(*sizes, **options):
    return [body(usage(size - 100, out=100), stop="tool_use", **options) for size in sizes]


def test_the_gauge_follows_each_count_and_stays_after_the_turn():
    monitor = fed()
    widget = monitor.widget()
    seen = [gauge(widget)]
    for event in (start(usage(10, 5_000, 0, 1)), delta(usage(out=250)), STOP):
        monitor.feed(event)
        seen.append(gauge(widget))
    assert seen == [
        (None, "unknown"),
        (5_011, "updating"),
        (5_260, "updating"),
        (5_260, "measured"),
    ]


def test_context_and_the_bills_are_separate_figures():
    row = fed(steps(600_000, 700_000), capacity=1_000_000).widget().frame["now"]["row"]
    assert (row["tokens"], row["fraction"]) == (700_000, 0.7)
    assert (row["turn_tokens"], row["billed_tokens"]) == (1_300_000, 1_300_000)


@pytest.mark.parametrize(
    ("tokens", "thresholds", "level"),
    [
        (699, (0.7, 0.85, 0.95), "calm"),
        (700, (0.7, 0.85, 0.95), "notice"),
        (850, (0.7, 0.85, 0.95), "warning"),
        (2_000, (0.7, 0.85, 0.95), "critical"),
        (600, (0.5,), "critical"),
        (999, (), "calm"),
    ],
)
def test_the_colour_follows_the_monitors_warnings(tokens, thresholds, level):
    monitor = fed(steps(tokens), capacity=1_000, thresholds=thresholds)
    assert monitor.widget().frame["now"]["setup"]["level"] == level


def test_cost_savings_and_unpriced_models():
    monitor = fed(stream(0, 0, read=500_000, model="house"), stream(9, 1, model="x"), prices=PRICES)
    now = monitor.widget().frame["now"]
    billed = now["details"]["billed"]
    assert (billed["cost"], billed["saved"], billed["unpriced"]) == (0.5, 0.5, ["x"])
    assert billed["by_model"]["x"]["cost"] is None
    assert now["setup"]["is_partly_priced"]


def test_a_cell_has_its_own_bill_and_a_frozen_widget_keeps_its_reading():
    monitor = fed(steps(1_000))
    widget = MonitorWidget(
        monitor._meter, cell=CellScope(monitor._meter, monitor._meter.ledger.next_seq)
    )
    feed(monitor, steps(2_000))
    widget.freeze()
    feed(monitor, steps(4_000))
    widget.selected = 1

    assert gauge(widget) == (2_000, "measured")
    assert (widget.frame["cell"]["total"], widget.frame["turn"]["total"]) == (2_000, 3_000)
    assert widget.frame["then"][0]["row"]["tokens"] == 1_000
    assert repr(widget).startswith("Context: 2,000 ")


class TestDrops:
    def drop(self, monitor):
        return monitor.widget().frame["now"]["row"]["drop"]

    def test_growth_is_no_drop(self):
        assert self.drop(fed(steps(5_000, 6_000))) is None

    def test_a_drop_with_no_cause_is_still_shown(self):
        assert self.drop(fed(steps(5_000, 3_000))) == {"cause": "unreported", "fell": 2_000}

    def test_a_compaction_is_shown_before_and_after_the_next_reading(self):
        monitor = fed(steps(5_000))
        monitor.mark_compaction(trigger="auto", pre_tokens=5_200, post_tokens=300)
        stated = {"cause": "compaction", "trigger": "auto", "before": 5_200, "after": 300}
        assert (self.drop(monitor), gauge(monitor.widget())) == (stated, (None, "unknown"))
        assert self.drop(feed(monitor, steps(900))) == stated | {"fell": 4_100}
        assert self.drop(feed(monitor, steps(1_000))) is None

    def test_a_cleared_conversation(self):
        monitor = fed(steps(5_000))
        monitor.mark_cleared()
        assert self.drop(feed(monitor, steps(700))) == {"cause": "cleared", "fell": 4_300}

    def test_a_new_model(self):
        monitor = fed(steps(5_000), steps(4_500, model=OPUS))
        assert self.drop(monitor) == {"cause": "model", "fell": 500}

    def test_a_start_that_lacks_its_output_is_no_drop_until_it_ends(self):
        monitor = fed(stream(1_000, 4_000), start(usage(1_200, out=1)))
        assert self.drop(monitor) is None
        feed(monitor, delta(usage(out=300)), STOP)
        assert self.drop(monitor) == {"cause": "reply", "fell": 3_500}


class TestChoosing:
    @pytest.fixture
    def monitor(self):
        monitor = fed(steps(1_000))
        with monitor.subagent("scout"):
            feed(monitor, steps(300, model=HAIKU))
        feed(monitor, stream(1_900, 100), steps(5_000))
        with monitor.subagent("late"):
            feed(monitor, steps(700, model=OPUS))
        return monitor

    def test_the_whole_widget_is_as_it_was_then(self, monitor):
        widget = monitor.widget()
        widget.selected = 3
        [then] = widget.frame["then"]
        row, details = then["row"], then["details"]

        assert monitor.to_frame().set_index("request").loc[widget.selected, "context"] == 2_000
        assert (row["tokens"], row["turn_tokens"], row["billed_tokens"]) == (2_000, 3_000, 3_300)
        assert [agent["name"] for agent in details["agents"]] == ["scout"]
        assert OPUS not in details["billed"]["by_model"]
        assert gauge(widget) == (5_000, "measured")

    @pytest.mark.parametrize("number", [0, 2, 6, -1])
    def test_only_the_conversations_requests_can_be_chosen(self, monitor, number):
        with pytest.raises(TraitError, match=f"request {number} is not in the conversation"):
            monitor.widget().selected = number

    def test_the_choice_in_the_page_reaches_python(self, monitor):
        widget = monitor.widget()
        widget.set_state({"selected": 1})
        assert (widget.selected, widget.frame["then"][0]["row"]["tokens"]) == (1, 1_000)


class TestAgents:
    def agents(self, monitor):
        return monitor.widget().frame["now"]["details"]["agents"]

    def test_subagents_form_a_tree_and_side_calls_follow_it(self):
        lead = scenarios.working(1)
        scenarios.Agent(lead.monitor, conversation="title").request(12)
        first, second = lead.spawn("first"), lead.spawn("second")
        first.spawn("nested").request(200)
        second.request(1_200)
        second.finish(handed_back=400)
        agents = self.agents(lead.monitor)

        assert [
            (each["name"], each["depth"], each["state"], each["tokens"]) for each in agents
        ] == [
            ("first", 0, "running", None),
            ("nested", 1, "running", 7_000),
            ("second", 0, "completed", 8_000),
            ("title", 0, "measured", 6_812),
        ]
        assert agents[2]["returned"] == 0.05

    def test_only_the_latest_are_sent_with_their_ancestors(self):
        lead = scenarios.working(1)
        elder = lead.spawn("elder")
        for _ in range(300):
            elder.spawn("worker").request()
        details = lead.monitor.widget().frame["now"]["details"]

        assert details["agent_count"] == 301
        assert len(details["agents"]) == 102
        assert [details["agents"][at]["name"] for at in (0, -1)] == ["elder", "worker 300"]


def test_the_culprit_and_a_cache_miss(rows_of):
    agent = scenarios.working(2)
    agent.wait_out_the_cache()
    agent.request()
    frame = agent.monitor.widget().frame
    kind, tool, share = frame["now"]["row"]["culprit"]

    # 17,400 of a prompt of 27,580.
    assert (kind, tool, round(share, 2)) == ("tool_result", "read_file", 0.63)
    assert [row["miss"] and row["miss"][0] for row in rows_of(frame["timeline"])] == [
        None,
        None,
        "expired",
    ]


def test_rows_hold_the_largest_tools_apart(rows_of):
    *_, row = rows_of(scenarios.working(4).monitor.widget().frame["timeline"])
    assert row["setup"]["tools"] == ["grep", "read_file"]
    assert row["by_tool"] == pytest.approx([2_900, 34_800], rel=0.01)


def test_a_sliver_is_not_called_the_culprit():
    events = [init(), assistant(usage(30_000, out=5), content=[{"type": "text", "text": "Hi"}])]
    now = fed(events, assistant(usage(30_010, out=5))).widget().frame["now"]
    assert [kind for kind, *_ in now["details"]["parts"]] == ["unattributed", "assistant"]
    assert now["row"]["culprit"] is None


def test_a_change_of_settings_reaches_earlier_rows(rows_of):
    monitor = fed(steps(1_000, 2_000, model="house"))
    widget = monitor.widget()
    monitor.capacity, monitor.prices = 4_000, PRICES
    rows = rows_of(widget.frame["timeline"])
    assert [(row["fraction"], row["billed_cost"]) for row in rows] == [
        (0.25, 0.0028),
        (0.5, 0.0076),
    ]


def test_a_compact_frame_holds_no_history():
    frame = fed(steps(1_000, 2_000)).widget(compact=True).frame
    assert (frame["now"]["row"]["tokens"], frame["timeline"]["rows"]) == (2_000, [])
