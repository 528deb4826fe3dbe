"""The panel "What if", in Chromium."""

from functools import partial

import pytest
from browser import scenarios
from browser.reports import open_panel, open_report, violations
from browser.test_view import LEAKS
from playwright.sync_api import expect
from prompts import Talk

import ctxwidget
from ctxwidget.view import suggestions, what_if
from ctxwidget.view.words import money, short

pytestmark = pytest.mark.slow


@pytest.fixture
def unfold(page, tmp_path):
    return partial(open_panel, page, tmp_path, "panel.what_if")


def paste(page, within, **names):
    """Copy the code, and run it with nothing else imported."""
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    within.get_by_role("button", name="Copy").click()
    expect(within.get_by_role("button", name="Copied")).to_be_visible()
    *imports, call = page.evaluate("navigator.clipboard.readText()").splitlines()
    exec("\n".join(imports), names)
    return eval(call, names)


def test_dragging_moves_the_curve_and_the_copied_code_gives_the_figures(unfold, page):
    monitor = scenarios.wasteful()
    card = unfold(monitor)
    gauge = card.get_by_role("meter").first
    before = gauge.bounding_box(), gauge.get_attribute("aria-valuetext")
    expect(card.locator(".whatif-head")).to_contain_text("SimulatedIt assumes that the agent")
    card.get_by_role("radio", name="Clear old results").check()
    slider, curve = card.get_by_role("slider", name="Clear at"), card.locator(".whatif-replay")
    real, suggested = card.locator(".whatif-real").get_attribute("d"), curve.get_attribute("d")

    box = slider.bounding_box()
    page.mouse.move(box["x"] + 8, box["y"] + box["height"] - 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"] - 10, steps=8)
    page.mouse.up()
    expect(slider).to_have_attribute("aria-valuetext", "80,000 tokens")
    page.keyboard.press("ArrowLeft")
    expect(slider).to_have_attribute("aria-valuetext", "60,000 tokens")

    assert slider.bounding_box() == box
    assert curve.get_attribute("d") not in (suggested, real)
    expect(card.locator(".whatif-real")).to_have_attribute("d", real)
    pasted = paste(page, card, monitor=monitor)
    figures = [pasted.to_frame()["context"].max(), pasted.billed.total]
    expect(card.locator(".whatif-after")).to_have_text(
        [*map(short, figures), money(pasted.billed.cost)]
    )
    expect(card.locator(".whatif-verdict")).to_contain_text(money(pasted.simulation.saving))
    expect(card.locator(".whatif-remark")).to_contain_text(f"over {pasted.simulation.margin} more")
    assert (gauge.bounding_box(), gauge.get_attribute("aria-valuetext")) == before


def test_the_keyboard_finds_a_policy_that_bills_less_and_costs_more(unfold, page):
    card = unfold(scenarios.wasteful())
    card.get_by_role("radio").first.focus()
    page.keyboard.press("ArrowUp")
    expect(card.locator(".whatif-chart")).to_contain_text("Cost so far")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Tab")

    expect(card.get_by_role("slider", name="Keep")).to_be_focused()
    expect(card.locator(".whatif-verdict")).to_contain_text("more")
    expect(card.locator(".whatif-remark")).to_have_text(
        "It bills fewer tokens, but at dearer rates."
    )


@pytest.mark.parametrize(
    ("theme", "locale", "width"), [("light", "en", 380), ("dark", "zh-CN", 984)]
)
def test_it_is_accessible_and_stays_in_its_card(unfold, page, theme, locale, width):
    card = unfold(scenarios.stamped(14), locale, theme=theme, width=width)
    for option in card.get_by_role("radio").all():
        option.check()
        assert card.evaluate(LEAKS) == []
    assert violations(page) == []


def test_it_says_where_it_cannot_answer(unfold, monkeypatch):
    panel = unfold(Talk().send(None, 500, model="house")).locator(".whatif")
    expect(panel.locator(".advice")).to_contain_text(["watch()", "prices="])
    expect(panel.get_by_role("radio")).to_have_count(0)

    expect(unfold(scenarios.with_gaps()).locator(".whatif-figures")).to_contain_text("≥ $0.60")

    lean = scenarios.working(0)
    for _ in range(3):
        lean.call("grep", 100)
    expect(unfold(lean.monitor).locator(".whatif-lean")).to_contain_text("Nothing to suggest")

    monkeypatch.setattr(what_if, "MOST_REPLAYED", 2)
    expect(unfold(lean.monitor).locator(".panel")).to_contain_text("too many requests")


def test_a_report_of_many_runs_has_their_suggestions(page, tmp_path, monkeypatch):
    runs = ctxwidget.Runs({"short": scenarios.stamped(8), "long": scenarios.stamped(12)})
    rows = open_report(page, runs, tmp_path, width=380).locator(".whatif-listing li")

    expect(rows).to_contain_text(list(runs.suggestions()["change"]))
    expect(page.locator(".whatif-stamp")).to_have_text("Simulated")
    shown = rows.all_inner_texts()
    pasted = paste(page, rows.first, runs=runs)
    expect(rows.first).to_contain_text(f"{money(runs.billed.cost)} → {money(pasted.billed.cost)}")
    assert violations(page) == []

    # A replay beside its original is no part of the total, and changes nothing.
    runs.add(pasted[0])
    open_report(page, runs, tmp_path, width=380)
    assert rows.all_inner_texts() == shown

    monkeypatch.setattr(suggestions, "MOST_REPLAYED", 19)
    expect(open_report(page, runs, tmp_path)).to_contain_text("too many requests")


def test_a_notebook_asks_its_kernel_and_says_when_that_is_busy_or_gone(open_notebook):
    notebook = open_notebook(
        "from browser import scenarios, signals\nagent = scenarios.working(3)\nagent.monitor",
        "agent.call('grep', 900)\nsignals.await_signal('go')",
    )
    notebook.run(0)
    view = notebook.cell(0)
    tab, head = view.get_by_role("button", name="What if"), view.locator(".whatif-head")
    notebook.start(1)
    expect(view.get_by_role("button", name="Requests 4")).to_be_visible()
    tab.click()
    expect(view.locator(".panel")).to_contain_text("a busy kernel answers when it is free")
    notebook.signal("go")
    expect(head).to_contain_text("As of request 4")
    expect(head.get_by_role("button")).to_have_count(0)

    notebook.wait()
    notebook.start(1)
    expect(head).to_contain_text("As of request 4. The run has gone on.")
    head.get_by_role("button", name="Update").click()
    expect(head).to_contain_text("Waiting for the kernel")
    notebook.signal("go")
    expect(head).to_contain_text("As of request 5")

    notebook.wait()
    notebook.restart()
    expect(view.locator(".rest")).to_be_visible()
    view.get_by_role("radio", name="Cache lifetime").check()
    expect(view.locator(".whatif-code")).to_contain_text("cache='1h'")
    tab.click()
    tab.click()
    expect(view.locator(".panel")).to_contain_text("there is no kernel to ask")
