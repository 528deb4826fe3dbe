"""Write a folder of made-up Claude Code transcripts with the row mix and sizes of real ones.

    python benchmarks/load_corpus.py FOLDER MEGABYTES

The mix of tools and the sizes come from 185 requests in four public transcripts of Claude Code
1.0. Their text was removed, so a result's size is the growth of the prompt that it caused, at 3.5
bytes a token. A row holds its result a second time in `toolUseResult`, and an edit's holds the
whole file. Half of the sessions are laid out as 1.0 wrote them and half as 2.1 does, with the
request, blob and attachment rows of fixtures/recorded. The text is Python's own source code.
There are no images and no system prompts, whose long strings are the quickest bytes to pass over.
"""

import argparse
import inspect
import json
import math
import random
import sys
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

Row = dict[str, Any]


class Tool(NamedTuple):
    """Its share of the calls, and in tokens its call's median and its result's median and mean."""

    share: int
    call: int
    median: int
    mean: int


TOOLS = {
    "Bash": Tool(77, 60, 541, 2417),
    "Edit": Tool(45, 230, 280, 397),
    "Read": Tool(25, 60, 316, 729),
    "TodoWrite": Tool(8, 100, 227, 255),
    "Grep": Tool(5, 60, 70, 85),
    "Task": Tool(3, 200, 528, 540),
}
LAYOUTS = ("1.0", "2.1")
BYTES_A_TOKEN, LARGEST_RESULT, FILE_BYTES = 3.5, 28_500, 6500
ANSWER_SHARE, TEXT_SHARE = 0.1, 0.75
SESSION_REQUESTS, SUBAGENT_REQUESTS, COMPACTS_AT = 50, 8, 167_000
MODEL = "claude-sonnet-4-6"

_SOURCE = inspect.getsource(argparse) + inspect.getsource(inspect)
_RECORDING = Path(__file__).parents[1] / "fixtures/recorded/claude-transcript/multi-step.jsonl"
_RECORDED = [json.loads(line) for line in _RECORDING.read_bytes().splitlines()]
_TEMPLATES = {row["type"]: row for row in reversed(_RECORDED)}
_OPENING = [row for row in _RECORDED[:15] if row["type"] == "attachment"]


class Session:
    """One session's files. `billed` is what its requests processed."""

    def __init__(self, folder: Path, layout: str, chance: random.Random) -> None:
        self.chance, self.is_new = chance, layout == "2.1"
        self.id = self.new_id()
        self.path = folder / f"{self.id}.jsonl"
        self.files: dict[Path, list[Row]] = {self.path: []}
        self.billed: Counter[str] = Counter()
        self.clock = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=chance.uniform(0, 90))

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))

    def now(self) -> str:
        self.clock += timedelta(seconds=self.chance.uniform(0.01, 3))
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def draw(self, median: float, mean: float) -> int:
        """A log-normal size."""
        spread = math.sqrt(2 * math.log(mean / median))
        return 1 + min(int(self.chance.lognormvariate(math.log(median), spread)), LARGEST_RESULT)

    def text(self, tokens: float) -> str:
        size = int(tokens * BYTES_A_TOKEN)
        start = self.chance.randrange(len(_SOURCE) - size)
        return _SOURCE[start : start + size]

    def write(self, requests: int) -> int:
        Agent(self, None).converse(requests)
        if self.is_new:
            names = {"input": "input", "output": "output", "cache_read_input": "cacheReadInput"}
            names["cache_creation_input"] = "cacheCreationInput"
            bucket = {
                f"{camel}Tokens": self.billed[f"{key}_tokens"] for key, camel in names.items()
            }
            totals = {"sessionId": self.id, "modelUsage": {MODEL: bucket}}
            self.files[self.path].append(_TEMPLATES["cost-state"] | totals)
        for path, rows in self.files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows)
            path.write_bytes("".join(f"{line}\n" for line in lines).encode())
        return sum(path.stat().st_size for path in self.files)


class Agent:
    """The main conversation or a subagent. In 1.0 both write to the session's file."""

    def __init__(self, session: Session, call: str | None) -> None:
        self.session, self.is_subagent = session, call is not None
        self.rows = session.files[session.path]
        self.identity: Row = {"sessionId": session.id}
        self.parent: str | None = None
        self.cached, self.fresh = 0, 15_000
        self.unsent: list[Row] = []
        if call and session.is_new:
            name = self.identity["agentId"] = "a" + session.new_id().replace("-", "")[:16]
            path = session.path.with_suffix("") / "subagents" / f"agent-{name}.jsonl"
            self.rows = session.files[path] = []
            meta = {"agentType": "Explore", "toolUseId": call, "finished": True}
            session.files[path.with_suffix(".meta.json")] = [meta]

    def converse(self, requests: int) -> None:
        session, chance = self.session, self.session.chance
        self._prompt()
        for row in _OPENING if session.is_new else ():
            self._chain("attachment", attachment=row["attachment"], rendered=row.get("rendered"))
        names = [name for name in TOOLS if name != "Task" or not self.is_subagent]
        for left in reversed(range(requests)):
            if not left or (not self.is_subagent and chance.random() < ANSWER_SHARE):
                self._request(None)
                if left:
                    self._prompt()
            else:
                self._request(chance.choices(names, [TOOLS[name].share for name in names])[0])
            if self.cached > COMPACTS_AT:
                sizes = {"trigger": "auto", "preTokens": self.cached}
                self._chain("system", subtype="compact_boundary", compactMetadata=sizes)
                self._user(session.text(2000), isCompactSummary=True)
                self.cached, self.fresh = 15_000, 2000

    def _prompt(self) -> None:
        text = self.session.text(self.session.draw(30, 120))
        if self.session.is_new and not self.is_subagent:
            self._aside("queue-operation", content=text)
            self._aside("queue-operation", operation="dequeue", content=None)
            self._aside("last-prompt")
            self._aside("api-request-route")
        self._user(text)

    def _request(self, tool: str | None) -> None:
        session = self.session
        blocks: list[Row] = []
        if tool is None or session.chance.random() < TEXT_SHARE:
            blocks.append({"type": "text", "text": session.text(25 if tool else 140)})
        call = "toolu_" + session.new_id()[:24]
        if tool is not None:
            half = TOOLS[tool].call / 2
            arguments = {"old": session.text(half), "new": session.text(half)}
            blocks.append({"type": "tool_use", "id": call, "name": tool, "input": arguments})
        if session.is_new:
            for message in self.unsent:
                self._aside("api-request-blob", message=message)
            self._aside("api-request", id=session.new_id())
        self._answer(blocks, 25 + (TOOLS[tool].call if tool else 115))
        self.unsent = [{"role": "assistant", "content": blocks}]
        if tool is not None:
            self._result(tool, call)

    def _answer(self, blocks: list[Row], output: int) -> None:
        session = self.session
        counts = {"input_tokens": 4, "cache_creation_input_tokens": self.fresh}
        counts |= {"cache_read_input_tokens": self.cached, "output_tokens": output}
        session.billed.update(counts)
        self.cached, self.fresh = self.cached + self.fresh, output
        recorded = _TEMPLATES["assistant"]
        message = recorded["message"] | {"id": "msg_" + session.new_id()[:24], "model": MODEL}
        lifetimes = {"ephemeral_5m_input_tokens": counts["cache_creation_input_tokens"]}
        lifetimes["ephemeral_1h_input_tokens"] = 0
        usage = message["usage"] | counts | {"cache_creation": lifetimes}
        more = {"requestId": "req_" + session.new_id()[:24]}
        if session.is_new:
            more |= {name: recorded[name] for name in recorded.keys() - _TEMPLATES["user"].keys()}
            more["requestedModel"] = MODEL
        else:
            usage = {name: usage[name] for name in (*counts, "cache_creation", "service_tier")}
        for block in blocks:
            is_final = session.is_new or block is blocks[-1]
            so_far = usage if is_final else usage | {"output_tokens": 1}
            part = message | {"content": [block], "usage": so_far}
            self._chain("assistant", message=part, **dict(sorted(more.items())))

    def _result(self, tool: str, call: str) -> None:
        session = self.session
        if tool == "Task":
            Agent(session, call).converse(session.draw(SUBAGENT_REQUESTS, 1.5 * SUBAGENT_REQUESTS))
        tokens = session.draw(TOOLS[tool].median, TOOLS[tool].mean)
        self.fresh += tokens
        shown = text = session.text(tokens)
        details: Row = {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        if tool in ("Read", "Edit"):
            mark = "\t" if session.is_new else "→"
            shown = "\n".join(f"{n:6}{mark}{line}" for n, line in enumerate(text.split("\n"), 1))
            details = {"type": "text", "file": {"filePath": "/project/a.py", "content": text}}
        if tool == "Edit":
            patch = {"oldStart": 15, "oldLines": 7, "lines": text.split("\n")[:14]}
            details = {"oldString": session.text(100), "newString": session.text(100)}
            details["originalFile"] = session.text(FILE_BYTES / BYTES_A_TOKEN)
            details["structuredPatch"] = [patch]
        block = {"tool_use_id": call, "type": "tool_result", "content": shown}
        self._user([block], toolUseResult=details)
        if session.is_new:
            text = "<total_tokens>14984845 tokens left</total_tokens>"
            reminder = {"type": "total_tokens_reminder", "text": text}
            self._aside("tools-used")
            self._chain("attachment", attachment=reminder, rendered=[{"content": text}])

    def _user(self, content: object, **fields: object) -> None:
        message = {"role": "user", "content": content}
        self.unsent.append(message)
        self._chain("user", message=message, **fields)

    def _chain(self, kind: str, **fields: object) -> None:
        """A row of the conversation, which names the one before it."""
        session = self.session
        row: Row = {"parentUuid": self.parent, "isSidechain": self.is_subagent, "type": kind}
        self.parent = session.new_id()
        row |= _given(fields) | {"uuid": self.parent, "timestamp": session.now()}
        row |= {"userType": "external", "cwd": "/home/user/project", **self.identity}
        version = "2.1.358" if session.is_new else "1.0.120"
        self.rows.append(row | {"version": version, "gitBranch": "main"})

    def _aside(self, kind: str, **fields: object) -> None:
        row = _given(_TEMPLATES[kind] | self.identity | fields)
        self.rows.append(row | {"timestamp": self.session.now()} if "timestamp" in row else row)


def _given(fields: Row) -> Row:
    return {name: value for name, value in fields.items() if value is not None}


def write_corpus(folder: Path, megabytes: float) -> int:
    """Write sessions under `folder`/projects/LAYOUT, and give the tokens that they processed."""
    chance, billed = random.Random(0), 0
    for layout in LAYOUTS:
        size = 0
        while size < megabytes * 1e6 / len(LAYOUTS):
            session = Session(folder / "projects" / layout, layout, chance)
            size += session.write(session.draw(SESSION_REQUESTS, 2 * SESSION_REQUESTS))
            billed += session.billed.total()
    return billed


if __name__ == "__main__":
    print(f"{write_corpus(Path(sys.argv[1]), float(sys.argv[2])):,} tokens")
