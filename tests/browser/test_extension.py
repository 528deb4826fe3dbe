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
