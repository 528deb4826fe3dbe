"""Counting a call once when it comes by two routes, as when it is watched and also fed.

A response repeats one from another route if it has that one's id. Often it has none (Bedrock,
Ollama, many spans) or one that a framework made up (LiteLLM, LangChain). Then it repeats a recent
request with the same counts that its own route has not shown yet, unless their stamps differ. A
harness's line repeats the line with its uuid. Hold the meter's lock for all of this.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from ..core import events as ev
from ..core.ledger import Ledger
from ..core.notices import is_gap
from ..core.recent import Recent
from ..core.records import Request
from ..providers import registry
from ..providers.fields import field

# "fed" covers `feed` and `track`.
Route = Literal["watched", "traced", "fed", "file"]

_REQUESTS_KEPT = 1024
_LINES_KEPT = 8192


class Sightings:
    """What each route has lately brought to one meter."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # By route and seq, the response's stamp if it has one.
        self._stamps: dict[Route, Recent[int, str | None]] = {}
        self._repeats = Recent[tuple[Route, int], None](_REQUESTS_KEPT * len(get_args(Route)))
        self.watched_lines = Recent[int, None](_LINES_KEPT)

    def note(self, route: Route, seq: int, stamp: str | None) -> None:
        if route not in self._stamps:
            self._stamps[route] = Recent(_REQUESTS_KEPT)
        if stamp is not None or seq not in self._stamps[route]:
            self._stamps[route][seq] = stamp

    def note_repeat(self, route: Route, seq: int) -> None:
        self._repeats[route, seq] = None

    def has_other_than(self, route: Route) -> bool:
        return len(self._stamps) > (route in self._stamps)

    def unrepeated(self, route: Route, since: int) -> Iterator[tuple[Request, str | None]]:
        """The other routes' requests from the seq `since` on that `route` has not shown yet."""
        for other, stamps in self._stamps.items():
            for seq, stamp in reversed(stamps.items()) if other != route else ():
                if seq >= since and (route, seq) not in self._repeats:
                    yield self._ledger.request(seq), stamp

    def is_of_other_route(self, route: Route, seq: int) -> bool:
        return any(seq in stamps for other, stamps in self._stamps.items() if other != route)

    def oldest_in_flight(self) -> int:
        """The first seq that a stream which has yet to be read can have."""
        in_flight = (
            each.seq for each, _ in self.unrepeated("fed", 0) if each.status == "in_flight"
        )
        return min(in_flight, default=self._ledger.next_seq)


class DuplicateFilter:
    """Takes out of one input's events those that another route has recorded.

    Attributes:
        since: No request before this seq can be one that the input repeats.
    """

    def __init__(self, ledger: Ledger, sightings: Sightings, route: Route, format: str) -> None:
        self.since = 0
        self._ledger, self._sightings, self._route, self._format = ledger, sightings, route, format
        self._id: str | None = None
        self._duplicate_ids = Recent[str, None]()
        # About the request that the input is at. `None` until its counts tell.
        self._is_duplicate: bool | None = None
        self._undecided: list[ev.Event] = []

    def new_lines(self, line: object, events: Iterable[ev.Event]) -> Iterable[ev.Event]:
        """The events of a harness's line, unless a tap has recorded that line."""
        lines = self._sightings.watched_lines
        if self._route == "watched" and (key := _key_of(line)) is not None:
            lines[key] = None
            return events
        return () if lines and _key_of(line) in lines else events

    def new_requests(self, events: Iterable[ev.Event]) -> Iterable[ev.Event]:
        if self._sightings.has_other_than(self._route):
            return self._filtered(events)
        self._is_duplicate = False
        return events

    def repeats_failure(self) -> bool:
        """Whether another route saw a call fail, as the input has before its first event."""
        others = self._sightings.unrepeated(self._route, self.since)
        return self._claim(request for request, _ in others if request.status != "completed")

    def _filtered(self, events: Iterable[ev.Event]) -> Iterator[ev.Event]:
        for event in events:
            if isinstance(event, ev.RequestUpdated):
                self._follow(event)
            elif isinstance(event, ev.SubagentSeen) and event.outcome is None:
                # A span's subagent begins only if its request is recorded from that span.
                self._undecided.append(event)
                continue
            elif not isinstance(event, ev.CompactionSeen):
                yield event
                continue
            if self._is_duplicate is None:
                self._undecided.append(event)
                continue
            waiting, self._undecided = self._undecided, []
            if not self._is_duplicate:
                yield from (*waiting, event)
            elif isinstance(event, ev.RequestUpdated) and event.outcome is not None:
                yield ev.RequestWithdrawn(agent=event.agent)

    def _follow(self, event: ev.RequestUpdated) -> None:
        is_renamed = event.id is not None and event.id != self._id
        if is_renamed or isinstance(event, ev.RequestStarted):
            self._id, self._is_duplicate = event.id, None
            self._undecided = [each for each in self._undecided if type(each) is ev.SubagentSeen]
        if self._is_duplicate is None:
            self._is_duplicate = self._judge(event)
            if self._is_duplicate and self._id is not None:
                self._duplicate_ids[self._id] = None

    def _judge(self, event: ev.RequestUpdated) -> bool | None:
        """Whether the request is a duplicate, or `None` until its counts tell."""
        if self._id is not None and (seq := self._ledger.request_ids.get(self._id)) is not None:
            known = self._ledger.request(seq)
            is_seen = self._sightings.is_of_other_route(self._route, seq)
            # A request that broke off, or was only queued, may be completed by this input.
            is_open = known.status == "incomplete" or (
                known.status != "completed" and is_gap(known)
            )
            return self._claim([known] if is_seen and not is_open else [])
        if self._id in self._duplicate_ids and not isinstance(event, ev.RequestStarted):
            return True
        others = self._sightings.unrepeated(self._route, self.since)
        candidates = ((each, stamp) for each, stamp in others if self._may_be(each))
        if event.outcome is not None or (event.usage and event.usage.prompt):
            return self._claim(each for each, stamp in candidates if _agrees(event, each, stamp))
        return None if any(True for _ in candidates) else False

    def _may_be(self, request: Request) -> bool:
        """In one format, two ids are two requests."""
        formats = {request.format, self._format}
        if len(formats) > 1 and formats & registry.SIDE_FORMATS:
            return False
        has_two_ids = self._id is not None and request.id is not None
        return request.kind != "void" and not (has_two_ids and request.format == self._format)

    def _claim(self, requests: Iterable[Request]) -> bool:
        """Mark the first as repeated by this route, and say whether there was one."""
        first = next(iter(requests), None)
        if first is not None:
            self._sightings.note_repeat(self._route, first.seq)
        return first is not None


def _agrees(event: ev.RequestUpdated, request: Request, stamp: str | None) -> bool:
    if event.stamp and stamp and event.stamp != stamp:
        return False
    usage = event.usage
    if usage is None:
        return True
    known = request.reading if request.kind == "reading" and request.reading else request.usage
    # A framework that reads only a stream's last event may give the prompt as 0.
    is_same_prompt = not usage.prompt or usage.prompt == known.prompt
    return is_same_prompt and (event.outcome is None or usage.output == known.output)


def _key_of(line: object) -> int | None:
    uuid = field(line, "uuid") or field(field(line, "data"), "uuid")
    return hash(uuid) if isinstance(uuid, str) else None
