"""What a calling cell costs under the extension, as 300 of them gather in one notebook.

nbclient runs the notebook in a real kernel. Each cell adds a step to one conversation. Its time is
the kernel's CPU time from its call to the next cell's, and the peer is the notebook's own start.

python benchmarks/cells.py
"""

import json
from itertools import pairwise
from statistics import median

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

CELLS, SAMPLE = 300, 50
SETUP = """
%load_ext ctxwidget
import httpx, time
history, moments = [], []

def answer(_):
    usage = {"input_tokens": 10 * len(history), "output_tokens": 1}
    reply = {"id": f"msg_{len(history)}", "type": "message", "role": "assistant", "content": []}
    return httpx.Response(200, json=reply | {"stop_reason": "end_turn", "usage": usage})

client = httpx.Client(transport=httpx.MockTransport(answer), base_url="http://127.0.0.1:9")

def call():
    moments.append(time.process_time())
    history.append({"role": "user", "content": f"Step {len(moments)}"})
    body = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": history}
    client.post("/v1/messages", json=body)
    history.append({"role": "assistant", "content": "Done"})
"""

if __name__ == "__main__":
    codes = [SETUP, *["call()"] * CELLS, "print(moments)"]
    notebook = new_notebook(cells=[new_code_cell(code) for code in codes])
    NotebookClient(notebook, kernel_name="python3").execute()
    moments = json.loads("".join(output.text for output in notebook.cells[-1].outputs))
    times = [after - before for before, after in pairwise(moments)]
    first, last = median(times[:SAMPLE]), median(times[-SAMPLE:])
    print(f"a cell stores {len(nbformat.writes(notebook)) / CELLS / 1e3:.0f} KB")
    print(f"a cell takes {first * 1e3:.0f} ms at first, and {last / first:.2f} times that at last")
