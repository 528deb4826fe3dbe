"""The widget's looks and controls, in Chromium."""

import csv
from functools import cache

import pytest
from browser import scenarios
from browser.reports import open_report, point_at, violations
from playwright.sync_api import expect
from traffic import body, fed, usage

pytestmark = pytest.mark.slow

LEAKS = """card => {
    const outer = card.getBoundingClientRect();
    const shown = [...card.querySelectorAll("*")].filter(each => each.checkVisibility());
    const outside = shown.filter(each => {
        const box = each.getBoundingClientRect();
        const isOut = box.left < outer.left - 0.5 || box.right > outer.right + 0.5;
        return box.width && isOut && !each.parentElement.closest(".scroll, .clip, pattern");
    });
    const labels = shown.filter(each => each.matches("svg text"));
    const touching = labels.filter(one => labels.some(other => {
        const [a, b] = [one.getBoundingClientRect(), other.getBoundingClientRect()];
        return one !== other && a.left < b.right && b.left < a.right
            && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    }));
    return [...outside, ...touching].map(each => each.outerHTML.slice(0, 120));
}"""


@cache
def run(name):
    return scenarios.long_run(700) if name == "long" else scenarios.RUNS[name]()


@pytest.fixture
def show(page, tmp_path):
    def show_monitor(monitor, locale="en", **options):
        monitor.locale = locale
        return open_report(page, monitor, tmp_path, **options)

    return show_monitor


def three_requests(**options):
    sizes = (20_000, 50_000, 41_000)
    return fed([body(usage(size, out=0), stop="tool_use", **options) for size in sizes])


def gauge(card):
    return card.get_by_role("meter").first


@pytest.mark.parametrize(
    ("state", "tokens", "words", "headline"),
    [
        ("measured", "69080", "69,080 of 200,000 tokens, 35%, measured", "35%69,080 / 200,000"),
        ("updating", "69080", "69,080 of 200,000 tokens, 35%, updating", "35%69,080 / 200,000"),
        ("stale", "69080", "69,080 of 200,000 tokens, 35%, stale", "35%69,080 / 200,000"),
        (
            "upper_bound",
            "69080",
            "at most 69,080 of 200,000 tokens, 35%, upper bound",
            "≤ 35%≤ 69,080 / 200,000",
        ),
        ("unknown", None, "No reading, unknown", "— / 200,000"),
        (
            "no_window",
            "69080",
            "69,080 tokens, window not known, measured",
            "69,080window not known",
        ),
    ],
)
def test_each_state_is_named_and_unknown_is_never_zero(show, page, state, tokens, words, headline):
    card = show(scenarios.in_state(state))

    assert gauge(card).get_attribute("aria-valuenow") == tokens
    assert gauge(card).get_attribute("aria-valuetext") == words
    assert card.locator(".reading").text_content() == headline
    assert violations(page) == []


@pytest.mark.parametrize("state", ["stale", "notice", "warning", "critical", "no_usage"])
def test_each_colour_can_be_read_in_both_themes(show, page, state):
    show(scenarios.in_state(state))
    assert violations(page) == []
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".root")).to_have_attribute("data-theme", "dark")
    assert violations(page) == []


def test_the_bar_is_as_long_as_the_reading(show):
    card = show(three_requests())
    track, fill = (card.locator(part).first.bounding_box()["width"] for part in (".track", ".fill"))
    assert fill / track == pytest.approx(41_000 / 200_000, abs=0.002)


@pytest.mark.parametrize(
    ("name", "theme", "locale", "width"),
    [
        ("short", "light", "en", 344),
        ("short", "dark", "zh-CN", 984),
        ("long", "dark", "en", 640),
        ("fan-out", "light", "zh-CN", 344),
        ("fan-out", "dark", "en", 984),
        ("empty", "dark", "zh-CN", 344),
    ],
)
def test_nothing_leaks_out_or_overlaps_and_axe_finds_nothing(
    show, page, name, theme, locale, width
):
    card = show(run(name), locale, theme=theme, width=width)
    assert page.locator(".root").get_attribute("data-theme") == theme
    assert (card.evaluate(LEAKS), violations(page)) == ([], [])
    for tab in card.locator(".tabs button").all():
        tab.click()
        assert card.evaluate(LEAKS) == []
        assert name != "short" or violations(page) == []


def test_figures_explain_themselves_on_focus(show, page):
    card = show(three_requests())
    card.get_by_text("fresh 41,000").focus()
    expect(page.locator(".tip")).to_contain_text("From usage.input_tokens")


def test_the_popover_says_that_it_is_billing(show, page):
    card = show(run("fan-out"))
    card.get_by_role("button", name="By model").click()
    popover = card.locator(".models")

    expect(popover).to_contain_text("these figures are not context")
    expect(popover.locator("tbody th")).to_have_text(["claude-haiku-4-5", "claude-sonnet-4-5"])
    assert violations(page) == []


def test_hovering_gives_a_requests_details_and_the_cause_of_a_drop(show, page):
    card = show(three_requests())
    page.mouse.move(*point_at(card.locator(".chart"), 2.5 / 12))
    expect(card.locator(".hover-card")).to_contain_text("Request 3")
    expect(card.locator(".hover-card")).to_contain_text("Fell by 9,000: cause not reported")


def test_choosing_by_pointer_and_by_key_shows_the_widget_as_it_was(show, page):
    card = show(three_requests())
    page.mouse.click(*point_at(card.locator(".chart"), 1.5 / 12))
    expect(gauge(card)).to_have_attribute("aria-valuenow", "50000")
    expect(card.locator(".stat b").first).to_have_text("70,000")
    assert violations(page) == []

    page.keyboard.press("ArrowLeft")
    expect(card.locator(".status").first).to_contain_text("at request 1")
    expect(card.locator(".hover-card")).to_contain_text("Request 1")
    page.keyboard.press("Escape")
    expect(gauge(card)).to_have_attribute("aria-valuenow", "41000")


def test_zooming_by_drag_and_by_key(show, page):
    chart = show(run("long")).locator(".chart")
    page.mouse.move(*point_at(chart, 100.5 / 700))
    page.mouse.down()
    page.mouse.move(*point_at(chart, 199.5 / 700), steps=3)
    page.mouse.up()
    first, last = (int(chart.get_attribute(f"aria-value{end}")) for end in ("min", "max"))
    assert (first, last) == pytest.approx((101, 200), abs=1)

    for _ in range(3):
        page.keyboard.press("-")
    expect(chart).to_have_attribute("aria-valuemin", "1")
    expect(chart).to_have_attribute("aria-valuemax", "700")


def test_the_table_sorts_and_a_name_stays_text_in_the_page_and_the_csv(show, page):
    model = '=1+1,"<img src=x>"'
    card = show(three_requests(model=model))
    card.locator(".tabs").get_by_role("button", name="Requests").click()
    card.get_by_role("button", name="Context", exact=True).click()
    expect(card.locator("tbody tr td:nth-child(4)").filter(visible=True)).to_have_text(
        ["50,000", "41,000", "20,000"]
    )
    with page.expect_download() as download:
        card.get_by_role("button", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

    assert [(row["context"], row["change"], row["cost"]) for row in rows] == [
        ("20000", "", ""),
        ("50000", "30000", ""),
        ("41000", "-9000", ""),
    ]
    assert {row["model"] for row in rows} == {f"'{model}"}
    assert (card.locator(".model").text_content(), card.locator("img").count()) == (model, 0)


def test_a_narrow_pane_shows_the_whole_extra_cost(show):
    card = show(run("short"), width=344)
    card.get_by_role("button", name="Cache misses").click()
    assert card.locator(".panel .scroll").evaluate("box => box.scrollWidth - box.clientWidth") == 0


def test_reduced_motion_stops_the_pulse(show, page):
    card = show(scenarios.in_state("updating"))
    moving = "card => card.getAnimations({subtree: true}).length"
    assert card.evaluate(moving) > 0
    page.emulate_media(reduced_motion="reduce")
    assert card.evaluate(moving) == 0


def test_a_report_loads_nothing_and_shows_the_still_view_without_scripts(browser, tmp_path):
    three_requests().to_html(tmp_path / "report.html")
    for has_scripts, selector in ((True, ".card"), (False, ".ctxwidget-still")):
        page, requested = browser.new_page(java_script_enabled=has_scripts), []
        page.on("request", lambda request, seen=requested: seen.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator(selector)).to_contain_text("41,000")
        assert [url for url in requested if not url.startswith(("blob:", "data:"))] == [page.url]
        page.context.close()
