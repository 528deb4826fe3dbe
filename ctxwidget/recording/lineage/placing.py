"""Putting each request whose body was seen in its conversation. Hold the meter's lock."""

import sys
import threading
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from ...core import events as ev
from ...core.channel import DEFAULT_CONVERSATION, Channel
from ...core.history import History
from ...core.meter import Meter
from ...core.records import Placement, Request
from ...core.weak import WeakTable
from ...prompts import digests
from ...prompts.dialogue import Dialogue
from ...prompts.items import Items
from ...prompts.outliner import Outline
from ...prompts.writer import ReplyWriter
from . import election, links, subagents, tables
from .drops import find_drop
from .heads import NO_REPLY, Head, Prompt, Reply, Sender
from .index import HeadIndex
from .matching import Comparison, Execution

_SIDE_NAMES = {"title": "title", "judgement": "judge", "summary": "summary"}
_MOST_PASSED_REPLIES = 64
_BUSY_LOOKED_AT = 8


class Kin(NamedTuple):
    """A prompt with what the server holds for it, from `linked` on, and the heads like it."""

    items: Items
    linked: Request | None
    heads: list[Head]


class Lineage:
    """One meter's heads."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        ledger = self._ledger = meter.ledger
        self._start = ledger.next_seq
        self._index = HeadIndex()
        self._callers = subagents.Callers(self._index, self._start)
        self._senders: WeakTable[object, Sender] = WeakTable()
        self._heads: dict[str, Head] = {}
        # Those of this cell that are no subagent, and are in flight or waiting on a tool.
        self._agents: dict[Head, None] = {}
        # The subagents that a tool call has stated since a cell or block last ended.
        self._stated: list[Head] = []
        # By seq, the replies that a chain has moved past, from which it may yet branch.
        self._passed: dict[int, Reply] = {}
        # Those of the secrets that keyed the conversations which the meter was loaded with.
        self._marks = {each.declaration.keyed_with for each in ledger.histories.values()} - {None}
        for history in ledger.histories.values():
            latest = history.latest()
            if latest and latest.contents and latest.venue != "harness":
                head = self._heads[history.key] = Head.restore(ledger, history, latest)
                self._index.file(head, Dialogue(head.items))
                self.note_end(latest, None)

    def begin_execution(self) -> None:
        """A cell or an outermost `watch` block begins, whose own agent will be the main one."""
        self._start = self._ledger.next_seq
        self._agents.clear()
        self._callers = subagents.Callers(self._index, self._start)

    def end_execution(self) -> list[ev.Event]:
        """A cell or a `watch` block ends, so a caller that has not gone on may never do so."""
        stated, self._stated = self._stated, []
        return [event for head in stated for event in subagents.doubt(head)]

    def place(
        self, outline: Outline, started: ev.RequestStarted, channel: Channel
    ) -> Iterator[ev.Event]:
        """The events that begin a request, `started` among them. Write each before the next."""
        is_named = channel.entered_by == "span"
        stated = started.agent or channel.label or (channel.entered if is_named else None)
        prompt, linked = self._prompt_of(outline, channel.format)
        key = stated or self._linked_key(outline)
        by: Placement = "link" if key or linked else "content"
        comparison = self._compare(prompt, key, linked)
        if started.is_summary or channel.is_summary:
            # It is billed to the conversation that it reads, and is no step of that one.
            found = comparison.head.history if comparison else self._ledger.main
            if stated is None:
                yield ev.ConversationEntered(key=key or (found.key if found else None), by=by)
            yield started
            return
        if comparison is None:
            head = yield from self._begin_head(prompt, key, is_stated=stated is not None)
        else:
            head = comparison.head
            yield from subagents.revive_subagent(head)
            if head.is_waiting and comparison.evidence and not comparison.is_repeat:
                prompt.note_result_of(head)
            started.answers_tool = prompt.dialogue.ends_with_result and not comparison.is_repeat
            if started.answers_tool:
                yield from self._callers.adopt_late(head, prompt)
            elif head.is_answered and not (head.request.calls_tool or comparison.is_repeat):
                yield from subagents.note_new_turn(head)
            yield from subagents.end_subagents(head, prompt)
            yield from self._inferred_drop(comparison)
        head.is_labelled |= stated is not None
        if stated is None:
            yield ev.ConversationEntered(key=head.history.key, by=by)
        yield from self._send(head, prompt, comparison, started)
        if election.takes_gauge(self._ledger, head, self._head_of(self._ledger.main), self._start):
            yield ev.MainChosen(key=head.history.key)

    def note_end(self, request: Request, reply: ReplyWriter | None) -> None:
        """`request` has ended, and `reply` is what was seen of its answer."""
        head = self._heads.get(request.conversation)
        if head is None or head.seq != request.seq:
            return
        if head.is_answered:
            self._index.file_answer(head, reply)
        if not head.is_waiting:
            self._agents.pop(head, None)

    def kin(self, outline: Outline, format: str, at_hand: History | None) -> Kin:
        """What is known of a request that has not been sent. Nothing changes."""
        previous, items = self._previous(outline), outline.items
        if previous is not None:
            head = self._heads.get(previous.conversation)
            is_newest = head is not None and head.seq == previous.seq
            reply = head.reply if head and is_newest else self._passed.get(previous.seq, NO_REPLY)
            items = links.with_history(self._ledger, outline, previous, head, reply)
            return Kin(items, previous, [head] if head else [])
        own = self._head_of(at_hand)
        if own is not None and own.is_answered and own.leads_straight_to(items):
            return Kin(items, None, [own])
        sender = self._senders.get(current_task() or threading.current_thread()) or Sender()
        found = self._index.candidates(Prompt(outline, items, sender, format))
        heads = filter(None, (own, *found, self._head_of(self._ledger.main)))
        return Kin(items, None, list(dict.fromkeys(heads)))

    def _head_of(self, history: History | None) -> Head | None:
        return self._heads.get(history.key) if history else None

    def _sender(self) -> Sender:
        """The thread or task that is running. Most agent loops stay in one."""
        owner = current_task() or threading.current_thread()
        return self._senders.get(owner) or self._senders.put(owner, Sender())

    def _linked_key(self, outline: Outline) -> str | None:
        link = outline.request.server_conversation
        return link and f"server/{digests.hash_of(digests.utf8(link)):x}"

    def _prompt_of(self, outline: Outline, format: str) -> tuple[Prompt, Request | None]:
        """The whole prompt, and the request that the server is told to go on from."""
        sender, request = self._sender(), outline.request
        previous = self._previous(outline)
        if previous is None:
            is_linked = request.previous or request.server_conversation
            return Prompt(outline, outline.items, sender, format, is_whole=not is_linked), None
        head = self._heads.get(previous.conversation)
        if head is not None and head.seq == previous.seq:
            self._passed[previous.seq] = head.reply
            if len(self._passed) > _MOST_PASSED_REPLIES:
                del self._passed[next(iter(self._passed))]
        reply = self._passed.get(previous.seq, NO_REPLY)
        items = links.with_history(self._ledger, outline, previous, head, reply)
        is_whole = previous.contents is not None and previous.contents.is_whole
        return Prompt(outline, items, sender, format, is_whole=is_whole), previous

    def _previous(self, outline: Outline) -> Request | None:
        ledger = self._ledger
        if (seq := ledger.request_ids.get(outline.request.previous or "")) is not None:
            return ledger.request(seq)
        history = ledger.histories.get(self._linked_key(outline) or "")
        requests = map(ledger.request, reversed(history.requests if history else ()))
        return next((each for each in requests if each.status == "completed"), None)

    def _compare(
        self, prompt: Prompt, key: str | None, linked: Request | None
    ) -> Comparison | None:
        """The prompt beside the head that it goes on from, if there is one."""
        execution = Execution(self._start, is_quiet=not self._agents)
        if key is not None:
            head = self._heads.get(key)
            return Comparison(head, prompt, execution) if head else None
        if linked is not None:
            head = self._heads.get(linked.conversation) or self._head_for_fed(linked)
            comparison = Comparison(head, prompt, execution)
            if linked.seq >= head.seq or self._is_last_answer(linked, head) or comparison.evidence:
                return comparison
        main = self._head_of(self._ledger.main)
        candidates = chain(self._index.candidates(prompt), [main] if main else ())
        return self._best(candidates, prompt, execution, is_linked=linked is not None)

    def _best(
        self, candidates: Iterable[Head], prompt: Prompt, execution: Execution, *, is_linked: bool
    ) -> Comparison | None:
        best: Comparison | None = None
        seen: set[Head] = set()
        for head in candidates:
            # Overhead is only ever stated.
            if head in seen or head.history.declaration.is_overhead:
                continue
            seen.add(head)
            comparison = Comparison(head, prompt, execution)
            self._index.keep_warm(head)
            # A branch of a server's chain is no other head's, unless it is that head's retry.
            if not comparison.evidence or (is_linked and not comparison.is_repeat):
                continue
            if comparison.is_certain:
                return comparison
            if best is None or comparison.rank > best.rank:
                best = comparison
        return best

    def _is_last_answer(self, linked: Request, head: Head) -> bool:
        """Whether all that the conversation has sent since `linked` came to nothing."""
        later = map(self._ledger.request, reversed(head.history.requests))
        kept = next((each for each in later if each.status in ("completed", "in_flight")), None)
        return kept is linked and head.sender is self._sender()

    def _head_for_fed(self, request: Request) -> Head:
        """The head of a conversation whose responses were fed, with no request to be seen."""
        history = self._ledger.histories[request.conversation]
        head = self._heads[history.key] = Head.restore(self._ledger, history, request)
        return head

    def _begin_head(
        self, prompt: Prompt, key: str | None, *, is_stated: bool
    ) -> Generator[ev.Event, None, Head]:
        ledger, caller = self._ledger, None
        if not is_stated and key not in ledger.histories:
            caller = yield from self._callers.find(prompt, self._sole_agent())
        begun = self._declaration(prompt, key, caller)
        begun.keyed_with = digests.secret_mark()
        if self._marks - {begun.keyed_with} and key is None and prompt.dialogue.has_replies:
            # It may go on from a conversation whose digests it cannot be compared with.
            self._marks.clear()
            yield ev.Noticed(kind="other_secret")
        yield begun
        history = ledger.histories[begun.key]
        head = Head(ledger, history, ledger.next_seq, prompt.preamble, caller=caller)
        head.note_opening(prompt.dialogue)
        if caller is not None and history.declaration.parent is not None:
            head.is_given_task = self._callers.is_given_task(caller, prompt)
            head.is_passed_on = subagents.passes_on(caller, prompt)
            if not begun.is_guess:
                self._stated.append(head)
            subagents.adopt(caller, head)
        # The same agent starting again in the same thread has given up what it was waiting for.
        for earlier in prompt.sender.recent[:1]:
            if caller is None and not earlier.is_in_flight:
                self._agents.pop(earlier, None)
        self._heads[history.key] = head
        self._callers.note_begun(head)
        return head

    def _declaration(
        self, prompt: Prompt, key: str | None, caller: Head | None
    ) -> ev.ConversationBegun:
        ledger, own_key = self._ledger, key or f"call/{self._meter.run}/{self._ledger.next_seq}"
        if caller and (name := subagents.name_of_subagent(caller, prompt)):
            is_given = self._callers.is_given_task(caller, prompt)
            is_guess = not is_given or subagents.passes_on(caller, prompt)
            parent = caller.history.key
            return ev.ConversationBegun(key=own_key, name=name, parent=parent, is_guess=is_guess)
        side_call = None if prompt.has_free_tools else prompt.side_call
        unused = ledger.histories.get(DEFAULT_CONVERSATION)
        if unused and not (unused.latest() or key or side_call):
            # The user marked a turn or began a subagent before the first request.
            own_key = unused.key
        is_named = key is not None and not key.startswith("server/")
        name = own_key if is_named else _SIDE_NAMES.get(side_call or "", subagents.DEFAULT_NAME)
        return ev.ConversationBegun(key=own_key, name=name)

    def _sole_agent(self) -> Head | None:
        busy = [head for head in islice(self._agents, _BUSY_LOOKED_AT) if head.is_busy]
        return busy[0] if len(busy) == 1 else None

    def _send(
        self, head: Head, prompt: Prompt, comparison: Comparison | None, started: ev.RequestStarted
    ) -> Iterator[ev.Event]:
        history, outline = head.history, prompt.outline
        if outline.request.threshold != history.threshold:
            yield ev.ThresholdStated(agent=history.key, tokens=outline.request.threshold)
        old_items, old = (head.items, head.request.contents) if comparison else (Items(), None)
        started.contents = tables.pack(
            history.items,
            prompt.items,
            old_items,
            old,
            is_whole=prompt.is_whole,
            cache_marks=outline.cache_marks(prompt.items),
            is_sent=True,
        )
        yield started
        is_repeat = comparison is not None and comparison.is_repeat
        head.advance(prompt, history.requests[-1], is_repeat=is_repeat)
        self._index.file(head, prompt.dialogue)
        if history.declaration.parent is None and not head.side_call:
            self._agents[head] = None

    def _inferred_drop(self, comparison: Comparison) -> Iterator[ev.Event]:
        head = comparison.head
        if trigger := find_drop(comparison):
            known = head.history.latest_reading()
            yield ev.CompactionSeen(
                agent=head.history.key,
                status="completed",
                trigger=trigger,
                pre_tokens=known.reading.total if known and known.reading else None,
                inferred=True,
            )


def current_task() -> Any:
    """The asyncio task that is running, if any. asyncio is not imported to ask."""
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):
        return None
