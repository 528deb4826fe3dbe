"""A cell's frame and still view: when they fold, and how little they hold."""

import json

import pytest
from browser import scenarios

from ctxwidget.view.cell_scope import CellScope
from ctxwidget.view.widget import MonitorWidget


def cell_of(agent, **options):
    scope = CellScope(agent.meter, agent.meter.ledger.next_seq)
    return MonitorWidget(agent.meter, cell=scope, **options)


def side_call(agent, name="title"):
    scenarios.Agent(agent.monitor, conversation=name, clock=agent.clock).request(5_000)


@pytest.mark.parametrize(
    ("steps", "capacity", "calls", "is_brief"),
    [
        (0, None, [scenarios.Agent.request], True),
        (0, None, [scenarios.Agent.request] * 2, False),
        (0, 8_000, [scenarios.Agent.request], False),
        (6, None, [scenarios.Agent.request], False),
        (6, None, [side_call], True),
    ],
    ids=["short", "two", "near the window", "long", "side call"],
)
def test_only_one_short_request_or_one_side_call_is_folded(steps, capacity, calls, is_brief):
    agent = scenarios.working(steps, capacity=capacity)
    widget = cell_of(agent)
    for call in calls:
        call(agent)
    assert (widget.frame["is_brief"], "<details>" in widget._still()) == (is_brief, is_brief)


def test_a_compact_still_view_has_the_cells_bill():
    agent = scenarios.working(6)
    widget = cell_of(agent, compact=True)
    side_call(agent)
    assert "11.8k in this cell · <span>$</span>0.10" in widget._still()


def test_a_cell_holds_its_own_requests_and_little_of_what_came_before():
    agent = scenarios.working(0)
    scenarios.long_run(300, agent=agent)
    for index in range(40):
        side_call(agent, f"title {index}")
    widget = cell_of(agent)
    agent.call("grep", 40)
    agent.request()
    frame = widget.frame

    assert (len(frame["timeline"]["buckets"]), len(frame["timeline"]["rows"])) == (16, 2)
    assert (frame["count"], frame["now"]["details"]["agent_count"]) == (302, 40)
    assert len(json.dumps(frame)) + len(widget._still()) < 26_000
