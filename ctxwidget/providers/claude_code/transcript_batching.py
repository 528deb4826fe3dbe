"""The events that a transcript's rows give, with each ordinary request as one.

A request is spread over several rows: its announcement, and one for each block of the answer.
A `LoggedRequest` leaves the same record as their separate events would, and
makes loading a quarter quicker. No other format needs such a short cut.
"""

from datetime import datetime
from typing import Literal

import msgspec

from ...core import events as ev
from ...core.contents import ItemFields
from ..anthropic.usage import SERVER_TOOL_BLOCKS, AnthropicUsage, PassCounts, seller_of
from .messages import Message
from .transcript_rows import Row


class _Announcement(msgspec.Struct, gc=False):
    session: str
    at: float | None
    items: list[ItemFields]


class _Answer(msgspec.Struct, gc=False):
    """The rows of an answer so far. `news_at` is the time of the last that changed its record."""

    id: str
    model: str
    usage: AnthropicUsage
    counts: PassCounts
    calls_tool: bool
    session: str
    items: list[ItemFields]
    announced_at: float | None
    began_at: datetime
    news_at: datetime

    def as_request(self) -> ev.LoggedRequest:
        ended_at, started_at = self.news_at.timestamp(), self.announced_at
        if started_at is None:
            started_at = ended_at if self.began_at is self.news_at else self.began_at.timestamp()
        source: Literal["usage", "iterations"] = "iterations" if self.usage.iterations else "usage"
        return ev.LoggedRequest(
            self.id, self.model, self.counts.counts(), source, self.calls_tool, self.session,
            self.items, self.announced_at is not None, started_at, ended_at,
        )  # fmt: skip


class EventBatcher:
    """Keeps events in the order of their rows.

    Attributes:
        agent: The subagent whose rows these are. Call `release` before it changes.
        items: What was appended to its history since the latest event or request.
    """

    def __init__(self) -> None:
        self.agent: str | None = None
        self.items: list[ItemFields] = []
        self.is_batching = False
        self._events: list[ev.Event] = []
        self._begun: set[str | None] = set()
        # Held back, in this order, and then come the items.
        self._requests: list[ev.LoggedRequest] = []
        self._answer: _Answer | None = None
        self._announcement: _Announcement | None = None

    def add(self, event: ev.Event, time: datetime | None) -> None:
        self.release()
        event.agent = event.agent or self.agent
        event.at = time.timestamp() if time else None
        self._events.append(event)

    def announce(self, session: str, at: float | None) -> None:
        if self._announcement is not None:
            self.release()
        self._announcement, self.items = _Announcement(session, at, self.items), []

    def add_to_request(self, row: Row, message: Message) -> bool:
        """Take in a block of an ordinary answer, and say whether the row is one."""
        answer, announcement = self._answer, self._announcement
        if answer is None or answer.id != message.id:
            # Only the record knows what is news in an answer that was broken off or is repeated.
            if message.id in self._begun or not self.is_batching:
                return False
            self._begun.add(message.id)
        usage, at, content = message.usage, row.timestamp, message.content
        if usage is None or at is None or row.is_aborted_mid_stream:
            return False
        calls_tool = False
        for block in content if type(content) is list else ():
            if block.type in SERVER_TOOL_BLOCKS:
                return False
            calls_tool = calls_tool or block.name is not None
        if answer is not None and answer.id == message.id:
            if announcement is not None or answer.model != message.model:
                return False
            if usage != answer.usage:
                if not usage.only_outgrows(answer.usage):
                    return False
                answer.usage = answer.counts = usage
                answer.news_at = at
            if calls_tool and not answer.calls_tool:
                answer.calls_tool, answer.news_at = True, at
            return True
        counts = usage.only_pass()
        if counts is None or not message.id or not message.model or seller_of(message.id):
            return False
        if announcement is None:
            session, announced_at, items, self.items = row.session_id, None, self.items, []
        elif announcement.at is None:
            return False
        else:
            session, announced_at, items = announcement.session, announcement.at, announcement.items
        if answer is not None:
            self._requests.append(answer.as_request())
        self._announcement, self._answer = None, _Answer(
            message.id, message.model, usage, counts, calls_tool, session, items, announced_at,
            at, at,
        )  # fmt: skip
        return True

    def release(self) -> None:
        """Hold nothing back."""
        if self._answer is not None:
            self._requests.append(self._answer.as_request())
            self._answer = None
        self._release_requests()
        if (held := self._announcement) is not None:
            self._release_items(held.items)
            started = ev.RequestStarted(agent=self.agent, at=held.at, session=held.session)
            self._events.append(started)
            self._announcement = None
        if self.items:
            self._release_items(self.items)
            self.items = []

    def take(self) -> list[ev.Event]:
        self._release_requests()
        events, self._events = self._events, []
        return events

    def _release_requests(self) -> None:
        if self._requests:
            self._events.append(ev.RequestsLogged(agent=self.agent, requests=self._requests))
            self._requests = []

    def _release_items(self, items: list[ItemFields]) -> None:
        if items:
            self._events.append(ev.ItemsAppended(agent=self.agent, items=items))
