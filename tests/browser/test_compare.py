"""The comparison of runs, in Chromium."""

import csv
import math

import pytest
from browser.reports import violations
from browser.scenarios import in_state, short_run
from playwright.sync_api import expect
from runs.sweeps import response, run, scored, sweep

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


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return download.value.path().read_text("utf-8-sig").splitlines()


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


def test_a_filter_is_exact_and_every_part_obeys_it(page, show):
    sizes = {1000: 90, 10_000: 990, 100_000: 9990}
    monitors = [run(size, params={"k": "a", "limit": limit}) for limit, size in sizes.items()]
    show(ctxwidget.Runs(monitors), group_by="k")
    expect(page.locator(".runs-bills li b")).to_have_text(["1k"])
    page.get_by_role("searchbox").fill("limit=1000")
    expect(names(page)).to_have_text(["run 1"])
    expect(curves(page)).to_have_count(1)
    expect(page.locator(".runs-bills li b")).to_have_text(["100"])
    assert [row["Run"] for row in csv.DictReader(downloaded(page))] == ["run 1"]
    page.get_by_role("searchbox").fill("limt=1000")
    expect(page.get_by_text("No run has the parameter limt.")).to_be_visible()


def test_bounds_missing_prices_and_unread_files_stay_marked(page, show, tmp_path):
    runs = ctxwidget.Runs([in_state("upper_bound"), run(90), run()])
    runs[2].feed(response(90, model="home-made"))
    runs.errors[tmp_path / "lost.jsonl"] = OSError("gone")
    for monitor in runs:
        monitor.params = {"k": 1}
    show(runs, group_by="k")
    expect(page.locator(".runs-bills .caveat")).to_have_text("cost known for 2 of 3 runs")
    expect(page.locator("tbody tr").last).to_contain_text("no price")
    assert violations(page) == []
    rows = csv.DictReader(downloaded(page))
    assert [(row["is_upper_bound"], row["unpriced"], row["unread_files"]) for row in rows] == [
        ("true", "", "1"),
        ("false", "", "1"),
        ("false", "home-made", "1"),
    ]


def test_parameters_keep_their_digits_and_their_order(page, show):
    values = ["default", 0.9, math.nan, 2**61 + 1, math.inf, 0.85]
    show(ctxwidget.Runs([run(90, params={"top": value}) for value in values]))
    page.get_by_role("columnheader", name="top").get_by_role("button").click()
    descending = ["default", "inf", "2305843009213693953", "0.9", "0.85", "nan"]
    expect(page.locator("tbody td:first-of-type")).to_have_text(descending)
    assert [row["top"] for row in csv.DictReader(downloaded(page))] == descending


def test_long_names_differ_and_stay_beside_their_figures(page, show):
    params = {f"parameter {number}": number for number in range(7)}
    tail = "-with-retrieval-and-reranking-on-the-held-out-tasks"
    show(ctxwidget.Runs({each + tail: run(90, params=params) for each in "xy"}), width=380)
    page.locator("tbody td").last.scroll_into_view_if_needed()
    expect(names(page)).to_have_text(["x…", "y…"])
    expect(names(page).last).to_be_in_viewport(ratio=1)


def test_a_report_of_many_runs_has_each_requests_contents(page, show):
    show(ctxwidget.Runs([run(90), short_run()]))
    names(page).last.click()
    page.get_by_role("slider").press("Home")
    page.get_by_role("button", name="What fills it").click()
    expect(page.locator(".runs-detail")).to_contain_text("at request 1", ignore_case=True)
    expect(page.locator(".runs-detail")).not_to_contain_text("not kept")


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
    rows = list(csv.reader(downloaded(page)))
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


@pytest.mark.parametrize(("theme", "width"), [("light", 984), ("dark", 380)])
def test_scores_are_charted_against_the_agents_cost(page, show, theme, width):
    runs = ctxwidget.Runs(
        scored(name, task, task < passes, tokens, judge=judge)
        for name, passes, tokens, judge in [("lean", 2, 1000, 90_000), ("full", 5, 4000, 10)]
        for task in range(5)
    )
    show(
        ctxwidget.Runs([runs, runs.replay(cache="off")]),
        theme=theme,
        width=width,
        group_by="strategy",
    )
    expect(page.locator(".runs-headline")).to_contain_text("of which overhead: 450k · $0.45")
    expect(page.locator(".runs-results")).to_contain_text("10 replays are left out")
    marks = page.locator(".runs-scores").first.locator(".runs-mark")
    expect(marks).to_have_count(2)
    assert marks.first.bounding_box()["x"] < marks.last.bounding_box()["x"]
    assert "H" in page.locator(".runs-frontier").first.get_attribute("d")
    assert violations(page) == []
    marks.last.focus()
    expect(page.locator(".tip")).to_contain_text("Mean score: 1 (0.48 – 1)")  # noqa: RUF001
    page.get_by_role("searchbox").fill("task=3")
    expect(marks.first).to_have_attribute("aria-label", "lean: 0")
    assert "Overhead cost" in downloaded(page)[0]


def test_a_group_with_a_gap_is_hollow_and_off_the_frontier(page, show, three):
    show(three)
    expect(page.locator(".runs-results")).to_have_count(0)
    runs = ctxwidget.Runs([scored("a", 1, 0, 1000), scored("b", 1, 1, 2000)])
    runs[0].feed(response(1) | {"usage": None})
    show(runs)
    expect(page.locator(".runs-scores").first.locator("[data-hollow]")).to_have_count(1)
    assert "H" not in page.locator(".runs-frontier").first.get_attribute("d")
    expect(page.locator(".runs-results")).to_contain_text("A gap in 1 of 2 runs")
