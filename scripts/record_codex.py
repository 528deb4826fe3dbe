"""Record `fixtures/codex/` from the real Codex CLI, against the offline server.

    npm install @openai/codex
    python scripts/record_codex.py node_modules/@openai/codex-*/vendor/*/bin/codex

Codex gets an empty environment, a scratch home and a dummy key. To be sure that nothing leaves a
Linux machine, run this inside `unshare -rn`, after `ip link set lo up`.
`fixtures/codex/scenarios.toml` says what is asked, answered and expected.
"""

import argparse
import json
import signal
import subprocess
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ctxwidget.offline import OfflineServer, Reply, Request, ToolCall

Json = dict[str, Any]

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures" / "codex"
LONGEST_TEXT = 60
# Codex's own settings and instructions, and facts about the machine.
REDACTED_KEYS = frozenset({"state", "thread_settings", "permission_profile", "resume_metadata"})
SECONDS_PER_RUN = 120


class Run:
    """One `codex exec` process, and the replies that it is given."""

    def __init__(self, plan: Json) -> None:
        self._options = plan.get("options", ["-m", "gpt-5.5"])
        self._replies = list(plan["replies"])

    def play(self, codex: Path, scratch: Path, thread: str | None) -> list[Json]:
        with OfflineServer(self._answer) as server:
            provider = {
                "name": "offline",
                "base_url": f"{server.url}/v1",
                "wire_api": "responses",
                "env_key": "OFFLINE_KEY",
                "request_max_retries": 0,
                "stream_max_retries": 0,
            }
            self._process = subprocess.Popen(
                [
                    *(str(codex), "exec", "--json", "--skip-git-repo-check", *self._options),
                    "--config=model_provider=offline",
                    *(f"--config=model_providers.offline.{k}={v}" for k, v in provider.items()),
                    *(("resume", thread) if thread else ()),
                    "Read the notes.",
                ],
                cwd=scratch / "project",
                env={
                    "PATH": "/usr/bin:/bin",
                    "HOME": str(scratch / "home"),
                    "TMPDIR": str(scratch / "tmp"),
                    "CODEX_HOME": str(scratch / "codex"),
                    "OFFLINE_KEY": "dummy",
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
            try:
                output, _ = self._process.communicate(timeout=SECONDS_PER_RUN)
            finally:
                self._process.kill()
        if self._replies:
            raise RuntimeError("Codex did not make the requests that the scenario expects")
        return [json.loads(line) for line in output.splitlines()]

    def _answer(self, request: Request) -> Reply:
        planned = self._replies.pop(0)
        if planned.get("interrupt"):
            self._process.send_signal(signal.SIGINT)
            self._process.wait(SECONDS_PER_RUN)
        if "status" in planned:
            return Reply("The request was refused.", status=planned["status"])
        if "usage" not in planned:
            return Reply("All done.", omit_usage=True)
        usage = dict(zip(("input", "cache_read", "output"), planned["usage"], strict=True))
        calls = [ToolCall("exec_command", {"cmd": "cat notes.txt", "login": False})]
        if planned.get("tool"):
            return Reply("Looking.", calls, usage=usage | {"cache_write": 0})
        return Reply("All done.", usage=usage | {"cache_write": 0})


def redact(value: Any, scratch: Path) -> Any:
    if isinstance(value, dict):
        return {k: {} if k in REDACTED_KEYS else redact(v, scratch) for k, v in value.items()}
    if isinstance(value, list):
        return [redact(item, scratch) for item in value]
    if not isinstance(value, str):
        return value
    text = value.replace(str(scratch), "/scratch")
    return text if len(text) <= LONGEST_TEXT else "[text]"


def as_lines(rows: Iterable[Json], scratch: Path) -> str:
    return "".join(json.dumps(redact(row, scratch), separators=(",", ":")) + "\n" for row in rows)


def record(codex: Path, scenario: Json) -> dict[str, str]:
    """The text of the scenario's two files."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        for name in ("home", "tmp", "codex", "project"):
            (scratch / name).mkdir()
        (scratch / "project" / "notes.txt").write_text("Buy milk.\n", encoding="utf-8")
        printed: list[Json] = []
        for plan in scenario["runs"]:
            printed += Run(plan).play(codex, scratch, printed[0]["thread_id"] if printed else None)
        [rollout] = scratch.glob("codex/sessions/**/rollout-*.jsonl")
        rows = map(json.loads, rollout.read_bytes().splitlines())
        return {"rollout": as_lines(rows, scratch), "exec": as_lines(printed, scratch)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Record fixtures/codex/ from the Codex CLI.")
    parser.add_argument("codex", type=Path, help="the Codex program")
    codex = parser.parse_args().codex.resolve()
    scenarios = tomllib.loads((FIXTURES / "scenarios.toml").read_text(encoding="utf-8"))
    files: dict[str, str] = {}
    expected = []
    for name, scenario in scenarios.items():
        print(name)
        for kind, text in record(codex, scenario).items():
            file = f"{name}-{kind}.jsonl"
            files[file] = text
            notes = {key: scenario[key] for key in ("about", "derivation")}
            expected.append({"file": file, "format": "codex", "final": scenario[kind], **notes})
    files["expected.json"] = json.dumps(expected, indent=2) + "\n"
    # The old recordings stay until every new one has been made.
    for file, text in files.items():
        (FIXTURES / file).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
