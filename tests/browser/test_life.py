"""Four views of one run in real JupyterLab, as they lose the page, the line or the kernel."""

import re

import pytest
from browser.reports import violations
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

# `ask(n)` reads n + 1 while it is in flight, and n + 500 in the end.
SETUP = """
%load_ext ctxwidget
import ctxwidget, httpx, json
from browser.signals import await_signal
from traffic import body, fed, stream, usage

def ask(tokens, pause=None):
    def events():
        for event in stream(tokens, 500):
            yield f"data: {json.dumps(event)}\\n\\n".encode()
            if pause and event["type"] == "message_start":
                await_signal(pause)
    headers = {"content-type": "text/event-stream"}
    reply = httpx.Response(200, headers=headers, content=events())
    transport = httpx.MockTransport(lambda _: reply)
    messages.append({"role": "assistant" if len(messages) % 2 else "user", "content": str(tokens)})
    httpx.Client(transport=transport).post("http://127.0.0.1/v1/messages", json={
        "model": "claude-sonnet-4-5", "max_tokens": 999, "stream": True, "messages": messages})

messages = []
monitor = %ctxwidget monitor
"""
VIEWS = ["monitor", "monitor.widget()", "ctxwidget.compare({'run': monitor})"]
SHOWN, HELD, COMPARED, CALLING = 1, 2, 3, 4
METERS, EVERY_VIEW = (SHOWN, HELD, CALLING), (SHOWN, HELD, COMPARED, CALLING)
# Each of anywidget's modules takes longer than the 2 s that it is given.
SLOW_MODULES = """{
    const create = URL.createObjectURL;
    const wait = "await new Promise(resolve => setTimeout(resolve, 2500));";
    URL.createObjectURL = blob =>
        create(blob.type === "text/javascript" ? new Blob([wait, blob], {type: blob.type}) : blob);
}"""


def live(notebook, index):
    return notebook.cell(index).locator(".ctxwidget-live")


def expect_figures(notebook, tokens, meters=METERS):
    for index in meters:
        expect(notebook.gauge(index)).to_have_attribute("aria-valuenow", str(tokens))
    expect(live(notebook, COMPARED).locator("tbody")).to_contain_text(f"{tokens:,}")


def expect_live(notebook):
    expect(notebook.page.locator(".rest")).to_have_count(0)
    for index in EVERY_VIEW:
        expect(live(notebook, index)).to_have_count(1)
        expect(notebook.cell(index).locator(".ctxwidget-still")).to_be_hidden()


def expect_at_rest(notebook, cause):
    for index in EVERY_VIEW:
        expect(notebook.cell(index).locator(".rest")).to_have_text(
            re.compile(rf"Not live: {cause}\. As of \w+ \d+, \d\d:\d\d\.")
        )
        expect(live(notebook, index)).not_to_contain_text(re.compile("updating|in flight"))
    endless = """host => host.shadowRoot.getAnimations()
        .filter(each => each.animationName === "pulse").length"""
    assert [live(notebook, index).evaluate(endless) for index in EVERY_VIEW] == [0] * 4


def expect_stills(notebook, tokens, views=EVERY_VIEW):
    for index in views:
        expect(notebook.cell(index).locator(".ctxwidget-still")).to_contain_text(f"{tokens:,}")


def expect_stills_alone(notebook, tokens, views=EVERY_VIEW):
    expect_stills(notebook, tokens, views)
    for index in EVERY_VIEW:
        expect(notebook.cell(index).locator(".ctxwidget-still")).to_be_visible()
        assert not re.search("Loading widget|Error", notebook.cell(index).inner_text())


def test_reloads_while_busy_and_while_idle(open_notebook):
    busy = "ask(20_000, 'one')\nask(30_000, 'two')"
    notebook = open_notebook(SETUP, *VIEWS, busy, "ask(40_000)")
    notebook.run(0, 1, 2, 3)
    notebook.start(CALLING)
    expect_figures(notebook, 20_001)

    notebook.save()
    notebook.reload()
    expect_figures(notebook, 20_001)
    expect_live(notebook)
    notebook.signal("one")
    expect_figures(notebook, 30_001)
    notebook.signal("two")
    expect_figures(notebook, 30_500)
    expect_stills(notebook, 30_500)

    notebook.save()
    notebook.reload()
    expect_figures(notebook, 30_500)
    expect_live(notebook)
    notebook.run(5)
    expect_figures(notebook, 40_500, (SHOWN, HELD, 5))
    expect_stills(notebook, 40_500, (SHOWN, HELD, COMPARED))

    notebook.save()
    notebook.reopen_with_no_kernel()
    expect_stills_alone(notebook, 40_500, (SHOWN, HELD, COMPARED, 5))
    expect_stills(notebook, 30_500, [CALLING])
    # An ended cell's reading cannot fall behind, and the others can.
    dated = [
        index for index in EVERY_VIEW if "Not live. As of 20" in notebook.cell(index).inner_text()
    ]
    assert dated == [SHOWN, HELD, COMPARED]


def test_a_cut_line_while_busy_and_while_idle_then_a_restart_while_idle(open_notebook, page):
    long_run = "fed([body(usage(1_000 + n, out=0), stop='tool_use') for n in range(1, 1_001)])"
    notebook = open_notebook(
        SETUP, *VIEWS, "ask(20_000, 'one')\nask(30_230)", f"long = {long_run}\nlong"
    )
    notebook.run(0, 1, 2, 3, 5)
    notebook.start(CALLING)
    expect_figures(notebook, 20_001)

    notebook.disconnect()
    expect_at_rest(notebook, "out of touch with the kernel")
    expect_figures(notebook, 20_001)
    notebook.signal("one")
    notebook.reconnect()
    expect_figures(notebook, 30_730)
    expect_live(notebook)

    notebook.disconnect()
    expect_at_rest(notebook, "out of touch with the kernel")
    notebook.reconnect()
    expect_live(notebook)
    expect_stills(notebook, 30_730)

    notebook.restart()
    expect_at_rest(notebook, "the kernel is gone")
    expect_figures(notebook, 30_730)
    meter, comparison = live(notebook, 5), live(notebook, COMPARED)
    meter.locator(".tabs").get_by_role("button", name="Requests").click()
    with page.expect_download() as download:
        meter.get_by_role("button", name="latest 200").click()
    assert len(download.value.path().read_text(encoding="utf-8").splitlines()) == 201
    meter.get_by_role("button", name="999", exact=True).click()
    expect(notebook.gauge(5)).to_have_attribute("aria-valuenow", "1999")
    meter.get_by_role("button", name="What fills it").click()
    expect(meter).to_contain_text("the kernel cannot be asked")
    comparison.locator("tbody").get_by_role("button", name="run").click()
    expect(comparison).to_contain_text("not in this page")
    assert violations(page, ".ctxwidget-live") == []

    notebook.save()
    notebook.reload()
    expect(notebook.cell(HELD).get_by_text("model not found")).to_have_css("display", "none")
    expect_stills_alone(notebook, 30_730)


def test_an_unsaved_meter_comes_back_and_a_restart_in_a_request_ends_it(open_notebook):
    notebook = open_notebook(SETUP, *VIEWS, "ask(20_000)\nask(30_000, 'never')")
    notebook.run(0, 1, 2, 3)
    notebook.save()
    notebook.start(CALLING)
    expect_figures(notebook, 30_001)
    notebook.reload()
    expect_figures(notebook, 30_001)
    expect_stills(notebook, 30_001)

    notebook.restart()
    expect_at_rest(notebook, "the kernel is gone")
    expect_figures(notebook, 30_001)

    notebook.save()
    notebook.reopen_with_no_kernel()
    expect_stills_alone(notebook, 30_001)
    for index in METERS:
        # The server interrupts a kernel first, which may leave it time to end the request.
        expect(notebook.cell(index)).to_contain_text(re.compile("unfinished|stale"))


def test_views_that_load_late_catch_up_though_the_first_output_is_cleared(open_notebook, page):
    page.add_init_script(SLOW_MODULES)
    notebook = open_notebook(SETUP + "monitor", *VIEWS, "ask(20_000)", "ask(30_000)")
    notebook.run(0)
    page.evaluate("window.notebook.model.cells.get(0).clearExecution()")
    notebook.run(1, 2, 3, 4)
    expect_figures(notebook, 20_500)
    expect_live(notebook)
    notebook.run(5)
    expect_figures(notebook, 30_500, (SHOWN, HELD, 5))


def test_a_meter_that_is_cleared_after_a_reload_saves_its_last_reading(open_notebook):
    loop = """
from IPython.display import clear_output
for tokens, pause in [(20_000, "one"), (30_000, None), (40_000, None)]:
    ask(tokens, pause)
    clear_output(wait=True)
    print(tokens)
"""
    notebook = open_notebook(SETUP, loop)
    notebook.run(0)
    notebook.start(1)
    expect(notebook.gauge(1)).to_have_attribute("aria-valuenow", "20001")
    notebook.save()
    notebook.reload()
    expect(notebook.gauge(1)).to_have_attribute("aria-valuenow", "20001")
    notebook.signal("one")
    expect_stills(notebook, 40_500, [1])
    expect(live(notebook, 1)).to_have_count(1)


def test_the_view_of_a_monitor_that_was_replaced_is_not_live(open_notebook):
    named = "%%ctxwidget trial\nask(20_000)"
    shown = ["%ctxwidget", "%ctxwidget show trial", "monitor"]
    notebook = open_notebook(SETUP, named, *shown, named, "%ctxwidget reset")

    def resting():
        return [notebook.cell(index).locator(".rest").count() for index in (2, 3, 4)]

    notebook.run(0, 1, 2, 3, 4)
    expect(live(notebook, 3)).to_have_count(1)
    notebook.run(5)
    expect(notebook.cell(3).locator(".rest")).to_contain_text("Not live")
    assert resting() == [0, 1, 0]
    notebook.run(6)
    expect(notebook.cell(2).locator(".rest")).to_contain_text("Not live")
    assert resting() == [1, 1, 0]
