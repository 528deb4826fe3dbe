"""Subagents: conversations that begin while another waits for a tool's result.

The proof comes last, when the caller goes on with that result. So a guess is made at once only
where it is likely. It is taken back if the caller turns out never to have waited, and one that was
not made is made when the result arrives. A tool call that holds the prompt states a subagent, but a
router's call is never answered, so that is only a guess wherever the caller may not be waiting.
"""

from collections import deque
from collections.abc import Generator, Iterator

from ...core.events import (
    Event,
    SubagentAdopted,
    SubagentDisowned,
    SubagentJudged,
    SubagentResumed,
    SubagentSeen,
)
from ...prompts.alignment import common_length
from ...prompts.dialogue import Dialogue
from ...prompts.items import TOOL_RESULT
from .heads import Head, Prompt
from .index import HeadIndex

DEFAULT_NAME = "conversation"
# A framework may put a note or two after the task that it hands on.
_ITEMS_THAT_MAY_BE_THE_TASK = 3
# More callers than this, none of which has gone on, are the items of an eval.
_DEEPEST_GUESS = 3
_BEGUN_REMEMBERED = 64


class Callers:
    """Who runs whom in one cell, which began at the seq `start`."""

    def __init__(self, index: HeadIndex, start: int) -> None:
        self._index, self._start = index, start
        self._begun: deque[Head] = deque(maxlen=_BEGUN_REMEMBERED)
        # The cell leaves tool calls unanswered, as an eval of function calling does.
        self._leaves_calls = False

    def find(self, prompt: Prompt, sole_agent: Head | None) -> Generator[Event, None, Head | None]:
        """The head whose tool is sending `prompt`, which begins a conversation."""
        own = [head for head in _callers(prompt, self._start) if head.is_waiting]
        asked = [self._index.holder(digest) for digest in _task_digests(prompt)]
        for head in (*own, *filter(None, asked)):
            if head.is_waiting and self.is_given_task(head, prompt):
                return head
        if not own and sole_agent and sole_agent.is_waiting:
            own = list(_chain_from(sole_agent))[::-1]
        if own and _takes_over(own[0], prompt):
            own.pop(0).has_handed_off = True
        if self._leaves_calls or not own:
            return None
        guesses = sum([head.history.declaration.is_guess for head in own])
        if guesses >= _DEEPEST_GUESS or _is_next_item(own[-1], prompt):
            self._leaves_calls = True
            # Other threads may be working through the same eval.
            for head in (*reversed(own), *(each for each in self._begun if each.steps == 1)):
                yield from _disown_guesses(head)
            return None
        # The same agent again is one more rollout, or a sibling of the subagent before it.
        peers = [at for at, head in enumerate(own) if _is_peer(head, prompt)]
        return next(iter(own[peers[-1] + 1 :] if peers else own), None)

    def is_given_task(self, head: Head, prompt: Prompt) -> bool:
        """Whether a tool call in the head's reply holds the prompt, which states whose it is."""
        if not passes_on(head, prompt):
            return bool(_tasks_given(head, prompt))
        # The call only echoes the user's words, which another rollout or item may open with too.
        is_series = self._leaves_calls or _is_peer(head, prompt) or _is_next_item(head, prompt)
        is_chain = head.caller is not None or any(each.is_waiting for each in head.subagents or ())
        return not (is_series or is_chain)

    def note_begun(self, head: Head) -> None:
        self._begun.append(head)

    def adopt_late(self, caller: Head, prompt: Prompt) -> Iterator[Event]:
        """`caller` goes on with a tool's result, so what began and ended meanwhile served it."""
        begun = self._begun
        if not begun or begun[-1].history.declaration.seq < caller.seq or caller.seq < self._start:
            return
        free = [head for head in begun if head is not caller and _is_top_level(head)]
        served = [head for head in free if _may_have_served(head, caller)]
        # An agent at work in another thread may as well have started them.
        rivals = [
            head
            for head in free
            if head.sender is not prompt.sender
            and head not in served
            and (head.is_busy or head.preamble == caller.preamble)
        ]
        for head in served:
            if not rivals or head.sender is prompt.sender:
                name = prompt.dialogue.tools[-1] or "subagent"
                yield SubagentAdopted(agent=head.history.key, name=name, parent=caller.history.key)
                head.caller, head.is_adopted_late, self._leaves_calls = caller, True, False
                adopt(caller, head)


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


def passes_on(caller: Head, prompt: Prompt) -> bool:
    """Whether the caller's tool call holds the prompt, and only echoes the user's words."""
    tasks = _tasks_given(caller, prompt)
    return bool(tasks) and False not in [digest in caller.items.digests for digest in tasks]


def doubt(head: Head) -> Iterator[Event]:
    """The caller of `head` may never go on. If it has not yet, `head` is a guess until it does."""
    if _is_awaited(head) and not head.history.declaration.is_guess:
        yield SubagentJudged(agent=head.history.key, is_guess=True)


def note_new_turn(head: Head) -> Iterator[Event]:
    """`head` has answered and is asked more, which is how a chat goes on behind a router."""
    caller = head.caller
    if caller is not None and head.is_passed_on and _is_awaited(head):
        caller.subagents = [each for each in caller.subagents or () if each is not head]
        caller.has_handed_off = True
        yield _disown(head)
    elif head.is_given_task:
        yield from doubt(head)


def end_subagents(caller: Head, prompt: Prompt) -> Iterator[Event]:
    """`caller` goes on with `prompt`, so its tools have returned."""
    subagents, caller.subagents = caller.subagents or [], None
    dialogue = prompt.dialogue
    step = range(max(dialogue.reply_starts(1), default=0), len(dialogue)) if subagents else ()
    results = [dialogue.sizes[at] for at in step if dialogue.kinds[at] == TOOL_RESULT]
    for head in subagents:
        head.has_outlived_caller = head.is_busy
        if head.is_given_task and head.caller is caller:
            yield SubagentJudged(agent=head.history.key, is_guess=not results)
        request = head.request
        if request.status != "in_flight":
            size = results[0] if len(results) == len(subagents) == 1 else request.usage.output
            yield SubagentSeen(agent=head.history.key, outcome=request.status, handed_back=size)


def revive_subagent(head: Head) -> Iterator[Event]:
    """A subagent goes on after its caller did: it was asked again, or it never was a subagent."""
    caller, declaration = head.caller, head.history.declaration
    if caller is None or declaration.parent is None:
        return
    if head.has_outlived_caller or head.is_adopted_late:
        yield _disown(head)
    elif declaration.outcome is not None:
        adopt(caller, head)
        yield SubagentResumed(agent=declaration.key)


def adopt(caller: Head, head: Head) -> None:
    caller.subagents = caller.subagents or []
    caller.subagents.append(head)


def _disown(head: Head) -> Event:
    head.caller, head.is_adopted_late = None, False
    return SubagentDisowned(agent=head.history.key, name=DEFAULT_NAME)


def _disown_guesses(caller: Head) -> list[Event]:
    subagents = caller.subagents or []
    doubted = [
        head
        for head in subagents
        if head.history.declaration.is_guess or head.opening == caller.opening
    ]
    caller.subagents = [head for head in subagents if head not in doubted]
    return list(map(_disown, doubted))


def _callers(prompt: Prompt, start: int) -> Iterator[Head]:
    """The head that the prompt's own sender was last on, that head's caller, and so on up."""
    head = next(iter(prompt.sender.recent), None)
    while head is not None and head.seq >= start:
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


def _tasks_given(caller: Head, prompt: Prompt) -> list[int]:
    return [digest for digest in _task_digests(prompt) if digest in (caller.reply.tasks or ())]


def _is_awaited(head: Head) -> bool:
    """Whether it is a subagent whose caller has sent nothing since it began."""
    return (
        head.caller is not None
        and head.caller.seq < head.history.declaration.seq
        and not _is_top_level(head)
    )


def _is_peer(head: Head, prompt: Prompt) -> bool:
    return head.preamble.tools == prompt.preamble.tools


def _is_top_level(head: Head) -> bool:
    return head.history.declaration.parent is None


def _takes_over(head: Head, prompt: Prompt) -> bool:
    """Whether another agent is given the head's whole history, and told what happened since."""
    old, new = Dialogue(head.items), prompt.dialogue
    has_all = 0 < len(old) == common_length(new.digests, old.digests) < len(new)
    return has_all and prompt.has_free_tools and not _is_peer(head, prompt)


def _is_next_item(head: Head, prompt: Prompt) -> bool:
    """Whether the code that sent the head's only request now sends another, whatever its tools."""
    before, now = head.preamble, prompt.preamble
    return (
        head.steps == 1
        and _is_top_level(head)
        and prompt.has_free_tools
        and (head.sender is prompt.sender or not _is_peer(head, prompt))
        and (before.model, before.system) == (now.model, now.system)
        and head.output_limit == prompt.outline.request.output_limit
    )


def _may_have_served(head: Head, caller: Head) -> bool:
    if head.history.declaration.seq < caller.seq or head.is_labelled:
        return False
    mine, theirs = head.preamble, caller.preamble
    is_peer = mine.tools == theirs.tools and bool(mine.tools or mine.system == theirs.system)
    began = head.ledger.request(head.history.requests[0]).started_at or 0
    is_after_call = began >= (caller.request.updated_at or 0)
    return is_after_call and not (is_peer or head.is_busy or head.side_call)
