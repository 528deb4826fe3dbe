"""Putting each observed request in its conversation. Call all of it under the meter's lock."""

from collections.abc import Iterable
from itertools import chain, islice

from ...core import conversations
from ...core.channel import DEFAULT_CONVERSATION, Channel
from ...core.events import CompactionSeen, Event, RequestStarted, ThresholdStated
from ...core.history import History
from ...core.meter import Meter
from ...core.records import Request
from ...formats.outlines import Outline, Outliner, digests
from ...formats.outlines.items import Items
from ...formats.outlines.replies import ReplyWriter
from . import chains, election, family, tables
from .drops import find_loss
from .index import Index
from .line import NO_REPLY, Line, Reply
from .matching import Comparison, Evidence, Moment
from .prompt import Dialogue, Prompt
from .workers import Workers

_SIDE_NAMES = {"title": "title", "judgement": "judge", "summary": "summary"}
_MOST_PASSED_REPLIES = 64
_BUSY_LOOKED_AT = 8


class Lineage:
    """One meter's lines. All that it needs to go on after a reload is in the ledger."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.outliner = Outliner()
        ledger = self._ledger = meter.ledger
        self._start = ledger.next_seq
        self._index, self._workers = Index(), Workers()
        self._lines: dict[str, Line] = {}
        # Those of this cell that are no subagent, and are in flight or waiting on a tool.
        self._agents: dict[Line, None] = {}
        # By seq, the replies that a chain has moved past, from which it may yet branch.
        self._passed: dict[int, Reply] = {}
        for history in ledger.histories.values():
            head = history.latest()
            if head and head.contents and head.venue != "harness":
                line = self._lines[history.key] = Line.restore(ledger, history, head)
                self._index.file(line, Dialogue(line.items))
                self.note_end(line, head.seq, None)

    def begin_execution(self) -> None:
        self._start = self._ledger.next_seq
        self._agents.clear()

    def place(self, outline: Outline, channel: Channel, label: str | None) -> Line | None:
        """Begin the request on `channel`, and give its line. A summarising request has none."""
        prompt, linked = self._prompt_of(outline)
        key = label or self._linked_key(outline)
        comparison = self._compare(prompt, key, linked)
        if channel.is_summary:
            found = comparison.line.history if comparison else self._ledger.main
            channel.conversation = key or (found.key if found else DEFAULT_CONVERSATION)
            self._meter.record(channel, [RequestStarted(model=outline.envelope.model)])
            return None
        line = comparison.line if comparison else self._begin_line(prompt, key)
        line.is_labelled |= label is not None
        channel.conversation = line.history.key
        self._send(line, prompt, comparison, channel)
        election.elect(self._ledger, line, self._line_of(self._ledger.main), self._start)
        return line

    def note_end(self, line: Line, seq: int, reply: ReplyWriter | None) -> None:
        """The request `seq` has ended, and `reply` is what was seen of its answer."""
        if line.seq != seq:
            return
        if line.is_answered:
            self._index.file_answer(line, reply)
        if not line.is_waiting:
            self._agents.pop(line, None)

    def _line_of(self, history: History | None) -> Line | None:
        return self._lines.get(history.key) if history else None

    def _linked_key(self, outline: Outline) -> str | None:
        link = outline.envelope.server_conversation
        return link and f"server/{digests.hash_of(digests.utf8(link)):x}"

    def _prompt_of(self, outline: Outline) -> tuple[Prompt, Request | None]:
        """The whole prompt, and the request that the server is told to go on from."""
        worker, envelope = self._workers.current(), outline.envelope
        previous = self._previous(outline)
        if previous is None:
            is_linked = envelope.previous or envelope.server_conversation
            return Prompt(outline, outline.items, worker, is_whole=not is_linked), None
        line = self._lines.get(previous.conversation)
        if line is not None and line.seq == previous.seq:
            self._passed[previous.seq] = line.reply
            if len(self._passed) > _MOST_PASSED_REPLIES:
                del self._passed[next(iter(self._passed))]
        reply = self._passed.get(previous.seq, NO_REPLY)
        items = chains.with_history(self._ledger, outline.items, previous, line, reply)
        is_whole = previous.contents is not None and previous.contents.is_whole
        return Prompt(outline, items, worker, is_whole=is_whole), previous

    def _previous(self, outline: Outline) -> Request | None:
        ledger = self._ledger
        if (seq := ledger.request_ids.get(outline.envelope.previous or "")) is not None:
            return ledger.request(seq)
        history = ledger.histories.get(self._linked_key(outline) or "")
        requests = map(ledger.request, reversed(history.requests if history else ()))
        return next((each for each in requests if each.status == "completed"), None)

    def _compare(
        self, prompt: Prompt, key: str | None, linked: Request | None
    ) -> Comparison | None:
        """The prompt beside the line that it goes on from, if there is one."""
        moment = Moment(self._start, is_quiet=not self._agents)
        if key is not None:
            line = self._lines.get(key)
            return Comparison(line, prompt, moment) if line else None
        if linked is not None:
            line = self._lines.get(linked.conversation) or self._line_for_fed(linked)
            comparison = Comparison(line, prompt, moment)
            if linked.seq >= line.seq or self._is_last_answer(linked, line) or comparison.evidence:
                return comparison
        main = self._line_of(self._ledger.main)
        candidates = chain(self._index.candidates(prompt), [main] if main else ())
        return self._best(candidates, prompt, moment, is_linked=linked is not None)

    def _best(
        self, candidates: Iterable[Line], prompt: Prompt, moment: Moment, *, is_linked: bool
    ) -> Comparison | None:
        best: Comparison | None = None
        seen: set[Line] = set()
        for line in candidates:
            if line in seen:
                continue
            seen.add(line)
            comparison = Comparison(line, prompt, moment)
            self._index.keep_warm(line)
            # A branch of a server's chain is no other line's, unless it is that line's retry.
            if not comparison.evidence or (is_linked and not comparison.is_repeat):
                continue
            if comparison.is_certain:
                return comparison
            if best is None or comparison.rank > best.rank:
                best = comparison
        return best

    def _is_last_answer(self, linked: Request, line: Line) -> bool:
        """Whether all that the line has sent since `linked` came to nothing."""
        later = map(self._ledger.request, reversed(line.history.requests))
        kept = next((each for each in later if each.status in ("completed", "in_flight")), None)
        return kept is linked and line.worker is self._workers.current()

    def _line_for_fed(self, request: Request) -> Line:
        """The line of a conversation whose responses were fed, with no request to be seen."""
        history = self._ledger.histories[request.conversation]
        line = self._lines[history.key] = Line.restore(self._ledger, history, request)
        return line

    def _begin_line(self, prompt: Prompt, key: str | None) -> Line:
        ledger = self._ledger
        host = None
        if key not in ledger.histories:
            host = family.find_host(prompt, self._index, self._sole_agent(), self._start)
        history = self._declare(prompt, key, host)
        line = Line(ledger, history, ledger.next_seq, prompt.preamble, host=host)
        line.note_opening(prompt.dialogue)
        if host is not None and history.declaration.parent is not None:
            family.adopt(host, line)
        # The same agent starting again in the same worker has given up what it was waiting for.
        for earlier in prompt.worker.recent[:1]:
            if host is None and not earlier.is_in_flight:
                self._agents.pop(earlier, None)
        self._lines[history.key] = line
        return line

    def _declare(self, prompt: Prompt, key: str | None, host: Line | None) -> History:
        ledger = self._ledger
        subagent = host and family.name_of_subagent(host, prompt)
        errand = None if prompt.has_free_tools else prompt.errand
        unused = ledger.histories.get(DEFAULT_CONVERSATION)
        if unused and not (unused.requests or key or subagent or errand):
            # The user marked a turn or began a subagent before the first request.
            return unused
        return conversations.declare(
            ledger,
            key or f"call/{self._meter.run}/{ledger.next_seq}",
            subagent or _SIDE_NAMES.get(errand or "", family.DEFAULT_NAME),
            host.history.key if host and subagent else None,
        )

    def _sole_agent(self) -> Line | None:
        busy = [line for line in islice(self._agents, _BUSY_LOOKED_AT) if line.is_busy]
        return busy[0] if len(busy) == 1 else None

    def _send(
        self, line: Line, prompt: Prompt, comparison: Comparison | None, channel: Channel
    ) -> None:
        ledger, history, envelope = self._ledger, line.history, prompt.outline.envelope
        events: list[Event] = []
        is_repeat = comparison is not None and comparison.is_repeat
        if comparison is not None:
            if line.host is not None:
                family.revive_subagent(ledger, line)
            family.end_subagents(ledger, line, prompt)
            events += self._inferred_drop(comparison)
        if envelope.threshold != history.threshold:
            events.append(ThresholdStated(tokens=envelope.threshold))
        old_items, old = (line.items, line.head.contents) if comparison else (Items(), None)
        contents = tables.pack(
            history.items, prompt.items, old_items, old, is_whole=prompt.is_whole
        )
        events.append(RequestStarted(model=envelope.model, contents=contents))
        self._meter.record(channel, events)
        line.advance(prompt, channel.current[history.key], is_repeat=is_repeat)
        self._index.file(line, prompt.dialogue)
        if history.declaration.parent is None and not line.errand:
            self._agents[line] = None

    def _inferred_drop(self, comparison: Comparison) -> list[Event]:
        line = comparison.line
        # Under a label, a prompt may have nothing to do with the one before it.
        is_related = comparison.evidence is not Evidence.NONE
        is_afresh = not (is_related or comparison.new.has_replies)
        loss = None if line.is_reset or is_afresh else find_loss(comparison)
        # A sliding window loses a little at each step, and is marked where it begins to slide.
        is_marked = loss is not None and (
            loss.has_shrunk or (is_related and not line.has_lost_history)
        )
        if not comparison.is_repeat:
            line.has_lost_history = loss is not None
        if loss is None or not is_marked:
            return []
        known = line.history.latest_reading()
        size = known.reading.total if known and known.reading else None
        return [
            CompactionSeen(status="completed", trigger=loss.trigger, pre_tokens=size, inferred=True)
        ]
