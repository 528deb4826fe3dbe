"""Record Gemini CLI, OpenCode or pi into `fixtures/recorded/`, against the offline server.

    npm install @google/gemini-cli opencode-ai @earendil-works/pi-coding-agent
    python scripts/record_clis.py pi node_modules/.bin/pi

Each gets an empty environment, a scratch home and a dummy key, with telemetry, update checks and
catalogue fetches switched off. To be sure that nothing leaves a Linux machine, run this inside
`unshare -rn`, after `ip link set lo up`. `served.toml` has the server's own record of each
session's requests, which the tests hold the readers to.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from ctxwidget.offline import OfflineServer, Reply, Request, ToolCall

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures" / "recorded"
SECONDS_PER_RUN = 240
READ, DELEGATE, FILL, REFUSE = "Read the log.", "Delegate it.", "Fill the window.", "Be refused."
SUBTASK = "Find the highest tide."
# These hold a tool's own instructions, which are not ours to pass on.
REDACTED_KEYS = frozenset({"description", "sections", "parameters", "resultDisplay"})
LONGEST_TEXT = 40


class Cli:
    """One tool in a scratch home. `roles` says what each request that was answered was for."""

    model: ClassVar[str]
    read: ClassVar[ToolCall]
    delegate: ClassVar[ToolCall]
    summary = "The tide log was read."
    nearly_full = 190_000

    def __init__(self, program: Path, scratch: Path, server_url: str) -> None:
        self.program, self.scratch, self.url = program, scratch, server_url
        self.home = scratch / "home"
        self.roles: list[str] = []
        self._has_filled = False

    def answer(self, request: Request) -> Reply:
        if not request.tools:
            is_title = "title generator" in request.system
            return self._reply("title" if is_title else "summary", Reply(self.summary))
        if REFUSE in request.prompt:
            return Reply("The request was refused.", status=400)
        role = "subagent" if SUBTASK in request.prompt else "main"
        if request.step == 0:
            call = self.delegate if DELEGATE in request.prompt else self.read
            usage = {}
            if FILL in request.prompt and not self._has_filled:
                self._has_filled, usage = True, {"input": self.nearly_full}
            return self._reply(role, Reply("Looking.", [call], usage=usage))
        if "complete_task" in request.tools:
            done = ToolCall("complete_task", {"result": {"response": "It is at noon."}})
            return self._reply(role, Reply(tool_calls=[done]))
        return self._reply(role, Reply("High tide is at noon."))

    def _reply(self, role: str, reply: Reply) -> Reply:
        self.roles.append(role)
        return reply

    def run(self, *arguments: str, **variables: str) -> str:
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        # Through a pipe, OpenCode cuts a long export short.
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
            subprocess.run(
                [self.program, *arguments],
                cwd=self.scratch / "project",
                env={"PATH": f"{node}{os.pathsep}/usr/bin:/bin", "HOME": str(self.home)}
                | {"TMPDIR": str(self.scratch / "tmp"), **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                timeout=SECONDS_PER_RUN,
                check=not any(REFUSE in each for each in arguments),
            )
            output.seek(0)
            return output.read()

    def configure(self, name: str, settings: object) -> None:
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings), encoding="utf-8")

    def scrubbed(self, text: str, indent: int | None = None) -> str:
        place = str(self.scratch)[1:]
        text = text.replace(place, "scratch").replace(place.replace("/", "-"), "scratch")
        value = json.loads(text)
        return json.dumps(redacted(value), indent=indent, separators=(",", ":"))

    def copy(self, log: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        lines = log.read_text(encoding="utf-8").splitlines()
        target.write_text("".join(f"{self.scrubbed(line)}\n" for line in lines), encoding="utf-8")

    def sessions(self) -> dict[str, list[list[str]]]:
        """By name, the arguments of each run of the program."""
        raise NotImplementedError

    def ask(self, arguments: list[str]) -> None:
        raise NotImplementedError

    def keep(self, names: list[str], folder: Path) -> None:
        """Copy the logs of the sessions, which were begun in the order of `names`."""
        raise NotImplementedError


class GeminiCli(Cli):
    model = "gemini-2.5-pro"
    read = ToolCall("read_file", {"file_path": "tides.txt"})
    delegate = ToolCall("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK})
    summary = "<state_snapshot>The tide log was read.</state_snapshot>"
    nearly_full = 600_000

    def sessions(self) -> dict[str, list[list[str]]]:
        again = ["--resume", "latest", "-p"]
        return {
            "subagent": [["-p", DELEGATE]],
            "compaction": [["-p", READ], [*again, READ], [*again, FILL]],
            "refused": [["-p", READ], [*again, REFUSE]],
        }

    def ask(self, arguments: list[str]) -> None:
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"useRipgrep": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        self.configure(".gemini/settings.json", settings)
        self.run(
            *("--model", self.model, "--yolo", *arguments),
            GEMINI_API_KEY="dummy",
            GOOGLE_GEMINI_BASE_URL=self.url,
            GEMINI_CLI_TRUST_WORKSPACE="true",
            GEMINI_CLI_NO_RELAUNCH="true",
        )

    def keep(self, names: list[str], folder: Path) -> None:
        [chats] = self.home.glob(".gemini/tmp/*/chats")
        logs = sorted(chats.glob("*.jsonl"), key=lambda log: log.stat().st_mtime)
        for name, log in zip(names, logs, strict=True):
            self.copy(log, folder / f"{name}.jsonl")
        for log in chats.glob("*/*.jsonl"):
            self.copy(log, folder / log.relative_to(chats))


class OpenCode(Cli):
    model = "claude-sonnet-4-5"
    read = ToolCall("read", {"filePath": "tides.txt"})
    delegate = ToolCall(
        "task", {"description": "Tides", "prompt": SUBTASK, "subagent_type": "general"}
    )

    def sessions(self) -> dict[str, list[list[str]]]:
        return {
            "subagent": [[DELEGATE]],
            "compaction": [[READ], ["--continue", FILL]],
            "fork": [["--continue", "--fork", READ]],
            "refused": [[READ], ["--continue", REFUSE]],
        }

    def run(self, *arguments: str, **variables: str) -> str:
        off = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
        switches = {f"OPENCODE_DISABLE_{name}": "true" for name in off}
        return super().run(*arguments, **switches, npm_config_offline="true")

    def ask(self, arguments: list[str]) -> None:
        options = {"baseURL": f"{self.url}/v1", "apiKey": "dummy"}
        limit = {"context": 200_000, "output": 32_000}
        provider = {"options": options, "models": {self.model: {"limit": limit}}}
        settings = {
            "model": f"anthropic/{self.model}",
            "enabled_providers": ["anthropic"],
            "provider": {"anthropic": provider},
            "autoupdate": False,
            "share": "disabled",
        }
        self.configure(".config/opencode/opencode.json", settings)
        # Otherwise it fetches this package at each start.
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        self.configure(".config/opencode/package-lock.json", lock)
        (self.home / ".config/opencode/node_modules").mkdir(exist_ok=True)
        self.run("run", "--pure", *arguments)

    def keep(self, names: list[str], folder: Path) -> None:
        """The tables of sessions go into SQL, which can be read in a review."""
        path = self.home / ".local/share/opencode/opencode.db"
        with closing(sqlite3.connect(path)) as store, closing(sqlite3.connect(":memory:")) as kept:
            store.backup(kept)
            roots = "select id from session where parent_id is null order by time_created"
            ids = dict(zip(names, (each for (each,) in kept.execute(roots)), strict=True))
            tables = kept.execute("select name from sqlite_master where type = 'table'").fetchall()
            for (table,) in tables:
                if table not in ("session", "message", "part", "session_message"):
                    kept.execute(f"drop table `{table}`")
            sql = "\n".join(kept.iterdump()).replace(str(self.scratch)[1:], "scratch")
        (folder / "store.sql").write_text(f"{sql}\n", encoding="utf-8")
        for name in ("subagent", "compaction"):
            export = self.scrubbed(self.run("export", "--pure", ids[name]), indent=1)
            (folder / f"{name}.json").write_text(f"{export}\n", encoding="utf-8")


class Pi(Cli):
    model = "claude-sonnet-4-5"
    read = ToolCall("read", {"path": "tides.txt"})

    def sessions(self) -> dict[str, list[list[str]]]:
        return {
            "compaction": [[READ], ["--continue", FILL], ["--continue", READ]],
            "fork": [["--fork", READ]],
            "refused": [[READ], ["--continue", REFUSE]],
        }

    def ask(self, arguments: list[str]) -> None:
        model = {"id": self.model, "contextWindow": 200_000}
        provider = {"baseUrl": self.url, "api": "anthropic-messages", "apiKey": "dummy"}
        providers = {"anthropic": provider | {"models": [model]}}
        self.configure(".pi/agent/models.json", {"providers": providers})
        settings = {"enableInstallTelemetry": False, "cacheWarming": "off"}
        self.configure(
            ".pi/agent/settings.json", settings | {"compaction": {"keepRecentTokens": 99}}
        )
        if arguments[0] == "--fork":
            arguments = ["--fork", str(self._logs()[-1]), *arguments[1:]]
        self.run(
            *("--provider", "anthropic", "--model", self.model, "--print", *arguments),
            PI_OFFLINE="1",
            PI_SKIP_VERSION_CHECK="1",
            PI_TELEMETRY="0",
        )

    def keep(self, names: list[str], folder: Path) -> None:
        for name, log in zip(names, self._logs(), strict=True):
            self.copy(log, folder / f"{name}.jsonl")

    def _logs(self) -> list[Path]:
        return sorted(self.home.glob(".pi/agent/sessions/*/*.jsonl"))


def redacted(value: Any, is_secret: bool = False) -> Any:
    """A text that is taken out leaves filler of its length, so that sizes stay about right."""
    if isinstance(value, dict):
        return {k: redacted(v, is_secret or k in REDACTED_KEYS) for k, v in value.items()}
    if isinstance(value, list):
        return [redacted(item, is_secret) for item in value]
    if isinstance(value, str) and value.startswith("<session_context>"):
        return "<session_context>[text]</session_context>"
    if isinstance(value, str) and is_secret and len(value) > LONGEST_TEXT:
        return "text " * (len(value) // 5)
    return value


def record(kind: type[Cli], program: Path, scratch: Path, folder: Path) -> None:
    for name in ("home", "tmp", "project"):
        (scratch / name).mkdir()
    tides = "".join(f"Day {day}: high tide at noon.\n" for day in range(1, 21))
    (scratch / "project" / "tides.txt").write_text(tides, encoding="utf-8")
    served = {}
    with OfflineServer(lambda request: cli.answer(request)) as server:
        cli: Cli = kind(program, scratch, server.url)
        for name, runs in cli.sessions().items():
            start = len(cli.roles)
            for arguments in runs:
                cli.ask(arguments)
            answers = zip(cli.roles[start:], server.served[start:], strict=True)
            served[name] = [f"{role} {each.prompt} {each.output}" for role, each in answers]
        cli.keep(list(served), folder)
    lines = (f"{name} = {json.dumps(requests, indent=4)}\n" for name, requests in served.items())
    (folder / "served.toml").write_text("".join(lines), encoding="utf-8")


def main() -> None:
    kinds = {"gemini-cli": GeminiCli, "opencode": OpenCode, "pi": Pi}
    parser = argparse.ArgumentParser(description="Record an agent's logs into fixtures/recorded/.")
    parser.add_argument("format", choices=kinds)
    parser.add_argument("program", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        (folder := scratch / "recorded").mkdir()
        record(kinds[options.format], options.program.absolute(), scratch, folder)
        # The old recordings stay until every new one has been made.
        shutil.rmtree(FIXTURES / options.format, ignore_errors=True)
        shutil.copytree(folder, FIXTURES / options.format)


if __name__ == "__main__":
    main()
