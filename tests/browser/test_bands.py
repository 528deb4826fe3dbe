"""The panel "Where the bill went", in Chromium."""

from functools import partial

import pytest
from browser import scenarios
from browser.reports import open_panel, violations
from browser.test_view import LEAKS
from playwright.sync_api import expect
from prompts import Talk

pytestmark = pytest.mark.slow


@pytest.fixture
def unfold(page, tmp_path):
    return partial(open_panel, page, tmp_path, "panel.profile")


def test_a_row_and_its_band_light_each_other_by_pointer_and_by_key(unfold, page):
    card = unfold(scenarios.wasteful())
    rows, readout = card.locator(".ledger [data-hue]"), card.locator(".readout")
    expect(card.locator(".whole")).to_contain_text("as of request 30")
    expect(card.locator(".rim")).to_have_count(0)

    rows.first.hover()
    expect(readout).to_contain_text("read_file package-lock.json · toolu_03")
    band = card.locator(".rim").bounding_box()
    page.mouse.move(0, 0)
    expect(card.locator("[data-lit]")).to_have_count(0)
    # The fifth of the band's 26 requests is the first miss.
    page.mouse.move(band["x"] + band["width"] * 4.5 / 26, band["y"] + band["height"] / 2)
    expect(card.locator("[data-lit]")).to_contain_text("package-lock.json")
    expect(readout).to_contain_text("Request 9 · Cache miss")
    page.mouse.move(0, 0)

    rows.nth(5).focus()
    assert card.locator(".rim").get_attribute("d").count("Z") == 2
    card.locator(".bands").focus()
    page.keyboard.press("End")
    expect(readout).to_contain_text("grep tests/case_28.py")
    page.keyboard.press("Home")
    while "package-lock.json, 15k" not in (text := readout.inner_text()).replace(
        " · toolu_03 ·", ","
    ):
        page.keyboard.press("ArrowUp")
        expect(readout).not_to_have_text(text, use_inner_text=True)
    expect(card.locator("[data-lit]")).to_contain_text("package-lock.json")
    page.keyboard.press("Escape")
    expect(card.locator(".rim")).to_have_count(0)


@pytest.mark.parametrize(
    ("theme", "locale", "width"), [("light", "en", 380), ("dark", "zh-CN", 984)]
)
def test_it_is_accessible_and_stays_in_its_card(unfold, page, theme, locale, width):
    card = unfold(scenarios.wasteful(), locale, theme=theme, width=width)
    card.locator(".ledger [data-hue]").nth(2).focus()

    assert violations(page) == []
    assert card.evaluate(LEAKS) == []


def test_it_says_what_it_does_not_know(unfold):
    panel = unfold(scenarios.with_gaps()).locator(".profile")
    for words in ("at least $0.60", "Not attributed≥ $0.60", "Other conversations", "estimates"):
        expect(panel).to_contain_text(words)

    panel = unfold(Talk().send(None, 500, model="house")).locator(".profile")
    expect(panel.locator(".advice")).to_contain_text("monitor.watch()")
    expect(panel).to_contain_text("Shares are of tokens billed")


def test_a_notebook_asks_its_kernel_and_keeps_the_answer_while_that_is_busy(open_notebook):
    notebook = open_notebook(
        "from browser import scenarios, signals\nagent = scenarios.working(3)\nagent.monitor",
        "agent.call('grep', 900)\nsignals.await_signal('go')",
    )
    notebook.run(0)
    view = notebook.cell(0)
    view.get_by_role("button", name="Where the bill went").click()
    expect(view.locator(".whole")).to_contain_text("as of request 3")

    notebook.start(1)
    expect(view.get_by_role("button", name="Requests 4")).to_be_visible()
    expect(view.locator(".whole")).to_contain_text("as of request 3")
    notebook.signal("go")
    expect(view.locator(".whole")).to_contain_text("as of request 4")
