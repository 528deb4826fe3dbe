"""Record `fixtures/recorded/` from the real Claude Code CLI, against the offline server.

    python scripts/record_fixtures.py

`fixtures/recorded/scenarios.toml` says what is asked, answered and expected. Nothing here reads
a figure from ctxwidget's monitor.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ctxwidget.offline import OfflineServer, Reply, Request, ToolCall

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

import claude_cli  # noqa: E402

Json = dict[str, Any]

RECORDED = ROOT / "fixtures" / "recorded"
STREAM, TRANSCRIPT = "claude-stream", "claude-transcript"
TOOL_ARGUMENTS: dict[str, Json] = {
    "Read": {"file_path": "notes.txt"},
    "Glob": {"pattern": "*.txt"},
    "Agent": {
        "description": "Find the notes",
        "prompt": "Find the notes.",
        "subagent_type": "general-purpose",
        "model": "haiku",
        "run_in_background": False,
    },
}
LONGEST_TEXT = 100
# The CLI's own prompts, tool schemas and lists of features, and facts about the machine.
REDACTED_KEYS = frozenset(
    {
        "addedLines",
        "agents",
        "betas",
        "capabilities",
        "plugins",
        "rendered",
        "shape",
        "skills",
        "slash_commands",
        "snapshot",
        "systemPrompt",
        "terminal_slash_commands",
        "tools",
    }
)


class Session:
    """One CLI process, whose output is appended to `lines`."""

    def __init__(self, command: list[str], scratch: Path, url: str, lines: list[Json]) -> None:
        self._lines = lines
        self._process = subprocess.Popen(
            command,
            cwd=claude_cli.project(scratch),
            env=claude_cli.environment(scratch, url),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def prompt(self, text: str) -> None:
        self._send({"type": "user", "message": {"role": "user", "content": text}})

    def control(self, **request: str) -> None:
        self._send({"type": "control_request", "request_id": "1", "request": request})

    def read_until(self, kind: str | None) -> None:
        """Read as far as a line of that kind, or with `None` to the end."""
        assert self._process.stdout is not None
        for line in self._process.stdout:
            self._lines.append(json.loads(line))
            if kind_of(self._lines[-1]) == kind:
                return
        if kind is not None:
            raise RuntimeError(f"The CLI ended before it wrote a {kind} line")

    def finish(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        self.read_until(None)
        self._process.wait()

    def _send(self, line: Json) -> None:
        print(json.dumps(line), file=self._process.stdin, flush=True)


def kind_of(line: Json) -> str:
    if line["type"] == "stream_event":
        return str(line["event"]["type"])
    if line["type"] != "system":
        return str(line["type"])
    return str(line["status"] if line["subtype"] == "status" else line["subtype"])


def command_for(scenario: Json) -> list[str]:
    tools = ",".join(claude_cli.TOOLS)
    return [
        str(claude_cli.CLI),
        "--print",
        "--verbose",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--permission-mode=dontAsk",
        f"--model={scenario.get('model', claude_cli.MODEL)}",
        f"--system-prompt={claude_cli.SYSTEM_PROMPT}",
        f"--tools={tools}",
        f"--allowedTools={tools}",
        *(["--include-partial-messages"] if scenario.get("partial_messages", True) else []),
    ]


def reply_for(planned: Json, request: Request) -> Reply:
    usage = claude_cli.usage(*planned["usage"])
    if planned.get("summary", False) != claude_cli.asks_for_summary(request):
        raise RuntimeError("The CLI did not compact where the scenario expects it to")
    if "summary" in planned:
        return Reply("<summary>The notes were read.</summary>", usage=usage)
    if tool := planned.get("tool"):
        return Reply("Looking.", [ToolCall(tool, TOOL_ARGUMENTS[tool])], usage=usage)
    return Reply("word " * planned["words"] if "words" in planned else "All done.", usage=usage)


def play(scenario: Json, scratch: Path) -> list[Json]:
    """Take the scenario's steps and return the stream."""
    lines: list[Json] = []
    replies = iter(scenario["replies"])
    with OfflineServer(
        lambda request: reply_for(next(replies), request), delay=scenario.get("delay", 0.0)
    ) as server:
        session = Session(command_for(scenario), scratch, server.url, lines)
        try:
            for step in scenario["steps"]:
                match step:
                    case str(text):
                        session.prompt(text)
                        session.read_until("result")
                    case {"interrupt": text}:
                        session.prompt(text)
                        session.read_until("content_block_delta")
                        session.control(subtype="interrupt")
                        session.read_until("result")
                    case {"set_model": model}:
                        session.control(subtype="set_model", model=model)
                        session.read_until("control_response")
                    case {"resume": True}:
                        session.finish()
                        resume = f"--resume={lines[-1]['session_id']}"
                        command = [*command_for(scenario), resume]
                        session = Session(command, scratch, server.url, lines)
                    case _:
                        raise ValueError(f"Unknown step: {step!r}")
        finally:
            session.finish()
    if len(server.served) != len(scenario["replies"]) or any(
        line.get("api_error_status") for line in lines
    ):
        raise RuntimeError("The CLI did not make the requests that the scenario expects")
    return lines


def redact(value: Any, scratch: Path) -> Any:
    if isinstance(value, dict):
        return {
            key: type(item)() if key in REDACTED_KEYS else redact(item, scratch)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact(item, scratch) for item in value]
    if not isinstance(value, str):
        return value
    text = value.replace(str(scratch), "/scratch")
    text = re.sub(r"^/tmp/", "/scratch/tmp/", text)  # The CLI's socket ignores TMPDIR.
    text = text.replace(re.sub(r"[^A-Za-z0-9]", "-", str(scratch)), "-scratch")
    # The first line is enough to tell a prompt from a command, a reminder or a summary.
    return text if len(text) <= LONGEST_TEXT else text.split("\n")[0][:LONGEST_TEXT] + " [cut]"


def write_lines(path: Path, lines: Iterable[Json], scratch: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (json.dumps(redact(line, scratch), separators=(",", ":")) + "\n" for line in lines)
    path.write_text("".join(rows), encoding="utf-8", newline="\n")


def copy_transcript(name: str, scratch: Path, target: Path) -> None:
    [transcript] = scratch.glob("home/.claude/projects/*/*.jsonl")
    copies = {transcript: target / f"{name}.jsonl"}
    for file in transcript.with_suffix("").glob("subagents/**/*.json*"):
        copies[file] = target / name / file.relative_to(transcript.with_suffix(""))
    for source, copy in copies.items():
        rows = source.read_text(encoding="utf-8").splitlines()
        write_lines(copy, map(json.loads, rows), scratch)


def checkpoints(scenario: Json, lines: list[Json]) -> Json:
    """Turn "after the nth line of a kind" into line numbers, which differ between recordings."""
    after = {}
    for checkpoint in scenario["after"]:
        figures = dict(checkpoint)
        kind, nth = figures.pop("line"), figures.pop("nth", 1)
        numbers = [n for n, line in enumerate(lines, start=1) if kind_of(line) == kind]
        # TOML has no null.
        no_tokens = {"tokens": None} if figures.get("state") == "unknown" else {}
        after[str(numbers[nth - 1])] = figures | no_tokens
    return after


def expectation(name: str, scenario: Json, format_name: str, lines: list[Json]) -> Json:
    has_checkpoints = format_name == STREAM and "after" in scenario
    return {
        "file": f"{format_name}/{name}.jsonl",
        "format": format_name,
        "about": scenario["about"],
        "final": scenario["final"] | scenario.get(format_name.removeprefix("claude-"), {}),
        **({"after": checkpoints(scenario, lines)} if has_checkpoints else {}),
        "derivation": " ".join(scenario["derivation"].split()),
    }


def record(name: str, scenario: Json, target: Path) -> list[Json]:
    formats = scenario.get("formats", [STREAM, TRANSCRIPT])
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        lines = play(scenario, scratch)
        write_lines(target / STREAM / f"{name}.jsonl", lines, scratch)
        if TRANSCRIPT in formats:
            copy_transcript(name, scratch, target / TRANSCRIPT)
    return [expectation(name, scenario, each, lines) for each in formats]


def main() -> None:
    scenarios = tomllib.loads((RECORDED / "scenarios.toml").read_text(encoding="utf-8"))
    expected: list[Json] = []
    # The old recordings stay until every new one has been made.
    with tempfile.TemporaryDirectory() as staging:
        for name, scenario in scenarios.items():
            print(name)
            expected += record(name, scenario, Path(staging))
        for format_name in (STREAM, TRANSCRIPT):
            shutil.rmtree(RECORDED / format_name, ignore_errors=True)
            shutil.move(Path(staging) / format_name, RECORDED / format_name)
    text = json.dumps(expected, indent=2) + "\n"
    (RECORDED / "expected.json").write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
