"""One replay: the run's records, made again under a change."""

from bisect import bisect_right
from collections.abc import Coroutine, Generator, Iterator

from msgspec.structs import replace

from ..analysis.trace import Sent
from ..core import records as rec
from ..core.bills import Bill
from ..core.meter import Meter
from ..core.records import UPPER_BOUNDS, Compaction, Record, Request
from ..core.usage import NO_USAGE, Usage
from ..policies.standard import Act, CacheHistory, KeepAll, Policy
from ..recording.recorder import meter_of
from .bills import bill_of_all, steps_for, with_totals
from .cache import Cache, Served
from .change import Change
from .draft import Draft
from .passes import on_model, rescaled, with_cost, without_server_compaction
from .recording import Recorded, Recording
from .serving import longest_lifetime, rules_of, usage_of, visit_of


def replay(recording: Recording, change: Change) -> Meter:
    """A new meter with the replay's records."""
    settings = recording.settings
    walk = Walk(recording, change, keeps_contents=True)
    name = f"{settings.name}: {change}" if settings.name else str(change)
    keeps_threshold = not change.has(KeepAll)
    return meter_of(
        walk.marked_records(),
        replace(
            settings,
            name=name,
            capacity=change.capacity or settings.capacity,
            compacts_at=settings.compacts_at if keeps_threshold else None,
        ),
    )


class _Thread:
    """One conversation's part in a walk.

    Attributes:
        ratio: Its latest prompt's size over the recorded one's.
        is_changed: Some request of it differs from the record.
    """

    def __init__(self, walk: "Walk", key: str) -> None:
        trace = walk.recording.traces[key]
        self.is_edited = trace.is_seen and bool(walk.change.policies)
        self.acts: list[Act] = [
            policy.start() if isinstance(policy, Policy) else policy
            for policy in (walk.change.policies if self.is_edited else ())
        ]
        self.keeps_all = self.is_edited and walk.change.has(KeepAll)
        self.draft = Draft(trace.slots, walk.window, walk.send_summary)
        self.is_seen, self.is_changed, self.ratio = trace.is_seen, False, 1.0
        self.context: int | None = None
        self.is_shortening = False


class Walk:
    """Making one does the replay.

    Attributes:
        records: The replay's. The first is a bare mark, so that a file that is cut short has one.
        outgrown_at: The number of the first request whose prompt is larger than its window.
    """

    def __init__(self, recording: Recording, change: Change, *, keeps_contents: bool) -> None:
        self.recording, self.change, self._keeps_contents = recording, change, keeps_contents
        earlier = recording.simulation
        call = f"{earlier.call}.{change}" if earlier else str(change)
        self._opening = rec.Simulation(0, call, has_measured=bool(earlier and earlier.has_measured))
        self.records: list[Record] = [self._opening]
        self.requests: list[Request] = []
        self.outgrown_at: int | None = None
        self._cache, self._threads = Cache(), dict[str, _Thread]()
        self._marks_history = change.has(CacheHistory)
        self._windows: dict[tuple[object, ...], int | None] = {}
        # By recorded seq, the seq at which the replay has got that far.
        self._seqs: list[int] = []
        self._at_hand: tuple[_Thread, Recorded, Request]
        self._check_cache()
        for record in recording.records:
            self._seqs.append(len(self.records))
            if getattr(record, "conversation", None) in recording.overhead:
                self._keep(record)
            elif type(record) is Request:
                self._take_request(record)
            elif (mark := self._mark(record)) is not None:
                self._add(mark)
        self.billed = self._settle()

    # What the walk gives

    @property
    def saving(self) -> float | None:
        before, after = self.recording.billed, self.billed
        if before.cost is None or after.cost is None or before.unpriced or after.unpriced:
            return None
        return round(before.cost - after.cost, 12)

    @property
    def peak(self) -> int | None:
        own = (each for each in self.requests if each.conversation in self.recording.peak_keys)
        return max((each.reading.total or 0 for each in own if each.reading), default=None)

    def margin(self, saving: float | None) -> int | None:
        """How many more steps the agent could take before a saving is gone."""
        if saving is None:
            return None
        own = [each for each in self.requests if each.conversation == self.recording.main]
        return steps_for(saving, own, self.recording.prices)

    def recorded_seq(self, request: Request) -> int:
        """The seq of the recorded request that one of the replay's stands or summarises for."""
        return bisect_right(self._seqs, request.seq) - 1

    def marked_records(self) -> Iterator[Record]:
        yield from self.records
        seq, saving = len(self.records), self.saving
        if earlier := self.recording.simulation:
            # The mark compares the whole chain of replays with the real run.
            savings = [each for each in (saving, earlier.saving) if each is not None]
            saving = round(sum(savings), 12) if savings[1:] else None
        yield replace(
            self._opening,
            seq=seq,
            saving=saving,
            margin=self.margin(saving),
            outgrown_at=self.outgrown_at,
            accepted=tuple(self.recording.accepted.items()),
        )
        traces = self.recording.traces.values()
        unseen = sum(not each.is_seen and len(each.sent) > 1 for each in traces)
        notices = {
            ("outgrown", str(self.outgrown_at)): int(self.outgrown_at is not None),
            ("not_replayed", ""): unseen if self.change.policies else 0,
        }
        for (kind, about), count in notices.items():
            if count:
                yield rec.Incident(seq := seq + 1, kind, about, count)

    # What a draft asks

    def window(self) -> int | None:
        return self._window_of(self._at_hand[2])

    def send_summary(self, tokens: int) -> None:
        thread, recorded, request = self._at_hand
        like = replace(request.reading or request.usage, output=tokens, reasoning=None)
        usage = usage_of(self._serve(thread, recorded, request)[0], like)
        summary = replace(
            request, kind="summary", status="completed", usage=usage, reading=None, source=None,
            shares=(), itemised=(), calls_tool=False, hint=None, contents=None, least_prompt=0,
        )  # fmt: skip
        self._add_request(with_cost(summary, recorded.sent.request, self.recording.prices), usage)
        self._add_compaction(request, "auto", usage.prompt, is_inferred=False)
        thread.is_changed = True

    # Requests

    def _check_cache(self) -> None:
        recording, change = self.recording, self.change
        sent = recording.traces[recording.main].sent if recording.main else ()
        if sent and change.cache in ("5m", "1h") and recording.main:
            request = on_model(sent[-1].request, change.model)
            is_same = request.model == sent[-1].request.model
            if rules_of(request, recording.habits[recording.main], is_same_model=is_same) is None:
                raise ValueError(
                    f"the rules of the cache of {request.model!r} are not known; "
                    "replay with model= set to one whose are"
                )

    def _thread(self, key: str) -> _Thread:
        return self._threads.get(key) or self._threads.setdefault(key, _Thread(self, key))

    def _take_request(self, original: Request) -> None:
        thread = self._thread(original.conversation)
        recorded = self.recording.requests.get(original.seq)
        is_summary = recorded.sent.undone is None if recorded else original.kind == "summary"
        if original.kind == "void" or (is_summary and thread.keeps_all):
            return
        request = on_model(original, self.change.model)
        if recorded is not None:
            request = self._replayed(thread, recorded, request)
        elif original.kind == "aside":
            request = replace(request, contents=None)
        else:
            request = self._rescaled(replace(request, contents=None), thread, None)
        thread.is_changed |= request.usage != original.usage
        is_exact = request.source not in UPPER_BOUNDS and request.kind != "aside"
        sized = (request.reading or request.usage) if is_exact else NO_USAGE
        self._add_request(with_cost(request, original, self.recording.prices), sized)

    def _replayed(self, thread: _Thread, recorded: Recorded, request: Request) -> Request:
        draft, sent = thread.draft, recorded.sent
        self._at_hand = thread, recorded, request
        draft.follow(sent, keeps_all=thread.keeps_all)
        for act in thread.acts:
            if isinstance(returned := act(draft), Coroutine):
                returned.close()
            if isinstance(returned, list | tuple | Generator | Coroutine):
                raise TypeError(
                    "a policy is a plain function that edits the prompt, with prompt.remove() and "
                    "its like; what it returns or yields is not used"
                )
        # As in a real run, a window that slides is one compaction, where it begins.
        was_shortening, thread.is_shortening = thread.is_shortening, bool(draft.shortening)
        if draft.shortening and not was_shortening:
            self._add_compaction(request, draft.shortening, thread.context, is_inferred=True)
        served, is_as_recorded = self._serve(thread, recorded, request)
        reading = sent.request.reading or NO_USAGE
        thread.ratio = served.prompt / (recorded.baseline.modelled.prompt or 1)
        contents = None
        if self._keeps_contents and thread.is_seen and request.contents:
            marks = () if self.change.cache else sent.marks
            contents = draft.contents(marks, is_whole=request.contents.is_whole)
            if request.contents.labels:
                contents = replace(contents, labels=request.contents.labels)
        request = replace(request, contents=contents)
        if request.source in UPPER_BOUNDS:
            request = self._rescaled(request, thread, None)
        elif not is_as_recorded:
            request = self._rescaled(request, thread, usage_of(served, reading))
        thread.context = request.reading.total if request.reading else None
        return request

    def _serve(self, thread: _Thread, recorded: Recorded, request: Request) -> tuple[Served, bool]:
        """What the cache does for the draft, and whether all of that is as it was recorded."""
        draft, (sent, baseline, now, is_miss_of_edit) = thread.draft, recorded
        draft.seal()
        visit = visit_of(
            request,
            sent,
            self.recording.habits[request.conversation],
            now,
            cache=self.change.cache,
            is_same_model=request.model == sent.request.model,
            marks_history=self._marks_history,
        )
        if visit is None:
            is_same = baseline.modelled == Served(draft.total) and not baseline.seconds
            return Served(draft.total), is_same and not (self.change.cache and baseline.is_lucky)
        untouched = draft.tokens_as_recorded()
        if baseline.is_lucky and untouched < baseline.recorded.read:
            visit = visit._replace(is_lucky=longest_lifetime(visit) >= baseline.seconds)
        served = self._cache.serve(draft, visit)
        if thread.keeps_all and is_miss_of_edit and not thread.draft.shortening:
            return served, False
        if served == baseline.modelled and untouched == draft.total and baseline.seconds:
            return served, request.model == sent.request.model or visit.rules == self._rules(sent)
        preamble = draft.tokens_at(len(draft.preamble))
        return baseline.corrected(served, preamble, untouched), False

    def _rules(self, sent: Sent) -> object:
        habits = self.recording.habits[sent.request.conversation]
        return rules_of(sent.request, habits, is_same_model=True)

    def _rescaled(self, request: Request, thread: _Thread, reading: Usage | None) -> Request:
        if thread.keeps_all and reading:
            request = without_server_compaction(request)
        return rescaled(request, reading, thread.ratio, is_cached=self.change.cache != "off")

    def _add_request(self, request: Request, sized: Usage) -> None:
        if self.outgrown_at is None and (sized.prompt or 0) > (self._window_of(request) or 10**18):
            self.outgrown_at = len(self.requests) + 1
        # With no id and no session it is nobody's copy, and no totals stand in for it.
        request = replace(
            request,
            seq=len(self.records),
            id=None,
            link=None,
            session=None,
            is_reported=self.recording.is_left_to_totals(request),
            has_final_usage=request.has_final_usage or request.is_reported,
            status="incomplete" if request.status == "in_flight" else request.status,
        )
        self.records.append(request)
        self.requests.append(request)

    def _window_of(self, request: Request) -> int | None:
        recording, change = self.recording, self.change
        model = request.window_model or request.model
        key = request.conversation, model, request.asked_window
        if key not in self._windows:
            is_like_main = request.conversation == recording.main
            is_like_main |= model == (change.model or recording.model)
            own = (change.capacity or recording.settings.capacity) if is_like_main else None
            self._windows[key] = own or recording.meter.capacity_at(request).tokens
        return self._windows[key]

    # Other records

    def _add(self, record: Record) -> None:
        self.records.append(replace(record, seq=len(self.records)))

    def _keep(self, record: Record) -> None:
        """No change applies to overhead."""
        if type(record) is Request:
            if record.kind != "void":
                self._add_request(replace(record, contents=None), NO_USAGE)
        elif type(record) is Compaction:
            self._add(replace(record, boundary=self._boundary_of(record), id=None))
        elif type(record) is not rec.Totals:
            self._add(record)

    def _boundary_of(self, record: Compaction) -> int:
        seqs = self._seqs
        return seqs[record.boundary] if record.boundary < len(seqs) else len(self.records) + 1

    def _add_compaction(
        self, request: Request, trigger: str, before: int | None, *, is_inferred: bool
    ) -> None:
        seq, key, at = len(self.records), request.conversation, request.started_at
        self._add(Compaction(seq, key, "completed", trigger, before, None, is_inferred, at, seq))

    def _mark(self, record: Record) -> Record | None:
        match record:
            case rec.Totals() | rec.Fork() | rec.Simulation():
                return None
            case rec.Incident():
                is_stale = not record.count or record.kind in ("outgrown", "not_replayed")
                return None if is_stale else replace(record, session=None)
            case rec.ModelChoice():
                return None if self.change.model else record
            case rec.Threshold():
                return None if self._thread(record.conversation).keeps_all else record
            case rec.StatedParts():
                return None if self._thread(record.conversation).is_changed else record
            case rec.TurnMark():
                is_changed = self._thread(record.conversation).is_changed
                return replace(record, total=None) if is_changed else record
            case Compaction():
                return self._recorded_compaction(record)
        return record

    def _settle(self) -> Bill:
        """Add what a harness's totals had beyond its requests, and give the bill."""
        self.requests, rest = with_totals(self.requests, self.recording, self.change)
        if rest is not None:
            for request in self.requests:
                self.records[request.seq] = request
            self._add(rest)
        own = [each for each in self.requests if not each.is_reported]
        return bill_of_all(own, self.recording.prices, rest)

    def _recorded_compaction(self, record: Compaction) -> Compaction | None:
        thread = self._thread(record.conversation)
        if thread.keeps_all:
            return None
        before = record.pre_tokens and round(record.pre_tokens * thread.ratio)
        return replace(record, boundary=self._boundary_of(record), pre_tokens=before, id=None)
