"""Record Harbor, mini-swe-agent, OpenInference and MLflow, against the offline server.

    python3.12 -m venv tools
    tools/bin/pip install harbor mini-swe-agent mlflow-skinny pandas anthropic \\
        openinference-instrumentation-openai opentelemetry-exporter-otlp-proto-common
    python scripts/record_trajectories.py tools/bin/python [atif] [mini-swe-agent] [otel]

To be sure that nothing leaves a Linux machine, run this inside `unshare -rn`, with `lo` up.
Each tool gets an empty environment, a scratch home and a dummy key, and runs a program from
`traced_agents/`. What the server answered is printed, for the tests to be held to.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ctxwidget.offline import OfflineServer, Reply, Request, ToolCall

PROGRAMS = Path(__file__).resolve().with_name("traced_agents")
FIXTURES = PROGRAMS.parents[1] / "fixtures" / "recorded"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def terminus(request: Request) -> Reply:
    """Reads the tide table as often as it is told to, and ends once the work is handed over."""
    first, last = request.messages[0].text, request.messages[-1].text
    if "hand off your work" in last or "picking up work" in last or "next agent has" in last:
        return Reply("The tide table was read. Is it done? Yes.")
    readings = int(re.findall(r"Read the table (\d) times", first)[0])
    replies = sum(each.role == "assistant" for each in request.messages)
    is_done = replies >= readings or any("answers the other" in m.text for m in request.messages)
    commands = [] if is_done else [{"keystrokes": "cat tides.txt\n", "duration": 0.01}]
    plan = {"analysis": "Ready.", "plan": "Go on.", "commands": commands, "task_complete": is_done}
    return Reply(json.dumps(plan))


def mini(request: Request) -> Reply:
    task = request.messages[0].text
    results = sum("returncode" in each.text for each in request.messages[1:])
    if "crash" in task and results:
        return Reply("prompt is too long: 9000 tokens > 8000 maximum", status=400)
    if "stumble" in task and len(request.messages) == 1:
        return Reply("I forgot to call a tool.")
    command = SUBMIT if results == 2 else f"seq {100 * (results + 1)}"
    if not request.tools:
        return Reply(f"Next.\n\n```mswea_bash_command\n{command}\n```")
    return Reply("Next.", [ToolCall("bash", {"command": command})])


def traced(request: Request) -> Reply:
    if request.tools and not request.step:
        return Reply("Looking.", [ToolCall("ask_clerk", {"question": "When is high tide?"})])
    return Reply("High tide is at noon.")


RECORDINGS: dict[str, tuple[Callable[[Request], Reply], list[list[str]]]] = {
    "atif": (terminus, [["harbor_job.py", task] for task in ("short", "long", "staged")]),
    "mini-swe-agent": (
        mini,
        [["mini_run.py", name] for name in ("stumble", "responses", "prose", "crash")],
    ),
    "otel": (traced, [["traced_run.py", name] for name in ("mlflow", "openinference")]),
}


def record(python: str, folder: str) -> None:
    script, commands = RECORDINGS[folder]
    with tempfile.TemporaryDirectory() as scratch:
        (output := Path(scratch, "output")).mkdir()
        for program, name in commands:
            with OfflineServer(script) as server:
                environment = {
                    "PATH": "/usr/bin:/bin",
                    "HOME": scratch,
                    "ANTHROPIC_API_KEY": "offline",
                    "ANTHROPIC_BASE_URL": server.url,
                    "OPENAI_API_KEY": "offline",
                    "OPENAI_BASE_URL": f"{server.url}/v1",
                    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
                    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
                    "HARBOR_TELEMETRY": "0",
                    "DO_NOT_TRACK": "true",
                    "MLFLOW_MODEL_CATALOG_URI": "",
                    "MSWEA_SILENT_STARTUP": "1",
                }
                command = [python, "-B", shutil.copy(PROGRAMS / program, scratch), name]
                subprocess.run(command, cwd=scratch, env=environment, check=True, timeout=600)
                print(name, [(each.model, each.prompt, each.output) for each in server.served])
        shutil.rmtree(FIXTURES / folder, ignore_errors=True)
        for file in output.rglob("*.json*"):
            text = file.read_text().replace(scratch, "/home/user")
            text = text.replace(str(Path(python).parents[1]), "/home/user/tools")
            (kept := FIXTURES / folder / file.relative_to(output)).parent.mkdir(
                parents=True, exist_ok=True
            )
            kept.write_text(text)


if __name__ == "__main__":
    for each in sys.argv[2:] or RECORDINGS:
        record(str(Path(sys.argv[1]).absolute()), each)
