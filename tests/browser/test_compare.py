"""The comparison of runs, in Chromium."""

import csv

import pytest
from browser.reports import violations
from playwright.sync_api import expect
from runs.sweeps import run, sweep

import ctxwidget

pytestmark = pytest.mark.slow


@pytest.fixture
def show(page, tmp_path):
    def open_report(runs, *, theme="light", width=984, **options):
        runs.to_html(tmp_path / "runs.html", **options)
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 1200})
        page.goto((tmp_path / "runs.html").as_uri())
        page.locator(".runs").wait_for()

    return open_report


@pytest.fixture
def three():
    return ctxwidget.Runs(
        [
            run(90, 890, name="run 10", params={"strategy": "keep", "size": 10}),
            run(190, 90, name="run 2", params={"strategy": "slide", "size": 9}),
            run(90, 9990, name="run 1", params={"strategy": "keep"}),
        ]
    )


def names(within):
    return within.locator(".runs-table tbody .runs-name")


def curves(within):
    return within.locator(".runs-crowd path")


def test_groups_colour_the_curves_and_sum_up_the_bills(page, show, three):
    show(three)
    strokes = curves(page).evaluate_all("paths => paths.map(each => getComputedStyle(each).stroke)")
    assert strokes[0] == strokes[2] != strokes[1]
    bills = page.locator(".runs-bills li b")
    expect(bills).to_have_text(["5.55k", "300"])
    page.get_by_role("button", name="Cost").first.click()
    expect(bills).to_have_text(["$0.0056", "$0.0004"])
    page.get_by_label("Group by").select_option("size")
    expect(page.locator(".runs-bills .runs-name")).to_have_text(["9", "10", "not set"])


def test_the_table_sorts_with_unknown_values_last(page, show, three):
    show(three)
    for column, descending, ascending in [
        ("Peak context", (1, 10, 2), (2, 10, 1)),
        ("size", (10, 2, 1), (2, 10, 1)),
        ("Run", (10, 2, 1), (1, 2, 10)),
    ]:
        for order in (descending, ascending):
            page.get_by_role("columnheader", name=column).get_by_role("button").click()
            expect(names(page)).to_have_text([f"run {number}" for number in order])


def test_hiding_and_filtering_apply_to_curves_and_rows(page, show, three):
    show(three)
    page.get_by_role("searchbox").fill("strategy=KEEP")
    expect(names(page)).to_have_text(["run 10", "run 1"])
    expect(curves(page)).to_have_count(2)
    page.locator(".runs-bills li button").first.click()
    expect(page.get_by_text("No run matches.")).to_be_visible()
    page.get_by_role("searchbox").fill("")
    expect(names(page)).to_have_text(["run 2"])


def test_a_curve_can_be_read_and_opened(page, show, three):
    show(three)
    box = curves(page).nth(2).bounding_box()
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + 2)
    expect(page.locator(".runs-reading")).to_contain_text("request 2 10,000")
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("meter").first).to_have_attribute("aria-valuenow", "10000")


def test_the_keyboard_reaches_each_run_and_comes_back(page, show, three):
    show(three)
    page.get_by_role("button", name="Compactions").focus()
    for key in ("Tab", "End", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("meter").first).to_have_attribute("aria-valuenow", "100")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Close")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("meter")).to_have_count(0)
    expect(page.get_by_role("button", name="run 2")).to_be_focused()


def test_names_stay_text_on_the_page_and_in_the_download(page, show):
    name = "=</script><img src=x>"
    show(ctxwidget.Runs({name: run(90, params={"__proto__": 1}), "constructor": run(190)}))
    expect(names(page)).to_have_text([name, "constructor"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row[:4] for row in rows[1:]] == [
        [f"'{name}", "1", "1", "100"],
        ["constructor", "", "1", "200"],
    ]


@pytest.mark.parametrize(
    ("theme", "locale", "width"),
    [("light", "en", 984), ("dark", "zh-CN", 984), ("dark", "en", 344)],
)
def test_it_is_accessible_and_fits(page, show, theme, locale, width):
    show(sweep(9, requests=12), theme=theme, locale=locale, width=width)
    page.locator(".runs-bills li button").first.click()
    page.get_by_role("button", name="run-2").click()
    page.get_by_role("meter").first.wait_for()
    assert violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
    expect(page.locator(".runs-count")).to_have_text({"en": "9 runs", "zh-CN": "9 次运行"}[locale])


def test_five_hundred_runs(page, show):
    show(sweep(500, requests=10))
    expect(curves(page)).to_have_count(500)
    page.get_by_role("columnheader", name="Run").get_by_role("button").click()
    expect(names(page).first).to_have_text("run-499")
    names(page).first.click()
    expect(page.locator(".runs-detail [role=meter]").first).to_be_visible()


def test_it_is_live_in_a_busy_notebook_and_leaves_a_still_view(open_notebook):
    notebook = open_notebook(
        """
import ctxwidget
from browser.signals import await_signal
from runs.sweeps import report

runs = ctxwidget.Runs()
view = ctxwidget.compare(runs)
display(view)
with runs.reporter() as reporter:
    report(reporter, 100)
    await_signal("seen")
    report(reporter, 200)
""",
        "print(view.selected, view.monitor.tokens, repr(view.group_by))",
    )
    cell = notebook.cell(0)
    notebook.start(0)
    expect(cell.locator(".runs-table tbody")).to_contain_text("630")
    names(cell).first.click()
    expect(cell.get_by_text("when the kernel is free")).to_be_visible()
    notebook.signal("seen")
    notebook.wait()
    expect(notebook.gauge(0)).to_have_attribute("aria-valuenow", "310")
    cell.get_by_label("Group by").select_option("")
    names(cell).nth(1).click()
    expect(notebook.gauge(0)).to_have_attribute("aria-valuenow", "610")
    expect(cell.locator(".ctxwidget-still")).to_be_hidden()
    notebook.run(1)
    first, second = notebook.save().cells[:2]
    assert second.outputs[0].text == "size 200 610 ''\n"
    assert "2 runs: 1,860 tokens" in first.outputs[-1].data["text/html"]
