"""Running the Claude Code CLI that `claude-agent-sdk` bundles against the offline server.

The SDK's `env=` only adds to the parent's environment, so the parent's is replaced:

    with OfflineServer(read_notes) as server, isolated(tmp_path, server.url) as options:
        async for message in query(prompt="Read the notes.", options=options):
            ...

For a kernel or another child process, pass `environment(...)` as its whole environment.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions

from ctxwidget.offline import Reply, Request, ToolCall

CLI = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
MODEL = "claude-sonnet-4-6"
TOOLS = ["Read", "Glob", "Agent"]
SYSTEM_PROMPT = "Demo."


def environment(scratch: Path, url: str) -> dict[str, str]:
    """The CLI's whole environment: a dummy key, a loopback URL and a home inside `scratch`."""
    home, temporary = scratch / "home", scratch / "tmp"
    home.mkdir(exist_ok=True)
    temporary.mkdir(exist_ok=True)
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


def project(scratch: Path) -> Path:
    """The folder that the CLI works in, with one file to read."""
    folder = scratch / "project"
    folder.mkdir(exist_ok=True)
    (folder / "notes.txt").write_text("Water the plants.\n", encoding="utf-8")
    return folder


def agent_options(scratch: Path, url: str, **overrides: Any) -> ClaudeAgentOptions:
    """Options for a process whose own environment is already `environment(scratch, url)`."""
    options: dict[str, Any] = {
        "cli_path": CLI,
        "cwd": project(scratch),
        "env": environment(scratch, url),
        "model": MODEL,
        "system_prompt": SYSTEM_PROMPT,
        "tools": TOOLS,
        "allowed_tools": TOOLS,
        "permission_mode": "dontAsk",
        "setting_sources": [],
        "include_partial_messages": True,
    }
    return ClaudeAgentOptions(**options | overrides)


@contextmanager
def isolated(scratch: Path, url: str, **overrides: Any) -> Iterator[ClaudeAgentOptions]:
    """Replace this process's environment for the block, and give the options to use in it."""
    with patch.dict(os.environ, environment(scratch, url), clear=True):
        yield agent_options(scratch, url, **overrides)


def asks_for_summary(request: Request) -> bool:
    """Whether this is the request with which the CLI compacts a conversation."""
    latest = request.messages[-1].text
    return "<summary>" in latest and "<task-notification>" not in latest


def usage(fresh: int, cache_read: int, cache_write: int, output: int) -> dict[str, int]:
    return {"input": fresh, "cache_read": cache_read, "cache_write": cache_write, "output": output}


def read_notes(request: Request) -> Reply:
    """A script in which every turn reads a file and then answers.

    Its figures are fixed, since the CLI's prompt varies with the date and the scratch path. A turn
    ends with a context of 12,445 and processes 12,065 + 12,445 = 24,510.
    """
    if asks_for_summary(request):
        return Reply("<summary>The notes were read.</summary>", usage=usage(900, 12_400, 0, 200))
    if request.step == 0:
        read = ToolCall("Read", {"file_path": "notes.txt"})
        return Reply("I will read the notes.", [read], usage=usage(5, 0, 12_000, 60))
    return Reply("They say to water the plants.", usage=usage(5, 12_000, 400, 40))
