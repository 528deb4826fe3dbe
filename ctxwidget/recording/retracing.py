"""Recording a session once when it comes in two forms, such as a transcript and a stream.

The forms share the ids of requests and compactions, and nothing else. So what an input says
between those, such as that a turn began, waits for the next one: if that is known, so was the
rest. Hold the meter's lock for all of this.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ..core import events as ev
from ..core import threads
from ..core.ledger import Ledger
from ..core.records import Compaction, Request
from ..core.requests import is_only_announced
from ..core.totals import carries_on, has_room_for, sum_of
from ..core.usage import NO_USAGE, Usage
from ..providers.decoder import Decoder

# Saying these again does no harm.
_TIMELESS = (
    ev.CapacityStated, ev.ModelStated, ev.ThresholdStated, ev.PartsStated, ev.Noticed,
    ev.SessionForked, ev.InputEnded,
)  # fmt: skip


class RetraceFilter:
    """Takes out of a harness's events what another form of their session has recorded."""

    def __init__(self, ledger: Ledger, decoder: Decoder) -> None:
        self._ledger, self._decoder = ledger, decoder
        self._waiting: list[ev.Event] = []
        # The session in which the input has gone past the other form.
        self._leads_in: str | None = None
        self._is_retracing_turn = False
        # Its latest totals were news, so those of the other form do not reach past them.
        self._has_reported = False
        # The id of the input's latest request that is no subagent's.
        self._latest_id = ""
        # The seq of its first such request since its latest totals.
        self._first_seq: int | None = None
        # The ids of the requests that it alone has shown since it last retraced one.
        self._own_ids: set[str] = set()
        # The prompt tokens that the other form carried in, and that it has yet to show.
        self._carried: int | None = None

    def new_events(self, events: Iterable[ev.Event]) -> Iterable[ev.Event]:
        return self._filtered(events) if self._decoder.form else events

    def _filtered(self, events: Iterable[ev.Event]) -> Iterator[ev.Event]:
        decoder = self._decoder
        for event in events:
            forms = self._ledger.formats_by_session.get(decoder.session, ())
            if len(forms) > (decoder.form in forms):
                yield from self._sift(event)
            else:
                self._waiting, self._leads_in = [], None
                yield event
            self._note_place(event)

    def _note_place(self, event: ev.Event) -> None:
        if type(event) is ev.TotalsReported:
            self._first_seq, self._carried = None, 0
        elif event.agent is None and type(event) is ev.RequestsLogged:
            self._latest_id = event.requests[-1].id
        elif event.agent is None and isinstance(event, ev.RequestUpdated) and event.id:
            seq = self._ledger.request_ids.get(event.id)
            self._latest_id = self._latest_id if seq is None else event.id
            self._first_seq = seq if self._first_seq is None else self._first_seq

    def _sift(self, event: ev.Event) -> list[ev.Event]:
        match event:
            case ev.RequestsLogged():
                return [news for each in event.requests for news in self._logged(event, each)]
            case ev.RequestUpdated(id=str(request_id)):
                return self._request(event, request_id)
            case ev.CompactionSeen(status="completed", id=str(mark), agent=None):
                if (Compaction, mark) not in self._ledger.mark_ids:
                    return self._lead(event)
                self._waiting, self._leads_in = [], None
                return []
            case ev.TotalsReported():
                news = self._floor(event) if event.role == "floor" else self._totals(event)
                self._has_reported = bool(news) and news[-1] is event
                return news
            case _ if isinstance(event, _TIMELESS) or self._is_leading():
                return [event]
            case ev.TurnEnded() if self._is_retracing_turn:
                self._waiting, self._is_retracing_turn = [], False
                return [event] if self._is_in_latest_turn() else []
            case ev.SessionOpened() | ev.TurnStarted():
                self._is_retracing_turn = False
        self._waiting.append(event)
        return []

    # Requests

    def _logged(self, batch: ev.RequestsLogged, logged: ev.LoggedRequest) -> list[ev.Event]:
        event = ev.RequestsLogged(agent=batch.agent, requests=[logged])
        if (known := self._of_other_form(logged.id)) is None:
            self._own_ids.add(logged.id)
            return self._lead(event)
        logged.is_announced, logged.items = False, []
        return self._retrace(event, known)

    def _request(self, event: ev.RequestUpdated, request_id: str) -> list[ev.Event]:
        if known := self._of_other_form(request_id):
            return self._retrace(event, known)
        last = self._latest()
        if last is not None and not self._is_leading() and event.agent is not None:
            # Only a transcript that is loaded with its folder has its subagents' rows.
            event.awaits_totals = last.is_reported and not self._has_reported
            news = [each for each in self._waiting if each.agent == event.agent]
            self._waiting = [each for each in self._waiting if each.agent != event.agent]
            return [*news, event]
        is_new = request_id not in self._ledger.request_ids
        following = self._next_after(last) if is_new and self._is_retracing_turn else None
        if following is not None and following.status == "completed":
            # Such as an attempt that failed, which a transcript leaves out.
            return []
        self._own_ids.add(request_id)
        if is_new and event.usage is not None and self._claim_carried(event.usage):
            return [*self._lead(event), ev.RequestsCovered(ids=[request_id])]
        return self._lead(event)

    def _claim_carried(self, usage: Usage) -> bool:
        """Whether a request is from before the other form joined, and so in its first totals."""
        if self._carried is None:
            reports = threads.floors_in(self._ledger, self._decoder.session)
            self._carried = (sum_of(reports[0].carried).prompt or 0) if reports else 0
        self._carried -= usage.prompt or 0
        return bool(usage.prompt) and self._carried >= 0

    def _lead(self, event: ev.Event) -> list[ev.Event]:
        waiting, self._waiting = self._waiting, []
        self._leads_in, self._is_retracing_turn = self._decoder.session, False
        return [*waiting, event]

    def _retrace(
        self, event: ev.RequestUpdated | ev.RequestsLogged, known: Request
    ) -> list[ev.Event]:
        """The event may still have later counts than the record."""
        self._waiting, self._leads_in, self._is_retracing_turn = [], None, True
        covered = self._cover_own(known.session or "") if known.is_reported else []
        self._own_ids, self._carried = set(), 0
        # The forms have different names for a subagent.
        renamed = replace(event, agent=known.conversation)
        return [ev.RequestWithdrawn(agent=event.agent), *covered, renamed]

    def _cover_own(self, session: str) -> list[ev.Event]:
        """The other form may have begun at a resume, with totals that include earlier requests."""
        ledger = self._ledger
        own = filter(None, map(self._known, self._own_ids))
        earlier = [each for each in own if each.session == session and not each.is_reported]
        if earlier and has_room_for(earlier, ledger.records, session):
            return [ev.RequestsCovered(ids=[each.id or "" for each in earlier])]
        return []

    # Totals

    def _totals(self, event: ev.TotalsReported) -> list[ev.Event]:
        """A report is news if it stands in for requests that none does, or passes the latest."""
        ledger, session, table = self._ledger, event.session, tuple(event.table)
        before, last = ledger.totals_by_session.get(session), self._latest()
        pending, following = ledger.unreported.get(session, set()), self._next_after(last)
        event.opened_at = self._first_seq
        is_behind = before is not None and carries_on(table, before.stated, NO_USAGE)
        if last is not None and last.seq in pending:
            if is_behind and event.new is None and (covered := self._cover_own(session)):
                return covered
        elif is_behind or (
            following is not None and (following.is_reported or not following.session)
        ):
            self._waiting = []
            return []
        elif last is None or last.session != session:
            return self._lead(event)
        elif before is not None:
            # What is new to the input need not be new to the ledger.
            event.new = None
        end = following.seq if following else ledger.next_seq
        event.leaves_out = {
            each.seq
            for each in map(ledger.request, pending)
            if each.format != self._decoder.form and (each.seq >= end or is_only_announced(each))
        }
        self._waiting = []
        return [event]

    def _floor(self, event: ev.TotalsReported) -> list[ev.Event]:
        shown = threads.shown_in(self._ledger, event.session)
        waiting, self._waiting = self._waiting, []
        if (sum_of(event.table).total or 0) > (shown.total or 0):
            return [*waiting, event]
        event.ends_turn = False
        return [event]

    # Where the input is

    def _is_leading(self) -> bool:
        return self._leads_in == self._decoder.session

    def _known(self, request_id: str) -> Request | None:
        seq = self._ledger.request_ids.get(request_id)
        return None if seq is None else self._ledger.request(seq)

    def _latest(self) -> Request | None:
        return self._known(self._latest_id)

    def _of_other_form(self, request_id: str) -> Request | None:
        known = self._known(request_id)
        return known if known and known.format != self._decoder.form else None

    def _next_after(self, last: Request | None) -> Request | None:
        """The next answer in its conversation that only the other form has shown so far."""
        if last is not None:
            seqs = self._ledger.histories[last.conversation].requests
            for place in range(bisect_right(seqs, last.seq), len(seqs)):
                request = self._ledger.request(seqs[place])
                if request.id is not None and request.format != self._decoder.form:
                    return request
        return None

    def _is_in_latest_turn(self) -> bool:
        if (last := self._latest()) is None or self._next_after(last):
            return False
        history = self._ledger.histories[last.conversation]
        was_cut_since = bool(history.resets) and history.resets[-1][0] > last.seq
        return last.turn == history.turn and history.turn_end is None and not was_cut_since
