"""In each host the gauge moves while a cell is busy, and a request can be chosen."""

from textwrap import indent

import pytest
from browser import hosts
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SHOW = """from browser import scenarios
from browser.signals import await_signal
agent = scenarios.working(1)
agent.monitor"""
# The burst is over before its last frame is due, so that one has to come from the timer.
WORK = """await_signal("go")
for _ in range(8):
    agent.call("grep", 820)
await_signal("end")"""
CHATTER = """for line in range(600):
    print(line, flush=True)
agent.request()"""


def check_gauge(page, folder):
    gauge = page.get_by_role("meter").first
    expect(gauge).to_have_attribute("aria-valuenow", "7100")
    (folder / "go.signal").touch()
    expect(gauge).to_have_attribute("aria-valuenow", "31680")
    (folder / "end.signal").touch()

    page.get_by_role("slider").press("Home")
    expect(gauge).to_have_attribute("aria-valuenow", "7100")
    page.get_by_role("button", name="What fills it").click()
    expect(page.locator(".shares li").first).to_contain_text("tool definitions")
    expect(page.locator(".ctxwidget-still")).to_be_hidden()


def test_notebook_7_also_when_the_server_drops_messages(page, tmp_path):
    limit = "--ZMQChannelsWebsocketConnection.iopub_msg_rate_limit=40"
    with hosts.jupyter(tmp_path, "notebook", limit) as host:
        notebook = hosts.Notebook(host, page, [SHOW, WORK, CHATTER], route="notebooks")
        notebook.run(0)
        notebook.start(1)
        check_gauge(page, tmp_path)

        page.get_by_role("button", name="Back to now").click()
        notebook.run(2)
        expect(notebook.cell(2)).to_contain_text("IOPub message rate exceeded")
        expect(notebook.gauge(0)).to_have_attribute("aria-valuenow", "32680")
        expect(page.locator(".ctxwidget-still")).to_contain_text("32,680")


def test_voila(page, tmp_path):
    with hosts.voila(tmp_path) as host:
        page.goto(f"{host.url}/voila/render/{host.write([SHOW, WORK])}?token={host.token}")
        check_gauge(page, tmp_path)


def test_marimo(page, tmp_path):
    (tmp_path / "app.py").write_text(
        "import marimo\napp = marimo.App()\n\n"
        f"@app.cell\ndef _():\n{indent(SHOW, '    ')}\n    return agent, await_signal\n\n"
        f"@app.cell\ndef _(agent, await_signal):\n{indent(WORK, '    ')}\n    return\n",
        encoding="utf-8",
    )
    with hosts.marimo(tmp_path, "app.py") as host:
        page.goto(f"{host.url}/?access_token={host.token}")
        check_gauge(page, tmp_path)
