"""Running the real Inspect against the offline server, with nothing of the user's in reach."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ctxwidget.offline import OfflineServer, Reply, ToolCall

# `make test` installs it there.
PYTHON = Path(sys.prefix, "inspect", "bin", "python")
WINDOW = 4000


def answer(request):
    """Reads as many pages as it is asked to, but for the unlucky 13, and says noon."""
    if "GRADE" in request.prompt:
        return Reply("GRADE: C" if "\nnoon\n[END CRITERION" in request.prompt else "GRADE: I")
    # After a compaction the step and the prompt are not the task's, so the texts tell.
    texts = "".join(each.text for each in request.messages)
    pages = int(re.search(r"Read (\d+) pages", texts)[1])
    last_read = max(map(int, re.findall(r"of page (\d+)", texts)), default=0)
    if "summarizing conversations" in texts:
        return Reply(f"I got to the end of page {last_read}.")
    if pages == 13 and request.step:
        return Reply("The harbour is closed.", status=400)
    if "clerk" in request.tools:
        calls = [ToolCall("clerk", {"input": "Read 1 pages."}), ToolCall("transfer_to_pilot", {})]
        if "pages" in request.prompt and request.step < 2:
            return Reply(tool_calls=[calls[request.step]])
    elif "page" in request.tools and last_read < pages:
        return Reply(tool_calls=[ToolCall("page", {"number": last_read + 1})])
    if "submit" in request.tools:
        return Reply(tool_calls=[ToolCall("submit", {"answer": "noon"})])
    return Reply("At noon.")


def run_evals(folder, *arguments):
    """Write logs to `folder`. Gives Inspect's account of each, and what the server answered."""
    with OfflineServer(answer, window=WINDOW) as server, tempfile.TemporaryDirectory() as scratch:
        program = shutil.copy(Path(__file__).with_name("inspect_evals.py"), scratch)
        environment = {
            "HOME": scratch,
            "ANTHROPIC_API_KEY": "offline",
            "ANTHROPIC_BASE_URL": server.url,
            "OPENAI_API_KEY": "offline",
            "OPENAI_BASE_URL": f"{server.url}/v1",
        }
        command = [PYTHON, program, folder.absolute(), *arguments]
        subprocess.run(command, cwd=scratch, env=environment, check=True, timeout=900)
        return json.loads(Path(scratch, "accounts.json").read_text()), server.served
