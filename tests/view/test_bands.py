"""Where the bill went, as the page gets it."""

import json
import re
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pytest
from browser import scenarios
from page import ask, pushed
from prompts import Talk, item

import ctxwidget
from ctxwidget.core.usage import Usage
from ctxwidget.runs.comparing import html

SYSTEM, TASK = item("system", 1000), item("user", 100)
FIXTURES = Path(__file__).parents[2] / "fixtures/recorded"


def asked(widget, request=None):
    conversation = widget.frame["conversation"]
    return ask(widget, {"type": "profile", "conversation": conversation, "request": request})


def profile(monitor):
    return asked(monitor.widget())


def areas(found):
    """The tokens that the bands have in each column."""
    totals = [0] * len(found["columns"])
    for band in found["bands"]:
        steps = [*band["heights"], (len(totals), 0)]
        for (start, tokens), (stop, _) in pairwise(steps):
            for column in range(start, stop):
                totals[column] += tokens
    return totals


def shares(found):
    listed = [each["paid"] for each in found["dearest"]] + [part[2] for part in found["parts"]]
    return listed + [found[key] for key in ("smaller", "unattributed", "others") if found[key]]


def reading_a_page():
    """A page of 2,000 tokens is written, read from the cache, and then dropped."""
    talk, page = Talk(), item("tool_result", 2000, "read")
    talk.send([SYSTEM, TASK], Usage(0, 0, 1100, 0))
    talk.send([SYSTEM, TASK, page], Usage(0, 1100, 2000, 0))
    talk.send([SYSTEM, TASK, page], Usage(0, 3100, 0, 0))
    talk.send([SYSTEM, TASK], Usage(0, 1100, 0, 0))
    return talk


def test_an_item_is_a_band_over_its_life_with_what_it_paid():
    found = profile(reading_a_page().monitor)

    assert [(band["holding"]["kind"], band["heights"]) for band in found["bands"]] == [
        ("system", [[0, 1000]]),
        ("user", [[0, 100]]),
        ("tool_result", [[1, 2000], [3, 0]]),
    ]
    page = found["dearest"][0]
    assert (page["tool"], page["first"], page["last"], page["tokens"]) == ("read", 2, 3, 2000)
    # Written at $2.50 a million and read at $0.20, of $0.00881 in all.
    assert page["paid"] == pytest.approx({"billed": 4000, "cost": 0.0054, "share": 0.613}, 1e-3)
    assert found["columns"][1] == [1, 2, 2, [1100, 2000, 0, 0], 0, None]


def test_a_chosen_request_and_a_frozen_view_count_nothing_later():
    talk = reading_a_page()
    live, frozen = talk.monitor.widget(), talk.monitor.widget()
    frozen.freeze()
    talk.send([SYSTEM, TASK], Usage(0, 1100, 0, 0))

    found = [asked(live, 2), asked(frozen), asked(live)]
    assert [(each["as_of"], each["whole"]["billed"]) for each in found] == [
        (2, 4200),
        (4, 8400),
        (5, 9500),
    ]
    assert [sum(share["billed"] for share in shares(each)) for each in found] == [4200, 8400, 9500]
    assert found[0]["dearest"][0]["paid"]["billed"] == 2000


def test_the_versions_of_a_system_prompt_are_one_item_and_stay_at_the_bottom():
    talk = Talk()
    for minute in range(3):
        talk.send([item("system", 1000, text=f"at {minute}"), TASK], 1100)

    found = profile(talk.monitor)
    assert [band["heights"] for band in found["bands"]] == [[[0, 1000]], [[0, 100]]]
    assert (found["dearest"][0]["versions"], found["dearest"][0]["paid"]["billed"]) == (3, 3000)


def test_what_enters_in_mid_history_is_stacked_there():
    talk, page, reply = Talk(), item("tool_result", 2000, "read"), item("assistant", 50)
    talk.send([SYSTEM, TASK, page, reply], 3150)
    talk.send([SYSTEM, TASK, item("tool_result", 10, "read"), reply], 1160)

    sizes = [band["holding"]["tokens"] for band in profile(talk.monitor)["bands"]]
    assert sizes == [1000, 100, 2000, 10, 50]


def test_repeats_are_the_copies_without_their_original():
    found = profile(scenarios.wasteful())

    assert [(each["label"], each["items"], each["first"]) for each in found["repeats"]] == [
        ("read_file src/parser.py", 2, 12),
        ("read_file docs/grammar.md", 1, 19),
    ]
    copies = [band["holding"]["call_id"] for band in found["bands"] if band.get("repeat") == 0]
    assert copies == ["toolu_10", "toolu_20"]


@pytest.mark.parametrize(
    "make",
    [
        scenarios.wasteful,
        lambda: scenarios.wasteful(window=6),
        scenarios.short_run,
        scenarios.with_gaps,
        lambda: scenarios.fan_out(8),
        *(
            lambda log=log: ctxwidget.load(log)
            for log in sorted(FIXTURES.glob("*/*compact*.jsonl"))
        ),
    ],
)
def test_the_list_adds_up_to_the_bill(make):
    monitor = make()
    listed = shares(profile(monitor))

    assert sum(each["billed"] for each in listed) == monitor.billed.total
    assert sum(each["cost"] or 0 for each in listed) == pytest.approx(
        monitor.billed.cost or 0, 1e-3
    )
    assert sum(each["share"] for each in listed) == pytest.approx(1, 1e-3)


def test_without_a_price_tokens_decide_and_unseen_items_are_counted():
    talk = Talk()
    talk.send(None, 500, model="house")
    found = profile(talk.send(None, 700, model="house"))

    assert (found["is_by_cost"], found["unseen"], found["dearest"]) == (False, 2, [])
    assert found["unattributed"] == {"billed": 1200, "cost": None, "share": 1}


@pytest.mark.slow
def test_a_long_run_stays_small_and_keeps_its_areas_and_misses():
    monitor = scenarios.long_run()
    found = profile(monitor)

    assert len(json.dumps(found, separators=(",", ":"))) < 40_000
    assert sum(column[0] for column in found["columns"]) == 2000
    alone = [first for requests, first, _, _, misses, _ in found["columns"] if misses == requests]
    assert alone == list(monitor.cache_misses()["request"])
    assert {700, 1400} < {*alone}
    assert areas(found) == pytest.approx([sum(column[3][:3]) for column in found["columns"]], 0.02)


def test_it_is_worked_out_only_when_asked_for():
    talk = reading_a_page()
    with mock.patch("ctxwidget.view.bands.profile") as worked_out:
        widget = talk.monitor.widget()
        talk.send([SYSTEM, TASK], 1100)
        assert widget.frame["count"] == 5
    assert not worked_out.called
    assert "profile" not in pushed(widget)


def test_a_report_of_many_runs_has_the_profiles_that_fit(tmp_path, monkeypatch):
    runs = ctxwidget.Runs({name: reading_a_page().monitor for name in "ab"})

    def details():
        runs.to_html(tmp_path / "runs.html")
        data = re.search(r'id="data">(.*?)</script>', (tmp_path / "runs.html").read_text("utf-8"))
        return json.loads(data[1])["frame"]["details"].values()

    frames = [frame | {"then": []} for frame in details()]
    assert [frame["profile"]["whole"]["billed"] for frame in frames] == [8400, 8400]
    monkeypatch.setattr(html, "_DETAIL_BYTES", len(json.dumps(frames, separators=(",", ":"))) - 500)
    assert ["profile" in frame for frame in details()] == [True, False]
