"""The teaching views: on a page of their own, and with the ipywidgets controls in JupyterLab."""

import pytest
from browser.reports import violations
from playwright.sync_api import expect

from ctxwidget import ContextMonitor
from ctxwidget.teaching import Agent, Columns, Playground, WrongMeters, simulate
from ctxwidget.view.report import write_page
from ctxwidget.view.words import Words

pytestmark = pytest.mark.slow

EVERYTHING = Agent(
    steps=30,
    result=6_000,
    caching=True,
    compacts_at=100_000,
    subagents=2,
    subagent_model="sim-small",
)
SPILLS = """card => {
    const { left, right } = card.getBoundingClientRect();
    const spills = ({ width, x }) => width > 0 && (x < left - 0.5 || x + width > right + 0.5);
    const parts = [...card.querySelectorAll("*")];
    return parts.filter(each => spills(each.getBoundingClientRect())).map(each => each.outerHTML);
}"""


@pytest.fixture
def show(page, tmp_path):
    """Draw a view with no kernel, `width` pixels wide, and give its first card."""

    def open_page(view, *, locale="en", theme="light", width=960, motion="reduce"):
        file = tmp_path / "view.html"
        write_page(file, "teaching", view.frame, Words(locale, "teaching"), title="Lesson")
        page.emulate_media(color_scheme=theme, reduced_motion=motion)
        page.set_viewport_size({"width": width + 24, "height": 1400})
        page.goto(file.as_uri())
        page.locator(".lesson").first.wait_for()
        return page.locator(".lesson").first

    return open_page


def figures(card):
    return card.locator(".figure .large")


def boxes(card, selector):
    return [each.bounding_box() for each in card.locator(selector).all()]


def test_heights_are_to_scale_and_the_pile_is_the_bill(show):
    card = show(Columns(simulate(Agent())))
    # The axis is 210 pixels, and ends first at the tallest column and then at the bill.
    heights = [box["height"] * 5_100 / 210 for box in boxes(card, ".column")]
    assert heights == pytest.approx([2_100, 3_100, 4_100, 5_100], abs=5)
    reread = [box["height"] * 5_100 / 210 for box in boxes(card, ".column .reread")]
    assert reread == pytest.approx([0, 2_100, 3_100, 4_100], abs=5)

    card.get_by_role("button", name="Piled up").click()
    expect(card).to_contain_text("the height of the pile")
    [area] = boxes(card, ".area")
    tops = [(area["y"] + 210 - box["y"]) * 14_400 / 210 for box in boxes(card, ".column")]
    assert tops == pytest.approx([2_100, 5_200, 9_300, 14_400], abs=15)


def test_the_keyboard_steps_and_scrubs(show, page):
    card = show(Columns(simulate(Agent(steps=2, compacts_at=4_000))))
    expect(figures(card)).to_have_text(["3,100", "13,300"])
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(figures(card)).to_have_text(["unknown", "10,200"])
    expect(card.get_by_role("slider")).to_have_attribute("aria-valuetext", "Compaction")

    for key in ("Tab", "Tab", "Tab", "Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(figures(card)).to_have_text(["3,100", "5,200"])
    expect(card.locator(".wire code").first).to_contain_text("message_start input_tokens: 3000")
    expect(card.locator(".wire code").last).to_have_text("message_delta output_tokens: 100")


def test_a_click_on_a_column_goes_to_it(show):
    card = show(Columns(simulate(Agent())))
    card.locator(".column").nth(1).click()
    expect(figures(card)).to_have_text(["3,100", "5,200"])
    expect(card.locator(".column[data-when=ahead]")).to_have_count(2)


def test_play_runs_from_the_start_to_the_end_and_can_be_paused(show):
    card = show(Columns(simulate(Agent(steps=60))))
    slider = card.get_by_role("slider")
    card.get_by_role("button", name="Play").click()
    card.get_by_role("button", name="Pause").click()
    assert int(slider.input_value()) < 60
    slider.fill("57")
    card.get_by_role("button", name="Play").click()
    expect(slider).to_have_value("60")
    expect(card.get_by_role("button", name="Play")).to_be_visible()


@pytest.mark.parametrize(("motion", "moves"), [("reduce", False), ("no-preference", True)])
def test_columns_glide_unless_motion_is_reduced(show, motion, moves):
    column = show(Columns(simulate(Agent())), motion=motion).locator(".column").first
    assert (column.evaluate("each => getComputedStyle(each).transitionDuration") != "0s") == moves


def test_wrong_figures_are_struck_out_and_only_the_truth_is_a_meter(show):
    card = show(WrongMeters(simulate(Agent())))
    expect(card.get_by_role("meter")).to_have_attribute("aria-valuenow", "5100")
    expect(card.locator("s")).to_have_text(["14,400", "7%", "100", "<1%"])
    expect(card.locator("[data-meter=cache]")).to_contain_text("This traffic does not show this")


def test_a_meter_that_is_right_here_leads_to_where_it_fails(show):
    card = show(WrongMeters(simulate(EVERYTHING)))
    card.get_by_role("button", name="See it fail: Compaction").press("Enter")
    expect(card.locator("[data-meter=zero] s")).to_have_text(["0", "0%"])
    assert card.get_by_role("meter").get_attribute("aria-valuenow") is None
    expect(card.get_by_role("slider")).to_be_focused()


def test_a_name_stays_text(show):
    monitor = ContextMonitor()
    with monitor.subagent("<img src=x>"):
        monitor.feed({"type": "message", "usage": {"input_tokens": 9, "output_tokens": 1}})
    expect(show(Columns(monitor)).locator(".stop")).to_have_text("Request 1 · <img src=x>")


@pytest.mark.parametrize(
    ("locale", "theme", "width"),
    [("en", "light", 320), ("en", "dark", 960), ("zh-CN", "dark", 320), ("zh-CN", "light", 640)],
)
def test_every_view_fits_and_passes_axe(show, page, locale, theme, width):
    def inspect():
        assert violations(page) == []
        assert [each.evaluate(SPILLS) for each in page.locator(".lesson").all()] in ([[]], [[], []])

    look = {"locale": locale, "theme": theme, "width": width}
    card = show(Columns(simulate(Agent(caching=True))), **look)
    inspect()
    card.locator(".choices button").last.click()
    inspect()
    card = show(WrongMeters(simulate(EVERYTHING)), **look)
    inspect()
    card.locator(".jump").click()
    inspect()
    show(Playground("compaction").children[1], **look)
    inspect()


def test_a_lesson_in_jupyterlab(open_notebook, page):
    notebook = open_notebook(
        "from ctxwidget import ContextMonitor\n"
        "from ctxwidget.teaching import *\n"
        "from ctxwidget.teaching.course import practice\n"
        "monitor = ContextMonitor()\n"
        "Columns(monitor)",
        "practice.run_agent(monitor, 'Read 3 pages.');",
        "Playground()",
    )
    notebook.run(0)
    expect(notebook.cell(0).locator(".empty")).to_contain_text("No request yet.")
    notebook.run(1, 2)
    expect(figures(notebook.cell(0))).to_have_text(["5,100", "14,400"])
    expect(notebook.cell(0).locator(".ctxwidget-still")).to_be_hidden()

    playground = notebook.cell(2)
    tiles = playground.locator(".tile .large")
    expect(tiles).to_have_text(["84,100", "905,100", "$2.74"])
    playground.get_by_role("slider", name="Steps", exact=True).press("ArrowRight")
    expect(tiles).to_have_text(["88,200", "993,300", "$3.01"])
    playground.get_by_role("button", name="Caching").press("Enter")
    expect(tiles).to_have_text(["84,100", "905,100", "$0.59"])
    expect(playground.get_by_role("button", name="Caching", pressed=True)).to_be_visible()
    threshold = playground.get_by_role("slider", name="Compact at")
    expect(threshold).to_have_attribute("aria-valuetext", "never")
    assert violations(page, ".ctxwidget-playground") == []

    notebook.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(playground.locator(".root")).to_have_attribute("data-theme", "dark")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    assert violations(page, ".ctxwidget-playground") == []

    stills = [cell.outputs[-1].data for cell in notebook.save().cells if cell.outputs]
    assert "14,400" in stills[0]["text/html"]
    assert stills[1]["text/plain"].startswith("Context: 84,100")


def test_the_playgrounds_controls_show_what_is_in_use(open_notebook):
    notebook = open_notebook("from ctxwidget.teaching import *\nPlayground()")
    notebook.run(0)
    playground = notebook.cell(0)
    billed, stop = playground.locator(".tile.billed .large"), playground.locator(".stop")

    def type_in(name, text, shown):
        box = playground.get_by_role("textbox", name=name)
        box.fill(text)
        box.press("Enter")
        expect(box).to_have_value(shown)
        expect(playground.get_by_role("slider", name=name)).to_have_attribute(
            "aria-valuetext", shown
        )

    type_in("Result size", "900", "900")
    expect(billed).to_have_text("254,100")
    type_in("Result size", "1.4k", "1,400")
    expect(billed).to_have_text("359,100")
    type_in("Result size", "lots", "1,400")
    playground.get_by_role("slider", name="Result size").press("ArrowRight")
    expect(playground.get_by_role("textbox", name="Result size")).to_have_value("2,000")
    type_in("Result size", "20k", "20,000")
    expect(playground.locator(".tile.cost")).to_contain_text("overflowed after step 10")
    type_in("Result size", "2k", "2,000")
    expect(playground).not_to_contain_text("overflowed")
    type_in("Compact at", "10k", "10,000")
    expect(playground).to_contain_text("compaction cuts the history")
    type_in("Subagents", "8", "8")
    expect(playground.get_by_role("textbox", name="Steps")).to_have_value("40")
    expect(playground).to_contain_text("Steps went up to 40.")

    for preset, last in [("Growth", 21), ("Growth", 21), ("Compaction", 45)]:
        before = stop.inner_text()
        playground.get_by_role("button", name="Step back").click()
        expect(stop).not_to_have_text(before)
        playground.get_by_role("button", name=preset, exact=True).click()
        expect(stop).to_have_text(f"Request {last}")
    expect(playground.get_by_role("textbox", name="Compact at")).to_have_value("20,000")


def test_answers_that_are_not_python_and_presentation_mode(open_notebook, page):
    notebook = open_notebook(
        "from ctxwidget.teaching import *\nfrom ctxwidget.teaching.course import check\n"
        "WrongMeters(simulate(Agent()))",
        'choice = c\ncheck("2.3", choice)',
        'billed = 14 400\ncheck("1.2", billed)',
    )
    notebook.run(0, 1, 2)
    expect(notebook.cell(1)).to_contain_text("Right.")
    expect(notebook.cell(2)).to_contain_text("Right.")
    cause = notebook.cell(0).locator(".about p").first
    expect(cause).to_have_css("font-size", "12px")
    notebook.command("application:toggle-presentation-mode")
    # The lesson's own text goes from 14 pixels to 17.
    expect(cause).to_have_css("font-size", "14.5714px")
