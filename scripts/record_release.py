"""Write everything that users can store, for later releases to be tested against.

    python scripts/record_release.py fixtures/releases/COMMIT

Run it with the release installed. `tests/storage/test_releases.py` works its expected figures out
from the calls below. A release's folder is never written again.
"""

import os
import pickle
import shutil
import sys
from pathlib import Path
from typing import Any

import httpx

import ctxwidget
from ctxwidget.testing import assert_baseline

RECORDED = Path(__file__).resolve().parents[1] / "fixtures" / "recorded"
AGENT = {
    "model": "claude-haiku-4-5",
    "max_tokens": 500,
    "system": "You look after the archive.",
    "tools": [{"name": "research", "input_schema": {"type": "object"}}],
}
TASK = {"role": "user", "content": "The code is 482913. Find the deed to the mill."}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "research", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Box 12. " * 200}


def post(path: str, body: dict[str, Any], answer: dict[str, Any]) -> None:
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=answer))
    httpx.Client(transport=transport, trust_env=False).post(f"http://127.0.0.1:9{path}", json=body)


def ask(body: dict[str, Any], prompt: int, block: dict[str, Any]) -> None:
    answer = {
        "type": "message",
        "id": f"msg_{prompt}",
        "model": body["model"],
        "content": [block],
        "stop_reason": "tool_use" if block is CALL else "end_turn",
        "usage": {"input_tokens": prompt, "output_tokens": 20},
    }
    post("/v1/messages", body, answer)


def watched() -> ctxwidget.ContextMonitor:
    """An agent with a subagent that nothing names and one that a label does, and a local model."""
    monitor = ctxwidget.ContextMonitor(name="mill", params={"seed": 7}, journal="journal.jsonl")
    errand = {"model": "claude-haiku-4-5", "max_tokens": 99}
    with monitor.watch():
        generated = {"model": "llama3", "response": "Yes.", "done": True, "context": [5, 6, 7]}
        counts = {"prompt_eval_count": 30, "eval_count": 3}
        post("/api/generate", {"model": "llama3", "prompt": "Awake?"}, generated | counts)
        ask({**AGENT, "messages": [TASK]}, 600, CALL)
        search = [{"role": "user", "content": "Search the boxes."}]
        ask({**errand, "messages": search}, 3000, {"type": "text", "text": "Box 12."})
        with monitor.subagent("checker"):
            check = [{"role": "user", "content": "Is it box 12?"}]
            ask({**errand, "messages": check}, 5000, {"type": "text", "text": "It is."})
        step = [{"role": "assistant", "content": [CALL]}, {"role": "user", "content": [RESULT]}]
        ask({**AGENT, "messages": [TASK, *step]}, 1400, {"type": "text", "text": "In box 12."})
    return monitor


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    # The paths in a pickle must be relative.
    os.chdir(folder)
    monitor = watched()
    monitor.save("saved.jsonl")
    assert_baseline(monitor, "baseline.json", update=True)
    Path("monitor.pickle").write_bytes(pickle.dumps(monitor))

    logs = Path("logs")
    logs.mkdir()
    shutil.copy(RECORDED / "claude-stream" / "manual-compaction.jsonl", logs)
    (logs / "broken.jsonl").write_text("no JSON\n")
    runs = ctxwidget.load_runs(logs)
    shutil.rmtree(logs)
    figures = (monitor.billed, monitor.context, monitor.conversations, runs[0].compactions)
    Path("figures.pickle").write_bytes(pickle.dumps(figures))
    runs.add(monitor, name="watched")
    Path("runs.pickle").write_bytes(pickle.dumps(runs))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
