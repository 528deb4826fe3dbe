"""The live widget in real JupyterLab, with a real kernel."""

import csv

import pytest
from browser.reports import point_at, violations
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SDK_SETUP = """
import anthropic, ctxwidget
from browser.signals import await_signal
from ctxwidget.offline import OfflineServer, Reply

def script(request):
    counts = {"input": 30_000 * int(request.prompt), "cache_read": 0, "cache_write": 0}
    return Reply("Here is a reply.", usage=counts | {"output": 500})

server = OfflineServer(script)
client = anthropic.Anthropic(base_url=server.url, api_key="dummy")
monitor = ctxwidget.ContextMonitor(200_000)
monitor
"""
SDK_LOOP = """
for step in (1, 2, 3):
    messages = [{"role": "user", "content": str(step)}]
    stream = client.messages.create(
        model="claude-sonnet-4-6", max_tokens=999, messages=messages, stream=True
    )
    for event in monitor.track(stream):
        if event.type == "content_block_start":
            await_signal("started")
    await_signal("ended")
"""


def expect_reading(gauge, tokens):
    expect(gauge).to_have_attribute("aria-valuenow", str(tokens))


def test_the_gauge_moves_in_a_busy_cell_and_outlives_a_reload_and_the_kernel(open_notebook, page):
    notebook = open_notebook(SDK_SETUP, SDK_LOOP, "monitor", "monitor.mark_cleared()")
    notebook.run(0)
    gauge, still = notebook.gauge(0), notebook.cell(0).locator(".ctxwidget-still")
    expect(gauge).to_have_attribute("aria-valuetext", "No reading, unknown")
    expect(still).to_be_hidden()

    notebook.start(1)
    for step, percent in ((1, 15), (2, 30), (3, 45)):
        expect(gauge).to_have_attribute(
            "aria-valuetext", f"{30 * step},001 of 200,000 tokens, {percent}%, updating"
        )
        notebook.signal("started")
        expect(gauge).to_have_attribute(
            "aria-valuetext", f"{30 * step},500 of 200,000 tokens, {percent}%, measured"
        )
        assert notebook.is_busy()
        notebook.signal("ended")
    notebook.wait()
    expect_reading(gauge, 90_500)
    expect(notebook.cell(0).locator(".bills")).to_contain_text("Total processed181,500")
    assert violations(page, ".ctxwidget-live") == []

    # Two views agree, also on the chosen request.
    notebook.run(2)
    page.mouse.click(*point_at(notebook.cell(2).locator(".chart"), 0.5 / 12))
    expect_reading(gauge, 30_500)
    page.keyboard.press("Escape")
    expect_reading(gauge, 90_500)

    notebook.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(notebook.cell(0).locator(".root")).to_have_attribute("data-theme", "dark")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    assert violations(page, ".ctxwidget-live") == []
    notebook.command("apputils:change-theme", theme="JupyterLab Light")
    expect(notebook.cell(0).locator(".root")).to_have_attribute("data-theme", "light")

    notebook.save()
    notebook.reload()
    expect_reading(gauge, 90_500)
    notebook.run(3)
    expect(gauge).to_have_attribute("aria-valuetext", "No reading, unknown")

    notebook.save()
    notebook.shut_down()
    notebook.reload()
    expect(still).to_be_visible()
    expect(still).to_contain_text("90,500")
    expect(notebook.cell(0).get_by_text("model not found")).to_have_css("display", "none")


LONG_SETUP = """
import gc
from browser.signals import await_signal
from traffic import body, fed, usage

size_of = lambda number: 150_000 if number == 77 else 1_000 + number
monitor = fed([body(usage(size_of(n), out=0), stop="tool_use") for n in range(1, 2_501)])
widget = monitor.widget()
widget
"""


def test_a_busy_kernel_leaves_the_frame_usable_and_the_rest_follows(open_notebook, page):
    notebook = open_notebook(
        LONG_SETUP,
        "await_signal('free')",
        "print(widget.selected)",
        "del monitor, widget\n%reset -f out\n_ = gc.collect()",
    )
    notebook.run(0)
    view, gauge = notebook.cell(0), notebook.gauge(0)
    view.locator(".tabs").get_by_role("button", name="Requests").click()
    largest = view.locator(".panel tbody tr").first

    notebook.start(1)
    page.wait_for_function("window.notebook.sessionContext.session.kernel.status === 'busy'")
    view.get_by_role("button", name="2,400", exact=True).click()
    expect_reading(gauge, 3_400)
    view.get_by_role("button", name="Context", exact=True).click()
    expect(largest).to_contain_text("3,500")
    expect(view).to_contain_text("The rest follows when the kernel is free.")
    notebook.signal("free")
    notebook.wait()
    expect(largest).to_contain_text("150,000")
    notebook.run(2)
    expect(notebook.cell(2)).to_have_text("2400")

    chart = view.locator(".chart")
    page.mouse.move(*point_at(chart, 0.001))
    page.mouse.down()
    page.mouse.move(*point_at(chart, 0.03), steps=3)
    page.mouse.up()
    expect(view.locator(".key .note")).to_have_count(0)
    chart.press("Home")
    chart.press("ArrowRight")
    expect_reading(gauge, 1_002)

    with page.expect_download() as download:
        view.get_by_role("button", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [int(row["request"]) for row in csv.DictReader(file)] == list(range(1, 2_501))

    # Once Python has let go of both, the page keeps the last frame, with no kernel to ask.
    notebook.run(3)
    view.locator(".tabs").get_by_role("button", name="Requests").click()
    expect_reading(gauge, 1_002)


def test_compact_views_and_the_side_panel(open_notebook, page):
    notebook = open_notebook(
        "from browser import scenarios\n"
        "for steps in (1, 2): display(scenarios.working(steps).monitor.widget(compact=True))\n"
        "import gc; _ = gc.collect()",
        "agent = scenarios.working(1)\npinned = agent.monitor.widget(locale='zh-CN')\npinned.pin()",
        "agent.request()",
        "pinned.close()",
    )
    notebook.run(0, 1)
    lines = notebook.cell(0).locator(".compact")
    expect(lines.locator(".counts")).to_have_text(["7,100 / 200,000", "24,680 / 200,000"])
    assert lines.first.bounding_box()["height"] < 40
    assert violations(page, ".ctxwidget-live") == []

    panel = page.locator("#jp-right-stack")
    expect_reading(panel.get_by_role("meter"), 7_100)
    expect(panel).to_contain_text("累计处理")
    notebook.run(2)
    expect_reading(panel.get_by_role("meter"), 24_680)
    notebook.run(3)
    expect(panel.get_by_role("meter")).to_have_count(0)
