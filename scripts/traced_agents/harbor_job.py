"""A Harbor job of one trial by Terminus 2, in a sandbox that runs nothing."""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

INSTRUCTION = "Read the table {} times."
ROW, DAYS = "Day {}: high tide at noon, low tide at six.\n", count()


class Pretence(BaseEnvironment):
    """Its terminal shows the tide table when asked, and only the short task is solved."""

    screen = "$\n"

    @staticmethod
    def type():
        return "pretence"

    def _validate_definition(self): ...
    async def start(self, force_build): ...
    async def stop(self, delete): ...
    async def upload_file(self, source_path, target_path): ...
    async def upload_dir(self, source_dir, target_dir): ...
    async def download_file(self, source_path, target_path): ...

    async def download_dir(self, source_dir, target_dir):
        if str(source_dir).endswith("verifier"):
            reward = {"short": 1, "long": 0}.get(self.environment_name, 0.5)
            Path(target_dir, "reward.txt").write_text(str(reward))

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        if "cat tides.txt" in command:
            self.screen += "".join(ROW.format(next(DAYS)) for _ in range(20))
        return ExecResult(stdout=self.screen if "capture-pane" in command else "", return_code=0)


def write_task(name):
    files = {"environment/Dockerfile": "FROM scratch", "tests/test.sh": "", "task.toml": ""}
    if name == "staged":
        files["task.toml"] = '[[steps]]\nname = "morning"\n[[steps]]\nname = "evening"\n'
        files["steps/morning/instruction.md"] = INSTRUCTION.format(1)
        files["steps/evening/instruction.md"] = INSTRUCTION.format(0)
    else:
        files["instruction.md"] = INSTRUCTION.format(1 if name == "short" else 6)
    for file, text in files.items():
        Path(name, file).parent.mkdir(parents=True, exist_ok=True)
        Path(name, file).write_text(text)


if __name__ == "__main__":
    task = sys.argv[1]
    write_task(task)
    settings = {
        "api_base": os.environ["ANTHROPIC_BASE_URL"],
        "record_terminal_session": "false",
        "trajectory_config": '{"linear_history": true}',
        "model_info": '{"max_input_tokens": 9600, "max_output_tokens": 1000}',
    }
    subprocess.run(
        [
            *(Path(sys.executable).with_name("harbor"), "run", "--quiet", "--path", task),
            *("--agent", "terminus-2", "--model", "anthropic/claude-haiku-4-5"),
            *("--jobs-dir", "output", "--job-name", task, "--env", "harbor_job:Pretence"),
            *(f"--agent-kwarg={name}={value}" for name, value in settings.items()),
        ],
        env=os.environ | {"PYTHONPATH": "."},
        check=True,
    )
