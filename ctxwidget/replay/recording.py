"""A run as of one moment, made ready to be replayed any number of times."""

from collections.abc import Iterator
from typing import NamedTuple

from ..analysis.answers import answers_for
from ..analysis.trace import Item, Sent, Trace
from ..core.meter import Meter
from ..core.records import Request, Totals
from .cache import Cache, Served
from .draft import Draft
from .serving import Baseline, CacheHabits, visit_of


class Recorded(NamedTuple):
    """A request with a reading. `now` is its time, or else that of the latest request with one.

    `is_miss_of_edit` says that it missed the cache as it shortened a history which had been found
    there until then. The shortening explains that miss, whatever the rules say.
    """

    sent: Sent
    baseline: Baseline
    now: float
    is_miss_of_edit: bool


class Recording:
    """A run's records and traces, and how the model of the cache does on them.

    Attributes:
        peak_keys: The conversations that count towards the run's peak.
        overhead: The conversations that a replay leaves as they were.
        traces: Of the agent's conversations.
        requests: By seq, each of the agent's requests that has a reading.
    """

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        with meter.lock:
            ledger, answers = meter.ledger, answers_for(meter)
            self.records, self.billed = ledger.records.copy(), meter.billed()
            self.main = ledger.main.key if ledger.main else None
            self.model = meter.context().model
            self.prices, self.settings = meter.prices, meter.settings
            self.simulation, self.accepted = ledger.simulation, ledger.largest_prompts.copy()
            self.peak_keys = {
                key
                for key, history in ledger.histories.items()
                if ledger.counts_towards_peak(history)
            }
            self.overhead = frozenset(ledger.overhead)
            self.traces: dict[str, Trace] = {
                key: answers.trace(history)
                for key, history in ledger.histories.items()
                if key not in self.overhead
            }
        totals = (each for each in self.records if type(each) is Totals)
        self._billed_sessions = {
            each.session for each in totals if each.added and each.role == "cover"
        }
        self.habits = {key: CacheHabits.of(trace.sent) for key, trace in self.traces.items()}
        self.requests = {each.sent.request.seq: each for each in self._as_recorded()}

    @property
    def is_seen(self) -> bool:
        """Whether the items of the main conversation's prompts are known."""
        return self.main is not None and self.traces[self.main].is_seen

    def is_left_to_totals(self, request: Request) -> bool:
        """A harness's totals may or may not include a request that broke off.

        Where a session was loaded in two forms, the totals that pay for it are another run's.
        """
        if not request.is_reported:
            return False
        sessions = self._billed_sessions
        is_paid_here = request.session in sessions if request.session else bool(sessions)
        return request.status != "completed" or not is_paid_here

    def items(self) -> list[Item]:
        """Every item that any prompt held."""
        found: list[Item] = []
        for trace in self.traces.values():
            preamble: tuple[Item, ...] = ()
            for sent in trace.sent:
                found += () if sent.preamble is preamble else sent.preamble
                found += sent.edit.entering
                preamble = sent.preamble
        return found

    def _as_recorded(self) -> Iterator[Recorded]:
        cache, drafts, was_found = Cache(), dict[str, Draft](), dict[str, bool]()
        everything = [sent for trace in self.traces.values() for sent in trace.sent]
        everything.sort(key=lambda sent: sent.request.seq)
        now = next(filter(None, (sent.request.started_at for sent in everything)), 0.0)
        for sent in everything:
            request: Request = sent.request
            key, now = request.conversation, request.started_at or now
            if key not in drafts:
                drafts[key] = Draft(0, lambda: None, lambda _tokens: None)
            draft = drafts[key]
            draft.follow(sent, keeps_all=False)
            draft.seal()
            visit = visit_of(request, sent, self.habits[key], now)
            modelled = cache.serve(draft, visit) if visit else Served(draft.total)
            preamble = draft.tokens_at(len(draft.preamble))
            baseline = Baseline.of(modelled, request.reading or request.usage, preamble, visit)
            is_edit = sent.undone is not None and sent.undone is not sent.edit
            if not is_edit and modelled.read and (sent.undone or not baseline.is_short):
                was_found[key] = not baseline.is_short
            is_miss_of_edit = is_edit and baseline.is_short and was_found.get(key, False)
            yield Recorded(sent, baseline, now, is_miss_of_edit)
