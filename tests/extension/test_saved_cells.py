"""What each cell holds once a notebook has run. `ask()` is 120 tokens, and `ask(LATER)` 160."""

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

WIDGET = "application/vnd.jupyter.widget-view+json"
SETUP = """
%load_ext ctxwidget
import anthropic, ipywidgets, threading
from IPython.display import clear_output
client = anthropic.Anthropic()
QUESTION = {"role": "user", "content": "What is in a.py?"}
LATER = [QUESTION, {"role": "assistant", "content": "Let me look."}, QUESTION]

def ask(messages=(QUESTION,), **options):
    return client.messages.create(
        model="claude-sonnet-4-6", max_tokens=99, messages=messages, **options
    )

opened, go = threading.Event(), threading.Event()
def agent():
    stream = ask(stream=True)
    opened.set(); go.wait()
    list(stream); ask(LATER)
"""
RESET = "%ctxwidget reset\n"
CELLS = {
    "setup": SETUP,
    "opens": "stream = ask(stream=True)",
    "goes on": "ask(LATER);",
    "reads": "_ = list(stream)",
    "half reads": RESET + "stream = ask(stream=True); _ = next(stream)",
    "reads on": "_ = list(stream)",
    "starts": RESET + "thread = threading.Thread(target=agent); thread.start(); _ = opened.wait()",
    "joins": "go.set(); thread.join()",
    "clears first": RESET + "for step in 'ab': clear_output(wait=True); print(step); _ = ask()",
    "clears last": RESET + "for step in 'ab': ask(); print(step); clear_output(wait=True)",
    "clears at once": RESET + "ask(); print('a'); clear_output(); print('b')",
    "clears for a value": RESET + "ask(); print('a'); clear_output(wait=True); 'b'",
    "clears elsewhere": RESET + "ask(); ipywidgets.Output().clear_output(); print('b')",
    "in an output": "out = ipywidgets.Output()\nwith out: _ = ask()",
    "output holds": "print(len(out.outputs))",
    "captured": "%%capture held\n_ = ask()",
    "released": "held.show()",
    "restored": "print('clear_output' in vars(get_ipython().display_pub))",
}


@pytest.fixture(scope="module")
def outputs(kernel_environment):
    folder, env = kernel_environment
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS.values())])
    NotebookClient(notebook, timeout=120).execute(cwd=folder, env=env)
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


def summary(outputs):
    """Each output that a page draws, as "live", "still" or its text."""
    bundles = [each.get("data", {"text/plain": each.get("text")}) for each in outputs]
    return [
        "live" if WIDGET in each else "still" if "text/html" in each else each["text/plain"].strip()
        for each in bundles
        if each.get("text/html") != ""
    ]


def still(outputs):
    picture, text = [each.data for each in outputs if "text/html" in each.get("data", ())]
    assert "measured" in picture["text/html"]
    return text["text/plain"]


@pytest.mark.parametrize("sender", ["opens", "half reads", "starts"])
def test_a_request_that_outlives_its_cell_ends_in_that_cell(outputs, sender):
    text = still(outputs[sender])
    assert text.startswith("Context: 120 ")
    assert "(measured" in text
    assert "This cell: 120 tokens in 1 request" in text
    assert "Total processed: 120 tokens in 1 request" in text


def test_no_other_cell_bills_it(outputs):
    assert outputs["reads"] == outputs["reads on"] == []
    assert "This cell: 160 tokens in 1 request" in still(outputs["goes on"])
    assert "This cell: 160 tokens in 1 request" in still(outputs["joins"])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("clears first", ["live", "still", "b"]),
        ("clears last", ["live", "still", "b"]),
        ("clears at once", ["live", "still", "b"]),
        ("clears for a value", ["live", "still", "'b'"]),
        ("clears elsewhere", ["live", "still", "b"]),
        ("in an output", []),
        ("output holds", ["1"]),
        ("captured", []),
        ("released", ["live", "still"]),
        ("restored", ["False"]),
    ],
)
def test_a_cleared_cell_keeps_its_meter_and_a_diverted_one_has_none(outputs, cell, expected):
    assert summary(outputs[cell]) == expected


def test_a_call_between_cells_is_in_the_next_cells_bill(kernel):
    starter = kernel.run(
        "import threading, pathlib, time\n"
        "def later():\n"
        "    while not pathlib.Path('go').exists(): time.sleep(0.01)\n"
        "    ask(); print(6 * 7, flush=True)\n"
        "threading.Thread(target=later).start()"
    )
    (kernel.folder / "go").touch()
    kernel.wait_until(lambda: starter.printed.startswith("42"))
    assert "This cell: 120 tokens in 1 request" in kernel.run("pass").stills[0]
    assert kernel.run("pass").stills == []
