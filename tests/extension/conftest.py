import ast
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from claude_cli import environment, read_notes
from jupyter_client.manager import start_new_kernel
from sdk_runs import two_steps

from ctxwidget.offline import OfflineServer, Reply

WIDGET = "application/vnd.jupyter.widget-view+json"
SECONDS = 120
SETUP = """
import anthropic
client = anthropic.Anthropic()
QUESTION = {"role": "user", "content": "What is in a.py?"}
LATER = [QUESTION, {"role": "assistant", "content": "Let me look."}, QUESTION]

def ask(messages=(QUESTION,), client=client, **options):
    return client.messages.create(
        model="claude-sonnet-4-6", max_tokens=99, messages=messages, **options
    )
"""


def script(request):
    if "Read" in request.tools:
        return read_notes(request)
    if request.prompt == "Go on for ever.":
        return Reply("word " * 20_000, usage={"input": 100})
    return two_steps(request)


@dataclass
class Cell:
    """An execution. Messages that come later, but are addressed to it, are added to it."""

    id: str
    messages: list
    reply: dict | None = None

    def of_type(self, kind):
        return [each["content"] for each in self.messages if each["msg_type"] == kind]

    @property
    def widgets(self):
        displays = self.of_type("display_data")
        return [each["data"][WIDGET]["model_id"] for each in displays if WIDGET in each["data"]]

    @property
    def stills(self):
        """The text of each view that is saved with the notebook."""
        displays = self.of_type("display_data")
        bundles = [each["data"] for each in displays]
        return [each["text/plain"] for each in bundles if {"text/html", "text/plain"} <= {*each}]

    @property
    def printed(self):
        return "".join(each["text"] for each in self.of_type("stream"))

    @property
    def value(self):
        [result] = self.of_type("execute_result")
        return ast.literal_eval(result["data"]["text/plain"])


class Kernel:
    def __init__(self, folder, env):
        self.folder = folder
        self.manager, self.client = start_new_kernel(SECONDS, cwd=folder, env=env)
        self.by_cell = defaultdict(list)

    def start(self, code):
        cell_id = self.client.execute(code, stop_on_error=False)
        return Cell(cell_id, self.by_cell[cell_id])

    def wait_until(self, is_ready):
        while not is_ready():
            message = self.client.get_iopub_msg(timeout=SECONDS)
            self.by_cell[message["parent_header"].get("msg_id")].append(message)

    def finish(self, cell):
        self.wait_until(lambda: {"execution_state": "idle"} in cell.of_type("status"))
        while (reply := self.client.get_shell_msg(timeout=SECONDS))["msg_type"] != "execute_reply":
            pass
        cell.reply = reply["content"]
        return cell

    def run(self, code, *, fails=False):
        cell = self.finish(self.start(code))
        assert (cell.reply["status"] != "ok") == fails, (cell.reply, cell.printed)
        return cell

    def read(self, expression):
        """The value of an expression about `m`, the kernel's monitor."""
        return self.run(f"m = %ctxwidget monitor\n{expression}").value

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture(scope="session")
def kernel_environment(tmp_path_factory):
    """A folder, and an environment with a dummy key that points at the offline server."""
    folder = tmp_path_factory.mktemp("kernel")
    with OfflineServer(script, delay=0.002) as server:
        # The tests, and the checkout that they are in.
        paths = os.pathsep.join(map(str, Path(__file__).parents[1:3]))
        yield folder, environment(folder, server.url) | {"PYTHONPATH": paths}


@pytest.fixture(scope="module")
def shared_kernel(kernel_environment):
    kernel = Kernel(*kernel_environment)
    # The client is older than the extension.
    kernel.run(SETUP)
    yield kernel
    kernel.close()


@pytest.fixture
def kernel(shared_kernel):
    """A kernel with the extension loaded and a new monitor, which must end without a fault."""
    shared_kernel.run(
        "%reload_ext ctxwidget\n%ctxwidget reset\n"
        "%ctxwidget config capacity=None thresholds=0.9 prices={} locale=en show=True"
    )
    yield shared_kernel
    shared_kernel.run("%reload_ext ctxwidget")
    assert shared_kernel.read("m.faults") == 0


@pytest.fixture
def new_kernel(kernel_environment):
    """Start a kernel of the test's own, with these variables."""
    folder, env = kernel_environment
    started = []

    def start(**variables):
        started.append(Kernel(folder, env | variables))
        return started[-1]

    yield start
    for kernel in started:
        kernel.close()
