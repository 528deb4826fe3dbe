"""A plain SDK notebook in JupyterLab, to which only `%load_ext ctxwidget` is added."""

import threading

import pytest
from playwright.sync_api import expect

from ctxwidget.offline import Reply

pytestmark = pytest.mark.slow

AGENT = """
import anthropic

client = anthropic.Anthropic(base_url={url!r}, api_key="dummy")
messages = []

def chat(text):
    messages.append({{"role": "user", "content": text}})
    with client.messages.stream(model="claude-haiku-4-5", max_tokens=99, messages=messages) as s:
        messages.append({{"role": "assistant", "content": s.get_final_text()}})
"""
PROMPT_TOKENS = {"One.": 20_000, "Two.": 90_000, "Three.": 130_000}


def test_the_gauge_moves_and_each_cell_keeps_its_reading(open_notebook, serve):
    first_is_seen = threading.Event()

    def script(request):
        if request.prompt == "Two.":
            first_is_seen.wait(120)
        return Reply("Yes.", usage={"input": PROMPT_TOKENS[request.prompt], "output": 500})

    notebook = open_notebook(
        "%load_ext ctxwidget",
        AGENT.format(url=serve(script).url),
        "chat('One.')\nchat('Two.')",
        "chat('Three.')",
    )
    notebook.run(0, 1)
    notebook.start(2)
    expect(notebook.gauge(2)).to_have_attribute("aria-valuenow", "20500")
    assert notebook.is_busy()
    first_is_seen.set()
    notebook.wait()
    expect(notebook.gauge(2)).to_have_attribute("aria-valuenow", "90500")

    notebook.run(3)
    expect(notebook.gauge(3)).to_have_attribute("aria-valuenow", "130500")
    expect(notebook.gauge(2)).to_have_attribute("aria-valuenow", "90500")
    expect(notebook.cell(3)).to_contain_text("This cell")
    meters = [notebook.cell(index).locator("[role=meter]:visible").count() for index in range(4)]
    assert meters == [0, 0, 1, 1]


def test_one_meter_stays_through_clears_and_in_an_output_and_a_short_call_unfolds(
    open_notebook, serve
):
    server = serve(lambda request: Reply("Yes.", usage={"input": 700, "output": 50}))
    notebook = open_notebook(
        "%load_ext ctxwidget\nimport ipywidgets\nfrom browser.signals import await_signal\n"
        "from IPython.display import clear_output" + AGENT.format(url=server.url),
        "for step in ('first', 'second'):\n"
        "    chat(step); clear_output(wait=True); print(step, 'step')\nawait_signal('seen')",
        "out = ipywidgets.Output(); display(out)\nwith out: chat('Third.')",
        "chat('Fourth.')",
    )
    notebook.run(0)
    notebook.start(1)
    expect(notebook.cell(1)).to_contain_text("second step")
    expect(notebook.gauge(1)).to_have_attribute("aria-valuenow", "750")
    expect(notebook.cell(1)).not_to_contain_text("first step")
    notebook.signal("seen")
    notebook.wait()

    notebook.run(2, 3)
    expect(notebook.cell(3).locator(".one-line")).to_contain_text("750 in this cell")
    notebook.cell(3).get_by_role("button", name="The whole meter").click()
    expect(notebook.cell(3).locator(".bills")).to_contain_text("3,000")
    for index in (1, 2, 3):
        cell = notebook.page.locator(".jp-Notebook .jp-Cell").nth(index)
        expect(cell.locator(":is(.card, .ctxwidget-still):visible")).to_have_count(1)
