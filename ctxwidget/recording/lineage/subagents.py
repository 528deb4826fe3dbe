"""Subagents: conversations that begin while another waits for a tool's result."""

from collections.abc import Iterator

from ...core.events import Event, SubagentDisowned, SubagentResumed, SubagentSeen
from ...prompts.items import TOOL_RESULT
from .heads import Head, Prompt
from .index import HeadIndex

DEFAULT_NAME = "conversation"
# A framework may put a note or two after the task that it hands on.
_ITEMS_THAT_MAY_BE_THE_TASK = 3


def find_caller(
    prompt: Prompt, index: HeadIndex, sole_agent: Head | None, start: int
) -> Head | None:
    """The head whose tool is sending `prompt`. `start` is the seq at which the cell began."""
    own = [head for head in _callers(prompt) if head.is_waiting and head.seq >= start]
    asked = (index.holder(digest) for digest in _task_digests(prompt))
    for head in (*own, *filter(None, asked)):
        if head.is_waiting and is_given_task(head, prompt):
            return head
    if not own and sole_agent and sole_agent.is_waiting:
        own = list(_chain_from(sole_agent))[::-1]
    # The same agent again is one more rollout, or a sibling of the subagent before it.
    peers = [at for at, head in enumerate(own) if _is_peer(head, prompt)]
    return next(iter(own[peers[-1] + 1 :] if peers else own), None)


def name_of_subagent(caller: Head, prompt: Prompt) -> str | None:
    """The tool that runs it. `None` if it is a side call that happens to be made meanwhile."""
    tasks = caller.reply.tasks or {}
    for digest in _task_digests(prompt):
        if digest in tasks:
            return tasks[digest] or "subagent"
    if prompt.side_call and not prompt.has_free_tools:
        return None
    tools = set(caller.reply.called_tools())
    return (tools.pop() if len(tools) == 1 else None) or "subagent"


def end_subagents(caller: Head, prompt: Prompt) -> Iterator[Event]:
    """`caller` goes on with `prompt`, so its tools have returned."""
    subagents, caller.subagents = caller.subagents or [], None
    dialogue = prompt.dialogue
    step = range(max(dialogue.reply_starts(1), default=0), len(dialogue)) if subagents else ()
    results = [dialogue.sizes[at] for at in step if dialogue.kinds[at] == TOOL_RESULT]
    for head in subagents:
        head.has_outlived_caller = head.is_busy
        request = head.request
        if request.status != "in_flight":
            size = results[0] if len(results) == len(subagents) == 1 else request.usage.output
            yield SubagentSeen(agent=head.history.key, outcome=request.status, handed_back=size)


def revive_subagent(head: Head) -> Iterator[Event]:
    """A subagent goes on after its caller did: it was asked again, or it never was a subagent."""
    caller, declaration = head.caller, head.history.declaration
    if caller is None or declaration.parent is None:
        return
    if head.has_outlived_caller:
        head.caller = None
        yield SubagentDisowned(agent=declaration.key, name=DEFAULT_NAME)
    elif declaration.outcome is not None:
        adopt(caller, head)
        yield SubagentResumed(agent=declaration.key)


def adopt(caller: Head, head: Head) -> None:
    caller.subagents = caller.subagents or []
    caller.subagents.append(head)


def _callers(prompt: Prompt) -> Iterator[Head]:
    """The head that the prompt's own sender was last on, that head's caller, and so on up."""
    head = next(iter(prompt.sender.recent), None)
    while head is not None:
        yield head
        head = head.caller


def _chain_from(head: Head) -> Iterator[Head]:
    """A waiting head, and below it each subagent that is the only thing its caller waits for."""
    yield head
    while head.subagents and len(head.reply.called_tools()) == 1 and head.subagents[-1].is_waiting:
        head = head.subagents[-1]
        yield head


def _task_digests(prompt: Prompt) -> list[int]:
    return list(prompt.dialogue.digests[-_ITEMS_THAT_MAY_BE_THE_TASK:])


def is_given_task(head: Head, prompt: Prompt) -> bool:
    """Whether a tool call in the head's reply holds the prompt, which states whose it is."""
    tasks = head.reply.tasks or {}
    # A tool may be called with the user's own words, which every rollout opens with.
    return any(
        digest in tasks and not (digest == head.opening and _is_peer(head, prompt))
        for digest in _task_digests(prompt)
    )


def _is_peer(head: Head, prompt: Prompt) -> bool:
    return head.preamble.tools == prompt.preamble.tools
