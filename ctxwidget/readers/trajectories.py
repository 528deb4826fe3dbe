"""What the readers of trajectories share: logs that hold a run's messages, and then its totals."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from ..core import events as ev
from ..core.records import Share
from ..core.usage import NO_USAGE, Usage, add
from ..prompts.labelling import Labeller
from ..prompts.writer import PromptWriter
from ..providers.decoder import Decoder
from ..recording.recorder import Recorder
from .reader import LoggedRun


class TrajectoryDecoder(Decoder):
    """Its reader gives it a whole run as one event."""

    venue = "harness"

    @property
    def form(self) -> None:
        return None

    @classmethod
    def recognises(cls, event: object) -> bool:
        return isinstance(event, TrajectoryRun)


@dataclass(kw_only=True)
class TrajectoryRun(LoggedRun):
    """Its `events` are in the terms of its `decoder`."""

    decoder: type[TrajectoryDecoder]

    def record(self, recorder: Recorder) -> None:
        log = recorder.open("file")
        log.expect(self.decoder, None)
        log.feed(self)
        log.hand_over()


class Appender:
    """Turns what is written to one conversation's history into events."""

    def __init__(self, labeller: Labeller | None, agent: str | None = None) -> None:
        self.writer, self._agent = PromptWriter(labeller), agent
        self.items, self._told = self.writer._items, 0

    def news(self) -> Iterator[ev.Event]:
        """What was written since the last call."""
        start, self._told = self._told, len(self.items)
        if self._told > start:
            yield ev.ItemsAppended(agent=self._agent, items=[*self.items.rows(start)])


def shown_by(events: Sequence[ev.Event]) -> Share:
    """What these events bill. It has a cost only if all of them state one."""
    shares = [
        share
        for event in events
        for share in (event.table if isinstance(event, ev.TotalsReported) else ())
        if event.role == "part"  # type: ignore[attr-defined]
    ]
    shares += [Share(None, each.usage, each.cost) for each in _requests(events) if each.usage]
    costs = [share.cost for share in shares]
    usage = reduce(add, (share.usage for share in shares), NO_USAGE)
    return Share(None, usage, None if None in costs else sum(filter(None, costs)))


def settle(events: Sequence[ev.Event], stated: Share, agent: str | None = None) -> list[ev.Event]:
    """What a log's totals add to its `events`: tokens that no request has, or else their cost."""
    shown, requests = shown_by(events), _requests(events)
    excess = (stated.usage.total or 0) - (shown.usage.total or 0)
    models = {each.model for each in requests} or {stated.model}
    model = models.pop() if len(models) == 1 else None
    if excess > 0:
        for request in requests:
            request.has_final_usage = True
        has_costs = stated.cost is not None and shown.cost is not None
        cost = max((stated.cost or 0) - (shown.cost or 0), 0) if has_costs else None
        table = [Share(model or stated.model, _beyond(shown.usage, stated.usage), cost or None)]
        return [
            ev.TotalsReported(agent=agent, session="", table=table, role="part"),
            ev.Noticed(kind="unlisted_requests", about=f"{excess:,}"),
        ]
    is_only_cost = stated.cost and all(each.cost is None and not each.session for each in requests)
    has_parts = any(isinstance(each, ev.TotalsReported) for each in events)
    if excess < 0 or not (is_only_cost and model and shown.usage.total) or has_parts:
        return []
    # A log's own name for its session is often the same in all runs.
    session, table = uuid.uuid4().hex, [Share(model, shown.usage, stated.cost)]
    for request in requests:
        request.session = session if request.usage else None
    return [ev.TotalsReported(agent=agent, session=session, table=table, new=table)]


def _requests(events: Sequence[ev.Event]) -> list[ev.RequestUpdated]:
    return [each for each in events if isinstance(each, ev.RequestUpdated)]


def _beyond(shown: Usage, stated: Usage) -> Usage:
    """It adds up to the difference of the totals, even where one count is above its own total."""

    def growth(name: str, most: int) -> int:
        return min(max((getattr(stated, name) or 0) - (getattr(shown, name) or 0), 0), most)

    left = (stated.total or 0) - (shown.total or 0)
    output = growth("output", left)
    read = growth("cache_read", left - output)
    written = growth("cache_write", left - output - read)
    return Usage(left - output - read - written, read or None, written or None, output)
