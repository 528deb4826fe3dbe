"""Subagents: conversations that begin while another waits for a tool's result."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...core.conversations import unique_name
from ...core.ledger import Ledger
from ...formats.outlines.items import TOOL_RESULT
from .index import Index
from .line import Line
from .prompt import Prompt

DEFAULT_NAME = "conversation"
_ITEMS_THAT_MAY_BE_THE_TASK = 3


def find_host(prompt: Prompt, index: Index, sole_agent: Line | None, start: int) -> Line | None:
    """The line whose tool is sending `prompt`. `start` is the seq at which the cell began."""
    own = [line for line in _callers(prompt) if line.is_waiting and line.seq >= start]
    asked = (index.holder(digest) for digest in _task_digests(prompt))
    for line in (*own, *filter(None, asked)):
        if line.is_waiting and _is_given_task(line, prompt):
            return line
    if not own and sole_agent and sole_agent.is_waiting:
        own = list(_chain_from(sole_agent))[::-1]
    # The same agent again is one more rollout, or a sibling of the subagent before it.
    peers = [at for at, line in enumerate(own) if _is_peer(line, prompt)]
    return next(iter(own[peers[-1] + 1 :] if peers else own), None)


def name_of_subagent(host: Line, prompt: Prompt) -> str | None:
    """The tool that runs it. `None` if it is a side call that happens to be made meanwhile."""
    tasks = host.reply.tasks or {}
    for digest in _task_digests(prompt):
        if digest in tasks:
            return tasks[digest] or "subagent"
    if prompt.errand and not prompt.has_free_tools:
        return None
    tools = set(host.reply.called_tools())
    return (tools.pop() if len(tools) == 1 else None) or "subagent"


def end_subagents(ledger: Ledger, host: Line, prompt: Prompt) -> None:
    """`host` goes on with `prompt`, so its tools have returned."""
    subagents, host.subagents = host.subagents or [], None
    dialogue = prompt.dialogue
    step = range(max(dialogue.reply_starts(1), default=0), len(dialogue)) if subagents else ()
    results = [dialogue.sizes[at] for at in step if dialogue.kinds[at] == TOOL_RESULT]
    for line in subagents:
        line.has_outlived_host = line.is_busy
        head = line.head
        if head.status != "in_flight":
            size = results[0] if len(results) == len(subagents) == 1 else head.usage.output
            ledger.put(replace(line.history.declaration, outcome=head.status, handed_back=size))


def revive_subagent(ledger: Ledger, line: Line) -> None:
    """A subagent goes on after its host did: it was asked again, or it never was a subagent."""
    host, declaration = line.host, line.history.declaration
    if host is None or declaration.parent is None:
        return
    revived = replace(declaration, outcome=None, handed_back=None)
    if line.has_outlived_host:
        line.host = None
        ledger.put(replace(revived, parent=None, name=unique_name(ledger, DEFAULT_NAME)))
    elif declaration.outcome is not None:
        adopt(host, line)
        ledger.put(revived)


def adopt(host: Line, line: Line) -> None:
    host.subagents = host.subagents or []
    host.subagents.append(line)


def _callers(prompt: Prompt) -> Iterator[Line]:
    """The line that the prompt's own worker was last on, that line's host, and so on up."""
    line = next(iter(prompt.worker.recent), None)
    while line is not None:
        yield line
        line = line.host


def _chain_from(line: Line) -> Iterator[Line]:
    """A waiting line, and below it each subagent that is the only thing its host waits for."""
    yield line
    while line.subagents and len(line.reply.called_tools()) == 1 and line.subagents[-1].is_waiting:
        line = line.subagents[-1]
        yield line


def _task_digests(prompt: Prompt) -> list[int]:
    return list(prompt.dialogue.digests[-_ITEMS_THAT_MAY_BE_THE_TASK:])


def _is_given_task(line: Line, prompt: Prompt) -> bool:
    tasks = line.reply.tasks or {}
    # A tool may be called with the user's own words, which every rollout opens with.
    return any(
        digest in tasks and not (digest == line.opening and _is_peer(line, prompt))
        for digest in _task_digests(prompt)
    )


def _is_peer(line: Line, prompt: Prompt) -> bool:
    return line.preamble.tools == prompt.preamble.tools
